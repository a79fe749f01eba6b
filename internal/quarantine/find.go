package quarantine

import (
	"context"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/reader"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// The gate's queries give failing rows by their cells, not by their places: a rewritten file may hold
// equal rows of which only some are added. So as many copies as a query gives are found in the files.

// No table has a column of these names.
const (
	reasonsColumn = "__wapgate_reasons"
	copiesColumn  = "__wapgate_copies"
	valueColumn   = "__wapgate_value"
)

// batch is the rows that one round takes from one load.
type batch struct {
	// table is DuckDB's. It has the load's columns, each row's unit and position, and reasonsColumn.
	table string
	rows  int64
	// units holds the numbers of those of the load's units that lose a row.
	units map[int]bool
}

// failure is a check's name, with a query for rows that fail it.
type failure struct {
	reason string
	rows   plan.Query
}

// findFailing finds the rows that fail whatever becomes of the others.
func (l *load) findFailing(ctx context.Context, r *reader.Reader, checks []check) (batch, error) {
	return l.locate(ctx, r, lists.Map(checks, func(c check) failure { return failure{c.Name, c.culprits.Rows} }))
}

// findTwins finds all but the first of the rows that share a key. It takes one key at a time.
func (l *load) findTwins(ctx context.Context, r *reader.Reader, checks []check) (batch, error) {
	for _, c := range checks {
		twins, err := l.locate(ctx, r, []failure{{c.Name, c.culprits.Twins}})
		if err != nil {
			return batch{}, err
		}
		if twins.rows > 0 {
			return l.keep(ctx, r.DB, fmt.Sprintf("FROM %s QUALIFY row_number() OVER (PARTITION BY %s ORDER BY %s, %s) > 1",
				twins.table, strings.Join(c.culprits.Key, ", "), scan.UnitColumn, scan.PositionColumn))
		}
	}
	return batch{}, nil
}

// locate finds failing rows in the branch's files. Of equal rows it takes the last.
func (l *load) locate(ctx context.Context, r *reader.Reader, failures []failure) (batch, error) {
	values, wanted, err := l.failingValues(ctx, r, failures)
	if err != nil || wanted == 0 {
		return batch{}, err
	}
	var found batch
	if units := l.units(); len(units) > 0 {
		rows, err := r.DB.Located(ctx, l.Source(), units, l.Head.Schema.Fields())
		if err != nil {
			return batch{}, err
		}
		equal := lists.Map(l.Head.Schema.Fields(), func(f iceberg.NestedField) string {
			return fmt.Sprintf("r.%s IS NOT DISTINCT FROM v.%[1]s", sql.Ident(f.Name))
		})
		found, err = l.keep(ctx, r.DB, fmt.Sprintf(
			"SELECT r.*, v.%s FROM (%s) AS r JOIN %s AS v ON %s QUALIFY row_number() OVER (PARTITION BY v.%s ORDER BY r.%s DESC, r.%s DESC) <= v.%s",
			reasonsColumn, rows, values, strings.Join(equal, " AND "), valueColumn, scan.UnitColumn, scan.PositionColumn, copiesColumn))
		if err != nil {
			return batch{}, err
		}
	}
	if found.rows != wanted {
		return batch{}, refuse("%s of %s can't be set aside, as they lie in no file of the branch's own; fix them at their source and write the branch again",
			format.Plural(wanted-found.rows, "failing row"), l.Name)
	}
	return found, nil
}

// failingValues names a table that has each distinct failing row once, with its copies and reasons. It counts the copies.
func (l *load) failingValues(ctx context.Context, r *reader.Reader, failures []failure) (values string, copies int64, err error) {
	var each []string
	for _, f := range failures {
		if f.rows.SQL == "" {
			continue
		}
		rows, err := r.KeepRows(ctx, f.rows)
		if err != nil {
			return "", 0, err
		}
		reason := sql.Literal(lake.Reason(f.reason))
		each = append(each, fmt.Sprintf("SELECT %s, count(*) AS %s, %s AS %s FROM %s GROUP BY %[1]s", l.columnList(), copiesColumn, reason, reasonsColumn, rows))
	}
	if len(each) == 0 {
		return "", 0, nil
	}
	values, err = r.DB.Keep(ctx, l.statement(
		"SELECT %s, row_number() OVER () AS %s, max(f.%s) AS %[3]s, string_agg(DISTINCT f.%s, %s ORDER BY f.%[4]s) AS %[4]s FROM (%[6]s) AS f GROUP BY %[1]s",
		l.columnList(), valueColumn, copiesColumn, reasonsColumn, sql.Literal(lake.ReasonSeparator), strings.Join(each, " UNION ALL ")))
	if err != nil {
		return "", 0, err
	}
	err = r.DB.Rows(ctx, l.statement("SELECT CAST(coalesce(sum(%s), 0) AS BIGINT) FROM %s", copiesColumn, values), scan.Limit{}, func(row scan.Row) error {
		copies = row.Int(0)
		return nil
	})
	return values, copies, err
}

// keep makes a batch of a query's rows.
func (l *load) keep(ctx context.Context, db *scan.DB, query string) (b batch, err error) {
	if b.table, err = db.Keep(ctx, l.statement("%s", query)); err != nil {
		return b, err
	}
	b.units = map[int]bool{}
	err = db.Rows(ctx, l.statement("SELECT %s, count(*) FROM %s GROUP BY 1", scan.UnitColumn, b.table), scan.Limit{}, func(row scan.Row) error {
		b.units[int(row.Int(0))], b.rows = true, b.rows+row.Int(1)
		return nil
	})
	return b, err
}

// movedQuery selects the rows that all rounds took, with their reasons.
func (l *load) movedQuery() string {
	return strings.Join(lists.Map(l.moved, func(b batch) string {
		return fmt.Sprintf("(FROM %s ORDER BY %s, %s)", b.table, scan.UnitColumn, scan.PositionColumn)
	}), " UNION ALL ")
}

// reasons counts the moved rows by check, the commonest first.
func (l *load) reasons(ctx context.Context, db *scan.DB) (reasons []Reason, err error) {
	counts := l.statement("SELECT reason, count(*) FROM (SELECT unnest(string_split(%s, %s)) AS reason FROM (%s)) GROUP BY 1 ORDER BY 2 DESC, 1",
		reasonsColumn, sql.Literal(lake.ReasonSeparator), l.movedQuery())
	err = db.Rows(ctx, counts, scan.Limit{}, func(row scan.Row) error {
		reasons = append(reasons, Reason{row.Text(0), row.Int(1)})
		return nil
	})
	return reasons, err
}

func (l *load) columnList() string { return scan.ColumnList(l.Head.Schema.Fields()) }
