package lake

import (
	"encoding/binary"

	"github.com/apache/iceberg-go"
)

// farthestMicros is a little past the year 9999, in microseconds since 1970.
const farthestMicros = 260e15

// Bounds returns a file's bounds for a column, as its manifest has them, or nil for those that can't be trusted.
//
// Some writers register a Parquet file with its footer's numbers for the bounds of a timestamp,
// whatever their unit. Numbers in a coarser unit all fall near 1970, and those in a finer one far from it.
func Bounds(file iceberg.DataFile, column iceberg.NestedField) (lower, upper []byte) {
	lower, upper = file.LowerBoundValues()[column.ID], file.UpperBoundValues()[column.ID]
	farthest := max(distanceFrom1970(lower), distanceFrom1970(upper))
	switch column.Type.(type) {
	case iceberg.TimestampType, iceberg.TimestampTzType:
		if farthest < farthestMicros/1000 || farthest > farthestMicros {
			return nil, nil
		}
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		if farthest < farthestMicros {
			return nil, nil
		}
	}
	return lower, upper
}

// distanceFrom1970 is 0 for what is no timestamp's bound, such as that of a column which was once a date.
func distanceFrom1970(bound []byte) int64 {
	if len(bound) != 8 {
		return 0
	}
	n := int64(binary.LittleEndian.Uint64(bound))
	return max(n, ^n) // Unlike -n, it can't overflow.
}
