package datafile

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// WriteBatch writes one batch, of the [ArrowSchema] of the table's schema, to new data files.
func WriteBatch(ctx context.Context, tbl *table.Table, batch arrow.RecordBatch) ([]iceberg.DataFile, error) {
	w, err := NewWriter(ctx, tbl, tbl.Schema())
	if err != nil {
		return nil, err
	}
	parts, err := w.Split(ctx, batch)
	if err == nil {
		err = w.Add(parts)
	}
	if err != nil {
		w.Discard()
		return nil, err
	}
	return w.Close(ctx)
}
