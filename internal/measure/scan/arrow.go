package scan

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/wapgate/wapgate/internal/sql"
)

const arrowBatchRows = 16 << 10

// Arrow hands whole rows of any type, and any number of them, to a check or an import. Past the limit, use is not called.
//
// Unlike those of Rows, they wait in a scratch Parquet file, so that one batch is in
// memory at a time. Parquet has no HUGEINT: the caller casts it, or gets a double.
func (db *DB) Arrow(ctx context.Context, s Statement, limit Limit, use func(array.RecordReader) error) (err error) {
	path := db.newParquetPath()
	if err := db.execAround(ctx, "COPY (", s, limit, ") TO "+sql.Literal(path)+" (FORMAT parquet)"); err != nil {
		return err
	}
	src, err := file.OpenParquetFile(path, false)
	if err != nil {
		return fmt.Errorf("read a query's result: %w", err)
	}
	defer func() { err = errors.Join(err, src.Close(), os.Remove(path)) }()
	reader, err := pqarrow.NewFileReader(src, pqarrow.ArrowReadProperties{BatchSize: arrowBatchRows}, memory.DefaultAllocator)
	if err != nil {
		return fmt.Errorf("read a query's result: %w", err)
	}
	var leaves []int // All of them, unless the last is the meter's.
	if limit.metered() {
		for leaf := range src.MetaData().Schema.NumColumns() - 1 {
			leaves = append(leaves, leaf)
		}
	}
	batches, err := reader.GetRecordReader(ctx, leaves, nil)
	if err != nil {
		return fmt.Errorf("read a query's result: %w", err)
	}
	defer batches.Release()
	return use(batches)
}
