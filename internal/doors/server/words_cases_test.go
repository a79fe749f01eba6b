package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/mask/token"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/signing"
)

const oddCasesConfig = `tables:
  sales.orders:
    owner: finance
    key: [id]
    expect:
      - between: {column: amount, min: 0}
  crm.*: {owner: operations}
  crm.people:
    owner: operations
    columns:
      email: {tags: [pii]}
kpis:
  revenue: {title: Revenue, table: sales.orders, sql: sum(amount), format: currency}
  headcount: {title: Headcount, table: crm.people, sql: count(*), max_change: 500%, by: [team], max_segment_change: 100%}
people:
  cfo: {key: cfo.pub, roles: [executive, finance]}
  coo: {key: coo.pub, roles: [executive, operations, security]}
policies: [freeze.rego]
` + servetest.Logins

const oddCasesPolicy = `package wapgate.gates.freeze

deny contains {"message": "The books are closed: see ` + "`close.md`" + `.", "next": "Ask in ` + "`#close`" + `."} if input.branch == "frozen"
`

// oddCases is the shop, with a branch for each thing that a review page may have to say.
func oddCases(t *testing.T) *servetest.Shop {
	t.Helper()
	shop := servetest.NewShop(t, "")
	must(t, os.WriteFile(filepath.Join(shop.Dir, "freeze.rego"), []byte(oddCasesPolicy), 0o600))
	shop.Path = shop.Config(oddCasesConfig)
	people := shop.Create("crm.people", "id long, team string, email string")
	people.Main().Append([]any{1, "R&D", nil})
	e, err := engine.Open(t.Context(), engine.Options{Config: shop.Path, Actor: "etl", CacheDir: t.TempDir()})
	must(t, err)
	defer func() { must(t, e.Close()) }()

	key := func(person string) *signing.Signer {
		signer, err := signing.LoadSigner(t.Context(), shop.Key(person), nil)
		must(t, err)
		return signer
	}
	sign := func(person, branch string, opts engine.ApproveOptions) {
		_, err := e.Approve(t.Context(), branch, key(person), opts)
		must(t, err)
	}
	waive := func(branch string) {
		r, err := e.Audit(t.Context(), branch, engine.AuditOptions{})
		must(t, err)
		for _, g := range r.Gates {
			for _, f := range g.Findings {
				_, err = e.Waive(t.Context(), branch, key("cfo"), engine.WaiveOptions{Finding: f.ID, Reason: "a refund", For: time.Hour})
				must(t, err)
			}
		}
	}
	orders := func(branch string) laketest.Ref { return shop.Orders.Branch(branch).As("etl") }
	large := []any{10, 500}

	orders("behind").Append(large)
	sign("cfo", "behind", engine.ApproveOptions{})
	orders("conflict").Delete(laketest.All)
	shop.Orders.Main().Update(laketest.All, func(r laketest.Row) { r["amount"] = 1010 })

	orders("passes").Append([]any{10, 5})
	orders("frozen").Append([]any{10, 5})
	orders("empty").Cut()
	orders("held").Append(large)
	shop.Create("sales.scratch", "id long").Branch("held").Append([]any{1})
	shop.Orders.Branch("anonymous").Append(large)
	shop.Orders.Branch("own-work").As("coo").Append(large)
	sign("coo", "own-work", engine.ApproveOptions{})
	orders("half").Append(large)
	sign("coo", "half", engine.ApproveOptions{})
	orders("half").Append([]any{11, 5})
	sign("cfo", "half", engine.ApproveOptions{Reason: "Checked with sales", AllowRebase: true})
	orders("rejected").Append(large)
	sign("coo", "rejected", engine.ApproveOptions{})
	sign("cfo", "rejected", engine.ApproveOptions{Reject: true, Reason: "Order 10 was cancelled"})
	orders("halted").Append([]any{10, 5})
	sign("coo", "halted", engine.ApproveOptions{Reject: true, Reason: "Not this week"})
	for _, branch := range []string{"waived", "waived-once"} {
		orders(branch).Append([]any{10, -1})
		waive(branch)
	}
	orders("waived-once").Append([]any{11, -2})
	orders("new-column").Staging("note string").Append([]any{10, 5, "gift"})
	_, err = e.Import(t.Context(), []string{shop.CSV(1, 5)}, engine.ImportOptions{Table: "crm.leads", Branch: "new-table", Create: true})
	must(t, err)

	people.Branch("segment").As("etl").Append([]any{2, "R&D", nil}, []any{3, "R&D", nil})
	people.Branch("leased").As("etl").Append([]any{2, "R&D", "a@example.com"})
	people.Branch("unleased").As("intern").Append([]any{2, "R&D", "a@example.com"})
	for i, id := range []string{"wgk1_0123456789abcdef", "wgk1_fedcba9876543210"} {
		people.Branch("two-keys").As("etl").With(lake.KeyMaskKey, id).Append([]any{2 + i, "Sales", token.Of([]byte(id), "a@example.com")})
	}
	_, err = e.GrantLease(t.Context(), key("coo"), engine.LeaseOptions{To: "etl", Tag: "pii", Reason: "a migration", For: time.Hour})
	must(t, err)

	lost := orders("unreadable").WriteFiles([]any{10, 5})
	orders("unreadable").CommitFiles(lost, nil)
	must(t, os.WriteFile(strings.TrimPrefix(lost[0].FilePath(), "file://"), []byte("not Parquet"), 0o600))
	return shop
}
