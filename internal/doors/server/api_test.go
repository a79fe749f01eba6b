package server

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/servetest"
)

const (
	hook           = "POST /v1/hooks/pre-merge"
	good, big, bad = servetest.Good, servetest.Big, servetest.Bad
)

func TestHookAnswers2xxOnlyForAPass(t *testing.T) {
	r := newRig(t, servetest.Logins)
	r.expect(r.call("etl", hook, about(good)), 200, `"verdict":"pass"`)
	r.expect(r.call("etl", hook, about(good), "Content-Type", "application/x-www-form-urlencoded"), 200)
	r.expect(r.call("etl", hook, about(big)), 428, `"verdict":"needs_approval"`)
	r.expect(r.call("etl", hook, about(bad)), 422, `"verdict":"blocked"`)
	r.expect(r.call("etl", hook, about(bad), "Prefer", "respond-async"), 422)
	r.expect(r.call("etl", hook, about("etl/goood")), 404, "no_such_branch", good)

	r.Orders.Branch("empty").Cut()
	r.expect(r.call("etl", hook, about("empty", "expect_tables", []string{"sales.orders"})), 422)
	r.Orders.Branch("rewrite").Delete(laketest.Where("id", 1))
	r.Orders.Main().Delete(laketest.Where("id", 1))
	r.expect(r.call("etl", hook, about("rewrite")), 409, `"conflict"`)
	r.Orders.DropColumn("amount")
	if a := r.call("etl", hook, about(good)); a.status/100 != 4 {
		t.Fatalf("a lake that can't be evaluated got %d: %s", a.status, a.text)
	}
}

func TestTwoSignaturesPublishAndTheOwnerRollsBack(t *testing.T) {
	r := newRig(t, servetest.Logins)
	r.approve("cfo", big)
	r.expect(r.call("etl", "POST /v1/publish", about(big)), 428)
	r.expectOnMain(1)
	r.approve("coo", big)
	r.expect(r.call("etl", "POST /v1/publish", about(big, "digest", r.digest(big))), 200, `"block":1`)
	r.expectOnMain(2)
	r.expect(r.call("cfo", "GET /v1/ledger", ""), 200, `"actor":"etl"`, `"signer":"coo"`)
	r.expect(r.call("cfo", "GET /ledger", ""), 200, `id="block-1"`, "Approved by cfo and coo")

	r.expect(r.call("etl", "POST /v1/rollback", `{"block": 1}`), 428, `"branch":"rollback/1"`)
	r.approve("cfo", "rollback/1")
	r.approve("coo", "rollback/1")
	r.expect(r.call("etl", "POST /v1/rollback", `{"block": 1}`), 200, `"block":2`)
	r.expect(r.call("cfo", "GET /ledger", ""), 200, "Rolled back block 1", "Undone by block 2")
	r.expectOnMain(1)
}

func TestBranchThatMovedIsNeitherSignedNorPublished(t *testing.T) {
	r := newRig(t, servetest.Logins)
	seen, signature := r.digest(good), r.signed("cfo", good)
	r.Orders.Branch(good).Append([]any{9, 1})
	r.expect(r.call("cfo", "POST /v1/approvals/prepare", about(good, "digest", seen)), 409, "branch_moved")
	r.expect(r.call("cfo", "POST /v1/approvals", signature), 409, "branch_moved")
	r.expect(r.call("etl", "POST /v1/publish", about(good, "digest", seen)), 409, "branch_moved")
	r.expectOnMain(1)
}

func TestPublishWithADigestRebasesOnlyWhenAsked(t *testing.T) {
	r := newRig(t, servetest.Logins)
	r.Orders.Main().Append([]any{9, 1})
	r.expect(r.call("etl", "POST /v1/publish", about(good, "digest", r.digest(good))), 409, `"conflict"`)
	r.expect(r.call("etl", "POST /v1/publish", about(good, "digest", r.digest(good), "rebase", true)), 200)
	r.expectOnMain(3)
}

func TestLoginIsTheAuthorOfABranch(t *testing.T) {
	r := newRig(t, servetest.Logins)
	r.expect(r.call("cfo", "POST /v1/branches", about("mine")), 201, `"authors":["cfo"]`)
	r.expect(r.call("cfo", "POST /v1/branches", about("mine")), 409, "branch_exists")
	r.expect(r.call("cfo", "POST /v1/branches", `{"branch": "narrow", "tables": ["sales.orders"]}`), 201, `"name":"sales.orders"`)
	r.expect(r.call("etl", "GET /v1/branches", ""), 200, `"mine"`, fmt.Sprintf(`"%d"`, r.Orders.Branch(good).Head()))
	r.Orders.Branch("mine").Append([]any{9, 500})
	r.expect(r.call("cfo", "POST /v1/approvals", r.signed("cfo", "mine")), 403, "refused", "author")
}

func TestAgentsTokenCannotGoAroundTheApproval(t *testing.T) {
	r := newRig(t, servetest.Logins)
	r.expect(r.call("assistant", "POST /v1/publish", about(good)), 403, "approval_required")
	r.expect(r.call("assistant", "POST /v1/approvals", r.signed("cfo", good)), 403, "agent")
	r.expect(r.call("assistant", "POST /v1/rollback", `{"block": 1}`), 403, "agent")
	r.expect(r.call("assistant", "GET /iceberg/v1/config", ""), 401, "agent")
	r.expect(r.call("etl", "GET /iceberg/v1/config", ""), 200)
	r.expectOnMain(1)
	r.expect(r.call("assistant", "POST /v1/publish", about(good, "approval_id", r.approve("cfo", good))), 200, `"block":1`)
}

func TestLongAuditIsPolledByItsOwner(t *testing.T) {
	r := newRig(t, servetest.Logins+"  workers: 1\n")
	release := r.occupy()
	job := "GET " + r.expect(r.call("etl", "POST /v1/audits", about(bad), "Prefer", "respond-async"), 202).header.Get("Location")
	r.expect(r.call("etl", job, ""), 200, `"state":"queued"`)
	r.expect(r.call("cfo", job, ""), 404, "no_such_job")
	r.expect(r.call("etl", "GET /v1/branches", ""), 200)
	release()
	r.expect(r.call("etl", job+"?wait=60", ""), 200, `"state":"done"`, `"verdict":"blocked"`)
}

func TestIdempotencyKeyPublishesOnce(t *testing.T) {
	r := newRig(t, servetest.Logins)
	publish := func(branch, key string) answer {
		return r.call("etl", "POST /v1/publish", about(branch, "rebase", true), "Idempotency-Key", key)
	}
	var wg sync.WaitGroup
	for range 5 {
		wg.Go(func() {
			if a := publish(good, "k1"); a.field("block") != 1.0 {
				t.Errorf("got %d: %s", a.status, a.text)
			}
		})
	}
	wg.Wait()
	// A late retry must not publish what the branch has gained since.
	r.Orders.Branch(good).Append([]any{9, 1})
	r.expect(publish(good, "k1"), 200, `"block":1`)
	r.expectOnMain(2)
	r.expect(publish(big, "k1"), 409, "key_reused")

	r.expect(publish(big, "k2"), 428)
	r.Orders.Main().Append([]any{10, 100_000})
	r.expect(publish(big, "k2"), 200)
}

func TestBadRequestNamesItsCause(t *testing.T) {
	r := newRig(t, servetest.Logins)
	for _, tc := range []struct {
		route, body string
		status      int
		says        string
	}{
		{hook, ``, 400, "JSON object"},
		{hook, `null`, 400, "JSON object"},
		{hook, `{"branch": "a"`, 400, "malformed"},
		{hook, `{"branch": "a"} {}`, 400, "more than one"},
		{hook, "{\"branch\": \"\xff\"}", 400, "UTF-8"},
		{hook, `{}`, 400, "branch is required"},
		{hook, `{"branch": 7}`, 400, "branch must be a string"},
		{hook, `{"branch": "a\u0000"}`, 400, "control character"},
		{hook, about(strings.Repeat("a", 256)), 400, "255 bytes"},
		{hook, about(strings.Repeat("a", maxBodyBytes)), 413, "limit"},
		{"POST /v1/publish", about(good, "digets", "x"), 400, "digets"},
		{"POST /v1/publish", about(good, "digest", ""), 400, "digest must be"},
		{"POST /v1/approvals", about(good, "statement", "e30="), 400, "signature"},
		{"POST /v1/approvals", about(good, "statement", "e30=", "signature", "e30="), 403, "refused"},
		{"POST /v1/rollback", `{"block": 1.5}`, 400, "whole number"},
		{"POST /v1/rollback", `{"block": 99}`, 424, "99"},
		{"POST /v1/branches", about("main"), 400, "main"},
		{"POST /v1/branches", `{"branch": "b", "tables": ["sales.ordres"]}`, 404, "not a governed table"},
		{"GET /v1/ledger?limit=-1", ``, 400, "limit must be"},
		{"GET /v1/publish", ``, 405, "use POST"},
		{"GET /v2", ``, 404, "openapi.yaml"},
	} {
		if a := r.call("etl", tc.route, tc.body); a.status != tc.status || !strings.Contains(fmt.Sprint(a.field("error")), tc.says) {
			t.Errorf("%s %.40s: want %d and %q, got %d: %s", tc.route, tc.body, tc.status, tc.says, a.status, a.text)
		}
	}
	r.expectOnMain(1)
}

func TestBranchNameStaysTextOnEveryPage(t *testing.T) {
	r := newRig(t, "")
	const name = `<b/id="x">&`
	r.Orders.Branch(name).Append([]any{9, 1})
	for path, status := range map[string]int{"/": 200, "/review?branch=" + url.QueryEscape(name): 200, "/review?branch=no" + url.QueryEscape(name): 404} {
		a := r.expect(r.call("", "GET "+path, ""), status, "&lt;b/id=")
		if strings.Contains(a.text, "<b/id=") || !strings.Contains(a.header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: %s", path, a.text)
		}
	}
}

func TestFullQueueAndFastCallerGetAClear429(t *testing.T) {
	r := newRig(t, servetest.Logins+"  workers: 1\n  queue: 1\n  rate: 2\n")
	r.occupy()
	r.expect(r.call("etl", "POST /v1/audits", about(good), "Prefer", "respond-async"), 202)
	if a := r.expect(r.call("etl", hook, about(good)), 429, "queue_full"); a.header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	r.expect(r.call("cfo", "GET /metrics", ""), 200, "wapgate_jobs_waiting 1", `route="POST /v1/hooks/pre-merge",status="429"} 1`)
	for i := 0; r.call("etl", "GET /v1/jobs/none", "").field("error.code") != "rate_limited"; i++ {
		if i > 500 {
			t.Fatal("the rate is not limited")
		}
	}
	r.expect(r.call("coo", "GET /v1/jobs/none", ""), 404)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

func TestShutdownFinishesThePublishThatItAccepted(t *testing.T) {
	r := newRig(t, servetest.Logins+"  workers: 1\n")
	release := r.occupy()
	published := make(chan answer)
	go func() { published <- r.call("etl", "POST /v1/publish", about(good)) }()
	eventually(t, "the publish is queued", func() bool { return len(r.server.heavy.places) == 2 })
	go r.stop()
	eventually(t, "health fails", func() bool { return r.call("", "GET /healthz", "").status == 503 })
	r.expect(r.call("etl", hook, about(good)), 503, "shutting_down")
	release()
	r.expect(<-published, 200, `"block":1`)
	r.expectOnMain(2)
}

func TestFailedCardFailsNoPublishAndGoesLater(t *testing.T) {
	var up atomic.Bool
	var taken logBuffer
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !up.Load() {
			http.Error(w, "nothing at "+req.URL.Path, http.StatusBadGateway)
			return
		}
		_, _ = io.Copy(&taken, req.Body)
	}))
	defer receiver.Close()
	r := newRig(t, servetest.Logins+"notify:\n  team: {type: webhook, secret: a-secret-of-enough-bytes, url: '"+receiver.URL+"/SecretPath'}\n")
	r.expect(r.call("etl", "POST /v1/audits", about(bad)), 200)
	r.expect(r.call("etl", hook, about(big)), 428)
	r.expect(r.call("etl", hook, about(big)), 428)
	a := r.expect(r.call("etl", "POST /v1/publish", about(good)), 200, `"block":1`, "a card for team was not sent")
	up.Store(true)
	eventually(t, "the cards arrive", func() bool { return strings.Contains(taken.String(), "wapgate.published") })
	if got := taken.String(); strings.Count(got, "wapgate.approval_needed") != 1 || strings.Contains(got, "wapgate.blocked") {
		t.Errorf("the receiver got %s", got)
	}
	if said := a.text + r.log.String(); strings.Contains(said, "SecretPath") || strings.Contains(said, "token-for") {
		t.Errorf("a secret is in %s", said)
	}
}
