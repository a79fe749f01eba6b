package server

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/test/ledgertest"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// eventfulLedger has 70 blocks, among them one of every kind.
func eventfulLedger(t *testing.T) *ledgertest.State {
	signed := func(kind, signer string) ledger.Signature { return ledger.Signature{Kind: kind, Signer: signer} }
	s := ledgertest.New(t).Grow(70, func(b *ledger.Block, r *report.Report) {
		rollBack := func(number int64, revenue string) {
			b.Kind, b.Undoes, b.Branch, r.KPIs[0].Branch = ledger.Rollback, number, fmt.Sprint("rollback/", number), &revenue
		}
		switch b.Number {
		case 1:
			b.Kind, b.Branch, b.KPIs, b.Signatures = ledger.Adopt, "", nil, []ledger.Signature{signed("adoption", "cfo")}
		case 43:
			b.Erasure = true
		case 60:
			rollBack(3, "1058")
		case 62:
			rollBack(60, "1062")
		case 65:
			b.Unlanded, r.KPIs[0].Tables = []string{"sales.items"}, []string{"sales.orders", "sales.items"}
		case 66:
			b.Kind, b.Actor, b.Branch, b.Tables, b.KPIs = ledger.Access, "auditor", "", nil, nil
			b.Read, b.Signatures = []string{"sales.orders"}, []ledger.Signature{signed("lease", "ciso")}
		case 67:
			b.Branch, b.Authors = "<b>"+strings.Repeat("long", 20), []string{"<i>"}
		case 68:
			b.Signatures = []ledger.Signature{signed("approval", "cfo"), signed("approval", "coo"), signed("waiver", "sre")}
			r.KPIs[0].Branch = new("107000")
		case 69:
			rollBack(68, "1067")
		}
	})
	for number := range int64(42) {
		s.Erase(number + 2)
	}
	return s
}

func TestTheLedgerIsFilteredAndPagedToItsFirstBlock(t *testing.T) {
	r := newRig(t, servetest.Logins)
	get := func(path string) answer { return r.call("cfo", "GET "+path, "") }
	r.expect(get("/ledger"), 200, "Nothing has been published yet.")
	r.expect(get("/v1/ledger?table=sales.orders"), 200, `{"blocks":[]}`)
	r.expect(get("/kpis"), 200, "No published figure was found.")
	eventfulLedger(t).WriteBeside(r.Path)

	first := r.expect(get("/v1/ledger?table=sales.orders"), 200, `"next_before":20`, `"68":[{"block":69}]`)
	last := r.expect(get(first.field("next").(string)), 200, `"number":19,`, `"number":1,`, `"3":[{"block":60,"undone_by":[{"block":62}]}]`)
	if last.field("next") != nil || len(last.field("blocks").([]any)) != 19 {
		t.Errorf("the last page is %.300s", last.text)
	}
	r.expect(get("/ledger?person=&table=sales.orders"), 200, `href="/blocks/70"`, `href="/ledger?before=20&amp;table=sales.orders"`,
		"Approved by cfo and coo", "Finding waived by sre", "Undone by block 69", "Erasure", "Partial: sales.items did not land",
		"Published &lt;b&gt;long", "<bdi>&lt;i&gt;</bdi>")
	r.expect(get("/ledger?before=20"), 200, "Adopted by cfo", "Undone by block 60, which was itself undone by block 62", "The ledger starts here.")
	r.expect(get("/ledger?person=ciso"), 200, "Lease on restricted data granted by ciso", "No older block matches.")
	r.expect(get("/ledger?branch=%22%3E"), 200, "No block matches.", `value="&#34;&gt;"`)
	r.expect(get("/ledger?since=soon&branch=kept"), 400, "is not a date", `value="kept"`)
	r.expect(get("/ledger?table=sales.order"), 404, "No such table", "did you mean sales.orders?")
	r.expect(get("/v1/ledger?table=sales.order"), 200, `"blocks":[]`)
	r.expect(get("/v1/ledger?before=72"), 404, "no_such_page", "ends at block 70")
	for _, query := range []string{"before=0", "before=x", "until=13:00", "since=1d&until=2d", "person=a&person=b", "branch=%ff"} {
		r.expect(get("/v1/ledger?"+query), 400, "bad_request")
	}
}

func TestALedgerWithNoIndexSaysHowFarItWasSearched(t *testing.T) {
	r := newRig(t, servetest.Logins)
	ledgertest.New(t).Grow(260, nil).WriteBeside(r.Path)
	must(t, os.RemoveAll(filepath.Join(r.Dir, ".wapgate/ledger/index")))
	must(t, os.WriteFile(filepath.Join(r.Dir, ".wapgate/ledger/blocks/000000000002.json"), []byte("{"), 0o600))
	r.expect(r.call("cfo", "GET /ledger?branch=etl/3", ""), 200, "The search went back as far as block", "and found none", "Search older blocks")
	r.expect(r.call("cfo", "GET /v1/ledger?branch=etl/3&before=60&limit=1", ""), 200, `"number":3,`)
	r.expect(r.call("cfo", "GET /ledger?before=60&branch=etl/3", ""), 424, "block 2 is damaged")
}

func TestEachKPIIsDrawnWithItsGapsAndRollbacks(t *testing.T) {
	var more strings.Builder
	for i := range kpisPerPage {
		fmt.Fprintf(&more, "  k%d: {table: sales.orders, sql: count(*)}\n", i)
	}
	r := newRig(t, servetest.Logins)
	get := func(path string) answer { return r.call("cfo", "GET "+path, "") }
	eventfulLedger(t).WriteBeside(r.Path)

	r.expect(get("/kpis"), 200, "<b>$1,070</b>", `<a href="/blocks/69" class="rollback"`, `<a href="/blocks/68" class="undone"`,
		`<a href="/blocks/65" class="partial"`, `<a href="/blocks/43" class="gap"`, "<title>Block 42: erased</title>", "Rolled back block 68")
	first := r.expect(get("/v1/kpis?kpi=revenue"), 200, `"state":"erased","value":null`, `"value":"1070"`, `"next_before":40`)
	r.expect(get(strings.TrimPrefix(first.field("next").(string), "/v1")), 200, "<b>erased</b>", "Older figures", "Back to the newest")
	r.expect(get("/v1/kpis?branch=etl/70&table=sales.orders"), 200, `"points":[{"block":70,`)
	r.expect(get("/v1/kpis?person=nobody"), 200, `"points":[]`)
	r.expect(get("/kpis?kpi=revnue"), 404, "No such KPI", "did you mean revenue?")
	r.expect(get("/v1/kpis?page=2"), 404, "no_such_page")

	r.reload("kpis:\n", "kpis:\n"+more.String())
	r.expect(get("/kpis"), 200, "k11", "26 blocks changed its tables while this KPI was not being measured", `href="/kpis?page=2"`)
	r.expect(get("/v1/kpis?page=2"), 200, `{"kpis":[{"name":"revenue"`)
}

func TestAKPIsChartMarksItsRedefinition(t *testing.T) {
	r := newRig(t, servetest.Logins)
	ledgertest.New(t).Grow(3, func(b *ledger.Block, _ *report.Report) {
		if b.Number == 2 {
			b.Rules = &ledger.Rules{Changes: []report.DefinitionChange{{Kind: "kpi", Subject: "revenue", Action: "changed"}}}
		}
	}).WriteBeside(r.Path)
	r.expect(r.call("cfo", "GET /kpis", ""), 200, `<line class="redefined"`, "<title>Block 2: $1,002. Redefined</title>", "<title>Block 3: $1,003</title>")
	r.expect(r.call("cfo", "GET /v1/kpis", ""), 200, `"redefined":true`)
	r.expect(r.call("cfo", "GET /ledger", ""), 200, "Definitions changed")
}
