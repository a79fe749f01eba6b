package lake_test

import (
	"testing"

	"github.com/wapgate/wapgate/internal/laketest"
)

func TestRollbackOfAFirstLoad(t *testing.T) {
	w := newWorld(t)
	w.b.Append(on("mon", 1))
	w.rollback(w.publish("b"))
	wantIDs(t, "main", w.main.Ints("id"))
}

func TestRollbackKeepsLaterCommits(t *testing.T) {
	w := newWorld(t)
	w.main.Append(on("mon", 1, 2))
	w.b.Overwrite(id(1), on("mon", 10))
	undo := w.publish("b")
	w.main.Append(on("mon", 3))
	commit, err := w.lake.RollbackCommit(t.Context(), "rollback/1", undo)
	w.ok(err)
	w.Commit(commit)
	w.main.Append(on("mon", 4)) // while the rollback waits for its approval
	w.publish("rollback/1")
	wantIDs(t, "main", w.main.Ints("id"), 1, 2, 3, 4)
}

func TestRollbackRestoresFilesWithTheirOldDeletes(t *testing.T) {
	w := newWorld(t)
	w.main.Append(on("mon", 1, 2, 3, 4))
	w.main.DeleteEqual([]laketest.Row{{"id": 1}})
	w.main.DeletePositions(id(2))
	w.b.Delete(id(3))
	w.rollback(w.publish("b"))
	wantIDs(t, "main", w.main.Ints("id"), 3, 4)
}

func TestRollbackConflictsWithALaterChangeToItsFiles(t *testing.T) {
	w := newWorld(t)
	w.main.Append(on("mon", 1))
	w.b.Append(on("mon", 2, 3))
	undo := w.publish("b")
	other := w.main.DeletePositions(id(2))
	_, err := w.lake.RollbackCommit(t.Context(), "rollback/1", undo)
	if got := wantConflict(t, err, "sales.orders").Other; got != other {
		t.Errorf("it names commit %d, want %d", got, other)
	}
}

func TestRollbackTwiceRestoresNothingTwice(t *testing.T) {
	w := newWorld(t)
	w.main.Append(on("mon", 1))
	w.b.Delete(id(1))
	undo := w.publish("b")
	w.rollback(undo)
	_, err := w.lake.RollbackCommit(t.Context(), "rollback/1", undo)
	wantConflict(t, err, "already holds")
}

func TestRollbackNeedsItsSnapshotsAndItsTable(t *testing.T) {
	w := newWorld(t)
	base := w.main.Append(on("mon", 1))
	w.b.Append(on("mon", 2))
	undo := w.publish("b")
	w.orders.Expire(base)
	_, err := w.lake.RollbackCommit(t.Context(), "rollback/1", undo)
	wantError(t, err, "rollback_window", "expired")
	w.orders.Drop()
	w.Create("sales.orders", columns)
	_, err = w.lake.RollbackCommit(t.Context(), "rollback/1", undo)
	wantError(t, err, "UUID")
}
