package ingest

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
)

var decimalType = regexp.MustCompile(`^(?:decimal|numeric)\(\s*(\d+)\s*,\s*(\d+)\s*\)$`)

var namedTypes = map[string]iceberg.Type{
	"string": iceberg.StringType{}, "text": iceberg.StringType{}, "varchar": iceberg.StringType{},
	"int": iceberg.Int32Type{}, "integer": iceberg.Int32Type{}, "long": iceberg.Int64Type{}, "bigint": iceberg.Int64Type{},
	"float": iceberg.Float32Type{}, "double": iceberg.Float64Type{}, "boolean": iceberg.BooleanType{}, "bool": iceberg.BooleanType{},
	"date": iceberg.DateType{}, "time": iceberg.TimeType{}, "timestamp": iceberg.TimestampType{}, "timestamptz": iceberg.TimestampTzType{},
	"uuid": iceberg.UUIDType{}, "binary": iceberg.BinaryType{},
}

// parseType reads a type's Iceberg name, or its usual name in SQL.
func parseType(name string) (iceberg.Type, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	if m := decimalType.FindStringSubmatch(name); m != nil {
		precision, _ := strconv.Atoi(m[1])
		scale, _ := strconv.Atoi(m[2])
		if precision < 1 || precision > 38 || scale > precision {
			return nil, fmt.Errorf("%s must have 1 to 38 digits, and no more places than digits", name)
		}
		return iceberg.DecimalTypeOf(precision, scale), nil
	}
	if t, ok := namedTypes[name]; ok {
		return t, nil
	}
	return nil, fmt.Errorf("%q is not a type; use string, int, long, float, double, decimal(P,S), boolean, date, time, timestamp, timestamptz, uuid or binary", name)
}

// typeName spells a type without its field ids.
func typeName(t iceberg.Type) string {
	nested, ok := t.(iceberg.NestedType)
	if !ok {
		return strings.ReplaceAll(t.String(), " ", "")
	}
	var parts []string
	for _, field := range nested.Fields() {
		part := typeName(field.Type)
		if t.Type() == "struct" {
			part = field.Name + ": " + part
		}
		parts = append(parts, part)
	}
	return t.Type() + "<" + strings.Join(parts, ", ") + ">"
}
