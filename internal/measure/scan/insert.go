package scan

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/duckdb/duckdb-go/v2"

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
	selected.SQL = fmt.Sprintf("INSERT INTO %s SELECT %s %s", into, selected.SQL, fromScratch(path))
	return db.exec(ctx, selected)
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

// KeepNumbers stores numbers in the column n of a new table, and returns the table's name.
func (db *DB) KeepNumbers(ctx context.Context, numbers []int64) (string, error) {
	return db.fill(ctx, "n BIGINT", func(add func(...driver.Value) error) error {
		for _, n := range numbers {
			if err := add(n); err != nil {
				return err
			}
		}
		return nil
	})
}

// fill makes a table from rows that Go supplies, and returns its name.
func (db *DB) fill(ctx context.Context, columns string, supply func(add func(...driver.Value) error) error) (name string, err error) {
	name = db.newName()
	if err := db.exec(ctx, Statement{SQL: "CREATE TABLE " + name + " (" + columns + ")"}); err != nil {
		return "", err
	}
	conn, err := db.sql.Conn(ctx)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	return name, conn.Raw(func(raw any) error {
		appender, err := duckdb.NewAppenderFromConn(raw.(driver.Conn), "", name)
		if err != nil {
			return err
		}
		return errors.Join(supply(appender.AppendRow), appender.Close())
	})
}
