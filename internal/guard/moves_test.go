package guard_test

import (
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

func TestFastForwardKeepsTheBranchsCreatorAsItsAuthor(t *testing.T) {
	w := newWorld(t)
	_, err := w.engine.As("cfo").CreateBranch(t.Context(), "b", engine.BranchOptions{})
	w.ok(err)
	head := w.orders.Branch("b").Append([]any{3, 500})
	for _, key := range w.keys {
		_, err := w.engine.Approve(t.Context(), "b", key, engine.ApproveOptions{AllowRebase: true})
		w.ok(err)
	}
	w.update("etl", setMain(head)).is(403, "needs approval")
	w.mainHolds(orders, 1, 2)
}

func TestFastForwardMayNotLeaveAStagedColumnBehind(t *testing.T) {
	w := newWorld(t)
	head := w.orders.Branch("b").Staging("channel string").Append(laketest.Row{"id": 3, "amount": 1, "channel": "web"})
	w.update("etl", setMain(head)).is(400, "stages a schema change", "wapgate publish")
	w.mainHolds(orders, 1, 2)
}

func TestMainMayNotGoBackPastAnErasure(t *testing.T) {
	w := newWorld(t)
	before := w.orders.Main().Head()
	erased := w.orders.Branch("forget").Delete(laketest.Where("id", 2))
	_, err := w.engine.Approve(t.Context(), "forget", w.keys["cfo"], engine.ApproveOptions{})
	w.ok(err)
	_, err = w.engine.Publish(t.Context(), "forget", engine.PublishOptions{Erasure: true})
	w.ok(err)
	w.commit("etl", w.inserting(orders, "main", []any{3, 1})).is(200)

	w.update("cfo", setMain(before)).is(400, "block 1 erased")
	// A commit that is newer than the erasure may still stand on what it left behind.
	w.update("cfo", setMain(w.orders.Branch("old").Set(before).Append([]any{4, 1}))).is(400, "block 1 erased")
	w.mainHolds(orders, 1, 3)
	w.update("cfo", setMain(erased)).is(200)
	w.mainHolds(orders, 1)
	w.wantBlocks(3)

	t.Log("That block left the erasure's snapshot, and is no erasure: it can be undone.")
	r, err := w.engine.Rollback(t.Context(), 3, engine.PublishOptions{})
	w.ok(err)
	if r.ExactUndoOf != 3 {
		t.Errorf("got the undo of %d", r.ExactUndoOf)
	}
}

func TestFastForwardToAPassingBranchIsHeldByItsRejection(t *testing.T) {
	w := newWorld(t)
	head := w.orders.Branch("b").As("etl").Append([]any{3, 1})
	_, err := w.engine.Approve(t.Context(), "b", w.keys["coo"], engine.ApproveOptions{Reject: true, Reason: "not today"})
	w.ok(err)
	w.update("etl", setMain(head)).is(403, "coo rejected this change: not today")
	w.mainHolds(orders, 1, 2)
}
