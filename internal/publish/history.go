package publish

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// History is what the ledger says about a branch and its tables.
type History struct {
	Ledger *ledger.Ledger
	// Branch is empty for a change that no branch holds.
	Branch string
	// Rows is needed by whatever plans, prepares or checks a rollback.
	Rows Rows
}

// publishOf returns the block that put the branch's present head of a table on main, or nil.
func (h History) publishOf(ctx context.Context, tc *lake.TableChange) (*ledger.Block, error) {
	head := tc.Head.Snapshot
	// A new branch starts at the very head that the last one of its name published.
	if h.Branch == "" || !tc.HasBranch || tc.Unwritten || tc.Changed() || head == nil {
		return nil, nil
	}
	for block, err := range h.Ledger.History(ctx, tc.Name) {
		if err != nil || block.Time.Before(time.UnixMilli(head.TimestampMs).Add(-clockSkew)) {
			return nil, err
		}
		if block.Branch == h.Branch && publishes(block.Table(tc.Name), tc.UUID, head.SnapshotID, lake.IsStaged(h.Branch)) {
			return block, nil
		}
	}
	return nil, nil
}

// LastPublish returns the newest block that put the branch's present head on main,
// on any table, or nil. Landed names its tables, and those of a partial landing that it completed.
func (h History) LastPublish(ctx context.Context, change *lake.Change) (last *ledger.Block, landed []string, _ error) {
	blocks := map[string]*ledger.Block{}
	for _, tc := range change.Tables {
		block, err := h.publishOf(ctx, tc)
		if err != nil {
			return nil, nil, err
		}
		if block != nil {
			blocks[tc.Name] = block
			if last == nil || block.Number > last.Number {
				last = block
			}
		}
	}
	for name, block := range blocks {
		if last.Table(name) != nil || slices.ContainsFunc(block.Unlanded, func(rest string) bool { return last.Table(rest) != nil }) {
			landed = append(landed, name)
		}
	}
	return last, landed, nil
}

// PartialLanding names the tables of the branch's last publish that landed and
// those that are still owed, if any are.
func (h History) PartialLanding(ctx context.Context, change *lake.Change) (landed, owed []string, _ error) {
	last, landed, err := h.LastPublish(ctx, change)
	if last == nil {
		return nil, nil, err
	}
	for _, name := range last.Unlanded {
		followed := false
		for block, err := range h.Ledger.History(ctx, name) {
			if err != nil {
				return nil, nil, err
			}
			if block.Number < last.Number {
				break
			}
			followed = followed || block.Branch == h.Branch
		}
		if !followed {
			owed = append(owed, name)
		}
	}
	if len(owed) == 0 {
		return nil, nil, nil
	}
	return landed, owed, nil
}

// RollbackOf returns the block that undid a publish on a table, and has not been undone itself, or nil.
func (h History) RollbackOf(ctx context.Context, published *ledger.Block, table string) (*ledger.Block, error) {
	undoings, err := h.Ledger.UndoneBy(ctx, published)
	for _, u := range slices.Backward(undoings) {
		if !u.Stands() {
			continue
		}
		// A rollback that landed in part may have left this table out.
		if block, err := h.Ledger.Block(ctx, u.Block); err != nil || block.Table(table) != nil {
			return block, err
		}
	}
	return nil, err
}

// StoredReport returns a block's report or its kept record; nil if there is no block, or both are gone.
func (h History) StoredReport(ctx context.Context, block *ledger.Block) *report.Report {
	if block == nil {
		return nil
	}
	r, _ := h.Ledger.ReportOf(ctx, block) // One that can't be read is as good as gone.
	if r == nil || r.Version != report.Version {
		return nil
	}
	r.Scan = report.Scan{}
	return r
}

// CheckTable refuses a table's change that the table's blocks rule out, whatever the verdict.
func (h History) CheckTable(ctx context.Context, tc *lake.TableChange) error {
	if err := h.checkSealedUUID(ctx, tc); err != nil {
		return err
	}
	if err := h.checkNotBeforeErasure(ctx, tc); err != nil {
		return err
	}
	return h.CheckRollbacks(ctx, tc)
}

// checkSealedUUID refuses a table that has replaced the one in the ledger. Its
// branch would be judged as a first load, with no baseline to hold it to.
func (h History) checkSealedUUID(ctx context.Context, tc *lake.TableChange) error {
	for block, err := range h.Ledger.History(ctx, tc.Name) {
		if err != nil {
			return err
		}
		if sealed := block.Table(tc.Name).UUID; sealed != tc.UUID {
			return fmt.Errorf("%s was dropped and created again: block %d sealed the UUID %s, and it is now %s. "+
				"Nothing was published; its owner can accept the new table with `wapgate adopt --key KEY`", tc.Name, block.Number, sealed, tc.UUID)
		}
		break
	}
	return nil
}
