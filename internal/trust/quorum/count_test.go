package quorum_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/test/signingtest"
	"github.com/wapgate/wapgate/internal/trust/quorum"
	"github.com/wapgate/wapgate/signing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// board is a company with keys, and the records that it has signed.
type board struct {
	*testing.T
	quorum.Rules
	keys    map[string]*signing.Signer
	records []*quorum.Signed
}

func newBoard(t *testing.T) *board {
	b := &board{T: t, keys: map[string]*signing.Signer{"stranger": must(signingtest.NewSigner())}}
	people := map[string]config.Person{}
	for name, roles := range map[string][]string{
		"cfo": {"executive", "finance"}, "coo": {"executive"}, "cto": {"executive"}, "ciso": {"security"}, "sre": {"oncall"},
	} {
		b.keys[name] = must(signingtest.NewSigner())
		people[name] = config.Person{PublicKey: b.keys[name].Public().PEM(), Roles: roles}
	}
	people["treasurer"] = config.Person{PublicKey: people["cfo"].PublicKey, Roles: []string{"executive", "finance"}}
	b.Rules = quorum.Rules{
		Roster: must(quorum.NewRoster(context.Background(), &config.Config{People: people})),
		Now:    time.Date(2030, 1, 1, 3, 0, 0, 0, time.UTC),
		Owner:  func(table string) string { return map[string]string{"sales.orders": "finance"}[table] },
	}
	return b
}

func move(percent string) report.Finding {
	return report.Finding{ID: "move", Kind: report.KindApprove, Rule: "max_change", Role: "executive", Count: 2, Magnitude: &percent}
}

func nulls(rows string) report.Finding {
	return report.Finding{ID: "nulls", Kind: report.KindDeny, Rule: "not_null", Table: "sales.orders", Magnitude: &rows}
}

func audit(findings ...report.Finding) *report.Report {
	return &report.Report{
		Branch: "etl", Digest: "sha256:aa", ChangeDigest: "sha256:cc", Authors: []string{"etl"},
		Gates: []report.Gate{{Name: "gate", Findings: findings}},
	}
}

func onNewerMain(findings ...report.Finding) *report.Report {
	r := audit(findings...)
	r.Digest = "sha256:bb"
	return r
}

func approval(r *report.Report, now time.Time) signing.Record {
	return signing.Record{Created: now, Expires: now.Add(time.Hour), Approval: &signing.Approval{
		Audit: signing.Audit{Branch: r.Branch, Digest: r.Digest, ChangeDigest: r.ChangeDigest}, Findings: quorum.Findings(r),
	}}
}

func (b *board) sign(name string, record signing.Record) *quorum.Signed {
	s := b.Roster.Identify(must(b.keys[name].SignRecord(record)))
	b.records = append(b.records, s)
	return s
}

func (b *board) approve(name string, r *report.Report, options ...func(*signing.Approval)) *quorum.Signed {
	record := approval(r, b.Now)
	for _, option := range options {
		option(record.Approval)
	}
	return b.sign(name, record)
}

func allowRebase(a *signing.Approval) { a.AllowRebase, a.Tolerance = true, quorum.DefaultTolerance }

func (b *board) reject(name string, r *report.Report) *quorum.Signed {
	record := approval(r, b.Now)
	record.Approval.Reject, record.Reason, record.Expires = true, "returns are missing", time.Time{}
	return b.sign(name, record)
}

func (b *board) waive(name string, r *report.Report, id string) {
	record := approval(r, b.Now)
	record.Approval, record.Waiver = nil, &signing.Waiver{Audit: record.Approval.Audit, Findings: quorum.WithID(quorum.Findings(r), id)}
	b.sign(name, record)
}

// want counts the records, and checks the verdict and that the report says each thing.
func (b *board) want(r *report.Report, verdict report.Status, says ...string) *report.Report {
	b.Helper()
	b.Count(r, b.records)
	text := slices.Clone(r.Warnings)
	for _, a := range r.Approvals {
		if text = append(text, a.Why); a.Counts != (a.Why == "") {
			b.Errorf("approval %+v both counts and has a reason not to", a)
		}
	}
	for _, f := range r.Gates[0].Findings {
		text = append(text, f.Message)
	}
	if r.Verdict != verdict {
		b.Errorf("the verdict is %s, want %s: %q", r.Verdict, verdict, text)
	}
	for _, phrase := range says {
		if !strings.Contains(strings.Join(text, "\n"), phrase) {
			b.Errorf("the report doesn't say %q: %q", phrase, text)
		}
	}
	return r
}

func TestTwoExecutivesMakeAQuorum(t *testing.T) {
	b := newBoard(t)
	b.approve("cfo", audit(move("9")))
	f := b.want(audit(move("9")), report.NeedsApproval).Gates[0].Findings[0]
	if !slices.Equal(f.SignedBy, []string{"cfo"}) || !slices.Equal(f.CanSign, []string{"coo", "cto"}) {
		t.Errorf("signed by %v, can sign %v", f.SignedBy, f.CanSign)
	}
	b.approve("coo", audit(move("9")))
	b.want(audit(move("9")), report.Pass)
}

func TestSigningTwiceOrUnderTwoNamesCountsOnce(t *testing.T) {
	b := newBoard(t)
	b.approve("cfo", audit(move("9"))) // This key is also the treasurer's.
	b.want(audit(move("9")), report.NeedsApproval)
	b.approve("cfo", audit(move("9")))
	b.want(audit(move("9")), report.NeedsApproval, "counts once")
}

func TestASignatureThatDoesNotCountSaysWhy(t *testing.T) {
	for name, c := range map[string]struct{ signer, author, why string }{
		"the author":                    {"cfo", "CFO", "is an author"},
		"the author under another name": {"cfo", "treasurer", "is an author"},
		"a person without the role":     {"ciso", "etl", "doesn't hold the role executive"},
		"an unknown key":                {"stranger", "etl", "unknown key"},
	} {
		t.Run(name, func(t *testing.T) {
			b, r := newBoard(t), audit(move("9"))
			r.Authors = []string{c.author}
			b.approve("coo", r)
			b.approve(c.signer, r)
			b.want(r, report.NeedsApproval, c.why)
		})
	}
}

func TestAnAlteredApprovalSaysSo(t *testing.T) {
	b := newBoard(t)
	b.approve("coo", audit(move("9")))
	bundle := must(b.keys["cfo"].SignRecord(approval(onNewerMain(move("9")), b.Now)))
	encode := base64.StdEncoding.EncodeToString
	edited := bytes.ReplaceAll(bytes.ReplaceAll(bundle.Statement(), []byte(`:bb"`), []byte(`:aa"`)), []byte(`"bb"`), []byte(`"aa"`))
	forged := strings.Replace(string(bundle.JSON()), encode(bundle.Statement()), encode(edited), 1)
	b.records = append(b.records, b.Roster.Identify(must(signing.ParseBundle([]byte(forged)))))
	b.want(audit(move("9")), report.NeedsApproval, "altered after it was signed")
}

func TestWhatVoidsAnApproval(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*board, *report.Report)
		why    string
	}{
		"a commit, or an edit of config or policies": {func(_ *board, r *report.Report) { r.Digest, r.ChangeDigest = "sha256:bb", "sha256:dd" }, "stale"},
		"another branch": {func(_ *board, r *report.Report) { r.Branch = "other" }, "another branch"},
		"its time":       {func(b *board, _ *report.Report) { b.Now = b.Now.Add(time.Hour) }, "expired at 2030-01-01T04:00:00Z"},
		"a publish":      {func(b *board, _ *report.Report) { b.records[0].SpentBy = 7 }, "spent when block 7"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, option := range []func(*signing.Approval){allowRebase, func(*signing.Approval) {}} {
				b, r := newBoard(t), audit(move("9"))
				b.approve("cfo", r, option)
				b.approve("coo", r, option)
				c.change(b, r)
				b.want(r, report.NeedsApproval, c.why)
			}
		})
	}
}

func TestAnApprovalAnswersOnlyTheFindingsThatItHolds(t *testing.T) {
	b := newBoard(t)
	b.approve("cfo", audit())
	b.approve("coo", audit())
	if r := b.want(audit(), report.Pass); !r.Approvals[0].Counts {
		t.Errorf("an approval of a clean audit doesn't count: %+v", r.Approvals)
	}
	// The digest is the same, as it is when a rule reads the clock.
	b.want(audit(move("9")), report.NeedsApproval, "answers none")
}

func TestARejectionBlocksUntilThatPersonApproves(t *testing.T) {
	b, r := newBoard(t), audit(move("9"))
	b.approve("cfo", r)
	no := b.reject("cfo", r)
	overrides := func(a *signing.Approval) { a.Overrides = []string{no.ID} }
	b.approve("coo", r, overrides)
	b.approve("cto", r, overrides)
	b.want(audit(move("9")), report.Blocked, "cfo rejected this change: returns are missing", "withdrawn by cfo's rejection")
	b.want(onNewerMain(move("9")), report.Blocked, "cfo rejected")
	b.want(r, report.Blocked)
	b.approve("cfo", r, overrides)
	b.want(r, report.Pass, "withdrawn by cfo's later approval")
}

func TestAPolicysDenyStandsWhateverItsRuleIsCalled(t *testing.T) {
	newBoard(t).want(audit(report.Finding{ID: "mine", Kind: report.KindDeny, Rule: "approval_rejected"}), report.Blocked)
}

func TestOnlyARequiredApproverCanReject(t *testing.T) {
	b := newBoard(t)
	b.reject("ciso", audit(move("9")))
	b.reject("stranger", audit(move("9")))
	b.want(audit(move("9")), report.NeedsApproval, "doesn't hold the role", "unknown key")
	b.want(audit(), report.Pass, "no finding needs")
}

func TestOnANewerMain(t *testing.T) {
	unmeasured := move("")
	unmeasured.Magnitude = nil
	for name, c := range map[string]struct {
		now     []report.Finding
		verdict report.Status
		why     string
	}{
		"the same finding":      {[]report.Finding{move("9")}, report.Pass, ""},
		"a smaller move":        {[]report.Finding{move("8.6")}, report.Pass, ""},
		"exactly a tenth more":  {[]report.Finding{move("9.9")}, report.Pass, ""},
		"just over a tenth":     {[]report.Finding{move("9.9000000000000000001")}, report.NeedsApproval, "past the tolerance"},
		"9% has become 40%":     {[]report.Finding{move("40")}, report.NeedsApproval, "was 9 when it was signed and is now 40"},
		"a rise is now a fall":  {[]report.Finding{move("-9")}, report.NeedsApproval, "is now -9"},
		"it can't be measured":  {[]report.Finding{unmeasured}, report.NeedsApproval, "is now unmeasured"},
		"a new finding":         {[]report.Finding{move("9"), {ID: "late", Kind: report.KindWarn}}, report.NeedsApproval, "is new"},
		"a second with that id": {[]report.Finding{move("9"), move("9")}, report.NeedsApproval, "is new"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBoard(t)
			b.approve("cfo", audit(move("9")), allowRebase)
			b.approve("coo", audit(move("9")), allowRebase)
			b.want(onNewerMain(c.now...), c.verdict, c.why)
		})
	}
}

func TestAFindingWithNoMagnitudeMustKeepItsWording(t *testing.T) {
	refund := func(message string) report.Finding {
		return report.Finding{ID: "refund", Kind: report.KindApprove, Role: "finance", Count: 1, Message: message}
	}
	b := newBoard(t)
	b.approve("cfo", audit(refund("refunds 10")), allowRebase)
	b.want(onNewerMain(refund("refunds 10")), report.Pass)
	b.want(onNewerMain(refund("refunds 10000000")), report.NeedsApproval, "says something else")
}

func TestApprovalsSignedOnDifferentBasesMakeOneQuorumOnlyWithAllowRebase(t *testing.T) {
	b := newBoard(t)
	b.approve("coo", onNewerMain(move("9.2")))
	b.approve("cfo", audit(move("9")))
	b.want(onNewerMain(move("9.2")), report.NeedsApproval, "without --allow-rebase")
	b.approve("cfo", audit(move("9")), allowRebase)
	b.want(onNewerMain(move("9.2")), report.Pass)
}

func TestAQuorumThatCanNeverBeMetIsBlocked(t *testing.T) {
	for _, role := range []string{"legal", "security", "finance"} { // Finance is two names with one key.
		f := move("9")
		f.Role = role
		newBoard(t).want(audit(f), report.Blocked, "can never be met")
	}
	r := audit(move("9"))
	r.Authors = []string{"cfo", "coo"}
	newBoard(t).want(r, report.NeedsApproval, "too few people who can sign")
}

func TestACommitWithNoAuthor(t *testing.T) {
	b := newBoard(t)
	b.Unattributed = true
	if r := b.want(audit(), report.Pass); r.Warnings != nil {
		t.Errorf("nothing needs approval, yet: %v", r.Warnings)
	}
	b.approve("cfo", audit(move("9")))
	b.approve("coo", audit(move("9")))
	b.want(audit(move("9")), report.Pass, "self-approval is unchecked")
	b.RequireAuthor = true
	b.want(audit(move("9")), report.Blocked, "require_author")
}

func TestOnlyAWaiverClearsADeny(t *testing.T) {
	for _, waiverBy := range []string{"cfo", "sre"} {
		b, r := newBoard(t), audit(move("9"), nulls("10"))
		for name := range b.keys {
			b.approve(name, r)
		}
		b.want(audit(move("9"), nulls("10")), report.Blocked)
		b.waive(waiverBy, r, "nulls")
		if w := b.want(r, report.Pass).Gates[0].Findings[1].Waiver; w == nil || w.Signer != waiverBy {
			t.Errorf("the report shows the waiver %+v", w)
		}
	}
}

func TestTheLimitsOfAWaiver(t *testing.T) {
	for name, c := range map[string]struct {
		signer  string
		change  func(*board, *report.Report)
		verdict report.Status
		why     string
	}{
		"neither owner nor on call": {"coo", func(*board, *report.Report) {}, report.Blocked, "holds neither"},
		"an unknown key":            {"stranger", func(*board, *report.Report) {}, report.Blocked, "unknown key"},
		"the author":                {"sre", func(_ *board, r *report.Report) { r.Authors = []string{"sre"} }, report.Blocked, "author"},
		"expired":                   {"sre", func(b *board, _ *report.Report) { b.Now = b.Now.Add(2 * time.Hour) }, report.Blocked, "expired"},
		"abac":                      {"sre", func(_ *board, r *report.Report) { r.Gates[0].Name = "abac" }, report.Blocked, "abac gate can't be waived"},
		"other data":                {"sre", func(_ *board, r *report.Report) { r.ChangeDigest = "sha256:dd" }, report.Blocked, "stale"},
		"a newer main":              {"sre", func(_ *board, r *report.Report) { *r = *onNewerMain(nulls("11")) }, report.Pass, ""},
		"a finding that has grown":  {"sre", func(_ *board, r *report.Report) { *r = *onNewerMain(nulls("12")) }, report.Blocked, "past the tolerance"},
		"another finding": {"sre", func(_ *board, r *report.Report) {
			*r = *audit(nulls("10"), report.Finding{ID: "other", Kind: report.KindDeny})
		}, report.Blocked, ""},
	} {
		t.Run(name, func(t *testing.T) {
			b, r := newBoard(t), audit(nulls("10"))
			b.waive(c.signer, r, "nulls")
			c.change(b, r)
			b.want(r, c.verdict, c.why)
		})
	}
}

func TestNeitherAnApprovalNorARejectionCanBeWaived(t *testing.T) {
	b := newBoard(t)
	b.reject("coo", audit(move("9")))
	r := b.want(audit(move("9")), report.Blocked)
	for _, f := range r.Gates[0].Findings {
		if why := b.MayWaive(r, f.ID, b.Roster.Owner(b.keys["sre"].Public())); !strings.Contains(why, "can't be waived") {
			t.Errorf("%s: %q", f.Rule, why)
		}
	}
}

func TestARoleNeedsPeopleOnlyWhileAFindingWaitsForIt(t *testing.T) {
	b := newBoard(t)
	needs := func(id string) report.Finding {
		return report.Finding{ID: id, Kind: report.KindApprove, Rule: "column_dropped", Role: "legal", Count: 1}
	}
	r := b.want(audit(needs("a"), needs("b")), report.Blocked, "can never be met")
	for i, want := range []report.Status{report.Blocked, report.Pass} {
		r.Gates[0].Findings[i].SignedBy = []string{"counsel"}
		quorum.DropAnswered(r)
		report.Decide(r)
		if r.Verdict != want {
			t.Errorf("with %d of 2 findings answered, the verdict is %s", i+1, r.Verdict)
		}
	}
}
