// Package measure computes what the gates ask for, at the cost of the change.
//
// Measures compile to aggregates that merge. Those of one table are computed in
// one pass, for each unit, and summed for each group of units; the cache keeps
// both. A side's figure is the merge of its groups, so only units that no earlier
// audit saw are read.
package measure

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/report"
)

const parallelTables = 8

// Options are what a session works with.
type Options struct {
	DB *scan.DB
	// Table finds a table by the name that SQL gives it.
	Table func(ctx context.Context, name string) (*Table, error)
	// Now is the value of SQL's now(), and TimeZone the DB's zone.
	Now      time.Time
	TimeZone string
	Cache    Cache
	// Cluster, if set, computes the totals of whole tables, compares rows and looks up keys.
	Cluster Cluster
	// Progress, if set, hears how many of a table's files have been read.
	Progress func(label string, done, total int64)
}

// Session measures one change. It is not safe for concurrent use.
type Session struct {
	Options
	indexes     map[string]*index
	diffs       map[string]string
	derivations map[string]derivation
	// answers holds what DuckDB made of an expression for some figures. Many KPIs ask the same, as for a group with no rows.
	answers map[string][]plan.Value
	secrets map[*sharedQuery]bool
	// supposing marks a session on rows that no table has, whose results aren't kept.
	supposing bool
	// While steps run side by side, shared guards fullScans and the indexes, and groupKeys the tallies of withoutNewGroups.
	shared, groupKeys sync.Mutex
	fullScans         []report.FullScan
}

// NewSession starts a session.
func NewSession(opts Options) *Session {
	if opts.Progress == nil {
		opts.Progress = func(string, int64, int64) {}
	}
	return &Session{
		Options: opts, indexes: map[string]*index{}, diffs: map[string]string{},
		derivations: map[string]derivation{}, answers: map[string][]plan.Value{}, secrets: map[*sharedQuery]bool{},
	}
}

// Run fills in the results of everything that was asked for.
func (s *Session) Run(ctx context.Context, requests *plan.Sheet) error {
	e := &execution{Session: s, queries: map[string]*sharedQuery{}}
	compiled, err := e.compile(ctx, requests.Measures)
	if err != nil {
		return err
	}
	if err := e.runByTheClock(ctx, compiled); err != nil {
		return err
	}
	if err := s.findLabels(ctx, compiled); err != nil {
		return err
	}
	for i, m := range requests.Measures {
		if *m.Result, err = compiled[i].result(ctx, s); err != nil {
			return fmt.Errorf("%s: %w", m.Name, err)
		}
	}
	s.saveIndexes(ctx)
	for _, q := range requests.Queries {
		if *q.Result, err = s.Query(ctx, q.Query); err != nil && (!q.Shown || ctx.Err() != nil) {
			return err
		}
	}
	s.saveIndexes(ctx)
	return nil
}

// RunAt is Run with another value for SQL's now().
func (s *Session) RunAt(ctx context.Context, now time.Time, requests *plan.Sheet) error {
	defer func(usual time.Time) { s.Now = usual }(s.Now)
	s.Now = now
	return s.Run(ctx, requests)
}

// Shapes names the folders of the cache and the baseline that the session has asked for.
func (s *Session) Shapes() []string { return slices.Collect(maps.Keys(s.indexes)) }
