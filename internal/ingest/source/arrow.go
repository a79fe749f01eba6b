package source

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/iceberg-go"
)

// declaredType returns the Iceberg type that holds an Arrow type's values, or
// nil for the type of nulls. Nested types have no field ids.
func declaredType(t arrow.DataType) (iceberg.Type, error) {
	switch t := t.(type) {
	case *extensions.UUIDType:
		return iceberg.UUIDType{}, nil
	case arrow.ExtensionType:
		return declaredType(t.StorageType())
	case *arrow.DictionaryType:
		return declaredType(t.ValueType)
	case *arrow.StructType:
		out := &iceberg.StructType{}
		for _, field := range t.Fields() {
			inner, err := declaredType(field.Type)
			if err != nil {
				return nil, err
			}
			out.FieldList = append(out.FieldList, iceberg.NestedField{Name: field.Name, Type: inner})
		}
		return out, nil
	case *arrow.MapType:
		key, err := declaredType(t.KeyType())
		if err != nil {
			return nil, err
		}
		value, err := declaredType(t.ItemType())
		return &iceberg.MapType{KeyType: key, ValueType: value}, err
	case arrow.ListLikeType:
		element, err := declaredType(t.Elem())
		return &iceberg.ListType{Element: element}, err
	case *arrow.TimestampType:
		if t.TimeZone != "" {
			return iceberg.TimestampTzType{}, nil
		}
		return iceberg.TimestampType{}, nil
	case arrow.DecimalType:
		if t.GetPrecision() <= 38 && t.GetScale() >= 0 {
			return iceberg.DecimalTypeOf(int(t.GetPrecision()), int(t.GetScale())), nil
		}
		return iceberg.StringType{}, nil
	}
	switch t.ID() {
	case arrow.NULL:
		return nil, nil
	case arrow.BOOL:
		return iceberg.BooleanType{}, nil
	case arrow.INT8, arrow.INT16, arrow.INT32, arrow.UINT8, arrow.UINT16:
		return iceberg.Int32Type{}, nil
	case arrow.INT64, arrow.UINT32:
		return iceberg.Int64Type{}, nil
	case arrow.UINT64:
		return iceberg.DecimalTypeOf(20, 0), nil
	case arrow.FLOAT16, arrow.FLOAT32:
		return iceberg.Float32Type{}, nil
	case arrow.FLOAT64:
		return iceberg.Float64Type{}, nil
	case arrow.STRING, arrow.LARGE_STRING, arrow.STRING_VIEW:
		return iceberg.StringType{}, nil
	case arrow.BINARY, arrow.LARGE_BINARY, arrow.BINARY_VIEW, arrow.FIXED_SIZE_BINARY:
		return iceberg.BinaryType{}, nil
	case arrow.DATE32, arrow.DATE64:
		return iceberg.DateType{}, nil
	case arrow.TIME32, arrow.TIME64:
		return iceberg.TimeType{}, nil
	}
	return nil, fmt.Errorf("a table has no type for %s; cast the column when you export it", t)
}

// speller writes Arrow values out as text, so that Parquet is held to the same
// rules as every other input.
type speller struct {
	options *Options
	scratch []byte
}

func (s *speller) value(v *Value, column arrow.Array, i int) {
	if v.Text = nil; column.IsNull(i) {
		v.Kind = Null
		return
	}
	start := len(s.scratch)
	switch a := column.(type) {
	case *array.Null:
		v.Kind = Null
	case *extensions.UUIDArray:
		v.Kind, v.Text = String, []byte(a.ValueStr(i))
	case array.ExtensionArray:
		s.value(v, a.Storage(), i)
	case *array.Dictionary:
		s.value(v, a.Dictionary(), a.GetValueIndex(i))
	case *array.Struct:
		v.Kind, v.Items = Object, resize(v.Items, a.NumField())
		for f := range v.Items {
			v.Items[f].Name = a.DataType().(*arrow.StructType).Field(f).Name
			s.value(&v.Items[f], a.Field(f), i)
		}
	case *array.Map:
		from, to := a.ValueOffsets(i)
		v.Kind, v.Items = Map, resize(v.Items, 2*int(to-from))
		for n := range int(to - from) {
			s.value(&v.Items[2*n], a.Keys(), int(from)+n)
			s.value(&v.Items[2*n+1], a.Items(), int(from)+n)
		}
	case array.ListLike:
		from, to := a.ValueOffsets(i)
		v.Kind, v.Items = List, resize(v.Items, int(to-from))
		for n := range v.Items {
			s.value(&v.Items[n], a.ListValues(), int(from)+n)
		}
	case interface{ Value(int) []byte }:
		v.Kind, v.Text = Binary, a.Value(i)
	case interface{ Value(int) string }:
		s.scratch = append(s.scratch, a.Value(i)...)
		if v.Kind, v.Text = String, s.scratch[start:]; s.options.isNull(v.Text) {
			v.Kind = Null
		} else if s.options.Trim {
			v.Text = bytes.TrimSpace(v.Text)
		}
	default:
		s.scratch = spell(s.scratch, column, i)
		if v.Kind, v.Text = Exact, s.scratch[start:]; string(v.Text) == "NaN" && s.options.isNull(v.Text) {
			v.Kind = Null
		}
	}
}

func resize(items []Value, n int) []Value { return slices.Grow(items[:0], n)[:n] }

func spell(dst []byte, column arrow.Array, i int) []byte {
	const clock = "15:04:05.999999999"
	switch a := column.(type) {
	case *array.Int32:
		return strconv.AppendInt(dst, int64(a.Value(i)), 10)
	case *array.Int64:
		return strconv.AppendInt(dst, a.Value(i), 10)
	case *array.Float32:
		return spellFloat(dst, float64(a.Value(i)), 32)
	case *array.Float64:
		return spellFloat(dst, a.Value(i), 64)
	case *array.Decimal128:
		return spellDecimal(dst, a.Value(i).BigInt().String(), a.DataType())
	case *array.Decimal256:
		return spellDecimal(dst, a.Value(i).BigInt().String(), a.DataType())
	case *array.Decimal64:
		return spellDecimal(dst, strconv.FormatInt(int64(a.Value(i)), 10), a.DataType())
	case *array.Decimal32:
		return spellDecimal(dst, strconv.Itoa(int(a.Value(i))), a.DataType())
	case *array.Date32:
		return a.Value(i).ToTime().AppendFormat(dst, time.DateOnly)
	case *array.Time64:
		return a.Value(i).ToTime(a.DataType().(*arrow.Time64Type).Unit).AppendFormat(dst, clock)
	case *array.Timestamp:
		t := a.DataType().(*arrow.TimestampType)
		dst = a.Value(i).ToTime(t.Unit).UTC().AppendFormat(dst, time.RFC3339Nano)
		if t.TimeZone == "" {
			return dst[:len(dst)-len("Z")]
		}
		return dst
	}
	return append(dst, column.ValueStr(i)...)
}

// spellFloat writes the shortest digits that give the float back: 2.55, and
// 17850 for the 17850.0 that a data frame makes of an integer.
func spellFloat(dst []byte, f float64, bits int) []byte {
	if size := max(f, -f); size >= 1e-6 && (size < 1e6 || size < 1e15 && bits == 64) || f == 0 {
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'e', -1, bits)
}

func spellDecimal(dst []byte, unscaled string, t arrow.DataType) []byte {
	if unscaled[0] == '-' {
		dst, unscaled = append(dst, '-'), unscaled[1:]
	}
	scale := int(t.(arrow.DecimalType).GetScale())
	if scale <= 0 {
		return append(append(dst, unscaled...), bytes.Repeat([]byte("0"), -scale)...)
	}
	for range scale + 1 - len(unscaled) {
		dst = append(dst, '0')
	}
	dst = append(dst, unscaled...)
	return slices.Insert(dst, len(dst)-scale, '.')
}
