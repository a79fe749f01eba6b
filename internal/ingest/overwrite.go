package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/ingest/setting"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/support/option"
)

// filter is the condition of an overwrite. It runs in the engine that audits
// use, so it means what the same SQL means in a check or a query.
type filter struct {
	db   *scan.DB
	tree sql.Expr
	text string
}

// newFilter checks the condition before any work is done. It returns nil if there is none.
func (im *importer) newFilter(ctx context.Context) (*filter, error) {
	if im.Where == "" || len(im.root.inner) == 0 {
		return nil, nil
	}
	db, err := im.openDB(ctx)
	if err != nil {
		return nil, err
	}
	f := &filter{db: db, text: sql.Enclose(im.Where)}
	if err := im.checkFilter(ctx, f); err != nil {
		f.close()
		return nil, option.Errorf("%s: %w", setting.Where, err)
	}
	return f, nil
}

func (im *importer) openDB(ctx context.Context) (*scan.DB, error) {
	opts := scan.Options{
		TimeZone: cmp.Or(im.Zone, im.DefaultZone, time.UTC).String(),
		Timeout:  time.Duration(im.Limits.SQLTimeout), MaxScratch: int64(im.Limits.SQLMaxScratch),
	}
	if im.target != nil {
		opts.Folders = []string{im.target.table.Location()}
	}
	return scan.Open(ctx, opts)
}

func (f *filter) close() {
	if f != nil {
		_ = f.db.Close() // Nothing in it is needed any more.
	}
}

func (im *importer) checkFilter(ctx context.Context, f *filter) (err error) {
	if f.tree, err = sql.ParseExpr(ctx, f.db, im.Where); err != nil {
		return err
	}
	// The number of rows replaced would tell of a restricted cell, so the filter can't see one.
	var open []iceberg.NestedField
	var hidden []string
	for _, c := range im.root.inner {
		restricted := false
		c.walk(func(c *column) { restricted = restricted || c.restricted })
		if restricted {
			hidden = append(hidden, strings.ToLower(c.Name))
		} else {
			open = append(open, c.field())
		}
	}
	for e := range sql.All[sql.Expr](f.tree) {
		if sql.Is[*sql.Subquery](e) || sql.Is[*sql.Star](e) || sql.Is[*sql.PositionalRef](e) || sql.Is[*sql.WindowCall](e) || sql.IsAggregate(e) {
			return errors.New("it must be a condition on one row's columns, by name")
		}
		if column, ok := e.(*sql.ColumnRef); ok && slices.Contains(hidden, strings.ToLower(column.Parts[0])) {
			return fmt.Errorf("%s is restricted; choose the rows by another column", column.Parts[0])
		}
	}
	// The rows are read under no such alias, so a filter can't take a whole row by naming it.
	result, err := f.db.Describe(ctx, "SELECT "+f.text+" FROM ("+scan.Empty(open)+") AS checked")
	if err == nil && result[0].Type != "BOOLEAN" {
		return fmt.Errorf("it gives %s, and must be a condition such as day = '2024-01-31'", result[0].Type)
	}
	return err
}

// overwrite adds to w the files to drop, and new files for the rows of theirs that stay.
func (im *importer) overwrite(ctx context.Context, f *filter, w *lake.Write) error {
	units, err := im.target.Units(ctx)
	if err != nil {
		return err
	}
	w.Operation = table.OpOverwrite
	if f == nil {
		return im.overwriteAll(ctx, units, w)
	}
	if err := im.checkInside(ctx, f, w.Add); err != nil {
		return err
	}
	units = f.prune(ctx, im.schema, units)
	counts, removed, err := im.count(ctx, f.db, units, f.text)
	if err != nil {
		return err
	}
	im.result.RowsRemoved = removed
	for i, unit := range units {
		if counts[i] == 0 {
			continue
		}
		w.Remove = append(w.Remove, unit.Data)
		if counts[i] < unit.Data.Count() {
			files, err := im.keep(ctx, f, unit)
			if err != nil {
				return err
			}
			w.Add = append(w.Add, files...)
		}
	}
	return nil
}

func (im *importer) overwriteAll(ctx context.Context, units []lake.Unit, w *lake.Write) error {
	var uncertain []lake.Unit
	for _, unit := range units {
		w.Remove = append(w.Remove, unit.Data)
		if len(unit.Deletes) > 0 {
			uncertain = append(uncertain, unit)
		} else {
			im.result.RowsRemoved += unit.Data.Count()
		}
	}
	if len(uncertain) == 0 {
		return nil
	}
	db, err := im.openDB(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	_, live, err := im.count(ctx, db, uncertain, "true")
	im.result.RowsRemoved += live
	return err
}

// checkInside refuses new rows that the filter misses, since each rerun would add them again.
func (im *importer) checkInside(ctx context.Context, f *filter, files []iceberg.DataFile) error {
	units := lists.Map(files, func(file iceberg.DataFile) lake.Unit { return lake.Unit{Key: file.FilePath(), Data: file} })
	_, outside, err := im.count(ctx, f.db, units, f.text+" IS NOT TRUE")
	if err == nil && outside > 0 {
		return option.Errorf("%s doesn't match %d of the %d rows to import, which a second run would double; widen it to cover them", setting.Where, outside, im.result.RowsAdded)
	}
	return err
}

func (im *importer) relation(ctx context.Context, db *scan.DB, units []lake.Unit) (string, error) {
	tbl := im.target.table
	store, err := tbl.FS(ctx)
	if err != nil {
		return "", err
	}
	query, err := db.Relation(ctx, scan.Source{IO: store, Metadata: tbl.Metadata(), NameMapping: tbl.NameMapping()}, units, im.schema.Fields())
	return "(" + query + ")", err
}

// count returns how many live rows of each unit meet a condition, and how many in all.
func (im *importer) count(ctx context.Context, db *scan.DB, units []lake.Unit, condition string) (counts []int64, total int64, err error) {
	if len(units) == 0 {
		return nil, 0, nil
	}
	rows, err := im.relation(ctx, db, units)
	if err != nil {
		return nil, 0, err
	}
	unit := sql.Ident(scan.UnitColumn)
	query := fmt.Sprintf("SELECT %s, count(*) FROM %s WHERE %s GROUP BY %[1]s", unit, rows, condition)
	counts = make([]int64, len(units))
	err = db.Rows(ctx, scan.Statement{SQL: query, Secret: !im.quotable}, scan.Limit{}, func(row scan.Row) error {
		n := row.Value(1).Int()
		counts[row.Value(0).Int()], total = n, total+n
		return nil
	})
	return counts, total, err
}

// keep copies the rows of a unit that the filter doesn't match, as they are. They share
// no file with another unit's, or neither load could be rolled back after an erasure.
func (im *importer) keep(ctx context.Context, f *filter, unit lake.Unit) ([]iceberg.DataFile, error) {
	for _, field := range im.schema.Fields() {
		if _, exact := scan.SQLType(field.Type); !exact {
			return nil, option.Errorf("%s matches part of a data file, whose other rows can't be copied because %s is %s; choose whole partitions", setting.Where, field.Name, field.Type)
		}
	}
	rows, err := im.relation(ctx, f.db, []lake.Unit{unit})
	if err != nil {
		return nil, err
	}
	w, err := im.newWriter(ctx)
	if err != nil {
		return nil, err
	}
	query := fmt.Sprintf("SELECT * EXCLUDE (%s) FROM %s WHERE %s IS NOT TRUE", sql.Ident(scan.UnitColumn), rows, f.text)
	err = f.db.Arrow(ctx, scan.Statement{SQL: query, Secret: !im.quotable}, scan.Limit{}, func(batches array.RecordReader) error {
		if err := w.WriteAll(ctx, batches); err != nil {
			return fmt.Errorf("the rows that stay in %s: %w", im.Table, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return w.Close(ctx)
}
