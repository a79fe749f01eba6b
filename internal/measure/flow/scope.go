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
	// driverFields are the columns of the driver itself.
	driverFields []iceberg.NestedField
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
	switch leaf := s.qualifier(parts); {
	case leaf == s.driver:
		return s.driverColumn(parts[1:])
	case leaf != nil, s.convertedByUsing(parts[0]):
		return nil
	}
	return s.driverColumn(parts)
}

// convertedByUsing reports whether a bare name may stand for another table's column, of another
// type than the driver's. Of the two columns that an inner join's USING makes one, it is the left.
func (s *scope) convertedByUsing(name string) bool {
	own, known := s.driverField(name)
	mayDiffer := func(leaf sql.TableRef) bool {
		field, has := s.field(leaf, name)
		return s.columnsOf(leaf) == nil || has && (!known || !field.Type.Equals(own.Type))
	}
	return slices.ContainsFunc(s.joins, func(join *sql.Join) bool {
		merged := join.Match == "NATURAL" || slices.ContainsFunc(join.Using, func(using string) bool { return strings.EqualFold(using, name) })
		return merged && join.Kind == "INNER" && slices.Contains(leavesOf(join.Right), s.driver) && slices.ContainsFunc(leavesOf(join.Left), mayDiffer)
	})
}

// driverField returns the driver's column that one of its leaf's columns holds unchanged.
func (s *scope) driverField(name string) (iceberg.NestedField, bool) {
	if ref, ok := s.driverColumn([]string{name}).(*sql.ColumnRef); ok && len(ref.Parts) == 1 {
		return fieldNamed(s.driverFields, ref.Parts[0])
	}
	return iceberg.NestedField{}, false
}

// driverColumn is column for a name that is known to be of the driver's leaf.
func (s *scope) driverColumn(parts []string) sql.Expr {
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

// mayHave reports whether a name could be a column of any of some leaves.
func (s *scope) mayHave(name string, leaves ...sql.TableRef) bool {
	return slices.ContainsFunc(leaves, func(leaf sql.TableRef) bool {
		if query := selectOf(leaf); query != nil {
			return slices.ContainsFunc(query.List, func(item sql.Expr) bool { return mayGive(item, name) })
		}
		_, has := s.field(leaf, name)
		return has || s.columnsOf(leaf) == nil
	})
}

// selectOf returns the query of a leaf that is one SELECT, under its columns' own names, or nil.
func selectOf(leaf sql.TableRef) *sql.SelectQuery {
	if derived, ok := leaf.(*sql.DerivedTable); ok && len(derived.Columns) == 0 {
		query, _ := derived.Query.(*sql.SelectQuery)
		return query
	}
	return nil
}

// subquery is a SELECT that the driver's rows pass through.
type subquery struct {
	*sql.SelectQuery
	from *scope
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
		case mayGive(item, parts[0]):
			return nil
		}
	}
	return nil
}

// mayGive reports whether an item of a select list could give a column of some name.
func mayGive(item sql.Expr, name string) bool {
	return strings.EqualFold(sql.NameOf(item), name) || isNumbered(name, sql.NameOf(item)) || mayBeSeveral(item)
}

// mayBeSeveral reports whether an item of a select list may give several columns, as unnest does of a struct.
func mayBeSeveral(item sql.Expr) bool {
	if call, ok := item.(*sql.FunctionCall); ok && call.Function().Meaning == sql.Unnests {
		return true
	}
	return sql.Is[*sql.Star](item) || sql.Contains(sql.IsColumnsStar, item)
}

// isNumbered reports whether DuckDB could give a name to a second column that is called stem, as it gives qty_1.
func isNumbered(name, stem string) bool {
	number, ok := strings.CutPrefix(strings.ToLower(name), strings.ToLower(stem)+"_")
	return ok && strings.Trim(number, "0123456789_") == ""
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
	return keys, len(q.GroupSets) > 0 || q.Having != nil || sql.Contains(sql.IsAggregate, &withoutFrom), true
}

// groupKey resolves a key that names an item of the select list, by its place or its alias.
func (q *subquery) groupKey(key sql.Expr) sql.Expr {
	switch key := key.(type) {
	case *sql.Constant:
		for i, item := range q.List {
			if mayBeSeveral(item) {
				break
			}
			if place := key.Value.Number(); place != nil && place.IsInt() && place.Num().Int64() == int64(i+1) {
				return item
			}
		}
	case *sql.ColumnRef:
		named := slices.DeleteFunc(slices.Clone(q.List), func(item sql.Expr) bool { return !strings.EqualFold(item.Base().Alias, key.Parts[0]) })
		if len(key.Parts) == 1 && len(named) == 1 && !q.from.mayHave(key.Parts[0], q.from.leaves...) {
			return named[0]
		}
	}
	return key
}
