package measure

import (
	"encoding/binary"
	"math/big"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/wapgate/wapgate/internal/lake"
)

// bounds is a closed range of a column's values, in an encoding that sorts as
// bytes. Unless known is set, it is every value.
type bounds struct {
	low, high string
	known     bool
	// onlyNulls marks the bounds of no value at all.
	onlyNulls bool
}

var noValues = bounds{known: true, onlyNulls: true}

func (b bounds) join(other bounds) bounds {
	switch {
	case b.onlyNulls:
		return other
	case other.onlyNulls:
		return b
	}
	return bounds{low: min(b.low, other.low), high: max(b.high, other.high), known: b.known && other.known}
}

// boundsOf reads a file's bounds from its manifest entry. They may be cut short,
// which keeps them true, or absent.
func boundsOf(file iceberg.DataFile, column iceberg.NestedField) bounds {
	decode := func(raw []byte) (string, bool) {
		switch column.Type.(type) {
		case iceberg.StringType:
			return string(raw), len(raw) > 0
		case iceberg.UUIDType:
			// Java compares UUIDs as signed numbers when it joins the bounds of several row groups.
			id, err := uuid.FromBytes(raw)
			return id.String(), err == nil && len(file.SplitOffsets()) == 1
		case iceberg.DecimalType:
			if len(raw) == 0 || len(raw) > decimalBytes {
				return "", false
			}
			digits := new(big.Int).SetBytes(raw)
			if raw[0] >= 0x80 {
				digits.Sub(digits, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
			}
			return sortableDigits(digits), true
		}
		switch len(raw) {
		case 4: // An int, a date, or a long that was once an int.
			return sortable(int64(int32(binary.LittleEndian.Uint32(raw)))), true
		case 8:
			return sortable(int64(binary.LittleEndian.Uint64(raw))), true
		}
		return "", false
	}
	lower, upper := lake.Bounds(file, column)
	low, lowOK := decode(lower)
	high, highOK := decode(upper)
	if nulls, counted := file.NullValueCounts()[column.ID]; counted && nulls == file.Count() && !lowOK && !highOK {
		return noValues
	}
	return bounds{low: low, high: high, known: lowOK && highOK && low <= high}
}

// decimalBytes hold the digits of any decimal.
const decimalBytes = 16

func sortable(n int64) string { return string(binary.BigEndian.AppendUint64(nil, uint64(n)^(1<<63))) }

func fromSortable(s string) int64 { return int64(binary.BigEndian.Uint64([]byte(s)) ^ (1 << 63)) }

// sortableDigits is sortable for a decimal without its point.
func sortableDigits(digits *big.Int) string {
	shifted := new(big.Int).Lsh(big.NewInt(1), 8*decimalBytes-1)
	return string(shifted.Add(shifted, digits).FillBytes(make([]byte, decimalBytes)))
}
