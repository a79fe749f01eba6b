package lake

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/iceberg-go"
)

// evolver makes random schemas, and changes them as CREATE OR REPLACE can.
type evolver struct {
	*rand.Rand
	lastID int
}

func (e *evolver) id() int {
	e.lastID++
	return e.lastID
}

func (e *evolver) field(depth int) iceberg.NestedField {
	id := e.id()
	return iceberg.NestedField{ID: id, Name: fmt.Sprint("c", id), Type: e.typ(depth), Required: e.IntN(4) == 0}
}

func (e *evolver) typ(depth int) iceberg.Type {
	switch kind := e.IntN(7); {
	case depth > 0 && kind == 0:
		return &iceberg.StructType{FieldList: []iceberg.NestedField{e.field(depth - 1), e.field(depth - 1)}}
	case depth > 0 && kind == 1:
		return &iceberg.ListType{ElementID: e.id(), Element: e.typ(depth - 1)}
	case depth > 0 && kind == 2:
		return &iceberg.MapType{KeyID: e.id(), KeyType: iceberg.PrimitiveTypes.String, ValueID: e.id(), ValueType: e.typ(depth - 1)}
	}
	return []iceberg.Type{iceberg.PrimitiveTypes.Int32, iceberg.PrimitiveTypes.Int64, iceberg.PrimitiveTypes.String, iceberg.DecimalTypeOf(9, 2)}[e.IntN(4)]
}

func (e *evolver) changeType(t iceberg.Type) iceberg.Type {
	inner := Children(t)
	switch _, isStruct := t.(*iceberg.StructType); {
	case e.IntN(8) == 0:
		return e.typ(1)
	case isStruct:
		return WithChildren(t, e.change(inner))
	case inner != nil:
		inner[len(inner)-1].Type = e.changeType(inner[len(inner)-1].Type)
	}
	return WithChildren(t, inner)
}

func (e *evolver) change(fields []iceberg.NestedField) (changed []iceberg.NestedField) {
	for _, f := range fields {
		switch e.IntN(8) {
		case 0:
			continue
		case 1:
			f.Name += "_renamed"
		case 2:
			f.Required = !f.Required
		case 3:
			f.Doc += "."
		}
		f.Type = e.changeType(f.Type)
		changed = append(changed, f)
	}
	for len(changed) == 0 || e.IntN(3) == 0 {
		changed = slices.Insert(changed, e.IntN(len(changed)+1), e.field(1))
	}
	if e.IntN(4) == 0 {
		e.Shuffle(len(changed), func(i, j int) { changed[i], changed[j] = changed[j], changed[i] })
	}
	return changed
}

func TestAStoredStagingLeadsToItsSchemaAndItsInverseLeadsBack(t *testing.T) {
	for seed := range uint64(500) {
		e := &evolver{Rand: rand.New(rand.NewPCG(seed, 0))}
		before := shape{schema: iceberg.NewSchema(0, e.field(2), e.field(2), e.field(2), e.field(2))}
		after := shape{schema: iceberg.NewSchema(0, e.change(before.schema.Fields())...)}
		summary := iceberg.Properties{}
		if err := stagingBetween(before, after).addTo(summary); err != nil {
			t.Fatal(err)
		}
		st, err := stagingOf(1, summary)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := st.apply(before); err != nil || !got.schema.Equals(after.schema) {
			t.Fatalf("seed %d: got %v, %v, want %v", seed, got.schema, err, after.schema)
		}
		if got, err := st.inverse(after).apply(after); err != nil || !got.schema.Equals(before.schema) {
			t.Fatalf("seed %d: the inverse gave %v, %v, want %v", seed, got.schema, err, before.schema)
		}
	}
}

func TestARetypedColumnIsReadInATypeThatHoldsBothSides(t *testing.T) {
	types := iceberg.PrimitiveTypes
	for _, c := range [][3]iceberg.Type{
		{types.Float64, types.Int64, types.Float64},
		{types.Float64, iceberg.DecimalTypeOf(18, 2), types.Float64},
		{types.Int64, types.Float32, types.Float64},
		{types.Int64, types.Int32, types.Int64},
		{types.Int32, types.Bool, iceberg.DecimalTypeOf(38, 0)},
		{iceberg.DecimalTypeOf(9, 4), iceberg.DecimalTypeOf(9, 2), iceberg.DecimalTypeOf(38, 4)},
		{types.String, types.Int64, types.String},
		{types.String, types.Date, types.String},
		{types.Timestamp, types.Date, types.Timestamp},
		{types.Date, types.TimestampTz, types.TimestampTz},
		{types.Int64, types.String, types.String},
		{types.Timestamp, types.Time, types.String},
	} {
		if got := holdingBoth(c[0], c[1]); !got.Equals(c[2]) {
			t.Errorf("%s and %s: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}
