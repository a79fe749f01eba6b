package scan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/support/panics"
)

// Insert adds rows to a table that Keep made. The statement is a select list over their columns.
// As in Arrow, the rows go by way of a scratch Parquet file.
func (db *DB) Insert(ctx context.Context, into string, selected Statement, rows arrow.Table) (err error) {
	path := db.newParquetPath()
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() {
		_ = out.Close() // Unless the writer failed, it has closed the file.
		err = errors.Join(err, os.Remove(path))
	}()
	if err := panics.Catch(func() error { return writeParquet(rows, out) }); err != nil {
		return fmt.Errorf("write rows to the scratch folder: %w", err)
	}
	selected.SQL = fmt.Sprintf("INSERT INTO %s SELECT %s FROM read_parquet(%s, hive_partitioning = false)", into, selected.SQL, sql.Literal(path))
	return db.exec(ctx, selected)
}

// InsertNumbers is Insert for a table of one BIGINT column.
func (db *DB) InsertNumbers(ctx context.Context, into string, numbers []int64) error {
	const atOnce = 1 << 20
	schema := arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int64}}, nil)
	for some := range slices.Chunk(numbers, atOnce) {
		column := array.NewInt64Builder(memory.DefaultAllocator)
		column.AppendValues(some, nil)
		if err := db.Insert(ctx, into, Statement{SQL: "n"}, array.NewTableFromSlice(schema, [][]arrow.Array{{column.NewArray()}})); err != nil {
			return err
		}
	}
	return nil
}

func writeParquet(rows arrow.Table, out io.Writer) error {
	columns := make([][]arrow.Array, rows.NumCols())
	for i := range columns {
		columns[i] = lists.Map(rows.Column(i).Data().Chunks(), func(chunk arrow.Array) arrow.Array { return array.MakeFromData(withOffsets(chunk.Data())) })
	}
	return pqarrow.WriteTable(array.NewTableFromSlice(rows.Schema(), columns), out, max(rows.NumRows(), 1), nil, pqarrow.DefaultWriterProps())
}

// withOffsets rebuilds the empty arrays within data. Java sends those with no offsets, and pqarrow needs one.
func withOffsets(data arrow.ArrayData) arrow.ArrayData {
	if data.Len() == 0 {
		return array.NewBuilder(memory.DefaultAllocator, data.DataType()).NewArray().Data()
	}
	return array.NewData(data.DataType(), data.Len(), data.Buffers(), lists.Map(data.Children(), withOffsets), data.NullN(), data.Offset())
}
