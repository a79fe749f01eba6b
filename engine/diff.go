package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/reader"
	"github.com/wapgate/wapgate/internal/report"
)

// DiffOptions narrow a diff.
type DiffOptions struct {
	// Table is the one table to show; the default is every changed one, or with FirstTable the first of them.
	Table      string
	FirstTable bool
	// Kind is the one kind of row to show: "deleted", "changed" or "added". The default is each.
	Kind string
	// Limit is how many rows of each kind to show, after the first Offset. The counts always cover all.
	Limit  int
	Offset int64
	// Version, if set, is that of an earlier page. If the rows are no longer the same, the error is ErrDiffChanged.
	Version string
	// Masked keeps restricted cells masked, whatever leases the actor holds. It also
	// refuses a table in which a rollback, or a branch that conflicts with main, could show erased rows.
	Masked bool
	// LongestCell, if set, cuts a longer cell to that many characters, around the place where it changed.
	LongestCell int
	// Preview doesn't wait for a long comparison that the Engine has yet to make.
	// Such a table is Uncounted, and has only those of its first rows that were quick to find.
	Preview bool
}

// ErrDiffChanged says that a page would not follow on from the one whose Version was given.
var ErrDiffChanged = errors.New("the branch, main or the table's rules have changed since the earlier page")

// Diff is a page of the real rows by which a Branch differs from main, for each of some Tables.
// Its JSON is what `wapgate diff --format json` prints, and docs/branches.md describes each field.
type Diff = report.Diff

// The parts of a [Diff].
type (
	// TableDiff is the part of a Diff for the table with that Name. RowsAdded, RowsRemoved and
	// RowsChanged count its rows, and Added, Removed and ChangedRows show some. If the table has a Key, a
	// removed row and an added one that share it are one changed row. Columns then counts the
	// changed rows in which each column differs, and Changed has one row for each changed
	// cell: the key, `column`, `before` and `after`.
	TableDiff = report.TableDiff
	// ChangedRow is a row with its Key, its cells Before and After, and the Columns that differ.
	ChangedRow = report.ChangedRow
	// IgnoredColumn is a Column that is volatile, or that has a Tolerance.
	IgnoredColumn = report.IgnoredColumn
	// ColumnChange is a Column that a branch adds, drops, renames or retypes.
	ColumnChange = report.ColumnChange
)

// Diff compares a branch with main, opening only the files that differ.
// Restricted cells are masked unless the actor holds a lease for them.
// The Engine keeps a long comparison for some minutes, masked, so that further pages are quick.
func (e *Engine) Diff(ctx context.Context, branch string, opts DiffOptions) (*Diff, error) {
	var page *Diff
	err := e.diff(ctx, branch, opts, func(r *reader.Reader, diff Diff, tables []*reader.Differ) error {
		for _, t := range tables {
			rows, err := t.Page(ctx, opts.window())
			if err != nil {
				return err
			}
			diff.Tables = append(diff.Tables, rows)
		}
		diff.Scan.FilesRead, diff.Scan.BytesRead = r.DB.Stats()
		page = &diff
		return nil
	})
	return page, err
}

func (e forDoors) StreamDiff(ctx context.Context, branch string, rows inside.DiffRows, use func(*Diff) error) error {
	opts := DiffOptions{Table: rows.Table, Kind: rows.Kind, Version: rows.Version, Offset: rows.Offset, Limit: rows.Limit, Masked: rows.Masked}
	return e.diff(ctx, branch, opts, func(_ *reader.Reader, diff Diff, tables []*reader.Differ) error {
		if len(tables) == 0 {
			return use(&diff)
		}
		if len(tables) > 1 {
			return fmt.Errorf("%w; name one of %s", inside.ErrSeveralTables, strings.Join(diff.ChangedTables, ", "))
		}
		return tables[0].Batches(ctx, opts.window(), func(rows TableDiff) error {
			batch := diff
			batch.Tables = []TableDiff{rows}
			return use(&batch)
		})
	})
}

func (o DiffOptions) window() reader.Window {
	return reader.Window{Kind: o.Kind, Offset: o.Offset, Limit: int64(o.Limit), LongestCell: max(o.LongestCell, 0), Preview: o.Preview}
}

func (o DiffOptions) check() error {
	switch {
	case o.Limit < 0:
		return fmt.Errorf("the limit is %d, and can't be negative", o.Limit)
	case o.Offset < 0:
		return fmt.Errorf("the offset is %d, and can't be negative", o.Offset)
	case o.Kind != "" && !slices.Contains(report.DiffKinds, o.Kind):
		return fmt.Errorf("there is no kind of row %q; use one of %s", o.Kind, strings.Join(report.DiffKinds, ", "))
	}
	return nil
}

// diff pins a branch, and gives list all of its Diff but the tables, which are yet to be compared.
func (e *Engine) diff(ctx context.Context, branch string, opts DiffOptions, list func(*reader.Reader, Diff, []*reader.Differ) error) (err error) {
	defer e.readers.Masks.HideInError(ctx, &err)
	if err := opts.check(); err != nil {
		return err
	}
	r, err := e.readers.Inspect(ctx, branch)
	if err != nil {
		return err
	}
	defer r.Close() //nolint:errcheck // Only a scratch folder is at stake.
	diff := Diff{Branch: branch, Tables: []TableDiff{}, ChangedTables: []string{}, Offset: opts.Offset, Conflicts: r.Conflicts}
	var names []string
	for _, t := range r.Change.Tables {
		hasRows := len(t.Added)+len(t.Removed) > 0
		if hasRows {
			names = append(names, t.Name)
		}
		if hasRows || t.Changed() {
			diff.ChangedTables = append(diff.ChangedTables, t.Name)
			diff.SchemaChanges = append(diff.SchemaChanges, reader.SchemaChanges(t)...)
			diff.Rollback = diff.Rollback || t.RollsBack()
		}
	}
	if opts.Table != "" {
		names = []string{opts.Table}
	} else if opts.FirstTable {
		names = diff.ChangedTables[:min(len(diff.ChangedTables), 1)]
	}

	tables := make([]*measure.Table, len(names))
	reads := map[*measure.Table][]iceberg.NestedField{}
	for i, name := range names {
		if tables[i], err = r.Find(ctx, name); err != nil {
			return err
		}
		reads[tables[i]] = tables[i].Head.Schema.Fields()
	}
	if opts.Masked && (r.Conflicts || diff.Rollback) {
		if err := e.checkShowsNoErasedRow(ctx, tables, r.Conflicts); err != nil {
			return err
		}
	}
	if !opts.Masked {
		if diff.Leases, err = e.useLeases(ctx, "diff", reads); err != nil {
			return err
		}
	}
	differs := make([]*reader.Differ, len(tables))
	for i, t := range tables {
		if differs[i], err = r.Differ(t); err != nil {
			return err
		}
	}
	diff.Version = reader.Version(differs...)
	if opts.Version != "" && opts.Version != diff.Version {
		return ErrDiffChanged
	}
	return list(r, diff, differs)
}

func (e *Engine) checkShowsNoErasedRow(ctx context.Context, tables []*measure.Table, asItStands bool) error {
	unsealed, err := e.unsealed(ctx)
	if err != nil {
		return err
	}
	for _, t := range tables {
		if err := e.historyOf("").CheckShowsNoErasedRow(ctx, t.TableChange, asItStands, unsealed); err != nil {
			return err
		}
	}
	return nil
}
