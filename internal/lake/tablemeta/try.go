package tablemeta

import (
	"iter"
	"slices"

	"github.com/apache/iceberg-go/table"
)

// Try returns the model of a table as updates would leave it, and writes no text.
// location is where base is stored, or empty.
//
// A table's time never runs backwards, since no engine loads a table whose logs
// do. So after a writer whose clock is fast, a commit takes that writer's time.
func Try(base table.Metadata, updates []table.Update, location string) (table.Metadata, error) {
	built, logged, err := applyUndated(base, asMeant(base, updates))
	if err != nil {
		return nil, err
	}
	next := dated{
		Metadata:  built,
		snapshots: slices.Collect(base.SnapshotLogs()),
		files:     slices.Collect(base.PreviousFiles()),
	}
	floor := base.LastUpdatedMillis()
	for _, entry := range logged {
		floor = max(floor, entry.TimestampMs)
		next.snapshots = append(next.snapshots, table.SnapshotLogEntry{SnapshotID: entry.SnapshotID, TimestampMs: floor})
	}
	next.updated = max(built.LastUpdatedMillis(), floor)
	if slices.ContainsFunc(updates, func(u table.Update) bool { return u.Action() == table.UpdateRemoveSnapshots }) {
		// A log with a gap would give time travel the wrong snapshot, so all before the gap goes too.
		for i, entry := range slices.Backward(next.snapshots) {
			if built.SnapshotByID(entry.SnapshotID) == nil {
				next.snapshots = next.snapshots[i+1:]
				break
			}
		}
	}
	if location != "" {
		next.files = append(next.files, table.MetadataLogEntry{MetadataFile: location, TimestampMs: base.LastUpdatedMillis()})
		kept := max(1, built.Properties().GetInt(table.MetadataPreviousVersionsMaxKey, table.MetadataPreviousVersionsMaxDefault))
		next.files = next.files[max(0, len(next.files)-kept):]
	}
	return next, nil
}

// applyUndated applies updates whatever the times of their snapshots, and returns the
// snapshot log's new entries. iceberg-go refuses a time that is a minute before
// another, as a long transaction's is, so it is shown a table with no time and no logs.
func applyUndated(base table.Metadata, updates []table.Update) (table.Metadata, []table.SnapshotLogEntry, error) {
	built, err := table.UpdateTableMetadata(dated{Metadata: base}, updates, "")
	if err == nil {
		return built, slices.Collect(built.SnapshotLogs()), nil
	}
	// It compares the times within a commit too. Given in steps, they are not compared, and any other fault recurs.
	var logged []table.SnapshotLogEntry
	built = base
	for step := range steps(updates) {
		if built, err = table.UpdateTableMetadata(dated{Metadata: built}, step, ""); err != nil {
			return nil, nil, err
		}
		// No reader saw main between two steps, so only its last move is logged.
		if moved := slices.Collect(built.SnapshotLogs()); len(moved) > 0 {
			logged = moved
		}
	}
	return built, logged, nil
}

// steps cuts updates before each one that has a time, other than the first.
func steps(updates []table.Update) iter.Seq[[]table.Update] {
	return func(yield func([]table.Update) bool) {
		start, timed := 0, false
		for i, update := range updates {
			if update.Action() != table.UpdateAddSnapshot && update.Action() != table.UpdateSetSnapshotRef {
				continue
			}
			if timed {
				if !yield(updates[start:i]) {
					return
				}
				start = i
			}
			timed = true
		}
		yield(updates[start:])
	}
}

// dated is metadata with another time and other logs.
type dated struct {
	table.Metadata
	updated   int64
	snapshots []table.SnapshotLogEntry
	files     []table.MetadataLogEntry
}

func (d dated) LastUpdatedMillis() int64                        { return d.updated }
func (d dated) SnapshotLogs() iter.Seq[table.SnapshotLogEntry]  { return slices.Values(d.snapshots) }
func (d dated) PreviousFiles() iter.Seq[table.MetadataLogEntry] { return slices.Values(d.files) }
