package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/ledgertest"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

func TestHistoryFollowsAKPIThroughARollbackAndAnErasure(t *testing.T) {
	o := newOffice(t)
	o.run(0, "history revenue", "No published figure of revenue was found.")
	o.run(2, "history revenu", "no such KPI; did you mean revenue?")
	o.sell("monday", 3, "10.00")
	o.run(0, "publish monday")
	o.sell("tuesday", 4, "20.00")
	o.run(0, "publish tuesday")
	o.run(3, "rollback 2 --as sre")
	o.approve("rollback/2", "cfo")
	o.run(0, "rollback 2 --as sre")

	o.run(0, "history revenue", "monday 1,010 +10 (+1.0%)", "tuesday 1,030 +20 (+2.0%) Undone by block 3", "1,010 -20 (-1.9%) Rolled back block 2", "revenue ▁█▁")
	o.run(0, "history revenue --format csv", "block,time,kind,branch,state,value,delta,delta_pct,notes", ",rollback,rollback/2,measured,1010")
	o.run(0, "history revenue -n 1", "add --before 3")
	o.run(0, "log", "sales.orders Approved by cfo", "Undone by block 3")
	o.run(0, "log 2", "Undone by block 3")

	o.orders.Branch("forget").As("etl").Delete(laketest.Where("id", 3))
	o.approve("forget", "cfo")
	o.run(0, "publish forget --erasure")
	o.sell("friday", 5, "5.00")
	o.run(0, "publish friday")
	o.run(0, "history revenue", "monday 1,010 +10 (+1.0%)", "forget 1,000 -10 (-1.0%) Erasure", "friday 1,005")

	t.Log("A block of which nothing is kept still has its percentage.")
	o.ok(os.RemoveAll(".wapgate/kept"))
	o.run(0, "verify", "the kept record is missing for 5 blocks", "first block 1")
	o.run(0, "history revenue", "monday erased +1.0%", "forget erased -1.0% Erasure", "friday 1,005", "revenue ····▅", "A dot has no figure")
	var h engine.KPIHistory
	o.decode(&h, 0, "history revenue")
	o.equal([]any{len(h.Points), h.Points[0].State, h.Points[0].Value}, []any{5, "erased", nil})

	o.configure("  revenue: {", "  sales: {")
	o.run(0, "history revenue", "friday 1,005")
}

func TestLogFiltersByDayBranchAndPerson(t *testing.T) {
	o := newOffice(t)
	ledgertest.New(t).Grow(12, func(b *ledger.Block, _ *report.Report) {
		switch b.Number {
		case 2:
			b.Authors = []string{"cfo"}
		case 7:
			b.Signatures = []ledger.Signature{{Kind: "waiver", Signer: "cfo"}}
		case 9:
			b.Actor, b.Branch = "cfo", "=1+1"
		}
	}).WriteBeside("wapgate.yaml")
	for flags, want := range map[string]string{
		"--since 2022-01-02 --until 2022-01-02": "8 7 6 5",
		"--until 2022-01-01T07:00+01:00":        "2 1",
		"--since '2022-01-03 12:00'":            "12 11",
		"--since 5000w --limit 2 --before 4":    "3 2",
		"--branch etl/3":                        "3",
		"--person cfo":                          "9 7 2",
		"--person cfo --until 2022-01-02":       "7 2",
	} {
		var numbers []string
		for _, line := range strings.Split(o.run(0, "log "+flags), "\n")[1:] {
			numbers = append(numbers, strings.Fields(line)[0])
		}
		o.equal(flags+": "+strings.Join(numbers, " "), flags+": "+want)
	}
	o.run(0, "log --since 1h", "No block matches.")
	o.run(0, "log -n 2 --format json", `"next_before": 11`)
	o.run(0, "history revenue --since 2022-01-03 --format csv", ",'=1+1,")
	o.run(2, "log --since soon", `since: "soon" is not a date`)
	o.run(2, "log --since 1d --until 2d", "is later than until")
	o.run(2, "log --before 99", "ends at block 12")
	o.run(2, "log 3 --person cfo", "a BLOCK or a filter, not both")
}

func TestHistoryWithholdsWhatMayRestOnAColumnThatWasRestrictedSince(t *testing.T) {
	o := newOffice(t)
	o.configure("kpis:", "kpis:\n  orders: {table: sales.orders, sql: count(*)}\n  basket: {expr: revenue / orders}")
	o.sell("monday", 3, "13.00")
	o.run(0, "publish monday")
	o.run(0, "history revenue", "monday 1,013 +13")

	o.configure("{owner: finance,", "{owner: finance, columns: {revenue: {tags: [pii]}},")
	o.run(0, "history orders", "monday 3 +1")
	o.run(0, "history basket", "monday withheld -")
	o.run(0, "history revenue --format csv", ",monday,withheld,,,,")
}

func TestLogShowsASoundBlockThoughALaterOneIsDamaged(t *testing.T) {
	o := newOffice(t)
	ledgertest.New(t).Grow(5, nil).WriteBeside("wapgate.yaml")
	o.write(".wapgate/ledger/blocks/000000000004.json", "{")
	o.run(0, "log 2", "etl/2", "whether block 2 was rolled back could not be told: ledger block 4 is damaged")
	o.run(2, "log 4", "block 4 is damaged")
}
