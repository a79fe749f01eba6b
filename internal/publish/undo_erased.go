package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// This file holds which rollbacks an erasure forbids, whoever asks. The erasure itself is never
// undone. An earlier block may be, if that is proven to bring back no erased person's row.

// Rows reads the rows that an erasure and an undo are judged by.
type Rows interface {
	// Spares proves that an undo restores no row of anyone whom an erasure was for. If
	// the erasure's change is nil, since it isn't known, that holds only if it restores no row at all.
	Spares(ctx context.Context, undo, erasure *lake.TableChange) (bool, error)
	// Copies says where a change has put the rows of the files that it removed.
	Copies(ctx context.Context, change *lake.TableChange) ([]lake.Copy, error)
	// HasRestricted reports that a table has a restricted column.
	HasRestricted(ctx context.Context, tc *lake.TableChange) (bool, error)
}

// checkNotAnErasure refuses to undo an erasure's own block.
func checkNotAnErasure(undone *ledger.Block) error {
	if !undone.Erasure {
		return nil
	}
	return obstaclef(Obstacle{Kind: Erased, Table: erasedTable(undone), Block: undone.Number},
		"block %d cannot be rolled back: that could restore the rows that block %[1]d erased. Write the correction on a new branch", undone.Number)
}

// checkRestores refuses one table's part of a block's undo, unless it is proven to spare every later erasure.
func (h History) checkRestores(ctx context.Context, undone *ledger.Block, undo *lake.TableChange) error {
	if err := checkNotAnErasure(undone); err != nil {
		return err
	}
	if !restores(undo) {
		return nil
	}
	erasures, err := h.erasuresOver(ctx, undone, undo)
	if err != nil {
		return err
	}
	for _, erasure := range erasures {
		if restoresColumn(undo) {
			return mayRestore(undone, erasure, undo.Name, "a dropped column")
		}
		erased, err := ChangeOf(ctx, erasure, undo)
		if err != nil {
			return err
		}
		if spared, err := h.Rows.Spares(ctx, undo, erased); err != nil {
			return fmt.Errorf("compare the rows that undoing block %d restores with those that block %d erased: %w", undone.Number, erasure.Number, err)
		} else if !spared {
			return mayRestore(undone, erasure, undo.Name, "old rows")
		}
	}
	return nil
}

// checkNotErasedFrom names the true obstacle if the commit in an undo's way is an erasure's, and the undo restores files.
// Those hold the rows that the erasure deleted from the block's own.
func (h History) checkNotErasedFrom(ctx context.Context, undone *ledger.Block, main *lake.TableChange, inTheWay int64) error {
	erasures, err := h.erasuresAfter(ctx, undone.Number, main.Name)
	for _, erasure := range erasures {
		if t := erasure.Table(main.Name); lake.Spans(main.Table, t.Before, t.After, inTheWay) {
			return mayRestore(undone, erasure, main.Name, "old files")
		}
	}
	return err
}

func mayRestore(undone, erasure *ledger.Block, name, what string) error {
	return obstaclef(Obstacle{Kind: Erased, Table: erasedTable(erasure), Block: erasure.Number},
		"block %d cannot be rolled back: it would bring back %s of %s, and that could restore what block %d erased. Write the correction on a new branch",
		undone.Number, what, name, erasure.Number)
}

// erasedTable names a table that an erasure changed.
func erasedTable(erasure *ledger.Block) string {
	return append(ledger.Moved(erasure), erasure.Tables...)[0].Name
}

// restores reports that an undo may bring back cells.
func restores(undo *lake.TableChange) bool { return len(undo.Added) > 0 || restoresColumn(undo) }

// restoresColumn reports that the head has a field which the base lacks. Its cells are still in the old files.
func restoresColumn(undo *lake.TableChange) bool {
	return slices.ContainsFunc(undo.Head.Schema.Fields(), func(f iceberg.NestedField) bool { return hasNewField(undo.Base.Schema, f) })
}

func hasNewField(base *iceberg.Schema, f iceberg.NestedField) bool {
	if _, had := base.FindFieldByID(f.ID); !had {
		return true
	}
	nested, ok := f.Type.(iceberg.NestedType)
	return ok && slices.ContainsFunc(nested.Fields(), func(inner iceberg.NestedField) bool { return hasNewField(base, inner) })
}

// erasuresOver returns the later erasures that bear on one table of a block. For a table with restricted columns
// those of the block's other tables count too: an erasure finds nothing to delete where that block had deleted it.
func (h History) erasuresOver(ctx context.Context, undone *ledger.Block, undo *lake.TableChange) ([]*ledger.Block, error) {
	all, err := h.erasuresAfter(ctx, undone.Number, ledger.Names(undone.Tables)...)
	own := slices.DeleteFunc(slices.Clone(all), func(erasure *ledger.Block) bool { return erasure.Table(undo.Name) == nil })
	if err != nil || len(own) == len(all) {
		return all, err
	}
	if restricted, err := h.Rows.HasRestricted(ctx, undo); err != nil || restricted {
		return all, err
	}
	return own, nil
}

// erasuresAfter returns the erasures of some tables that follow a block, oldest first.
func (h History) erasuresAfter(ctx context.Context, number int64, tables ...string) (erasures []*ledger.Block, _ error) {
	for _, name := range tables {
		for block, err := range h.Ledger.History(ctx, name) {
			if err != nil {
				return nil, err
			}
			if block.Number <= number {
				break
			}
			if block.Erasure {
				erasures = append(erasures, block)
			}
		}
	}
	slices.SortFunc(erasures, func(a, b *ledger.Block) int { return cmp.Compare(a.Number, b.Number) })
	return slices.CompactFunc(erasures, func(a, b *ledger.Block) bool { return a.Number == b.Number }), nil
}

// ChangeOf returns what a block did to a table's rows. It is nil if it did nothing, or its snapshots have expired.
func ChangeOf(ctx context.Context, block *ledger.Block, tc *lake.TableChange) (*lake.TableChange, error) {
	t := block.Table(tc.Name)
	if t == nil || t.UUID != tc.UUID || t.Before == nil || t.After == nil || *t.Before == *t.After {
		return nil, nil
	}
	base, head := tc.Table.SnapshotByID(*t.Before), tc.Table.SnapshotByID(*t.After)
	if base == nil || head == nil {
		return nil, nil
	}
	return tc.Between(ctx, base, head)
}

// CheckRollbacks finds the blocks that a table's commits undo, whatever their
// branch is called and whenever they were written, and holds the table's whole change to the rule.
func (h History) CheckRollbacks(ctx context.Context, tc *lake.TableChange) error {
	blocks, err := h.claimedByAny(ctx, tc)
	if err != nil {
		return err
	}
	if len(blocks) == 0 && tc.RollsBack() && restores(tc) {
		return h.checkNeverErased(ctx, tc.Name)
	}
	for _, undone := range blocks {
		if err := h.checkRestores(ctx, undone, tc); err != nil {
			return err
		}
	}
	return nil
}

// checkNeverErased is for the undo of a publish that the table's blocks lack, as after a rename. Any erasure may have followed that.
func (h History) checkNeverErased(ctx context.Context, name string) error {
	erasures, err := h.erasuresAfter(ctx, 0, name)
	if len(erasures) == 0 {
		return err
	}
	last := erasures[len(erasures)-1].Number
	return obstaclef(Obstacle{Kind: Erased, Table: name, Block: last},
		"the branch rolls back a publish that no block of %s has, and that could restore what block %d erased. Write the correction on a new branch", name, last)
}

// TablesAtStake names the tables of the blocks from which a change restores cells. An erasure of any may forbid that.
func (h History) TablesAtStake(ctx context.Context, change *lake.Change) (tables []string, _ error) {
	for _, tc := range change.Tables {
		if !tc.RollsBack() || !restores(tc) {
			continue
		}
		blocks, err := h.claimedByAny(ctx, tc)
		if err != nil {
			return nil, err
		}
		for _, undone := range blocks {
			tables = append(tables, ledger.Names(undone.Tables)...)
		}
	}
	return tables, nil
}

func (h History) claimedByAny(ctx context.Context, tc *lake.TableChange) (all []*ledger.Block, _ error) {
	for _, c := range tc.Commits {
		blocks, err := h.claimedBy(ctx, tc, c)
		if err != nil {
			return nil, err
		}
		all = append(all, blocks...)
	}
	return all, nil
}

// claimedBy returns the blocks that a commit says it undoes. It names only the snapshot that they left,
// which two blocks share if one set main back. Its files then decide, if they can.
func (h History) claimedBy(ctx context.Context, tc *lake.TableChange, c lake.Commit) (named []*ledger.Block, _ error) {
	claim := c.Summary[lake.KeyRollback]
	if claim == "" {
		return nil, nil
	}
	for block, err := range h.Ledger.History(ctx, tc.Name) {
		if err != nil {
			return nil, err
		}
		leftIt := func(t ledger.SealedTable) bool { return t.Name == tc.Name && strconv.FormatInt(*t.After, 10) == claim }
		if slices.ContainsFunc(ledger.Moved(block), leftIt) {
			named = append(named, block)
		}
	}
	if len(named) < 2 {
		return named, nil
	}
	var proven []*ledger.Block
	for _, block := range named {
		if holds, err := tc.HoldsUndo(ctx, undoOf(*block.Table(tc.Name), "")); err != nil {
			return nil, err
		} else if holds {
			proven = append(proven, block)
		}
	}
	if len(proven) == 0 {
		return named, nil
	}
	return proven, nil
}
