package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/support/panics"
)

// Resolve pins a branch and main on every governed table, and works out what
// publishing the branch would do. It writes nothing. The error wraps ErrNoBranch
// if no table has the branch, and a *ConflictError for each table whose change
// cannot be put on today's main.
func (l *Lake) Resolve(ctx context.Context, branch string) (*Change, error) {
	if branch == table.MainBranch {
		return nil, errors.New("main is what a branch is audited against; name the branch to audit (`wapgate branch list` shows them)")
	}
	var ungoverned []string
	for _, t := range l.ungoverned(ctx, branch) {
		if IsPlaceholder(t.Metadata()) {
			return nil, fmt.Errorf("the branch creates %s, which the config does not govern, so a publish would leave it behind; add it under `tables`, or drop it on the branch", t.name)
		}
		ungoverned = append(ungoverned, t.name)
	}
	tables, err := l.pin(ctx, branch)
	if err != nil {
		return nil, err
	}
	change, err := l.resolveAll(ctx, tables, branch)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(change.Tables, func(c *TableChange) bool { return c.HasBranch }) {
		return nil, noBranch(branch, tables, ungoverned)
	}
	change.Ungoverned = ungoverned
	if err := admitJoined(change); err != nil {
		return nil, err
	}
	return change, nil
}

// ResolveMain returns the change that changes nothing: main on both sides.
func (l *Lake) ResolveMain(ctx context.Context) (*Change, error) {
	tables, err := l.pin(ctx, table.MainBranch)
	if err != nil {
		return nil, err
	}
	return l.resolveAll(ctx, tables, table.MainBranch)
}

// Read returns any table of the catalog, governed or not, with main on both sides.
func (l *Lake) Read(ctx context.Context, name string) (*TableChange, error) {
	tbl, err := l.Load(ctx, name)
	if err != nil {
		return nil, err
	}
	return l.ResolveTable(ctx, name, tbl, table.MainBranch)
}

func (l *Lake) resolveAll(ctx context.Context, tables []named, branch string) (*Change, error) {
	tables, err := l.seenBy(tables, branch)
	if err != nil {
		return nil, err
	}
	change := &Change{Branch: branch, Tables: make([]*TableChange, len(tables))}
	conflicts := make([]error, len(tables))
	err = panics.Each(len(tables), parallelism, func(i int) (err error) {
		change.Tables[i], err = l.ResolveTable(ctx, tables[i].name, tables[i].Table, branch)
		if IsConflict(err) {
			conflicts[i] = err
			return nil
		}
		return err
	})
	if err := cmp.Or(err, errors.Join(conflicts...)); err != nil {
		return nil, err
	}
	return change, nil
}

// ResolveTable resolves a branch on one loaded table, which need not have it.
func (l *Lake) ResolveTable(ctx context.Context, name string, tbl *table.Table, branch string) (*TableChange, error) {
	c, err := unchanged(ctx, name, tbl, tbl.CurrentSnapshot())
	if err == nil && branch != table.MainBranch {
		c.branch = branch
		err = l.follow(ctx, c)
	}
	if err != nil {
		return nil, onTable(name, err)
	}
	return c, nil
}

// unchanged returns a change with one snapshot on both sides.
func unchanged(ctx context.Context, name string, tbl *table.Table, s *table.Snapshot) (*TableChange, error) {
	fs, err := tbl.FS(ctx)
	if err != nil {
		return nil, err
	}
	r := newReader(tbl.Metadata(), fs)
	v, err := r.view(ctx, s)
	if err != nil {
		return nil, err
	}
	side := Side{Snapshot: s, Schema: tbl.Schema(), Groups: v.groups}
	return &TableChange{
		Name: name, UUID: tbl.Metadata().TableUUID().String(), Table: tbl, IO: fs, NameMapping: tbl.NameMapping(),
		FastForward: true, Base: side, Head: side, reader: r,
	}, nil
}

// follow moves the head of an unchanged table to its branch.
func (l *Lake) follow(ctx context.Context, c *TableChange) error {
	meta := c.Table.Metadata()
	record, err := recordOf(meta, c.branch)
	if err != nil {
		return err
	}
	if c.tip, err = tipOf(meta, c.branch); err != nil {
		return err
	}
	if c.tip == nil {
		return record.checkWhole(c.branch, nil, l.Now())
	}
	f, err := c.findFork(ctx, record)
	if err != nil {
		return err
	}
	c.HasBranch, c.Head.Snapshot, c.FastForward = true, c.tip, len(f.theirs) == 0
	c.Unwritten = record.unwritten(c.tip)
	c.beganEmpty = f.at == nil && c.Base.Snapshot != nil && summaryOf(f.own[0])[keyStart] == ""

	steps, err := c.steps(ctx, f, record)
	if err != nil {
		return err
	}
	steps = withoutLanded(steps, f.theirs)
	if len(steps) == 0 {
		return nil
	}
	if err := c.stage(ctx, f, steps); err != nil {
		return c.adviseOnSide(err, steps)
	}
	head := c.tip
	if !c.FastForward {
		if c.replayed, err = l.replay(ctx, c, f, steps); err != nil {
			return err
		}
		head = c.replayed.last()
	}
	if err := c.setHead(ctx, head, steps); err != nil {
		return err
	}
	c.readBothSides()
	return nil
}

// setHead gives the head a snapshot's content.
func (c *TableChange) setHead(ctx context.Context, s *table.Snapshot, steps []step) error {
	base, err := c.reader.view(ctx, c.Base.Snapshot)
	if err != nil {
		return err
	}
	head, err := c.reader.view(ctx, s)
	if err != nil {
		return err
	}
	for _, st := range steps {
		c.Commits = append(c.Commits, st.Commit)
	}
	c.Head.Groups = head.groups
	c.Added, c.Removed, err = diff(ctx, base, head)
	return err
}

// step is a commit with the content before and after it.
type step struct {
	Commit
	source        *table.Snapshot
	before, after *view
}

// steps compares each of a branch's own snapshots with its parent.
func (c *TableChange) steps(ctx context.Context, f fork, record branchRecord) ([]step, error) {
	r := c.reader
	steps, err := each(f.own, func(s *table.Snapshot) (st step, err error) {
		var before *view
		switch parent := r.meta.SnapshotByID(orZero(s.ParentSnapshotID)); {
		case s == f.own[0] && f.at == nil:
			before = &view{}
		case parent == nil:
			before, err = r.viewBefore(ctx, s)
		default:
			before, err = r.view(ctx, parent)
		}
		if err != nil {
			return st, err
		}
		st, err = r.step(ctx, before, s, record.authorOf(s))
		st.JobMaskKey = record.maskKeyOf(s)
		return st, err
	})
	return slices.DeleteFunc(steps, func(st step) bool {
		return st.Summary[keyStart] != "" && len(st.before.manifests)+len(st.after.manifests) == 0
	}), err
}

// step describes the commit that leads from before to a snapshot, or to the empty table.
func (r *reader) step(ctx context.Context, before *view, s *table.Snapshot, author string) (step, error) {
	after, err := r.view(ctx, s)
	if err != nil {
		return step{}, err
	}
	st := step{source: s, before: before, after: after, Commit: Commit{Author: author, Operation: string(table.OpDelete)}}
	if s != nil {
		st.Snapshot, st.Time = s.SnapshotID, time.UnixMilli(s.TimestampMs).UTC()
		st.Operation, st.Summary = string(operationOf(s)), summaryOf(s)
	}
	if st.Added, st.Removed, err = diff(ctx, before, after); err != nil {
		return step{}, err
	}
	return st, r.checkNewDeletes(ctx, before, after)
}

// withoutLanded drops the commits that main holds a copy of, so that nothing lands twice.
func withoutLanded(steps []step, theirs []*table.Snapshot) []step {
	landed := originsOf(theirs)
	return slices.DeleteFunc(steps, func(st step) bool { return landed[originOf(st.source)] })
}
