package mask

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/support/suggest"
)

// Field is a field at any depth of a schema.
type Field struct {
	iceberg.NestedField
	// Path names it with dots; `element`, `key` and `value` lead into lists and maps.
	Path string
	// Parents lead from the top-level column to it.
	Parents []iceberg.NestedField
}

// Line leads from the top-level column to the field, and holds both.
func (f Field) Line() []iceberg.NestedField { return append(slices.Clone(f.Parents), f.NestedField) }

// Top returns the top-level column that is the field, or holds it.
func (f Field) Top() iceberg.NestedField { return f.Line()[0] }

// InCollection reports whether a field is inside a list or a map, so that a row has no one value of it.
func (f Field) InCollection() bool {
	return slices.ContainsFunc(f.Parents, func(p iceberg.NestedField) bool { return p.Type.Type() != "struct" })
}

// IsWithin reports whether a field is another, or lies inside it.
func (f Field) IsWithin(outer Field) bool {
	return f.ID == outer.ID || slices.ContainsFunc(f.Parents, func(p iceberg.NestedField) bool { return p.ID == outer.ID })
}

// Fields lists a schema's fields, each before those inside it.
func Fields(schema *iceberg.Schema) []Field {
	var all []Field
	var add func(fields, parents []iceberg.NestedField, prefix string)
	add = func(fields, parents []iceberg.NestedField, prefix string) {
		for _, f := range fields {
			all = append(all, Field{f, prefix + f.Name, parents})
			if nested, ok := f.Type.(iceberg.NestedType); ok {
				add(nested.Fields(), append(slices.Clip(parents), f), prefix+f.Name+".")
			}
		}
	}
	add(schema.Fields(), nil, "")
	return all
}

// Find finds a field by its dotted name, in any case.
func Find(schema *iceberg.Schema, name string) (Field, bool) {
	for _, f := range Fields(schema) {
		if strings.EqualFold(f.Path, name) {
			return f, true
		}
	}
	return Field{}, false
}

// Named is Find with an error that names the table, and suggests a field that it has.
func Named(table string, schema *iceberg.Schema, name string) (Field, error) {
	if f, found := Find(schema, name); found {
		return f, nil
	}
	names := lists.Map(Fields(schema), func(f Field) string { return f.Path })
	return Field{}, fmt.Errorf("%s has no column %s; did you mean %s?", table, name, suggest.Nearest(name, names))
}

// NamedValue is Named for a field of which each row has one value.
func NamedValue(table string, schema *iceberg.Schema, name string) (Field, error) {
	f, err := Named(table, schema, name)
	if err == nil && f.InCollection() {
		return Field{}, fmt.Errorf("%s.%s is inside a list or a map, so a row has no one value of it", table, name)
	}
	return f, err
}
