package flow

import (
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/sql"
)

// scope is a FROM clause that the driver's rows pass through.
type scope struct {
	tables Tables
	leaves []sql.TableRef
	joins  []*sql.Join
	// driver is the leaf that brings those rows, and inner its query if it is a subquery.
	driver sql.TableRef
	inner  *subquery
}

// own is Flow.Own for the expressions of one scope.
func (s *scope) own(e sql.Expr) sql.Expr {
	owned := true
	e = sql.Rewrite(e, func(n sql.Node) sql.Node {
		switch n := n.(type) {
		case *sql.ColumnRef:
			if column := s.column(n.Parts); column != nil {
				return sql.As(column, n.Alias)
			}
			owned = false
		case *sql.FunctionCall:
			owned = owned && n.Function().Kind == sql.Scalar && n.Function().Meaning != sql.Unnests
		case *sql.Subquery, *sql.WindowCall, *sql.Lambda, *sql.Star, *sql.PositionalRef, *sql.Collate:
			owned = false
		}
		return nil
	})
	if !owned {
		return nil
	}
	return sql.As(e, "")
}

// ownKeys returns those of some keys that the driver's columns determine, but for constants.
func (s *scope) ownKeys(keys []sql.Expr) (owned []sql.Expr) {
	for _, key := range keys {
		if own := s.own(key); sql.Contains(sql.Is[*sql.ColumnRef], own) {
			owned = append(owned, own)
		}
	}
	return owned
}

// column returns what a name stands for, over the driver's columns, or nil.
func (s *scope) column(parts []string) sql.Expr {
	if leaf := s.qualifier(parts); leaf == s.driver {
		parts = parts[1:]
	} else if leaf != nil {
		return nil
	}
	if s.inner != nil {
		return s.inner.output(parts)
	}
	if _, ok := s.field(s.driver, parts[0]); ok {
		return sql.Column(parts...)
	}
	return nil
}

// qualifier returns the leaf that a dotted name starts with, or nil.
func (s *scope) qualifier(parts []string) sql.TableRef {
	for _, leaf := range s.leaves {
		if len(parts) > 1 && strings.EqualFold(leaf.Base().Alias, parts[0]) {
			return leaf
		}
	}
	return nil
}

// columnsOf returns nil for a leaf whose columns aren't known.
func (s *scope) columnsOf(leaf sql.TableRef) []iceberg.NestedField {
	if table, ok := leaf.(*sql.NamedTable); ok && len(table.Columns) == 0 {
		return s.tables[table.Name]
	}
	return nil
}

func (s *scope) field(leaf sql.TableRef, name string) (iceberg.NestedField, bool) {
	return fieldNamed(s.columnsOf(leaf), name)
}

func fieldNamed(fields []iceberg.NestedField, name string) (iceberg.NestedField, bool) {
	at := slices.IndexFunc(fields, func(f iceberg.NestedField) bool { return strings.EqualFold(f.Name, name) })
	if at < 0 {
		return iceberg.NestedField{}, false
	}
	return fields[at], true
}

// mayHave reports whether a name could be a column of any leaf.
func (s *scope) mayHave(name string) bool {
	return slices.ContainsFunc(s.leaves, func(leaf sql.TableRef) bool {
		if leaf == s.driver && s.inner != nil {
			return s.inner.item(name) != nil || s.inner.hasStar()
		}
		_, has := s.field(leaf, name)
		return has || s.columnsOf(leaf) == nil
	})
}

// subquery is a SELECT that the driver's rows pass through.
type subquery struct {
	*sql.SelectQuery
	from *scope
}

func (q *subquery) hasStar() bool { return sql.Contains(sql.Is[*sql.Star], sql.Select(q.List...)) }

// item returns the first of the select list's items that has a name, or nil.
func (q *subquery) item(name string) sql.Expr {
	for _, item := range q.List {
		if strings.EqualFold(sql.NameOf(item), name) {
			return item
		}
	}
	return nil
}

// output returns what one of the subquery's columns holds, over the driver's columns, or nil.
func (q *subquery) output(parts []string) sql.Expr {
	for _, item := range q.List {
		switch star, isStar := item.(*sql.Star); {
		case isStar:
			// Of two columns with one name the first keeps it, so nothing after a star is certain.
			if len(q.from.leaves) == 1 && sql.Same(star, &sql.Star{}) {
				return q.from.column(parts)
			}
			return nil
		case strings.EqualFold(sql.NameOf(item), parts[0]) && len(parts) == 1:
			return q.from.own(item)
		case strings.EqualFold(sql.NameOf(item), parts[0]), hasColumnsStar(item):
			return nil
		}
	}
	return nil
}

func hasColumnsStar(e sql.Expr) bool {
	return sql.Contains(func(n sql.Node) bool {
		star, ok := n.(*sql.Star)
		return ok && star.IsColumns
	}, e)
}

// grouping reports whether the subquery aggregates, and by which keys. It fails for ROLLUP and its like.
func (q *subquery) grouping() (keys []sql.Expr, groups, ok bool) {
	if q.Grouping == sql.GroupByAll {
		return q.List, true, true
	}
	if len(q.GroupSets) > 1 {
		return nil, false, false
	}
	for _, key := range q.GroupBy {
		keys = append(keys, q.groupKey(key))
	}
	// An aggregate in ORDER BY groups the rows too.
	withoutFrom := *q.SelectQuery
	withoutFrom.From, withoutFrom.Where = &sql.NoTable{}, nil
	return keys, len(keys) > 0 || q.Having != nil || sql.Contains(sql.IsAggregate, &withoutFrom), true
}

// groupKey resolves a key that names an item of the select list, by its place or its alias.
func (q *subquery) groupKey(key sql.Expr) sql.Expr {
	switch key := key.(type) {
	case *sql.Constant:
		for i, item := range q.List {
			if sql.Is[*sql.Star](item) || hasColumnsStar(item) {
				break
			}
			if place := key.Value.Number(); place != nil && place.IsInt() && place.Num().Int64() == int64(i+1) {
				return item
			}
		}
	case *sql.ColumnRef:
		named := slices.DeleteFunc(slices.Clone(q.List), func(item sql.Expr) bool { return !strings.EqualFold(item.Base().Alias, key.Parts[0]) })
		if len(key.Parts) == 1 && len(named) == 1 && !q.from.mayHave(key.Parts[0]) {
			return named[0]
		}
	}
	return key
}
