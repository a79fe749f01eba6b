package datafile

import (
	"hash/maphash"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// maxDictionary is in bytes, and under the size at which the Parquet writer gives a dictionary up.
const maxDictionary = 768 << 10

// asDictionary joins chunks of text into one dictionary array, or returns them
// as they are if that doesn't suit them. The Parquet writer would build the same
// dictionary, but it allocates for each cell, and takes three times as long.
func asDictionary(chunks []arrow.Array, rows int) []arrow.Array {
	if chunks[0].DataType().ID() != arrow.STRING {
		return chunks
	}
	d := dictionary{seed: maphash.MakeSeed(), slots: make([]int32, 256)}
	indices, valid := make([]int32, rows), make([]byte, bitutil.BytesForBits(int64(rows)))
	row, nulls, last := 0, 0, int32(-1)
	for _, chunk := range chunks {
		text := chunk.(*array.String)
		for i := range text.Len() {
			if text.IsNull(i) {
				row, nulls = row+1, nulls+1
				continue
			}
			if value := text.Value(i); last < 0 || value != d.values[last] {
				if last = d.index(value); d.bytes > maxDictionary {
					return chunks
				}
			}
			bitutil.SetBit(valid, row)
			indices[row] = last
			row++
		}
	}
	if nulls == rows {
		return chunks
	}
	values := array.NewStringBuilder(memory.DefaultAllocator)
	values.AppendValues(d.values, nil)
	buffers := []*memory.Buffer{memory.NewBufferBytes(valid), memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(indices))}
	return []arrow.Array{array.NewDictionaryArray(
		&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String},
		array.NewInt32Data(array.NewData(arrow.PrimitiveTypes.Int32, rows, buffers, nil, nulls, 0)), values.NewArray())}
}

// dictionary numbers distinct strings.
type dictionary struct {
	seed maphash.Seed
	// slots is an open-addressed table of places in values, counted from 1. It is at most a quarter full.
	slots  []int32
	values []string
	bytes  int
}

func (d *dictionary) index(value string) int32 {
	slot := d.slot(value)
	if *slot != 0 {
		return *slot - 1
	}
	d.values, d.bytes = append(d.values, value), d.bytes+len(value)+arrow.Int32SizeBytes
	if *slot = int32(len(d.values)); 4*len(d.values) > len(d.slots) {
		d.slots = make([]int32, 4*len(d.slots))
		for i, known := range d.values {
			*d.slot(known) = int32(i + 1)
		}
	}
	return int32(len(d.values) - 1)
}

func (d *dictionary) slot(value string) *int32 {
	for at := maphash.String(d.seed, value); ; at++ {
		if slot := &d.slots[at&uint64(len(d.slots)-1)]; *slot == 0 || d.values[*slot-1] == value {
			return slot
		}
	}
}
