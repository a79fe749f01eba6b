package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/present/notify"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/storage/scratch"
	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/trust"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/internal/trust/quorum"
	"github.com/wapgate/wapgate/kpi"
	"github.com/wapgate/wapgate/signing"
)

// vocabulary is what the config and the policies say of a report's text. With an error comes one that knows less.
func (e *Engine) vocabulary(ctx context.Context) (known report.Vocabulary, _ error) {
	gates, policyFault := e.policies()
	known.Wording = func(gate string, f *Finding) report.Wording {
		switch {
		case quorum.Added(f):
			return report.NamedRule
		case policyFault != nil:
			return report.Foreign
		}
		return gates.Wording(gate, f)
	}
	for _, person := range e.cfg.People {
		known.Roles = append(known.Roles, person.Roles...)
	}
	if len(e.cfg.KPIs) == 0 {
		return known, policyFault
	}
	parser, err := scan.Open(ctx, scan.Options{})
	if err == nil {
		defer parser.Close() //nolint:errcheck // Only a scratch folder is at stake.
		known.Blended, err = kpi.Blended(ctx, parser, e.cfg.KPIs)
	}
	return known, errors.Join(policyFault, err)
}

// withWrittenRules leaves out the names that a gate may have made of a cell, since a signature outlasts an erasure. The ids cover them.
func (e *Engine) withWrittenRules(findings []signing.Finding) []signing.Finding {
	gates, err := e.policies()
	findings = slices.Clone(findings)
	for i, f := range findings {
		if err != nil || !gates.Spells(f.Gate, f.Rule) {
			findings[i].Rule = ""
		}
	}
	return findings
}

// eraser is a publish.Eraser for one call of Publish.
type eraser struct {
	*Engine
	// known is nil until a report is kept.
	known    *report.Vocabulary
	warnings []string
}

func (e *eraser) Keep(ctx context.Context, whole []byte) ([]byte, error) {
	if e.known == nil {
		known, err := e.vocabulary(ctx)
		if err != nil {
			return nil, err
		}
		e.known = &known
	}
	var r Report
	if err := json.Unmarshal(whole, &r); err != nil {
		return nil, err
	}
	return json.Marshal(report.Kept(&r, *e.known))
}

func (e *eraser) Warn(message string) {
	if !slices.Contains(e.warnings, message) {
		e.warnings = append(e.warnings, message)
	}
}

// Forget fails only over the state. This machine's files are no reason to hold up another's publish.
func (e *eraser) Forget(ctx context.Context) error {
	e.readers.Shelf.Clear()
	scratch.Sweep()
	if e.cacheDir.Path != "" {
		if err := e.cacheDir.Clear(); err != nil {
			e.Warn(fmt.Sprintf("The cache, which may hold values of erased rows, was not cleared: %v.", err))
		}
	}
	if err := e.state.Baseline.Erase(ctx); err != nil {
		return fmt.Errorf("clear %s: %w", trust.BaselineFolder, err)
	}
	box, err := e.outbox(ctx)
	if err != nil {
		return err
	}
	if err := box.Erase(ctx, e.Warn); err != nil {
		return err
	}
	return store.RemoveLeftovers(e.cfg.State, publish.IntentsFolder, ledger.ReportsFolder, trust.BaselineFolder, notify.PendingFolder)
}

func (e forDoors) Kept(ctx context.Context, r *Report) *Report {
	known, _ := e.vocabulary(ctx) // After an error it knows less, and less is kept.
	return report.Kept(r, known)
}

func (e forDoors) LeaveEarlierEras(era ledger.Era) {
	e.readers.Shelf.Clear()
	if e.cacheDir.Path != "" {
		e.cacheDir.Open(e.state.Location(), string(era))
	}
}

// unsealed returns the blocks of the publishes under way. An intent is removed only
// once it is sealed, so whoever reads the ledger after this call misses no erasure.
func (e *Engine) unsealed(ctx context.Context) ([]ledger.Block, error) {
	return publish.Pending(ctx, e.state.Store, e.state.Ledger)
}
