package lake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// HoldsUndo reports that one of the change's commits takes back the files of a publish, whatever
// else the change does. Once the publish's snapshots have expired, the commit's own word is taken.
func (c *TableChange) HoldsUndo(ctx context.Context, undo Undo) (bool, error) {
	claims := slices.DeleteFunc(slices.Clone(c.Commits), func(commit Commit) bool { return !undo.claimedBy(commit) })
	if len(claims) == 0 {
		return false, nil
	}
	base, head, err := undo.snapshotsIn(c.Table)
	if err != nil {
		return errors.Is(err, ErrUndoExpired), nil
	}
	back, err := c.stepBack(ctx, undo, base, head)
	if err != nil {
		return false, onTable(c.Name, err)
	}
	return slices.ContainsFunc(claims, func(commit Commit) bool {
		return slices.Equal(Keys(commit.Added), Keys(back.Added)) && slices.Equal(Keys(commit.Removed), Keys(back.Removed))
	}), nil
}

// IsUndo proves that the change is the undo of a publish and nothing else. It drafts that undo
// afresh on the change's base, and compares every file and all that is staged. It writes nothing.
func (c *TableChange) IsUndo(ctx context.Context, undo Undo) (bool, error) {
	// An engine's own request may hold updates of any kind.
	if c.proposal != nil || len(c.Commits) != 1 || !undo.claimedBy(c.Commits[0]) {
		return false, nil
	}
	// Nothing of a conflict is shown, so no inspector is needed.
	wanted, err := new(Lake).draftUndo(ctx, c.AtBase(), undo)
	if IsConflict(err) || errors.Is(err, ErrUndoExpired) || errors.Is(err, ErrUndoRecreated) {
		return false, nil
	} else if err != nil {
		return false, onTable(c.Name, err)
	}
	if same, err := c.stagesTheSame(wanted.staged); !same {
		return false, onTable(c.Name, err)
	}
	head := c.tip
	if c.replayed != nil {
		head = c.replayed.last()
	}
	got, errGot := c.reader.view(ctx, head)
	want, errWant := c.reader.view(ctx, wanted.last())
	if err := errors.Join(errGot, errWant); err != nil {
		return false, onTable(c.Name, err)
	}
	same, err := c.reader.sameListings(ctx, got, want)
	return same, onTable(c.Name, err)
}

func (u Undo) claimedBy(commit Commit) bool {
	return commit.Summary[KeyRollback] == strconv.FormatInt(orZero(u.Head), 10)
}

// stagesTheSame reports that a publish of the change leaves the table in the shape that a staging would.
func (c *TableChange) stagesTheSame(st staging) (bool, error) {
	got := shapeOf(c.Table.Metadata())
	want, err := st.apply(got)
	if err != nil {
		return false, err
	}
	if c.next != nil {
		got = *c.next
	}
	return want.equals(got) && c.Replaces == st.Replaces, nil
}

// sameListings reports that two views list the same data and delete files, with the same
// sequence numbers and with the same statistics, by which engines skip files.
func (r *reader) sameListings(ctx context.Context, a, b *view) (bool, error) {
	inA, errA := r.filesOf(ctx, without(a.manifests, b.manifests, manifestID))
	inB, errB := r.filesOf(ctx, without(b.manifests, a.manifests, manifestID))
	if err := errors.Join(errA, errB); err != nil {
		return false, err
	}
	listing := func(f *file) string {
		return digest(f.id, target(f), fmt.Sprint(f.seq, f.FileFormat(), orZero(f.ContentSizeInBytes()),
			f.LowerBoundValues(), f.UpperBoundValues(), f.ValueCounts(), f.NullValueCounts(), f.NaNValueCounts()))
	}
	return len(inA) == len(inB) && len(without(inA, inB, listing)) == 0, nil
}

// RollsBack reports that one of the change's commits claims to undo a publish.
func (c *TableChange) RollsBack() bool {
	return slices.ContainsFunc(c.Commits, func(commit Commit) bool { return commit.Summary[KeyRollback] != "" })
}
