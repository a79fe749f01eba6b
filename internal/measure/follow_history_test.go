package measure

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

var histories = flag.Uint64("histories", 4, "how many random histories to follow")

const (
	sales   = "shop.sales"
	star    = "shop.sales JOIN shop.products USING (sku)"
	chain   = "shop.sales s LEFT JOIN shop.products p ON p.sku = s.sku LEFT JOIN shop.aisles a ON a.category = p.category"
	baskets = "(SELECT basket, sum(price * qty) AS total, sum(qty) AS units, count(*) AS n FROM shop.sales GROUP BY basket)"
)

var followed = []plan.Measure{
	of(sales, "count(DISTINCT buyer)"),
	of(sales, "count(DISTINCT basket) FILTER (WHERE qty > 1)", "region"),
	of(sales, "count(DISTINCT (basket, sku))"),
	of(sales, "count(DISTINCT weight)"),
	of(sales, "count(DISTINCT email)", "region"),
	of(sales, "count(DISTINCT buyer)", "date_trunc('month', day)"),
	of(sales, "count(DISTINCT [sku, qty])"),
	of(star, "count(DISTINCT buyer)", "category"),
	of(sales, "median(price)"),
	of(sales, "median(day)", "region"),
	of(sales, "median(buyer)"),
	of(sales, "quantile_cont(weight, 0.9)"),
	of(sales, "quantile_cont(price, 0.35) FILTER (WHERE qty < 4)", "region"),
	of(sales, "percentile_disc(0.25) WITHIN GROUP (ORDER BY price)"),
	of(sales, "median(price)", "day", "region"),
	of(sales, "median(qty)", "weight"),
	of(sales, "mode(qty)"),
	of(star, "mode(category)", "region"),
	of(sales, "mad(qty) + sum(DISTINCT qty)", "region"),
	of(star, "sum(price * qty) FILTER (WHERE category = 'toys')"),
	of(star, "sum(CASE WHEN category = 'toys' THEN price WHEN qty > 3 THEN 1 END)", "date_trunc('month', day)"),
	of(star, "avg(weight)", "category"),
	of("shop.sales s, shop.products p WHERE s.sku = p.sku AND qty > 0", "sum(qty * cost) + max(price)", "category"),
	of("shop.sales LEFT JOIN (SELECT sku AS item, category AS kind FROM shop.products WHERE cost > 0) ON sku = item", "sum(price)", "kind"),
	of(chain, "sum(price)", "aisle"),
	of("shop.sales ANTI JOIN shop.products USING (sku)", "count(*)"),
	of("shop.sales JOIN shop.products ON qty > cost", "sum(qty)"),
	of(baskets, "avg(total)"),
	of(baskets+" WHERE n > 1", "max(total)", "n"),
	of(baskets, "median(units)"),
	of(baskets, "count(DISTINCT n)"),
	of("(SELECT CAST(day AS TIMESTAMP) AS d, count(DISTINCT buyer) AS buyers FROM shop.sales GROUP BY 1)", "avg(buyers)"),
	of("(SELECT buyer, sum(qty * cost) AS spent FROM "+star+" GROUP BY ALL HAVING count(*) > 1)", "sum(spent * spent)"),
	of("(SELECT buyer, max(n) AS most FROM (SELECT buyer, day, count(*) AS n FROM shop.sales GROUP BY buyer, day) GROUP BY buyer)", "sum(most)"),
	of("(SELECT DISTINCT basket, category FROM "+star+")", "count(*)", "category"),
	of("(SELECT sku, sum(qty) AS units FROM shop.sales GROUP BY sku) JOIN shop.products USING (sku)", "sum(units * cost)"),
	of("(SELECT * FROM shop.sales WHERE qty > 1), unnest([1, 2]) AS twice(i)", "sum(price * i)"),
}

// Each round audits a branch warm, on a fresh runner and cold, and has DuckDB work the figures out in one plain query.
func TestFollowedHistoriesGiveOneAnswer(t *testing.T) {
	narrowWindows(t)
	for seed := range *histories {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			h := newSalesHistory(t, seed)
			var measures []plan.Measure
			for i, m := range followed {
				if uint64(i)%4 == seed%4 {
					measures = append(measures, m)
				}
			}
			for round := range 5 {
				h.round(fmt.Sprint("b", round), measures)
			}
		})
	}
}

type salesHistory struct {
	*shop
	random                  *rand.Rand
	sales, products, aisles *laketest.Table
	id                      int
}

func newSalesHistory(t *testing.T, seed uint64) *salesHistory {
	h := &salesHistory{shop: newShop(t, "shop.sales", "shop.products", "shop.aisles"), random: rand.New(rand.NewPCG(seed, 14))}
	h.sales = h.Create(sales, "id long, email string, basket long, buyer string, sku int, region string, day date, price decimal(9,2), qty int, weight double")
	h.restricted = map[string]mask.Columns{sales: {2: {}}}
	h.products, h.aisles = h.Create("shop.products", "sku long, category string, cost int"), h.Create("shop.aisles", "category string, aisle string")
	for sku := range 5 {
		h.products.Main().Append([]any{sku, h.category(), h.random.IntN(4)})
	}
	h.aisles.Main().Append([]any{"toys", "left"}, []any{"books", "right"})
	for range 3 {
		h.sales.Main().Append(h.rows()...)
	}
	return h
}

func (h *salesHistory) any(values ...any) any { return values[h.random.IntN(len(values))] }

func (h *salesHistory) category() any { return h.any("toys", "toys", "books", "food", nil) }

func (h *salesHistory) rows() []any {
	rows := make([]any, 8+h.random.IntN(15))
	for i := range rows {
		h.id++
		buyer, price, weight := fmt.Sprint("b", h.random.IntN(25)), fmt.Sprintf("%d.%02d", h.random.IntN(90)-10, h.random.IntN(100)), float64(h.random.IntN(400))/8
		if h.random.IntN(60) == 0 {
			weight = 1e30
		}
		rows[i] = []any{
			h.id, h.any(buyer+"@example.com", buyer+"@example.org", nil), h.any(h.id/3, h.id/3, h.id/3, h.id/3, h.id/3, h.random.IntN(h.id)), h.any(buyer, buyer, buyer, buyer, nil),
			h.any(h.random.IntN(8), h.random.IntN(8), h.random.IntN(8), nil), h.any("north", "north", "south", nil),
			fmt.Sprintf("2024-%02d-0%d", 1+h.id/25%12, 1+h.random.IntN(3)), h.any(price, price, price, price, nil), h.random.IntN(6), weight,
		}
	}
	return rows
}

func (h *salesHistory) write(branch string) {
	ref, products := h.sales.Branch(branch), h.products.Branch(branch)
	first := int64(h.random.IntN(h.id))
	some := func(r laketest.Row) bool { return r.Int("id") >= first && r.Int("id") < first+12 }
	hit := false
	for _, row := range ref.Rows() {
		hit = hit || some(row)
	}
	switch action := h.random.IntN(10); {
	case action == 0:
		products.Append([]any{h.random.IntN(9), h.category(), h.random.IntN(4)})
	case action == 1:
		products.Update(laketest.Where("sku", products.Rows()[0]["sku"]), func(r laketest.Row) { r["category"], r["cost"] = h.category(), h.random.IntN(4) })
	case action == 2 && len(products.Rows()) > 2:
		products.Delete(laketest.Where("sku", products.Rows()[1]["sku"]))
	case action == 3:
		h.aisles.Branch(branch).Overwrite(laketest.All, []any{"toys", h.any("left", "right")}, []any{h.category(), "back"})
	case action == 4 && hit:
		ref.Delete(some)
	case action == 5 && hit:
		ref.DeletePositions(some, h.rows()...)
	case action == 6 && hit:
		ref.Update(some, func(r laketest.Row) { r["qty"], r["buyer"] = (r.Int("qty")+1)%3, "b0" })
	case action == 7 && hit:
		ref.Compact(some)
	default:
		ref.Append(h.rows()...)
	}
}

func (h *salesHistory) round(branch string, measures []plan.Measure) {
	for range h.random.IntN(3) {
		h.write("main")
	}
	tables := []*laketest.Table{h.sales, h.products, h.aisles}
	for _, t := range tables {
		t.Branch(branch).Cut()
	}
	rebased := h.random.IntN(5) == 0
	if rebased {
		h.sales.Branch(branch).Append(h.rows()...)
		h.sales.Main().Append(h.rows()...)
	} else {
		for range 1 + h.random.IntN(3) {
			h.write(branch)
		}
	}
	// An audit that counts the changed rows follows those, and not whole files.
	counted := slices.Clone(measures)
	for _, table := range h.tables {
		counted = append(counted, plan.Measure{Table: table, Rows: plan.Added, Values: []string{"count(*)"}})
	}
	cold, warm, sealed := h.measure(branch, Cache{}, measures...), h.measure(branch, h.warm(), counted...), h.measure(branch, h.freshRunner(), measures...)
	cold.agreesWithDuckDB(h.t, measures)
	warm.agreesWith(h.t, "warm", cold, measures)
	sealed.agreesWith(h.t, "sealed", cold, measures)
	if !rebased && h.random.IntN(4) > 0 {
		for _, t := range tables {
			t.Main().Set(t.Branch(branch).Head())
		}
		if err := sealed.Seal(h.t.Context(), h.sealed); err != nil {
			h.t.Fatal(err)
		}
	}
	for _, m := range []audited{cold, warm, sealed} {
		// A scan gives the right figure too, and would hide a fault in following.
		if strings.Contains(m.reasons(), "could not be measured apart") {
			h.t.Errorf("%s: %s", branch, m.reasons())
		}
		_ = m.DB.Close()
	}
}
