package server

import (
	"net/http"
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/servetest"
)

func TestAKeptJobLosesItsRowsAtAnErasure(t *testing.T) {
	t.Parallel()
	r := newRig(t, servetest.Logins)
	r.Orders.AddColumns("buyer string")
	r.Orders.Main().Append([]any{2, 7, "marked_name"})
	r.Orders.Branch("forget").As("etl").Delete(laketest.Where("id", 2))
	var polls []string
	for range 2 {
		started := r.expect(r.call("etl", "POST /v1/audits", about("forget"), "Prefer", "respond-async"), http.StatusAccepted)
		polls = append(polls, "GET "+started.header.Get("Location")+"?wait=60")
		r.expect(r.call("etl", polls[len(polls)-1], ""), http.StatusOK, "marked_name")
	}
	g := r.server.current.Load()
	before := g.forgetEarlierEras(t.Context(), "")
	g.boards.Add("a reader", newBoard(""))

	r.otherProcess().land("forget", engine.PublishOptions{Erasure: true}, "cfo")
	r.omits(r.expect(r.call("etl", polls[0], ""), http.StatusOK, `"verdict":"needs_approval"`, `"erased":true`), "marked_name")

	t.Log("What nobody asks for goes too.")
	g.forgetEarlierEras(t.Context(), before)
	for _, j := range g.jobs.Values() {
		if !j.result().body.(*report.Report).Erased {
			t.Errorf("job %s keeps its whole report", j.id)
		}
	}
	if g.boards.Len() > 0 {
		t.Error("the inbox keeps its summaries")
	}
}
