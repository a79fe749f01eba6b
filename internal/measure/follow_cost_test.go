package measure

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

const dailyRows = 30

// dailyShop has a file of sales for each day. Baskets only grow, and buyers and products recur.
type dailyShop struct {
	*shop
	sales, products *laketest.Table
}

func newDailyShop(t *testing.T, days int) *dailyShop {
	s := &dailyShop{shop: newShop(t, "shop.sales", "shop.products")}
	s.sales = s.Create(sales, "basket long, email string, buyer int, sku int, region string, day date, price decimal(9,2), qty int, weight double")
	s.products = s.Create("shop.products", "sku int, category string, cost int")
	s.products.Main().Append([]any{0, "toys", 1}, []any{1, "books", 2}, []any{2, "toys", 3})
	for day := range days {
		s.sales.Main().Append(salesOf(day)...)
	}
	s.products.Branch("none").Cut()
	return s
}

func salesOf(day int) (rows []any) {
	for i := day * dailyRows; i < (day+1)*dailyRows; i++ {
		rows = append(rows, []any{
			i / 3, fmt.Sprintf("buyer%d@example.com", i*7%(40+day)), i * 7 % (40 + day), i % 4, []string{"north", "south"}[i%2],
			fmt.Sprintf("2024-%02d-%02d", 1+day/28, 1+day%28), fmt.Sprintf("%d.%02d", i*37%101, i%100), 1 + i%5, float64(i%9) / 4,
		})
	}
	return rows
}

// reads audits a branch, and wants DuckDB's figures from so many files, with no full scan.
func (s *dailyShop) reads(files int, branch string, cache Cache, measures ...plan.Measure) audited {
	s.t.Helper()
	m := s.measure(branch, cache, measures...)
	if m.filesRead() != files || len(m.FullScans()) > 0 {
		s.t.Errorf("%s read %d files, want %d; its full scans are %s", branch, m.filesRead(), files, m.reasons())
	}
	m.agreesWithDuckDB(s.t, measures)
	return m
}

var ordinary = []plan.Measure{
	of(sales, "count(DISTINCT buyer)", "region"), of(sales, "count(DISTINCT email)"), of(sales, "median(price)"), of(sales, "mode(qty)"),
	of(sales, "mad(price)", "date_trunc('day', day)"), of(baskets, "avg(total)"),
	of(star, "sum(price * qty) FILTER (WHERE category = 'toys')"), of(star, "sum(weight) + sum(qty * cost)", "category"),
	of("shop.sales LEFT JOIN (SELECT sku AS item, category AS kind FROM shop.products) ON sales.sku = item", "sum(price) FILTER (WHERE kind = 'toys')"),
}

func TestAWarmAuditReadsOnlyTheChange(t *testing.T) {
	t.Parallel()
	s := newDailyShop(t, 6)
	s.sales.Branch("first").Append(salesOf(6)...)
	s.measure("first", s.warm(), ordinary...)

	// Each audit reads the one file of products too.
	s.sales.Branch("append").Append(salesOf(7)...)
	s.reads(1+1, "append", s.warm(), ordinary...)
	s.sales.Branch("delete").Delete(laketest.Where("basket", 25))
	s.reads(2+1, "delete", s.warm(), ordinary...)
	s.products.Branch("new").Append([]any{3, "toys", 1}, []any{9, "toys", 1})
	s.reads(2, "new", s.warm(), ordinary...)
	s.products.Branch("moved").Update(laketest.Where("sku", 1), func(r laketest.Row) { r["category"], r["cost"] = "toys", 7 })
	s.reads(2, "moved", s.warm(), ordinary...)

	s.sales.Main().Append(salesOf(6)...)
	s.sales.Branch("later").Append(salesOf(7)...)
	s.reads(2+1, "later", s.warm(), ordinary...)
}

func TestAFreshRunnerFollowsPublishAfterPublish(t *testing.T) {
	t.Parallel()
	s := newDailyShop(t, 3)
	measures := []plan.Measure{of(sales, "count(DISTINCT buyer)"), of(star, "sum(price)", "category")}
	for day := 3; day < 3+mostRuns+2; day++ {
		branch := s.sales.Branch(fmt.Sprint("day", day))
		branch.Append(salesOf(day)...)
		m := s.measure(fmt.Sprint("day", day), s.freshRunner(), measures...)
		if day > 3 && m.filesRead() != 2 {
			t.Errorf("day %d read %d files, want its own and the products'", day, m.filesRead())
		}
		s.sales.Main().Set(branch.Head())
		if err := m.Seal(t.Context(), s.sealed); err != nil {
			t.Fatal(err)
		}
	}
	s.products.Branch("moved").Update(laketest.Where("sku", 1), func(r laketest.Row) { r["category"] = "toys" })
	for _, ix := range s.reads(2, "moved", s.freshRunner(), measures...).indexes {
		for _, e := range ix.sealed {
			files := 0
			for key := range s.sealed.all() {
				if strings.HasPrefix(key, ix.shape) {
					files++
				}
			}
			if e.Tally != nil && (len(e.Tally.Runs) > mostRuns/2 || files != 1+len(e.Tally.Runs)) {
				t.Errorf("a tally has %d runs in %d files, so they were not merged, or not removed", len(e.Tally.Runs), files)
			}
		}
	}
}

func (b *blobsInMemory) all() map[string][]byte {
	files := map[string][]byte{}
	for key, data := range b.Range {
		files[key.(string)] = data.([]byte)
	}
	return files
}

func TestALargeJoinedTableIsPrunedToo(t *testing.T) {
	t.Parallel()
	s := newDailyShop(t, 5)
	s.tables = append(s.tables, "shop.baskets")
	heads := s.Create("shop.baskets", "basket long, paid boolean")
	of10 := func(day int) (rows []any) {
		for i := range dailyRows / 3 {
			rows = append(rows, []any{day*dailyRows/3 + i, i%2 == 0})
		}
		return rows
	}
	for day := range 5 {
		heads.Main().Append(of10(day)...)
	}
	paid := of("shop.sales JOIN shop.baskets USING (basket)", "sum(price)", "paid")
	s.measure("none", s.warm(), paid)
	s.sales.Branch("b").Append(salesOf(5)...)
	heads.Branch("b").Append(of10(5)...)
	s.reads(2, "b", s.warm(), paid)
}

func TestALostTallyIsMadeAgain(t *testing.T) {
	t.Parallel()
	s := newDailyShop(t, 3)
	measures := []plan.Measure{of(sales, "count(DISTINCT buyer)"), of(sales, "median(price)")}
	s.sales.Branch("a").Append(salesOf(3)...)
	s.measure("a", s.warm(), measures...)
	for key, data := range s.local.all() {
		if !strings.HasSuffix(key, plainIndex) {
			s.local.Store(key, data[1:])
		}
	}
	s.sales.Branch("b").Append(salesOf(4)...)
	s.reads(4, "b", s.warm(), measures...)
	s.sales.Branch("c").Append(salesOf(5)...)
	s.reads(1, "c", s.warm(), measures...)
}

func TestExpiredFilesAreNotNeeded(t *testing.T) {
	t.Parallel()
	s := newDailyShop(t, 1)
	gone := s.Files(".parquet")
	s.sales.Main().Append(salesOf(1)...)
	buyers := []plan.Measure{of(sales, "count(DISTINCT buyer)")}
	s.measure("none", s.warm(), buyers...)
	s.sales.Main().Delete(func(r laketest.Row) bool { return r.Int("basket") < dailyRows/3 })
	for _, path := range gone {
		if strings.Contains(path, "sales") {
			must(0, os.Remove(path))
		}
	}
	s.sales.Branch("b").Append(salesOf(2)...)
	s.measure("b", s.warm(), buyers...).agreesWithDuckDB(t, buyers)
}

func TestARankThatLeavesItsWindowIsAFullScan(t *testing.T) {
	narrowWindows(t)
	s := newDailyShop(t, 4)
	median := []plan.Measure{of(sales, "median(price)")}
	s.measure("none", s.warm(), median...)
	dear := func(n int) (rows []any) {
		for range n {
			rows = append(rows, laketest.Row{"price": "999.00"})
		}
		return rows
	}
	s.sales.Branch("few").Append(dear(3)...)
	s.reads(1, "few", s.warm(), median...)
	s.sales.Branch("many").Append(dear(40)...)
	m := s.measure("many", s.warm(), median...)
	if !strings.Contains(m.reasons(), string(errOutsideWindow)) {
		t.Errorf("the full scans are %s", m.reasons())
	}
	m.agreesWithDuckDB(t, median)
}

func TestFloatsThatAreNotFiniteAreFollowed(t *testing.T) {
	t.Parallel()
	s := newDailyShop(t, 2)
	const odd = "(CASE qty WHEN 7 THEN 'nan'::DOUBLE WHEN 8 THEN -0e0 ELSE weight END)"
	measures := []plan.Measure{of(sales, "count(DISTINCT "+odd+")"), of(sales, "quantile_disc("+odd+", 1)"), of(star, "sum("+odd+")", "category")}
	s.sales.Main().Append(laketest.Row{"sku": 1, "qty": 7}, laketest.Row{"sku": 0, "qty": 8})
	s.sales.Branch("again").Append(laketest.Row{"sku": 0, "qty": 7})
	s.sales.Branch("mended").Delete(laketest.Where("qty", 7, 8))
	s.products.Branch("moved").Update(laketest.Where("sku", 1), func(r laketest.Row) { r["category"] = "food" })
	for _, branch := range []string{"again", "mended", "moved"} {
		s.measure(branch, s.warm(), measures...).agreesWithDuckDB(t, measures)
	}
}

// The runs are opened with their secrets, as someone who can read the table's metadata could.
func TestNoRestrictedCellIsInATally(t *testing.T) {
	t.Parallel()
	s := newDailyShop(t, 2)
	s.restricted = map[string]mask.Columns{sales: {2: {}}}
	s.tables = append(s.tables, "shop.people")
	s.Create("shop.people", "email string, vip boolean").Main().Append([]any{"buyer7@example.com", true})
	s.sales.Branch("a").Append(salesOf(2)...)
	emails := of(sales, "count(DISTINCT email)", "region")
	m := s.measure("a", s.warm(), emails, of(sales, "count(DISTINCT (email, sku))"), of(sales, "mode(email) IS NULL"), of(sales, "median(email) IS NULL"),
		of("(SELECT email AS who, sku FROM shop.sales)", "count(DISTINCT sku)", "who"), of("shop.sales JOIN shop.people USING (email)", "sum(price)", "vip"))
	tallies := 0
	for _, ix := range m.indexes {
		for _, e := range ix.entries {
			if e.Tally == nil {
				continue
			}
			tallies++
			for _, r := range e.Tally.Runs {
				const cells = "SELECT string_agg(CAST(r AS VARCHAR)) FROM (%s) AS r"
				must(0, m.DB.Text(t.Context(), (&step{ix: ix}).statement(fmt.Sprintf(cells, r.file.Query())), func(row []*string) error {
					if strings.Contains(*row[0], "example.com") || !strings.Contains(*row[0], valueColumn) {
						t.Errorf("a run holds %.200s", *row[0])
					}
					return nil
				}))
			}
		}
	}
	if tallies != 4 {
		t.Errorf("%d results have a tally, want both sides of the hashed e-mails by region, and of those that are segments", tallies)
	}
	for key, data := range s.local.all() {
		if bytes.Contains(data, []byte("example.com")) || bytes.Contains(data, []byte("PAR1")) {
			t.Errorf("%s can be read as it is", key)
		}
	}
	s.sales.Branch("b").Append(salesOf(3)...)
	s.reads(1, "b", s.warm(), emails)
}

func TestAHeadAloneIsFollowedFromMain(t *testing.T) {
	t.Parallel()
	s := newDailyShop(t, 3)
	head := func(value string) plan.Measure {
		return plan.Measure{From: sales, Rows: plan.Head, Values: []string{value}}
	}
	s.sales.Branch("a").Append(salesOf(3)...)
	s.measure("a", s.warm(), head("count(DISTINCT basket)"))
	s.sales.Branch("b").Append(salesOf(4)...)
	if m := s.measure("b", s.warm(), head("count(DISTINCT basket)")); m.filesRead() != 1 || m.results[0].Head[0].Values[0].Int() != 40 {
		t.Errorf("read %d files and got %v, want 1 and 40", m.filesRead(), groupLines(m.results[0].Head, 9))
	}
	s.sales.Branch("mended").Update(laketest.All, func(r laketest.Row) { r["region"] = "7" })
	if m := s.measure("mended", s.warm(), head("count(DISTINCT CAST(region AS INTEGER))")); m.results[0].Head[0].Values[0].Int() != 1 {
		t.Errorf("got %v, want 1", groupLines(m.results[0].Head, 9))
	}
}

// Each day has a cancellation, so every file's bounds reach from its first invoice to past all later ones.
func TestNewGroupsNeedNoScanWhereBoundsCannotTell(t *testing.T) {
	testenv.Sweep(t)
	t.Parallel()
	for _, restricted := range []mask.Columns{nil, {1: {}}} {
		s := &dailyShop{shop: newShop(t, sales)}
		s.sales, s.restricted = s.Create(sales, "invoice string, amount int"), map[string]mask.Columns{sales: restricted}
		invoices := func(day int) []any {
			return []any{[]any{fmt.Sprint(500 + day), day}, []any{fmt.Sprint(500 + day), 7}, []any{fmt.Sprint("C", 500+day), -1}}
		}
		for day := range 4 {
			s.sales.Main().Append(invoices(day)...)
		}
		s.sales.Main().Append([]any{nil, 1})
		const totals = "(SELECT invoice, sum(amount) AS total FROM shop.sales GROUP BY invoice)"
		measures := []plan.Measure{of(totals, "avg(total)"), of(totals, "sum(total * total)")}
		s.sales.Branch("a").Append(invoices(4)...)
		s.measure("a", s.warm(), measures...)
		s.sales.Branch("b").Append(invoices(5)...)
		s.reads(1, "b", s.warm(), measures...)
		s.sales.Main().Set(s.sales.Branch("b").Head())
		s.sales.Branch("late").Append(append(invoices(6), []any{"500", 100})...)
		s.reads(2, "late", s.warm(), measures...)
		s.sales.Branch("null").Append(append(invoices(6), []any{nil, 100})...)
		s.measure("null", s.warm(), measures...).agreesWithDuckDB(t, measures)
	}
}
