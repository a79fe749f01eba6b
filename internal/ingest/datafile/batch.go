package datafile

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// WriteRows writes what fill appends to the table's columns to new data files.
func WriteRows(ctx context.Context, tbl *table.Table, fill func(columns []array.Builder) error) ([]iceberg.DataFile, error) {
	w, err := NewWriter(ctx, tbl, tbl.Schema())
	if err != nil {
		return nil, err
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, w.Arrow)
	if err := fill(builder.Fields()); err != nil {
		return nil, err
	}
	if err := w.Write(ctx, builder.NewRecordBatch()); err != nil {
		w.Discard()
		return nil, err
	}
	return w.Close(ctx)
}

// Write adds a batch that has the schema's columns in order, perhaps as DuckDB
// gives them: with no field ids, and with nothing required.
func (w *Writer) Write(ctx context.Context, batch arrow.RecordBatch) error {
	columns := make([]arrow.Array, batch.NumCols())
	for i, field := range w.Arrow.Fields() {
		data, err := retype(ctx, batch.Column(i).Data(), field, 0)
		if err != nil {
			return fmt.Errorf("column %s: %w", field.Name, err)
		}
		columns[i] = array.MakeFromData(data)
	}
	parts, err := w.Split(ctx, array.NewRecordBatch(w.Arrow, columns, batch.NumRows()))
	if err != nil {
		return err
	}
	return w.Add(parts)
}

// WriteAll is Write for each of a reader's batches.
func (w *Writer) WriteAll(ctx context.Context, batches array.RecordReader) error {
	for batches.Next() {
		if err := w.Write(ctx, batches.RecordBatch()); err != nil {
			return err
		}
	}
	return batches.Err()
}

// retype gives data the field's type. A required field may be null only where the struct that holds it is.
// iceberg-go's ToRequestedSchema doesn't check that, and makes every map's values optional.
func retype(ctx context.Context, data arrow.ArrayData, field arrow.Field, nullStructs int) (arrow.ArrayData, error) {
	cells := array.MakeFromData(data)
	if !field.Nullable && cells.NullN() > nullStructs {
		return nil, fmt.Errorf("%s is required, and holds a null", field.Name)
	}
	nested, ok := field.Type.(arrow.NestedType)
	if !ok {
		cells, err := cast(ctx, cells, field.Type)
		if err != nil {
			return nil, err
		}
		return cells.Data(), nil
	}
	nullStructs = 0
	if nested.ID() == arrow.STRUCT {
		nullStructs = cells.NullN()
	}
	children := make([]arrow.ArrayData, nested.NumFields())
	for i, inner := range nested.Fields() {
		var err error
		if children[i], err = retype(ctx, data.Children()[i], inner, nullStructs); err != nil {
			return nil, err
		}
	}
	return array.NewData(nested, data.Len(), data.Buffers(), children, cells.NullN(), data.Offset()), nil
}

// cast adds to Arrow's casts those to the two types that DuckDB lacks.
func cast(ctx context.Context, cells arrow.Array, to arrow.DataType) (arrow.Array, error) {
	if to.ID() == arrow.NULL {
		return array.NewNull(cells.Len()), nil
	}
	blobs, fromBlobs := cells.(*array.Binary)
	fixed, toFixed := to.(*arrow.FixedSizeBinaryType)
	if !fromBlobs || !toFixed {
		return compute.CastArray(ctx, cells, compute.SafeCastOptions(to))
	}
	b := array.NewFixedSizeBinaryBuilder(memory.DefaultAllocator, fixed)
	for i := range blobs.Len() {
		switch {
		case blobs.IsNull(i):
			b.AppendNull()
		case blobs.ValueLen(i) != fixed.ByteWidth:
			return nil, fmt.Errorf("a cell is not %d bytes long", fixed.ByteWidth)
		default:
			b.Append(blobs.Value(i))
		}
	}
	return b.NewArray(), nil
}
