package render

import (
	"io"
	"regexp"
	"strings"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/support/lists"
)

var numeric = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$|^-?(Inf|inf|Infinity|NaN|nan)$`)

// Sample writes rows as "text", "csv" or "json". Only text on a terminal is
// ever cut to fit, and not when it is verbose.
func Sample(w io.Writer, formatName string, rows *report.Sample, o Options) error {
	switch formatName {
	case "text":
		s := &screen{Options: o}
		s.cells("", sampleGrid(rows), o.Terminal && !o.Verbose)
		s.line(s.Paint(Faint, "("+format.Plural(int64(len(rows.Rows)), "row")+")"))
		_, err := io.WriteString(w, s.String())
		return err
	case "csv":
		return writeCSV(w, rows, o)
	case "json":
		return JSON(w, report.Sample{Columns: list(rows.Columns), Rows: list(rows.Rows)})
	}
	return unknownFormat(formatName, "text", "csv", "json")
}

func sampleGrid(rows *report.Sample) grid {
	g := grid{data: true}
	for _, name := range rows.Columns {
		g.columns = append(g.columns, column{name: name, right: true})
	}
	for _, row := range rows.Rows {
		cells := make([]cell, len(g.columns))
		for i, value := range row[:min(len(row), len(cells))] {
			cells[i].text = view.Cell(value)
			if value == nil {
				cells[i].tone = Faint
			} else if !numeric.MatchString(*value) {
				g.columns[i].right = false
			}
		}
		g.rows = append(g.rows, cells)
	}
	return g
}

func writeCSV(w io.Writer, rows *report.Sample, o Options) error {
	var out strings.Builder
	for _, row := range append([][]*string{pointers(rows.Columns)}, rows.Rows...) {
		writeCSVLine(&out, row, o)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func pointers(texts []string) []*string {
	return lists.Map(texts, func(text string) *string { return &text })
}

// writeCSVLine doesn't use encoding/csv, which writes null and the empty string alike.
func writeCSVLine(out *strings.Builder, row []*string, o Options) {
	for i, value := range row {
		if i > 0 {
			out.WriteByte(',')
		}
		if value != nil {
			out.WriteString(csvField(*value, o.Terminal))
		}
	}
	out.WriteByte('\n')
}

func csvField(text string, terminal bool) string {
	if terminal {
		text = Clean(text)
	}
	// A spreadsheet would run such a cell as a formula; an apostrophe keeps it text.
	if start := strings.TrimLeft(text, " \t\r\n"); strings.IndexAny(start, "=+-@") == 0 && !numeric.MatchString(text) {
		text = "'" + text
	}
	if text == "" || strings.ContainsAny(text, "\",;\t\r\n") {
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return text
}
