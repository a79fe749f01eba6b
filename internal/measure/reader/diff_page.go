package reader

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/support/lists"
)

func (d *Differ) emptyPage() report.TableDiff {
	names := lists.Map(d.columns, func(c iceberg.NestedField) string { return c.Name })
	page := report.TableDiff{
		Name: d.table.Name, Uncounted: d.counts.partial, Columns: d.counts.columns, RepeatedKeys: d.counts.repeatedKeys,
		RowsRemoved: d.counts.rows[report.Deleted], RowsChanged: d.counts.rows[report.Changed], RowsAdded: d.counts.rows[report.Added],
		Added: report.Sample{Columns: names, Rows: [][]*string{}}, Removed: report.Sample{Columns: names, Rows: [][]*string{}},
	}
	if len(d.key) > 0 {
		page.Key = d.keyNames()
		page.Changed = &report.Sample{Columns: append(d.keyNames(), "column", "before", "after"), Rows: [][]*string{}}
	}
	for _, c := range d.columns {
		if d.hidden.AnyWithin(c) {
			page.Masked = append(page.Masked, c.Name)
		}
	}
	for _, f := range mask.Fields(d.table.Head.Schema) {
		if leeway, ok := d.table.Alike[f.ID]; ok {
			page.Ignored = append(page.Ignored, report.IgnoredColumn{Column: f.Path, Tolerance: leeway.Tolerance})
		}
	}
	return page
}

// fill adds some rows of a kind to a page.
func (d *Differ) fill(ctx context.Context, page *report.TableDiff, kind string, from, to int64, longest int, limit scan.Limit) error {
	if from == to {
		return nil
	}
	return d.rows.read(ctx, kind, from, to, limit, func(cells []*string) {
		switch kind {
		case report.Deleted:
			page.Removed.Rows = append(page.Removed.Rows, shortenEach(cells, longest))
		case report.Added:
			page.Added.Rows = append(page.Added.Rows, shortenEach(cells, longest))
		default:
			d.addChangedRow(page, cells, longest)
		}
	})
}

// changedRow splits a listing's changed row: its cells after, its cells
// before, its key, and the places of the columns that differ.
func (d *Differ) changedRow(cells []*string) (row report.ChangedRow, differing []int) {
	width, last := len(d.columns), len(cells)-1
	row = report.ChangedRow{After: cells[:width:width], Before: cells[width : 2*width : 2*width], Key: cells[2*width : last : last], Columns: []string{}}
	for text := range strings.SplitSeq(*cells[last], ",") {
		if at, err := strconv.Atoi(text); err == nil {
			differing, row.Columns = append(differing, at), append(row.Columns, d.columns[at].Name)
		}
	}
	return row, differing
}

// addChangedRow also lists the row's changed cells. A row in which only masked cells differ is listed with no column.
func (d *Differ) addChangedRow(page *report.TableDiff, cells []*string, longest int) {
	row, differing := d.changedRow(cells)
	row.Key = shortenEach(row.Key, longest)
	for at := range row.After {
		row.Before[at], row.After[at] = shortenPair(row.Before[at], row.After[at], longest)
	}
	page.ChangedRows = append(page.ChangedRows, row)

	listed := len(page.Changed.Rows)
	for _, at := range differing {
		if was, is := row.Before[at], row.After[at]; (was == nil) != (is == nil) || is != nil && *is != *was {
			page.Changed.Rows = append(page.Changed.Rows, append(slices.Clone(row.Key), &d.columns[at].Name, was, is))
		}
	}
	if len(page.Changed.Rows) == listed {
		page.Changed.Rows = append(page.Changed.Rows, append(slices.Clone(row.Key), nil, nil, nil))
	}
}

func shortenEach(cells []*string, longest int) []*string {
	for i, cell := range cells {
		cells[i] = excerpt(cell, 0, longest)
	}
	return cells
}

// shortenPair keeps in view the place where two long cells first differ.
func shortenPair(before, after *string, longest int) (_, _ *string) {
	start := 0
	if longest > 0 && before != nil && after != nil && *before != *after {
		was, is := []rune(*before), []rune(*after)
		same := 0
		for same < min(len(was), len(is)) && was[same] == is[same] {
			same++
		}
		if max(len(was), len(is)) > longest && same > longest/2 {
			start = same - longest/4
		}
	}
	return excerpt(before, start, longest), excerpt(after, start, longest)
}

// excerpt gives a cell's characters from start, at most longest of them unless that is 0. An ellipsis marks each cut.
func excerpt(cell *string, start, longest int) *string {
	if cell == nil || longest == 0 {
		return cell
	}
	all := []rune(*cell)
	end := min(start+longest, len(all))
	text := string(all[start:end])
	if start > 0 {
		text = "…" + text
	}
	if end < len(all) {
		text += "…"
	}
	return &text
}
