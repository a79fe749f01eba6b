package page

import (
	"math"
	"strings"

	"github.com/wapgate/wapgate/internal/present/view"
)

// trend is a KPI's periods as columns. Positions are percent of the chart.
type trend struct {
	Columns     []column
	First, Last string
	// Median is the height of the newest period's trailing median, and Band the range that its limit allows.
	Median, MedianName string
	Band               *span
	Caption            string
	// Past and Was report that some column is past its limit, or has a Was.
	Past, Was bool
}

type span struct{ Y, Height string }

// spanOf covers what lies between two heights.
func spanOf(a, b float64) span { return span{percent(min(a, b)), percent(math.Abs(a - b))} }

type column struct {
	view.Period
	span
	X, Width string
	// Class is "same", "changed" or "past".
	Class string
	// Was is the height of production's figure, if the branch changes it.
	Was         string
	Start, Note string
}

func newTrend(k view.KPI) *trend {
	if len(k.History) < 2 {
		return nil
	}
	low, high := 0.0, 0.0
	var median float64
	var judged *view.Row
	include := func(v float64) { low, high = min(low, v), max(high, v) }
	for _, p := range k.History {
		for _, figure := range []*string{p.Move.Baseline, p.Move.Branch} {
			v, _ := view.Number(figure)
			include(v)
		}
		if p.VsMedian == nil {
			continue
		}
		if v, ok := view.Number(p.VsMedian.Move.Baseline); ok {
			median, judged = v, p.VsMedian
		}
	}
	least, most := allowedRange(k, judged, median)
	include(median)
	for _, end := range []float64{least, most} {
		if !math.IsInf(end, 0) {
			include(end)
		}
	}
	if high == low {
		high = 1
	}
	y := func(v float64) float64 { return 2 + 96*(high-v)/(high-low) }
	between := func(a, b float64) span { return spanOf(y(a), y(b)) }

	t := &trend{First: periodName(k.History[0]), Last: periodName(k.History[len(k.History)-1])}
	slot := 100 / float64(len(k.History))
	for i, p := range k.History {
		v, _ := view.Number(p.Move.Branch)
		c := column{Period: p, Start: periodName(p), Class: "same", span: between(v, 0)}
		c.X, c.Width = percent((float64(i)+0.14)*slot), percent(0.72*slot)
		if p.Moved() {
			c.Class = "changed"
			if was, ok := view.Number(p.Move.Baseline); ok {
				c.Was, t.Was = percent(y(was)), true
			}
		}
		if p.Restated {
			c.Note = "restated"
		}
		if p.Past() {
			c.Note = "restated by " + p.Variance()
		}
		if p.VsMedian != nil {
			c.Note = "against the " + medianName(p.VsMedian) + " of " + p.VsMedian.Baseline()
			if p.VsMedian.Learned() {
				c.Note += ", where the limit is " + p.VsMedian.LimitText("±")
			}
			if p.VsMedian.Move.DeltaPct != nil {
				c.Note = p.VsMedian.Relative() + " " + c.Note
			}
		}
		past := p.Past() || p.VsMedian != nil && p.VsMedian.Past()
		if past {
			c.Class, t.Past = "past", true
		}
		if past || p.VsMedian != nil && !t.Past {
			t.Caption = c.Start + " is " + c.Branch() + ": " + c.Note + "."
		}
		t.Columns = append(t.Columns, c)
	}
	if judged != nil {
		t.Median, t.MedianName = percent(y(median)), medianName(judged)
		if !math.IsInf(least, 0) || !math.IsInf(most, 0) {
			t.Band = new(between(max(least, low), min(most, high)))
		}
	}
	return t
}

func medianName(row *view.Row) string {
	if row.Learned() {
		return "usual figure"
	}
	return "trailing median"
}

// allowedRange returns the figures that pass in the period that was judged, if one was. An open end is infinite.
func allowedRange(k view.KPI, judged *view.Row, median float64) (least, most float64) {
	end := func(learned, pct *string, sign float64) float64 {
		if limit, ok := view.Number(pct); ok {
			return median + sign*math.Abs(median)*limit/100
		}
		if figure, ok := view.Number(learned); ok {
			return figure
		}
		return math.Inf(int(sign))
	}
	var low, high *string
	if judged != nil && judged.Learned() {
		low, high = judged.Move.Limit.Low, judged.Move.Limit.High
	}
	return end(low, k.PeriodFall, -1), end(high, k.PeriodRise, 1)
}

// periodName drops the time from a period that starts at midnight.
func periodName(p view.Period) string {
	name, _, _ := strings.Cut(p.Name, " 00:00:00")
	return name
}
