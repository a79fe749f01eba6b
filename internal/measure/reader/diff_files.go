package reader

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/report"
)

// wholeFiles lists the rows of a change that only adds files, or only removes them. The
// manifests count those. They are taken from the files a stretch at a time, and sorted
// within each stretch, so a page costs the same however many rows there are.
type wholeFiles struct {
	*Differ
	units []lake.Unit
}

func (d *Differ) takesWholeFiles() bool {
	t := d.table
	hasDeletes := func(u lake.Unit) bool { return len(u.Deletes) > 0 }
	oneSided := len(t.Added) == 0 || len(t.Removed) == 0
	return oneSided && !slices.ContainsFunc(slices.Concat(t.Added, t.Removed), hasDeletes) && !d.laidOutBySecret()
}

// laidOutBySecret reports whether a row's place in the files tells of a masked cell.
func (d *Differ) laidOutBySecret() bool {
	var sources []int
	for _, spec := range d.table.Table.Metadata().PartitionSpecs() {
		for _, f := range spec.Fields() {
			sources = append(sources, f.SourceID())
		}
	}
	for _, order := range d.table.Table.Metadata().SortOrders() {
		for _, f := range order.Fields() {
			sources = append(sources, f.SourceIDs...)
		}
	}
	return slices.ContainsFunc(mask.Fields(d.table.Head.Schema), func(f mask.Field) bool {
		return d.hidden.Covers(f) && slices.Contains(sources, f.ID)
	})
}

func (d *Differ) listWholeFiles(ctx context.Context) error {
	t := d.table
	files := wholeFiles{d, slices.Concat(t.Added, t.Removed)}
	d.rows = files
	d.counts = counts{rows: map[string]int64{report.Added: lake.Rows(t.Added), report.Deleted: lake.Rows(t.Removed)}}
	// A table that can't be read is an error, even if no row is asked for.
	return d.reader.DB.Check(ctx, t.IO, scan.DataFiles(files.units[:min(len(files.units), 1)]))
}

func (f wholeFiles) read(ctx context.Context, _ string, from, to int64, limit scan.Limit, yield func([]*string)) error {
	size, total := f.stretchRows(), lake.Rows(f.units)
	var queries []string
	for start := from - from%size; start < to; start += size {
		rows, err := f.reader.DB.Stretch(ctx, f.table.Source(), scan.Stretch{Units: f.units, From: start, To: min(start+size, total)}, f.columns)
		if err != nil {
			return err
		}
		first := max(from, start)
		queries = append(queries, fmt.Sprintf("(SELECT %s FROM (%s) AS a ORDER BY %s LIMIT %d OFFSET %d)",
			f.shownColumns("a"), rows, strings.Join(slices.Concat(f.shownKey("a"), f.shownCells("a")), ", "), min(to, start+size)-first, first-start))
	}
	query := "SELECT CAST(COLUMNS(*) AS VARCHAR) FROM (" + strings.Join(queries, " UNION ALL ") + ")"
	return f.readText(ctx, query, limit, yield)
}

func (d *Differ) readText(ctx context.Context, query string, limit scan.Limit, yield func([]*string)) error {
	return d.reader.DB.Rows(ctx, d.table.Statement(query), limit, func(row scan.Row) error {
		yield(row.Texts())
		return nil
	})
}
