package render

import (
	"io"
	"slices"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
)

// Diff writes a page of a diff as text.
func Diff(w io.Writer, d *report.Diff, o Options) error {
	s := &screen{Options: o}
	s.notes(view.DiffNotes(d))
	if len(d.Tables) == 0 {
		s.line("No row differs from main.")
	}
	for i := range d.Tables {
		if i > 0 {
			s.line()
		}
		s.tableDiff(d, &d.Tables[i])
	}
	for _, name := range d.ChangedTables {
		shown := slices.ContainsFunc(d.Tables, func(t report.TableDiff) bool { return t.Name == name })
		if notes := view.SchemaNotes(d, name); !shown && len(notes) > 0 {
			s.line()
			s.line(s.Paint(Strong, name), ":")
			s.notes(notes)
		}
	}
	_, err := io.WriteString(w, s.String())
	return err
}

func (s *screen) notes(notes []string) {
	for _, note := range notes {
		s.wrap(gap+s.Paint(Faint, "Note:")+" ", cell{text: note})
	}
}

func (s *screen) tableDiff(d *report.Diff, t *report.TableDiff) {
	s.line(s.Paint(Strong, t.Name), ": ", view.DiffTotals(t))
	for _, c := range view.ColumnCounts(t) {
		s.line(gap, Clean(c.Column), " differs in ", format.Plural(c.Rows, "row"))
	}
	s.notes(slices.Concat(view.SchemaNotes(d, t.Name), view.PairingNotes(t)))
	grids := map[string]grid{report.Deleted: sampleGrid(&t.Removed), report.Changed: changedGrid(t), report.Added: sampleGrid(&t.Added)}
	for _, kind := range report.DiffKinds {
		if t.Shown(kind) == 0 {
			continue
		}
		s.line()
		s.line(s.Paint(Strong, view.KindTitle(kind)))
		s.cells("", grids[kind], s.Terminal && !s.Verbose)
		s.line(s.Paint(Faint, "("+view.RowRange(d.Offset, t.Shown(kind), t.Count(kind))+")"))
	}
}

// changedGrid has each changed row's key, and the columns that differ in any of them.
func changedGrid(t *report.TableDiff) grid {
	rows := report.Sample{Columns: slices.Clone(t.Key)}
	places := view.DifferingColumns(t)
	for _, at := range places {
		rows.Columns = append(rows.Columns, t.Added.Columns[at])
	}
	for _, row := range t.ChangedRows {
		cells := slices.Clone(row.Key)
		for _, at := range places {
			if slices.Contains(row.Columns, t.Added.Columns[at]) {
				cells = append(cells, new(quotedIfEmpty(row.Before[at])+" → "+quotedIfEmpty(row.After[at])))
			} else {
				cells = append(cells, row.After[at])
			}
		}
		rows.Rows = append(rows.Rows, cells)
	}
	return sampleGrid(&rows)
}

func quotedIfEmpty(value *string) string {
	if value != nil && *value == "" {
		return `""`
	}
	return view.Cell(value)
}
