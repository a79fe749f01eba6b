//go:build unix

package cases

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/engine"
)

// manyKPIs holds ways to write the nth of many KPIs. %[1]d is n.
var manyKPIs = map[string][]string{
	"filtered floats": {"table: sales.orders, sql: sum(weight) FILTER (WHERE id > %[1]d - 500)"},
	"own segments":    {"table: sales.orders, sql: sum(weight * %[1]d), by: [(id + %[1]d) %% 3]"},
	"formulas":        {`table: sales.orders, sql: "greatest(sum(amount + %[1]d), 0) + sqrt(count(*) + %[1]d)", by: [region]`},
	"mixed": {
		"table: sales.orders, sql: sum(weight) FILTER (WHERE id > %[1]d - 500)",
		"table: sales.orders, sql: sum(weight * %[1]d), by: [(id + %[1]d) %% 3]",
		"table: sales.orders, sql: avg(amount + %[1]d), by: [region], period: {column: day, grain: day}",
		`table: sales.orders, sql: "CASE WHEN sum(amount) > %[1]d THEN greatest(sum(amount), 0) ELSE 0 END", by: [region]`,
		"expr: k0 / (k1 + %[1]d), by: [region]",
	},
}

// withManyKPIs makes a table of six rows, and a config of count KPIs that take the forms in turn.
func withManyKPIs(w *world, forms []string, count int) (write func(branch string)) {
	orders := w.Create("sales.orders", "id long, region string, day date, amount decimal(9,2), weight double")
	for id := range 2 {
		orders.Main().Append(row{id, "north", "2024-03-01", "10.50", 0.5}, row{id + 2, "south", "2024-03-02", "4.00", 1.25}, row{id + 4, nil, "2024-03-03", nil, 2.0})
	}
	var config strings.Builder
	config.WriteString("tables: {sales.orders: {}}\nkpis:\n")
	for n := range count {
		fmt.Fprintf(&config, "  k%[1]d: {"+forms[n%len(forms)]+"}\n", n)
	}
	w.configure(config.String())
	return func(branch string) { orders.Branch(branch).Cut().Append(row{6, "north", "2024-03-04", "0.25", 0.125}) }
}

func TestManyKPIsKeepTheirOwnFigures(t *testing.T) {
	w := newWorld(t)
	withManyKPIs(w, manyKPIs["own segments"], 100)("b")
	r := w.audit("b")
	if warm := w.audit("b"); withoutScan(warm) != withoutScan(r) || warm.Scan.FilesRead > 1 {
		t.Errorf("the second audit read %d files, or gave another report", warm.Scan.FilesRead)
	}
	for n := range 100 {
		name := fmt.Sprint("k", n)
		moves(t, r, name, fmt.Sprint(7.5*float64(n)), fmt.Sprint(7.625*float64(n)))
		// The ids 0, 3 and 6 are one segment.
		if s := kpiOf(t, r, name).Segments[n%3]; text(s.Baseline) != fmt.Sprint(1.75*float64(n)) || text(s.Branch) != fmt.Sprint(1.875*float64(n)) {
			t.Errorf("%s has the segment %s", name, asJSON(s))
		}
	}
}

// BenchmarkManyKPIs should take ten times as long for ten times the KPIs, at most.
func BenchmarkManyKPIs(b *testing.B) {
	for name, forms := range manyKPIs {
		for _, count := range []int{50, 500} {
			b.Run(fmt.Sprint(name, "/kpis=", count), func(b *testing.B) {
				w := worldFor(b)
				write := withManyKPIs(w, forms, count)
				timeWarmAudit(b, engine.Options{Config: w.config, CacheDir: w.cache}, write, 1)
			})
		}
	}
}
