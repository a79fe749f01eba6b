package page

import (
	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
)

// ChangesOf is the address of a table's changed rows. It is "" in a file, and once main holds the change.
func (r review) ChangesOf(table string) string {
	if !r.Live || r.Block != nil {
		return ""
	}
	return view.ChangesPath(r.Branch, table)
}

type tableRows struct {
	Table, Path string
	Counts      view.RowCounts
}

// TableRows is what the review says of one table's rows.
func (r review) TableRows(t report.Table) tableRows {
	return tableRows{Table: t.Name, Path: r.ChangesOf(t.Name), Counts: view.RowsOf(t)}
}
