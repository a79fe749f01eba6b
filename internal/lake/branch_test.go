package lake_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/apache/iceberg-go/catalog"

	"github.com/wapgate/wapgate/internal/lake"
)

func TestBranchLifeCycle(t *testing.T) {
	for _, transactions := range []bool{true, false} {
		t.Run(fmt.Sprint("transactions: ", transactions), func(t *testing.T) {
			w := newWorld(t)
			if !transactions {
				w.lake = lake.New(struct{ catalog.Catalog }{w.Catalog}, []string{"sales.*"})
			}
			empty := w.Create("sales.products", columns)
			w.main.Append(on("mon", 1))
			w.ok(w.lake.CreateBranch(t.Context(), lake.NewBranch{Name: "b", Author: "etl"}))
			if err := w.lake.CreateBranch(t.Context(), lake.NewBranch{Name: "b"}); !errors.Is(err, lake.ErrBranchExists) {
				t.Errorf("creating it again: got %v", err)
			}
			if c := w.Resolve("b", "sales.products").Tables[0]; !c.HasBranch || c.Changed() || empty.Main().Head() != 0 {
				t.Errorf("the empty table: got %+v", c)
			}
			w.b.As("coo").Append(on("mon", 2))
			w.main.Append(on("mon", 3))
			w.main.Append(on("mon", 4))
			branches, err := w.lake.Branches(t.Context())
			w.ok(err)
			want := []lake.Head{
				{Table: "sales.orders", Snapshot: w.b.Head(), Ahead: 1, Behind: 2},
				{Table: "sales.products", Snapshot: empty.Branch("b").Head()},
			}
			alike := func(a, b lake.Head) bool {
				return a.Table == b.Table && a.Snapshot == b.Snapshot && a.Ahead == b.Ahead && a.Behind == b.Behind && a.Landed() == (b.Ahead == 0)
			}
			if len(branches) != 1 || !slices.EqualFunc(branches[0].Heads, want, alike) || !slices.Equal(branches[0].Authors, []string{"coo", "etl"}) {
				t.Fatalf("got %+v", branches)
			}

			w.b.Append(on("mon", 5))
			wantConflict(t, w.lake.DeleteBranch(t.Context(), branches[0]), "gained a commit")
			b, err := w.lake.Branch(t.Context(), "b")
			w.ok(err)
			w.ok(w.lake.DeleteBranch(t.Context(), b))
			if branches, err := w.lake.Branches(t.Context()); err != nil || len(branches) > 0 {
				t.Errorf("after the delete: got %+v, %v", branches, err)
			}
		})
	}
}

func TestBranchFromARefOrASnapshot(t *testing.T) {
	w := newWorld(t)
	products := w.Create("sales.products", columns)
	products.Main().Append(on("mon", 7))
	first := w.main.Append(on("mon", 1))
	w.orders.Tag("v1", w.main.Append(on("mon", 2)))
	w.main.Append(on("mon", 3))
	w.orders.Branch("other").Append(on("mon", 4))
	for from, want := range map[string][]int{fmt.Sprint(first): {1}, "v1": {1, 2}, "": {1, 2, 3}, "other": {1, 2, 3, 4}} {
		w.ok(w.lake.CreateBranch(t.Context(), lake.NewBranch{Name: "b", From: from, Reset: true}))
		wantIDs(t, "from "+from, w.b.Ints("id"), want...)
		if products.Branch("b").Head() != products.Main().Head() {
			t.Errorf("from %s: the other table does not start at main", from)
		}
	}
	wantError(t, w.lake.CreateBranch(t.Context(), lake.NewBranch{Name: "c", From: "othre"}), "nearest names are other")
}

func TestBadBranchNames(t *testing.T) {
	w := newWorld(t)
	w.orders.Tag("v1", w.main.Append(on("mon", 1)))
	for name, word := range map[string]string{"main": "publishing", "": "empty", "a b": "spaces", "-x": "dash", "wapgate/last": "own tags", "wap.id=1": "staged", "v1": "is a tag"} {
		wantError(t, w.lake.CreateBranch(t.Context(), lake.NewBranch{Name: name, Reset: true}), word)
	}
}

func TestHalfExpiredBranchIsRefused(t *testing.T) {
	w := newWorld(t)
	w.Create("sales.products", columns).Main().Append(on("mon", 7))
	w.ok(w.lake.CreateBranch(t.Context(), lake.NewBranch{Name: "b", Lifetime: time.Hour}))
	if ref, _ := lake.Ref(w.orders.Load().Metadata(), "b"); *ref.MaxRefAgeMs < time.Hour.Milliseconds() {
		t.Errorf("engines may drop the branch after %d ms", *ref.MaxRefAgeMs)
	}
	w.b.Append(on("mon", 1))
	w.lake.Now = func() time.Time { return time.Now().Add(2 * time.Hour) }
	w.resolve("b")
	w.Table("sales.products").Branch("b").Remove()
	_, err := w.lake.Resolve(t.Context(), "b")
	wantError(t, err, "sales.products", "expired", "branch delete b")
}

func TestATableThatJoinsABranchSharesItsExpiry(t *testing.T) {
	w := newWorld(t)
	w.main.Append(on("mon", 1))
	products := w.Create("sales.products", columns)
	products.Main().Append(on("mon", 7))
	create := func(branch, name string, life time.Duration) error {
		return w.lake.CreateBranch(t.Context(), lake.NewBranch{Name: branch, Tables: []string{name}, Lifetime: life})
	}
	w.ok(create("lasting", "sales.orders", 0))
	wantError(t, create("lasting", "sales.products", time.Hour), "never expires on sales.orders")

	w.ok(create("b", "sales.orders", time.Hour))
	w.ok(create("b", "sales.products", 0))
	w.lake.Now = func() time.Time { return time.Now().Add(2 * time.Hour) }
	products.Branch("b").Remove()
	wantError(t, create("b", "sales.products", 0), "sales.products", "not whole")

	t.Log("Once engines have dropped all of it, the name is free, and no old record is in the way.")
	w.b.Remove()
	w.ok(create("b", "sales.orders", 0))
	w.resolve("b")
}
