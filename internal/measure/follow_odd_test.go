package measure

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// follows audits a branch warm, and wants DuckDB's figures, with no step that failed.
func (s *shop) follows(branch string, measures ...plan.Measure) audited {
	s.t.Helper()
	m := s.measure(branch, s.warm(), measures...)
	m.agreesWithDuckDB(s.t, measures)
	if strings.Contains(m.reasons(), "could not be measured apart") {
		s.t.Errorf("%s: %s", branch, m.reasons())
	}
	return m
}

func TestEveryTypeComesBackFromATally(t *testing.T) {
	testenv.Sweep(t)
	t.Parallel()
	s := newShop(t, "shop.picks")
	picks := s.Create("shop.picks", "n int")
	picks.Main().Append([]any{1}, []any{2}, []any{2}, []any{3})
	picks.Branch("b").Overwrite(laketest.Where("n", 1), []any{3}, []any{3}, []any{4})
	var measures []plan.Measure
	for _, values := range []string{
		"[-9223372036854775808, 0, 9223372036854775807, 1]::BIGINT[]",
		"[0, 1, 18446744073709551615, 9223372036854775808]::UBIGINT[]",
		"[-1, 0, 99999999999999999999999999999999999999, 1]::HUGEINT[]",
		"['-1e27', '0.0000000001', '1e27', '1']::DECIMAL(38,10)[]",
		"['0.1', '-inf', 'nan', 'inf']::FLOAT[]",
		"['-infinity', '0001-01-01 (BC)', 'infinity', '2024-01-01']::DATE[]",
		"['-infinity', '2024-03-31 01:30:00+02', 'infinity', '1900-01-01']::TIMESTAMPTZ[]",
		"['1970-01-01', '2024-01-01 00:00:00.000000001', '2024-01-01 00:00:00.000000002', '1900-01-01']::TIMESTAMP_NS[]",
		"['00000000-0000-0000-0000-000000000001', '7fffffff-0000-0000-0000-000000000000', 'ffffffff-0000-0000-0000-000000000000', '80000000-0000-0000-0000-000000000000']::UUID[]",
		`['', '\x00', '\xFF\xFF', '\x80']::BLOB[]`,
		"['', repeat('é', 300), repeat('é', 300) || 'z', 'z']",
		"['00:00:00', '12:00:00', '24:00:00', '23:59:59.999999']::TIME[]",
	} {
		value := "(" + values + ")[n]"
		measures = append(measures, of("shop.picks", "count(DISTINCT "+value+")"), of("shop.picks", "count(DISTINCT n % 2)", value),
			of("shop.picks", fmt.Sprintf("concat(quantile_disc(%s, 0.6), mode(%[1]s))", value)))
	}
	s.follows("b", measures...)
}

func TestOddQueriesAreFollowedOrScanned(t *testing.T) {
	testenv.Sweep(t)
	t.Parallel()
	s := newDailyShop(t, 3)
	s.tables = append(s.tables, "shop.sizes")
	s.Create("shop.sizes", "qty decimal(3,1), region string").Main().Append([]any{"1.0", "north"}, []any{"2.0", "south"})
	s.sales.Branch("b").Append(salesOf(3)...)
	s.products.Branch("b").Append([]any{3, "food", 2})
	for _, m := range []plan.Measure{
		of("(SELECT 1 AS one FROM shop.sales GROUP BY ())", "count(*)"),
		of("shop.sizes JOIN shop.sales USING (qty, region)", "sum(price)", "CAST(qty AS VARCHAR)"),
		of("(SELECT unnest({'basket': basket % 2}), basket, price FROM shop.sales)", "mad(price)", "basket"),
		of("(SELECT qty, buyer % 2 AS qty, basket AS qty_1, price FROM shop.sales)", "mad(price)", "qty_1"),
		of("(SELECT generate_subscripts([1, qty], 1) AS part, count(*) AS n FROM shop.sales GROUP BY qty)", "sum(n)", "part"),
		of("shop.products LEFT JOIN shop.sales USING (sku)", "sum(price)", "category"),
		of("(SELECT sku AS item, sum(qty) AS units FROM shop.sales GROUP BY item) JOIN shop.products ON item = sku", "sum(units * cost)"),
		of("shop.products RIGHT JOIN shop.sales USING (sku)", "count(DISTINCT buyer)", "category"),
		of("shop.sales s JOIN shop.products p USING (sku)", "sum(length(CAST(s AS VARCHAR)))", "category"),
		of("shop.sales s JOIN shop.products p USING (sku)", "sum(length(CAST(#2 AS VARCHAR)))", "category"),
		of("shop.sales s", "sum(length(CAST(s AS VARCHAR))) + sum(length(concat(*COLUMNS(*))))"),
		of("shop.sales s NATURAL JOIN shop.products p", "stddev(price) + corr(qty, cost)", "category"),
		of("shop.sales WHERE sku IN (SELECT sku FROM shop.products)", "median(price)"),
		of("shop.products p, (SELECT region, sum(qty) AS units FROM shop.sales s WHERE s.sku = p.sku GROUP BY region)", "sum(units * units)"),
		of("(SELECT region, grouping(region) AS g, count(*) AS n FROM shop.sales GROUP BY GROUPING SETS ((region)))", "max(n)"),
		of(sales, "quantile_disc(basket, 0.3::FLOAT) + quantile_cont(price, 1/3) + quantile_disc(price, 0.7e0)"),
		of(sales, "count(DISTINCT [nullif(sku, 1), qty]) + count(DISTINCT (nullif(sku, 1), nullif(qty, 1)))"),
		of("shop.sales WHERE false", "count(DISTINCT buyer) + coalesce(median(price), mode(qty), 0)"),
		of("(SELECT * FROM shop.sales ORDER BY 1) AS sales", "count(DISTINCT sales.buyer)", "sales.region"),
		of("(SELECT DISTINCT region, count(*) > 1 AS big FROM shop.sales GROUP BY region, basket)", "count(*)"),
	} {
		t.Run(m.From+m.Values[0], func(t *testing.T) {
			own := *s.shop
			own.t = t
			own.follows("b", m)
		})
	}
}

func TestAFileThatIsListedTwiceIsFollowed(t *testing.T) {
	t.Parallel()
	s := newDailyShop(t, 2)
	twice := s.sales.Main().WriteFiles(salesOf(2)...)
	s.sales.Main().CommitFiles(twice, nil)
	s.sales.Branch("again").CommitFiles(twice, nil)
	s.follows("again", ordinary...)
	s.sales.Main().Set(s.sales.Branch("again").Head())
	s.sales.Branch("more").Append(salesOf(2)[:4]...)
	s.follows("more", ordinary...)
}

func TestEqualityDeletesAndNewSchemasAreFollowed(t *testing.T) {
	t.Parallel()
	s := newDailyShop(t, 3)
	s.sales.Branch("a").DeleteEqual([]laketest.Row{{"basket": 4}, {"basket": 25}}, salesOf(3)...)
	s.follows("a", ordinary...)
	s.sales.Main().Set(s.sales.Branch("a").Head())
	s.sales.WidenColumn("buyer", "long")
	s.sales.RenameColumn("sku", "was")
	s.sales.RenameColumn("qty", "sku")
	s.sales.RenameColumn("was", "qty")
	s.sales.Branch("b").Append(salesOf(4)...)
	s.follows("b", ordinary...)
}

func TestATableThatStartsEmptyIsFollowed(t *testing.T) {
	t.Parallel()
	s := newDailyShop(t, 0)
	s.sales.Branch("first").Append(salesOf(0)...)
	for _, ix := range s.follows("first", ordinary...).indexes {
		for name, e := range ix.entries {
			if ix.ofHead[name] && e.Tally != nil && e.Tally.PerRow == 0 {
				t.Error("a tally's limit can't grow with its table")
			}
		}
	}
	s.sales.Main().Set(s.sales.Branch("first").Head())
	s.sales.Branch("emptied").Delete(laketest.All)
	s.follows("emptied", ordinary...)
}

func TestReadingALargeOptionalSideIsAFullScan(t *testing.T) {
	t.Parallel()
	s := newDailyShop(t, 0)
	var rows []any
	for i := range slightRows + 1 {
		rows = append(rows, laketest.Row{"sku": i % 4, "qty": i % 7})
	}
	s.sales.Main().Append(rows...)
	units := of("shop.products LEFT JOIN shop.sales USING (sku)", "count(*)", "category")
	s.measure("none", s.warm(), units)
	s.sales.Branch("b").Append(salesOf(0)...)
	if m := s.follows("b", units); !strings.Contains(m.reasons(), "shop.sales is on an outer join's optional side") {
		t.Errorf("the full scans are %s", m.reasons())
	}
}

// Both lists sum the same products, but a variance keeps them in more columns of a join's tally.
func TestAVariancesTallyIsNotTakenForASums(t *testing.T) {
	testenv.Sweep(t)
	t.Parallel()
	s := newShop(t, sales, "shop.products")
	s.Create(sales, "sku int, x double").Main().Append([]any{1, 1.5}, []any{1, 4.0}, []any{2, 7.0}, []any{2, 9.5})
	products := s.Create("shop.products", "sku int, category string")
	products.Main().Append([]any{1, "food"}, []any{2, "toys"})
	products.Branch("b").Overwrite(laketest.Where("sku", 2), []any{2, "food"})
	variance := of("shop.sales JOIN shop.products USING (sku)", "var_pop(x)", "category")
	products.Branch("a").Append([]any{3, "toys"})
	s.follows("a", variance)
	variance.Values = []string{"count(x)", "sum(x)", "sum(x * x)", "var_pop(x)"}
	s.follows("b", variance)
}
