package cases

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/shopspring/decimal"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/present/render"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

const salesWithSide = `
tables:
  shop.*: {owner: security, key: [id], expect: [{not_null: customer}]}
  shop.sales:
    owner: finance
    quarantine: {table: shop.rejected, max: %s}
    expect: [{between: {column: amount, min: 0}}]
kpis:
  takings: {table: shop.sales, sql: sum(amount), max_change: 900%%}
`

// sideColumns are in another order than the source's, so that their field ids differ.
const sideColumns = "quarantine_reasons string, amount long, customer string, id long"

func goodSales(from, n int) (rows []any) {
	for id := from; id < from+n; id++ {
		rows = append(rows, row{id, "a", 10})
	}
	return rows
}

func newShop(t *testing.T, most string) (o *office, sales *laketest.Table) {
	t.Helper()
	o = newOffice(t, fmt.Sprintf(salesWithSide, most))
	sales = o.Create("shop.sales", "id long, customer string, amount long")
	sales.Main().Append(goodSales(0, 10)...)
	return o, sales
}

func quiet(t *testing.T, r *engine.Report) {
	t.Helper()
	judged(t, r, report.Pass)
	for _, g := range r.Gates {
		if len(g.Findings) > 0 {
			t.Errorf("%s says %s", g.Name, asJSON(g.Findings))
		}
	}
}

func rendered(t *testing.T, r *engine.Report, format string) string {
	t.Helper()
	var out strings.Builder
	must(t, render.Write(&out, format, r, render.Options{Width: 100}))
	return out.String()
}

func TestRowsSetAsideAreQuietReportedAndRolledBack(t *testing.T) {
	o, sales := newShop(t, "25%")
	sales.Branch("b").As("etl").Append(goodSales(10, 9)...)
	quiet(t, o.audit("b"))

	side := o.Create("shop.rejected", sideColumns)
	side.Branch("b").As("etl").Append(
		row{"between(amount: at least 0)\nnot_null(customer)", -5, nil, 20}, row{"not_null(customer)", 24, nil, 21}, row{"Jo Doe said so", nil, nil, 21})
	r := o.audit("b")
	quiet(t, r)
	holds(t, asJSON(r.SetAside), `"table":"shop.sales","side_table":"shop.rejected","rows":3,"brought":12,`,
		`[{"check":"not_null(customer)","rows":2},{"check":"","rows":1},{"check":"between(amount: at least 0)","rows":1}]`)
	holds(t, asJSON(kpiOf(t, r, "takings").SetAside), `{"delta":"19","delta_pct":"10"}`)
	lacks(t, asJSON(r), "Jo Doe")
	for _, format := range []string{"text", "markdown", "html"} {
		holds(t, rendered(t, r, format), "3 of 12 rows for shop.sales set aside in shop.rejected", "no check named", "19 (", "3 rows are set aside.")
	}
	o.publish("b", 1)

	t.Log("A column that is null in all the rows set aside, and one that the side table gains, are no news.")
	sales.Branch("c").As("etl").Append(goodSales(30, 9)...)
	side.Branch("c").As("etl").Staging("note string").Append(row{"not_null(customer)", nil, nil, 40, nil})
	quiet(t, o.audit("c"))

	r = o.rollback("ci", 1)
	judged(t, r, report.NeedsApproval, "hitl/rollback", "hitl/rollback", "hitl/rows_removed", "hitl/rows_removed")
	o.sign("cfo", "rollback/1")
	o.rollback("ci", 1)
	if kept, aside := len(sales.Main().Rows()), len(side.Main().Rows()); kept != 10 || aside != 0 {
		t.Errorf("main has %d rows, and %d set aside", kept, aside)
	}
}

func TestMaxCountsAllThatABranchAddsToTheSideTable(t *testing.T) {
	o, sales := newShop(t, "10%")
	side := o.Create("shop.rejected", sideColumns)
	bad := func(id int) row { return row{"not_null(customer)", 1, nil, id} }
	sales.Branch("b").Append(goodSales(10, 9)...)
	side.Branch("b").Append(bad(1))
	judged(t, o.audit("b"), report.Pass)
	side.Branch("b").Claiming("replace").Append(bad(2))
	r := o.audit("b")
	judged(t, r, report.Blocked, "quarantine/max")
	holds(t, findings(t, r, "quarantine/max")[0].Message, "2 of the 11 that the branch brought, where 10% may be")

	side.Branch("rollback/1").With(lake.KeyRollback, "1").Append(bad(3))
	judged(t, o.audit("rollback/1"), report.Blocked, "quarantine/max", "hitl/rollback")

	o.configure(fmt.Sprintf(salesWithSide, "2"))
	judged(t, o.audit("b"), report.Pass)
	side.Branch("b").Append(bad(4))
	judged(t, o.audit("b"), report.Blocked, "quarantine/max")
}

func TestARollbackMayBringBackRowsThatWereSetAside(t *testing.T) {
	o, _ := newShop(t, "1%")
	side := o.Create("shop.rejected", sideColumns)
	side.Main().Append(row{"not_null(customer)", 1, nil, 1})
	side.Branch("prune").As("etl").Delete(laketest.All)
	o.sign("cfo", "prune")
	o.publish("prune", 1)
	judged(t, o.rollback("ci", 1), report.NeedsApproval, "hitl/rollback")
}

// The reference is the audit of a second branch, which loads all the rows.
func TestWhatRowsSetAsideWouldAddIsExactAndReadsOnlyThem(t *testing.T) {
	w := newWorld(t)
	orders, lines := w.Create("s.orders", "id long, customer long, about struct<rate long, kind string>"), w.Create("s.lines", "order_id long, price decimal(9,2)")
	badOrders, badLines := w.Create("s.bad_orders", "about struct<kind string, rate long>, customer long, id long"), w.Create("s.bad_lines", "price decimal(9,2), order_id long")
	w.configure(`
tables:
  s.orders: {quarantine: {table: s.bad_orders, max: 100%}}
  s.lines: {quarantine: {table: s.bad_lines, max: 100%}}
kpis:
  takings: {table: s.lines, sql: sum(price)}
  mean: {table: s.lines, sql: sum(price) / count(*)}
  middle: {table: s.lines, sql: median(price)}
  customers: {table: s.orders, sql: count(DISTINCT customer), by: [about.kind]}
  joined: {from: s.lines l JOIN s.orders o ON l.order_id = o.id, sql: sum(price * about.rate)}
  each: {expr: takings / customers}
`)
	random := rand.New(rand.NewPCG(17, 1))
	load := func(from, n int) (o, l []any) {
		for id := from; id < from+n; id++ {
			o = append(o, laketest.Row{"id": id, "customer": random.IntN(id + 5), "about": laketest.Row{"rate": random.IntN(9), "kind": "k"}})
			// The larger table drives a join, and a join that changes its driver starts anew. So the lines stay the larger.
			for range 2 {
				l = append(l, laketest.Row{"order_id": id, "price": fmt.Sprint(id, ".", random.IntN(100))})
			}
		}
		return o, l
	}
	for day := range 6 {
		o, l := load(20*day, 20)
		orders.Main().Append(o...)
		lines.Main().Append(l...)
	}
	o, l := load(120, 20)
	orders.Branch("all").Append(o...)
	lines.Branch("all").Append(l...)
	orders.Branch("b").Append(o[8:]...)
	badOrders.Branch("b").Append(o[:8]...)
	lines.Branch("b").Append(l[:20]...)
	badLines.Branch("b").Append(l[20:]...)

	all, warm, cold := w.audit("all"), w.audit("b"), w.auditWith("b", engine.AuditOptions{NoCache: true})
	for _, r := range []*engine.Report{warm, cold} {
		for _, k := range r.KPIs {
			want := decimal.RequireFromString(*kpiOf(t, all, k.Name).Branch).Sub(decimal.RequireFromString(*k.Branch))
			// A quotient is shown to 18 places, so the reference has two roundings.
			if k.SetAside == nil || want.IsZero() || decimal.RequireFromString(*k.SetAside.Delta).Sub(want).Abs().GreaterThan(decimal.New(1, -18)) {
				t.Errorf("%s: got %s, want %s; %s", k.Name, asJSON(k.SetAside), want, r.Warnings)
			}
		}
	}
	if warm.Scan.FilesRead != 4 || len(warm.Scan.FullScans) > 0 || warm.Digest != cold.Digest {
		t.Errorf("the audit of four new files took %s", asJSON(warm.Scan))
	}
	if again := w.audit("b"); asJSON(again.KPIs) != asJSON(warm.KPIs) {
		t.Errorf("the cache changed the figures: %s", asJSON(again.KPIs))
	}
}

func TestRowsSetAsideThatAKPICannotTakeHoldNothingUp(t *testing.T) {
	w := newWorld(t)
	sales, side := w.Create("s.sales", "code string, rate double"), w.Create("s.bad", "code string, rate double")
	const config = "tables: {s.sales: {quarantine: {table: s.bad, max: 1}}}\nkpis: {k: {table: s.sales, sql: '%s'}}"
	sales.Branch("b").Append(row{"1", 1})
	side.Branch("b").Append(row{"one", "NaN"})
	w.configure(fmt.Sprintf(config, "sum(code::INT)"))
	r := w.audit("b")
	judged(t, r, report.Pass)
	holds(t, asJSON(r.Warnings), "is not known, because KPI k (wapgate.yaml:")
	lacks(t, asJSON(r.Warnings), "one")

	w.configure(fmt.Sprintf(config, "sum(rate)"))
	holds(t, asJSON(kpiOf(t, w.audit("b"), "k").SetAside), `{"delta":"NaN"}`)
}

func TestWhatOneRestrictedCellWouldAddIsWithheld(t *testing.T) {
	w := newWorld(t)
	staff, side := w.Create("hr.staff", "id long, pay long"), w.Create("hr.bad", "id long, pay long")
	w.Create("hr.months", "month long").Main().Append(row{1}, row{2})
	w.configure(`
tables:
  hr.staff: {quarantine: {table: hr.bad, max: 9}, columns: {pay: {tags: [sox], mask: on_read}}}
kpis:
  payroll: {table: hr.staff, sql: sum(pay)}
  heads: {table: hr.staff, sql: count(*)}
  each: {expr: payroll / heads}
  joined: {from: "hr.staff, hr.months", sql: sum(pay)}
`)
	staff.Main().Append(row{1, 100}, row{2, 200})
	staff.Branch("b").Append(row{3, 300}, row{4, 400})
	side.Branch("b").Append(row{5, 98765}, row{6, 0})
	r := w.audit("b")
	for _, name := range []string{"payroll", "each", "joined"} {
		holds(t, asJSON(kpiOf(t, r, name).SetAside), `{"delta":null,"withheld":true}`)
	}
	holds(t, asJSON(kpiOf(t, r, "heads").SetAside), `"delta":"2"`)
	lacks(t, asJSON(r), "98765")

	side.Branch("b").Append(row{7, 235})
	holds(t, asJSON(kpiOf(t, w.audit("b"), "payroll").SetAside), `"delta":"99000"`)
}

func TestOnlyReasonsThatAJobWroteAreSearchedForPersonalData(t *testing.T) {
	w := newWorld(t)
	w.Create("sales.orders", "sender string").Branch("etl").As("etl").Append(row{"x"}, row{"y"}, row{"z"})
	w.configure(quarantined(`{in_set: {column: sender, values: [shop@example.com]}}`))
	w.quarantine("etl")
	w.lands("etl")
	w.Table("sales.rejects").Branch("job").As("etl").Append(laketest.Row{"quarantine_reasons": "ann@example.com is unknown"})
	judged(t, w.audit("job"), report.Blocked, "abac/untagged_data")
}

func TestATagThatLeavesTheSourceBlocksNoLoad(t *testing.T) {
	const config = "tables: {crm.people: {quarantine: {table: crm.bad, max: 9}, expect: [{not_null: id}], columns: {%s}}}"
	o := newOffice(t, fmt.Sprintf(config, "pet: {tags: [pii], mask: on_read}"))
	people := o.Create("crm.people", "id long, pet string")
	load := func(branch string, rows ...any) {
		people.Branch(branch).As("etl").Append(rows...)
		o.quarantine(branch)
	}
	load("a", row{1, "cat"}, row{nil, "dog"})
	o.publish("a", 1)
	o.configure(fmt.Sprintf(config, ""))
	o.e = o.open()
	load("b", row{2, nil})
	o.sign("ciso", "b")
	o.publish("b", 2)

	load("c", row{nil, "owl"})
	holds(t, o.query("c", "SELECT pet FROM crm.bad"), `[["***"],["***"]]`)
	judged(t, o.audit("c"), report.NeedsApproval, "abac/tag_removed")
	o.sign("ciso", "c")
	o.publish("c", 3)
	holds(t, o.query("", "SELECT pet FROM crm.bad"), "dog", "owl")
}

func TestASideTableKeepsItsSourcesRestrictions(t *testing.T) {
	const config = "tables: {crm.people: {owner: finance, quarantine: {table: crm.bad, max: 9}, columns: {%s}}}"
	o := newOffice(t, fmt.Sprintf(config, "born: {tags: [pii]}"))
	people := o.Create("crm.people", "id long, born string, home string, pet string, car string")
	side := o.Create("crm.bad", "car string, pet string, home string, born string, id long")
	people.SetDoc("home", "[PII]")
	const token = "wgt1_7dc6cfa5ce618fa3ff24bae9bb2972ce"
	people.Branch("b").As("etl").Append(row{1, token, token, nil, nil})
	side.Branch("b").As("etl").Append(row{"estate", "cat", token, token, 2})
	o.publish("b", 1)
	reconfigure := func(yaml string) {
		o.configure(yaml)
		o.e = o.open()
	}
	shows := func(want string) {
		t.Helper()
		holds(t, o.query("", "SELECT pet, car FROM crm.bad"), want)
	}
	shows(`["cat","estate"]`)

	t.Log("Plain values can't be written to the side table in place of the source.")
	side.Branch("plain").Append(row{nil, nil, "1 High St", "1970", 3})
	judged(t, o.audit("plain"), report.Blocked, "abac/plain_cells", "abac/plain_cells")
	diff, err := o.e.Diff(t.Context(), "plain", engine.DiffOptions{Limit: 5})
	must(t, err)
	holds(t, asJSON(diff), "***")
	lacks(t, asJSON(diff), "High St")

	t.Log("A tag that the source gains later, under a new name, covers the old rows.")
	people.RenameColumn("pet", "animal")
	people.SetDoc("animal", "[pii]")
	shows(`["***","estate"]`)
	past, err := o.e.QueryBlock(t.Context(), "SELECT pet FROM crm.bad", 1)
	must(t, err)
	holds(t, asJSON(past.Rows.Rows), "***")

	t.Log("So does one that only the ledger still has, even once its column is dropped.")
	reconfigure(fmt.Sprintf(config, "born: {tags: [pii]}, car: {tags: [sox]}"))
	people.Branch("c").As("etl").Append(row{4, nil, nil, nil, nil})
	o.publish("c", 2)
	reconfigure(fmt.Sprintf(config, "born: {tags: [pii]}"))
	shows(`["***","***"]`)
	people.DropColumn("car")
	people.DropColumn("animal")
	people.Branch("d").As("etl").Append(row{5, nil, nil})
	o.sign("cfo", "d")
	o.publish("d", 3)
	shows(`["***","***"]`)

	t.Log("A publish seals them with the side table, so they outlast the key.")
	side.Branch("e").As("etl").Append(row{nil, nil, token, token, 6})
	quiet(t, o.audit("e"))
	o.publish("e", 4)
	side.Branch("f").As("etl").Append(row{nil, nil, token, token, 7})
	quiet(t, o.audit("f"))
	reconfigure("tables: {crm.people: {}}")
	shows(`["***","***"]`)
}
