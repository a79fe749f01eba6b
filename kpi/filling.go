package kpi

import (
	"time"

	"github.com/wapgate/wapgate/internal/measure/learn"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/profile"
	"github.com/wapgate/wapgate/internal/sql"
)

// fullReach is the share of the usual time to a period's last row after which the period counts as full.
const fullReach = 0.9

// lastRowSQL returns SQL for the time of a group's last row on the zone's clocks, in microseconds.
func lastRowSQL(column, timeZone string) string {
	clock := sql.Enclose(column)
	if timeZone != "UTC" {
		clock = "CAST(" + clock + " AS TIMESTAMP)"
	}
	return "max(epoch_us(" + clock + "))"
}

// offTheCalendar is the start of a period such as `infinity`. It comes after all others, and teaches nothing.
var offTheCalendar = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)

// startOf reads a period's key as if its clocks showed UTC.
func startOf(key string) time.Time {
	if day, err := time.Parse(time.DateOnly, key); err == nil {
		return day
	}
	if hour, err := time.Parse(time.DateTime, key); err == nil {
		return hour.Round(time.Hour)
	}
	return offTheCalendar
}

// markFilling marks the last period that the branch loads, if more of its rows are to come.
//
// That is so if its rows stop well before those of earlier periods do. A column that can't
// tell, such as a date with the grain day, leaves it to whether the period was over when the branch was written.
func markFilling(periods []period, all []figure, grain string, written time.Time) {
	var last *period
	for i, p := range periods {
		if p.changed && !p.lastRow.IsZero() {
			last = &periods[i]
		}
	}
	if last == nil || last.closed {
		return
	}
	var reaches []float64
	for _, f := range all {
		if f.start.Before(last.start) && f.start.Hour() == last.start.Hour() && !f.lastRow.IsZero() {
			reaches = append(reaches, f.reach())
		}
	}
	if usual := learn.Median(reaches[max(0, len(reaches)-historyPeriods):]); usual > 0 {
		last.filling = last.reach() < fullReach*usual
	} else {
		last.filling = written.Before(endOf(grain, last.start))
	}
}

// reach is how many seconds into its period the last row is.
func (f figure) reach() float64 { return f.lastRow.Sub(f.start).Seconds() }

func endOf(grain string, start time.Time) time.Time {
	return profile.PeriodAt(start).Next(grain).Start()
}

// writtenAt returns when the branch last wrote one of the tables, as if the zone's clocks showed UTC.
func writtenAt(tables []Table, zone *time.Location) time.Time {
	var written int64
	for _, t := range tables {
		if t.Changed() && t.Head.Snapshot != nil {
			written = max(written, t.Head.Snapshot.TimestampMs)
		}
	}
	_, offset := time.UnixMilli(written).In(zone).Zone()
	return time.UnixMilli(written).Add(time.Duration(offset) * time.Second).UTC()
}

// lastRow returns the time that the group's rows have reached, or the zero time if the head has none.
// Main's rows count too: a period that loses its last hours is not filling again.
func (g *group) lastRow() time.Time {
	base, head := lastRowOf(g.base), lastRowOf(g.head)
	if !head.IsZero() && base.After(head) {
		return base
	}
	return head
}

// lastRowOf returns the time up to which a side has rows of each leaf that has any, or the zero time.
func lastRowOf(side map[*Definition][]plan.Value) (last time.Time) {
	for _, values := range side {
		if at := time.UnixMicro(values[1].Int()).UTC(); values[1].Rat != nil && (last.IsZero() || at.Before(last)) {
			last = at
		}
	}
	return last
}
