package reader

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// Differ lists the rows that a change deletes, changes and adds in one table. It pairs
// rows by their raw cells, and sorts them only by what it shows of them.
type Differ struct {
	reader *Reader
	table  *measure.Table
	// key is empty if the table has none.
	key     []mask.Field
	columns []iceberg.NestedField
	hidden  mask.Columns
	rows    listing
	counts  counts
}

// listing is a table's changed rows, masked and in a stable order.
type listing interface {
	// read yields the rows of a kind from one number up to another, as text. A changed
	// row has the layout that changedRow reads, and any other has the table's columns.
	read(ctx context.Context, kind string, from, to int64, limit scan.Limit, yield func([]*string)) error
}

// counts is what is known of a listing without reading it.
type counts struct {
	rows map[string]int64
	// columns counts, by a column's name, the changed rows in which it differs.
	columns      map[string]int64
	repeatedKeys bool
	// partial marks a listing of only the first rows.
	partial bool
}

// Differ prepares a table's diff, and reads no row yet. Any leases must have been applied.
func (r *Reader) Differ(t *measure.Table) (*Differ, error) {
	key, err := r.keyOf(t)
	return &Differ{reader: r, table: t, key: key, columns: t.Head.Schema.Fields(), hidden: t.Hidden()}, err
}

// Version is a digest of all that determines the rows and their order.
func Version(differs ...*Differ) string {
	h := sha256.New()
	for _, d := range differs {
		t := d.table
		// These are plain data, which always encode.
		_ = json.NewEncoder(h).Encode([]any{t.Name, t.UUID, lake.Keys(t.Added), lake.Keys(t.Removed), t.NameMapping, d.columns, d.keyNames(), t.Alike, d.hidden})
	}
	return fmt.Sprintf("%.16x", h.Sum(nil))
}

func (d *Differ) keyNames() []string {
	return lists.Map(d.key, func(f mask.Field) string { return f.Path })
}

// longComparison is the most rows, in the files of both sides, that are compared anew for each page.
const longComparison = 50_000

// compare finds the rows.
func (d *Differ) compare(ctx context.Context, w Window) error {
	if d.takesWholeFiles() {
		return d.listWholeFiles(ctx)
	}
	long := lake.Rows(d.table.Added)+lake.Rows(d.table.Removed) > longComparison
	// The shelf holds no restricted cell.
	shelved := long && len(d.table.Leased) == 0
	shelf, version := d.reader.opener.Shelf, Version(d)
	if shelved {
		if file, counts, ok := shelf.lend(version, d.reader.DB); ok {
			d.rows, d.counts = pairedRows{d, file}, counts
			return nil
		}
	}
	if long && w.Preview && w.Limit == 0 {
		d.counts.partial = true
		return nil
	}
	if long && w.Preview {
		return d.listFirstRows(ctx)
	}
	changes, err := d.reader.Changes(ctx, d.table)
	if err != nil {
		return err
	}
	file, err := d.pair(ctx, changes)
	if err == nil && shelved {
		err = shelf.put(version, file, d.counts)
	}
	return err
}

func (d *Differ) explain(err error) error {
	return fmt.Errorf("the diff of %s: %w", d.table.Name, err)
}

// Window picks some of a table's rows.
type Window struct {
	// Kind is the one kind of row to give; the default is each.
	Kind          string
	Offset, Limit int64
	// LongestCell, if not 0, is about how many characters of a cell are given.
	LongestCell int
	// Preview settles for the first rows, where finding all would take long.
	Preview bool
}

func (w Window) kinds() []string {
	if w.Kind == "" {
		return report.DiffKinds
	}
	return []string{w.Kind}
}

// span is the numbers of the window's first row of a kind, and of the row after its last.
func (d *Differ) span(w Window, kind string) (from, to int64) {
	from = min(w.Offset, d.counts.rows[kind])
	return from, from + min(w.Limit, d.counts.rows[kind]-from)
}

// Page returns the counts, and a window's rows. They are held in memory, so they are bounded.
func (d *Differ) Page(ctx context.Context, w Window) (report.TableDiff, error) {
	if err := d.compare(ctx, w); err != nil {
		return report.TableDiff{}, d.explain(err)
	}
	page := d.emptyPage()
	mostRows := d.reader.opener.Config.QueryMaxRows
	for _, kind := range w.kinds() {
		from, to := d.span(w, kind)
		if to-from > mostRows {
			return page, d.explain(fmt.Errorf("the result has more than %d rows; ask for fewer at a time, or raise query_max_rows", mostRows))
		}
		if err := d.fill(ctx, &page, kind, from, to, w.LongestCell, d.pageLimit()); err != nil {
			return page, d.explain(err)
		}
	}
	return page, nil
}

func (d *Differ) pageLimit() scan.Limit {
	most := d.reader.opener.Config.QueryMaxBytes
	return scan.Limit{Bytes: scan.Bound{Max: int64(most), Over: fmt.Errorf("the result is larger than %s; ask for fewer rows at a time, or raise query_max_bytes", most)}}
}

// batchBytes bounds each batch of Batches, unless one row is larger.
const batchBytes = 32 << 20

var errLargeBatch = errors.New("the batch is too large")

// Batches hands use all of a window's rows, one kind after another, in pages that fit in memory.
// The first page has only the counts.
func (d *Differ) Batches(ctx context.Context, w Window, use func(report.TableDiff) error) error {
	if err := d.compare(ctx, w); err != nil {
		return d.explain(err)
	}
	if err := use(d.emptyPage()); err != nil {
		return err
	}
	size := d.stretchRows()
	for _, kind := range w.kinds() {
		for from, end := d.span(w, kind); from < end; {
			to, limit := min(from+size, end), scan.Limit{Bytes: scan.Bound{Max: batchBytes, Over: errLargeBatch}}
			if size == 1 {
				limit = d.pageLimit()
			}
			page := d.emptyPage()
			err := d.fill(ctx, &page, kind, from, to, w.LongestCell, limit)
			if errors.Is(err, errLargeBatch) {
				size = max((to-from)/2, 1)
				continue
			}
			if err != nil {
				return d.explain(err)
			}
			if err := use(page); err != nil {
				return err
			}
			from = to
		}
	}
	return nil
}

// stretchRows is how many of the table's rows are read in a moment.
func (d *Differ) stretchRows() int64 {
	const cells, fewest, most = 400_000, 2048, 20_480
	return min(max(cells/int64(max(len(d.columns), 1)), fewest), most)
}
