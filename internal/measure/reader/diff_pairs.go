package reader

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// pairedRows lists a comparison from a scratch file of masked text. The file has
// the kinds of row one after another, in the order of report.DiffKinds.
type pairedRows struct {
	*Differ
	file scan.Saved
}

const (
	// kindColumn holds a row's place in report.DiffKinds.
	kindColumn = "__wapgate_kind"
	// differsColumn lists the places of a changed row's differing columns, with commas.
	differsColumn = "__wapgate_differs"
	// nthColumn numbers the rows of one side that share a key, from 1.
	nthColumn = "__wapgate_nth"
)

func kindNumber(kind string) int { return slices.Index(report.DiffKinds, kind) }

// pair sorts a comparison into a file, and makes that the listing.
func (d *Differ) pair(ctx context.Context, c measure.Changes) (file scan.Saved, err error) {
	d.counts = counts{rows: map[string]int64{}}
	rows, order := d.unpaired(c), numbered(afterPrefix, len(d.columns))
	if len(d.key) > 0 {
		var unique bool
		if unique, d.counts.repeatedKeys, err = d.surveyKeys(ctx, c); err != nil {
			return file, err
		}
		rows, order = d.paired(c), d.pairedOrder(unique)
	}
	texts := lists.Map(d.storedColumns(), func(name string) string { return fmt.Sprintf("CAST(%s AS VARCHAR) AS %[1]s", name) })
	// Qualified, a name means the typed cell and not its text.
	query := fmt.Sprintf("SELECT %s, %s FROM (%s) AS p ORDER BY p.%[1]s, p.%[4]s", kindColumn, strings.Join(texts, ", "), rows, strings.Join(order, ", p."))
	if file, err = d.reader.DB.SaveForPaging(ctx, d.table.Statement(query), d.stretchRows()); err != nil {
		return file, err
	}
	d.rows = pairedRows{d, file}
	return file, d.count(ctx, file)
}

// storedColumns names the file's columns but for kindColumn, in the order that changedRow reads.
func (d *Differ) storedColumns() []string {
	after := numbered(afterPrefix, len(d.columns))
	if len(d.key) == 0 {
		return after
	}
	return slices.Concat(after, numbered(beforePrefix, len(d.columns)), numbered(keyPrefix, len(d.key)), []string{differsColumn})
}

func (d *Differ) unpaired(c measure.Changes) string {
	side := func(kind, rows string) string {
		return fmt.Sprintf("SELECT %d AS %s, %s FROM (%s) AS a", kindNumber(kind), kindColumn, d.shownColumns("a"), rows)
	}
	return side(report.Deleted, c.Lost) + " UNION ALL " + side(report.Added, c.Gained)
}

// surveyKeys reports whether each side's keys are unique, and whether one that repeats is on both sides.
func (d *Differ) surveyKeys(ctx context.Context, c measure.Changes) (unique, ambiguous bool, err error) {
	sides := fmt.Sprintf("SELECT %s, 1 AS gained FROM (%s) AS a UNION ALL SELECT %[1]s, 0 FROM (%[3]s) AS a", named(keyPrefix, d.rawKey("a")), c.Gained, c.Lost)
	repeated := fmt.Sprintf("SELECT min(gained) < max(gained) AS shared FROM (%s) GROUP BY %s HAVING count(*) > 1 + CAST(shared AS INTEGER)",
		sides, strings.Join(numbered(keyPrefix, len(d.key)), ", "))
	err = d.reader.DB.Rows(ctx, d.table.Statement("SELECT count(*), count(*) FILTER (WHERE shared) FROM ("+repeated+")"), scan.Limit{}, func(row scan.Row) error {
		unique, ambiguous = row.Int(0) == 0, row.Int(1) > 0
		return nil
	})
	return unique, ambiguous, err
}

// paired joins the gained rows, a, to the lost ones, r. Rows that repeat a key pair off one to one, and null is a key like any other.
func (d *Differ) paired(c measure.Changes) string {
	side := func(row, rows string) string {
		nth := "1"
		if d.counts.repeatedKeys {
			raw := lists.Map(d.columns, func(column iceberg.NestedField) string { return rawCell(row, column) })
			nth = fmt.Sprintf("row_number() OVER (PARTITION BY %s ORDER BY %s, hash(%s))",
				strings.Join(d.rawKey(row), ", "), strings.Join(d.shownCells(row), ", "), strings.Join(raw, ", "))
		}
		return fmt.Sprintf("(SELECT *, %s AS %s FROM (%s) AS %s) AS %[4]s", nth, nthColumn, rows, row)
	}
	on := zip("%s IS NOT DISTINCT FROM %s", d.rawKey("a"), d.rawKey("r"))
	if d.counts.repeatedKeys {
		on = append(on, fmt.Sprintf("a.%s = r.%[1]s", nthColumn))
	}
	const deleted, both = "a." + nthColumn + " IS NULL", "a." + nthColumn + " = r." + nthColumn
	const either = "CASE WHEN " + deleted + " THEN %s ELSE %s END"
	var differing []string
	for at, column := range d.columns {
		differs := d.table.Alike.Differs(column, rawCell("r", column), rawCell("a", column))
		differing = append(differing, fmt.Sprintf("CASE WHEN %s THEN '%d' END", differs, at))
	}
	selected := []string{
		fmt.Sprintf("CASE WHEN %s THEN %d WHEN %s THEN %d ELSE %d END AS %s",
			deleted, kindNumber(report.Deleted), both, kindNumber(report.Changed), kindNumber(report.Added), kindColumn),
		named(afterPrefix, zip(either, d.shownCells("r"), d.shownCells("a"))),
		named(beforePrefix, lists.Map(d.shownCells("r"), func(cell string) string { return "CASE WHEN " + both + " THEN " + cell + " END" })),
		named(keyPrefix, zip(either, d.shownKey("r"), d.shownKey("a"))),
		fmt.Sprintf("CASE WHEN %s THEN concat_ws(',', %s) END AS %s", both, strings.Join(differing, ", "), differsColumn),
	}
	return fmt.Sprintf("SELECT %s FROM %s FULL JOIN %s ON %s", strings.Join(selected, ", "), side("a", c.Gained), side("r", c.Lost), strings.Join(on, " AND "))
}

// pairedOrder sorts by the key. Unless that tells all rows apart as it is shown, it goes on to the other cells, so rows that tie look the same.
func (d *Differ) pairedOrder(uniqueKeys bool) []string {
	key, width := numbered(keyPrefix, len(d.key)), len(d.columns)
	if uniqueKeys && !slices.ContainsFunc(d.key, d.hidden.Touches) {
		return key
	}
	return slices.Concat(key, numbered(afterPrefix, width), numbered(beforePrefix, width), []string{differsColumn})
}

func (d *Differ) count(ctx context.Context, file scan.Saved) error {
	query := fmt.Sprintf("SELECT %s, count(*) %s GROUP BY 1", kindColumn, file.Query())
	err := d.reader.DB.Rows(ctx, d.table.Statement(query), scan.Limit{}, func(row scan.Row) error {
		d.counts.rows[report.DiffKinds[row.Int(0)]] = row.Int(1)
		return nil
	})
	if err != nil || d.counts.rows[report.Changed] == 0 {
		return err
	}
	d.counts.columns = map[string]int64{}
	query = fmt.Sprintf("SELECT CAST(place AS BIGINT), CAST(sum(n) AS BIGINT) FROM (SELECT unnest(string_split(%s, ',')) AS place, n "+
		"FROM (SELECT %[1]s, count(*) AS n %s WHERE %[1]s <> '' GROUP BY 1)) GROUP BY 1", differsColumn, file.Query())
	return d.reader.DB.Rows(ctx, d.table.Statement(query), scan.Limit{}, func(row scan.Row) error {
		d.counts.columns[d.columns[row.Int(0)].Name] = row.Int(1)
		return nil
	})
}

func (p pairedRows) read(ctx context.Context, kind string, from, to int64, limit scan.Limit, yield func([]*string)) error {
	columns := p.storedColumns()
	if kind != report.Changed {
		columns = columns[:len(p.columns)]
	}
	for _, earlier := range report.DiffKinds[:kindNumber(kind)] {
		from, to = from+p.counts.rows[earlier], to+p.counts.rows[earlier]
	}
	return p.readText(ctx, p.file.Between(strings.Join(columns, ", "), from, to), limit, yield)
}
