// Package scan reads Iceberg units with an embedded, locked-down DuckDB.
package scan

import (
	"cmp"
	"context"
	stdsql "database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/storage/scratch"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/support/option"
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
	// Timeout bounds each statement, and MaxScratch the bytes that DuckDB spills. 0 bounds nothing.
	Timeout    time.Duration
	MaxScratch int64
	// Folders are the locations whose files DuckDB may open where they are. It
	// reads any other file through a private copy.
	Folders []string
	// NoLocalTime makes the keyword localtime fail where it would read the machine's clock.
	NoLocalTime bool
}

// DB is one in-memory DuckDB. It is safe for concurrent use.
type DB struct {
	sql *stdsql.DB
	// opts are as they were given, with no defaults filled in.
	opts    Options
	scratch *scratch.Folder
	folders []string
	names   atomic.Int64
	files   fileSet
	// meters holds the *meter of each running statement that has a Limit, by its number.
	meters sync.Map
	// needPairing registers pairingFunction, which few audits use.
	needPairing func() error
	// turn is shared by running statements, or held by one that needs all the memory.
	turn sync.RWMutex
	// trees holds what ParseQuery has read: several gates look at the same SQL.
	trees                  sync.Map
	serialize, deserialize *stdsql.Stmt
}

// Open starts DuckDB with no extension downloads, no access to anything but
// opts.Folders and its own scratch folder, and its settings locked.
func Open(ctx context.Context, opts Options) (*DB, error) {
	folder, err := scratch.New()
	if err != nil {
		return nil, err
	}
	tmp := folder.Path
	connector, err := duckdb.NewConnector("?autoinstall_known_extensions=false&autoload_known_extensions=false", nil)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start DuckDB: %w", err), folder.Remove())
	}
	db := &DB{sql: stdsql.OpenDB(connector), opts: opts, scratch: folder}
	db.needPairing = sync.OnceValue(db.registerPairing)
	// Opening a connection, and preparing the parser on it, costs more than most queries.
	db.sql.SetMaxIdleConns(idleConnections)
	for _, folder := range opts.Folders {
		if path, ok := localPath(folder); ok {
			db.folders = append(db.folders, path+string(filepath.Separator))
		}
	}
	opts.TimeZone = cmp.Or(opts.TimeZone, "UTC")
	opts.MemoryLimit = cmp.Or(opts.MemoryLimit, defaultMemoryLimit)
	settings := []string{
		"SET GLOBAL TimeZone = " + sql.Literal(opts.TimeZone),
		// The default follows the machine's locale.
		"SET GLOBAL Calendar = 'gregorian'",
		"SET memory_limit = " + sql.Literal(opts.MemoryLimit),
		"SET temp_directory = " + sql.Literal(filepath.Join(tmp, "spill")),
		"SET enable_external_file_cache = false",
		// Otherwise DuckDB answers comparisons from the bounds in a lone file's footer, and cuts cells to fit them.
		"SET disabled_optimizers = 'statistics_propagation'",
		// Otherwise the allocator keeps hundreds of megabytes that a large sort has freed.
		"SET allocator_background_threads = true",
		"SET allowed_directories = " + list(append([]string{tmp}, db.folders...), sql.Literal),
		"SET enable_external_access = false",
		// For DB.run. A user's SQL is one SELECT, which can set nothing.
		"SET allowed_configs = ['threads', 'memory_limit']",
	}
	if opts.MaxScratch > 0 {
		settings = append(settings, fmt.Sprintf("SET max_temp_directory_size = '%dB'", opts.MaxScratch))
	}
	if opts.NoLocalTime {
		// DuckDB calls this function once it has found no column of that name.
		const message = "localtime would read the machine's clock here; put its table's name before the column, or write current_time"
		settings = append(settings, "CREATE MACRO current_localtime() AS CAST(error("+sql.Literal(message)+") AS TIME)")
	}
	settings = append(settings, "SET lock_configuration = true")
	if _, err = db.sql.ExecContext(ctx, strings.Join(settings, ";")); err == nil {
		err = errors.Join(db.registerMeter(ctx), db.prepareParser(ctx))
	}
	if err != nil {
		err = option.Errorf("set up DuckDB with %s %s and the time zone %s: %w", option.MemoryLimit, opts.MemoryLimit, opts.TimeZone, explain(err, false))
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// Version is DuckDB's, such as v1.5.0.
func Version() string { return mapping.LibraryVersion() }

// Close removes the scratch folder. DuckDB frees its memory in the background, which a process that ends can skip.
func (db *DB) Close() error {
	err := db.scratch.Remove()
	go db.sql.Close() //nolint:errcheck // It holds nothing that lasts.
	return err
}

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

// Text is Rows for a caller that wants only text, and no limit.
func (db *DB) Text(ctx context.Context, s Statement, yield func(row []*string) error) error {
	return db.Rows(ctx, s, Limit{}, func(row Row) error { return yield(row.Texts()) })
}

// Keep stores a query's rows in a new table, and returns the table's name.
func (db *DB) Keep(ctx context.Context, s Statement) (string, error) {
	name := db.newName()
	return name, db.exec(ctx, Statement{"CREATE TABLE " + name + " AS " + s.SQL, s.Secret})
}

// Drop frees tables that Keep made.
func (db *DB) Drop(ctx context.Context, tables ...string) error {
	for _, name := range tables {
		if err := db.exec(ctx, Statement{SQL: "DROP TABLE " + name}); err != nil {
			return err
		}
	}
	return nil
}

// Memory returns DuckDB's memory limit in bytes.
func (db *DB) Memory(ctx context.Context) (bytes int64, err error) {
	// With no limit, DuckDB gives a size that it can't parse.
	s := Statement{SQL: "SELECT CAST(coalesce(try(parse_formatted_bytes(current_setting('memory_limit'))), 1e15) AS BIGINT)"}
	err = db.Rows(ctx, s, Limit{}, func(row Row) error {
		bytes = row.Value(0).Int()
		return nil
	})
	return bytes, err
}

func (db *DB) exec(ctx context.Context, s Statement) error {
	return db.execAround(ctx, "", s, Limit{}, "")
}

// execAround runs a statement that holds the query s, whose result is within limit.
func (db *DB) execAround(ctx context.Context, before string, s Statement, limit Limit, after string) error {
	ctx, stop := db.Timed(ctx)
	defer stop()
	return db.run(ctx, s, limit, func(query string) error {
		_, err := db.sql.ExecContext(ctx, before+query+after)
		return err
	})
}

func (db *DB) newName() string { return fmt.Sprintf("wapgate_%d", db.names.Add(1)) }

// list writes a SQL list.
func list[T any](items []T, format func(T) string) string {
	return "[" + strings.Join(lists.Map(items, format), ", ") + "]"
}
