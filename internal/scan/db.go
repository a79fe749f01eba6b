// Package scan reads Iceberg units with an embedded, locked-down DuckDB.
package scan

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/wapgate/wapgate/internal/plan"
)

// defaultMemoryLimit leaves room for the Go heap and the allocator within a gigabyte.
const defaultMemoryLimit = "512MB"

const idleConnections = 16

// Options are fixed for the life of a DB.
type Options struct {
	// TimeZone is an IANA name; the default is UTC.
	TimeZone string
	// MemoryLimit, such as "2GB", is where DuckDB starts to spill to disk.
	MemoryLimit string
	// Folders are the locations whose files DuckDB may open where they are. It
	// reads any other file through a private copy.
	Folders []string
}

// DB is one in-memory DuckDB. It is safe for concurrent use.
type DB struct {
	sql     *sql.DB
	tmp     string
	folders []string
	names   atomic.Int64
	files   fileSet
	// trees holds what Parse has read: several gates look at the same SQL.
	trees                  sync.Map
	serialize, deserialize *sql.Stmt
}

// Open starts DuckDB with no extension downloads, no access to anything but
// opts.Folders and its own scratch folder, and its settings locked.
func Open(ctx context.Context, opts Options) (*DB, error) {
	tmp, err := os.MkdirTemp("", "wapgate-")
	if err != nil {
		return nil, fmt.Errorf("make a scratch folder: %w", err)
	}
	connector, err := duckdb.NewConnector("?autoinstall_known_extensions=false&autoload_known_extensions=false", nil)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start DuckDB: %w", err), os.RemoveAll(tmp))
	}
	db := &DB{sql: sql.OpenDB(connector), tmp: tmp}
	// Opening a connection, and preparing the parser on it, costs more than most queries.
	db.sql.SetMaxIdleConns(idleConnections)
	for _, folder := range opts.Folders {
		if path, ok := localPath(folder); ok {
			db.folders = append(db.folders, path+string(filepath.Separator))
		}
	}
	if opts.TimeZone == "" {
		opts.TimeZone = "UTC"
	}
	if opts.MemoryLimit == "" {
		opts.MemoryLimit = defaultMemoryLimit
	}
	settings := []string{
		"SET GLOBAL TimeZone = " + plan.Literal(opts.TimeZone),
		// The default follows the machine's locale.
		"SET GLOBAL Calendar = 'gregorian'",
		"SET memory_limit = " + plan.Literal(opts.MemoryLimit),
		"SET temp_directory = " + plan.Literal(filepath.Join(tmp, "spill")),
		"SET enable_external_file_cache = false",
		// Otherwise the allocator keeps hundreds of megabytes that a large sort has freed.
		"SET allocator_background_threads = true",
		"SET allowed_directories = " + list(append([]string{tmp}, db.folders...), plan.Literal),
		"SET enable_external_access = false",
		"SET lock_configuration = true",
	}
	if _, err = db.sql.ExecContext(ctx, strings.Join(settings, ";")); err == nil {
		err = db.prepareParser(ctx)
	}
	if err != nil {
		err = fmt.Errorf("set up DuckDB with --memory-limit %s and the time zone %s: %w", opts.MemoryLimit, opts.TimeZone, explain(err, false))
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// Close stops DuckDB and removes its scratch folder.
func (db *DB) Close() error { return errors.Join(db.sql.Close(), os.RemoveAll(db.tmp)) }

// Statement is SQL that is ready to run.
type Statement struct {
	SQL string
	// Secret reports that it reads restricted cells, which errors must not quote.
	Secret bool
}

// Column is a column of a statement's result.
type Column struct{ Name, Type string }

// Describe checks a query that opens no file, and returns its columns.
func (db *DB) Describe(ctx context.Context, query string) ([]Column, error) {
	var columns []Column
	s := Statement{SQL: "SELECT column_name, column_type FROM (DESCRIBE " + query + ")"}
	err := db.Text(ctx, s, func(row []*string) error {
		columns = append(columns, Column{*row[0], *row[1]})
		return nil
	})
	return columns, err
}

// Text runs a query whose columns are all VARCHAR, and calls yield with each row.
func (db *DB) Text(ctx context.Context, s Statement, yield func(row []*string) error) (err error) {
	rows, err := db.sql.QueryContext(ctx, s.SQL)
	if err != nil {
		return db.fail(ctx, err, s.Secret)
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	targets := make([]any, len(columns))
	for rows.Next() {
		row := make([]*string, len(columns))
		for i := range row {
			targets[i] = &row[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return db.fail(ctx, err, s.Secret)
		}
		if err := yield(row); err != nil {
			return err
		}
	}
	return db.fail(ctx, rows.Err(), s.Secret)
}

// Keep stores a query's rows in a new table, and returns the table's name.
func (db *DB) Keep(ctx context.Context, s Statement) (string, error) {
	name := db.newName()
	return name, db.exec(ctx, Statement{"CREATE TABLE " + name + " AS " + s.SQL, s.Secret})
}

func (db *DB) exec(ctx context.Context, s Statement) error {
	_, err := db.sql.ExecContext(ctx, s.SQL)
	return db.fail(ctx, err, s.Secret)
}

func (db *DB) newName() string { return fmt.Sprintf("wapgate_%d", db.names.Add(1)) }

// list writes a SQL list.
func list[T any](items []T, format func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = format(item)
	}
	return "[" + strings.Join(parts, ", ") + "]"
}
