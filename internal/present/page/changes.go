package page

import (
	"net/url"
	"slices"
	"strconv"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
)

// The page of changes shows this many rows of each kind, and this many characters of a cell.
const (
	ChangesPerPage = 25
	LongestCell    = 160
)

// manyCounts of the columns that differ are listed, and the rest are folded away.
const manyCounts = 12

// changes is the page of the rows that a branch changes in one table.
type changes struct {
	*report.Diff
	// Table is nil if the branch changes none.
	Table *report.TableDiff
	// Kind is the one kind of row that is shown, if any.
	Kind string
	// Moved reports that the reader asked for a page of rows that have since changed.
	Moved                      bool
	Notes                      []string
	ColumnCounts, FoldedCounts []view.ColumnCount
	Kinds                      []kindOfRows
}

// kindOfRows is a table's deleted, changed or added rows.
type kindOfRows struct {
	Name, Title, Range string
	Count              int64
	// First is the address of their first page.
	First string
	Pager Pager
	Grid  *rowGrid
}

// Changes is a page of a diff of at most one table. If kind is set, the diff holds only such rows.
func (f Frame) Changes(d *report.Diff, kind string, moved bool) Document {
	body := changes{Diff: d, Kind: kind, Moved: moved, Notes: view.DiffNotes(d)}
	doc := Document{template: "changes", Title: "What " + d.Branch + " changes", Section: inboxSection, Frame: &f, Styles: []string{"changes.css"}, Body: &body}
	if len(d.Tables) == 0 {
		return doc
	}
	t := &d.Tables[0]
	body.Table, body.Notes = t, slices.Concat(body.Notes, view.SchemaNotes(d, t.Name), view.PairingNotes(t))
	if t.Uncounted {
		doc.Scripts = []string{"changes.js"}
	} else {
		counts := view.ColumnCounts(t)
		shown := min(len(counts), manyCounts)
		body.ColumnCounts, body.FoldedCounts = counts[:shown], counts[shown:]
	}
	for _, name := range report.DiffKinds {
		if name != report.Changed || len(t.Key) > 0 {
			body.Kinds = append(body.Kinds, body.kindOfRows(name))
		}
	}
	return doc
}

func (c *changes) kindOfRows(kind string) kindOfRows {
	count, shown := c.Table.Count(kind), c.Table.Shown(kind)
	k := kindOfRows{
		Name: kind, Title: view.KindTitle(kind), Range: view.RowRange(c.Offset, shown, count), First: c.pagePath(kind, 1),
		Count: count, Pager: c.pagerOf(kind, count),
	}
	if shown > 0 {
		k.Grid = newRowGrid(c.Table, kind)
	}
	return k
}

func (c *changes) pagerOf(kind string, count int64) Pager {
	query := c.query()
	query.Set("kind", kind)
	p := Pager{
		Label: "Pages of " + kind + " rows", Jump: &url.URL{Path: "/changes", RawQuery: query.Encode()},
		Page: c.Offset/ChangesPerPage + 1, Pages: (count + ChangesPerPage - 1) / ChangesPerPage,
	}
	if p.Page > 1 {
		p.Previous = c.pagePath(kind, p.Page-1)
	}
	if p.Page < p.Pages {
		p.Next = c.pagePath(kind, p.Page+1)
	}
	return p
}

// query names the rows that the page is cut from, so that the next request can tell if they have changed.
func (c *changes) query() url.Values {
	return url.Values{"branch": {c.Branch}, "table": {c.Table.Name}, "version": {c.Version}}
}

func (c *changes) pagePath(kind string, number int64) string {
	query := c.query()
	query.Set("kind", kind)
	query.Set("page", strconv.FormatInt(number, 10))
	return "/changes?" + query.Encode()
}

// AllPath is the address of the first rows of each kind.
func (c *changes) AllPath() string { return "/changes?" + c.query().Encode() }

// DownloadPath is the address of all the table's changed rows, as CSV.
func (c *changes) DownloadPath() string { return "/changes.csv?" + c.query().Encode() }

// CountsPath is the address that tells a script when the comparison has ended.
func (c *changes) CountsPath() string { return "/v1/diff?preview=true&limit=0&" + c.query().Encode() }

// NoRows reports that the table has the same rows on the branch as on main.
func (c *changes) NoRows() bool {
	return c.Table.RowsRemoved+c.Table.RowsChanged+c.Table.RowsAdded == 0
}
