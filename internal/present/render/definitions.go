package render

import "github.com/wapgate/wapgate/internal/present/view"

func comparedGrid(kpis view.ComparedKPIs) grid {
	g := grid{title: kpis.Title, columns: []column{
		{name: "KPI"}, {name: "Other", right: true}, {name: "Today", right: true}, {name: "Difference", right: true}, {},
	}}
	for _, row := range kpis.Rows {
		tone := Caution
		if row.Remark == "" {
			tone = Faint
		}
		g.rows = append(g.rows, []cell{{text: row.Name}, {text: row.Other}, {text: row.Today}, {row.Difference, tone}, {row.Remark, tone}})
	}
	return g
}

func (s *screen) definitions(v *view.Report) {
	if c := v.Comparison; c != nil {
		for _, kpis := range c.Tables {
			s.section(comparedGrid(kpis))
		}
		s.changeList(c.Changes)
		if len(c.Notes) > 0 {
			s.line()
		}
		for _, note := range c.Notes {
			s.wrap(gap, cell{note, Faint})
		}
	}
	s.changeList(v.Definitions)
}

func (s *screen) changeList(list view.ChangeList) {
	if len(list.Lines) == 0 {
		return
	}
	s.line()
	s.wrap(gap, cell{list.Title, Strong})
	for _, line := range list.Lines {
		s.wrap(gap+s.Paint(Caution, "~")+" ", cell{text: line})
	}
	if list.More > 0 {
		s.wrap(gap, cell{leftOut(list.More, "change"), Faint})
	}
}

func (d *document) definitions(v *view.Report) {
	if c := v.Comparison; c != nil {
		for _, kpis := range c.Tables {
			d.grid("", comparedGrid(kpis))
		}
		d.changeList(c.Changes)
		for _, note := range c.Notes {
			d.block("Note: %s", escape(note))
		}
	}
	d.changeList(v.Definitions)
}

func (d *document) changeList(list view.ChangeList) {
	if len(list.Lines) == 0 {
		return
	}
	d.block("#### %s", escape(list.Title))
	for _, line := range list.Lines {
		d.WriteString("- " + escape(line) + "\n")
	}
	d.WriteString("\n")
	if list.More > 0 {
		d.block("%s", escape(leftOut(list.More, "change")))
	}
}
