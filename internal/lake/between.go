package lake

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go/table"
)

// Between returns the change from one snapshot of a table to another, both read
// with today's schema. Nil is the empty table. If head does not descend from
// base, the whole difference is one commit.
func (l *Lake) Between(ctx context.Context, name string, base, head *int64) (*TableChange, error) {
	tbl, err := l.Load(ctx, name)
	if err != nil {
		return nil, err
	}
	from, errBase := snapshotOf(tbl, base)
	to, errHead := snapshotOf(tbl, head)
	if err := cmp.Or(errBase, errHead); err != nil {
		return nil, onTable(name, err)
	}
	c, err := between(ctx, name, tbl, from, to)
	if err != nil {
		return nil, onTable(name, err)
	}
	c.readOldTypes()
	return c, nil
}

// AsItStands returns the change from main to a branch's own snapshot, with no replay. The table must have the branch.
func AsItStands(ctx context.Context, name string, tbl *table.Table, branch string) (*TableChange, error) {
	return toTip(ctx, name, tbl, tbl.CurrentSnapshot(), tbl.SnapshotByName(branch))
}

// toTip is between, read with the schema that the branch has staged, whatever has become of main's.
func toTip(ctx context.Context, name string, tbl *table.Table, base, tip *table.Snapshot) (*TableChange, error) {
	c, err := between(ctx, name, tbl, base, tip)
	if err != nil || tip == nil {
		return c, onTable(name, err)
	}
	meta := tbl.Metadata()
	f, _ := split(meta, tbl.CurrentSnapshot(), tip)
	stages := slices.ContainsFunc(f.own, func(s *table.Snapshot) bool { return summarized(s).Stages() })
	if written := RecordedSchema(meta, tip); written != nil && (stages || retypes(written, c.Head.Schema) != "") {
		c.Head.Schema = written
		c.readBothSides()
	}
	return c, nil
}

// OwnChange returns a branch's change from where it left main, whatever main has done since.
func OwnChange(ctx context.Context, name string, tbl *table.Table, branch string) (*TableChange, error) {
	tip, err := tipOf(tbl.Metadata(), branch)
	if err != nil {
		return nil, onTable(name, err)
	}
	var base *table.Snapshot
	if tip != nil {
		f, _ := split(tbl.Metadata(), tbl.CurrentSnapshot(), tip)
		if base, err = snapshotOf(tbl, f.at); err != nil {
			return nil, onTable(name, err)
		}
	}
	return toTip(ctx, name, tbl, base, tip)
}

func snapshotOf(tbl *table.Table, id *int64) (*table.Snapshot, error) {
	if id == nil {
		return nil, nil
	}
	if s := tbl.SnapshotByID(*id); s != nil {
		return s, nil
	}
	return nil, fmt.Errorf("snapshot %d has expired, or never was this table's", *id)
}

func between(ctx context.Context, name string, tbl *table.Table, base, head *table.Snapshot) (*TableChange, error) {
	c, err := unchanged(ctx, name, tbl, base)
	if err != nil {
		return nil, err
	}
	c.HasBranch, c.Head.Snapshot = true, head
	if SameID(IDOf(base), IDOf(head)) {
		return c, nil
	}
	path := []*table.Snapshot{head}
	c.FastForward = false
	if head != nil {
		if history, complete := History(tbl, IDOf(base), head.SnapshotID); complete {
			path, c.FastForward = nil, true
			for i := range history {
				path = append(path, &history[i])
			}
		}
	}
	before, err := c.reader.view(ctx, base)
	if err != nil {
		return nil, err
	}
	steps := make([]step, len(path))
	for i, s := range path {
		if steps[i], err = c.reader.step(ctx, before, s, summaryOf(s)[KeyAuthor]); err != nil {
			return nil, err
		}
		before = steps[i].after
	}
	return c, c.setHead(ctx, head, steps)
}
