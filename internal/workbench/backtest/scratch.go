package backtest

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/ingest/datafile"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/lake/tablemeta"
	"github.com/wapgate/wapgate/internal/measure/scan"
)

// loadBranch is the branch of each replayed load, and its author.
const loadBranch = "backtest"

// scratchTable stands in for a table while its periods are replayed. Its files are in a
// scratch folder and its metadata is in memory, so no catalog ever hears of it.
type scratchTable struct {
	name string
	main *table.Table
}

// newScratchTable returns an empty, unpartitioned table in dir. It has the real one's UUID
// and all its schemas, so the same cells are restricted. It has none of its
// properties, since they may say where files are written.
func newScratchTable(real *lake.TableChange, dir string) (*scratchTable, error) {
	meta := real.Table.Metadata()
	builder, err := table.NewMetadataBuilder(max(meta.Version(), 2))
	if err != nil {
		return nil, err
	}
	var updates []table.Update
	for _, s := range append(slices.Clone(meta.Schemas()), meta.CurrentSchema()) {
		// The builder renumbers the schema that it is given.
		updates = append(updates, table.NewAddSchemaUpdate(iceberg.NewSchemaWithIdentifiers(s.ID, s.IdentifierFieldIDs, s.Fields()...)))
	}
	updates = append(updates,
		table.NewSetCurrentSchemaUpdate(tablemeta.LastAdded),
		table.NewAddPartitionSpecUpdate(new(iceberg.NewPartitionSpec()), true), table.NewSetDefaultSpecUpdate(tablemeta.LastAdded),
		table.NewAddSortOrderUpdate(new(table.UnsortedSortOrder)), table.NewSetDefaultSortOrderUpdate(tablemeta.LastAdded),
		table.NewAssignUUIDUpdate(meta.TableUUID()), table.NewSetLocationUpdate(filepath.ToSlash(dir)))
	for _, update := range updates {
		if err := update.Apply(builder); err != nil {
			return nil, err
		}
	}
	empty, err := builder.Build()
	if err != nil {
		return nil, err
	}
	files := func(context.Context) (iceio.IO, error) { return iceio.LocalFS{}, nil }
	return &scratchTable{real.Name, table.New(real.Ident(), empty, "", files, nil)}, nil
}

// load is a commit on top of the scratch main, which no ref has yet.
type load struct {
	snapshot *table.Snapshot
	files    []iceberg.DataFile
}

// write stores a query's rows as a load that was committed at a time.
func (s *scratchTable) write(ctx context.Context, db *scan.DB, rows scan.Statement, at time.Time) (l load, err error) {
	w, err := datafile.NewWriter(ctx, s.main, s.main.Schema())
	if err != nil {
		return l, err
	}
	err = db.Arrow(ctx, rows, scan.Limit{}, func(batches array.RecordReader) error { return w.WriteAll(ctx, batches) })
	if err == nil {
		l.files, err = w.Close(ctx)
	}
	if err != nil {
		w.Discard()
		return l, err
	}
	space, err := lake.Open(ctx, s.name, s.main, loadBranch)
	if err != nil {
		return l, err
	}
	commit, err := space.Commit(ctx, lake.Write{Author: loadBranch, Add: l.files})
	if err != nil {
		return l, err
	}
	added := slices.IndexFunc(commit.Updates, func(u table.Update) bool { return u.Action() == table.UpdateAddSnapshot })
	fields, err := tablemeta.Inspect(commit.Updates[added])
	if err != nil {
		return l, err
	}
	l.snapshot = fields.Snapshot
	l.snapshot.TimestampMs = at.UnixMilli()
	return l, nil
}

// with returns the table as it would be with a load on a branch.
func (s *scratchTable) with(l load, branch string) (*table.Table, error) {
	return lake.Try(s.main, table.TableCommit{Updates: []table.Update{
		table.NewAddSnapshotUpdate(l.snapshot), table.NewSetSnapshotRefUpdate(branch, l.snapshot.SnapshotID, table.BranchRef, 0, 0, 0),
	}})
}

// publish moves main to a load.
func (s *scratchTable) publish(l load) (err error) {
	s.main, err = s.with(l, table.MainBranch)
	return err
}

// drop frees the space of a load that main will never have.
func (l load) drop() (err error) {
	for _, f := range l.files {
		err = errors.Join(err, iceio.LocalFS{}.Remove(f.FilePath()))
	}
	return err
}
