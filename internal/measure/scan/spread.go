package scan

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/wapgate/wapgate/internal/sql"
)

// partColumn holds the number of the part that Spread puts a row in.
const partColumn = "__wapgate_part"

// Spread splits a query's rows by a SQL expression with a few values. It hands use a
// query for each part, whose rows wait in scratch Parquet files until use returns.
func (db *DB) Spread(ctx context.Context, s Statement, by string, use func(part string) error) (err error) {
	folder := filepath.Join(db.scratch.Path, db.newName())
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	s.SQL = fmt.Sprintf("SELECT *, %s AS %s FROM (%s)", by, partColumn, s.SQL)
	// Each part holds a row group in memory.
	to := fmt.Sprintf(") TO %s (FORMAT parquet, PARTITION_BY %s, ROW_GROUP_SIZE 16384, WRITE_BLOOM_FILTER false)", sql.Literal(folder), partColumn)
	if err := db.execAround(ctx, "COPY (", s, Limit{}, to); err != nil {
		return err
	}
	parts, bytes, err := filesByFolder(folder)
	if err != nil {
		return err
	}
	if err := (Bound{db.opts.MaxScratch, errScratch}).check(bytes); err != nil {
		return err
	}
	for _, paths := range parts {
		if err := use(fromScratch(paths...)); err != nil {
			return err
		}
	}
	return nil
}

// filesByFolder lists the files beneath root, and sums their sizes.
func filesByFolder(root string) (files map[string][]string, bytes int64, err error) {
	files = map[string][]string{}
	err = filepath.Walk(root, func(path string, info os.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			files[filepath.Dir(path)] = append(files[filepath.Dir(path)], path)
			bytes += info.Size()
		}
		return err
	})
	return files, bytes, err
}
