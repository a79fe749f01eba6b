package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/policy"
	"github.com/wapgate/wapgate/internal/storage/scratch"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/internal/workbench"
	"github.com/wapgate/wapgate/internal/workbench/backtest"
	"github.com/wapgate/wapgate/internal/workbench/scenario"
)

// PolicyInput returns the JSON that a gate reads when it judges a branch. With
// no gate's name it holds the queries and parameters of all.
func (e *Engine) PolicyInput(ctx context.Context, branch, gate string) (_ []byte, err error) {
	defer e.readers.Masks.HideInError(ctx, &err)
	gates, err := e.policies()
	if err != nil {
		return nil, err
	}
	a, err := e.auditBranch(ctx, branch, auditRequest{inputOnly: true})
	if err != nil {
		return nil, err
	}
	return gates.Input(a.input, a.rows, gate)
}

// PolicyOptions say which policies to check or test. Neither needs a lake.
type PolicyOptions struct {
	Options
	// Paths are policy files or folders to take in place of the config's, or
	// scenario files to run in place of all tests. With them no config is needed.
	Paths []string
	// Run is a regular expression for the names of the tests to run.
	Run string
}

// PolicyTests is the result of [TestPolicies]. Its JSON is what
// `wapgate policy test --format json` prints.
type PolicyTests = policy.TestReport

// CheckPolicies loads the user's gates as an audit would, parses their SQL, and
// returns their names and those of the checks.
func CheckPolicies(ctx context.Context, opts PolicyOptions) ([]string, error) {
	w, err := opts.openWorkbench(ctx)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(w.Queries)), w.Close()
}

// TestPolicies runs the Rego tests, and audits each scenario on a temporary
// lake. A test that fails is in the result; having no test to run is an error.
func TestPolicies(ctx context.Context, opts PolicyOptions) (*PolicyTests, error) {
	pattern, err := regexp.Compile(opts.Run)
	if err != nil {
		return nil, fmt.Errorf("the pattern for tests' names: %w", err)
	}
	w, err := opts.openWorkbench(ctx)
	if err != nil {
		return nil, err
	}
	defer w.Close() //nolint:errcheck // Only a scratch folder is at stake.
	return w.Test(ctx, pattern, opts.auditScenario)
}

func (o PolicyOptions) openWorkbench(ctx context.Context) (*workbench.Workbench, error) {
	base, err := o.withDefaults()
	if err != nil && !errors.Is(err, config.ErrNotFound) {
		return nil, err
	}
	return workbench.Open(ctx, base.Config, o.Paths, o.Checks)
}

func (o PolicyOptions) auditScenario(ctx context.Context, cfg *config.Config, s scenario.Scenario) (*Report, error) {
	e, err := openConfig(ctx, cfg, Options{Actor: s.Author, Checks: o.Checks})
	if err != nil {
		return nil, err
	}
	defer e.Close() //nolint:errcheck // The verdict stands.
	if s.Now != nil {
		e.now = func() time.Time { return *s.Now }
	}
	return e.Audit(ctx, s.Branch, AuditOptions{NoCache: true})
}

// Backtest is what today's config and policies would have made of past changes.
// Its JSON is what `wapgate policy backtest --format json` prints.
type Backtest = backtest.Result

// BacktestOptions choose the changes to audit again.
type BacktestOptions struct {
	// Last is how many; the default is 20.
	Last int
	// Tables keeps the changes to these tables.
	Tables []string
	// Gate counts only that gate's findings.
	Gate string
	// Snapshots takes main's commits even if the ledger holds publishes.
	Snapshots bool
	// Periods replays main's rows in a scratch lake, a period at a time, by each table's
	// `watch` or else a KPI's `period`. That is the default if main was loaded in bulk.
	Periods bool
	// Faults is how many of those loads are also audited with each kind of fault in them. It implies Periods.
	Faults int
}

// Backtest audits the last publishes again, or main's last commits if there are
// none, or replays main's last periods. It changes nothing. A change that can't be
// audited is listed with its error, and doesn't stop the others.
func (e *Engine) Backtest(ctx context.Context, opts BacktestOptions) (*Backtest, error) {
	gates, err := e.policies()
	if err == nil && opts.Gate != "" {
		err = gates.CheckName(opts.Gate)
	}
	if err != nil {
		return nil, err
	}
	defer e.trimCache(AuditOptions{})
	folder, err := scratch.New()
	if err != nil {
		return nil, err
	}
	defer folder.Remove() //nolint:errcheck // A later run sweeps it.
	audit := func(ctx context.Context, change *lake.Change, at time.Time, cache string) (*Report, map[string]bool, error) {
		era := e.era(ctx)
		// Old snapshots may hold erased rows, so after an erasure their figures end with the backtest.
		if cache == "" && era != ledger.FirstEra {
			cache = folder.Path
		}
		return e.auditPast(ctx, change, at, auditRequest{era: era, past: true, scratch: cache, AuditOptions: AuditOptions{NoCache: cache != ""}})
	}
	tester := backtest.Tester{Readers: e.readers, Ledger: e.state.Ledger, Audit: audit}
	return tester.Run(ctx, backtest.Options(opts))
}

func (e *Engine) auditPast(ctx context.Context, change *lake.Change, at time.Time, req auditRequest) (*Report, map[string]bool, error) {
	then := *e
	then.now, then.readers.Progress = func() time.Time { return at }, nil
	a, err := then.auditChange(ctx, change, req)
	if err != nil {
		return nil, nil, err
	}
	return a.report, a.read, nil
}
