package quorum

import (
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/signing"
)

// SignOffGate holds the rejections that answer no gate's finding. A report has it only
// while there is one. No policy's package can have a name with a hyphen.
const SignOffGate = "sign-off"

// dropRejections takes out of a report the rejections that an earlier count put in.
func dropRejections(r *report.Report) {
	for i := range r.Gates {
		r.Gates[i].Findings = slices.DeleteFunc(r.Gates[i].Findings, func(f report.Finding) bool { return IsRejection(&f) })
	}
	r.Gates = slices.DeleteFunc(r.Gates, func(gate report.Gate) bool { return gate.Name == SignOffGate && len(gate.Findings) == 0 })
}

// settleRejections leaves each person with either rejections or approvals.
func settleRejections(all []*ballot) {
	for _, no := range all {
		for _, yes := range all {
			// The approval that withdrew a rejection may itself have lapsed since.
			if a := yes.Bundle.Approval; no.rejects() && !a.Reject && no.sameSigner(yes) && slices.Contains(a.Overrides, no.ID) {
				no.why = fmt.Sprintf("withdrawn by %s's later approval", no.Signer.Name())
			}
		}
		for _, yes := range all {
			if no.rejects() && yes.approves() && no.sameSigner(yes) {
				yes.why = fmt.Sprintf("withdrawn by %s's rejection", no.Signer.Name())
			}
		}
	}
}

// askedOf returns a finding that needed a signer's approval when they signed.
func askedOf(s *Signed) (signing.Finding, bool) {
	for _, f := range s.Bundle.Approval.Findings {
		if f.Kind == string(report.KindApprove) && s.Signer.Holding(f.Role) != "" {
			return f, true
		}
	}
	return signing.Finding{}, false
}

// unasked reports a rejection of a change that needed nobody's approval when it was signed.
// Anybody's approval counts for such a change, and so does anybody's rejection. The first
// release, whose records name no auditor, told its signers that theirs didn't.
func unasked(r *report.Report, s *Signed) bool {
	approval := s.Bundle.Approval
	asks := func(f signing.Finding) bool { return f.Kind == string(report.KindApprove) }
	return approval.Reject && approval.Auditor != "" && !slices.ContainsFunc(approval.Findings, asks) && changes(r)
}

// changes reports whether publishing would move anything. A rejection of nothing
// would never be spent, and would block every later empty run of that branch.
func changes(r *report.Report) bool {
	return slices.ContainsFunc(r.Tables, func(t report.Table) bool { return t.Changed })
}

// upholdRejection keeps in force a rejection that answers none of today's findings. A
// growing main dilutes any move, and must not outvote the person who refused it.
func upholdRejection(r *report.Report, b *ballot) {
	if !b.rejects() || b.used {
		return
	}
	gateAt := func(name string) int {
		return slices.IndexFunc(r.Gates, func(gate report.Gate) bool { return gate.Name == name })
	}
	if f, asked := askedOf(b.Signed); asked && gateAt(f.Gate) >= 0 {
		b.used = true
		addOnce(&r.Gates[gateAt(f.Gate)], rejection(b.Signer.Holding(f.Role), b))
	} else if unasked(r, b.Signed) {
		if gateAt(SignOffGate) < 0 {
			r.Gates = append(r.Gates, report.Gate{Name: SignOffGate, Title: "Sign-off"})
		}
		b.used = true
		addOnce(&r.Gates[gateAt(SignOffGate)], rejection(b.Signer.Name(), b))
	}
}

func rejection(name string, b *ballot) report.Finding {
	return ownFinding(ruleRejected, name, fmt.Sprintf("%s rejected this change: %s", name, b.Bundle.Reason),
		fmt.Sprintf("Change the branch, or have %s approve it.", name))
}

// standingRejection returns the id of a signer's rejection that holds a counted report, or "".
func standingRejection(r *report.Report, signer Signer) string {
	for _, rejected := range report.Rejections(r) {
		if signer.Is(rejected.Signer) {
			return rejected.ID
		}
	}
	return ""
}
