package server

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/signing"
)

// screen is what a review page holds for its script.
type screen struct{ branch, digest, receipt string }

var shownAudit = regexp.MustCompile(`id="shown" hidden value="([^"]*)" data-branch="[^"]*" data-digest="([^"]*)"`)

func (r *rig) onScreen(branch string) screen {
	r.t.Helper()
	found := shownAudit.FindStringSubmatch(r.expect(r.call("cfo", "GET "+view.ReviewPath(branch), ""), 200, `id="shown"`).text)
	return screen{branch, found[2], found[1]}
}

func (s screen) with(more ...any) string {
	return about(s.branch, append(more, "digest", s.digest, "receipt", s.receipt)...)
}

const prepare, submit = "POST /v1/approvals/prepare", "POST /v1/approvals"

func (r *rig) statement(s screen, terms ...any) signing.Statement {
	r.t.Helper()
	statement, err := base64.StdEncoding.DecodeString(r.expect(r.call("cfo", prepare, s.with(terms...)), 200).field("statement").(string))
	must(r.t, err)
	return statement
}

func (r *rig) submit(person string, s screen, statement signing.Statement) answer {
	return r.call(person, submit, about(s.branch, "statement", statement, "signature", r.Sign(person, statement)))
}

// sell commits an order on main.
func (r *rig) sell(amount int) { r.Orders.Main().Append([]any{100, amount}) }

// publishFrom presses a page's button, and returns the page at which that ends.
func (r *rig) publishFrom(s screen) answer {
	r.t.Helper()
	job := r.expect(r.call("cfo", "POST /v1/publish", s.with("rebase", true), "Prefer", "respond-async"), 202).field("id").(string)
	r.expect(r.call("cfo", "GET /v1/jobs/"+job+"?wait=60", ""), 200, `"state":"done"`)
	return r.call("cfo", "GET /publishing?"+url.Values{"branch": {s.branch}, "job": {job}}.Encode(), "")
}

func TestWhatWasOnTheScreenIsSignedAndPublishedWhileMainMoves(t *testing.T) {
	r := newRig(t, servetest.Logins)
	shown := r.onScreen(servetest.Big)
	before, err := r.statement(shown, "allow_rebase", true).Record()
	must(t, err)

	for _, person := range []string{"cfo", "coo"} {
		r.sell(10)
		r.stop()
		r.start()
		statement := r.statement(shown, "allow_rebase", true)
		after, err := statement.Record()
		must(t, err)
		// The branch adds 500 to the 1,000 that main had when the page was drawn.
		if !reflect.DeepEqual(after.Approval, before.Approval) || *after.Approval.Findings[0].Magnitude != "50" {
			t.Fatalf("main's move changed what is signed from %+v to %+v", before.Approval, after.Approval)
		}
		r.sell(10)
		r.expect(r.submit(person, shown, statement), 201, `"counts":true`)
	}

	shown = r.onScreen(servetest.Big)
	for range 2 { // The second press finds the first one's block.
		r.sell(10)
		if got := r.expect(r.publishFrom(shown), 303).header.Get("Location"); got != "/blocks/1" {
			t.Fatalf("the publish ends at %s", got)
		}
	}
	r.expectOnMain(1 + 6 + 1)
	r.expect(r.call("cfo", prepare, shown.with("allow_rebase", true)), 409, "change_edited")
}

func TestWhatWasNotOnTheScreenIsNotSigned(t *testing.T) {
	r := newRig(t, servetest.Logins)
	big, good := r.onScreen(servetest.Big), r.onScreen(servetest.Good)
	early := r.statement(big, "allow_rebase", true)

	r.sell(-90) // 500 is 54.9% of 910: within a tenth of the 50% that was shown.
	r.expect(r.call("cfo", prepare, big.with()), 409, "main_moved")
	r.expect(r.call("cfo", prepare, about(big.branch, "digest", big.digest, "allow_rebase", true)), 409, "branch_moved")
	r.statement(big, "allow_rebase", true)
	r.sell(-1) // And 55.01% of 909.
	r.expect(r.call("cfo", prepare, big.with("allow_rebase", true)), 409, "finding_grew", "was 50 when")
	r.expect(r.submit("cfo", big, early), 409, "branch_moved")
	r.sell(-500) // The good branch's 50 is now past the limit.
	r.expect(r.call("cfo", prepare, good.with("allow_rebase", true)), 409, "finding_grew", "is new")

	big, good = r.onScreen(servetest.Big), r.onScreen(servetest.Good)
	r.Orders.Branch(servetest.Big).As("etl").Append([]any{5, 0})
	r.expect(r.call("cfo", prepare, big.with("allow_rebase", true)), 409, "change_edited")
	r.expect(r.call("cfo", prepare, big.with("reject", true, "reason", "no")), 409, "change_edited")
	r.reload("sql: sum(amount)", "sql: sum(amount), max_change: 9%")
	r.expect(r.call("cfo", prepare, good.with("allow_rebase", true)), 409, "change_edited")
	if approvals := r.call("etl", "POST /v1/audits", about(servetest.Big)).field("approvals"); approvals != nil {
		t.Errorf("something was stored: %v", approvals)
	}
}

func TestOnlyTheGatesOwnReceiptOfThatAuditIsBelieved(t *testing.T) {
	r := newRig(t, servetest.Logins)
	given := r.expect(r.call("etl", "POST /v1/receipts", about(servetest.Big)), 200, `"cfo":{"situation":"awaited","approve":true,"reject":true}`)
	shown := screen{servetest.Big, given.field("report.digest").(string), given.field("receipt").(string)}
	good := r.onScreen(servetest.Good)
	r.sell(10)
	r.statement(shown, "allow_rebase", true)

	encoded, signature, _ := strings.Cut(shown.receipt, ".")
	seen, err := base64.RawURLEncoding.DecodeString(encoded)
	must(t, err)
	inflated := base64.RawURLEncoding.EncodeToString([]byte(strings.Replace(string(seen), `"50"`, `"90"`, 1)))
	anotherLakes := newRig(t, servetest.Logins).onScreen(servetest.Big).receipt
	for _, receipt := range []string{inflated + "." + signature, encoded, "?", anotherLakes, good.receipt} {
		wrong := screen{shown.branch, shown.digest, receipt}
		r.expect(r.call("cfo", prepare, wrong.with("allow_rebase", true)), 403, "receipt")
		r.expect(r.call("cfo", "POST /v1/publish", wrong.with("rebase", true)), 403, "receipt")
	}
	good.branch = servetest.Big
	r.expect(r.call("cfo", prepare, good.with("allow_rebase", true)), 409, "change_edited")
	r.expect(r.call("cfo", "POST /v1/publish", about(servetest.Big, "receipt", shown.receipt)), 400, "digest")
}

func TestARejectionHoldsAPassingBranchOnABusyTable(t *testing.T) {
	r := newRig(t, servetest.Logins)
	shown := r.onScreen(servetest.Good)
	r.sell(10)
	no := r.statement(shown, "reject", true, "reason", "<b>wait</b> for the returns")
	r.sell(10)
	r.expect(r.submit("coo", shown, no), 201, `"counts":true`)
	r.sell(10)
	r.expect(r.call("etl", hook, about(servetest.Good)), 422, "coo rejected this change")
	r.expect(r.publishFrom(shown), 422, "Nothing was published", "coo has rejected this change", "&lt;b&gt;wait")

	// A page that didn't show the rejection can't withdraw it.
	r.expect(r.submit("coo", shown, r.statement(shown, "allow_rebase", true)), 201, `"counts":false`)
	again := r.onScreen(servetest.Good)
	r.sell(10)
	r.expect(r.submit("coo", again, r.statement(again, "allow_rebase", true)), 201, `"repeats":true`)
	r.expect(r.publishFrom(shown), 303)
}

func TestASignatureThatCannotCountIsNotBlamedOnMain(t *testing.T) {
	r := newRig(t, servetest.Logins)
	r.Orders.Branch("own").As("cfo").Append([]any{5, 500})
	shown := r.onScreen("own")
	r.sell(10)
	r.expect(r.submit("cfo", shown, r.statement(shown, "allow_rebase", true)), 403, "cfo is an author")
}

func TestAPublishThatDoesNotLandSaysWhyInPlainWords(t *testing.T) {
	r := newRig(t, servetest.Logins+"  workers: 1\n")
	says := func(a answer, status int, text string) {
		t.Helper()
		r.expect(a, status, text)
		if open, _, _ := strings.Cut(a.text, "<details"); strings.Contains(open, "sha256:") || strings.Contains(a.text, "`") {
			t.Errorf("the page shows a digest or a backtick: %s", a.text)
		}
	}
	r.approve("cfo", servetest.Big)
	r.approve("coo", servetest.Big)
	big, good := r.onScreen(servetest.Big), r.onScreen(servetest.Good)
	r.sell(10)
	says(r.publishFrom(big), 428, "now needs approval")

	// Once they have signed the larger move, the branch passes, but is not what this page showed.
	r.sell(-500)
	r.approve("cfo", servetest.Big)
	r.approve("coo", servetest.Big)
	says(r.publishFrom(big), 409, "new, larger or different")
	r.Orders.Branch(servetest.Good).As("etl").Append([]any{5, 0})
	says(r.publishFrom(good), 409, "The branch or the rules have changed")
	r.Orders.Branch(servetest.Good).Remove()
	says(r.publishFrom(good), 404, "no longer exists")
	says(r.call("cfo", "GET /publishing?branch=a&job=gone", ""), 404, "no record of that publish")
	r.expectOnMain(3)

	big = r.onScreen(servetest.Big)
	release := r.occupy()
	var job struct{ ID string }
	must(t, json.Unmarshal([]byte(r.call("cfo", "POST /v1/publish", big.with("rebase", true), "Prefer", "respond-async").text), &job))
	says(r.call("cfo", "GET /publishing?branch=a&job="+job.ID, ""), 200, "<progress")
	says(r.call("coo", "GET /publishing?branch=a&job="+job.ID, ""), 404, "no record of that publish")
	release()
}
