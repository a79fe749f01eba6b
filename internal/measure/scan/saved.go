package scan

import (
	"context"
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
	const format = "(FORMAT parquet, PARQUET_VERSION V2, COMPRESSION zstd, COMPRESSION_LEVEL 1, WRITE_BLOOM_FILTER false, DICTIONARY_SIZE_LIMIT 1024)"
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
func (s Saved) Query() string {
	return "FROM read_parquet(" + sql.Literal(s.path) + ", hive_partitioning = false)"
}
