package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/trust/refusal"
)

const refusalFiles = ".wapgate/refused/*/*.json"

func (o *office) refused(flags string) (page engine.Refusals) {
	o.Helper()
	o.decode(&page, 0, "log --refused "+flags)
	return page
}

// refusals lists door:branch:cause, newest first.
func (o *office) refusals(flags string) []string {
	o.Helper()
	return lists.Map(o.refused(flags).Records, func(r engine.Refusal) string { return r.Door + ":" + r.Branch + ":" + string(r.Cause) })
}

func TestARefusalHidesAKPIWhoseColumnWasRestrictedSince(t *testing.T) {
	o := newOffice(t)
	o.configure("kpis:", "kpis:\n  orders: {table: sales.orders, sql: count(*)}")
	o.sell("big", 3, "500.00")
	o.run(3, "publish big")
	shown := func() []string {
		return lists.Map(o.refused("").Records[0].KPIs, func(k refusal.KPI) string { return k.Name })
	}
	o.equal(shown(), "[orders revenue]")
	o.configure("{owner: finance,", "{owner: finance, columns: {revenue: {tags: [pii]}},")
	o.equal(shown(), "[orders]")
}

func TestEachCommandKeepsWhatItRefusesAndEvalKeepsNothing(t *testing.T) {
	o := newOffice(t)
	o.sell("big", 3, "500.00")
	o.sell("bad", nil, "1.00")
	o.sell("good", 4, "1.00")
	o.run(3, "eval big")
	o.run(1, "eval bad")
	o.run(0, "log --refused", "No refused publish is on record.")
	if _, err := os.Stat(".wapgate"); !os.IsNotExist(err) {
		t.Fatalf("eval and log wrote the state: %v", err)
	}

	o.approve("big", "cfo")
	o.run(3, "publish big --as sre")
	held := o.refused("").Records[0]
	o.equal([]any{held.Actor, held.Authors, held.Tables, held.Awaited}, "[sre [etl] [sales.orders] [{executive 1 [ceo coo]}]]")
	o.equal([]any{held.Stops[0].Gate, held.Stops[0].Rule, held.Stops[0].Status}, "[blast_radius max_change needs_approval]")
	o.equal([]string{*held.KPIs[0].Baseline, *held.KPIs[0].Branch}, "[1000.00 1500.00]")

	o.run(0, "approve big --reject --reason no --yes --key coo.key")
	o.run(1, "publish big")
	o.run(1, "publish bad")
	o.run(2, "publish good --digest sha256:0")
	o.run(2, "publish good --expect-table sales.none")
	o.run(2, "publish typo")
	o.run(2, "publish main")
	o.run(0, "publish good", "block 1")
	o.run(4, "publish bad")
	o.run(3, "rollback 1")
	o.run(2, "rollback 9")
	o.orders.Branch("job").As("etl").Append([]any{nil, "1.00", nil})
	o.run(1, "run --branch job --resume -- true")
	o.run(2, "run --branch other -- false")
	o.equal(o.refusals(""), []string{
		"run:job:blocked", "rollback:rollback/1:needs_approval", "publish:bad:conflict", "publish:good:not_measured",
		"publish:good:audit_changed", "publish:bad:blocked", "publish:big:rejected", "publish:big:needs_approval",
	})
	conflict := o.refused("--branch bad").Records[0]
	o.equal([]any{conflict.Tables, conflict.Authors}, "[[sales.orders] [etl]]")

	o.equal(o.refusals("--person ceo --branch big --since 1h --limit 1"), "[publish:big:rejected]")
	o.run(0, "log --refused --branch big", "Rejected by coo", "Held for approval", "blast_radius/max_change", "any one of ceo or coo")
	o.run(0, "log --refused --table sales.stock", "No refused publish matches.")
	o.run(0, "log --refused --until 1h", "No refused publish matches.")
	o.run(0, "log --refused --limit 7", "This stops at --limit")
	o.equal(o.refusals(regexp.MustCompile(`--until \S+Z`).FindString(o.said)), "[publish:big:needs_approval]")
	o.run(2, "log --refused 1", "--refused")
	o.run(2, "log --refused --before 1", "--refused")
	o.run(0, "verify")
}

func TestARefusalQuotesNobodySoAnErasureLeavesIt(t *testing.T) {
	o := newOffice(t)
	people := o.lake.Create("crm.people", "name string, town string, spend long", laketest.PartitionBy("town"))
	people.Main().Append([]any{"marked_a", "marked_town", 10}, []any{"marked_b", "marked_town", 10})
	o.configure("tables:", "policies: policies\ntables:\n  crm.people: {owner: finance, expect: [{unique: [name]}]}")
	o.configure("kpis:", "kpis:\n  spend: {table: crm.people, sql: sum(spend), max_change: 5%, by: [town, name]}")
	o.write("policies/nosy.rego", `# METADATA
# custom:
#   queries:
#     rows: SELECT name FROM added.crm.people
package wapgate.gates.nosy

deny contains {"message": row.name, "rule": row.name, "subject": row.name, "next": row.name, "table": row.name, "kpi": row.name} if some row in input.queries.rows

approve contains {"message": row.name, "rule": "spelled_out", "role": row.name} if some row in input.queries.rows
`)
	people.Branch("twice").As("etl").Append([]any{"marked_a", "marked_city", 90})
	o.run(0, "approve twice --reject --reason marked_reason --yes --key cfo.key")
	o.run(1, "publish twice --format json", "marked_a", "marked_city", "marked_reason")
	o.equal(strings.Contains(o.read(o.files(refusalFiles)[0]), `"rule":"spelled_out"`), true)

	o.configure("sum(spend)", "sum(CAST(name AS INT))")
	o.run(2, "publish twice", "marked_")
	o.configure("sum(CAST(name AS INT))", "sum(spend)")
	people.Branch("clash").As("etl").Delete(laketest.Where("name", "marked_b"))
	people.Main().Delete(laketest.Where("name", "marked_a"))
	o.run(4, "publish clash --rebase", "marked_town")

	o.orders.Branch("forget").As("etl").Delete(laketest.Where("id", 2))
	o.approve("forget", "cfo", "coo")
	o.run(0, "publish forget --erasure")
	o.run(2, "rollback 1", "erased")
	o.equal(o.refusals(""), "[rollback:rollback/1:failed publish:clash:conflict publish:twice:not_measured publish:twice:rejected]")
	for _, file := range o.files(refusalFiles) {
		if text := file + o.read(file); strings.Contains(text, "marked_") {
			t.Errorf("a record quotes a cell: %s", text)
		}
	}
}

func TestARefusalThatCannotBeKeptOrReadOnlyWarns(t *testing.T) {
	o := newOffice(t)
	o.sell("big", 3, "500.00")
	o.write(".wapgate/refused", "a file in the folder's place")
	o.equal(o.report(3, "publish big", "warning: the refusal of big was not recorded").Verdict, engine.NeedsApproval)
	o.run(2, "publish big --digest sha256:0", "was not recorded", "the digest is now")
	o.run(2, "log --refused", "read the refused publishes")
	o.ok(os.Remove(".wapgate/refused"))

	o.run(3, "publish big")
	o.run(3, "publish big")
	damaged := o.files(refusalFiles)[1]
	o.write(damaged, "{")
	o.run(0, "log --refused", "Held for approval", filepath.Base(damaged)+" in the state is left out: it is damaged")
}
