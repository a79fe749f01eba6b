package cli

import (
	"encoding/base64"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/test/laketest"
)

// marks are one person's name and spend.
var marks = regexp.MustCompile(`marked_|7,?654,?321`)

// decoded adds to a text what it holds in base64, as signed records and intents do.
func decoded(text string) string {
	for _, encoded := range regexp.MustCompile(`[A-Za-z0-9+/]{40,}=*`).FindAllString(text, -1) {
		plain, _ := base64.StdEncoding.DecodeString(encoded) // What comes before a fault is still searched.
		text += string(plain)
	}
	return text
}

// holdingMarks reads every byte of the state and the cache, and names the folders that have a mark.
func (o *office) holdingMarks() (folders []string) {
	for _, root := range []string{".wapgate", os.Getenv("WAPGATE_CACHE")} {
		o.ok(fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && marks.MatchString(path+decoded(o.read(filepath.Join(root, path)))) {
				folders = append(folders, regexp.MustCompile(`^[a-z]+`).FindString(path))
			}
			return err
		}))
	}
	return slices.Compact(folders)
}

func TestAnErasureRemovesThePersonAndKeepsTheRecord(t *testing.T) {
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer receiver.Close()
	o := newOffice(t)
	o.sell("apart", 3, "10.00")
	o.run(0, "publish apart")

	people := o.lake.Create("crm.people", "id long, name string, spend long")
	people.Main().Append([]any{2, "other", 5000000})
	o.configure("tables:", "policies: policies\nnotify: {hook: {type: webhook, secret: a-webhook-secret-for-tests, url: '"+receiver.URL+"'}}\n"+
		"tables:\n  crm.people: {owner: finance}")
	o.configure("kpis:", `kpis:
  spend: {table: crm.people, sql: sum(spend) / 1000, max_change: 5%, by: [name], max_segment_change: 5%}
  top: {table: crm.people, sql: max(spend), max_change: 5%}
  joined: {from: sales.orders JOIN crm.people USING (id), sql: count(*), by: [name]}`)
	o.write("policies/nosy.rego", `# METADATA
# custom:
#   queries:
#     rows: SELECT name, spend FROM added.crm.people
package wapgate.gates.nosy

warn contains {
	"message": row.name, "rule": row.name, "subject": row.name, "next": row.name, "table": row.name, "kpi": row.name,
	"sample": input.queries.rows,
} if some row in input.queries.rows
`)
	o.write("policies/hitl.rego", `# METADATA
# custom:
#   queries:
#     rows: SELECT name FROM removed.crm.people
package wapgate.gates.hitl

warn contains {"message": row.name, "rule": "rows_removed", "place": {"file": "x", "line": 1}} if some row in input.queries.rows
`)
	people.Branch("join").As("etl").Append([]any{1, "marked_name", 7654321})
	o.run(3, "publish join")
	o.approve("join", "cfo", "coo")
	o.run(0, "publish join")
	o.sell("reads", 4, "10.00")
	o.run(0, "publish reads")
	o.write(".wapgate/intents/.tmp-killed", "marked_name")
	o.equal(o.holdingMarks(), "[baseline intents outbox reports aggregates]")

	people.Branch("forget").As("etl").Delete(laketest.Where("id", 1))
	o.approve("forget", "cfo", "coo")
	o.run(0, "publish forget --erasure")
	o.equal(o.holdingMarks(), "[]")

	t.Log("A backtest reads the erased rows in old snapshots, and keeps none of their figures.")
	o.run(0, "policy backtest", "join")
	o.equal(o.holdingMarks(), "[]")

	t.Log("The records outlast the key that sealed them.")
	o.run(0, "key rotate gate")
	o.run(0, "verify")
	o.silentOn("missing")
	o.equal(o.report(0, "log 1 --report").Erased, false)
	o.run(0, "log 2 --report", "kept after an erasure", "the figures by segment", "spend moves from 5,000 to 12,654", "signed by cfo and coo",
		"spend moved past its limit in one segment. The details were erased.", "top moved past its limit.")
	o.equal(o.report(0, "log 3 --report").Removed, "[figures segments]")
	o.run(0, "log 4 --report", "The branch deletes or changes 1 row of crm.people", "the sample rows")
	o.run(0, "history spend", "join 12,654", "forget 5,000")
	o.run(0, "history top", "join erased +53.1%", "could have been one person's value")
	o.run(0, "publish join", "already published, as block 2", "kept after an erasure")

	o.edit(filepath.Join(".wapgate", "kept", strings.TrimPrefix(o.block(2).Kept, "sha256:")+".json"), `"5000`, `"6000`)
	o.run(1, "verify", "block 2: its report was altered")
	o.run(2, "log 2 --report", "altered")
}

func TestAnErasureReachesTheReportsOfATablesEarlierName(t *testing.T) {
	o := newOffice(t)
	people := o.lake.Create("crm.people", "name string")
	o.configure("tables:", "tables:\n  crm.people: {owner: finance}")
	o.configure("kpis:", "kpis:\n  heads: {table: crm.people, sql: count(*), by: [name]}")
	people.Branch("join").As("etl").Append([]any{"marked_name"}, []any{"other"})
	o.run(0, "publish join")
	people.Branch("forget").As("etl").Delete(laketest.Where("name", "marked_name"))
	_, err := o.lake.Catalog.RenameTable(t.Context(), []string{"crm", "people"}, []string{"crm", "clients"})
	o.ok(err)
	o.write("wapgate.yaml", strings.ReplaceAll(o.read("wapgate.yaml"), "crm.people", "crm.clients"))

	o.approve("forget", "cfo")
	o.run(0, "publish forget --erasure")
	o.equal(o.holdingMarks(), "[]")
	o.equal(*o.report(0, "log 1 --report").KPIs[0].Branch, 2)
}

func TestAStoredReportObeysTodaysMasks(t *testing.T) {
	o := newOffice(t)
	o.orders.AddColumns("nickname string")
	o.orders.Main().Append([]any{3, "1.00", nil, "marked_name"})
	o.orders.Branch("tidy").As("etl").Delete(laketest.Where("id", 3))
	o.approve("tidy", "cfo")
	o.run(0, "publish tidy")
	o.run(0, "log 1 --report", "marked_name")

	o.orders.SetDoc("nickname", "[PII]")
	o.run(0, "log 1 --report", "sales.orders.nickname became restricted")
	o.silentOn("marked_name")

	t.Log("Without a catalog, the config's tags still count.")
	o.configure("catalog.db", "gone.db")
	o.run(0, "log 1 --report", "only the catalog has")
	o.configure("owner: finance,", "owner: finance, columns: {revenue: {tags: [sox]}},")
	o.run(2, "log 1 --report", "is not shown", "sales.orders.revenue")
}
