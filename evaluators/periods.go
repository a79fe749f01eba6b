package evaluators

import (
	"slices"

	"github.com/wapgate/wapgate/internal/plan"
	"github.com/wapgate/wapgate/kpi"
)

// fewestPeriods is the least history that makes a median worth comparing with.
const fewestPeriods = 3

// period is a KPI's figure for one period.
type period struct {
	figure
	// closed reports that main already holds a later period.
	closed bool
	// vsMedian compares the trailing median with the period's figure on the branch.
	vsMedian *kpi.Move
}

func periodColumn(d *kpi.Definition) []string {
	if d.Period == nil {
		return nil
	}
	return []string{d.Period.Column}
}

// periodStart returns SQL for the start of a value's period, which sorts as text.
func periodStart(column, grain, timeZone string) string {
	if timeZone == "UTC" {
		// DuckDB's calendar arithmetic on zoned timestamps is many times slower.
		column = "make_timestamp(epoch_us(" + plan.Enclose(column) + "))"
	}
	as := "DATE"
	if grain == "hour" {
		as = "TIMESTAMP"
	}
	return "CAST(date_trunc(" + plan.Literal(grain) + ", " + plan.Enclose(column) + ") AS " + as + ")"
}

// periodsOf keeps the newest window of periods, and any older one that changed.
// A period that is still filling, or is new, is set against the ones before it.
func periodsOf(all []figure, window int, firstLoad bool) []period {
	all = slices.DeleteFunc(all, func(f figure) bool { return f.key == nil })
	newestOnMain := -1
	for i, f := range all {
		if !f.Base.Null() {
			newestOnMain = i
		}
	}
	var periods []period
	var history []plan.Value
	for i, f := range all {
		p := period{figure: f, closed: i < newestOnMain}
		changed := (f.Moved || f.arrived) && !firstLoad
		if changed && (!p.closed || f.Base.Null()) && len(history) >= min(fewestPeriods, window) {
			p.vsMedian = new(kpi.Compare(kpi.Median(history[max(0, len(history)-window):]), f.Head))
		}
		if i >= len(all)-window-1 || changed {
			periods = append(periods, p)
		}
		if f.Head.Rat != nil {
			history = append(history, f.Head)
		}
	}
	return periods
}
