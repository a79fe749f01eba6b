package server

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/signing"
)

const (
	secretCost = "987654"
	fixPath    = "?branch=fix&table=sales.accounts"
)

func accounts(from, to int, status string) (rows []laketest.Row) {
	for id := from; id < to; id++ {
		rows = append(rows, laketest.Row{"id": id, "status": status, "cost": 987654})
	}
	return rows
}

// withAccounts adds to the shop a table of 40 rows. The branch fix deletes two, changes the others and adds one.
func withAccounts(t *testing.T, shop *servetest.Shop) *laketest.Table {
	t.Helper()
	table := shop.Create("sales.accounts", "id long, status string, note string, cost long")
	table.Main().Append(accounts(0, 40, "open"))
	after := accounts(2, 41, "paid")
	after[0]["note"], after[1]["note"], after[2]["note"], after[3]["cost"] = "", "<b>bold</b>", "=1+1", 9876543
	table.Branch("fix").As("etl").Overwrite(laketest.All, after)
	config, err := os.ReadFile(shop.Path)
	must(t, err)
	rules := "tables:\n  sales.accounts: {owner: finance, key: [id], columns: {cost: {tags: [sox], mask: on_read}}}\n"
	text := strings.NewReplacer("tables:\n", rules, "roles: [executive]", "roles: [executive, security]").Replace(string(config))
	must(t, os.WriteFile(shop.Path, []byte(text), 0o600))
	return table
}

func newAccountsRig(t *testing.T) (*rig, *laketest.Table) {
	t.Helper()
	r := &rig{Shop: servetest.NewShop(t, servetest.Logins), t: t, log: &logBuffer{}}
	table := withAccounts(t, r.Shop)
	r.start()
	return r, table
}

func TestAConflictingBranchShowsNoErasedRow(t *testing.T) {
	t.Parallel()
	r, table := newAccountsRig(t)
	table.Branch("load").As("etl").Append(accounts(50, 51, "new"))
	table.Branch("forget").As("etl").Delete(laketest.Where("id", 5))
	r.otherProcess().land("forget", engine.PublishOptions{Erasure: true}, "cfo")
	for _, path := range []string{"/v1/diff", "/changes", "/changes.csv"} {
		r.expect(r.call("cfo", "GET "+path+fixPath, ""), http.StatusConflict, "rows that block 1 erased")
	}
	r.expect(r.call("cfo", "GET /v1/diff?branch=load", ""), http.StatusOK, `"new"`)

	table.Branch("later").As("etl").Delete(laketest.Where("id", 6))
	table.Main().Delete(laketest.Where("id", 7))
	r.expect(r.call("cfo", "GET /changes?branch=later", ""), http.StatusOK, "conflicts with main", "<b>1</b> added")
}

func linkIn(t *testing.T, a answer, label string) string {
	t.Helper()
	found := regexp.MustCompile(`href="([^"]*)">` + label).FindStringSubmatch(a.text)
	if found == nil {
		t.Fatalf("no link %q in %s", label, a.text)
	}
	return "GET " + html.UnescapeString(found[1])
}

func TestTheRouteThePageAndTheDownloadShowTheSameMaskedRows(t *testing.T) {
	t.Parallel()
	r, _ := newAccountsRig(t)
	e := r.server.current.Load().engine
	key, err := signing.LoadSigner(t.Context(), r.Key("coo"), nil)
	must(t, err)
	_, err = e.GrantLease(t.Context(), key, engine.LeaseOptions{To: "cfo", Tag: "sox", For: time.Hour, Reason: "an audit"})
	must(t, err)
	leased, err := e.As("cfo").Diff(t.Context(), "fix", engine.DiffOptions{Limit: 1})
	if must(t, err); *leased.Tables[0].Removed.Rows[0][3] != secretCost {
		t.Fatal("the lease unmasks nothing")
	}

	review := r.expect(r.call("cfo", "GET /review?branch=fix", ""), 200, "2 rows deleted, 38 changed, 1 added", "Sample: 2 deleted rows")
	first := r.expect(r.call("cfo", linkIn(t, review, "See what changes"), ""), 200,
		"<b>2</b> deleted", "<b>38</b> changed", "<b>1</b> added", "rows 1 to 25 of 38", "&lt;b&gt;bold", "<i>empty</i>", "<bdi>***</bdi> <i>changed</i>")
	for _, a := range []answer{
		first,
		r.expect(r.call("cfo", linkIn(t, first, "Next"), ""), 200, "rows 26 to 38 of 38", "<bdi>39</bdi>"),
		r.expect(r.call("cfo", "GET /v1/diff?branch=fix", ""), 200, `"rows_added":1,"rows_removed":2,"rows_changed":38,"columns":{"cost":1,"note":3,"status":38}`),
		r.expect(r.call("cfo", linkIn(t, first, "Download"), ""), 200, "change,changed_columns,id,status,note,cost\ndeleted,,0,open,,***\n",
			"before,\"status, note\",2,open,,***\nafter,\"status, note\",2,paid,\"\",***\n", ",4,paid,'=1+1,***\n", "\nadded,,40,paid,,***\n"),
	} {
		if strings.Contains(a.text, secretCost) {
			t.Errorf("a restricted cell shows in %s", a.text)
		}
	}
}

func TestChangesSayWhatIsWrongWithARequest(t *testing.T) {
	t.Parallel()
	r, _ := newAccountsRig(t)
	r.Create("hr.salaries", "id long, bonus long")
	r.Orders.Branch("fix").Append([]any{9, 1})
	for _, c := range []struct {
		route  string
		status int
		text   string
	}{
		{"/v1/diff?branch=none", 404, "no_such_branch"},
		{"/v1/diff?branch=fix&table=sales.none", 404, "no_such_table"},
		{"/v1/diff?branch=fix&table=hr.salaries", 404, "no_such_table"},
		{"/v1/diff?branch=fix&offset=38", 404, "no_such_page"},
		{"/v1/diff?branch=fix&kind=moved", 400, "kind must be"},
		{"/v1/diff?branch=fix&limit=1001", 400, "limit must be"},
		{"/v1/diff?branch=fix&version=old", 409, "diff_changed"},
		{"/changes", 400, "branch is required"},
		{"/changes?branch=fix&table=sales.none", 404, "No such table"},
		{"/changes" + fixPath + "&kind=changed&page=3", 404, "There is no such page"},
		{"/changes" + fixPath + "&page=0", 400, "page must be"},
		{"/changes.csv?branch=fix", 400, "name one of sales.accounts, sales.orders"},
		{"/changes.csv?branch=fix&table=hr.salaries", 404, "No such table"},
		{"/changes.csv" + fixPath + "&version=old", 409, "The rows have changed"},
	} {
		r.expect(r.call("cfo", "GET "+c.route, ""), c.status, c.text)
	}
	for _, path := range []string{"/v1/diff", "/changes", "/changes.csv"} {
		r.expect(r.call("assistant", "GET "+path+fixPath, ""), 403, "agent")
		r.expect(r.call("", "GET "+path+fixPath, ""), 401)
	}
}

func TestThePageOfChangesStartsAgainIfTheBranchMoves(t *testing.T) {
	t.Parallel()
	r, table := newAccountsRig(t)
	next := linkIn(t, r.call("cfo", "GET /changes"+fixPath, ""), "Next")
	table.Branch("fix").Delete(laketest.Where("id", 5))
	r.expect(r.call("cfo", next, ""), 200, "have changed since the page that you came from", "<b>3</b> deleted", "rows 1 to 25 of 37")
}

func TestABlocksPageDoesNotLinkToItsBranchsRows(t *testing.T) {
	t.Parallel()
	r := newRig(t, servetest.Logins)
	r.expect(r.call("etl", "POST /v1/publish", about(servetest.Good)), 200)
	if block := r.expect(r.call("cfo", "GET /blocks/1", ""), 200, "0 rows deleted, 0 changed, 1 added"); strings.Contains(block.text, "/changes") {
		t.Error(block.text)
	}
}

func TestALongComparisonShowsItsFirstRowsAndThenItsCounts(t *testing.T) {
	t.Parallel()
	r, table := newAccountsRig(t)
	table.Main().Append(accounts(40, 26_000, "open"))
	table.Branch("all").Overwrite(laketest.All, accounts(0, 26_000, "paid"))
	if first := r.expect(r.call("cfo", "GET /changes?branch=all", ""), 200, "no counts yet", "<bdi>24</bdi>"); strings.Contains(first.text, "</b> changed") {
		t.Errorf("a preview gives counts: %s", first.text)
	}
	for _, j := range r.server.comparisons.Values() {
		<-j.done
	}
	r.expect(r.call("cfo", "GET /changes?branch=all&page=1040", ""), 200, "<b>26,000</b> changed", "<bdi>25999</bdi>")
}

func TestADownloadThatFailsHalfWayIsBrokenOff(t *testing.T) {
	t.Parallel()
	r, table := newAccountsRig(t)
	table.Branch("load").Append(accounts(100, 21_100, "new"))
	table.Branch("load").Append(accounts(21_100, 42_100, "new"))
	added := r.Resolve("load", "sales.accounts").Tables[0].Added
	must(t, os.Remove(strings.TrimPrefix(added[1].Data.FilePath(), "file://")))

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, r.url+"/changes.csv?branch=load", nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+servetest.Token("cfo"))
	response, err := http.DefaultTransport.RoundTrip(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	lines := strings.Split(strings.TrimSpace(string(body)), "\n")
	if last := lines[len(lines)-1]; err == nil || len(lines) < 20_000 || !strings.HasPrefix(last, "error,") {
		t.Errorf("got %d lines, the last %q, and the error %v", len(lines), last, err)
	}
	if log := r.log.String(); !strings.Contains(log, "a download was cut short") || strings.Contains(log, "panicked") {
		t.Error(log)
	}
}

func TestAWideTableShowsItsChangedColumnsFirst(t *testing.T) {
	t.Parallel()
	r, table := newAccountsRig(t)
	var columns []string
	for i := range 300 {
		columns = append(columns, fmt.Sprintf("c%d int", i))
	}
	table.AddColumns(strings.Join(columns, ", "))
	table.Branch("wide").Update(laketest.Where("id", 3), func(row laketest.Row) { row["c299"] = 7 })
	r.expect(r.call("cfo", "GET /changes?branch=wide", ""), 200, `<bdi>id</bdi></th><th scope="col"><bdi>c299</bdi>`, "The download also has 243 more columns.")
}
