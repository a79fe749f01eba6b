// Package evaluators gathers each gate's facts. It holds no threshold and no
// verdict: those are in the gates' Rego.
//
// It serves package engine, and is not meant for outside use: its signatures
// name internal types. To add a gate in Go, see engine.Check.
package evaluators

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/internal/trust/maskkey"
)

// Request is what Gather works from.
type Request struct {
	Config  *config.Config
	Change  *lake.Change
	Session *measure.Session
	// Table returns any table of the catalog, and the schema that its head is compared with.
	Table func(ctx context.Context, name string) (*measure.Table, *iceberg.Schema, error)
	// RecentMoves returns a KPI's moves, in percent, in the last n publishes that moved it.
	RecentMoves func(ctx context.Context, kpi string, n int) ([]string, error)
	// MaskKeys reads the mask key's hand-overs. If it is nil, as for a change of the past, tokens' keys aren't traced.
	MaskKeys func(ctx context.Context) (*maskkey.History, error)
	// Standings asks Rego where the KPIs' moves stand against their limits.
	Standings func(ctx context.Context, kpis map[string]*facts.KPI) (map[string]facts.Standings, error)
	// IsExactUndo proves that the change rolls a block back, and does nothing else.
	IsExactUndo func(ctx context.Context) (bool, error)
	// Erasures returns a table's parts of the erasures on its main from a commit on, newest first.
	Erasures func(ctx context.Context, tc *lake.TableChange, from *icetable.Snapshot) ([]ledger.SealedTable, error)
	// Definitions compares the config with what was last sealed, given the tables that each KPI reads.
	Definitions func(ctx context.Context, reads map[string][]string) (facts.Definitions, error)
	// Now is the wall clock.
	Now time.Time
}

// An evaluator gathers the facts of one gate. It reads no data itself: it puts what it
// needs on the subject's sheet, and hands to [subject.then] what must wait for the results.
type evaluator func(ctx context.Context, s *subject, in *facts.Input) error

// registry holds each gate's evaluator, by the name of its entry in facts.Gates.
// A gate's file adds its own, in init.
var registry = map[string]evaluator{}

// Gather measures what the built-in gates need, in one pass, and fills in their
// facts. It returns the KPIs as the report shows them.
func Gather(ctx context.Context, req Request, in *facts.Input) ([]report.KPI, error) {
	s, err := newSubject(ctx, req)
	if err != nil {
		return nil, err
	}
	gates, err := gateEvaluators()
	if err != nil {
		return nil, err
	}
	// The tables and the KPIs are facts that all gates share.
	for _, evaluate := range append([]evaluator{gatherTables, gatherKPIs}, gates...) {
		if err := evaluate(ctx, s, in); err != nil {
			return nil, err
		}
	}
	if err := s.runRounds(ctx); err != nil {
		return nil, err
	}
	hideSuspects(in, s.reported)
	return s.reported, nil
}

// gateEvaluators returns the evaluator of each gate that has facts of its own.
func gateEvaluators() ([]evaluator, error) {
	var all []evaluator
	for _, name := range facts.GateNames() {
		if evaluate := registry[name]; evaluate != nil {
			all = append(all, evaluate)
		} else if facts.Entry(name).HasFacts {
			return nil, fmt.Errorf("internal error: the gate %s has no evaluator", name)
		}
	}
	if len(all) != len(registry) {
		return nil, errors.New("internal error: an evaluator has no entry in facts.Gates")
	}
	return all, nil
}

// thenTry takes a step once all that has been asked for is measured. Steps are taken in
// order. One may ask for more, such as sample rows for a check that failed, and wait again.
func (s *subject) thenTry(step func() error) { s.waiting = append(s.waiting, step) }

// then is thenTry for a step that can't fail.
func (s *subject) then(step func()) {
	s.thenTry(func() error {
		step()
		return nil
	})
}

// runRounds goes on until no step waits.
func (s *subject) runRounds(ctx context.Context) error {
	for len(s.waiting) > 0 {
		if err := s.runRound(ctx); err != nil {
			return err
		}
	}
	return nil
}

// runRound measures what has been asked for, and takes the steps that waited for it.
func (s *subject) runRound(ctx context.Context) error {
	sheet, atWallClock, steps := s.sheet, s.atWallClock, s.waiting
	s.sheet, s.atWallClock, s.waiting, s.lastRun = plan.Sheet{}, plan.Sheet{}, nil, sheet
	if len(atWallClock.Measures)+len(atWallClock.Queries) > 0 {
		if err := s.Session.RunAt(ctx, s.Now, &atWallClock); err != nil {
			return err
		}
	}
	if err := s.Session.Run(ctx, &sheet); err != nil {
		return err
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
