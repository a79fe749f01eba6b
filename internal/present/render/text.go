package render

import (
	"io"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
)

// asText puts the verdict last, where the eye lands in a terminal.
func asText(v *view.Report, o Options) string {
	s := &screen{Options: o}
	s.line(s.Paint(Strong, v.Branch), s.Paint(Faint, " → main"), s.Paint(Faint, byline(v)))
	s.section(tablesGrid(v))
	s.section(matrixGrid(v))
	s.definitions(v)
	for _, g := range slices.Concat(setAsideGrids(v), detailGrids(v)) {
		s.section(g)
	}
	s.section(downstreamGrid(v))
	s.gates(v.Gates)
	s.asides(v)
	s.verdict(v)
	return s.String()
}

// Summary writes the short form of the text: the findings and the verdict.
func Summary(w io.Writer, r *report.Report, o Options) error {
	s, v := &screen{Options: o}, o.view(r)
	s.changeList(v.Definitions)
	s.gates(slices.DeleteFunc(v.Gates, func(g view.Gate) bool { return len(g.Findings) == 0 }))
	s.line()
	_, err := io.WriteString(w, s.String()+o.outcome(v))
	return err
}

func (s *screen) section(g grid) {
	if len(g.rows) == 0 {
		return
	}
	s.line()
	if g.title != "" {
		s.wrap(gap, cell{g.title, Strong})
	}
	if g.data {
		s.cells(gap, g, !s.Verbose)
	} else {
		s.figures(gap, g)
	}
}

func (s *screen) gates(gates []view.Gate) {
	nameWidth := 0
	for _, g := range gates {
		nameWidth = max(nameWidth, len(g.Name))
	}
	apart := true
	for _, g := range gates {
		if apart {
			s.line()
		}
		l := lookOf(g.Status)
		padding := strings.Repeat(" ", nameWidth-len(g.Name))
		s.line(gap, s.Paint(l.tone, l.symbol), " ", s.Paint(Strong, g.Name), padding, gap, s.Paint(l.tone, l.word))
		for _, override := range g.Overrides {
			s.wrap("    ", cell{override, Faint})
		}
		for i, alike := range g.ByRemedy() {
			if i > 0 {
				s.line()
			}
			s.findings(alike)
		}
		if g.More > 0 {
			s.wrap("    ", cell{leftOut(g.More, "finding"), Faint})
		}
		apart = len(g.Findings) > 0
	}
}

// findings lists findings that share a remedy, and then gives it once.
func (s *screen) findings(alike []view.Finding) {
	const indent = "    "
	first := alike[0]
	l := lookOf(first.State)
	for _, f := range alike {
		s.wrap(indent+s.Paint(l.tone, l.symbol)+" ", cell{text: f.Message})
		if f.Chart != nil {
			s.chart(indent+gap+gap, f.Chart, l.tone)
		}
		if f.Sample != nil && len(f.Sample.Rows) > 0 {
			if f.Rule == view.RowsRemovedRule {
				s.wrap(indent+gap+gap, cell{f.SampleCaption(), Faint})
			}
			s.cells(indent+gap+gap, sampleGrid(f.Sample), !s.Verbose)
		}
		s.wrap(indent+gap, cell{f.Reference, Faint})
	}
	if first.NextStep != "" {
		s.wrap(indent+s.Paint(Strong, "Next:")+" ", cell{text: first.NextStep})
	}
	if first.Signatures != "" {
		s.wrap(indent, cell{first.Signatures, l.tone})
	}
}

func (s *screen) asides(v *view.Report) {
	notes := slices.Concat(v.Notes, v.Footnotes)
	if len(v.Approvals)+len(v.Warnings)+len(notes) > 0 {
		s.line()
	}
	for _, a := range v.Approvals {
		s.wrap(gap+"Signature: ", approvalLine(a))
	}
	for _, warning := range v.Warnings {
		s.wrap(gap+s.Paint(Caution, "Warning:")+" ", cell{text: warning})
	}
	for _, note := range notes {
		s.wrap(gap+s.Paint(Faint, "Note:")+" ", cell{note, Faint})
	}
}

func (s *screen) verdict(v *view.Report) {
	s.line()
	s.WriteString(s.outcome(v))
	if who := v.WhoMustSign(); who != "" {
		s.wrap("", cell{text: who})
	}
	if command := v.NextCommand(); command != "" {
		s.line("Next: ", s.Paint(Strong, command))
	}
	digest := v.Digest
	if !s.Verbose {
		digest = view.ShortDigest(digest)
	}
	s.wrap("", cell{cost(v) + " · " + digest, Faint})
}

// Verdict is the verdict in a few words, with the gates that gave it.
func (o Options) Verdict(r *report.Report) string {
	l := lookOf(r.Verdict)
	if r.Verdict == report.Pass {
		return o.Paint(l.tone, l.symbol+" "+l.word)
	}
	return o.Paint(l.tone, l.symbol+" "+l.word) + o.Paint(Faint, " ("+o.view(r).GatesAt(r.Verdict)+")")
}

// Outcome is the line that gives the verdict.
func (o Options) Outcome(r *report.Report) string { return o.outcome(o.view(r)) }

func (o Options) outcome(v *view.Report) string {
	return o.Headline(lookOf(v.Verdict).tone, strings.ToUpper(view.Label(v.State)), v.Sentence)
}
