package view

import (
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/trust/quorum"
)

// Gist is the Sentence for a reader who doesn't know the gates by name.
func (v *Report) Gist() string {
	switch {
	case v.BranchState != nil && v.Verdict == report.Pass:
		return v.Sentence
	case v.State == Published:
		return fmt.Sprintf("This change was published as block %d.", *v.Block) + v.releasedBy()
	case v.State == report.NeedsApproval:
		return v.WhoMustSign()
	case v.State != report.Pass:
		return "This change can't be published as it is, and an approval won't release it."
	case len(v.Changed) == 0 && v.Against != nil:
		return "No rows change. This compares today's definitions with those of " + v.Against.Config + "."
	case len(v.Changed) == 0:
		return "This branch changes nothing, so there is nothing to sign or publish."
	}
	gist := "This change is ready to publish."
	if warnings := len(v.Warnings) + len(v.FindingsAt(report.Warn)); warnings > 0 {
		gist = "This change can be published, but has " + format.Plural(int64(warnings), "warning") + "."
	}
	return gist + v.setAsideSentence() + v.definitionsGist() + v.releasedBy()
}

// releasedBy names those who approved a change that passes, or waived what blocked it.
func (v *Report) releasedBy() (sentences string) {
	var approvers, waivers []string
	for _, a := range v.Counted() {
		approvers = append(approvers, a.Signer)
	}
	for _, g := range v.Gates {
		for _, f := range g.Findings {
			if f.Waiver != nil {
				waivers = append(waivers, f.Waiver.Signer)
			}
		}
	}
	if len(approvers) > 0 {
		sentences += " Approved by " + someOf(sortedSet(approvers)) + "."
	}
	if len(waivers) > 0 {
		sentences += " A failed check was waived by " + someOf(sortedSet(waivers)) + "."
	}
	return sentences
}

// Outlook says what signatures can still do for the branch.
func (v *Report) Outlook() string {
	switch {
	case v.State == Published:
		return ""
	case len(v.Rejections) > 0:
		return v.Lift()
	case v.State == report.NeedsApproval:
		return v.WhoMustSign()
	case v.State != report.Pass:
		return "An approval can't release it while a check blocks it."
	case len(v.Quorums) > 0:
		return "It has every signature that it needs."
	}
	return "No signature is needed."
}

// Checks are the gates without the rejections, which are a person's doing and not that of the gate that holds them.
func (v *Report) Checks() (checks []Gate) {
	for _, g := range v.Gates {
		if slices.ContainsFunc(g.Findings, Finding.IsRejection) {
			g.Findings, g.Status = slices.DeleteFunc(slices.Clone(g.Findings), Finding.IsRejection), report.Pass
			if len(g.Findings) > 0 {
				g.Status = g.Findings[0].State
			}
		}
		if g.Name != quorum.SignOffGate || len(g.Findings) > 0 {
			checks = append(checks, g)
		}
	}
	return checks
}

// Counted are the approvals and rejections that count.
func (v *Report) Counted() []report.Approval {
	return slices.DeleteFunc(slices.Clone(v.Approvals), func(a report.Approval) bool { return !a.Counts })
}

// Void are those that don't.
func (v *Report) Void() []report.Approval {
	return slices.DeleteFunc(slices.Clone(v.Approvals), func(a report.Approval) bool { return a.Counts })
}
