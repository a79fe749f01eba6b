package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
)

// A grid is a table before any format has escaped or laid it out. Text and
// Markdown draw the same grids, so they can't come to say different things.
type grid struct {
	title   string
	columns []column
	rows    [][]cell
	// data marks rows of a table, whose long cells may be cut.
	data bool
	// foot says what was left out.
	foot string
}

type column struct {
	name  string
	right bool
	// optional columns come last, and are dropped when the screen is narrow.
	optional bool
}

type cell struct {
	text string
	tone Tone
}

func tablesGrid(v *view.Report) grid {
	g := grid{columns: []column{
		{name: "Table"}, {name: "Rows added", right: true}, {name: "Rows removed", right: true},
		{name: "Files", right: true}, {},
	}}
	anyChanged := v.Rows().Changed > 0
	if anyChanged {
		g.columns = slices.Replace(g.columns, 2, 3, column{name: "Changed", right: true}, column{name: "Deleted", right: true})
	}
	for _, t := range v.Changed {
		rows := view.RowsOf(t)
		removed, remark := cell{text: format.Count(rows.Deleted)}, cell{}
		if rows.Deleted > 0 {
			removed.tone = Caution
		}
		switch {
		case !t.FastForward:
			remark = cell{"main has moved", Caution}
		case t.BaseSnapshot == nil:
			remark = cell{"first load", Faint}
		}
		files := fmt.Sprintf("+%s -%s", format.Count(int64(t.FilesAdded)), format.Count(int64(t.FilesRemoved)))
		row := []cell{{text: t.Name}, {text: format.Count(rows.Added)}}
		if anyChanged && rows.Paired {
			row = append(row, cell{text: format.Count(rows.Changed)})
		} else if anyChanged {
			row = append(row, cell{"no key", Faint})
		}
		g.rows = append(g.rows, append(row, removed, cell{files, Faint}, remark))
	}
	return g
}

// marks say in a word what the colour says, for readers who have none.
var marks = map[report.Standing]cell{
	report.Exempt: {"n/a", Plain}, report.Inside: {"ok", Good}, report.Near: {"near", Caution}, report.Past: {"PAST", Bad},
}

// moveGrid lays out rows that set the branch against production, or against something else.
func moveGrid(first, against string, rows []view.Row) grid {
	g := grid{columns: []column{
		{name: first}, {name: against, right: true}, {name: "Branch", right: true},
		{name: "Variance", right: true}, {name: "Limit", right: true}, {},
	}}
	markWidth := 0 // Marks are padded, so that the limits before them line up.
	for _, row := range rows {
		markWidth = max(markWidth, len(marks[row.Move.Standing].text))
	}
	for _, row := range rows {
		mark := marks[row.Move.Standing]
		variance, limit, remark := cell{row.Variance(), mark.tone}, cell{}, cell{row.Direction, Faint}
		if !row.Moved() && !row.Past() {
			variance.tone = Faint
		}
		if row.Limited() {
			limit = cell{fmt.Sprintf("%s %-*s", row.LimitText(""), markWidth, mark.text), mark.tone}
		}
		if row.Restated {
			remark = cell{"restated", Caution}
		}
		if excuse := row.Excuse(); excuse != "" {
			remark.text = strings.TrimPrefix(remark.text+", "+excuse, ", ")
		}
		g.rows = append(g.rows, []cell{{text: row.Name}, {text: row.Baseline()}, {text: row.Branch()}, variance, limit, remark})
	}
	return g
}

// matrixGrid is the three-way matrix: production, branch and variance.
func matrixGrid(v *view.Report) grid {
	g := moveGrid("KPI", "Production", v.Matrix)
	g.columns[len(g.columns)-1].optional = true
	return g
}

// detailGrids break each KPI down: its segments, its periods and what drove it.
func detailGrids(v *view.Report) []grid {
	var grids []grid
	add := func(title, first, against string, list view.List, noun string) {
		g := moveGrid(first, against, list.Rows)
		g.title, g.foot = title, leftOut(list.More, noun)
		grids = append(grids, g)
	}
	for _, k := range v.KPIs {
		for _, segments := range k.Segments {
			add(k.Name+" by "+segments.By, "Segment", segments.Rows[0].Against(), segments, "changed segment")
		}
		if slices.ContainsFunc(k.Medians.Rows, view.Row.Learned) {
			add(k.Name+" against its history", "Period", "Usual", k.Medians, "period")
		} else {
			add(k.Name+" against its trailing median", "Period", "Median", k.Medians, "period")
		}
		add(k.Name+" by period", "Period", "Production", k.Changes, "earlier period")
		if k.DrivingRows != nil {
			rows := sampleGrid(k.DrivingRows)
			rows.title = "Rows that moved " + k.Name + " most"
			grids = append(grids, rows)
		}
	}
	return slices.DeleteFunc(grids, func(g grid) bool { return len(g.rows) == 0 })
}

// setAsideGrids count the rows that were set aside, and give what they would have added to the KPIs.
func setAsideGrids(v *view.Report) (grids []grid) {
	add := func(title, first, second string, figures []view.Figure) {
		g := grid{title: title, columns: []column{{name: first}, {name: second, right: true}}}
		for _, f := range figures {
			g.rows = append(g.rows, []cell{{text: f.Name}, {text: f.Text}})
		}
		grids = append(grids, g)
	}
	for _, aside := range v.SetAside {
		add(aside.Sentence, "Failed check", "Rows", aside.Reasons)
	}
	add("What the rows set aside would have added", "KPI", "Amount", v.Forgone)
	return grids
}

func downstreamGrid(v *view.Report) grid {
	g := grid{columns: []column{{name: "Downstream"}, {name: "Owner"}, {name: "Reads"}, {}}}
	for _, c := range v.Downstream {
		remark := cell{}
		if c.Critical {
			remark = cell{"critical", Caution}
		}
		g.rows = append(g.rows, []cell{{text: c.Name}, {text: c.Owner}, {text: strings.Join(c.Tables, ", ")}, remark})
	}
	return g
}

// pastLimit reports whether any of the grid's figures is past its limit.
func (g grid) pastLimit() bool {
	return slices.ContainsFunc(slices.Concat(g.rows...), func(c cell) bool { return c.tone == Bad })
}

// trimmed drops the columns in which no row has anything.
func (g grid) trimmed() grid {
	if g.data {
		return g
	}
	out := grid{title: g.title, foot: g.foot, rows: make([][]cell, len(g.rows))}
	for c, col := range g.columns {
		if !slices.ContainsFunc(g.rows, func(row []cell) bool { return row[c].text != "" }) {
			continue
		}
		out.columns = append(out.columns, col)
		for i, row := range g.rows {
			out.rows[i] = append(out.rows[i], row[c])
		}
	}
	return out
}
