package lake

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go/table"
)

// replay drafts a branch's commits on today's main, one snapshot for each.
func (l *Lake) replay(ctx context.Context, c *TableChange, f fork, steps []step) (*draft, error) {
	d, err := c.newDraft(c.Base.Snapshot)
	if err != nil {
		return nil, err
	}
	p := replayer{lake: l, change: c, draft: d, theirs: f.theirs, remedy: rewriteRemedy}
	for i, st := range steps {
		e := edit{operation: operationOf(st.source), summary: replayedSummary(st.source, st.Author), schemaID: c.Base.Schema.ID}
		if id := st.source.SchemaID; id != nil && !c.Base.Schema.Equals(c.Head.Schema) {
			e.schemaID = *id
		}
		if err := p.apply(ctx, st, e, d.renumbering(steps[:i+1])); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// renumbering gives the sequence numbers for the files of the last of some steps, whose others the draft has copied.
// A compaction lists its files under an older number, so that deletes written meanwhile still reach them. Their order is kept.
func (d *draft) renumbering(steps []step) func(int64) int64 {
	return func(seq int64) int64 {
		for i, st := range slices.Backward(steps) {
			switch {
			case seq < writtenAs(st.source):
			case i == len(steps)-1:
				return inherit
			default:
				return d.snapshots[i].SequenceNumber
			}
		}
		return seq
	}
}

// repeat makes an edit add and remove the files that a step did.
func (e *edit) repeat(ctx context.Context, r *reader, st step, renumber func(int64) int64) error {
	added, removed, err := r.fileDiff(ctx, st.before, st.after)
	if err != nil {
		return err
	}
	for _, f := range added {
		e.add = append(e.add, &file{DataFile: f.DataFile, id: f.id, partition: f.partition, seq: renumber(f.seq)})
	}
	e.remove, e.spared = removed, map[string]bool{}
	for _, m := range without(st.before.manifests, without(st.before.manifests, st.after.manifests, manifestID), manifestID) {
		e.spared[m.id] = true
	}
	return nil
}

// replayer puts commits on a main other than the one that they were written on.
type replayer struct {
	lake   *Lake
	change *TableChange
	draft  *draft
	// theirs are main's commits that the replayed ones never saw, oldest first.
	theirs []*table.Snapshot
	remedy string
}

// apply drafts one commit, and proves that it does there exactly what it did where it was written.
func (p replayer) apply(ctx context.Context, st step, e edit, renumber func(int64) int64) error {
	r := p.change.reader
	onto, err := r.view(ctx, p.draft.last())
	if err != nil {
		return err
	}
	if err := p.check(ctx, st, onto); err != nil {
		return err
	}
	if err := e.repeat(ctx, r, st, renumber); err != nil {
		return err
	}
	// A delete file that main has dropped too is no matter, and the proof below catches any other absence.
	if _, err := p.draft.add(ctx, e); err != nil {
		return err
	}
	result, err := r.view(ctx, p.draft.last())
	if err != nil {
		return err
	}
	gained, lost, err := diff(ctx, onto, result)
	if err != nil {
		return err
	}
	stray := slices.Concat(without(gained, st.Added, unitKey), without(st.Added, gained, unitKey),
		without(lost, st.Removed, unitKey), without(st.Removed, lost, unitKey))
	if len(stray) > 0 {
		return p.conflict(ctx, stray, fmt.Sprintf("on today's main, delete files would reach other rows than they did in commit %d", st.Snapshot))
	}
	return nil
}

// check applies the conflict rules to a commit and to what main did behind its back.
func (p replayer) check(ctx context.Context, st step, onto *view) error {
	theirAdded, theirRemoved, err := diff(ctx, st.before, onto)
	if err != nil {
		return err
	}
	if st.replaces() && len(theirAdded) > 0 {
		return p.conflict(ctx, theirAdded, fmt.Sprintf("commit %d replaces the table, and main has since gained rows that it never saw", st.Snapshot))
	}
	if both := sameFiles(theirRemoved, st.Removed); len(both) > 0 {
		return p.conflict(ctx, both, fmt.Sprintf("main has since removed, or deleted rows from, %s that commit %d also changes", countFiles(both), st.Snapshot))
	}
	if both := sameFiles(theirAdded, st.Added); len(both) > 0 {
		return p.conflict(ctx, both, fmt.Sprintf("main already holds %s that commit %d adds", countFiles(both), st.Snapshot))
	}
	// A rollback is defined by its files, and an append by no filter at all.
	if st.Summary[KeyRollback] != "" || st.Operation == string(table.OpAppend) && len(st.Removed) == 0 {
		return nil
	}
	ours := slices.Concat(st.Added, st.Removed)
	theirAdded, theirRemoved = inPartitionsOf(theirAdded, ours), inPartitionsOf(theirRemoved, ours)
	if len(theirAdded)+len(theirRemoved) == 0 {
		return nil
	}
	for _, side := range [][2][]Unit{{st.Added, st.Removed}, {theirAdded, theirRemoved}} {
		if len(side[0]) == 0 || len(side[1]) == 0 || p.lake.inspector.SameRows == nil {
			continue
		}
		if same, err := p.lake.inspector.SameRows(ctx, p.change, side[0], side[1]); err != nil || same {
			return err
		}
	}
	return p.conflict(ctx, slices.Concat(theirAdded, theirRemoved),
		fmt.Sprintf("commit %d (%s) replaces rows where main has since changed rows that it never saw", st.Snapshot, st.Operation))
}

// inPartitionsOf selects the units that may share a partition with one of others.
func inPartitionsOf(units, others []Unit) []Unit {
	partitions := map[string]Unit{}
	for _, u := range others {
		partitions[partitionKey(u.Data)] = u
	}
	return slices.DeleteFunc(slices.Clone(units), func(u Unit) bool {
		if _, ok := partitions[partitionKey(u.Data)]; ok {
			return false
		}
		for _, other := range partitions {
			if other.Data.SpecID() != u.Data.SpecID() && mayShareRows(u.Data, other.Data) {
				return false
			}
		}
		return true
	})
}

func countFiles(units []Unit) string {
	if len(units) == 1 {
		return "a data file"
	}
	return fmt.Sprintf("%d data files", len(units))
}

// conflict names the partitions of the disputed units, and main's commit that touched them.
func (p replayer) conflict(ctx context.Context, disputed []Unit, reason string) error {
	c := p.change
	hide := func(int) bool { return false }
	if p.lake.inspector.Restricted != nil {
		ids, err := p.lake.inspector.Restricted(c.Name, c.Table.Metadata().Schemas())
		hide = func(column int) bool { return err != nil || slices.Contains(ids, column) }
	}
	return &ConflictError{
		Table: c.Name, Reason: reason + "; " + p.remedy,
		Partitions: partitionNames(c.Table.Metadata(), disputed, hide), Other: p.culprit(ctx, disputed),
	}
}

// culprit finds main's first commit that touched one of the disputed files. It
// only improves a message, so it settles for main's newest.
func (p replayer) culprit(ctx context.Context, disputed []Unit) int64 {
	r := p.change.reader
	for _, s := range p.theirs {
		before, err := r.view(ctx, r.meta.SnapshotByID(orZero(s.ParentSnapshotID)))
		if err != nil {
			break
		}
		st, err := r.step(ctx, before, s, "")
		if err != nil {
			break
		}
		if len(sameFiles(slices.Concat(st.Added, st.Removed), disputed)) > 0 {
			return s.SnapshotID
		}
	}
	return orZero(IDOf(p.change.Base.Snapshot))
}
