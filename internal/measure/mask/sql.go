package mask

import (
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure/mask/token"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/sql"
)

// Hidden stands for a restricted cell.
const Hidden = format.Withheld

// Hide returns SQL for the masked form of a field whose value is sql.
//
// Nulls and stored tokens pass. Any other restricted cell becomes the text
// Hidden, whatever its type: a typed null would let `sum(cost) > limit` come out
// false in silence, where text makes it an error.
func (cs Columns) Hide(f iceberg.NestedField, cell string) string { return cs.hide(f, cell, 0) }

func (cs Columns) hide(f iceberg.NestedField, cell string, depth int) string {
	if c, ok := cs[f.ID]; ok {
		if _, text := f.Type.(iceberg.StringType); text && !c.OnRead {
			return fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", c.Plain(f.Type, cell), sql.Literal(Hidden), cell)
		}
		return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN %s END", cell, sql.Literal(Hidden))
	}
	if !cs.AnyWithin(f) {
		return cell
	}
	item := fmt.Sprint("wapgate_item", depth)
	switch t := f.Type.(type) {
	case *iceberg.ListType:
		return fmt.Sprintf("list_transform(%s, lambda %s: %s)", cell, item, cs.hide(t.ElementField(), item, depth+1))
	case *iceberg.MapType:
		entries := fmt.Sprintf("list_transform(map_entries(%s), lambda %s: {'key': %s, 'value': %s})", cell, item,
			cs.hide(t.KeyField(), Member(item, "key"), depth+1), cs.hide(t.ValueField(), Member(item, "value"), depth+1))
		// Hidden keys are all alike, which a map doesn't allow.
		if cs.AnyWithin(t.KeyField()) {
			return entries
		}
		return "map_from_entries(" + entries + ")"
	}
	var parts []string
	for _, inner := range f.Type.(iceberg.NestedType).Fields() {
		parts = append(parts, sql.Literal(inner.Name)+": "+cs.hide(inner, Member(cell, inner.Name), depth))
	}
	return "CASE WHEN " + cell + " IS NOT NULL THEN {" + strings.Join(parts, ", ") + "} END"
}

// Plain returns a SQL condition: the primitive cell is neither null nor masked.
func (c Column) Plain(t iceberg.Type, cell string) string {
	if _, text := t.(iceberg.StringType); !text && c.Pattern == "" {
		return "(" + cell + " IS NOT NULL)"
	}
	pattern := token.Pattern
	if c.Pattern != "" {
		pattern += "|(?:" + c.Pattern + ")"
	}
	return fmt.Sprintf("(%s IS NOT NULL AND NOT regexp_full_match(CAST(%[1]s AS VARCHAR), %s))", cell, sql.Literal(pattern))
}

// Count returns SQL for the number of a row's cells of the field f that meet a
// condition. Inside a list or a map, a row has many.
func (f Field) Count(condition func(cell string) string) string {
	path := f.Line()
	return count(path, sql.Ident(path[0].Name), condition)
}

func count(path []iceberg.NestedField, cell string, condition func(string) string) string {
	if len(path) == 1 {
		return "CASE WHEN " + condition(cell) + " THEN 1 ELSE 0 END"
	}
	switch t := path[0].Type.(type) {
	case *iceberg.StructType:
		return count(path[1:], Member(cell, path[1].Name), condition)
	case *iceberg.MapType:
		if path[1].ID == t.KeyID {
			cell = "map_keys(" + cell + ")"
		} else {
			cell = "map_values(" + cell + ")"
		}
	}
	item := fmt.Sprint("wapgate_item", len(path))
	return fmt.Sprintf("coalesce(list_sum(list_transform(%s, lambda %s: %s)), 0)", cell, item, count(path[1:], item, condition))
}

// Value returns SQL for a field that is in no list or map. qualifier, such as "r.", may be empty.
func (f Field) Value(qualifier string) string {
	path := f.Line()
	value := qualifier + sql.Ident(path[0].Name)
	for _, inner := range path[1:] {
		value = Member(value, inner.Name)
	}
	return value
}

// Member returns SQL for a field of a struct.
func Member(cell, name string) string {
	return "struct_extract(" + cell + ", " + sql.Literal(name) + ")"
}
