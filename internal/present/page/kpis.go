package page

import (
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

type kpiCharts struct {
	Charts []kpiChart
	// Alone marks the page of one KPI. Next leads to its older figures, or else to more KPIs.
	Alone        bool
	Next, Newest string
}

func (k kpiCharts) Pager() Pager {
	if !k.Alone {
		return Pager{Label: "More KPIs", Next: k.Next, NextText: "More KPIs"}
	}
	chart := k.Charts[0]
	p := olderPager("figures", k.Next, k.Newest, false)
	if chart.StoppedEarly {
		p.NextText = "Search older blocks"
	}
	if len(chart.Steps) > 0 {
		p.End = "No older figure was found."
	}
	return p
}

// kpiChart is a KPI across publishes, as a line of dots.
type kpiChart struct {
	view.History
	ledger.Rest
	Path string
	Plot plot
	// Dots are oldest first, and Rows newest first.
	Dots, Rows []kpiDot
	// Legend has the classes of its dots.
	Legend map[string]bool
}

type kpiDot struct {
	view.Step
	At dot
	// Class is "plain", "rollback", "undone", "partial", or "gap" if there is no figure.
	Class string
	// Joined reports that a line leads here from the dot before.
	Joined bool
}

// KPIs is a chart for each of some KPIs. next is the address of more of them, if there are more.
func (f Frame) KPIs(histories []ledger.KPIHistory, next string) Document {
	return f.kpiDocument("KPIs", kpiCharts{Charts: lists.Map(histories, newKPIChart), Next: next})
}

// KPI is one KPI's chart and figures, with the addresses of its older and newest ones, if there are such.
func (f Frame) KPI(history ledger.KPIHistory, older, newest string) Document {
	chart := newKPIChart(history)
	return f.kpiDocument(chart.Title, kpiCharts{Charts: []kpiChart{chart}, Alone: true, Next: older, Newest: newest})
}

func (f Frame) kpiDocument(title string, body kpiCharts) Document {
	return Document{template: "kpis", Title: title, Section: kpisSection, Styles: []string{"history.css"}, Frame: &f, Body: body}
}

func newKPIChart(from ledger.KPIHistory) kpiChart {
	c := kpiChart{History: view.HistoryOf(from), Rest: from.Rest, Path: view.KPIPath(from.Name), Legend: map[string]bool{}}
	if c.Chart == nil {
		return c
	}
	c.Plot = newPlot(c.Chart)
	if c.Chart.Top == c.Chart.Bottom {
		c.Plot.Ticks = []tick{{percent(50), c.Chart.Top}}
	}
	for i, step := range c.Steps {
		d := kpiDot{Step: step, At: c.Plot.Dots[i], Class: dotClass(step), Joined: i > 0 && !step.Gap && !c.Steps[i-1].Gap && !step.Redefined}
		c.Legend["redefined"] = c.Legend["redefined"] || step.Redefined
		c.Dots, c.Legend[d.Class] = append(c.Dots, d), true
	}
	c.Rows = slices.Clone(c.Dots)
	slices.Reverse(c.Rows)
	return c
}

func dotClass(step view.Step) string {
	switch {
	case step.Gap:
		return "gap"
	case step.Kind == ledger.Rollback:
		return "rollback"
	case ledger.Undone(step.UndoneBy) > 0:
		return "undone"
	case len(step.Unlanded) > 0:
		return "partial"
	}
	return "plain"
}

// GapWords says why some steps have no dot.
func (c kpiChart) GapWords() string {
	var words []string
	for _, step := range c.Steps {
		word := string(step.State)
		if step.State == ledger.Measured {
			word = "no number"
		}
		if step.Gap && !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return strings.Join(words, " or ")
}
