package lake

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go/table"
)

// MainCommits returns up to n snapshots of the base's ancestry, from the base itself back.
// It stops short of a commit that replaced a column's type: what came before is another table's history.
func (c *TableChange) MainCommits(n int) (snapshots []*table.Snapshot) {
	foreign := func(s *table.Snapshot) bool {
		written := RecordedSchema(c.Table.Metadata(), s)
		return written != nil && written.ID != c.Base.Schema.ID && retypes(written, c.Base.Schema) != ""
	}
	for s := c.Base.Snapshot; s != nil && len(snapshots) < n && !foreign(s) && !foreign(c.ParentOf(s)); s = c.ParentOf(s) {
		snapshots = append(snapshots, s)
	}
	return snapshots
}

// ParentOf returns nil for the first snapshot, and for one whose parent has expired.
func (c *TableChange) ParentOf(s *table.Snapshot) *table.Snapshot {
	if s.ParentSnapshotID == nil {
		return nil
	}
	return c.Table.SnapshotByID(*s.ParentSnapshotID)
}

// Between returns the change from one snapshot of the same table to another. Nil is the empty table.
func (c *TableChange) Between(ctx context.Context, base, head *table.Snapshot) (*TableChange, error) {
	past, err := between(ctx, c.Name, c.Table, base, head)
	if err == nil {
		past.Head.Schema = c.Head.Schema
		past.readOldTypes()
	}
	return past, err
}

// MainLoads returns how many rows each load among main's last n commits added, newest first, as their summaries
// claim. The commits of one publish are one load while its tags last. What gains no rows is no load, but for an append.
func (c *TableChange) MainLoads(n int) (loads []int64) {
	commits, bases := c.MainCommits(n), c.publishedOnto()
	for len(commits) > 0 {
		size := 1
		if base, published := bases[commits[0].SnapshotID]; published {
			size = max(slices.IndexFunc(commits, func(s *table.Snapshot) bool { return s.SnapshotID == base }), 1)
		}
		rows, appends := int64(0), true
		for _, s := range commits[:size] {
			rows += RowsGained(s)
			appends = appends && s.Summary != nil && s.Summary.Operation == table.OpAppend && !summarized(s).Stages()
		}
		if rows > 0 || appends {
			loads = append(loads, rows)
		}
		commits = commits[size:]
	}
	return loads
}

// publishedOnto returns, by the head of each publish that still has its two tags, the snapshot that main had before.
func (c *TableChange) publishedOnto() map[int64]int64 {
	refs, bases := maps.Collect(c.Table.Metadata().Refs()), map[int64]int64{}
	for name, head := range refs {
		publish, isHead := strings.CutSuffix(name, HeadTagSuffix)
		if base, tagged := refs[publish+BaseTagSuffix]; isHead && tagged && strings.HasPrefix(name, ReservedPrefix) {
			bases[head.SnapshotID] = base.SnapshotID
		}
	}
	return bases
}

// RowsGained is how many more rows a commit adds than it deletes, as its summary claims.
func RowsGained(s *table.Snapshot) (rows int64) {
	for key, sign := range map[string]int64{"added-records": 1, "deleted-records": -1, "added-position-deletes": -1, "added-equality-deletes": -1} {
		n, _ := strconv.ParseInt(summaryOf(s)[key], 10, 64) // A count that is absent is 0.
		rows += sign * n
	}
	return rows
}

// Since returns the change from any snapshot of the table to the base, with no commits. Nil is the empty table.
// Both of its sides are read with the head's schema.
func (c *TableChange) Since(ctx context.Context, id *int64) (*TableChange, error) {
	from, err := snapshotOf(c.Table, id)
	if err != nil {
		return nil, err
	}
	before, err := c.reader.view(ctx, from)
	if err != nil {
		return nil, err
	}
	since := *c
	since.Base = Side{Snapshot: from, Schema: c.Head.Schema, Groups: before.groups}
	since.Head = Side{Snapshot: c.Base.Snapshot, Schema: c.Head.Schema, Groups: c.Base.Groups}
	since.Commits = nil
	since.Added, since.Removed, err = diff(ctx, before, &view{groups: c.Base.Groups})
	return &since, err
}
