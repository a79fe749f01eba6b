package measure

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// Cluster reads whole snapshots, in DuckDB's place.
type Cluster interface {
	// Totals returns a row for each group of each grouping, in any order.
	Totals(ctx context.Context, t Totals) ([]Total, error)
	Compare(ctx context.Context, c Comparison) error
	Search(ctx context.Context, s Search) error
	Close()
}

// Totals asks for aggregates over one FROM clause. Its trees are DuckDB's, and
// the results must be those that DuckDB would give.
type Totals struct {
	// Name says who asked.
	Name string
	// From is a query with no select list, whose tables are Sources.
	From       *sql.SelectQuery
	Sources    []Source
	Groupings  []Grouping
	Aggregates []Aggregate
	// MaxRows bounds the result; more is an error.
	MaxRows int
	// Secret reports that restricted cells are read, which errors must not quote.
	Secret bool
	// TypeOf returns DuckDB's type for the first column of a query over Sources.
	TypeOf func(ctx context.Context, query sql.Query) (string, error)
}

// Source is some columns of a table's base or head, under the name that From gives it.
type Source struct {
	Name    string
	Table   *Table
	Base    bool
	Columns []iceberg.NestedField
}

// Aggregate is a call of an aggregate function, and the measure that needs it.
type Aggregate struct {
	Owner string
	Call  sql.Expr
}

// Total is one group's aggregates. Cells are text as DuckDB prints it, and nil
// for null, except that a sum of floats is exact, and so may be a fraction.
type Total struct {
	Grouping    int
	Key, Values []*string
}

// overSides reports whether a target reads only whole snapshots. Changed rows are measured by DuckDB.
func (q *sharedQuery) overSides(t *target) bool {
	return t.view != addedView && !slices.ContainsFunc(q.relations, func(r relation) bool { return !r.view.isSide() })
}

// onCluster has the cluster compute a target.
func (e *execution) onCluster(ctx context.Context, q *sharedQuery, t *target) (partial.Result, error) {
	e.Progress("Waiting for the cluster to compute "+q.owners[0], 0, 0)
	totals, err := e.Cluster.Totals(ctx, e.totalsFor(q, t))
	if err != nil {
		return nil, err
	}
	result := partial.Result{}
	for _, total := range totals {
		states := make([]partial.State, len(q.aggregates))
		for i, agg := range q.aggregates {
			if cell := total.Values[i]; cell != nil {
				states[i] = agg.kind.FromText(*cell)
			}
		}
		if len(total.Key) == 0 {
			total.Grouping = 0
		}
		result[partial.Key(total.Grouping, total.Key)] = states
	}
	return result, nil
}

// totalsFor writes a target as a request to the cluster.
func (s *Session) totalsFor(q *sharedQuery, t *target) Totals {
	out := Totals{
		Name: strings.Join(q.owners, ", "), From: q.from, Groupings: slices.Clone(q.groupings),
		MaxRows: maxGroups*len(q.groupings) + 1, Secret: q.secret(),
	}
	for _, r := range q.relations {
		out.Sources = append(out.Sources, Source{r.name(), r.table, r.view == baseView || t.view == baseView, columnsRead(r.table, q.trees()...)})
	}
	if !q.opaque || len(q.groupings) == 0 {
		out.Groupings = append(out.Groupings, Grouping{Owner: out.Name})
	}
	out.Aggregates = lists.Map(q.aggregates, func(agg *aggregate) Aggregate { return Aggregate{agg.owner, agg.call()} })
	out.TypeOf = func(ctx context.Context, query sql.Query) (string, error) {
		columns, err := s.columnsOf(ctx, query, q.relations)
		if err != nil {
			return "", fmt.Errorf("find a type: %w", err)
		}
		return columns[0].Type, nil
	}
	return out
}

// call returns the aggregate as SQL.
func (agg *aggregate) call() sql.Expr {
	if _, opaque := agg.kind.(partial.Opaque); opaque {
		return agg.arg
	}
	if agg.arg == nil {
		return sql.Call("count_star").Filtered(agg.filter)
	}
	return sql.Call(agg.kind.Name(), agg.arg).Filtered(agg.filter)
}
