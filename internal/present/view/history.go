package view

import (
	"cmp"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// History is a KPI across publishes, put into words and placed on a scale.
type History struct {
	Name, Title string
	// Steps are oldest first. The Chart has a Point for each, and is nil if there are none.
	Steps []Step
	Chart *Chart
	// Remarks explain the figures that are missing.
	Remarks []string
}

// Step is a KPI at one block.
type Step struct {
	ledger.KPIPoint
	// Figure is in the KPI's units, or says why there is none.
	Figure, Change string
	Notes          []string
	// Gap reports that there is no number to draw. The step's Point then means nothing.
	Gap bool
}

// HistoryOf works out what is shown of a KPI's history.
func HistoryOf(from ledger.KPIHistory) History {
	h := History{Name: from.Name, Title: cmp.Or(from.Title, from.Name), Remarks: historyRemarks(from)}
	var drawn []report.ChartPoint
	var units ledger.KPIPoint
	for _, p := range from.Points {
		step := stepOf(p)
		value, finite := Number(p.Value)
		step.Gap = !finite
		if finite {
			drawn, units = append(drawn, report.ChartPoint{Value: value, Low: value, High: value}), p
		}
		h.Steps = append(h.Steps, step)
	}
	if len(h.Steps) > 0 {
		h.Chart = historyChart(h.Steps, drawn, units)
	}
	return h
}

func historyRemarks(h ledger.KPIHistory) (remarks []string) {
	has := func(state ledger.FigureState) bool {
		return slices.ContainsFunc(h.Points, func(p ledger.KPIPoint) bool { return p.State == state })
	}
	if has(ledger.Erased) {
		remarks = append(remarks, "An erased figure could have been one person's value, or was in a report of which nothing was kept.")
	}
	if has(ledger.Withheld) {
		remarks = append(remarks, "A withheld figure could give restricted data away.")
	}
	if slices.ContainsFunc(h.Points, func(p ledger.KPIPoint) bool { return p.Redefined }) {
		remarks = append(remarks, "Figures from before a redefinition can't be compared with later ones. Each change is under one definition.")
	}
	if h.Unmeasured > 0 {
		remarks = append(remarks, format.Plural(int64(h.Unmeasured), "block")+" changed its tables while this KPI was not being measured on them.")
	}
	return remarks
}

// historyChart draws the steps that are no gaps, with an axis in the units of one of them.
func historyChart(steps []Step, drawn []report.ChartPoint, units ledger.KPIPoint) *Chart {
	if len(drawn) == 0 {
		return &Chart{Points: make([]Point, len(steps))}
	}
	s := scaleOf(drawn)
	digits := figuresOf(&report.Chart{Points: drawn}, s)
	figure := func(v float64) string {
		return format.Figure(units.Format, units.Currency, new(strings.ReplaceAll(digits(v), ",", "")))
	}
	c := &Chart{Top: figure(s.top), Bottom: figure(s.bottom)}
	for _, step := range steps {
		if step.Gap {
			c.Points = append(c.Points, Point{})
		} else {
			c.add(drawn[0], s, figure)
			drawn = drawn[1:]
		}
	}
	return c
}

func stepOf(p ledger.KPIPoint) Step {
	s := Step{KPIPoint: p, Figure: format.Figure(p.Format, p.Currency, p.Value)}
	if p.State != ledger.Measured {
		s.Figure = string(p.State)
	}
	switch absolute, relative := format.Absolute(p.Format, p.Currency, p.Delta), format.Relative(p.DeltaPct, nil); {
	case p.Delta != nil && p.DeltaPct != nil:
		s.Change = absolute + " (" + relative + ")"
	case p.Delta != nil:
		s.Change = absolute
	case p.DeltaPct != nil:
		s.Change = relative
	}
	block := &ledger.Block{Kind: p.Kind, Undoes: p.Undoes, Erasure: p.Erasure, Unlanded: p.Unlanded}
	if p.Redefined {
		s.Notes = append(s.Notes, "Redefined")
	}
	if p.Kind == ledger.Rollback {
		s.Notes = append(s.Notes, BlockTitle(block))
	}
	for _, mark := range MarksOf(block, p.UndoneBy) {
		if mark.Kind == "partial" {
			mark.Text += ", so main may never have had this figure"
		}
		s.Notes = append(s.Notes, mark.Text)
	}
	return s
}
