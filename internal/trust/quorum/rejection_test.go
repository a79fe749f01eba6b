package quorum_test

import (
	"testing"
	"time"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/trust/quorum"
	"github.com/wapgate/wapgate/signing"
)

func changing(r *report.Report) *report.Report {
	r.Tables = []report.Table{{Name: "sales.orders", Changed: true}}
	return r
}

// rejectToday signs as every release after the first does, with its auditor.
func (b *board) rejectToday(name string, r *report.Report) *quorum.Signed {
	b.Change.Auditor = "sha256:ee"
	record := approval(r, b.Now)
	record.Approval.Reject, record.Approval.Auditor = true, b.Change.Auditor
	record.Reason, record.Expires = "returns are missing", time.Time{}
	return b.sign(name, record)
}

func TestARejectionHoldsAChangeThatNeededNoApproval(t *testing.T) {
	b, r := newBoard(t), changing(audit())
	no := b.rejectToday("ciso", r)
	b.want(r, report.Blocked)
	if b.want(r, report.Blocked); len(r.Gates) != 2 || len(r.Gates[1].Findings) != 1 || r.Gates[1].Findings[0].Message != "ciso rejected this change: returns are missing" {
		t.Fatalf("counted twice, the gates are %+v", r.Gates)
	}

	// Main moves, so that two executives are needed. They can't outvote it.
	later := changing(onNewerMain(move("9")))
	b.approve("cfo", later)
	b.approve("coo", later)
	b.want(later, report.Blocked)

	withdrawal := b.approve("ciso", later, func(a *signing.Approval) { a.Overrides = []string{no.ID} })
	if why, _ := b.Refusal(later, withdrawal); why != "" {
		t.Errorf("the withdrawal is refused: %s", why)
	}
	if b.want(later, report.Pass, "withdrawn by ciso's later approval"); len(later.Gates) != 1 {
		t.Errorf("the gates are still %+v", later.Gates)
	}
}

func TestARejectionThatDoesNotHoldAPassingChange(t *testing.T) {
	for name, reject := range map[string]func(*board) *report.Report{
		"an author's": func(b *board) *report.Report {
			r := changing(audit())
			r.Authors = []string{"ciso"}
			b.rejectToday("ciso", r)
			return r
		},
		"a stranger's":           func(b *board) *report.Report { b.rejectToday("stranger", audit()); return changing(audit()) },
		"of an empty branch":     func(b *board) *report.Report { b.rejectToday("ciso", audit()); return audit() },
		"the first release's":    func(b *board) *report.Report { b.reject("ciso", audit()); return changing(audit()) },
		"when others were asked": func(b *board) *report.Report { b.rejectToday("ciso", audit(move("9"))); return changing(onNewerMain()) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBoard(t)
			if r := b.want(reject(b), report.Pass); r.Approvals[0].Counts {
				t.Error("it is listed as counting")
			}
		})
	}
}

func TestEachPersonIsOfferedOnlyWhatWouldCount(t *testing.T) {
	b := newBoard(t)
	offered := func(r *report.Report, want map[string]quorum.Choice) {
		t.Helper()
		b.Count(r, b.records)
		choices := b.Roster.Choices(r)
		for name, choice := range want {
			if choices[name] != choice {
				t.Errorf("%s is offered %+v, want %+v", name, choices[name], choice)
			}
		}
	}
	type choices = map[string]quorum.Choice
	offered(audit(), choices{"cfo": {Situation: quorum.Unchanged}})
	offered(changing(audit()), choices{"ciso": {Situation: quorum.Free, Approve: true, Reject: true}})
	offered(changing(audit(nulls("1"))), choices{"cfo": {Situation: quorum.Denied, Reject: true}})

	r := changing(audit(move("9"), nulls("1")))
	r.Authors = []string{"treasurer"}
	offered(r, choices{
		"cfo":  {Situation: quorum.Author},
		"coo":  {Situation: quorum.Awaited, Approve: true, Reject: true},
		"ciso": {Situation: quorum.OtherRole},
	})

	r = changing(audit(move("9")))
	b.approve("cfo", r, allowRebase)
	b.approve("coo", r)
	b.reject("cto", r)
	offered(r, choices{
		"treasurer": {Situation: quorum.ApprovedWithRebase, Reject: true},
		"coo":       {Situation: quorum.Approved, Approve: true, Reject: true},
		"cto":       {Situation: quorum.Rejected, Approve: true},
	})
	b.approve("coo", r, allowRebase)
	offered(r, choices{"coo": {Situation: quorum.ApprovedWithRebase, Reject: true}})
}
