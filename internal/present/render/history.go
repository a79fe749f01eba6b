package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// History writes a KPI's figures across publishes as "text", "csv" or "json".
func History(w io.Writer, formatName string, h ledger.KPIHistory, o Options) error {
	switch formatName {
	case "text":
		s := &screen{Options: o}
		s.history(view.HistoryOf(h))
		_, err := io.WriteString(w, s.String())
		return err
	case "csv":
		return writeCSV(w, historyRows(view.HistoryOf(h)), o)
	case "json":
		return JSON(w, h)
	}
	return unknownFormat(formatName, "text", "csv", "json")
}

func (s *screen) history(h view.History) {
	if len(h.Steps) == 0 {
		s.wrap("", cell{text: "No published figure of " + h.Title + " was found."})
	} else {
		g := grid{columns: []column{{name: "BLOCK"}, {name: "TIME"}, {name: "BRANCH"}, {name: "FIGURE", right: true}, {name: "CHANGE", right: true}, {name: "NOTES"}}, data: true}
		for _, step := range h.Steps {
			g.rows = append(g.rows, []cell{
				{text: fmt.Sprint(step.Block)}, {text: view.Moment(step.Time)}, {text: cmp.Or(step.Branch, "-")},
				{text: step.Figure}, {text: cmp.Or(step.Change, "-")}, {text: cmp.Or(strings.Join(step.Notes, ". "), "-")},
			})
		}
		s.cells("", g, false)
		s.line()
		s.historyLine(h)
	}
	for _, remark := range h.Remarks {
		s.wrap("", cell{remark, Faint})
	}
}

// historyLine draws the last steps in one line.
func (s *screen) historyLine(h view.History) {
	const most, gap, redefined = 60, '·', '|'
	first := max(len(h.Steps)-most, 0)
	var line []rune
	for i, step := range h.Steps[first:] {
		if step.Redefined {
			line = append(line, redefined)
		}
		if step.Gap {
			line = append(line, gap)
		} else {
			line = append(line, sparkBar(h.Chart.Points[first+i]))
		}
	}
	legend := fmt.Sprintf("Blocks %d to %d.", h.Steps[first].Block, h.Steps[len(h.Steps)-1].Block)
	if h.Chart.Top != h.Chart.Bottom {
		legend += fmt.Sprintf(" The bars run from %s to %s.", h.Chart.Bottom, h.Chart.Top)
	}
	if strings.ContainsAny(string(line), "↓↑") {
		legend += " An arrow is off that scale."
	}
	if slices.Contains(line, gap) {
		legend += " A dot has no figure."
	}
	if slices.Contains(line, redefined) {
		legend += " A | marks a redefinition."
	}
	s.line(s.Paint(Strong, Clean(h.Title)), "  ", string(line))
	s.wrap("", cell{legend, Faint})
}

func historyRows(h view.History) *report.Sample {
	rows := &report.Sample{Columns: []string{"block", "time", "kind", "branch", "state", "value", "delta", "delta_pct", "notes"}}
	for _, step := range h.Steps {
		rows.Rows = append(rows.Rows, []*string{
			new(fmt.Sprint(step.Block)), new(step.Time.UTC().Format(time.RFC3339)), new(string(step.Kind)), &step.Branch,
			new(string(step.State)), step.Value, step.Delta, step.DeltaPct, new(strings.Join(step.Notes, ". ")),
		})
	}
	return rows
}
