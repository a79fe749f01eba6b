package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

// A firm is an office with a second table, whose loads are too small to trouble any limit.
type firm struct {
	*office
	visits *laketest.Table
	loads  int
}

func newFirm(t *testing.T) *firm {
	f := &firm{office: newOffice(t)}
	f.visits = f.lake.Create("web.visits", "id long")
	f.visits.Main().Append([]any{1})
	f.configure("tables:\n", "tables:\n  web.visits: {}\n")
	return f
}

// load writes one row to a new branch of orders or visits.
func (f *firm) load(table string) (branch string) {
	f.loads++
	branch = fmt.Sprint("load", f.loads)
	if table == "orders" {
		f.sell(branch, 100+f.loads, "1.00")
	} else {
		f.visits.Branch(branch).As("etl").Append([]any{100 + f.loads})
	}
	return branch
}

// publish wants a load to pass, and to report exactly these changes.
func (f *firm) publish(table string, changes ...string) {
	f.Helper()
	f.equal(sentences(f.report(0, "publish "+f.load(table)).DefinitionChanges), changes)
}

func (f *firm) add(yaml string) { f.write("wapgate.yaml", f.read("wapgate.yaml")+yaml) }

func sentences(changes []engine.DefinitionChange) []string {
	return lists.Map(changes, func(c engine.DefinitionChange) string { return c.Text })
}

const (
	redefinedRevenue = "The KPI revenue is redefined: it was sum(revenue) over sales.orders, and is now sum(revenue) * 1.074 over sales.orders."
	hitlOff          = "The gate hitl is now switched off. It was enforced."
	signOnChanges    = "definitions: {approvers: finance}\n"
)

func TestARedefinitionIsReportedWhenItsTableIsNextPublished(t *testing.T) {
	f := newFirm(t)
	f.publish("orders")
	f.configure("sum(revenue)", "sum(revenue) * 1.074")
	f.add("gates: {hitl: off}\n")

	f.run(0, "adopt --key cfo.key")
	f.publish("visits", hitlOff)
	branch := f.load("orders")
	f.run(0, "eval "+branch, "revenue (redefined)", "Definitions changed since block 1", redefinedRevenue, "its variance leaves out what the redefinition does")
	f.silentOn(hitlOff)
	f.run(0, "eval --format html "+branch, redefinedRevenue, "The config has 1 changed definition.")
	f.run(0, "publish --format markdown "+branch, "The KPI revenue is redefined")
	f.publish("orders")

	f.run(0, "log 4", redefinedRevenue)
	if quiet := f.block(5).Rules; quiet.Book != nil || quiet.In != 3 {
		t.Errorf("a block under unchanged rules should point to block 3, and has %+v", quiet)
	}
	var history engine.KPIHistory
	f.decode(&history, 0, "history revenue")
	f.equal(lists.Map(history.Points, func(p engine.KPIPoint) bool { return p.Redefined }), []bool{false, true, false})
	f.run(0, "history revenue", "Redefined", "A | marks a redefinition.")
	f.run(0, "verify")
}

func TestConfigsThatShareAStateNeitherDisturbNorCoverForEachOther(t *testing.T) {
	f := newFirm(t)
	f.write("web.yaml", strings.NewReplacer(
		"  sales.orders: {owner: finance, expect: [{not_null: [id]}]}\n", "", "table: sales.orders, sql: sum(revenue), max_change: 8.5%", "table: web.visits, sql: count(*), max_change: 99%",
	).Replace(f.read("wapgate.yaml")))
	f.visits.Main().Append([]any{2})
	onWeb := func(changes ...string) {
		t.Helper()
		f.equal(sentences(f.report(0, "publish --config web.yaml "+f.load("visits")).DefinitionChanges), changes)
	}
	onWeb()
	f.configure("  web.visits: {}\n", "")
	f.publish("orders")
	f.write("web.yaml", f.read("web.yaml")+"gates: {hitl: off}\n")
	onWeb(hitlOff)
	f.add("gates: {hitl: off}\n")
	f.publish("orders", hitlOff)
	onWeb()
}

func TestSwitchingTheSignatureOffTakesASignature(t *testing.T) {
	f := newFirm(t)
	f.publish("orders")
	f.add(signOnChanges)
	f.publish("visits", "The need for a signature on changed definitions is new: 1 signature of finance.")

	// The orders were last published before the setting was there.
	f.configure("sum(revenue)", "sum(revenue) * 1.074")
	branch := f.load("orders")
	f.equal(f.finding(f.report(3, "eval "+branch), "kpi_changed").Role, "finance")
	f.configure(signOnChanges, "gates: {definitions: off}\n")
	f.run(2, "publish "+branch, "the gate definitions can't be tuned")
	f.configure("gates: {definitions: off}\n", "policies: [rules]\ngates: {definitions: off}\n")
	f.write("rules/own.rego", "package wapgate.gates.definitions\n\nwarn contains \"never\" if input.branch == \"none\"\n")
	f.run(3, "publish "+branch, redefinedRevenue, "The need for a signature on changed definitions is removed.")
	f.approve(branch, "cfo")
	f.run(0, "publish "+branch)

	f.configure("8.5%", "50%")
	f.publish("orders", "The setting max_change of the KPI revenue was 8.5%, and is now 50%.")
	f.publish("visits")
}

func TestNoOrderOfPublishesHidesAChange(t *testing.T) {
	f := newFirm(t)
	f.publish("orders")
	f.add(signOnChanges)
	f.run(0, "publish "+f.load("visits"))

	t.Log("The config goes back to the very rules under which the orders were last published.")
	f.configure(signOnChanges, "")
	f.run(3, "eval "+f.load("orders"), "The need for a signature on changed definitions is removed.")
	f.equal(f.report(3, "eval load3").DefinitionChanges[0].Since, 2)

	t.Log("A new table takes the place of the orders.")
	f.lake.Create("sales.orders2", "revenue long").Branch("moved").As("etl").Append([]any{1})
	f.write("wapgate.yaml", strings.ReplaceAll(f.read("wapgate.yaml"), "sales.orders", "sales.orders2")+signOnChanges)
	f.configure(", expect: [{not_null: [id]}]", "")
	f.equal(sentences(f.report(3, "eval moved").DefinitionChanges), []string{
		"The KPI revenue is redefined: it was sum(revenue) over sales.orders, and is now sum(revenue) over sales.orders2.", "The config no longer governs sales.orders.",
	})
}

func TestNoChangeRidesInOnAnErasureOfTheSideTable(t *testing.T) {
	f := newFirm(t)
	f.configure("owner: finance,", "owner: finance, quarantine: {table: sales.rejects, max: 50%},")
	f.sell("etl", 3, "1.00")
	f.sell("etl", nil, "2.00")
	f.run(0, "quarantine etl")
	f.run(0, "publish etl")
	f.configure("sum(revenue)", "sum(revenue) * 1.074")
	f.add("gates: {hitl: off}\n")
	f.lake.Table("sales.rejects").Branch("forget").As("etl").Delete(laketest.All)
	f.run(0, "publish forget --erasure", hitlOff)
	f.publish("orders", redefinedRevenue)
}

func TestAUsersGateReadsTheChangesAndOnlyItsMeaningCounts(t *testing.T) {
	f := newFirm(t)
	const rego = `package wapgate.gates.loosening

approve contains {"role": "executive", "message": change.text} if {
	some change in input.definitions.changes
	change.kind == "limit"
}
`
	f.write("rules/a.rego", rego)
	f.add("policies: [rules]\n")
	f.publish("orders")

	f.ok(os.Remove("rules/a.rego"))
	f.write("rules/b.rego", "# METADATA\n# title: Looser limits\n"+strings.NewReplacer("\n\n", "\nimport rego.v1\n", "changes\n\t", "changes;  ", `"limit"`, `"limit" # a remark`).Replace(rego))
	f.configure("sql: sum(revenue), max_change: 8.5%", `title: Sales, max_change: 8.50%, sql: "SUM( revenue ) /* all */"`)
	f.publish("orders")

	f.edit("rules/b.rego", "executive", "finance")
	f.configure("8.50%", "9%")
	r := f.report(3, "eval "+f.load("orders"))
	f.equal(sentences(r.DefinitionChanges), []string{"The setting max_change of the KPI revenue was 8.5%, and is now 9%.", "The Rego of the gate loosening has changed."})
}

func TestNoBlockQuotesAValueOfTheConfig(t *testing.T) {
	f := newFirm(t)
	f.configure("sum(revenue)", `"sum(revenue) FILTER (WHERE id <> 4711123 AND id::text <> 'secret-a') -- secret-b"`)
	f.configure("{not_null: [id]}", `{sql: "id::text <> $$secret-c$$"}`)
	f.publish("orders")
	f.configure("4711123", "4711124")
	const changed = "The KPI revenue is redefined: a value that isn't shown has changed in sum(revenue) FILTER (WHERE id <> … AND id::text <> …) over sales.orders."
	f.publish("orders", changed)
	for _, path := range f.files(".wapgate/ledger/blocks/*") {
		if block := f.read(path); strings.Contains(block, "secret-") || strings.Contains(block, "471112") {
			t.Errorf("%s quotes the config:\n%s", path, block)
		}
	}
	f.run(0, "eval "+f.load("orders"))
	f.silentOn("redefined")
}

func TestEvalAgainstShowsWhatARedefinitionAloneDoes(t *testing.T) {
	o := newOffice(t)
	const kpis = `
  orders: {table: sales.orders, sql: count(*)}
  basket: {expr: revenue / orders}
  largest: {table: sales.orders, sql: max(revenue)}
people:`
	o.configure("\npeople:", kpis)
	old := "state: ${UNSET_STATE}\nsigner: gone.key\nchecks: {scan: {command: [scan, '${UNSET_TOKEN}'], query: SELECT 1}}\n" +
		strings.NewReplacer("cfo.pub", "gone.pub", "sqlite:", "${UNSET_URI}").Replace(o.read("wapgate.yaml"))
	elsewhere := t.TempDir() + "/old.yaml"
	o.write(elsewhere, old)
	o.configure("sum(revenue), max_change: 8.5%", "sum(revenue) FILTER (WHERE id > 1), max_change: 50%")
	o.configure("  orders: {", "  sales: {")
	o.configure("/ orders", "/ sales")
	o.configure("largest: {table: sales.orders, sql: max(", "smallest: {table: sales.orders, sql: min(")
	o.sell("etl", 3, "100.00")

	figures := func(r engine.Redefinition) string {
		text, err := json.Marshal([]*string{r.Other, r.Today, r.DeltaPct})
		o.ok(err)
		return strings.ReplaceAll(string(text), `"`, "")
	}
	r := o.report(0, "eval etl --against "+elsewhere)
	o.equal(lists.Map(r.Against.KPIs, func(k engine.ComparedKPI) string { return k.Name + " " + k.Status + " " + figures(k.OnMain) }), []string{
		"revenue changed [1000.00,400.00,-60]", "sales renamed [2,2,0]", "basket changed [500,200,-60]", "smallest added [null,400.00,null]", "largest removed [600.00,null,null]",
	})
	o.equal(figures(r.Against.KPIs[0].OnBranch), "[1100.00,500.00,-54.545454545455]")
	o.equal(r.Digest, o.report(0, "eval etl").Digest)

	for _, command := range []string{"eval --against -", "eval main --against - --format markdown", "eval --against - --format html"} {
		o.stdin = old
		o.run(0, command, "60.0%", "The KPI orders is renamed to sales.", "of the KPI revenue was 8.5%, and is now 50%.", "The check scan is removed.")
		o.silentOn("revenue (redefined)")
	}
	if _, err := os.Stat(".wapgate"); err == nil {
		t.Error("the comparison wrote to the state")
	}

	for edit, says := range map[string]string{"sum(gone)": "gone", "max(email)": "restricted", "sum(${UNSET_COLUMN})": "UNSET_COLUMN is not set"} {
		o.stdin = strings.Replace(old, "sum(revenue)", edit, 1)
		o.run(2, "eval --against -", "stdin", says)
	}
	o.run(2, "eval --against missing.yaml", "--against", "missing.yaml")
	o.run(2, "eval", "missing BRANCH")
}

func TestEvalAgainstKeepsTodaysMasks(t *testing.T) {
	o := newOffice(t)
	o.orders.Main().Append([]any{3, "77.31", nil}, []any{4, "5.00", nil})
	o.stdin = strings.Replace(o.read("wapgate.yaml"), "sum(revenue)", "sum(revenue) FILTER (WHERE id <> 3)", 1)
	o.configure("{owner: finance,", "{owner: finance, columns: {revenue: {tags: [sox], mask: on_read}},")
	compared := o.report(0, "eval --against -").Against.KPIs[0].OnMain
	o.equal(*compared.Today, "1082.31")
	o.equal(compared.OtherWithheld, true)
	o.silentOn("77.31")
	o.silentOn("1005")
}
