package catalogs

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
)

// Pointers reads and moves the pointers of a metastore's tables. An error wraps
// catalog.ErrNoSuchTable if there is no such table.
type Pointers interface {
	// Locate returns the location of a table's metadata.
	Locate(ctx context.Context, database, name string) (string, error)
	// Swap calls next with that location, and makes the move that it returns. If another
	// writer got in between, nothing changes and the error wraps table.ErrCommitFailed.
	Swap(ctx context.Context, database, name string, next func(location string) (Move, error)) error
}

// A Sharer is Pointers that come with a client of iceberg-go's that all calls can share.
type Sharer interface{ Shared() catalog.Catalog }

var linked = map[catalog.Type]func(context.Context, map[string]string) (Pointers, error){}

// Link adds support for a metastore. Call it from an init function.
func Link(kind catalog.Type, connect func(ctx context.Context, props map[string]string) (Pointers, error)) {
	linked[kind] = connect
}

// The parameters of a table's entry that make it an Iceberg table.
const (
	PointerParameter  = "metadata_location"
	previousParameter = "previous_metadata_location"
	typeParameter     = "table_type"
)

// PointerIn finds the pointer among the parameters of a table's entry.
func PointerIn(parameters map[string]string, database, name string) (string, error) {
	if !strings.EqualFold(parameters[typeParameter], "iceberg") || parameters[PointerParameter] == "" {
		return "", fmt.Errorf("table %s.%s is not an Iceberg table", database, name)
	}
	return parameters[PointerParameter], nil
}

// Parameters returns an entry's parameters after the move. They follow the
// properties that the move changed, and all others stay as they are.
func (m Move) Parameters(old map[string]string) map[string]string {
	parameters, before, after := maps.Clone(old), m.Before.Properties(), m.After.Properties()
	maps.DeleteFunc(parameters, func(key, _ string) bool {
		_, was := before[key]
		_, is := after[key]
		// Not every client removes the parameter of a branch's record with its property.
		return !is && (was || strings.HasPrefix(key, "wapgate."))
	})
	for key, value := range after {
		if was, ok := before[key]; !ok || was != value {
			parameters[key] = value
		}
	}
	parameters[typeParameter], parameters[previousParameter], parameters[PointerParameter] = old[typeParameter], m.From, m.To
	return parameters
}

// Reshapes reports that the move changes the table's columns.
func (m Move) Reshapes() bool { return m.Before.CurrentSchema().ID != m.After.CurrentSchema().ID }

// HiveType names a type as Hive and Glue show it. Engines read the types in the metadata, not these.
func HiveType(t iceberg.Type) string {
	switch t := t.(type) {
	case iceberg.BooleanType, iceberg.Int32Type, iceberg.Float32Type, iceberg.Float64Type, iceberg.DateType:
		return t.String()
	case iceberg.Int64Type:
		return "bigint"
	case iceberg.TimestampType, iceberg.TimestampTzType, iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return "timestamp"
	case iceberg.BinaryType, iceberg.FixedType:
		return "binary"
	case iceberg.DecimalType:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision(), t.Scale())
	case *iceberg.ListType:
		return "array<" + HiveType(t.Element) + ">"
	case *iceberg.MapType:
		return "map<" + HiveType(t.KeyType) + "," + HiveType(t.ValueType) + ">"
	case *iceberg.StructType:
		fields := make([]string, len(t.FieldList))
		for i, f := range t.FieldList {
			fields[i] = f.Name + ":" + HiveType(f.Type)
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	}
	return "string"
}
