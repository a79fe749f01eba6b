package lake_test

import (
	"testing"

	"github.com/wapgate/wapgate/internal/lake"
)

func TestMainRolledBackPastTheFork(t *testing.T) {
	for _, mainGoesOn := range []string{"no", "yes"} {
		t.Run("main goes on: "+mainGoesOn, func(t *testing.T) {
			w := newWorld(t)
			good := w.main.Append(on("mon", 1))
			bad := w.main.Append(on("mon", 666))
			w.b.Append(on("tue", 2))
			w.main.Set(good)
			if mainGoesOn == "yes" {
				w.main.Append(on("wed", 3))
			}
			if got := w.conflict("b", "rolled back").Other; got != bad {
				t.Errorf("it names commit %d, want %d", got, bad)
			}
		})
	}
}

func TestMainRolledBackPastTheMiddleOfAPublish(t *testing.T) {
	w := newWorld(t)
	good := w.main.Append(on("mon", 1))
	w.orders.Branch("late").Set(w.b.Append(on("mon", 666)))
	w.b.Append(on("mon", 667))
	w.publish("b")
	w.main.Set(good)
	w.conflict("late", "rolled back")
}

func TestExpiredHistoryBeforeTheForkIsNoMatter(t *testing.T) {
	w := newWorld(t)
	old := w.main.Append(on("mon", 1))
	w.main.Append(on("mon", 2))
	w.b.Append(on("mon", 3))
	w.orders.Expire(old)
	w.publish("b")
	wantIDs(t, "main", w.main.Ints("id"), 1, 2, 3)
}

func TestExpiredForkIsProvedByBothChildren(t *testing.T) {
	w := newWorld(t)
	w.main.Append(on("mon", 1, 2))
	fork := w.main.Append(on("tue", 3))
	w.b.Cut()
	w.main.Append(on("wed", 4))
	w.b.Overwrite(id(1), on("mon", 5))
	w.orders.Branch("appending").Set(fork).Append(on("thu", 6))
	w.orders.Expire(fork)
	w.conflict("b", "never saw")
	w.publish("appending")
	wantIDs(t, "main", w.main.Ints("id"), 1, 2, 3, 4, 6)
}

func TestExpiredSnapshotsBetweenForkAndHead(t *testing.T) {
	w := newWorld(t)
	w.main.Append(on("mon", 1))
	middle := w.b.Append(on("mon", 2))
	w.b.Append(on("mon", 3))
	w.orders.Expire(middle)
	w.conflict("b", "expired")
}

func TestExpiredHistoryOfMainBehindAnUnwrittenBranch(t *testing.T) {
	w := newWorld(t)
	w.main.Append(on("mon", 1))
	w.ok(w.lake.CreateBranch(t.Context(), lake.NewBranch{Name: "b"}))
	middle := w.main.Append(on("mon", 2))
	w.main.Append(on("mon", 3))
	w.orders.Expire(middle)
	if w.resolve("b").Changed() {
		t.Error("a branch that nobody wrote to has a change")
	}
}

func TestTwoFirstLoads(t *testing.T) {
	w := newWorld(t)
	w.b.Append(on("mon", 1))
	w.orders.Branch("c").Append(on("mon", 2))
	w.publish("b")
	w.publish("c")
	wantIDs(t, "main", w.main.Ints("id"), 1, 2)
}

func TestHistory(t *testing.T) {
	w := newWorld(t)
	a, b, c := w.main.Append(on("mon", 1)), w.main.Append(on("mon", 2)), w.main.Append(on("mon", 3))
	if got, complete := lake.History(w.orders.Load(), &a, c); !complete || len(got) != 2 || got[0].SnapshotID != b {
		t.Errorf("got %v, %v", got, complete)
	}
	w.orders.Expire(b)
	tbl := w.orders.Load()
	if got, complete := lake.History(tbl, &a, c); complete || len(got) != 1 {
		t.Errorf("across a gap: got %v, %v", got, complete)
	}
	if !lake.IsAncestor(tbl.Metadata(), b, c) || lake.IsAncestor(tbl.Metadata(), a, c) {
		t.Error("only the expired parent is a provable ancestor")
	}
}
