// Package flow works out which rows of a FROM clause a change to its tables can reach.
//
// One table is the driver. If each of its rows adds to the FROM clause's rows on its own, then a
// change is what its new rows add, less what its old rows did. If a subquery groups them, the same
// holds of whole groups. The analysis is cautious: what it doesn't understand has no flow.
package flow

import (
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/sql"
)

// Tables holds the columns of each table, by the name that the query gives it.
type Tables map[string][]iceberg.NestedField

// Flow says how the rows of a driver reach a query.
type Flow struct {
	// Plain reports that the FROM clause only joins tables, under their columns' own names.
	Plain bool
	// Direct reports that the driver is in the query's own FROM clause, and not in a subquery.
	Direct bool
	// Keys, if there are any, are expressions over the driver's columns. Its rows that
	// agree on them must be taken together.
	Keys []sql.Expr
	// Links say how other tables are joined, by their names. Each leads to the driver in the end.
	Links map[string]Link

	top *scope
}

// Of returns how a table's rows reach a query's FROM and WHERE clauses and its select list, or nil.
// The query's own aggregates and GROUP BY are the caller's affair.
func Of(query *sql.SelectQuery, driver string, tables Tables) *Flow {
	t := &tracer{driver: driver, tables: tables, uses: map[string]int{}, flow: &Flow{Links: map[string]Link{}}}
	for table := range sql.All[*sql.NamedTable](query) {
		t.uses[table.Name]++
	}
	if t.uses[driver] != 1 {
		return nil
	}
	if t.flow.top = t.trace(query); t.flow.top == nil {
		return nil
	}
	t.flow.Direct = t.flow.top.inner == nil
	t.flow.Plain = !slices.ContainsFunc(t.flow.top.leaves, func(leaf sql.TableRef) bool { return t.flow.top.columnsOf(leaf) == nil })
	return t.flow
}

// Own rewrites an expression of the query as one over the driver's bare columns. It returns nil if more than they go into it.
func (f *Flow) Own(e sql.Expr) sql.Expr { return f.top.own(e) }

// GroupedBy returns the flow into the query's groups, or nil if the driver's rows don't determine any of the keys.
func (f Flow) GroupedBy(keys []sql.Expr) *Flow {
	if f.Keys = f.top.ownKeys(keys); len(f.Keys) == 0 {
		return nil
	}
	return &f
}

type tracer struct {
	driver string
	tables Tables
	uses   map[string]int
	flow   *Flow
}

// trace follows the driver up to the rows of a query's FROM clause, and returns their scope, or nil.
func (t *tracer) trace(query *sql.SelectQuery) *scope {
	if query.Qualify != nil || sql.Contains(sql.Is[*sql.WindowCall], sql.Select(query.List...)) {
		return nil
	}
	s := &scope{tables: t.tables, driverFields: t.tables[t.driver]}
	if !t.gather(s, query.From, true) || s.driver == nil {
		return nil
	}
	if derived, ok := s.driver.(*sql.DerivedTable); ok {
		if s.inner = t.traceSubquery(derived); s.inner == nil {
			return nil
		}
	}
	t.link(s, query.Where)
	return s
}

// gather lists the tables and joins of a FROM clause. It fails if the driver's rows are
// on an outer join's optional side, or are matched with regard to each other.
func (t *tracer) gather(s *scope, from sql.TableRef, preserved bool) bool {
	if join, ok := from.(*sql.Join); ok {
		s.joins = append(s.joins, join)
		left := slices.Contains([]string{"INNER", "LEFT", "SEMI", "ANTI"}, join.Kind)
		right := (join.Kind == "INNER" || join.Kind == "RIGHT") && join.Match != "ASOF"
		return join.Match != "POSITIONAL" && t.gather(s, join.Left, preserved && left) && t.gather(s, join.Right, preserved && right)
	}
	s.leaves = append(s.leaves, from)
	isDriver := func(n sql.Node) bool {
		table, ok := n.(*sql.NamedTable)
		return ok && table.Name == t.driver
	}
	if !sql.Contains(isDriver, from) {
		return true
	}
	s.driver = from
	switch from := from.(type) {
	case *sql.NamedTable:
		return preserved && len(from.Columns) == 0
	case *sql.DerivedTable:
		return preserved && len(from.Columns) == 0
	}
	return false
}

// traceSubquery follows the driver through a subquery, and notes the keys by which that groups.
func (t *tracer) traceSubquery(derived *sql.DerivedTable) *subquery {
	query, ok := derived.Query.(*sql.SelectQuery)
	if !ok {
		return nil
	}
	from := t.trace(query)
	if from == nil {
		return nil
	}
	sub := &subquery{query, from}
	keys, groups, ok := sub.grouping()
	if !ok || groups && !t.groupBy(from, keys) {
		return nil
	}
	for _, modifier := range query.Modifiers {
		distinct, isDistinct := modifier.(*sql.Distinct)
		switch {
		case sql.Is[*sql.OrderBy](modifier):
		case !isDistinct || len(distinct.On) > 0 || !t.groupBy(from, query.List):
			return nil
		}
	}
	return sub
}

// groupBy replaces the keys of any inner grouping. What comes through that is made of its keys, so these are coarser.
func (t *tracer) groupBy(s *scope, keys []sql.Expr) bool {
	t.flow.Keys = s.ownKeys(keys)
	return len(t.flow.Keys) > 0
}
