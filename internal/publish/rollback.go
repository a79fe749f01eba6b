package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

const rollbackPrefix = "rollback/"

// RollbackBranch names the branch that undoes a block.
func RollbackBranch(block int64) string { return rollbackPrefix + strconv.FormatInt(block, 10) }

// UndoCommits creates the branch on the tables that lack it. Where an earlier
// call made it, it stays, since approvals are bound to its snapshots, unless it
// has landed and been rolled back itself, or an erasure has overtaken it.
func (h History) UndoCommits(ctx context.Context, l *lake.Lake, block *ledger.Block, author string) (commits []table.TableCommit, err error) {
	if err := checkMoved(block); err != nil {
		return nil, err
	}
	standing, _, err := h.standing(ctx, block)
	if err != nil {
		return nil, err
	}
	var missing []*lake.TableChange
	for _, t := range ledger.Moved(block) {
		// Where an earlier rollback did part of the work, this one does the rest.
		done := len(standing) > 0 && !slices.Contains(ledger.Names(standing), t.Name)
		loaded, started, err := h.undoStarted(ctx, l, block, t)
		if err != nil {
			return nil, err
		} else if started || done {
			continue
		}
		main, err := l.ResolveTable(ctx, t.Name, loaded, table.MainBranch)
		if err != nil {
			return nil, err
		}
		missing = append(missing, main)
	}
	if len(missing) == 0 {
		return nil, nil
	}
	if err := checkNotAnErasure(block); err != nil {
		return nil, err
	}
	// No manifest is stored until every table's part is known to be allowed.
	undos := make([]lake.Undo, len(missing))
	for i, main := range missing {
		if undos[i], err = h.tryUndo(ctx, l, block, main, author); err != nil {
			return nil, err
		}
	}
	for _, undo := range undos {
		commit, err := l.RollbackCommit(ctx, h.Branch, undo)
		if err != nil {
			return nil, err
		}
		commits = append(commits, commit)
	}
	return commits, nil
}

// tryUndo returns a block's undo on one table, if it fits today's main and no erasure forbids it. It writes nothing.
func (h History) tryUndo(ctx context.Context, l *lake.Lake, block *ledger.Block, main *lake.TableChange, author string) (lake.Undo, error) {
	undo, err := h.undoOn(ctx, block, main, author)
	if err != nil {
		return undo, err
	}
	change, err := l.TryUndo(ctx, main, undo)
	if conflict, ok := errors.AsType[*lake.ConflictError](err); ok && undo.Remains == nil {
		return undo, cmp.Or(h.checkNotErasedFrom(ctx, block, main, conflict.Other), err)
	} else if err != nil {
		return undo, err
	}
	return undo, h.checkRestores(ctx, block, change)
}

func checkMoved(block *ledger.Block) error {
	if len(ledger.Moved(block)) > 0 {
		return nil
	}
	return obstaclef(Obstacle{Kind: NothingToUndo},
		"block %d (%s) published no commit, so there is nothing to roll back; `wapgate log` lists the publishes", block.Number, block.Kind)
}

func undoOf(t ledger.SealedTable, author string) lake.Undo {
	return lake.Undo{Table: t.Name, UUID: t.UUID, Base: t.Before, Head: t.After, Author: author}
}

func obstaclef(o Obstacle, format string, args ...any) error {
	o.Message = fmt.Sprintf(format, args...)
	return &o
}

// undoStarted loads one of a block's tables, and reports that its branch is to stay as it is.
func (h History) undoStarted(ctx context.Context, l *lake.Lake, block *ledger.Block, t ledger.SealedTable) (_ *table.Table, started bool, _ error) {
	if !l.Governs(t.Name) {
		return nil, false, obstaclef(Obstacle{Kind: Ungoverned, Table: t.Name},
			"block %d changed %s, which the config no longer governs; add it under `tables` to roll the block back whole", block.Number, t.Name)
	}
	loaded, err := l.Load(ctx, t.Name)
	if err != nil {
		return nil, false, err
	}
	tip := loaded.SnapshotByName(h.Branch)
	switch {
	case tip == nil:
		return loaded, false, nil
	case tip.Summary == nil || tip.Summary.Properties[lake.KeyRollback] != strconv.FormatInt(*t.After, 10):
		return nil, false, obstaclef(Obstacle{Kind: BranchTaken, Table: t.Name},
			"the branch %s of %s does not hold just the rollback of block %d; run `wapgate branch delete %[1]s` and try again", h.Branch, t.Name, block.Number)
	case loaded.CurrentSnapshot() != nil && lake.IsAncestor(loaded.Metadata(), tip.SnapshotID, loaded.CurrentSnapshot().SnapshotID):
		undo, err := h.RollbackOf(ctx, block, t.Name)
		return loaded, undo != nil, err
	}
	// A branch from before an erasure keeps the erased rows, and may name files that are gone.
	erasure, err := h.erasureMissedBy(ctx, t.Name, loaded, tip.SnapshotID)
	if erasure == nil || erasure.Time.Before(time.UnixMilli(tip.TimestampMs)) {
		return loaded, true, err
	}
	err = h.checkNotExpired(ctx, block, t, loaded)
	if errors.Is(err, lake.ErrUndoExpired) {
		return loaded, true, nil
	}
	return loaded, false, err
}

// checkNotExpired refuses an undo whose table is gone, or whose snapshots are, with no erasure's note to stand in. It reads no manifest.
func (h History) checkNotExpired(ctx context.Context, block *ledger.Block, t ledger.SealedTable, loaded *table.Table) error {
	gone := undoOf(t, "").Check(loaded)
	if !errors.Is(gone, lake.ErrUndoExpired) {
		return gone
	}
	erasures, err := h.erasuresAfter(ctx, block.Number, t.Name)
	if _, noted := newestNote(loaded, t.Name, block, erasures); noted != nil || err != nil {
		return err
	}
	return gone
}

// namedAfter returns the block that a change claims, by its branch's name, to roll back, or 0.
func namedAfter(change *lake.Change) int64 {
	digits, ok := strings.CutPrefix(change.Branch, rollbackPrefix)
	number, err := strconv.ParseInt(digits, 10, 64)
	if ok && err == nil && slices.ContainsFunc(change.Tables, (*lake.TableChange).RollsBack) {
		return number
	}
	return 0
}
