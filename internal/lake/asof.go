package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
)

// Move is a move of main that the ledger vouches for. A nil snapshot is the empty table.
type Move struct {
	Before, After *int64
	Time          time.Time
}

// Past is a time, and what the ledger knows of a table around it. The table's own log
// fills in the commits that passed no gate. It can't stand alone: a publish is logged
// with its writer's clock, or a little after its block's time.
type Past struct {
	Time time.Time
	// Last is the last block up to the time, and Schema the one that it sealed. Next is the first move after it.
	Last, Next *Move
	Schema     *iceberg.Schema
	// AtLast says that the time is that of Last itself.
	AtLast bool
}

// AsOf returns the table with main as it was in the past on both sides, and the schema of that time.
func (c *TableChange) AsOf(ctx context.Context, past Past) (*TableChange, error) {
	id, err := c.mainAt(ctx, past)
	if err != nil {
		return nil, err
	}
	snapshot, err := snapshotOf(c.Table, id)
	if err != nil {
		return nil, fmt.Errorf("its snapshot of that time, %d, has expired", *id)
	}
	schema, err := c.schemaAt(past, snapshot)
	if err != nil {
		return nil, err
	}
	then, err := unchanged(ctx, c.Name, c.Table, snapshot)
	if err != nil {
		return nil, err
	}
	then.Base.Schema, then.Head.Schema = schema, schema
	return then, nil
}

// mainAt returns main's snapshot at a past time, or nil if it had none.
func (c *TableChange) mainAt(ctx context.Context, past Past) (*int64, error) {
	var at *int64
	if past.Last != nil {
		at = past.Last.After
	}
	if past.AtLast {
		return at, nil
	}
	// next is where main went from at.
	next, logged := IDOf(c.Base.Snapshot), false
	if past.Next != nil {
		next = past.Next.Before
	}
	for _, entry := range ungated(c.Table.Metadata(), past) {
		if entry.TimestampMs > past.Time.UnixMilli() {
			next, logged = &entry.SnapshotID, true
			break
		}
		at = &entry.SnapshotID
	}
	if SameID(at, next) {
		return at, nil
	}
	// Expiry takes entries out of the log, so main may have been at a snapshot that is no longer there.
	following, _ := snapshotOf(c.Table, next)
	if following != nil && (logged || following.TimestampMs > past.Time.UnixMilli()) {
		if direct, err := c.leadsTo(ctx, at, following, past.Time); err != nil || direct {
			return at, err
		}
	}
	// The metadata of that time may still be there. It is believed if it fits between the ledger's moves.
	if then, err := c.metadataAt(past.Time); errors.Is(err, errNotYet) && at == nil {
		return nil, nil
	} else if err == nil && mainHolds(then, at) && (past.Next == nil || !mainHolds(then, past.Next.After)) {
		return IDOf(then.CurrentSnapshot()), nil
	}
	return nil, errors.New("snapshots have expired, so its history no longer shows what main held then")
}

// mainHolds reports that main is at a snapshot or descends from it. Every table descends from the empty one.
func mainHolds(meta table.Metadata, snapshot *int64) bool {
	main := meta.CurrentSnapshot()
	return snapshot == nil || main != nil && IsAncestor(meta, *snapshot, main.SnapshotID)
}

// ungated returns the entries of main's log between the ledger's two moves.
func ungated(meta table.Metadata, past Past) []table.SnapshotLogEntry {
	log := slices.Collect(meta.SnapshotLogs())
	if past.Next != nil {
		end := slices.IndexFunc(log, func(e table.SnapshotLogEntry) bool { return e.TimestampMs >= past.Next.Time.UnixMilli() })
		for i, entry := range log {
			if SameID(&entry.SnapshotID, past.Next.After) {
				end = i
			}
		}
		if end >= 0 {
			log = log[:end]
		}
	}
	if past.Last == nil {
		return log
	}
	if i := slices.IndexFunc(log, func(e table.SnapshotLogEntry) bool { return SameID(&e.SnapshotID, past.Last.After) }); i >= 0 {
		return log[i+1:]
	}
	return slices.DeleteFunc(log, func(e table.SnapshotLogEntry) bool { return e.TimestampMs <= past.Last.Time.UnixMilli() })
}

// leadsTo reports that, up to a time, no snapshot can have been main between two: main
// was set back, or the later one's line is whole back to the earlier, or to its own start.
func (c *TableChange) leadsTo(ctx context.Context, from *int64, to *table.Snapshot, until time.Time) (bool, error) {
	meta := c.Table.Metadata()
	if from != nil && IsAncestor(meta, to.SnapshotID, *from) {
		return true, nil
	}
	// A snapshot that is still there and not in the log was never main, if the log reaches back that far.
	logged := slices.ContainsFunc(slices.Collect(meta.SnapshotLogs()), func(e table.SnapshotLogEntry) bool { return e.TimestampMs <= until.UnixMilli() })
	line := lineage(meta, to)
	for i, s := range line {
		if i > 0 && !logged && s.TimestampMs <= until.UnixMilli() {
			return false, nil
		}
		if from != nil && SameID(s.ParentSnapshotID, from) {
			return true, nil
		}
	}
	return c.reader.isRoot(ctx, &line[len(line)-1])
}

// schemaAt returns the schema with which main was read at a past time.
func (c *TableChange) schemaAt(past Past, snapshot *table.Snapshot) (*iceberg.Schema, error) {
	meta := c.Table.Metadata()
	known := cmp.Or(RecordedSchema(meta, snapshot), past.Schema)
	if past.Last != nil && SameID(past.Last.After, IDOf(snapshot)) {
		known = cmp.Or(past.Schema, known)
	}
	if known != nil && (past.AtLast || len(meta.Schemas()) == 1) {
		return known, nil
	}
	// A change to the schema alone makes no snapshot. Only the metadata of that time shows it.
	then, err := c.metadataAt(past.Time)
	switch {
	case known == nil && snapshot != nil && err != nil:
		return c.Base.Schema, nil
	case known == nil && (errors.Is(err, errNotYet) || err == nil && IsPlaceholder(then)):
		return nil, errNotYet
	case known == nil && err != nil:
		return nil, errors.New("it had no commit yet, and its metadata no longer shows whether it existed")
	case known == nil:
		return then.CurrentSchema(), nil
	case err == nil && SameID(IDOf(then.CurrentSnapshot()), IDOf(snapshot)) && slices.ContainsFunc(then.Schemas(), known.Equals):
		return then.CurrentSchema(), nil
	}
	return known, nil
}

var errNotYet = errors.New("it did not exist yet")

// metadataAt follows the table's log of metadata files back to the one that was in force at a time.
func (c *TableChange) metadataAt(at time.Time) (table.Metadata, error) {
	meta, seen := c.Table.Metadata(), map[string]bool{}
	for meta.LastUpdatedMillis() > at.UnixMilli() {
		files := slices.Collect(meta.PreviousFiles())
		if len(files) == 0 && meta.CurrentSnapshot() != nil && meta.CurrentSnapshot().ParentSnapshotID != nil {
			return nil, errors.New("it keeps no log of metadata files")
		} else if len(files) == 0 {
			return nil, errNotYet
		}
		file := files[0].MetadataFile
		for _, entry := range files {
			if entry.TimestampMs <= at.UnixMilli() {
				file = entry.MetadataFile
			}
		}
		if seen[file] {
			return nil, errors.New("its log of metadata files runs in a circle")
		}
		seen[file] = true
		earlier, err := catalogs.ReadMetadata(c.IO, file)
		if err != nil {
			return nil, err
		}
		meta = earlier
	}
	return meta, nil
}
