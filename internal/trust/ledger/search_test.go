package ledger_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/test/ledgertest"
	"github.com/wapgate/wapgate/internal/test/testenv"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// altered is a store whose index reads as something else, or as absent if that is nil.
type altered struct {
	store.Store
	index func(stored []byte) []byte
}

func (a altered) Get(ctx context.Context, key string) ([]byte, error) {
	data, err := a.Store.Get(ctx, key)
	if strings.HasPrefix(key, "ledger/index/") {
		if a.index == nil {
			return nil, store.ErrNotFound
		}
		return a.index(data), nil
	}
	return data, err
}

// slow is a store that takes its time to read some keys.
type slow struct {
	store.Store
	prefix string
	delay  time.Duration
}

func (s slow) Get(ctx context.Context, key string) ([]byte, error) {
	if strings.HasPrefix(key, s.prefix) {
		select {
		case <-time.After(s.delay):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return s.Store.Get(ctx, key)
}

func numbersOf(blocks []*ledger.Block) []int64 {
	numbers := []int64{}
	for _, b := range blocks {
		numbers = append(numbers, b.Number)
	}
	return numbers
}

func tablesNamed(names ...string) (tables []ledger.SealedTable) {
	for _, name := range names {
		tables = append(tables, ledger.SealedTable{Name: name})
	}
	return tables
}

// allPages follows a search to its end.
func allPages(t *testing.T, l *ledger.Ledger, f ledger.Filter, paging ledger.Paging) []int64 {
	t.Helper()
	numbers := []int64{}
	for {
		page := must(l.Search(t.Context(), f, paging))
		numbers = append(numbers, numbersOf(page.Blocks)...)
		if page.Next == 0 {
			return numbers
		}
		if short := len(page.Blocks) < paging.Limit; short != page.StoppedEarly || paging.Before > 0 && page.Next >= paging.Before {
			t.Fatalf("%+v before %d: %d blocks, and then %+v", f, paging.Before, len(page.Blocks), page.Rest)
		}
		paging.Before = page.Next
	}
}

func TestPagesHoldExactlyTheMatchingBlocksWhateverTheIndexSays(t *testing.T) {
	testenv.Sweep(t)
	random := rand.New(rand.NewPCG(1, 2))
	day := ledgertest.Start.AddDate(0, 0, 9)
	filters := map[string]ledger.Filter{
		"all": {}, "table": {Table: "sales.rare"}, "branch": {Branch: "fix"}, "person": {Person: "CFO"}, "nobody": {Person: "nobody"},
		"day": {Since: day, Until: day.AddDate(0, 0, 1)}, "both": {Table: "sales.rare", Person: "cfo"},
	}
	want := map[string][]int64{"nobody": {}}
	// The ledger ends in its second volume, with some blocks that the index doesn't have yet.
	s := ledgertest.New(t).Grow(1065, func(b *ledger.Block, _ *report.Report) {
		is := map[string]bool{"all": true, "table": random.IntN(20) == 0, "branch": random.IntN(200) == 0, "person": random.IntN(8) == 0}
		is["both"] = is["table"] && is["person"]
		if is["table"] {
			b.Tables = tablesNamed("sales.rare")
		}
		if is["branch"] {
			b.Branch = "fix"
		}
		if is["person"] {
			b.Signatures = []ledger.Signature{{Signer: "cfo"}}
		}
		// Clocks differ by hours, and one publish is sealed months late.
		b.Time = b.Time.Add(time.Duration(random.IntN(20)-10) * time.Hour)
		if b.Number == 900 {
			b.Time = day
		}
		is["day"] = b.Time.Format(time.DateOnly) == "2022-01-10"
		for name := range filters {
			if is[name] {
				want[name] = slices.Insert(want[name], 0, b.Number)
			}
		}
	})
	for index, through := range map[string]store.Store{
		"whole": s, "absent": altered{s, nil},
		"edited": altered{s, func(stored []byte) []byte { return bytes.ReplaceAll(stored, []byte("cfo"), []byte("coo")) }},
	} {
		l := s.Open(through)
		for name, f := range filters {
			if index != "whole" && name != "person" && name != "table" && (index != "absent" || name != "day") {
				continue
			}
			if got := allPages(t, l, f, ledger.Paging{Limit: 60, Effort: 100}); !slices.Equal(got, want[name]) {
				t.Errorf("index %s, %s: got %v, want %v", index, name, got, want[name])
			}
		}
	}

	counter := &faulty{Store: s}
	for _, name := range []string{"all", "table", "branch", "person", "nobody", "day"} {
		page := must(s.Open(counter).Search(t.Context(), filters[name], ledger.Paging{Limit: 50, Effort: 200}))
		if requests := int(counter.requests.Swap(0)); page.StoppedEarly || requests > len(page.Blocks)+20 {
			t.Errorf("%s: %d requests for %d blocks, and then %+v", name, requests, len(page.Blocks), page.Rest)
		}
	}

	counter.Store = altered{s, nil}
	page := must(s.Open(counter).Search(t.Context(), filters["nobody"], ledger.Paging{Limit: 50, Effort: 200}))
	if requests := counter.requests.Load(); !page.StoppedEarly || page.Next < 800 || requests > 250 {
		t.Errorf("with no index: %d requests, and then %+v", requests, page.Rest)
	}

	// The bubble's clock moves only while the store sleeps.
	synctest.Test(t, func(t *testing.T) {
		isIndexed := func() bool {
			page := must(s.Open(s).Search(t.Context(), filters["branch"], ledger.Paging{Limit: 50, Effort: 40}))
			return slices.Equal(numbersOf(page.Blocks), want["branch"]) && page.Next == 0
		}
		lose := func() {
			for _, key := range must(s.List(t.Context(), "ledger/index/")) {
				must(0, s.Delete(t.Context(), key))
			}
		}
		lose()
		if s.Grow(1, nil); !isIndexed() {
			t.Error("the next seal should make a lost index again")
		}

		// Reading it all would take over 6 seconds, and a store that hangs for ever.
		for _, store := range []slow{{s, "ledger/index/", time.Hour}, {s, "ledger/", 100 * time.Millisecond}} {
			lose()
			began := time.Now()
			must(s.Open(store).Seal(t.Context(), s.Gate, ledger.Block{Kind: ledger.Adopt, Intent: store.prefix}))
			if took := time.Since(began); took > 4*time.Second {
				t.Errorf("with %v to read %s, a seal took %v", store.delay, store.prefix, took)
			}
		}
		if stored := must(s.List(t.Context(), "ledger/index/")); len(stored) != 2 || isIndexed() {
			t.Errorf("a seal should store as much as it could read: %q", stored)
		}
		if s.Grow(32, nil); !isIndexed() {
			t.Error("later seals should finish a short volume")
		}
	})
}

func TestTheIndexOfALedgerThatWasRestoredHidesNothing(t *testing.T) {
	s := ledgertest.New(t).Grow(32, nil)
	stale := must(s.Get(t.Context(), "ledger/index/000000000001"))
	for number := 21; number <= 32; number++ {
		must(0, s.Delete(t.Context(), key(number)))
	}
	must(0, s.Delete(t.Context(), "ledger/checkpoint"))
	s.Grow(20, func(b *ledger.Block, _ *report.Report) { b.Intent, b.Actor = b.Intent+" again", "sre" })
	l := s.Open(altered{s, func([]byte) []byte { return stale }})
	if got := allPages(t, l, ledger.Filter{Person: "sre"}, ledger.Paging{}); len(got) != 20 {
		t.Errorf("got %v", got)
	}
}

func TestASearchNamesADamagedBlockThatItWouldShow(t *testing.T) {
	s := ledgertest.New(t).Grow(40, nil)
	must(0, s.Put(t.Context(), key(7), bytes.Replace(must(s.Get(t.Context(), key(7))), []byte(`"etl"`), []byte(`"cfo"`), 1)))
	must(0, s.Delete(t.Context(), key(9)))
	for f, want := range map[ledger.Filter]string{{Branch: "etl/7"}: "block 7 is damaged: it was altered", {}: "block 9 is damaged: it is missing"} {
		if _, err := s.Open(s).Search(t.Context(), f, ledger.Paging{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", f, err)
		}
	}
	if page := must(s.Open(s).Search(t.Context(), ledger.Filter{}, ledger.Paging{Limit: 31})); page.Next != 10 {
		t.Errorf("the page before the damage ends at %+v", page.Rest)
	}
}

func TestADamagedBlockDoesNotKeepThoseBeforeItFromTheIndex(t *testing.T) {
	s := ledgertest.New(t).Grow(47, nil)
	must(0, s.Delete(t.Context(), "ledger/index/000000000001"))
	must(0, s.Put(t.Context(), key(40), []byte("{")))
	counter := &faulty{Store: s.Grow(1, nil)}
	page := must(s.Open(counter).Search(t.Context(), ledger.Filter{Person: "nobody"}, ledger.Paging{Before: 40}))
	if requests := counter.requests.Load(); len(page.Blocks) > 0 || requests > 10 {
		t.Errorf("%d requests found %v", requests, numbersOf(page.Blocks))
	}
}

func TestRollbacksAreFoundFromAnyPage(t *testing.T) {
	// 2 is undone, restored and undone again. 3 is undone in part. The rollback in 70 is of other tables than 4's.
	undoes := map[int64]int64{20: 2, 40: 20, 60: 2, 50: 3, 70: 4, 5: 6}
	s := ledgertest.New(t).Grow(75, func(b *ledger.Block, _ *report.Report) {
		if b.Undoes = undoes[b.Number]; b.Undoes > 0 {
			b.Kind = ledger.Rollback
		}
		switch b.Number {
		case 50:
			b.Unlanded = []string{"sales.items"}
		case 70:
			b.Tables = tablesNamed("sales.other")
		}
	})
	want := map[int64][]ledger.Undoing{
		2: {{Block: 20, UndoneBy: []ledger.Undoing{{Block: 40}}}, {Block: 60}},
		3: {{Block: 50, Partial: true}},
	}
	for _, through := range []store.Store{s, altered{s, nil}} {
		page := must(s.Open(through).Search(t.Context(), ledger.Filter{}, ledger.Paging{Before: 10}))
		if !reflect.DeepEqual(page.UndoneBy, want) {
			t.Errorf("got %+v", page.UndoneBy)
		}
	}
	if got := fmt.Sprint(ledger.Undone(want[2]), ledger.Undone(want[2][:1]), ledger.Undone(want[3])); got != "60 0 0" {
		t.Errorf("undone by %s", got)
	}
}

func TestAKPIHasAPointForEachBlockThatChangedItsTables(t *testing.T) {
	s := ledgertest.New(t).Grow(9, func(b *ledger.Block, r *report.Report) {
		k := &r.KPIs[0]
		switch b.Number {
		case 1: // The config had no KPI yet.
			b.KPIs, r.KPIs = nil, nil
		case 2: // A first load has no percentage, so the block doesn't name the KPI.
			b.KPIs, k.Move = nil, report.Move{Branch: new("0")}
		case 4:
			b.Kind, b.KPIs = ledger.Adopt, nil
		case 5:
			b.Tables, b.KPIs = tablesNamed("sales.other"), nil
		case 6:
			k.Branch, k.Delta, k.BranchWithheld = nil, nil, true
		case 7:
			b.Unlanded, k.Tables = []string{"sales.items", "sales.other"}, []string{"sales.orders", "sales.items"}
		}
	})
	l := s.Open(s)
	points := func(paging ledger.Paging) string {
		h := must(l.KPIHistories(t.Context(), []ledger.KPI{{Name: "revenue"}}, ledger.Filter{}, paging))[0]
		var all []string
		for _, p := range h.Points {
			all = append(all, fmt.Sprint(p.Block, " ", p.State, " ", *cmp.Or(p.Value, new("-")), p.Unlanded))
		}
		return fmt.Sprintf("%s; %d unmeasured, next %d", strings.ReplaceAll(strings.Join(all, ", "), "[]", ""), h.Unmeasured, h.Next)
	}
	check := func(got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	check(points(ledger.Paging{Limit: 4}), "6 withheld -, 7 measured 1007[sales.items], 8 measured 1008, 9 measured 1009; 0 unmeasured, next 4")
	check(points(ledger.Paging{Before: 4}), "2 measured 0, 3 measured 1003; 1 unmeasured, next 0")
	s.Erase(3)
	check(points(ledger.Paging{Before: 4}), "2 measured 0, 3 erased -; 1 unmeasured, next 0")

	stored := "reports/" + strings.TrimPrefix(must(l.Block(t.Context(), 8)).Report, "sha256:") + ".json"
	must(0, s.Put(t.Context(), stored, bytes.Replace(must(s.Get(t.Context(), stored)), []byte("1008"), []byte("9008"), 1)))
	if _, err := l.KPIHistories(t.Context(), []ledger.KPI{{Name: "revenue"}}, ledger.Filter{}, ledger.Paging{}); err == nil || !strings.Contains(err.Error(), "block 8: its report was altered") {
		t.Errorf("got %v", err)
	}
}
