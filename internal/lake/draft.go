package lake

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/lake/manifestio"
)

// draft is a run of new snapshots whose manifests are still in memory. The
// reader reads them like any others, so an audit that may not write sees the
// very bytes that a rebase would store.
type draft struct {
	reader    *reader
	locations table.LocationProvider
	// schemas are those that manifests may be written with, best first.
	schemas   []*iceberg.Schema
	parent    *table.Snapshot
	snapshots []*table.Snapshot
	paths     []string
	lastSeq   int64
	nextRow   int64
}

// edit is the content of one new snapshot.
type edit struct {
	operation   table.Operation
	summary     iceberg.Properties
	schemaID    int
	add, remove []*file
	// spared holds the ids of manifests that are known to list no file of remove.
	spared map[string]bool
}

// newDraft starts a run of snapshots on parent, which may be nil.
func (c *TableChange) newDraft(parent *table.Snapshot) (*draft, error) {
	meta := c.Table.Metadata()
	locations, err := catalogs.Locations(meta)
	if err != nil {
		return nil, err
	}
	d := &draft{reader: c.reader, locations: locations, parent: parent, lastSeq: meta.LastSequenceNumber(), nextRow: meta.NextRowID()}
	d.schemas = append(slices.Clone(meta.Schemas()), c.Head.Schema)
	slices.Reverse(d.schemas)
	return d, nil
}

// last is the newest snapshot, or else the parent.
func (d *draft) last() *table.Snapshot {
	if n := len(d.snapshots); n > 0 {
		return d.snapshots[n-1]
	}
	return d.parent
}

// add drafts a snapshot, and returns the files of e.remove that were not there to remove.
func (d *draft) add(ctx context.Context, e edit) (absent []*file, err error) {
	parent, version := d.last(), d.reader.meta.Version()
	s := &table.Snapshot{
		SnapshotID: 1 + rand.Int64N(math.MaxInt64), ParentSnapshotID: IDOf(parent), SchemaID: &e.schemaID,
		TimestampMs: max(time.Now().UnixMilli(), d.reader.meta.LastUpdatedMillis()),
	}
	if version > 1 {
		d.lastSeq++
		s.SequenceNumber = d.lastSeq
	}
	manifests, err := d.addedManifests(s, e.add)
	if err != nil {
		return nil, err
	}
	kept, removed, err := d.keptManifests(ctx, s, e)
	if err != nil {
		return nil, err
	}
	if err := d.writeList(s, append(manifests, kept...)); err != nil {
		return nil, fmt.Errorf("write a manifest list: %w", err)
	}
	props := iceberg.Properties{}
	maps.Copy(props, e.summary)
	maps.Copy(props, counters(parent, e.add, removed))
	s.Summary = &table.Summary{Operation: e.operation, Properties: props}
	d.snapshots = append(d.snapshots, s)
	return without(e.remove, removed, func(f *file) string { return f.id }), nil
}

// addedManifests lists new files, in one manifest for each spec and kind.
func (d *draft) addedManifests(s *table.Snapshot, files []*file) ([]iceberg.ManifestFile, error) {
	var manifests []iceberg.ManifestFile
	for len(files) > 0 {
		var alike, rest []*file
		for _, f := range files {
			if f.SpecID() == files[0].SpecID() && f.isData() == files[0].isData() {
				alike = append(alike, f)
			} else {
				rest = append(rest, f)
			}
		}
		m, err := d.writeManifest(s, alike, func(w *iceberg.ManifestWriter, f *file) error {
			var seq *int64
			if f.seq != inherit {
				seq = &f.seq
			}
			return w.Add(iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &s.SnapshotID, seq, nil, f.DataFile))
		})
		if err != nil {
			return nil, err
		}
		manifests, files = append(manifests, m), rest
	}
	return manifests, nil
}

// keptManifests carries the parent's manifests over, rewriting those that list a file to remove.
func (d *draft) keptManifests(ctx context.Context, s *table.Snapshot, e edit) (kept []iceberg.ManifestFile, removed []*file, err error) {
	parent := d.last()
	if parent == nil {
		return nil, nil, nil
	}
	// The reader's manifests may stem from another list, where their first row ids differ.
	listed, err := d.reader.readList(ctx, parent)
	if err != nil {
		return nil, nil, err
	}
	v, err := d.reader.view(ctx, parent)
	if err != nil {
		return nil, nil, err
	}
	live := map[string]*manifest{}
	for _, m := range v.manifests {
		live[m.FilePath()] = m
	}
	wanted := map[string]int{}
	for _, f := range e.remove {
		wanted[f.id]++
	}
	for _, mf := range listed {
		m := live[mf.FilePath()]
		if m == nil {
			continue
		}
		var files []*file
		if len(removed) < len(e.remove) && !e.spared[m.id] {
			if files, err = d.reader.files(ctx, m); err != nil {
				return nil, nil, err
			}
		}
		gone := map[*file]bool{}
		for _, f := range files {
			if wanted[f.id] > 0 {
				wanted[f.id]--
				removed, gone[f] = append(removed, f), true
			}
		}
		if len(gone) > 0 {
			mf, err = d.writeManifest(s, files, func(w *iceberg.ManifestWriter, f *file) error {
				if gone[f] {
					return w.Delete(f.entry)
				}
				return w.Existing(f.entry)
			})
		} else {
			mf, err = d.withCounts(ctx, mf, m)
		}
		if err != nil {
			return nil, nil, err
		}
		kept = append(kept, mf)
	}
	return kept, removed, nil
}

// writeManifest drafts a manifest of files that share a spec and a kind. It may call write again for each file.
func (d *draft) writeManifest(s *table.Snapshot, files []*file, write func(*iceberg.ManifestWriter, *file) error) (iceberg.ManifestFile, error) {
	spec := d.reader.meta.PartitionSpecByID(int(files[0].SpecID()))
	if spec == nil {
		return nil, fmt.Errorf("%s has partition spec %d, which the table does not", files[0].FilePath(), files[0].SpecID())
	}
	kind := iceberg.ManifestContentDeletes
	if files[0].isData() {
		kind = iceberg.ManifestContentData
	}
	header := manifestio.Header{Version: d.reader.meta.Version(), Content: kind, Snapshot: s.SnapshotID, Spec: *spec, Schema: d.schemaFor(spec)}
	path := d.locations.NewMetadataLocation(uuid.NewString() + "-m0.avro")
	content, m, err := manifestio.Write(path, header, func(w *iceberg.ManifestWriter) error {
		for _, f := range files {
			if err := write(w, f); err != nil {
				return fmt.Errorf("list %s: %w", f.FilePath(), err)
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("write a manifest: %w", err)
	}
	d.keep(path, content)
	return m, nil
}

// withCounts fills in the counts that a manifest's old list left out. From format 2 on
// a list can't say "unknown", and Java passes over a manifest that counts no file.
func (d *draft) withCounts(ctx context.Context, listed iceberg.ManifestFile, m *manifest) (iceberg.ManifestFile, error) {
	if d.reader.meta.Version() == 1 || m.counted() && m.DeletedDataFiles() >= 0 && m.DeletedRows() >= 0 {
		return listed, nil
	}
	entries, err := d.reader.entries(ctx, m, func(iceberg.ManifestEntry) bool { return true })
	if err != nil {
		return nil, err
	}
	files, rows := map[iceberg.ManifestEntryStatus]int32{}, map[iceberg.ManifestEntryStatus]int64{}
	for _, f := range entries {
		files[f.entry.Status()]++
		rows[f.entry.Status()] += f.Count()
	}
	const added, existing, deleted = iceberg.EntryStatusADDED, iceberg.EntryStatusEXISTING, iceberg.EntryStatusDELETED
	return manifestio.Relist(listed).AddedFiles(files[added]).ExistingFiles(files[existing]).DeletedFiles(files[deleted]).
		AddedRows(rows[added]).ExistingRows(rows[existing]).DeletedRows(rows[deleted]).Build(), nil
}

// schemaFor finds a schema that has a spec's source columns: those of an old spec may have been dropped.
func (d *draft) schemaFor(spec *iceberg.PartitionSpec) *iceberg.Schema {
	for _, schema := range d.schemas {
		complete := true
		for _, field := range spec.Fields() {
			_, found := schema.FindFieldByID(field.SourceID())
			complete = complete && found
		}
		if complete {
			return schema
		}
	}
	return d.schemas[0]
}

func (d *draft) writeList(s *table.Snapshot, manifests []iceberg.ManifestFile) (err error) {
	var buf bytes.Buffer
	var w *iceberg.ManifestListWriter
	version := d.reader.meta.Version()
	switch version {
	case 1:
		w, err = iceberg.NewManifestListWriterV1(&buf, s.SnapshotID, s.ParentSnapshotID)
	case 2:
		w, err = iceberg.NewManifestListWriterV2(&buf, s.SnapshotID, s.SequenceNumber, s.ParentSnapshotID)
	default:
		w, err = iceberg.NewManifestListWriterV3(&buf, s.SnapshotID, s.SequenceNumber, d.nextRow, s.ParentSnapshotID)
	}
	if err != nil {
		return err
	}
	if err := w.AddManifests(manifests); err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	if version >= 3 {
		s.FirstRowID, s.AddedRows = new(d.nextRow), new(*w.NextRowID()-d.nextRow)
		d.nextRow = *w.NextRowID()
	}
	s.ManifestList = d.locations.NewMetadataLocation(fmt.Sprintf("snap-%d-0-%s.avro", s.SnapshotID, uuid.NewString()))
	d.keep(s.ManifestList, buf.Bytes())
	return nil
}

// keep hands a metadata file to the reader, under its final path.
func (d *draft) keep(path string, content []byte) {
	d.paths = append(d.paths, path)
	d.reader.mu.Lock()
	defer d.reader.mu.Unlock()
	d.reader.unwritten[path] = content
}

// store writes the drafted files to the table's storage.
func (d *draft) store(ctx context.Context) error {
	fs, ok := d.reader.fs.(iceio.WriteFileIO)
	if !ok {
		return fmt.Errorf("the storage at %s cannot be written to", d.reader.meta.Location())
	}
	_, err := each(d.paths, func(path string) (string, error) {
		content, err := d.reader.read(ctx, path)
		if err != nil {
			return path, err
		}
		w, err := fs.Create(path)
		if err == nil {
			_, err = w.Write(content)
			err = errors.Join(err, w.Close())
		}
		if err != nil {
			return path, fmt.Errorf("write %s: %w", path, err)
		}
		return path, nil
	})
	return err
}

// updates add the drafted snapshots to the table, and move no ref.
func (d *draft) updates() []table.Update {
	var updates []table.Update
	for _, s := range d.snapshots {
		updates = append(updates, table.NewAddSnapshotUpdate(s))
	}
	return updates
}
