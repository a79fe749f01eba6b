package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/wapgate/wapgate/internal/sql"
)

// Saved is a query's rows as a compact Parquet file in the scratch folder. Another DB can restore it from its bytes.
type Saved struct {
	path string
	Size int64
}

// Save stores a query's rows. Sorted integers and decimals take about a byte each.
// Parquet has no HUGEINT and no collations: the caller must do without them.
func (db *DB) Save(ctx context.Context, s Statement) (Saved, error) {
	return db.save(ctx, s, "(FORMAT parquet, PARQUET_VERSION V2, COMPRESSION zstd, COMPRESSION_LEVEL 1, WRITE_BLOOM_FILTER false, DICTIONARY_SIZE_LIMIT 1024)")
}

// SaveForPaging stores a query's rows in their order, so that Between reads about groupRows more than it is asked for.
func (db *DB) SaveForPaging(ctx context.Context, s Statement, groupRows int64) (Saved, error) {
	saved, err := db.save(ctx, s, fmt.Sprintf("(FORMAT parquet, WRITE_BLOOM_FILTER false, DICTIONARY_SIZE_LIMIT 256, ROW_GROUP_SIZE %d)", groupRows))
	return saved, cmp.Or(err, Bound{db.opts.MaxScratch, errScratch}.check(saved.Size))
}

func (db *DB) save(ctx context.Context, s Statement, format string) (Saved, error) {
	path := db.newParquetPath()
	if err := db.execAround(ctx, "COPY (", s, Limit{}, ") TO "+sql.Literal(path)+" "+format); err != nil {
		return Saved{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return Saved{}, err
	}
	return Saved{path, info.Size()}, nil
}

// Restore undoes Saved.Bytes.
func (db *DB) Restore(data []byte) (Saved, error) {
	path := db.newParquetPath()
	return Saved{path, int64(len(data))}, os.WriteFile(path, data, 0o600)
}

func (db *DB) newParquetPath() string { return filepath.Join(db.scratch.Path, db.newName()+".parquet") }

// Bytes returns the file.
func (s Saved) Bytes() ([]byte, error) { return os.ReadFile(s.path) }

// Query selects the rows.
func (s Saved) Query() string { return fromScratch(s.path) }

// fromScratch selects the rows of scratch files. DuckDB would otherwise take columns from their folders' names.
func fromScratch(paths ...string) string {
	return "FROM read_parquet(" + list(paths, sql.Literal) + ", hive_partitioning = false)"
}

// Between selects some columns of the rows from one number up to another, in order.
func (s Saved) Between(columns string, from, to int64) string {
	return fmt.Sprintf("SELECT %s %s WHERE file_row_number >= %d AND file_row_number < %d ORDER BY file_row_number", columns, s.Query(), from, to)
}

// Borrow puts rows that another DB saved within this one's reach, for as long as it is open.
func (db *DB) Borrow(s Saved) (Saved, error) { return s.CopyTo(db.newParquetPath()) }

// CopyTo gives the rows a second path, which outlasts the first. As a rule that is only a link.
func (s Saved) CopyTo(path string) (Saved, error) {
	copied := Saved{path, s.Size}
	if os.Link(s.path, path) == nil {
		return copied, nil
	}
	from, err := os.Open(s.path)
	if err != nil {
		return Saved{}, err
	}
	defer from.Close()
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return Saved{}, err
	}
	_, err = io.Copy(to, from)
	return copied, errors.Join(err, to.Close())
}
