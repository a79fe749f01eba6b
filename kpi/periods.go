package kpi

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/sql"
)

// fewestPeriods is the least history that makes a median worth comparing with.
const fewestPeriods = 3

// period is a KPI's figure for one period.
type period struct {
	figure
	// closed reports that main has gone on to a later period.
	closed bool
	// vsMedian compares the trailing median with the period's figure on the branch.
	vsMedian *move
	// changed reports that the branch moves or starts it, other than in a first load, and filling that more rows are to come.
	changed, filling bool
	// unusual reports that a watch lists it, so that history says nothing of its size.
	unusual bool
	// segments compares each segment's usual figure with the one that it has in the period.
	segments []*figure
}

// restates reports that the branch changes a figure that main has for a closed period.
func (p period) restates() bool { return p.closed && p.moved && !p.base.Null() }

// dated returns the figures of the periods, without that of the rows which have no time.
func dated(figures []figure) []figure {
	return slices.DeleteFunc(slices.Clone(figures), func(f figure) bool { return f.key == nil })
}

// periodKey returns SQL for the start of a value's period on the zone's clocks, which sorts as text.
// Where they go back, the first of the two hours has a key one second before the other's.
func periodKey(column, grain, timeZone string) string {
	column = sql.Enclose(column)
	if timeZone == "UTC" {
		column = plan.InUTC(column)
	}
	if grain != "hour" {
		return "CAST(" + plan.PeriodStart(grain, column) + " AS DATE)"
	}
	clock := "CAST(" + column + " AS TIMESTAMP)"
	hour := plan.PeriodStart(grain, clock)
	if timeZone == "UTC" {
		return hour
	}
	// DuckDB reads a time that clocks show twice as the later one.
	return fmt.Sprintf("CASE WHEN CAST(%s AS TIMESTAMPTZ) < CAST(%s AS TIMESTAMPTZ) THEN %s - INTERVAL '1 second' ELSE %[3]s END", column, clock, hour)
}

// nameRepeatedHours adds their offsets from UTC to the two periods of an hour that clocks show twice.
func nameRepeatedHours(periods []period, zone *time.Location) {
	for i, p := range periods {
		key, err := time.Parse(time.DateTime, *p.key)
		if err != nil || key.Second() == 0 {
			continue
		}
		hour := key.Add(time.Second).Format(time.DateTime)
		around, _ := time.ParseInLocation(time.DateTime, hour, zone)
		const clearOfTheChange = 6 * time.Hour
		periods[i].key = new(hour + around.Add(-clearOfTheChange).Format("-07:00"))
		if i+1 < len(periods) && *periods[i+1].key == hour {
			periods[i+1].key = new(hour + around.Add(clearOfTheChange).Format("-07:00"))
		}
	}
}

// horizonOfMain returns the first date that was still in the future, in every time
// zone, when main was last written. No branch can move it, and it is the same for every audit.
func horizonOfMain(tables []Table, zone *time.Location) time.Time {
	var written int64
	for _, t := range tables {
		if t.Base.Snapshot != nil {
			written = max(written, t.Base.Snapshot.TimestampMs)
		}
	}
	year, month, day := time.UnixMilli(written).In(zone).Date()
	return time.Date(year, month, day+2, 0, 0, 0, 0, time.UTC)
}

// startsBefore reports whether a period starts before a date. One such as `infinity` doesn't.
func (f figure) startsBefore(date time.Time) bool {
	day, _, _ := strings.Cut(*f.key, " ")
	start, err := time.Parse(time.DateOnly, day)
	return err == nil && start.Before(date)
}

// goesOn reports whether main's periods past the horizon carry on from those before it, as
// a budget's do: there are two or more, and the first is no more than a period and a weekend away.
func goesOn(ahead []figure, grain string, horizon time.Time) bool {
	const weekend = 3
	days := map[string]int{"hour": 1, "day": 1, "week": 7, "month": 31, "quarter": 92, "year": 366}[grain]
	held := slices.DeleteFunc(slices.Clone(ahead), func(f figure) bool { return f.base.Null() })
	return len(held) > 1 && held[0].startsBefore(horizon.AddDate(0, 0, days+weekend))
}

// periodsOf keeps the newest window of periods, and any older one that changed.
// A period that is still filling, or is new, is set against the ones before it.
//
// Stray rows past the horizon close only those periods past it that main holds,
// or one mistyped year would close every day until then.
func periodsOf(all []figure, rule *config.Period, firstLoad bool, horizon time.Time) []period {
	window := rule.Window
	all = dated(all)
	newest, newestBegun := -1, -1
	for i, f := range all {
		if f.base.Null() {
			continue
		}
		newest = i
		if f.startsBefore(horizon) {
			newestBegun = i
		}
	}
	if goesOn(all[newestBegun+1:], rule.Grain, horizon) {
		newestBegun = newest
	}
	var periods []period
	var history []figure
	for i, f := range all {
		heldAhead := i > newestBegun && !f.base.Null()
		p := period{figure: f, closed: i < newestBegun || heldAhead && i < newest}
		p.changed = (f.moved || f.arrived) && !firstLoad
		if p.changed && (!p.closed || f.base.Null()) && len(history) >= min(fewestPeriods, window) {
			p.vsMedian = new(f.against(history[max(0, len(history)-window):]))
		}
		if i >= len(all)-window-1 || p.changed {
			periods = append(periods, p)
		}
		if f.head.Rat != nil {
			history = append(history, f)
		}
	}
	return periods
}

// against compares a period's figure on the branch with the median of some earlier
// ones. The median may be any of them, so it is withheld if one is.
func (f figure) against(earlier []figure) move {
	values, hidden := make([]plan.Value, len(earlier)), Withheld{Head: f.withheld.Head}
	for i, e := range earlier {
		values[i] = e.head
		hidden.Base = hidden.Base || e.withheld.Head
	}
	return compare(median(values), f.head).under(f.limit, hidden)
}

// median returns the median of one or more finite numbers.
func median(values []plan.Value) plan.Value {
	sorted := slices.Clone(values)
	slices.SortFunc(sorted, func(a, b plan.Value) int { return a.Rat.Cmp(b.Rat) })
	middle := sorted[len(sorted)/2]
	sum := new(big.Rat).Add(middle.Rat, sorted[(len(sorted)-1)/2].Rat)
	middle.Rat = sum.Quo(sum, big.NewRat(2, 1))
	return middle
}
