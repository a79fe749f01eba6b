package scan

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/duckdb/duckdb-go/v2"
)

// Limit bounds a statement's result while DuckDB makes it. The driver hands over
// no row until it has them all, so counting them afterwards would be too late.
// The zero value bounds nothing.
type Limit struct {
	// Bytes counts each cell as its length in text, plus cellOverhead.
	Rows, Bytes Bound
}

// Bound is the most that is allowed, or 0 for any amount, and the error past it.
type Bound struct {
	Max  int64
	Over error
}

func (b Bound) check(n int64) error {
	if b.Max > 0 && n > b.Max {
		return b.Over
	}
	return nil
}

func (l Limit) metered() bool { return l.Rows.Max > 0 || l.Bytes.Max > 0 }

// cellOverhead is what DuckDB takes to hold a cell, even a null.
const cellOverhead = 16

// meterFunction is the SQL function that is told of each row of a result, and fails once there is too much.
const meterFunction = "__wapgate_meter"

// meter is one run's count against its Limit.
type meter struct {
	Limit
	rows, bytes atomic.Int64
}

func (m *meter) check() error {
	return cmp.Or(m.Rows.check(m.rows.Load()), m.Bytes.check(m.bytes.Load()))
}

// meterCall implements meterFunction(meter, bytes).
type meterCall struct {
	meters *sync.Map
	bigint duckdb.TypeInfo
}

func (c *meterCall) Config() duckdb.ScalarFuncConfig {
	return duckdb.ScalarFuncConfig{InputTypeInfos: []duckdb.TypeInfo{c.bigint, c.bigint}, ResultTypeInfo: c.bigint, Volatile: true}
}

func (c *meterCall) Executor() duckdb.ScalarFuncExecutor {
	return duckdb.ScalarFuncExecutor{RowExecutor: func(args []driver.Value) (any, error) {
		found, ok := c.meters.Load(args[0])
		if !ok {
			return nil, errors.New(meterFunction + " is for wapgate's own use")
		}
		m := found.(*meter)
		m.rows.Add(1)
		m.bytes.Add(max(args[1].(int64), 0))
		return int64(0), m.check()
	}}
}

func (db *DB) registerMeter(ctx context.Context) error {
	bigint, err := duckdb.NewTypeInfo(duckdb.TYPE_BIGINT)
	if err != nil {
		return err
	}
	return db.register(ctx, meterFunction, &meterCall{&db.meters, bigint})
}

// register makes a Go function callable from SQL.
func (db *DB) register(ctx context.Context, name string, f duckdb.ScalarFunc) error {
	conn, err := db.sql.Conn(ctx)
	if err != nil {
		return err
	}
	return errors.Join(duckdb.RegisterScalarUDF(conn, name, f), conn.Close())
}

// runMetered gives run the statement's SQL. Under a limit, that has one more column, at the end.
// The meter is a column and not a filter, since DuckDB may move a filter to before a join.
func (db *DB) runMetered(ctx context.Context, s Statement, limit Limit, run func(sql string) error) error {
	if !limit.metered() {
		return db.fail(ctx, run(s.SQL), s.Secret)
	}
	id, m := db.names.Add(1), &meter{Limit: limit}
	db.meters.Store(id, m)
	defer db.meters.Delete(id)
	size := "0"
	if limit.Bytes.Max > 0 {
		size = fmt.Sprintf("CAST(list_sum(list_value(UNPACK(coalesce(strlen(CAST(COLUMNS(*) AS VARCHAR)), 0) + %d))) AS BIGINT)", cellOverhead)
	}
	err := run(fmt.Sprintf("SELECT *, %s(%d, %s) AS %[1]s FROM (%[4]s)", meterFunction, id, size, s.SQL))
	if over := m.check(); err != nil && over != nil {
		return over
	}
	return db.fail(ctx, err, s.Secret)
}

// Timed starts a statement's clock. DB does that for its own.
func (db *DB) Timed(ctx context.Context) (context.Context, context.CancelFunc) {
	if db.opts.Timeout == 0 {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, db.opts.Timeout, kindError{ErrLimit,
		fmt.Sprintf("the SQL timed out after %s; look for a join with no condition, or raise sql_timeout", db.opts.Timeout)})
}

// loneMemoryLimit holds a page of 512 MiB, the most that PyIceberg writes, beside 256 MiB
// of its compressed bytes. With the rest of the process, that is just within a gigabyte.
const loneMemoryLimit = "800MiB"

// run is runMetered with a second try. Writers put a thousand cells in a Parquet page however
// large they are, and DuckDB reads a page whole. If one doesn't fit the default memory limit,
// the statement runs again by itself, on one thread, with more. A limit that the user gave is kept.
func (db *DB) run(ctx context.Context, s Statement, limit Limit, run func(sql string) error) error {
	db.turn.RLock()
	err := db.runMetered(ctx, s, limit, run)
	db.turn.RUnlock()
	if !errors.Is(err, errLargeBlock) || db.opts.MemoryLimit != "" {
		return err
	}
	db.turn.Lock()
	defer db.turn.Unlock()
	set := func(threads, memory string) error {
		_, err := db.sql.ExecContext(context.WithoutCancel(ctx), threads+"; SET memory_limit = '"+memory+"'")
		return err
	}
	if err = set("SET threads = 1", loneMemoryLimit); err == nil {
		err = db.runMetered(ctx, s, limit, run)
	}
	return errors.Join(err, set("RESET threads", defaultMemoryLimit))
}
