package lake

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/report/format"
)

// partitionKey is equal for files of the same partition of the same spec.
func partitionKey(f iceberg.DataFile) string {
	values := f.Partition()
	key := fmt.Sprint(f.SpecID())
	for _, id := range slices.Sorted(maps.Keys(values)) {
		if values[id] != nil {
			key += fmt.Sprintf("/%d=%s", id, canonical(values[id]))
		}
	}
	return key
}

// canonical spells a partition value alike whether its writer called it an int,
// a long or a date, and whether or not the column has been widened since.
func canonical(value any) string {
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return fmt.Sprint(v.Int())
	case v.CanFloat():
		return fmt.Sprint(v.Float())
	}
	return fmt.Sprintf("%q", fmt.Sprint(value))
}

// mayShareRows reports whether one row could belong to the partitions of two files
// of different specs. Only a field that both have can tell them apart, and a null
// may be a field that was dropped.
func mayShareRows(a, b iceberg.DataFile) bool {
	theirs := b.Partition()
	for id, value := range a.Partition() {
		if value != nil && theirs[id] != nil && canonical(value) != canonical(theirs[id]) {
			return false
		}
	}
	return true
}

// columnTypes maps the id of every column that the table ever had to its newest type.
func columnTypes(meta table.Metadata) map[int]iceberg.Type {
	types := map[int]iceberg.Type{}
	for _, schema := range append(slices.Clone(meta.Schemas()), meta.CurrentSchema()) {
		fields, _ := iceberg.IndexByID(schema) // a column without a type prunes nothing
		for id, field := range fields {
			types[id] = field.Type
		}
	}
	return types
}

// partitionTypes lists the types of a spec's fields, with nil for one that is unknown.
func partitionTypes(spec iceberg.PartitionSpec, columns map[int]iceberg.Type) []iceberg.Type {
	types := make([]iceberg.Type, spec.NumFields())
	for i, field := range spec.Fields() {
		if source := columns[field.SourceID()]; source != nil {
			types[i] = field.Transform.ResultType(source)
		}
	}
	return types
}

// summariesMayOverlap reports whether two manifests of one spec could hold the same partition.
func summariesMayOverlap(types []iceberg.Type, a, b []iceberg.FieldSummary) bool {
	if len(a) != len(types) || len(b) != len(types) {
		return true
	}
	for i, typ := range types {
		if a[i].ContainsNull && b[i].ContainsNull {
			continue
		}
		if below(typ, orZero(a[i].UpperBound), orZero(b[i].LowerBound)) || below(typ, orZero(b[i].UpperBound), orZero(a[i].LowerBound)) {
			return false
		}
	}
	return true
}

// below reports that one serialized bound is certainly less than another.
func below(typ iceberg.Type, upper, lower []byte) bool {
	if len(upper) == 0 || len(lower) == 0 {
		return false
	}
	switch typ.(type) {
	case iceberg.StringType, iceberg.BinaryType:
		return bytes.Compare(upper, lower) < 0
	case iceberg.Int32Type, iceberg.Int64Type, iceberg.DateType:
	case iceberg.TimeType, iceberg.TimestampType, iceberg.TimestampTzType:
		if len(upper) != len(lower) { // a date that became a timestamp changed its unit
			return false
		}
	default:
		return false
	}
	u, okUpper := littleEndian(upper)
	l, okLower := littleEndian(lower)
	return okUpper && okLower && u < l
}

func littleEndian(b []byte) (int64, bool) {
	switch len(b) {
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(b))), true
	case 8:
		return int64(binary.LittleEndian.Uint64(b)), true
	}
	return 0, false
}

// partitionNames spells the partitions of units for a message. A value of a
// column that hide selects is left out.
func partitionNames(meta table.Metadata, units []Unit, hide func(column int) bool) []string {
	columns := columnTypes(meta)
	names := map[string]bool{}
	for _, u := range units {
		spec := meta.PartitionSpecByID(int(u.Data.SpecID()))
		if spec == nil || spec.IsUnpartitioned() {
			continue
		}
		var parts []string
		for _, field := range spec.Fields() {
			text := format.Withheld
			if source := columns[field.SourceID()]; source != nil && !hide(field.SourceID()) {
				value := u.Data.Partition()[field.FieldID]
				if _, isDay := field.Transform.(iceberg.DayTransform); isDay && reflect.ValueOf(value).CanInt() {
					value = int32(reflect.ValueOf(value).Int())
				}
				text = field.Transform.ToHumanStrType(source, value)
			}
			parts = append(parts, field.Name+"="+text)
		}
		names[strings.Join(parts, "/")] = true
	}
	return slices.Sorted(maps.Keys(names))
}
