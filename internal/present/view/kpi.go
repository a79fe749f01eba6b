package view

import (
	"cmp"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
)

// KPI is the Row of a KPI's total, and what lies behind it.
type KPI struct {
	Row
	// Key is its name in the config, by which findings know it.
	Key string
	// Segments has a list for each `by` expression, with the worst moves first.
	Segments []List
	// History has all the periods, oldest first. Medians picks from them those that are
	// set against their trailing median, and Changes the others that changed.
	History          []Period
	Medians, Changes List
	// PeriodRise and PeriodFall are the periods' limits in percent, if they have such.
	PeriodRise, PeriodFall *string
	DrivingRows            *report.Sample
	// AnyPast reports that one of these moves is past its limit.
	AnyPast bool
}

// Period is a period's move and, if it was set against its trailing median, that one.
type Period struct {
	Row
	VsMedian *Row
}

// List is the rows that are worth showing. More counts those that are left out.
type List struct {
	By   string
	Rows []Row
	More int
}

func (v *Report) addKPI(k report.KPI, depth Depth) {
	kpi := KPI{Row: newRow(k, cmp.Or(k.Title, k.Name), k.Move, k.MaxChange), Key: k.Name}
	kpi.PeriodRise, kpi.PeriodFall = cmp.Or(k.MaxPeriodRise, k.MaxPeriodChange), cmp.Or(k.MaxPeriodFall, k.MaxPeriodChange)
	kpi.LowerIsBetter = k.Better == "lower"
	kpi.Direction = direction(kpi.Row)
	matrix := List{Rows: []Row{kpi.Row}}
	if v.redefines(k.Name) {
		matrix.Rows[0].Name += " (redefined)"
	}
	if d := k.Drift; d != nil && worthALook(d.Standing) {
		matrix.Rows = append(matrix.Rows, newRow(k, kpi.Name+", drift", report.Move{DeltaPct: &d.Pct, Standing: d.Standing}, &d.MaxChange))
	}
	if k.Drivers != nil {
		kpi.DrivingRows = k.Drivers.Rows
	}
	kpi.Segments = segmentLists(k, k.Segments, "", depth)
	for _, p := range k.Periods {
		// Every segment differs from its usual figure, so only those at their limit say something.
		segments := slices.DeleteFunc(slices.Clone(p.Segments), func(s report.Segment) bool { return depth != Verbose && !worthALook(s.Standing) })
		kpi.Segments = append(kpi.Segments, segmentLists(k, segments, p.Start, depth)...)
	}
	kpi.addPeriods(k, depth)
	kpi.AnyPast = slices.ContainsFunc(append([]List{matrix, kpi.Medians, kpi.Changes}, kpi.Segments...), List.anyPast)
	v.KPIs, v.Matrix = append(v.KPIs, kpi), append(v.Matrix, matrix.Rows...)
}

func worthALook(s report.Standing) bool { return s == report.Near || s == report.Past }

// direction calls a move better or worse, unless it is under half a percent.
func direction(row Row) string {
	sign := amount(row.Move.Delta).Sign()
	switch {
	case sign == 0, row.Move.DeltaPct != nil && amount(row.Move.DeltaPct).Abs().LessThan(decimal.New(5, -1)):
		return ""
	case (sign < 0) == row.LowerIsBetter:
		return "better"
	}
	return "worse"
}

// segmentLists has a list for each `by` expression. The segments are those of a period, or else of the total.
func segmentLists(k report.KPI, segments []report.Segment, period string, depth Depth) (lists []List) {
	var order []string
	rows := map[string][]Row{}
	for _, s := range segments {
		if !slices.Contains(order, s.By) {
			order = append(order, s.By)
		}
		row := newRow(k, Cell(s.Value), s.Move, k.MaxSegmentChange)
		row.inPeriod = period != ""
		if depth == Verbose || row.Moved() {
			rows[s.By] = append(rows[s.By], row)
		}
	}
	for _, by := range order {
		slices.SortStableFunc(rows[by], worstAndLargestFirst)
		if list := shorten(rows[by], depth); len(list.Rows) > 0 {
			list.By = by
			if period != "" {
				list.By += " in " + period
			}
			lists = append(lists, list)
		}
	}
	return lists
}

func worstAndLargestFirst(a, b Row) int {
	switch {
	case a.Past() == b.Past():
		return b.size.Cmp(a.size)
	case a.Past():
		return -1
	}
	return 1
}

func (v *KPI) addPeriods(k report.KPI, depth Depth) {
	var medians, changes []Row
	for _, p := range slices.Backward(k.Periods) {
		period := Period{Row: newRow(k, p.Start, p.Move, k.MaxPeriodChange)}
		period.Restated = p.Restated
		if !worthALook(p.Standing) && !p.UnderMinChange {
			period.Limit, period.Move.Limit, period.Move.Standing = nil, nil, ""
		}
		if p.MedianWithheld {
			p.Median = new(format.Withheld)
		}
		if p.Median != nil {
			against := report.Move{Baseline: p.Median, Branch: period.Move.Branch, DeltaPct: p.VsMedianPct, Standing: p.VsMedianStanding}
			against.Limit, against.UnderMinChange = p.VsMedianLimit, p.VsMedianUnderMinChange
			period.VsMedian = new(newRow(k, p.Start, against, k.MaxPeriodChange))
			period.VsMedian.inPeriod = true
			medians = append(medians, *period.VsMedian)
		}
		if depth == Verbose || p.Restated || p.Median == nil && period.Moved() {
			changes = append(changes, period.Row)
		}
		v.History = append(v.History, period)
	}
	// The newest periods are kept, and then all are shown from the oldest.
	v.Medians, v.Changes = shorten(medians, depth), shorten(changes, depth)
	slices.Reverse(v.Medians.Rows)
	slices.Reverse(v.Changes.Rows)
	slices.Reverse(v.History)
}

// shorten keeps the first few rows, and more of those that are past a limit. A new one that is past its limit is always kept.
func shorten(rows []Row, depth Depth) (list List) {
	for _, row := range rows {
		kept := len(list.Rows)
		if depth == Verbose || kept < few || row.Past() && (depth == Full || kept < many || row.isNew()) {
			list.Rows = append(list.Rows, row)
		} else {
			list.More++
		}
	}
	return list
}

func (l List) anyPast() bool { return slices.ContainsFunc(l.Rows, Row.Past) }
