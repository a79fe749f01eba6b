// Package datafile writes Arrow batches as a table's Parquet data files, on
// several cores and in bounded memory, however many partitions there are.
package datafile

import (
	"context"
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/support/panics"
)

const (
	// groupBytes of Arrow data make a row group.
	groupBytes = 16 << 20
	// heldBytes is the most that may wait, over all partitions, to fill one.
	heldBytes = 96 << 20
	// maxOpen files may wait for more rows, well under a usual `ulimit -n`.
	maxOpen = 500
	// fewOpen files may wait with no thought for their memory.
	fewOpen = 32
	// maxEncoders bounds the memory of the row groups being encoded.
	maxEncoders = 8
)

// Writer writes one commit's data files. Only Split may be called concurrently.
type Writer struct {
	// ID starts the name of each file.
	ID string
	// Arrow is the schema of the batches that Split takes.
	Arrow *arrow.Schema

	table     *table.Table
	schema    *iceberg.Schema
	spec      iceberg.PartitionSpec
	fields    []partitionField
	io        iceio.WriteFileIO
	locations table.LocationProvider

	partitions map[string]*partition
	held       int64
	encoders   *panics.Group
	ctx        context.Context

	mu sync.Mutex
	// idle are the open files that no encoder is using, the longest idle first.
	idle  []*file
	files []*file
}

// partition holds the rows that wait for a row group.
type partition struct {
	values  map[int]any
	batches []arrow.RecordBatch
	bytes   int64
	// unbounded, which the Writer's mutex guards, lists the columns that have needed their statistics left out.
	unbounded []int
}

// NewWriter returns a Writer of rows of schema, under the table's partition spec.
func NewWriter(ctx context.Context, tbl *table.Table, schema *iceberg.Schema) (*Writer, error) {
	return newWriter(ctx, tbl, schema, tbl.Spec(), maxEncoders)
}

// NewSuccessor returns a Writer for rows that take the place of a data file. It keeps their order
// and the file's partition spec, and if a Writer wrote that file, Wrote says the same of these.
func NewSuccessor(ctx context.Context, tbl *table.Table, schema *iceberg.Schema, of iceberg.DataFile) (*Writer, error) {
	spec := tbl.Metadata().PartitionSpecByID(int(of.SpecID()))
	if spec == nil {
		return nil, fmt.Errorf("%s has partition spec %d, which the table does not", of.FilePath(), of.SpecID())
	}
	w, err := newWriter(ctx, tbl, schema, *spec, 1)
	if err != nil {
		return nil, err
	}
	name := path.Base(of.FilePath())
	if id := name[:min(len(name), len(w.ID))]; uuid.Validate(id) == nil {
		w.ID = id + "-" + w.ID
	}
	return w, nil
}

func newWriter(ctx context.Context, tbl *table.Table, schema *iceberg.Schema, spec iceberg.PartitionSpec, encoders int) (*Writer, error) {
	store, err := tbl.FS(ctx)
	if err != nil {
		return nil, err
	}
	w := &Writer{ID: uuid.NewString(), table: tbl, schema: schema, spec: spec, partitions: map[string]*partition{}}
	var ok bool
	if w.io, ok = store.(iceio.WriteFileIO); !ok {
		return nil, fmt.Errorf("%s can't be written to", tbl.Location())
	}
	if w.locations, err = catalogs.Locations(tbl.Metadata()); err != nil {
		return nil, err
	}
	if w.Arrow, err = ArrowSchema(schema); err != nil {
		return nil, err
	}
	if w.fields, err = partitionFields(spec, schema); err != nil {
		return nil, err
	}
	w.encoders, w.ctx = panics.WithContext(ctx)
	w.encoders.SetLimit(min(runtime.GOMAXPROCS(0), encoders))
	return w, nil
}

// ArrowSchema returns the schema, with field ids, of the batches that a Writer takes.
func ArrowSchema(schema *iceberg.Schema) (*arrow.Schema, error) {
	return table.SchemaToArrowSchema(schema, nil, true, false)
}

// Add takes what Split returned. It waits while the encoders are behind.
func (w *Writer) Add(parts []Part) error {
	for _, part := range parts {
		p := w.partitions[part.key]
		if p == nil {
			p = &partition{values: part.values}
			w.partitions[part.key] = p
		}
		p.batches, p.bytes, w.held = append(p.batches, part.batch), p.bytes+part.bytes, w.held+part.bytes
		if p.bytes >= groupBytes {
			w.flush(p)
		}
	}
	if w.held > heldBytes {
		largest := w.waiting()
		slices.SortStableFunc(largest, func(a, b *partition) int { return int(b.bytes - a.bytes) })
		for i := 0; w.held > heldBytes*3/4; i++ {
			w.flush(largest[i])
		}
	}
	return context.Cause(w.ctx)
}

func (w *Writer) waiting() []*partition {
	return slices.DeleteFunc(slices.Collect(maps.Values(w.partitions)), func(p *partition) bool { return len(p.batches) == 0 })
}

func (w *Writer) flush(p *partition) {
	batches := p.batches
	p.batches, p.bytes, w.held = nil, 0, w.held-p.bytes
	w.encoders.Go(func() error {
		if err := w.ctx.Err(); err != nil {
			return err
		}
		f := w.take(p, unboundable(batches))
		if err := f.writeGroup(batches); err != nil {
			return err
		}
		if done := w.release(f); done != nil {
			return done.finish()
		}
		return nil
	})
}

// take returns, for the caller's use alone, a file of the partition that keeps no statistics on some columns.
func (w *Writer) take(p *partition, unbounded []int) *file {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The list only grows, so a column costs each partition one more file at most.
	p.unbounded = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.unbounded, unbounded))))
	if i := slices.IndexFunc(w.idle, func(f *file) bool { return f.partition == p && len(f.unbounded) == len(p.unbounded) }); i >= 0 {
		f := w.idle[i]
		w.idle = slices.Delete(w.idle, i, i+1)
		return f
	}
	name := fmt.Sprintf("%s-%05d.parquet", w.ID, len(w.files))
	f := &file{owner: w, partition: p, unbounded: p.unbounded, crowded: len(w.idle) > fewOpen, path: w.locations.NewDataLocation(name)}
	w.files = append(w.files, f)
	return f
}

// release gives a file back, and returns any that should now be finished.
func (w *Writer) release(f *file) *file {
	target := w.table.Properties().GetInt(table.WriteTargetFileSizeBytesKey, table.WriteTargetFileSizeBytesDefault)
	if f.out.size >= int64(target) {
		return f
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.idle = append(w.idle, f); len(w.idle) > maxOpen {
		f, w.idle = w.idle[0], w.idle[1:]
		return f
	}
	return nil
}

// Close finishes every file.
func (w *Writer) Close(ctx context.Context) ([]iceberg.DataFile, error) {
	for _, p := range w.waiting() {
		w.flush(p)
	}
	if err := w.encoders.Wait(); err != nil {
		return nil, err
	}
	err := panics.Each(len(w.idle), maxEncoders, func(i int) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return w.idle[i].finish()
	})
	if err != nil {
		return nil, err
	}
	return lists.Map(w.files, func(f *file) iceberg.DataFile { return f.entry }), nil
}

// Discard removes all that was written, as far as it can. No commit may name the files.
func (w *Writer) Discard() {
	_ = w.encoders.Wait()
	for _, f := range w.files {
		f.discard()
	}
}

// Wrote reports whether the Writer with that ID wrote the file at a location.
func Wrote(id, location string) bool { return strings.HasPrefix(path.Base(location), id+"-") }
