package evaluators

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report/format"
)

// planFresh measures the age of a column's newest value on the head, by the wall clock.
// Values dated after tomorrow are left out, or one of them would keep a stale table
// passing. Tomorrow is today in some time zone.
func (c *check) planFresh(ctx context.Context) error {
	s := c.subject
	cell, err := c.column(c.table, c.rule.Fresh.Column)
	if err != nil || !c.table.Changed() {
		return err
	}
	ask := func(sheet *plan.Sheet, filter string) (*plan.Result, error) {
		// The cast reads a date or a plain timestamp in the config's zone.
		value := "epoch_ms(CAST(max(" + cell + ")" + filter + " AS TIMESTAMPTZ))"
		m := plan.Measure{Name: c.label, Table: c.Table, Rows: plan.Head, Values: []string{value}, Apart: filter != ""}
		if _, err := s.guardedQuery(ctx, m); err != nil {
			return nil, err
		}
		return sheet.Measure(m), nil
	}
	newest, err := ask(&s.sheet, "")
	if err != nil {
		return err
	}
	c.Scope, c.due = "table", true
	year, month, day := s.Now.In(s.Config.Location).Date()
	horizon, aside := time.Date(year, month, day+2, 0, 0, 0, 0, s.Config.Location), ""
	s.thenTry(func() (err error) {
		// The filter makes a pass of its own, so only a table that needs it is read with it.
		if v := newest.Head[0].Values[0]; !v.Null() && v.Int() >= horizon.UnixMilli() {
			aside = " before the end of tomorrow"
			newest, err = ask(&s.atWallClock, " FILTER (WHERE "+cell+" < "+c.horizon()+")")
		}
		s.then(func() { c.setAge(newest.Head[0].Values[0], aside) })
		return err
	})
	return nil
}

// horizon is SQL for the day after tomorrow. It reads the clock, so that the cache holds from day to day.
func (c *check) horizon() string {
	if f, _ := c.table.field(c.rule.Fresh.Column); f.Type.Equals(iceberg.PrimitiveTypes.String) {
		return "CAST(current_date + 2 AS VARCHAR)"
	}
	return "current_date + 2"
}

// setAge takes the newest value, in milliseconds, and the words that say which were left out.
func (c *check) setAge(newest plan.Value, aside string) {
	c.Bound = &facts.Bound{IsAge: true, Max: new(seconds(c.rule.Fresh.Within)), Text: "the column has no value" + aside}
	if !newest.Null() {
		at := time.UnixMilli(newest.Int()).In(c.subject.Config.Location)
		age := c.subject.Now.Unix() - at.Unix()
		c.Bound.Amount, c.Bound.Text = &age, fmt.Sprintf("the newest value%s, %s, is %s old", aside, at.Format(time.DateTime), durationText(age))
	}
}

func seconds(d config.Duration) int64 { return int64(time.Duration(d).Seconds()) }

func durationText(seconds int64) string {
	const hour, day = 3600, 24 * 3600
	switch {
	case seconds > 3*day:
		return strconv.FormatInt(seconds/day, 10) + "d"
	case seconds >= 2*hour:
		return strconv.FormatInt(seconds/hour, 10) + "h"
	case seconds >= 120:
		return strconv.FormatInt(seconds/60, 10) + "m"
	}
	return strconv.FormatInt(seconds, 10) + "s"
}

// rowBound is one amount that a row_count bounds.
type rowBound struct {
	what, text string
	rows       plan.Rows
	min, max   *int64
}

// rowBounds returns those that are set, by their checks' details.
func rowBounds(r *config.RowCount) map[string]rowBound {
	bounds := map[string]rowBound{}
	for _, b := range []rowBound{
		{"added", "the branch adds %s", plan.Gained, r.MinAdded, r.MaxAdded},
		{"removed", "the branch removes %s", plan.Lost, nil, r.MaxRemoved},
		{"table", "the table would hold %s", plan.Sides, r.Min, r.Max},
	} {
		if b.min != nil || b.max != nil {
			bounds[b.what+": "+rangeText(b.min, b.max)] = b
		}
	}
	return bounds
}

func (c *check) planRowCount(_ context.Context) error {
	// An empty load is what min_added is for, so having the branch is enough.
	if !c.table.audited() {
		return nil
	}
	b := rowBounds(c.rule.RowCount)[c.detail]
	counted := askCounts(&c.subject.sheet, plan.Measure{Name: c.label, Table: c.Table, Rows: b.rows, Values: []string{allRows}})
	c.then(func() {
		rows := counted.of(allRows)
		c.Bound = &facts.Bound{Amount: &rows, Min: b.min, Max: b.max, Text: fmt.Sprintf(b.text, format.Plural(rows, "row"))}
	})
	return nil
}
