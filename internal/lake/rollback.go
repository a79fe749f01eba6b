package lake

import (
	"context"
	"errors"
	"fmt"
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
	if now := meta.TableUUID().String(); now != undo.UUID {
		return commit, fmt.Errorf("it was dropped and created again since that publish (its UUID was %s and is %s)", undo.UUID, now)
	}
	base, errBase := snapshotOf(tbl, undo.Base)
	head, errHead := snapshotOf(tbl, undo.Head)
	if err := errors.Join(errBase, errHead); err != nil {
		return commit, fmt.Errorf("the publish can no longer be rolled back (see rollback_window): %w", err)
	}
	c, err := unchanged(ctx, undo.Table, tbl, tbl.CurrentSnapshot())
	if err != nil {
		return commit, err
	}
	c.branch = branch
	if c.tip, err = tipOf(meta, branch); err != nil {
		return commit, err
	}
	published, err := c.reader.view(ctx, head)
	if err != nil {
		return commit, err
	}
	st, err := c.reader.step(ctx, published, base, undo.Author)
	if err != nil {
		return commit, err
	}
	commit = c.branchCommit()
	e := edit{operation: table.OpOverwrite, summary: iceberg.Properties{KeyRollback: strconv.FormatInt(orZero(undo.Head), 10)}}
	staged, schema, err := c.undoShape(ctx, base, head)
	if err != nil {
		return commit, err
	}
	if e.schemaID, commit.Updates, err = register(meta, schema); err != nil {
		return commit, err
	}
	c.Head.Schema = schema
	d, err := c.newDraft(c.Base.Snapshot)
	if err != nil {
		return commit, err
	}
	if undo.Author != "" {
		e.summary[KeyAuthor] = undo.Author
	}
	st.Snapshot, st.Summary = orZero(undo.Head), e.summary
	p := replayer{lake: l, change: c, draft: d, remedy: "roll back the later publish first, or write the correction on a new branch"}
	if head != nil {
		f, _ := split(meta, c.Base.Snapshot, head)
		p.theirs = f.theirs
	}
	// Restored files get their old sequence numbers back, and with them their old deletes.
	if err := p.apply(ctx, st, e, func(seq int64) int64 { return seq }); err != nil {
		return commit, err
	}
	if err := staged.addTo(d.last().Summary.Properties); err != nil {
		return commit, err
	}
	commit.Updates = append(append(commit.Updates, d.updates()...), moveBranch(meta, branch, d.last().SnapshotID))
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
