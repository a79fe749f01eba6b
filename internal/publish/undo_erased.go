package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// This file holds what an erasure forbids, whoever asks. The erasure itself is never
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
	columnReturns := restoresColumn(undo)
	if len(undo.Added) == 0 && !columnReturns {
		return nil
	}
	erasures, err := h.erasuresOver(ctx, undone, undo)
	if err != nil {
		return err
	}
	for _, erasure := range erasures {
		if columnReturns {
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

// checkRollbacks finds the blocks that a table's commits undo, whatever their
// branch is called and whenever they were written, and holds the table's whole change to the rule.
func (h History) checkRollbacks(ctx context.Context, tc *lake.TableChange) error {
	for _, c := range tc.Commits {
		blocks, err := h.claimedBy(ctx, tc, c)
		if err != nil {
			return err
		}
		for _, undone := range blocks {
			if err := h.checkRestores(ctx, undone, tc); err != nil {
				return err
			}
		}
	}
	return nil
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

// checkNotBeforeErasure refuses an engine's request to set main to a snapshot that
// an erasure left behind, or to one written on top of such. That would undo the erasure.
func (h History) checkNotBeforeErasure(ctx context.Context, tc *lake.TableChange) error {
	base, head := tc.Base.Snapshot, tc.Head.Snapshot
	if !tc.FastForward || head == nil || base != nil && lake.IsAncestor(tc.Table.Metadata(), base.SnapshotID, head.SnapshotID) {
		return nil
	}
	// A table that is replaced starts a new history, which holds nothing from before.
	lineage, _ := lake.History(tc.Table, nil, head.SnapshotID)
	erasure, err := h.erasureMissedBy(ctx, tc.Name, tc.Table, head.SnapshotID)
	if erasure == nil || erasure.Time.Before(time.UnixMilli(lineage[0].TimestampMs)) {
		return err
	}
	return fmt.Errorf("main of %s cannot go back to snapshot %d: that could restore the rows that block %d erased", tc.Name, head.SnapshotID, erasure.Number)
}

// erasureMissedBy returns a table's newest erasure, unless a snapshot is proven to descend from it.
func (h History) erasureMissedBy(ctx context.Context, name string, tbl *table.Table, snapshot int64) (*ledger.Block, error) {
	for block, err := range h.Ledger.History(ctx, name) {
		if err != nil || descends(tbl, block.Table(name), snapshot) {
			return nil, err
		}
		if block.Erasure {
			return block, nil
		}
	}
	return nil, nil
}

// descends reports that a snapshot follows on from what a block left, or that the block was of another table of the name.
func descends(tbl *table.Table, sealed *ledger.SealedTable, snapshot int64) bool {
	return sealed.UUID != tbl.Metadata().TableUUID().String() || sealed.After != nil && lake.IsAncestor(tbl.Metadata(), *sealed.After, snapshot)
}

// CheckShowsNoErasedRow refuses a table whose diff could show erased rows as added: that of a rollback which the
// rule forbids, and that of a branch which is older than an erasure and is compared as it stands.
// unsealed are the blocks of the publishes that may have landed. Read them after the table, and before this call.
func (h History) CheckShowsNoErasedRow(ctx context.Context, tc *lake.TableChange, asItStands bool, unsealed []ledger.Block) error {
	rollsBack := slices.ContainsFunc(tc.Commits, func(c lake.Commit) bool { return c.Summary[lake.KeyRollback] != "" })
	if len(tc.Added) == 0 || !asItStands && !rollsBack {
		return nil
	}
	hidden := func(eraser string) error {
		return &lake.ConflictError{Table: tc.Name, Reason: "the branch may still hold the rows that " + eraser + " erased, so its rows aren't shown"}
	}
	for _, block := range unsealed {
		sealed := block.Table(tc.Name)
		if !block.Erasure || sealed == nil {
			continue
		}
		waiting := !lake.SameID(sealed.Before, sealed.After) && lake.SameID(sealed.Before, lake.IDOf(tc.Base.Snapshot))
		if !waiting && (rollsBack || !descends(tc.Table, sealed, tc.Head.Snapshot.SnapshotID)) {
			return hidden("the publish of " + block.Branch)
		}
	}
	if !asItStands {
		err := h.checkRollbacks(ctx, tc)
		if obstacle, ok := errors.AsType[*Obstacle](err); ok {
			return hidden(fmt.Sprint("block ", obstacle.Block))
		}
		return err
	}
	erasure, err := h.erasureMissedBy(ctx, tc.Name, tc.Table, tc.Head.Snapshot.SnapshotID)
	if erasure != nil {
		return hidden(fmt.Sprint("block ", erasure.Number))
	}
	return err
}
