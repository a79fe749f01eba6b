package engine

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/wapgate/wapgate/evaluators"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/reader"
	"github.com/wapgate/wapgate/internal/policy"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/internal/trust"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/internal/trust/quorum"
)

// AuditOptions tune one audit. None of them changes its digest.
type AuditOptions struct {
	// NoCache measures everything anew, with neither the cache nor the sealed baseline.
	NoCache bool
	// Engine computes the measures: "duckdb", the default, or "spark".
	Engine string
	// ExpectTables blocks the branch unless it changed each of these tables.
	ExpectTables []string
	// Explain names a gate whose trace and print output go to Trace.
	Explain string
	Trace   io.Writer
	// Unmask shows restricted cells in the report's sample rows, as far as the
	// actor's leases allow. The ledger records that.
	Unmask bool
}

// Audit measures what a branch would do and asks the gates. It changes nothing
// in the lake. Whatever can't be measured or evaluated is an error, never a
// report; IsConflict tells the error of a branch that main has outrun.
func (e *Engine) Audit(ctx context.Context, branch string, opts AuditOptions) (*Report, error) {
	a, err := e.auditBranch(ctx, branch, auditRequest{AuditOptions: opts})
	if err != nil {
		return nil, err
	}
	return a.report, nil
}

func (e *Engine) auditBranch(ctx context.Context, branch string, req auditRequest) (_ *audit, err error) {
	defer e.readers.Masks.HideInError(ctx, &err)
	go e.policies() //nolint:errcheck // They compile while the catalog is read; auditChange gets the error.
	defer e.trimCache(req.AuditOptions)
	req.era = e.era(ctx)
	change, err := e.lake.Resolve(ctx, branch)
	if err != nil {
		return nil, e.withFate(ctx, branch, err)
	}
	// Nobody should review or sign a rollback that can't be published, and its samples could be the erased rows.
	for _, tc := range changed(change) {
		if err := e.historyOf(branch).CheckRollbacks(ctx, tc); err != nil {
			return nil, err
		}
	}
	a, err := e.auditChange(ctx, change, req)
	if err != nil {
		return nil, e.withFate(ctx, branch, err)
	}
	if !req.inputOnly {
		e.noteFate(ctx, a.report)
	}
	return a, nil
}

type auditRequest struct {
	AuditOptions
	// era was read before the change was resolved. Without it, nothing is kept or built on.
	era ledger.Era
	// publishing trusts only cached figures that the gate's key signed.
	publishing bool
	// scratch is a folder of one publish, in which its audits share their figures if there is no cache.
	scratch string
	// inputOnly stops before the gates run.
	inputOnly bool
	// past replays an old change, which today's signatures and drift don't bear on.
	past bool
}

// audit is a change with its report.
type audit struct {
	change *lake.Change
	report *Report
	input  *facts.Input
	rows   policy.Rows
	// read names the tables that the verdict rests on. A publish asserts them.
	read map[string]bool
	// rules name the branch, the config and the policies in each digest.
	rules []string
	// definitions sets the config against what was last sealed. It is nil for a past change.
	definitions *ledger.RulesComparison
	// undoes is the block that the change rolls back, or 0.
	undoes int64
	// signatures are the approvals and waivers that bear on the report.
	signatures trust.Tally
	// measured holds the head's figures, to be sealed in era once it is main.
	measured *measure.Session
	era      ledger.Era
}

// auditChange measures, decides and counts signatures. It adds to change the
// ungoverned tables that SQL reads.
func (e *Engine) auditChange(ctx context.Context, change *lake.Change, req auditRequest) (_ *audit, err error) {
	defer e.readers.Masks.HideInError(ctx, &err)
	if !req.past {
		if err := change.CheckMoves(); err != nil {
			return nil, err
		}
	}
	r, err := e.readers.OpenForAudit(ctx, change, e.cache(ctx, req), req.Engine)
	if err != nil {
		return nil, err
	}
	defer r.Close() //nolint:errcheck // Only a scratch folder is at stake.
	a := &audit{change: change, read: r.Read, measured: r.Session, era: req.era}

	// Measure.
	if a.input, err = e.newInput(ctx, r, req); err != nil {
		return nil, err
	}
	gates, err := e.policies()
	if err != nil {
		return nil, err
	}
	if a.rows, err = r.GateRows(ctx, gates.Queries()); err != nil {
		return nil, err
	}
	kpis, err := e.gather(ctx, gates, r, a, req)
	if err != nil || req.inputOnly {
		return a, err
	}

	// Decide.
	checks, err := e.runChecks(ctx, gates, r, a.input)
	if err != nil {
		return nil, err
	}
	decision, err := gates.Evaluate(ctx, policy.Request{Input: a.input, Rows: a.rows, Checks: checks, Explain: req.Explain, Trace: req.Trace})
	if err != nil {
		return nil, err
	}
	a.report = newReport(e.cfg, r, a.input, kpis, decision)
	if err := e.setDigests(a, gates.Digest()); err != nil {
		return nil, err
	}
	if req.Unmask {
		if err := e.unmaskSamples(ctx, gates, r, a); err != nil {
			return nil, err
		}
	}
	a.report.Scan.FilesRead, a.report.Scan.BytesRead = r.DB.Stats()

	// Approve.
	if req.past {
		report.Decide(a.report)
		return a, nil
	}
	a.report.DefinitionChanges = a.definitions.Changes
	adviseQuarantine(e.cfg, a)
	if err := e.compareWithCube(ctx, a.report, a.input); err != nil {
		return nil, err
	}
	if err := e.proveUndo(ctx, a); err != nil {
		return nil, err
	}
	identity := sync.OnceValues(func() (quorum.Change, error) { return e.acrossVersions(a) })
	a.signatures = trust.Tally{Clerk: e.clerk(), Report: a.report, Change: identity}
	return a, a.signatures.Count(ctx, a.change)
}

// newInput holds what no measure gives: who acts, when, and with which rights.
func (e *Engine) newInput(ctx context.Context, r *reader.Reader, req auditRequest) (*facts.Input, error) {
	in := &facts.Input{
		Version: facts.Version, Branch: r.Change.Branch, Action: facts.ActionPublish, Actor: e.actor,
		Now: e.now().UTC().Format(time.RFC3339), People: map[string]facts.Person{},
	}
	for name, person := range e.cfg.People {
		in.People[name] = facts.Person{Roles: person.Roles}
	}
	for _, t := range r.Change.Tables {
		if t.RollsBack() {
			in.Action = facts.ActionRollback
		}
	}
	for _, name := range req.ExpectTables {
		t, err := r.Find(ctx, name)
		if err != nil {
			return nil, option.Errorf("%s: %w", option.ExpectTables, err)
		}
		in.ExpectedTables = append(in.ExpectedTables, t.Name)
	}
	var err error
	in.Leases, err = e.clerk().LeaseFacts(ctx)
	return in, err
}

func (e *Engine) gather(ctx context.Context, gates *policy.Set, r *reader.Reader, a *audit, req auditRequest) ([]report.KPI, error) {
	in := a.input
	if err := r.CheckFiles(ctx, r.Change.Tables); err != nil {
		return nil, err
	}
	now, err := time.Parse(time.RFC3339, in.Now)
	if err != nil {
		return nil, err
	}
	recentMoves, maskKeys := e.state.Ledger.RecentMoves, e.maskKeys
	if req.past {
		maskKeys = nil
		recentMoves = func(context.Context, string, int) ([]string, error) { return nil, nil }
	}
	return evaluators.Gather(ctx, evaluators.Request{
		Config: e.cfg, Change: r.Change, Session: r.Session, RecentMoves: recentMoves, MaskKeys: maskKeys, Standings: gates.Standings, Now: now,
		IsExactUndo: func(ctx context.Context) (bool, error) {
			undoing, err := e.historyOf("").UndoingOf(ctx, r.Change)
			return undoing.Exact, err
		},
		Table: r.FindWithBefore, Erasures: e.historyOf("").ErasuresFrom,
		Definitions: func(ctx context.Context, reads map[string][]string) (facts.Definitions, error) {
			return e.compareDefinitions(ctx, a, reads, req.past)
		},
	}, in)
}

func changed(change *lake.Change) []*lake.TableChange {
	return slices.DeleteFunc(slices.Clone(change.Tables), func(tc *lake.TableChange) bool { return !tc.Changed() })
}
