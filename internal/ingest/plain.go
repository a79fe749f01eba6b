package ingest

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/wapgate/wapgate/internal/ingest/cell"
)

// Short cuts for the numbers and times that programs write. They decide nothing:
// the survey shows the usual rules one cell of each shape, and the conversion
// hands them any column in which a cell needs more than parsing.

// shapeOf numbers the cells that tell the survey the same, and gives 0 for any other.
type shapeOf func(text []byte) uint16

const shapes = 1 << 14

// shaper returns nil if the column's cells have no shapes.
func (s *surveyor) shaper(p *profile) shapeOf {
	numbers := len(s.options.Strip) == 0 && s.options.Decimal != ','
	switch {
	case p.expected != nil && familyOf(p.expected.typ) == temporal:
		return timeShape
	case p.expected != nil && familyOf(p.expected.typ) != numeric || !numbers:
		return nil
	}
	return func(text []byte) uint16 {
		if len(text) > 7 && text[4] == '-' {
			return timeShape(text)
		}
		return numberShape(text)
	}
}

// timeShape tells a date from a date with a time.
func timeShape(text []byte) uint16 {
	if _, ok := cell.ParseISO(text); ok {
		return uint16(len(text)) << 9
	}
	return 0
}

// numberShape holds the digits before the point, those after it, and how many of those count.
func numberShape(text []byte) uint16 {
	n, ok := cell.ParsePlain(text)
	if !ok {
		return 0
	}
	if text[0] == '-' {
		text = text[1:]
	}
	whole, scale := len(text)-n.Places-min(n.Places, 1), n.Places
	if text[0] == '0' {
		whole = 0
	}
	for scale > 0 && text[len(text)-1-n.Places+scale] == '0' {
		scale--
	}
	return uint16(1 | whole<<1 | n.Places<<5 | scale<<9)
}

// plainColumn returns nil unless every cell is plain and fits its column as it stands.
func (cv *converter) plainColumn(c *column, p *profile, cells func(row int) []byte, rows int, t arrow.DataType) arrow.Array {
	if c.tokenized || familyOf(c.Type) == numeric && (len(cv.Strip) > 0 || cv.decimalMark(p) != '.') {
		return nil
	}
	switch typ := t.(type) {
	case *arrow.Int32Type:
		return plainArray(c, cells, rows, t, func(text []byte) (int32, bool) {
			n, ok := plainScaled(text, 0, math.MaxInt32)
			return int32(n), ok
		})
	case *arrow.Int64Type:
		return plainArray(c, cells, rows, t, func(text []byte) (int64, bool) { return plainScaled(text, 0, math.MaxInt64) })
	case *arrow.Decimal128Type:
		most := int64(math.Pow10(min(int(typ.Precision), 18))) - 1
		return plainArray(c, cells, rows, t, func(text []byte) (decimal128.Num, bool) {
			n, ok := plainScaled(text, int(typ.Scale), most)
			return decimal128.FromI64(n), ok
		})
	case *arrow.Float64Type:
		return plainArray(c, cells, rows, t, func(text []byte) (float64, bool) {
			n, ok := cell.ParsePlain(text)
			return float64(n.Unscaled) / math.Pow10(n.Places), ok
		})
	case *arrow.Date32Type:
		return plainArray(c, cells, rows, t, func(text []byte) (int32, bool) {
			seconds, ok := cell.ParseISO(text)
			return int32(seconds / cell.SecondsADay), ok && seconds%cell.SecondsADay == 0
		})
	case *arrow.TimestampType:
		if typ.Unit == arrow.Microsecond && typ.TimeZone == "" {
			return plainArray(c, cells, rows, t, func(text []byte) (int64, bool) {
				seconds, ok := cell.ParseISO(text)
				return seconds * 1e6, ok
			})
		}
	}
	return nil
}

// plainScaled returns a plain number times 10^scale, if that is whole and at most as large as most.
func plainScaled(text []byte, scale int, most int64) (int64, bool) {
	n, ok := cell.ParsePlain(text)
	for ; n.Places > scale && n.Unscaled%10 == 0; n.Places-- {
		n.Unscaled /= 10
	}
	for ; n.Places < scale && max(n.Unscaled, -n.Unscaled) <= most/10; n.Places++ {
		n.Unscaled *= 10
	}
	return n.Unscaled, ok && n.Places == scale && max(n.Unscaled, -n.Unscaled) <= most
}

func plainArray[T int32 | int64 | float64 | decimal128.Num](c *column, cells func(row int) []byte, rows int, t arrow.DataType, parse func([]byte) (T, bool)) arrow.Array {
	valid, values, nulls := make([]byte, bitutil.BytesForBits(int64(rows))), make([]T, rows), 0
	bitutil.SetBitsTo(valid, 0, int64(rows), true)
	for row := range values {
		var ok bool
		if text := cells(row); len(text) == 0 && !c.Required {
			bitutil.ClearBit(valid, row)
			nulls++
		} else if values[row], ok = parse(text); !ok {
			return nil
		}
	}
	buffers := []*memory.Buffer{memory.NewBufferBytes(valid), memory.NewBufferBytes(arrow.GetBytes(values))}
	return array.MakeFromData(array.NewData(t, rows, buffers, nil, nulls, 0))
}
