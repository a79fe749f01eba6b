// Package plan describes what to measure.
package plan

import (
	"context"
	"slices"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/sql"
)

// Rows says which rows a measure aggregates.
type Rows int

const (
	// Sides measures the base and the head.
	Sides Rows = iota
	// Base measures only the base.
	Base
	// Head measures only the head.
	Head
	// Added measures the real rows that the change adds to one table. Its
	// result has only a Head.
	Added
	// Removed measures the real rows that it removes, likewise.
	Removed
	// Committed measures the real rows that one of the branch's commits added.
	// Its result has only a Head.
	Committed
	// Gained and Lost are Added and Removed, less the pairs of rows that differ only within
	// `volatile` and `tolerance`. They are for counting changes, and never for judging cells.
	Gained
	Lost
)

// Measure is a set of aggregates that an evaluator needs.
//
// Measures read raw columns. Whoever builds one from a user's SQL first proves
// that no restricted cell can come out of it.
type Measure struct {
	// Name says, in errors and reports, who asked: "KPI revenue (wapgate.yaml:12)".
	Name string
	// Table names one governed table. Otherwise From is a FROM clause.
	Table, From string
	Rows        Rows
	// Commit is the snapshot id, for Committed.
	Commit int64
	// Values are aggregate expressions, such as `sum(a) / sum(b)`.
	Values []string
	// By are the expressions to group by.
	By []string
	// Breakdown names the measures whose groups will be matched by key. Keys that
	// DuckDB holds equal, such as 0.0 and -0.0, are spelled alike in all of them.
	Breakdown string
	// Apart keeps a measure that only some audits ask for out of the table's
	// shared pass, whose cached results hold only while it stays the same.
	Apart bool
}

// Parse reads the measure as `SELECT by..., values... FROM ... GROUP BY by...`.
func (m Measure) Parse(ctx context.Context, p sql.Parser) (*sql.SelectQuery, error) {
	if m.Table != "" {
		m.From = sql.TableIdent(m.Table)
	}
	query, err := sql.ParseFrom(ctx, p, m.From)
	if err != nil {
		return nil, err
	}
	var list []sql.Expr
	for _, text := range slices.Concat(m.By, m.Values) {
		expr, err := sql.ParseExpr(ctx, p, text)
		if err != nil {
			return nil, err
		}
		list = append(list, expr)
	}
	return query.Selecting(list...).GroupedBy(list[:len(m.By)]...), nil
}

// Result holds a measure's rows, sorted by key. Without By, a side has exactly one row.
type Result struct {
	Base, Head []Row
	// OverNoRows holds, with By, the values of a group that has no rows: 0 for a
	// count, and null for a sum or whatever can't be worked out without rows.
	OverNoRows []Value
}

// Row is one group of a measure.
type Row struct {
	// Key holds the By expressions as text; nil is null.
	Key    []*string
	Values []Value
}

// Query asks for rows. In its SQL `sales.orders` is the head, and
// `base.sales.orders`, `added.sales.orders` and `removed.sales.orders` are the
// base and the real rows added and removed.
type Query struct {
	Name string
	SQL  string
	// Raw lifts the masks. Only SQL whose result holds no cell may set it.
	Raw bool
	// RowsOf, on a raw query that selects whole rows of this table, masks the
	// result in place of the source.
	RowsOf string
	// Shown marks rows that are only shown to a person, and that no gate judges.
	// A lease may unmask them, and if they can't be had the audit goes on without.
	Shown bool
	// Adhoc allows what makes a result differ from run to run, such as random().
	Adhoc bool
	// Near lists what the query can do without.
	Near []Near
	// Twins and Orphans say more of that. Only a cluster heeds them.
	Twins   *Twins
	Orphans *Orphans
}

// Twins says that a query needs only those rows of Table's head that equal another in Columns.
type Twins struct {
	Table      string
	Columns    []string
	NullsEqual bool
}

// Orphans says that a query needs only those rows of Table's head whose Column holds a value
// that no row of Parent's head has in To. Given only those, it needs no other row of Parent.
type Orphans struct{ Table, Column, Parent, To string }

// Near says that a query needs only those rows of Relation whose Column holds a
// value that the query Keys gives, so that files can be skipped by their bounds.
// With several for one relation, it needs the rows of each.
type Near struct {
	Relation, Column, Keys string
	// Nulls says that a null among the keys is looked for too. Bounds can't rule one out.
	Nulls bool
	// OnlyKeys says that the query asks only whether a key is there: one row that holds nothing else will do.
	OnlyKeys bool
	// Also holds the same of other columns, for rows that are needed only if they meet them all.
	Also []Near
}

// Culprits holds raw queries for the whole added rows that fail a check. One with no SQL finds none.
type Culprits struct {
	// Rows fail whatever becomes of the other added rows.
	Rows Query
	// Twins share the values of the expressions in Key with another row.
	Twins Query
	Key   []string
}

// Table is the result of a Query.
type Table struct {
	Columns []string
	Rows    [][]Value
}

// Sheet collects what all gates want to know, so that it can be computed in one pass.
type Sheet struct {
	Measures []PendingMeasure
	Queries  []PendingQuery
}

// PendingMeasure is a measure and the place for its result.
type PendingMeasure struct {
	Measure
	Result *Result
}

// PendingQuery is a query and the place for its rows.
type PendingQuery struct {
	Query
	Result *Table
}

// Measure asks for m. The result is filled in when the sheet is run.
func (s *Sheet) Measure(m Measure) *Result {
	r := &Result{}
	s.Measures = append(s.Measures, PendingMeasure{m, r})
	return r
}

// Query asks for q. The table is filled in when the sheet is run.
func (s *Sheet) Query(q Query) *Table {
	t := &Table{}
	s.Queries = append(s.Queries, PendingQuery{q, t})
	return t
}

// SampleRows is how many rows a report shows as a sample.
const SampleRows = 5

// Sample returns the rows as a report shows them, or nil if t is nil or empty.
func (t *Table) Sample() *report.Sample {
	if t == nil || len(t.Rows) == 0 {
		return nil
	}
	sample := &report.Sample{Columns: t.Columns}
	for _, row := range t.Rows {
		cells := make([]*string, len(row))
		for i, v := range row {
			if v.Float {
				v = v.Significant(FloatDigits)
			}
			cells[i] = v.Display()
		}
		sample.Rows = append(sample.Rows, cells)
	}
	return sample
}
