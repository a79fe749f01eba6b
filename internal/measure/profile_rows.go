package measure

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/profile"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// A profile reads a sample of each unit's rows in each period: those with the least hashes. So equal
// rows are in or out together, and the sample depends on nothing but the rows.
const (
	// mostSampled rows are expected in a sample, or down to half as many.
	mostSampled = 4096
	// A sample with fewer distinct rows than fewestSampled is taken again, larger.
	fewestSampled = mostSampled / 4
	// batchCells bounds one statement's result.
	batchCells = 2_000_000
	// textStart is how many characters of a text are read.
	textStart = 64
)

// slice is the rows of one unit in one period.
type slice struct {
	unit   int
	period profile.Period
	rows   int64
	// halvings is how often the share of rows in its sample is halved.
	halvings int
}

// profileSource is some units or, with realRows, the rows that the change gains, as one unit.
type profileSource struct {
	*profiler
	units    []lake.Unit
	realRows bool
}

// wallClock returns SQL for a date or a timestamp on the clocks of the session's zone.
func (s *Session) wallClock(c ProfileColumn) string {
	switch {
	case !strings.HasPrefix(c.Type.Type(), "timestamptz"):
		return "TRY_CAST(" + c.SQL + " AS TIMESTAMP)"
	case s.TimeZone == "UTC":
		return plan.InUTC(c.SQL)
	}
	// Even TRY_CAST fails on a time that the zone's offset takes out of range.
	return fmt.Sprintf("CASE WHEN epoch_us(%[1]s) BETWEEN -%[2]d AND %[2]d THEN CAST(%[1]s AS TIMESTAMP) END", c.SQL, int64(9e18))
}

// isPlaceholder is SQL for the times that programs write for no time, in any zone.
// January 1970 is also where seconds end up if they are read as milliseconds.
const isPlaceholder = `%[1]s < '0002-01-01' OR %[1]s BETWEEN '1899-12-29' AND '1900-01-02' OR %[1]s BETWEEN '1969-12-31' AND '1970-02-01' OR %[1]s >= '9999-01-01'`

// period returns SQL for a row's period.
func (p *profiler) period() string {
	if p.Time == nil {
		return "CAST(0 AS BIGINT)"
	}
	clock := p.wallClock(*p.Time)
	return fmt.Sprintf("coalesce(CASE WHEN NOT (%s) THEN CAST(epoch(%s) / 3600 AS BIGINT) END, %d)",
		fmt.Sprintf(isPlaceholder, clock), plan.PeriodStart(p.Grain, clock), profile.NoTime)
}

// query runs SQL over the rows of some of the units, which it numbers from 0 in the column `unit`.
func (src profileSource) query(ctx context.Context, picked []int, fields []iceberg.NestedField, selected, around string, yield func(scan.Row) error) (err error) {
	var rows string
	var units []lake.Unit
	unit := "CAST(0 AS BIGINT)"
	if src.realRows {
		rows, err = src.rows(ctx, relation{table: src.table, view: gainedView}, &target{view: headView}, fields, nil)
	} else {
		unit, units = scan.UnitColumn, lists.Map(picked, func(i int) lake.Unit { return src.units[i] })
		rows, err = src.DB.Relation(ctx, src.table.Source(), units, fields)
	}
	if err != nil {
		return err
	}
	statement := fmt.Sprintf("WITH r AS (SELECT %s AS unit, %s FROM (%s)) %s", unit, selected, rows, around)
	if err := src.DB.Rows(ctx, scan.Statement{SQL: statement, Secret: src.table.secret(fields)}, scan.Limit{}, yield); err != nil {
		return cmp.Or(src.findDamage(ctx, src.table, units, fields), err)
	}
	return src.forget(src.table, units)
}

// batches splits the units, by their places, into what one statement reads.
func (src profileSource) batches() (all [][]int) {
	if src.realRows {
		return [][]int{{0}}
	}
	for first := 0; first < len(src.units); {
		picked, bytes := []int{first}, int64(0)
		for next := first + 1; next < len(src.units) && len(picked) < batchFiles && bytes < batchBytes; next++ {
			picked, bytes = append(picked, next), bytes+src.units[next].Data.FileSizeBytes()
		}
		all, first = append(all, picked), first+len(picked)
	}
	return all
}

// slices counts each unit's rows in each of its newest periods, and in the rest together.
func (src profileSource) slices(ctx context.Context) (all []slice, err error) {
	var fields []iceberg.NestedField
	if src.Time != nil {
		fields = append(fields, src.Time.Top)
	}
	counts := fmt.Sprintf(`SELECT unit, CASE WHEN age > %d AND period > %d THEN %[2]d ELSE period END, CAST(sum(n) AS BIGINT) FROM (
		SELECT unit, period, count(*) AS n, row_number() OVER (PARTITION BY unit ORDER BY period DESC) AS age FROM r GROUP BY unit, period
	) GROUP BY ALL`, src.Keep, profile.Older)
	for _, picked := range src.batches() {
		err := src.query(ctx, picked, fields, src.period()+" AS period", counts, func(row scan.Row) error {
			all = append(all, slice{unit: picked[row.Int(0)], period: profile.Period(row.Int(1)), rows: row.Int(2)})
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// profile profiles the given slices. Those before a period are taken together as Older, or left out.
func (src profileSource) profile(ctx context.Context, all []slice, from profile.Period, withOlder bool) (profile.Periods, error) {
	rows := map[slice]int64{}
	for _, s := range all {
		if s.period != profile.NoTime && s.period < from {
			s.period = profile.Older
		}
		if s.period != profile.Older || withOlder {
			rows[slice{unit: s.unit, period: s.period}] += s.rows
		}
	}
	todo := slices.SortedFunc(maps.Keys(rows), func(a, b slice) int { return cmp.Or(cmp.Compare(a.unit, b.unit), cmp.Compare(a.period, b.period)) })
	for i, s := range todo {
		todo[i].rows, todo[i].halvings = rows[s], bits.Len64(uint64(rows[s]-1)/mostSampled)
	}
	periods, total := profile.Periods{}, int64(len(todo))
	for len(todo) > 0 {
		n := src.batchOf(todo)
		if int64(n) < total {
			src.Progress("Learning the history of "+src.table.Name, max(total-int64(len(todo)), 0), total)
		}
		again, err := src.sample(ctx, todo[:n], from, periods)
		if err != nil {
			return nil, err
		}
		todo = append(todo[n:], again...)
	}
	return periods, nil
}

// batchOf returns how many of some slices one statement reads.
func (src profileSource) batchOf(todo []slice) int {
	var cells, bytes int64
	for i, s := range todo {
		if i == batchFiles || i > 0 && (cells > batchCells || bytes > batchBytes && s.unit != todo[i-1].unit) {
			return i
		}
		cells += min(s.rows, mostSampled) * int64(len(src.Columns)+1)
		if !src.realRows && (i == 0 || s.unit != todo[i-1].unit) {
			bytes += src.units[s.unit].Data.FileSizeBytes()
		}
	}
	return len(todo)
}

// The first columns of a sample's rows. The cells follow.
const (
	sliceColumn = iota
	timeColumn
	hashColumn
	copiesColumn
	firstCell
)

// cell returns SQL for what is read of a column.
func (p *profiler) cell(c ProfileColumn) string {
	switch {
	case c.Restricted:
		return "CASE WHEN " + c.SQL + " IS NOT NULL THEN 0 END"
	case c.Kind == profile.Time:
		return "epoch(" + p.wallClock(c) + ")"
	}
	return c.SQL
}

// listedAs returns SQL for the value under which a profile lists a cell.
func listedAs(kind profile.Kind, cell string) string {
	if kind == profile.Text {
		return fmt.Sprintf("left(CAST(%s AS VARCHAR), %d)", cell, textStart)
	}
	return "CAST(" + cell + " AS DOUBLE)"
}

// sampleSQL returns the select list over the table's rows, and the query over that.
func (p *profiler) sampleSQL(batch []slice, picked []int, from profile.Period) (selected, around string) {
	seconds, hashed, cells := "CAST(0 AS DOUBLE)", []string{"0"}, ""
	if p.Time != nil {
		seconds, hashed = "coalesce(epoch("+p.wallClock(*p.Time)+"), 0)", []string{p.Time.SQL}
	}
	for i, c := range p.Columns {
		name, value := fmt.Sprint("c", i), p.cell(c)
		selected, hashed = selected+", "+value+" AS "+name, append(hashed, value)
		switch c.Kind {
		case profile.Text:
			cells += ", CAST(length(CAST(" + name + " AS VARCHAR)) AS DOUBLE), " + listedAs(c.Kind, name)
		case profile.Opaque:
			cells += ", CASE WHEN " + name + " IS NOT NULL THEN CAST(0 AS DOUBLE) END"
		default:
			cells += ", " + listedAs(c.Kind, name)
		}
	}
	selected = fmt.Sprintf("%s AS period, %s AS seconds, CAST(hash(hash(%s)) >> 1 AS BIGINT) AS h%s", p.period(), seconds, strings.Join(hashed, ", "), selected)
	wanted := make([]string, len(batch))
	for i, s := range batch {
		wanted[i] = fmt.Sprintf("(%d, %d, %d, %d)", i, slices.Index(picked, s.unit), s.period, int64(math.MaxInt64)>>s.halvings)
	}
	return selected, fmt.Sprintf(`SELECT CAST(w.slice AS BIGINT), seconds, h, count(*)%s
		FROM r JOIN (VALUES %s) AS w(slice, unit, period, most)
		ON r.unit = w.unit AND CAST(w.period AS BIGINT) = CASE WHEN r.period > %d AND r.period < %d THEN %[3]d ELSE r.period END
		WHERE h <= w.most GROUP BY ALL ORDER BY 1, 2, 3`, cells, strings.Join(wanted, ", "), profile.Older, from)
}

// sample adds some slices' profiles to into, and returns those that need a larger sample.
func (src profileSource) sample(ctx context.Context, batch []slice, from profile.Period, into profile.Periods) (again []slice, err error) {
	picked := slices.Compact(slices.Sorted(slices.Values(lists.Map(batch, func(s slice) int { return s.unit }))))
	selected, around := src.sampleSQL(batch, picked, from)
	columns := lists.Map(src.Columns, func(c ProfileColumn) profile.Column { return c.Column })
	var rows []profile.Row
	done := 0
	finishBefore := func(next int) {
		for ; done < next; done, rows = done+1, rows[:0] {
			s := batch[done]
			if s.halvings > 0 && len(rows) < fewestSampled {
				// Most of its rows are equal.
				s.halvings = max(s.halvings-bits.Len(uint(fewestSampled/max(len(rows), 1))), 0)
				again = append(again, s)
				continue
			}
			into.Add(s.period, profile.Of(columns, s.rows, 1<<s.halvings, rows))
		}
	}
	err = src.query(ctx, picked, src.fields(), selected, around, func(row scan.Row) error {
		finishBefore(int(row.Int(sliceColumn)))
		rows = append(rows, src.rowOf(row, batch[done].period))
		return nil
	})
	finishBefore(len(batch))
	return again, err
}

func (p *profiler) rowOf(row scan.Row, period profile.Period) profile.Row {
	r := profile.Row{Hash: uint64(row.Int(hashColumn)), Copies: row.Int(copiesColumn), Cells: make([]profile.Cell, len(p.Columns))}
	r.Time, _ = row.Float(timeColumn)
	if p.Time != nil && period > profile.Older {
		r.Part = period.PartAt(p.Grain, r.Time)
	}
	at := firstCell
	for i, c := range p.Columns {
		number, filled := row.Float(at)
		r.Cells[i] = profile.Cell{Null: !filled, Number: number}
		at++
		if c.Kind == profile.Text {
			r.Cells[i].Text, at = row.Text(at), at+1
		}
	}
	return r
}
