package mask

import (
	"fmt"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/support/suggest"
)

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
