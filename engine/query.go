package engine

import (
	"context"
	"fmt"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/reader"
	"github.com/wapgate/wapgate/internal/report"
)

// Rows are cells as text. A nil cell is null.
type Rows = report.Sample

// QueryResult is the answer to a query.
type QueryResult struct {
	Rows
	// Leases are the actor's leases that unmasked columns. The ledger has recorded their use.
	Leases []string `json:"leases,omitempty"`
}

// Query runs one SELECT on a branch, or on main if branch is empty. Restricted
// cells are masked unless the actor holds a lease for them.
func (e *Engine) Query(ctx context.Context, sql, branch string) (_ *QueryResult, err error) {
	defer e.readers.Masks.HideInError(ctx, &err)
	r, err := e.readers.Inspect(ctx, branch)
	if err != nil {
		return nil, err
	}
	return e.query(ctx, r, sql)
}

// query closes the reader.
func (e *Engine) query(ctx context.Context, r *reader.Reader, sql string) (*QueryResult, error) {
	defer r.Close() //nolint:errcheck // Only a scratch folder is at stake.
	q := plan.Query{Name: "query", SQL: sql, Shown: true, Adhoc: true}
	reads, err := r.Reads(ctx, q)
	if err != nil {
		return nil, err
	}
	result := &QueryResult{}
	if result.Leases, err = e.useLeases(ctx, "query", reads); err != nil {
		return nil, err
	}
	result.Rows, err = r.Text(ctx, q)
	return result, err
}

// DiffOptions narrow a diff.
type DiffOptions struct {
	// Table is the one table to show; the default is every changed one.
	Table string
	// Limit is how many rows of each kind to show. The counts always cover all.
	Limit int
}

// Diff is the real rows by which a branch differs from main.
type Diff struct {
	Branch string      `json:"branch"`
	Tables []TableDiff `json:"tables"`
	// Leases are the actor's leases that unmasked columns. The ledger has recorded their use.
	Leases []string    `json:"leases,omitempty"`
	Scan   report.Scan `json:"scan"`
}

// TableDiff is the part of a Diff for the table with that Name. RowsAdded, RowsRemoved and
// RowsChanged count its rows, and Added and Removed show some. If the table has a Key, a
// removed row and an added one that share it are one changed row. Columns then counts the
// changed rows in which each column differs, and Changed has one row for each changed
// cell: the key, `column`, `before` and `after`.
type TableDiff = reader.TableDiff

// Diff compares a branch with main, opening only the files that differ.
// Restricted cells are masked unless the actor holds a lease for them.
func (e *Engine) Diff(ctx context.Context, branch string, opts DiffOptions) (_ *Diff, err error) {
	defer e.readers.Masks.HideInError(ctx, &err)
	if opts.Limit < 0 {
		return nil, fmt.Errorf("the limit is %d, and can't be negative", opts.Limit)
	}
	r, err := e.readers.Inspect(ctx, branch)
	if err != nil {
		return nil, err
	}
	defer r.Close() //nolint:errcheck // Only a scratch folder is at stake.
	var names []string
	for _, t := range r.Change.Tables {
		if len(t.Added)+len(t.Removed) > 0 {
			names = append(names, t.Name)
		}
	}
	if opts.Table != "" {
		names = []string{opts.Table}
	}
	tables := make([]*measure.Table, len(names))
	reads := map[*measure.Table][]iceberg.NestedField{}
	for i, name := range names {
		if tables[i], err = r.Find(ctx, name); err != nil {
			return nil, err
		}
		reads[tables[i]] = tables[i].Head.Schema.Fields()
	}
	diff := &Diff{Branch: branch, Tables: make([]TableDiff, len(tables))}
	if diff.Leases, err = e.useLeases(ctx, "diff", reads); err != nil {
		return nil, err
	}
	for i, t := range tables {
		if diff.Tables[i], err = r.Diff(ctx, t, opts.Limit); err != nil {
			return nil, err
		}
	}
	diff.Scan.FilesRead, diff.Scan.BytesRead = r.DB.Stats()
	return diff, nil
}
