package reader

import (
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// name is a field whose value could say whom a row is about. A list or a map is one field.
type name struct {
	mask.Field
	// personal says that it is tagged pii, and restricted that it has any tag.
	personal, restricted bool
}

// namesIn returns a table's key, its personal fields, and all others but amounts, times and flags.
func namesIn(t *measure.Table, key []mask.Field) (names []name) {
	for _, f := range mask.Fields(t.Head.Schema) {
		if _, isStruct := f.Type.(*iceberg.StructType); isStruct || f.InCollection() {
			continue
		}
		covering, _ := t.Restricted.Covering(f)
		tags := covering.Tags
		for _, id := range t.Restricted.Within(f.NestedField) {
			tags = slices.Concat(tags, t.Restricted[id].Tags)
		}
		n := name{Field: f, personal: slices.Contains(tags, "pii"), restricted: len(tags) > 0}
		if n.personal || slices.ContainsFunc(key, f.IsWithin) || couldName(f.Type) {
			names = append(names, n)
		}
	}
	return names
}

func couldName(t iceberg.Type) bool {
	switch t := t.(type) {
	case iceberg.DecimalType:
		return t.Scale() == 0
	case iceberg.Float32Type, iceberg.Float64Type, iceberg.BooleanType, iceberg.DateType, iceberg.TimeType,
		iceberg.TimestampType, iceberg.TimestampTzType, iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return false
	}
	return true
}

// in is the SQL for the field in a relation.
func (n name) in(alias string) string { return fieldIn(alias, n.Field) }

func fieldIn(alias string, f mask.Field) string {
	return alias + "." + sql.Ident(lists.Map(f.Line(), func(part iceberg.NestedField) string { return part.Name })...)
}

// columnsOf returns the top-level columns that hold some fields.
func columnsOf(fields []mask.Field) (columns []iceberg.NestedField) {
	for _, f := range fields {
		column := f.Top()
		if !slices.ContainsFunc(columns, func(c iceberg.NestedField) bool { return c.ID == column.ID }) {
			columns = append(columns, column)
		}
	}
	return columns
}
