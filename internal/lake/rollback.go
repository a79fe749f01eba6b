package lake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

const (
	// anchorTag keeps an empty snapshot off main's history. On a table that has none,
	// Java's snapshot expiry deletes each file that an expired snapshot removed,
	// even if a rollback has restored it.
	anchorTag = ReservedPrefix + "anchor"
	// LastingRefAge, 1,000 years in milliseconds, overrides the table's default age for refs.
	LastingRefAge = 1000 * 365 * 24 * 3600 * 1000
)

// Undo names one table's part of a publish to roll back.
type Undo struct {
	Table, UUID string
	// Base and Head are main before and after the publish. Base is nil for a first load.
	Base, Head *int64
	// Author is who asks for the rollback.
	Author string
	// Remains, if set, are where the rows are now that the publish appended. Base and Head may then have expired.
	Remains *Remains
}

// Why a publish can't be undone, whatever main holds.
var (
	ErrUndoRecreated = errors.New("it was dropped and created again since that publish")
	ErrUndoExpired   = errors.New("the publish can no longer be rolled back (see rollback_window)")
)

// Check refuses an undo whose table or snapshots are gone. It reads no manifest.
func (u Undo) Check(tbl *table.Table) error {
	_, _, err := u.snapshotsIn(tbl)
	return onTable(u.Table, err)
}

func (u Undo) snapshotsIn(tbl *table.Table) (base, head *table.Snapshot, _ error) {
	if now := tbl.Metadata().TableUUID().String(); now != u.UUID {
		return nil, nil, fmt.Errorf("%w (its UUID was %s and is %s)", ErrUndoRecreated, u.UUID, now)
	}
	base, errBase := snapshotOf(tbl, u.Base)
	head, errHead := snapshotOf(tbl, u.Head)
	if err := errors.Join(errBase, errHead); err != nil {
		if u.Remains != nil && !u.Remains.Reshapes {
			return nil, nil, nil
		}
		return nil, nil, fmt.Errorf("%w: %w", ErrUndoExpired, err)
	}
	return base, head, nil
}

// stepBack describes the commit that would lead from a publish's head back to its base.
func (r *reader) stepBack(ctx context.Context, base, head *table.Snapshot) (step, error) {
	published, err := r.view(ctx, head)
	if err != nil {
		return step{}, err
	}
	return r.step(ctx, published, base, "")
}

// stepBack describes the commit that would undo a publish where it was written, or where its remains are.
func (c *TableChange) stepBack(ctx context.Context, undo Undo, base, head *table.Snapshot) (step, error) {
	if undo.Remains != nil {
		return c.takeAway(ctx, undo.Remains)
	}
	return c.reader.stepBack(ctx, base, head)
}

// undoDraft is the snapshot that undoes a publish, still in memory.
type undoDraft struct {
	*draft
	staged staging
	// registers adds the snapshot's schema to the table, if need be.
	registers []table.Update
}

// draftUndo drafts the undo on the base of an unchanged table, and gives that the schema which it would leave.
func (l *Lake) draftUndo(ctx context.Context, c *TableChange, undo Undo) (u undoDraft, _ error) {
	meta := c.Table.Metadata()
	base, head, err := undo.snapshotsIn(c.Table)
	if err != nil {
		return u, err
	}
	st, err := c.stepBack(ctx, undo, base, head)
	if err != nil {
		return u, err
	}
	e := edit{operation: table.OpOverwrite, summary: iceberg.Properties{KeyRollback: strconv.FormatInt(orZero(undo.Head), 10)}}
	if u.staged, c.Head.Schema, err = c.undoShape(ctx, base, head); err != nil {
		return u, err
	}
	if e.schemaID, u.registers, err = register(meta, c.Head.Schema); err != nil {
		return u, err
	}
	if u.draft, err = c.newDraft(c.Base.Snapshot); err != nil {
		return u, err
	}
	if undo.Author != "" {
		e.summary[KeyAuthor] = undo.Author
	}
	st.Snapshot, st.Summary = orZero(undo.Head), e.summary
	p := replayer{lake: l, change: c, draft: u.draft, remedy: undoRemedy}
	if undo.Remains != nil {
		head = undo.Remains.Snapshot
	}
	if head != nil {
		f, _ := split(meta, c.Base.Snapshot, head)
		p.theirs = f.theirs
	}
	// Restored files get their old sequence numbers back, and with them their old deletes.
	if err := p.apply(ctx, st, e, func(seq int64) int64 { return seq }); err != nil {
		return u, err
	}
	return u, u.staged.addTo(u.last().Summary.Properties)
}

// TryUndo returns the change that RollbackCommit's snapshot would make to the base, or its error. It writes nothing.
func (l *Lake) TryUndo(ctx context.Context, c *TableChange, undo Undo) (*TableChange, error) {
	undone := c.AtBase()
	u, err := l.draftUndo(ctx, undone, undo)
	if err == nil {
		err = undone.setHead(ctx, u.last(), nil)
	}
	if err != nil {
		return nil, onTable(c.Name, err)
	}
	undone.readBothSides()
	return undone, nil
}

// AtBase returns the change with its base on both sides.
func (c *TableChange) AtBase() *TableChange {
	return &TableChange{
		Name: c.Name, UUID: c.UUID, Table: c.Table, IO: c.IO, NameMapping: c.NameMapping,
		FastForward: true, Base: c.Base, Head: c.Base, reader: c.reader,
	}
}

// RollbackCommit stores the manifests of a snapshot that undoes a publish on
// today's main, and returns the commit that points branch at it, in place of
// whatever the branch held. Later commits are kept; one that touched the
// publish's files gives a *ConflictError. It stages the undoing of what the publish staged.
func (l *Lake) RollbackCommit(ctx context.Context, branch string, undo Undo) (commit table.TableCommit, err error) {
	tbl, err := l.Load(ctx, undo.Table)
	if err != nil {
		return commit, err
	}
	defer func() { err = onTable(undo.Table, err) }()
	meta := tbl.Metadata()
	c, err := unchanged(ctx, undo.Table, tbl, tbl.CurrentSnapshot())
	if err != nil {
		return commit, err
	}
	c.branch = branch
	if c.tip, err = tipOf(meta, branch); err != nil {
		return commit, err
	}
	u, err := l.draftUndo(ctx, c, undo)
	if err != nil {
		return commit, err
	}
	d := u.draft
	commit = c.branchCommit()
	commit.Updates = append(slices.Concat(u.registers, d.updates()), moveBranch(meta, branch, d.last().SnapshotID))
	if _, ok := Ref(meta, anchorTag); !ok {
		anchor, err := c.storeEmpty(ctx, d)
		if err != nil {
			return commit, err
		}
		commit.Updates = append(append(commit.Updates, anchor.updates()...),
			table.NewSetSnapshotRefUpdate(anchorTag, anchor.last().SnapshotID, table.TagRef, LastingRefAge, 0, 0))
	}
	return commit, d.store(ctx)
}
