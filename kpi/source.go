package kpi

import (
	"context"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/alike"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/sql"
)

// Source is what an audit lends to the KPIs, which read no data themselves.
type Source struct {
	Config *config.Config
	Parser sql.Parser
	Sheet  *plan.Sheet

	Table func(ctx context.Context, name string) (Table, error)
	// Measure writes the measure of a KPI in SQL, grouped by columns or expressions.
	Measure func(ctx context.Context, leaf *Definition, by ...string) (plan.Measure, error)
	// Ask puts a measure on the sheet, unless it would give restricted cells away.
	Ask func(ctx context.Context, m plan.Measure) (Measured, error)
	// Derive works out an expression for each row of named figures.
	Derive func(ctx context.Context, expr string, rows []map[string]plan.Value) ([]plan.Value, error)
	// RecentMoves returns a KPI's moves, in percent, in the last n publishes that moved it.
	RecentMoves func(ctx context.Context, kpi string, n int) ([]string, error)
}

// Table is a table that a KPI reads.
type Table struct {
	*lake.TableChange
	Key         []string
	Restricted  mask.Columns
	Alike       alike.Rule
	EmptyOnMain bool
}

// Measured is the result of a measure, once its sheet has run.
type Measured struct {
	*plan.Result
	// Withheld judges one group by its values on each side, which are nil where it has no rows.
	Withheld func(base, head []plan.Value) Withheld
	// Cells counts the restricted cells in each of a group's sums, by its values on one side.
	Cells func(values []plan.Value) []int64
	// SumsRestricted reports that some of its figures may be withheld, now or in another audit.
	SumsRestricted bool
	// RepeatsRestricted reports a sum whose rows may repeat one restricted cell, as after a join.
	RepeatsRestricted bool
}
