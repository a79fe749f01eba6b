package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// This file tells the snapshots that an erasure left behind, which may hold its rows, from those that follow it.

// ErasuresFrom returns a table's parts of the erasures that its base descends from, newest first, back to one of its commits.
func (h History) ErasuresFrom(ctx context.Context, tc *lake.TableChange, from *table.Snapshot) (erasures []ledger.SealedTable, _ error) {
	for block, err := range h.Ledger.History(ctx, tc.Name) {
		if err != nil || block.Time.Before(time.UnixMilli(from.TimestampMs).Add(-clockSkew)) {
			return erasures, err
		}
		sealed := block.Table(tc.Name)
		if sealed.UUID != tc.UUID || sealed.After == nil {
			continue
		}
		if *sealed.After != from.SnapshotID && descends(tc.Table, sealed, from.SnapshotID) {
			break
		}
		if block.Erasure && descends(tc.Table, sealed, tc.Base.Snapshot.SnapshotID) {
			erasures = append(erasures, *sealed)
		}
	}
	return erasures, nil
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
	rollsBack := tc.RollsBack()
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
		err := h.CheckRollbacks(ctx, tc)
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

// RefsBefore lists a table's branches and tags that do not descend from a
// snapshot, and so may hold rows that it deleted. With no snapshot there are none.
func RefsBefore(metadata table.Metadata, snapshot *int64) []string {
	var refs []string
	for name, ref := range metadata.Refs() {
		if snapshot != nil && name != anchorTag && !lake.IsAncestor(metadata, *snapshot, ref.SnapshotID) {
			refs = append(refs, string(ref.SnapshotRefType)+" "+name)
		}
	}
	slices.Sort(refs)
	return refs
}
