package server

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/signing"
)

// otherProcess works on the rig's lake beside the server.
type otherProcess struct {
	*engine.Engine
	r *rig
}

func (r *rig) otherProcess() otherProcess { return otherProcess{r.elsewhere().As("etl"), r} }

func (e otherProcess) key(person string) *signing.Signer {
	e.r.t.Helper()
	key, err := signing.LoadSigner(e.r.t.Context(), e.r.Key(person), func() ([]byte, error) { return nil, nil })
	must(e.r.t, err)
	return key
}

func (e otherProcess) land(branch string, opts engine.PublishOptions, signers ...string) {
	e.r.t.Helper()
	for _, person := range signers {
		_, err := e.Approve(e.r.t.Context(), branch, e.key(person), engine.ApproveOptions{Reason: "<b>" + person + "</b> agrees"})
		must(e.r.t, err)
	}
	opts.Rebase = true
	r, err := e.Publish(e.r.t.Context(), branch, opts)
	must(e.r.t, err)
	if r.Block == nil {
		e.r.t.Fatalf("%s is %s", branch, r.Verdict)
	}
}

func (r *rig) omits(a answer, texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(a.text, text) {
			r.t.Errorf("want no %q in: %s", text, a.text)
		}
	}
}

func TestAPublishedBranchAndItsBlockTellWhatBecameOfThem(t *testing.T) {
	t.Parallel()
	r := newRig(t, servetest.Logins)
	e, review := r.otherProcess(), "GET "+view.ReviewPath(servetest.Big)
	e.land(servetest.Big, engine.PublishOptions{}, "cfo", "coo")
	job := r.expect(r.call("cfo", "POST /v1/publish", `{"branch": "etl/big"}`, "Prefer", "respond-async"), http.StatusAccepted).field("id").(string)
	r.expect(r.call("cfo", "GET /v1/jobs/"+job+"?wait=60", ""), http.StatusOK, `"done"`)

	stored := []string{"Approved by <b>coo</b>: “&lt;b&gt;coo&lt;/b&gt; agrees”", "etl published etl/big on ", " moved ", `data-label="After">1,500`}
	r.omits(r.expect(r.call("cfo", review, ""), http.StatusOK, append(stored, "Published as block 1")...), `id="publish"`, `id="sign"`, "count", "changes nothing")
	r.omits(r.expect(r.call("cfo", "GET /blocks/1", ""), http.StatusOK, append(stored, "Undo this block", "First block", "Newest block")...), "needs approving", "/changes")

	t.Log("The owner starts the undo, and signs it.")
	r.expect(r.call("cfo", "GET /blocks/1/undo", ""), http.StatusOK, "Undo block 1?", "<b>sales.orders</b>, owned by finance")
	if r.Orders.Branch("rollback/1").Head() != 0 {
		t.Fatal("asking started the undo")
	}
	next := r.expect(r.call("cfo", "POST /blocks/1/undo", ""), http.StatusSeeOther).header.Get("Location")
	if !strings.HasPrefix(next, view.ReviewPath("rollback/1")) {
		t.Fatalf("it leads to %s", next)
	}
	r.expect(r.call("coo", "GET /blocks/1", ""), http.StatusOK, "Review the undo")
	e.land("rollback/1", engine.PublishOptions{}, "cfo", "coo")

	for _, route := range []string{review, review + "&job=" + job} {
		r.expect(r.call("cfo", route, ""), http.StatusOK, append(stored, ">Rolled back by block 2<", "Started by cfo")...)
	}
	r.omits(r.expect(r.call("cfo", "GET /blocks/1", ""), http.StatusOK, "Block 2 has already undone it", `rel="next" href="/blocks/2"`), "Undo this block")
	r.expect(r.call("cfo", "GET /blocks/2", ""), http.StatusOK, "etl rolled back block 1", "<dt>Started by</dt><dd>cfo</dd>", "The branch rolled back a publish")
	r.expect(r.call("cfo", "POST /blocks/1/undo", ""), http.StatusConflict, "already undone")
	r.expect(r.call("etl", "GET /v1/branches", ""), http.StatusOK, `"state":"rolled_back","published_as":1,"rolled_back_by":2`)
	block := r.expect(r.call("etl", "GET /v1/blocks/1", ""), http.StatusOK)
	if block.field("report.branch") != servetest.Big || block.field("rollback.number") != 2.0 || block.field("undo.obstacle.kind") != "already_undone" {
		t.Error(block.text)
	}

	t.Log("An old job's address leads to its block, though the branch has gone on.")
	r.Orders.Branch(servetest.Big).Append([]any{9, 1})
	if next := r.expect(r.call("cfo", review+"&job="+job, ""), http.StatusSeeOther).header.Get("Location"); next != "/blocks/1" {
		t.Errorf("it leads to %s", next)
	}
	_, err := e.DeleteBranch(t.Context(), servetest.Big)
	must(t, err)
	r.expect(r.call("cfo", review, ""), http.StatusOK, ">Rolled back by block 2<", "No branch has this name now")
}

func TestAPublishedBranchKeepsItsPagesWhenItIsTidiedAway(t *testing.T) {
	t.Parallel()
	r := newRig(t, servetest.Logins)
	e := r.otherProcess()
	e.land(servetest.Good, engine.PublishOptions{})
	row := r.expect(r.call("cfo", "GET /v1/inbox?q="+servetest.Good, ""), http.StatusOK)
	r.expect(row, http.StatusOK, `"tables":["sales.orders"]`, `"authors":["etl"]`, `"verdict":"published"`)

	tidied, err := e.DeleteBranches(t.Context(), engine.DeleteOptions{Published: true})
	must(t, err)
	if len(tidied.Deleted) != 1 || tidied.Deleted[0].Name != servetest.Good {
		t.Fatalf("got %+v", tidied)
	}
	r.expect(r.call("cfo", "GET /review?branch="+servetest.Good, ""), http.StatusOK, "Published as block 1", "No branch has this name now", "Open block 1")
}

func TestAnUndoIsStartedOnlyByAPersonOnThisSite(t *testing.T) {
	t.Parallel()
	r := newRig(t, servetest.Logins)
	r.otherProcess().land(servetest.Good, engine.PublishOptions{})
	const start = "POST /blocks/1/undo"
	r.expect(r.call("cfo", start, "", "Sec-Fetch-Site", "cross-site"), http.StatusForbidden, "another site")
	r.expect(r.call("assistant", start, ""), http.StatusForbidden, "An agent can")
	r.expect(r.call("", start, ""), http.StatusUnauthorized)
	r.omits(r.expect(r.call("assistant", "GET /blocks/1", ""), http.StatusOK), "Undo this block")

	r.Orders.Main().Compact(laketest.Where("id", 2))
	r.expect(r.call("cfo", "GET /blocks/1/undo", ""), http.StatusOK, "be undone", "A later commit on main")
	r.expect(r.call("cfo", start, ""), http.StatusConflict, "A later commit on main")
	r.expect(r.call("cfo", "GET /v1/blocks/1/undo", ""), http.StatusOK, `"kind":"later_commit"`)
	if r.Orders.Branch("rollback/1").Head() != 0 {
		t.Error("an undo was started")
	}
}

func TestABlockWithNoSoundReportSaysWhy(t *testing.T) {
	t.Parallel()
	r := newRig(t, servetest.Logins)
	e := r.otherProcess()
	for _, number := range []string{"1", "0", "-1", "one", "99999999999999999999"} {
		r.expect(r.call("cfo", "GET /blocks/"+number, ""), http.StatusNotFound, "<h1>No such block</h1>")
		r.expect(r.call("cfo", "POST /blocks/"+number+"/undo", ""), http.StatusNotFound, "<h1>No such block</h1>")
		r.expect(r.call("cfo", "GET /v1/blocks/"+number, ""), http.StatusNotFound, `"no_such_block"`)
	}
	_, err := e.Adopt(t.Context(), e.key("cfo"), engine.AdoptOptions{Reason: "a start"})
	must(t, err)
	r.omits(r.expect(r.call("cfo", "GET /blocks/1", ""), http.StatusOK, "An adoption has no report", "Adopted by <b>cfo</b>: “a start”", "sales.orders"), "Undo this block")
	r.expect(r.call("cfo", "GET /blocks/1/undo", ""), http.StatusOK, "nothing to take back")

	e.land(servetest.Good, engine.PublishOptions{})
	reports, err := filepath.Glob(filepath.Join(r.Dir, ".wapgate", "reports", "*"))
	must(t, err)
	must(t, os.WriteFile(reports[0], []byte(`{"version": 1, "verdict": "pass"}`), 0o600))
	for _, route := range []string{"GET /blocks/2", "GET /v1/blocks/2", "GET " + view.ReviewPath(servetest.Good)} {
		r.expect(r.call("cfo", route, ""), http.StatusFailedDependency, "is not the one that the block sealed")
	}

	r.Orders.Branch("forget").As("etl").Delete(laketest.Where("id", 2))
	e.land("forget", engine.PublishOptions{Erasure: true}, "cfo")
	r.expect(r.call("cfo", "GET /blocks/2", ""), http.StatusOK, "what was kept of the report", "Undo this block", "revenue", "5.0%")
	r.expect(r.call("cfo", "GET /blocks/3", ""), http.StatusOK, "What could hold a person was removed", "the sample rows", ">Erasure<", "would bring the erased rows back")
}

func TestTheUndoPageRefusesOnlyWhatCouldRestoreErasedRows(t *testing.T) {
	t.Parallel()
	r, table := newAccountsRig(t)
	e := r.otherProcess()
	table.Branch("load").As("etl").Append(accounts(50, 52, "new"))
	e.land("load", engine.PublishOptions{})
	table.Branch("tidy").As("etl").Delete(laketest.Where("id", 5))
	e.land("tidy", engine.PublishOptions{}, "cfo")
	table.Branch("forget").As("etl").Delete(laketest.Where("id", 50))
	e.land("forget", engine.PublishOptions{Erasure: true}, "cfo")
	r.expect(r.call("cfo", "GET /blocks/1/undo", ""), http.StatusOK, "Start the undo")
	r.omits(r.expect(r.call("cfo", "GET /blocks/2/undo", ""), http.StatusOK, "Block 3 later erased rows of sales.accounts"), "Start the undo")
}

func TestAStoredReportKeepsBackWhatHasBeenRestrictedSince(t *testing.T) {
	t.Parallel()
	r := newRig(t, servetest.Logins)
	r.Orders.AddColumns("email string")
	r.Orders.Main().Append([]any{2, 7, "someone-at-home"})
	r.Orders.Branch("tidy").As("etl").Delete(laketest.Where("id", 2))
	r.otherProcess().land("tidy", engine.PublishOptions{}, "cfo")
	routes := []string{"GET /blocks/1", "GET /v1/blocks/1", "GET " + view.ReviewPath("tidy")}
	for _, route := range routes {
		r.expect(r.call("cfo", route, ""), http.StatusOK, "someone-at-home")
	}
	r.Orders.SetDoc("email", "[PII]")
	for _, route := range routes {
		r.omits(r.expect(r.call("cfo", route, ""), http.StatusOK, "sales.orders.email", "revenue"), "someone-at-home")
	}
	t.Log("A KPI reads this column, so its figures go too.")
	r.Orders.SetDoc("amount", "[SOX]")
	r.expect(r.call("cfo", routes[0], ""), http.StatusOK, "The report is not shown")
	r.expect(r.call("cfo", routes[1], ""), http.StatusOK, `"report":null`)
}
