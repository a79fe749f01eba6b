package publishing

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/test/laketest"
)

func TestRollbackOfAFirstLoadEmptiesTheTable(t *testing.T) {
	t.Parallel()
	for version := 1; version <= 3; version++ {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			w := newWorld(t)
			orders := w.Create("sales.orders", "id long, day int", laketest.Version(version))
			orders.Branch("b").Append(row(1, 1))
			w.lands(1, "publish b")
			w.holds(orders, 1)
			w.rollBack("1", 2, "")
			w.holds(orders)
			w.wapgate(done, "verify")
		})
	}
}

func TestRollbackRestoresDeletedRowsAndCanItselfBeUndone(t *testing.T) {
	t.Parallel()
	w := shop(t)
	w.orders.Branch("b").DeletePositions(laketest.Where("id", 1))
	w.items.Branch("b").Delete(laketest.Where("id", 1))
	w.approve("b")
	w.lands(1, "publish b")
	w.rollBack("1", 2, "")
	w.lands(2, "rollback 1")
	w.wapgate(done, "publish b").says("Block 2 rolled that publish back")
	w.bothHold(1, 2)
	w.rollBack("2", 3, "")
	w.bothHold(2)
	w.wapgate(done, "verify")
}

func TestRollbackThatWaitedKeepsWhatMainGainedMeanwhile(t *testing.T) {
	t.Parallel()
	w := shop(t)
	w.load("b", 3)
	w.lands(1, "publish b")
	w.wapgate(needsApproval, "rollback 1")
	w.load("c", 4)
	w.lands(2, "publish c")
	w.rollBack("1", 3, "")
	w.bothHold(1, 2, 4)
}

func TestRollbackConflictsWithALaterRewriteOfItsFile(t *testing.T) {
	t.Parallel()
	w := shop(t)
	w.load("b", 3)
	w.lands(1, "publish b")
	other := w.orders.Main().Compact(laketest.Where("id", 3))
	w.wapgate(conflict, "rollback 1").says("sales.orders", fmt.Sprint(other))
	w.bothHold(1, 2, 3)
	if w.items.Branch("rollback/1").Head() != 0 {
		t.Error("half of the rollback's branch is left")
	}
}

func TestErasureGivesUpTagsReportsAndItsOwnRollback(t *testing.T) {
	t.Parallel()
	w := shop(t)
	w.orders.Tag("year-end", w.orders.Main().Head())
	w.load("a", 3)
	w.lands(1, "publish a")
	w.wapgate(needsApproval, "rollback 1")
	const anchor = "wapgate/anchor"
	if w.orders.Branch(anchor).Head() == 0 {
		w.orders.Tag(anchor, w.orders.Main().Head())
	}
	head := w.orders.Branch("forget").Delete(laketest.Where("id", 1))
	w.approve("forget")
	r := w.lands(2, "publish forget --erasure")

	for _, ref := range []string{"tag year-end", "branch a", "branch rollback/1"} {
		if !strings.Contains(strings.Join(r.Warnings, "\n"), ref) {
			t.Errorf("%s is not listed in %q", ref, r.Warnings)
		}
	}
	for name, ref := range w.orders.Load().Metadata().Refs() {
		if strings.HasPrefix(name, "wapgate/") && name != anchor && ref.SnapshotID != head {
			t.Errorf("the tag %s keeps an older snapshot", name)
		}
	}
	if w.orders.Branch(anchor).Head() == 0 || strings.Contains(strings.Join(r.Warnings, "\n"), anchor) {
		t.Errorf("the anchor was removed, or is listed in %q", r.Warnings)
	}
	if left := w.glob("state/reports/*"); len(left) > 0 {
		t.Errorf("reports are left: %v", left)
	}
	w.wapgate(failed, "rollback 2").says("block 2 erased")
	w.lands(2, "publish forget --erasure")
	w.holds(w.orders, 2, 3)
	w.rollBack("1", 3, "")
	w.holds(w.orders, 2)
	w.wapgate(done, "verify")
}

func TestRollbackUnderAnotherNameRestoresNoErasedRow(t *testing.T) {
	t.Parallel()
	w := shop(t)
	w.orders.Branch("clean").Delete(laketest.Where("id", 1))
	w.approve("clean")
	w.lands(1, "publish clean")
	w.wapgate(needsApproval, "rollback 1")
	w.wapgate(done, "branch create copy --from rollback/1")
	w.orders.Branch("forget").Delete(laketest.Where("id", 2))
	w.approve("forget")
	w.lands(2, "publish forget --erasure")
	w.wapgate(failed, "publish copy --rebase").says("block 2 erased")
}
