package render

import (
	"io"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/report"
)

// DiffCSV writes the batches of one table's diff as CSV. Each line says what it is: a row that is
// deleted or added, or a changed row before and then after, with the names of its changed columns.
type DiffCSV struct {
	To      io.Writer
	Options Options
	begun   bool
}

// Write writes a batch, and before the first the header.
func (c *DiffCSV) Write(d *report.Diff) error {
	var t report.TableDiff
	if len(d.Tables) > 0 {
		t = d.Tables[0]
	}
	var out strings.Builder
	line := func(change string, changed *string, cells []*string) {
		writeCSVLine(&out, append([]*string{&change, changed}, cells...), c.Options)
	}
	if columns := t.Added.Columns; !c.begun {
		line(apart("change", columns), new(apart("changed_columns", columns)), pointers(columns))
		c.begun = true
	}
	for _, row := range t.Removed.Rows {
		line(report.Deleted, nil, row)
	}
	for _, row := range t.ChangedRows {
		changed := strings.Join(row.Columns, ", ")
		line("before", &changed, row.Before)
		line("after", &changed, row.After)
	}
	for _, row := range t.Added.Rows {
		line(report.Added, nil, row)
	}
	_, err := io.WriteString(c.To, out.String())
	return err
}

// Begun reports whether anything has been written.
func (c *DiffCSV) Begun() bool { return c.begun }

// Abandon ends a file that has begun with a line that says it is not whole.
func (c *DiffCSV) Abandon() {
	if c.begun {
		_, _ = io.WriteString(c.To, "error,This file is incomplete: not all of its rows could be read.\n") // The first error is the one to report.
	}
}

// apart puts underscores before a name until no column has it.
func apart(name string, columns []string) string {
	for slices.ContainsFunc(columns, func(column string) bool { return strings.EqualFold(column, name) }) {
		name = "_" + name
	}
	return name
}
