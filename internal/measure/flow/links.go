package flow

import (
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/sql"
)

// Link says that a table's row matters only to those of its parent that hold the same values in some columns.
type Link struct {
	// Parent is the driver, or a table that is nearer to it.
	Parent string
	// Columns are the table's, and ParentColumns those that they must equal.
	Columns, ParentColumns []string
}

// end is one side of an equality: a table's column.
type end struct {
	table string
	field iceberg.NestedField
}

// edge is an equality by which the table at to can be linked to the one at from.
type edge struct{ from, to end }

// link adds the links of a scope's tables, outwards from the driver.
func (t *tracer) link(s *scope, where sql.Expr) {
	edges := t.edges(s, where)
	for reached := []string{t.driver}; len(reached) > 0; reached = reached[1:] {
		for _, e := range edges {
			link, linked := t.flow.Links[e.to.table]
			if e.from.table != reached[0] || e.to.table == t.driver || t.uses[e.to.table] != 1 || linked && link.Parent != reached[0] {
				continue
			}
			if !linked {
				reached = append(reached, e.to.table)
			}
			t.flow.Links[e.to.table] = Link{reached[0], append(link.Columns, e.to.field.Name), append(link.ParentColumns, e.from.field.Name)}
		}
	}
}

// edges lists a scope's equalities. Those of WHERE and of inner joins hold on every row that comes out. That of an outer
// join only says which rows of its optional side matter. Within such a side nothing is certain, nor beside an ASOF join.
func (t *tracer) edges(s *scope, where sql.Expr) (edges []edge) {
	if slices.ContainsFunc(s.joins, func(j *sql.Join) bool { return j.Match == "ASOF" }) {
		return nil
	}
	edges = t.equalities(s, s.leaves, where)
	for _, join := range s.joins {
		if !slices.Contains(leavesOf(join), s.driver) {
			continue
		}
		found := t.equalities(s, leavesOf(join), join.On)
		for _, name := range join.Using {
			found = append(found, bothWays(t.endOf(s, leavesOf(join.Left), name), t.endOf(s, leavesOf(join.Right), name))...)
		}
		if join.Kind != "INNER" {
			optional := join.Right
			if join.Kind == "RIGHT" {
				optional = join.Left
			}
			table := t.tableOf(optional)
			found = slices.DeleteFunc(found, func(e edge) bool { return table == nil || e.to.table != table.Name })
		}
		edges = append(edges, found...)
	}
	return edges
}

func leavesOf(from sql.TableRef) []sql.TableRef {
	if join, ok := from.(*sql.Join); ok {
		return append(leavesOf(join.Left), leavesOf(join.Right)...)
	}
	return []sql.TableRef{from}
}

// equalities returns the edges that a condition demands, between the columns of some leaves.
func (t *tracer) equalities(s *scope, leaves []sql.TableRef, condition sql.Expr) (edges []edge) {
	side := func(e sql.Expr) *end {
		ref, ok := e.(*sql.ColumnRef)
		switch {
		case ok && len(ref.Parts) == 1:
			return t.endOf(s, leaves, ref.Parts[0])
		case ok && len(ref.Parts) == 2 && s.qualifier(ref.Parts) != nil:
			return t.endOf(s, []sql.TableRef{s.qualifier(ref.Parts)}, ref.Parts[1])
		}
		return nil
	}
	switch condition := condition.(type) {
	case *sql.Comparison:
		if condition.Op == sql.Equal {
			return bothWays(side(condition.Left), side(condition.Right))
		}
	case *sql.Conjunction:
		for _, term := range condition.Args {
			if condition.Op == sql.And {
				edges = append(edges, t.equalities(s, leaves, term)...)
			}
		}
	}
	return edges
}

// endOf finds the column that a name stands for among some leaves. If USING made one of several, it is the driver's.
func (t *tracer) endOf(s *scope, leaves []sql.TableRef, name string) *end {
	if field, ok := s.driverField(name); ok && slices.Contains(leaves, s.driver) {
		if len(leaves) > 1 && s.convertedByUsing(name) {
			return nil
		}
		return &end{t.driver, field}
	}
	var found *end
	for _, leaf := range leaves {
		if !s.mayHave(name, leaf) {
			continue
		}
		field, known := s.field(leaf, name)
		if view := t.viewOf(leaf); view != nil {
			field, known = view.driverField(name)
		}
		if !known || found != nil {
			return nil
		}
		found = &end{t.tableOf(leaf).Name, field}
	}
	return found
}

// tableOf returns the table that a leaf is, or is a view of. Otherwise it returns nil.
func (t *tracer) tableOf(leaf sql.TableRef) *sql.NamedTable {
	if view := t.viewOf(leaf); view != nil {
		leaf = view.inner.From
	}
	table, _ := leaf.(*sql.NamedTable)
	return table
}

// viewOf takes a subquery that only filters one table's rows and computes their columns, as
// joins from dbt do. It returns a scope whose driver is that table, and nil for any other leaf.
func (t *tracer) viewOf(leaf sql.TableRef) *scope {
	query := selectOf(leaf)
	if query == nil {
		return nil
	}
	table, ok := query.From.(*sql.NamedTable)
	if !ok {
		return nil
	}
	if f := Of(&sql.SelectQuery{From: leaf}, table.Name, t.tables); f != nil && len(f.Keys) == 0 {
		return f.top
	}
	return nil
}

// bothWays returns the edges of an equality between columns that need no conversion.
func bothWays(a, b *end) []edge {
	isInteger := func(e *end) bool { return slices.Contains([]string{"int", "long"}, e.field.Type.String()) }
	if a == nil || b == nil || a.table == b.table || !a.field.Type.Equals(b.field.Type) && (!isInteger(a) || !isInteger(b)) {
		return nil
	}
	return []edge{{*a, *b}, {*b, *a}}
}
