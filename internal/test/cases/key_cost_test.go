package cases

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

const (
	daysLoaded = 12
	keysADay   = 10
)

// keyKinds spells the nth key. A file's bounds can't place long text, which they cut short, or hashes.
var keyKinds = map[string]struct {
	columnType string
	key        func(n int) any
}{
	"long":      {"long", func(n int) any { return n }},
	"decimal":   {"decimal(20,0)", func(n int) any { return fmt.Sprint(50*n - 2000) }},
	"uuid":      {"uuid", func(n int) any { return uuid.UUID{byte(100 + n)}.String() }},
	"long text": {"string", func(n int) any { return fmt.Sprintf("customer-of-the-shop-%06d", n) }},
	"hash":      {"string", func(n int) any { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, n))) }},
}

// dailyShop has customers and orders that were loaded a day at a time.
type dailyShop struct {
	*world
	customers, orders *laketest.Table
	key               func(n int) any
	days              int
}

func newDailyShop(t *testing.T, kind, check string) *dailyShop {
	w, k := newWorld(t), keyKinds[kind]
	s := &dailyShop{world: w, key: k.key}
	s.customers, s.orders = w.Create("sales.products", "id "+k.columnType+", name string"), w.Create("sales.orders", "id long, buyer "+k.columnType)
	for range daysLoaded {
		s.load("main")
	}
	w.configure(expecting(check))
	return s
}

// load adds a day's customers, an order of each, and one of each of some older customers.
func (s *dailyShop) load(branch string, older ...int) {
	var customers, orders []any
	for n := s.days * keysADay; n < (s.days+1)*keysADay; n++ {
		customers, older = append(customers, row{s.key(n), "new"}), append(older, n)
	}
	for i, n := range older {
		orders = append(orders, row{1000*s.days + i, s.key(n)})
	}
	s.customers.Branch(branch).Append(customers...)
	s.orders.Branch(branch).Append(orders...)
	s.days++
}

func (s *dailyShop) land(branch string) {
	for _, table := range []*laketest.Table{s.customers, s.orders} {
		table.Main().Set(table.Branch(branch).Head())
	}
}

// passesReading wants a branch to pass with no full scan.
func (w *world) passesReading(branch string, mostFiles int) {
	w.t.Helper()
	r := w.audit(branch)
	judged(w.t, r, engine.Pass)
	if r.Scan.FilesRead > mostFiles || len(r.Scan.FullScans) > 0 {
		w.t.Errorf("%s read %d files, want at most %d, with the full scans %v", branch, r.Scan.FilesRead, mostFiles, r.Scan.FullScans)
	}
}

const buyerExists = "references: {column: buyer, table: sales.products, to: id}"

func oneOfEachDay(nth int) (keys []int) {
	for day := range daysLoaded {
		keys = append(keys, day*keysADay+nth)
	}
	return keys
}

func TestReferencesStopAtTheNewestFilesThatHoldTheKeys(t *testing.T) {
	for kind := range keyKinds {
		t.Run(kind, func(t *testing.T) {
			s := newDailyShop(t, kind, buyerExists)
			s.load("new")
			s.passesReading("new", 2)
			s.land("new")
			s.load("recent", daysLoaded*keysADay)
			s.passesReading("recent", 3)

			s.customers.Branch("renamed").Update(func(r laketest.Row) bool { return r.Text("id") == fmt.Sprint(s.key(3)) }, func(r laketest.Row) { r["name"] = "other" })
			s.passesReading("renamed", 2)
		})
	}
}

func TestReferencesReadOnlyTheOldFilesThatBoundsAllow(t *testing.T) {
	for _, kind := range []string{"long", "decimal", "uuid"} {
		t.Run(kind, func(t *testing.T) {
			s := newDailyShop(t, kind, buyerExists)
			s.load("b", 5, 75)
			s.passesReading("b", 4)
		})
	}
}

func TestScatteredIntegerKeysAreReadOnce(t *testing.T) {
	s := newDailyShop(t, "long", buyerExists)
	s.load("first", oneOfEachDay(1)...)
	s.passesReading("first", daysLoaded+2)
	s.land("first")
	s.load("second", oneOfEachDay(2)...)
	s.passesReading("second", 2)
	holds(t, s.onDisk(), `"keys"`)

	// What is kept of a file doesn't outlive its rows.
	s.customers.Main().DeletePositions(laketest.Where("id", 23))
	s.load("third", oneOfEachDay(3)...)
	holds(t, findings(t, s.audit("third"), "expectations/references")[0].Message, "1 of the 22 rows")
}

func TestAFreshRunnerKnowsWhatAPublishFoundOfKeys(t *testing.T) {
	s := newDailyShop(t, "long", buyerExists)
	s.configure(expecting(buyerExists, "{unique: [id], scope: table}") + "\nstate: state")
	s.load("first", oneOfEachDay(1)...)
	_, err := s.open().Publish(t.Context(), "first", engine.PublishOptions{})
	must(t, err)
	s.cache = t.TempDir()
	s.load("second", oneOfEachDay(2)...)
	s.passesReading("second", 2)
}

func TestRestrictedKeysAreNotKept(t *testing.T) {
	s := newDailyShop(t, "long", buyerExists)
	s.configure("tables:\n  sales.products: {owner: finance, columns: {id: {tags: [pii], mask: on_read}}}\n  sales.orders: {owner: finance, expect: [{" + buyerExists + "}]}")
	s.load("b", oneOfEachDay(1)...)
	holds(t, asJSON(s.audit("b").Scan.FullScans), "references(buyer")
	lacks(t, s.onDisk(), `"keys"`)
}

func TestAFreshRunnerKnowsTheRowsOfARoutine(t *testing.T) {
	w, orders, _ := shop(t, "id long, status string")
	for day := range daysLoaded {
		orders.Main().Append(row{2 * day, "open"}, row{2*day + 1, "paid"})
	}
	w.configure("state: state\ntables: {sales.orders: {owner: finance, routine: {where: status = 'open', max_deleted: 20%}}}")
	orders.Branch("first").Delete(laketest.Where("id", 0))
	_, err := w.open().Publish(t.Context(), "first", engine.PublishOptions{})
	must(t, err)
	w.cache = t.TempDir()
	orders.Branch("second").Delete(laketest.Where("id", 2))
	w.passesReading("second", 3)
}

func TestAKeyCheckThatReadsEverythingSaysSo(t *testing.T) {
	s := newDailyShop(t, "hash", buyerExists)
	s.load("b", oneOfEachDay(1)...)
	holds(t, asJSON(s.audit("b").Scan.FullScans), "references(buyer", "the bounds of the files of sales.products")
}

func TestUniqueGoesByAnyColumnOfItsKey(t *testing.T) {
	w, orders, _ := shop(t, "country string, id long")
	load := func(branch string, id int) { orders.Branch(branch).Append(row{"de", id}, row{"us", id}) }
	for id := range daysLoaded {
		load("main", id)
	}
	load("new", daysLoaded)
	load("again", 5)
	for _, check := range []string{"unique: [country, id]", "{unique: [country, id], nulls_equal: true}"} {
		w.configure(expecting(check))
		w.passesReading("new", 1)
		judged(t, w.audit("again"), engine.Blocked, "expectations/unique")
	}
}

func TestKeysOfTheWholeTableAreCheckedOnce(t *testing.T) {
	for _, check := range []string{buyerExists, "unique: [id]"} {
		t.Run(check, func(t *testing.T) {
			s := newDailyShop(t, "long", "{scope: table, "+check+"}")
			s.load("first")
			holds(t, asJSON(s.audit("first").Scan.FullScans), "it needs every row of sales.orders")
			s.land("first")
			s.load("second")
			s.passesReading("second", 2)

			// A fault that reached main unaudited is found, though the branch has none.
			s.orders.Main().Append(row{0, -1})
			s.load("third")
			if r := s.audit("third"); r.Verdict != engine.Blocked {
				t.Errorf("got %s, want the fault on main to block", r.Verdict)
			}
		})
	}
}

func TestAppendsCostNoOldFileUnderAnyGate(t *testing.T) {
	w, orders, _ := shop(t, "id long, at timestamptz, country string, price double, qty int, each double, note string")
	load := func(branch string, day int) {
		at := daysAgo(daysLoaded + 1 - day).UTC().Format(time.RFC3339)
		// The jump is past the KPI's limit, so that its drivers are looked for.
		orders.Branch(branch).Append(row{2 * day, at, "de", 10 * day * day, 2, 5 * day * day, nil}, row{2*day + 1, at, "us", 3, 3, 1, nil})
	}
	orders.Main().Append(row{-1, "2999-01-01T00:00:00Z", "de", 1, 1, 1, nil})
	for day := range daysLoaded {
		load("main", day)
	}
	w.configure(`
tables:
  sales.orders:
    owner: finance
    key: [id]
    routine: {where: '"at" > now() - INTERVAL 84 HOUR', max_deleted: 50%}
    columns: {each: {ratio: price / qty}}
    expect:
      - {unique: [id]}
      - {not_null: [id], scope: table}
      - {in_set: {column: country, values: [de, us]}}
      - {between: {column: qty, min: 0}, scope: table}
      - {matches: {column: country, pattern: '^..$'}}
      - {sql: '"at" < now() + INTERVAL 1 DAY OR id < 0', scope: table}
      - {fresh: {column: at, within: 3d}}
      - {row_count: {min: 1}}
kpis:
  revenue: {table: sales.orders, sql: sum(price), by: [country], period: {column: at, grain: day}, max_change: 1%}
  recent: {table: sales.orders, sql: 'sum(price) FILTER (WHERE "at" BETWEEN now() - INTERVAL 132 HOUR AND now())', by: [country]}`)
	load("first", daysLoaded)
	w.audit("first")
	orders.Main().Set(orders.Branch("first").Head())
	load("second", daysLoaded+1)
	r := w.audit("second")
	if r.Scan.FilesRead != 1 || len(r.Scan.FullScans) > 0 || kpiOf(t, r, "revenue").Drivers == nil {
		t.Errorf("the scan is %s, want one file, and drivers in %s", asJSON(r.Scan), asJSON(kpiOf(t, r, "revenue")))
	}

	// The routine's percentage is of the three days that it covers, and the row in 2999.
	orders.Branch("delete").Delete(laketest.Where("id", 2*daysLoaded))
	r = w.audit("delete")
	if r.Scan.FilesRead > 5 || len(r.Scan.FullScans) > 0 {
		t.Errorf("the scan of a delete is %s, want the routine's four files and the new one", asJSON(r.Scan))
	}
}

// The reference is plain loops over what iceberg-go's scanner reads.
func TestKeyChecksOverRandomHistories(t *testing.T) {
	for seed, kind := range []string{"long", "decimal", "hash"} {
		t.Run(kind, func(t *testing.T) {
			w, k, random := newWorld(t), keyKinds[kind], rand.New(rand.NewPCG(uint64(seed), 14))
			staff := w.Create("sales.staff", "n int, id "+k.columnType+", boss "+k.columnType)
			w.configure(`
tables:
  sales.staff:
    owner: finance
    routine: {where: 'true'}
    expect:
      - {references: {column: boss, table: sales.staff, to: id}}
      - {references: {column: boss, table: sales.staff, to: id}, scope: table}`)
			next := 0
			hire := func(ref laketest.Ref, strays int) {
				var rows []any
				for range 4 {
					// Each third key is never a boss, and each seventh is never used.
					if next++; next%7 == 0 {
						next++
					}
					boss := 1 + random.IntN(next)
					for random.IntN(12) >= strays && (boss%7 == 0 || boss%3 == 0) {
						boss--
					}
					rows = append(rows, row{next, k.key(next), []any{k.key(boss), k.key(boss), nil}[random.IntN(3)]})
				}
				ref.Append(rows...)
			}
			for range 6 {
				hire(staff.Main(), 0)
			}
			for round := range 8 {
				name := fmt.Sprint("b", round)
				branch, before := staff.Branch(name), next
				hire(branch, 12*random.IntN(2))
				switch leaves := laketest.Where("n", 1+random.IntN(next)); random.IntN(4) {
				case 0:
					branch.Delete(leaves)
				case 1:
					branch.DeletePositions(leaves)
				}
				base, head := staff.Main().Rows(), branch.Rows()
				has := func(rows []laketest.Row, id string) bool {
					return slices.ContainsFunc(rows, func(r laketest.Row) bool { return r.Text("id") == id })
				}
				var want []string
				all, ofChange := 0, 0
				for _, r := range head {
					if r["boss"] != nil && !has(head, r.Text("boss")) {
						if all++; r.Int("n") > int64(before) || has(base, r.Text("boss")) {
							ofChange++
						}
					}
				}
				if ofChange > 0 {
					want = append(want, fmt.Sprintf("%d of the ", ofChange))
				}
				if all > 0 {
					want = append(want, fmt.Sprintf("%d of the %d rows", all, len(head)))
				}
				r := w.audit(name)
				if len(want) == 0 {
					judged(t, r, engine.Pass)
				} else if found := findings(t, r, "expectations/references"); len(found) != len(want) {
					t.Errorf("%s: got %s, want %q", name, asJSON(found), want)
				} else {
					holds(t, asJSON(found), want...)
				}
				if all == 0 || round > 5 {
					staff.Main().Set(branch.Head())
				} else {
					next = before
				}
			}
		})
	}
}

// An approver's cache may be cold where the publisher's is warm.
func TestAnInheritedPassHasTheDigestOfAScan(t *testing.T) {
	for name, change := range map[string]func(*dailyShop){
		"both grow":       func(s *dailyShop) { s.load("b") },
		"a new parent":    func(s *dailyShop) { s.customers.Branch("b").Append(row{-1, "new"}) },
		"a child goes":    func(s *dailyShop) { s.orders.Branch("b").DeletePositions(laketest.Where("id", 0)) },
		"all children go": func(s *dailyShop) { s.orders.Branch("b").Delete(laketest.All) },
		"a parent goes":   func(s *dailyShop) { s.customers.Branch("b").DeleteEqual([]laketest.Row{{"id": 3}}) },
		"a twin comes":    func(s *dailyShop) { s.orders.Branch("b").Append(row{0, 0}) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newDailyShop(t, "long", buyerExists)
			s.configure(expecting("{scope: table, "+buyerExists+"}", "{scope: table, unique: [id]}"))
			s.load("first")
			judged(t, s.audit("first"), engine.Pass)
			s.land("first")
			change(s)
			if warm, cold := s.audit("b"), s.elsewhere().audit("b"); warm.Digest != cold.Digest {
				t.Errorf("warm, the gates are %s\ncold, they are %s", asJSON(warm.Gates), asJSON(cold.Gates))
			}
		})
	}
}
