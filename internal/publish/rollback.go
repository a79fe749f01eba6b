package publish

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

const rollbackPrefix = "rollback/"

// RollbackBranch names the branch that undoes a block.
func RollbackBranch(block int64) string { return rollbackPrefix + strconv.FormatInt(block, 10) }

// UndoCommits creates the branch on the tables that lack it. Where an earlier
// call made it, it stays, since approvals are bound to its snapshots, unless it
// has landed and been rolled back itself.
func (h History) UndoCommits(ctx context.Context, l *lake.Lake, block *ledger.Block, author string) (commits []table.TableCommit, err error) {
	if err := checkMoved(block); err != nil {
		return nil, err
	}
	standing, _, err := h.standing(ctx, block)
	if err != nil {
		return nil, err
	}
	var missing []ledger.SealedTable
	for _, t := range ledger.Moved(block) {
		// Where an earlier rollback did part of the work, this one does the rest.
		done := len(standing) > 0 && !slices.Contains(ledger.Names(standing), t.Name)
		if _, started, err := h.undoStarted(ctx, l, block, t); err != nil {
			return nil, err
		} else if !started && !done {
			missing = append(missing, t)
		}
	}
	if len(missing) == 0 {
		return nil, nil
	}
	if err := h.CheckUndoable(ctx, block.Number); err != nil {
		return nil, err
	}
	for _, t := range missing {
		commit, err := l.RollbackCommit(ctx, h.Branch, undoOf(t, author))
		if err != nil {
			return nil, err
		}
		commits = append(commits, commit)
	}
	return commits, nil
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
	switch tip := loaded.SnapshotByName(h.Branch); {
	case tip == nil:
		return loaded, false, nil
	case tip.Summary == nil || tip.Summary.Properties[lake.KeyRollback] != strconv.FormatInt(*t.After, 10):
		return nil, false, obstaclef(Obstacle{Kind: BranchTaken, Table: t.Name},
			"the branch %s of %s does not hold just the rollback of block %d; run `wapgate branch delete %[1]s` and try again", h.Branch, t.Name, block.Number)
	case loaded.CurrentSnapshot() != nil && lake.IsAncestor(loaded.Metadata(), tip.SnapshotID, loaded.CurrentSnapshot().SnapshotID):
		undo, err := h.RollbackOf(ctx, block, t.Name)
		return loaded, undo != nil, err
	}
	return loaded, true, nil
}

// CheckUndoable refuses a block whose rollback could restore erased rows: one of
// its tables has had an erasure, from that block on.
func (h History) CheckUndoable(ctx context.Context, number int64) error {
	undone, err := h.Ledger.Block(ctx, number)
	if err != nil {
		return err
	}
	for _, t := range undone.Tables {
		for block, err := range h.Ledger.History(ctx, t.Name) {
			if err != nil {
				return err
			}
			if block.Number < number {
				break
			}
			if block.Erasure {
				return obstaclef(Obstacle{Kind: Erased, Table: t.Name, Block: block.Number},
					"block %d cannot be rolled back: that could restore the rows that block %d erased. Write the correction on a new branch", number, block.Number)
			}
		}
	}
	return nil
}

// checkRollbacks finds the blocks that a table's commits undo, whatever their
// branch is called, and refuses those that can no longer be undone.
func (h History) checkRollbacks(ctx context.Context, tc *lake.TableChange) error {
	for _, c := range tc.Commits {
		undone := c.Summary[lake.KeyRollback]
		if undone == "" {
			continue
		}
		for block, err := range h.Ledger.History(ctx, tc.Name) {
			if err != nil {
				return err
			}
			if t := block.Table(tc.Name); t.After != nil && strconv.FormatInt(*t.After, 10) == undone {
				if err := h.CheckUndoable(ctx, block.Number); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// UndoneBy returns the block that a change claims to roll back, or 0.
func UndoneBy(change *lake.Change) int64 {
	digits, ok := strings.CutPrefix(change.Branch, rollbackPrefix)
	number, err := strconv.ParseInt(digits, 10, 64)
	for _, tc := range change.Tables {
		if ok && err == nil && slices.ContainsFunc(tc.Commits, func(c lake.Commit) bool { return c.Summary[lake.KeyRollback] != "" }) {
			return number
		}
	}
	return 0
}
