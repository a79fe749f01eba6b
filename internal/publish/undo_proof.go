package publish

import (
	"context"
	"errors"
	"slices"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// Undoing says how far a change bears out its claim to roll a block back.
type Undoing struct {
	// Block is the one that it takes back, on some table at least, or 0.
	Block int64
	// Exact reports that it undoes the block on every table where that still stands, and does nothing else.
	Exact bool
	// RestoredAuthors wrote the change that comes back, if Block took one back.
	RestoredAuthors []string
}

// UndoingOf checks a change against the block that its branch is named after. A name and a
// summary are claims that anyone who writes to a branch can make.
func (h History) UndoingOf(ctx context.Context, change *lake.Change) (Undoing, error) {
	number := namedAfter(change)
	if number < 1 {
		return Undoing{}, nil
	}
	block, err := h.Ledger.Block(ctx, number)
	if errors.Is(err, ledger.ErrNoBlock) {
		return Undoing{}, nil
	} else if err != nil {
		return Undoing{}, err
	}
	undos, holdsOne := map[string]lake.Undo{}, false
	for _, t := range ledger.Moved(block) {
		tc := change.Table(t.Name)
		if tc == nil {
			continue
		}
		// Rows that can't be followed leave the plain undo, which the change then fails to match.
		if undos[t.Name], err = h.undoOn(ctx, block, tc, ""); err != nil && !lake.IsConflict(err) {
			return Undoing{}, err
		}
		if !holdsOne {
			if holdsOne, err = tc.HoldsUndo(ctx, undos[t.Name]); err != nil {
				return Undoing{}, err
			}
		}
	}
	if !holdsOne {
		return Undoing{}, nil
	}
	undoing := Undoing{Block: number}
	if undoing.Exact, err = h.isExactUndo(ctx, change, block, undos); err != nil {
		return Undoing{}, err
	}
	undoing.RestoredAuthors, err = h.authorsRestoredBy(ctx, block)
	return undoing, err
}

// authorsRestoredBy follows rollbacks of rollbacks to the publish that they began with. Every second one restores it.
func (h History) authorsRestoredBy(ctx context.Context, undone *ledger.Block) (_ []string, err error) {
	restored := false
	for ; undone.Undoes > 0; restored = !restored {
		if undone, err = h.Ledger.Block(ctx, undone.Undoes); err != nil {
			return nil, err
		}
	}
	if !restored {
		return nil, nil
	}
	return undone.Authors, nil
}

func (h History) isExactUndo(ctx context.Context, change *lake.Change, block *ledger.Block, undos map[string]lake.Undo) (bool, error) {
	standing, _, err := h.standing(ctx, block)
	if err != nil {
		return false, err
	}
	names := ledger.Names(standing)
	if slices.ContainsFunc(change.Tables, func(tc *lake.TableChange) bool { return tc.Changed() && !slices.Contains(names, tc.Name) }) {
		return false, nil
	}
	for _, t := range standing {
		tc := change.Table(t.Name)
		if tc == nil {
			return false, nil
		}
		if exact, err := tc.IsUndo(ctx, undos[t.Name]); !exact {
			return false, err
		}
	}
	return true, nil
}

// WhollyUndoneBy returns the newest rollback of a block, if the block stands rolled back on all its tables, or else nil.
func (h History) WhollyUndoneBy(ctx context.Context, block *ledger.Block) (*ledger.Block, error) {
	standing, undoneBy, err := h.standing(ctx, block)
	if err != nil || len(standing) > 0 || undoneBy == 0 {
		return nil, err
	}
	return h.Ledger.Block(ctx, undoneBy)
}

// standing returns the tables on which a block has not been rolled back, and its newest rollback on the others.
func (h History) standing(ctx context.Context, block *ledger.Block) (tables []ledger.SealedTable, undoneBy int64, _ error) {
	for _, t := range ledger.Moved(block) {
		switch undo, err := h.RollbackOf(ctx, block, t.Name); {
		case err != nil:
			return nil, 0, err
		case undo == nil:
			tables = append(tables, t)
		default:
			undoneBy = max(undoneBy, undo.Number)
		}
	}
	return tables, undoneBy, nil
}
