package quorum

import (
	"slices"

	"github.com/wapgate/wapgate/internal/report"
)

// Situation is how a person stands to an audit.
type Situation string

// The situations, in the order in which they are tried.
const (
	// Unchanged is everybody's on a branch that changes nothing.
	Unchanged Situation = "unchanged"
	Author    Situation = "author"
	// Rejected is theirs whose rejection holds the branch.
	Rejected Situation = "rejected"
	// OtherRole is theirs who hold none of the roles that the findings ask for.
	OtherRole Situation = "other_role"
	// Awaited is theirs whose signature a finding still needs.
	Awaited Situation = "awaited"
	// ApprovedWithRebase is theirs whose approval counts and allows a rebase, and Approved if it only counts.
	ApprovedWithRebase Situation = "approved_with_rebase"
	Approved           Situation = "approved"
	// Denied is theirs whom nothing waits for on a blocked branch, and Free on any other.
	Denied Situation = "denied"
	Free   Situation = "free"
)

// Choice is what a person's signature can do for an audit.
type Choice struct {
	Situation Situation `json:"situation"`
	// Approve and Reject report whether signing that would have any effect.
	Approve bool `json:"approve"`
	Reject  bool `json:"reject"`
}

// Choices returns the choice of each person who can sign, by name, for a report that has been counted.
func (r *Roster) Choices(audit *report.Report) map[string]Choice {
	choices := map[string]Choice{}
	for _, p := range r.people {
		if p.Key == nil && p.Identity == "" {
			continue
		}
		situation := r.situationOf(r.where(p.sharesKey), audit)
		choices[p.Name] = Choice{
			Situation: situation,
			// With Free it lets an agent publish, and with Approved it can add that a rebase is allowed.
			Approve: slices.Contains([]Situation{Rejected, Awaited, Approved, Free}, situation),
			Reject:  !slices.Contains([]Situation{Unchanged, Author, Rejected, OtherRole}, situation),
		}
	}
	return choices
}

func (r *Roster) situationOf(signer Signer, audit *report.Report) Situation {
	approves := func(a report.Approval) bool { return (a.Counts || Repeats(a)) && !a.Rejected && signer.Is(a.Signer) }
	switch {
	case !changes(audit):
		return Unchanged
	case r.barredAs(signer[0], audit) != "":
		return Author
	case standingRejection(audit, signer) != "":
		return Rejected
	case lacksRole(audit, signer) != "":
		return OtherRole
	case awaits(audit, signer):
		return Awaited
	case slices.ContainsFunc(audit.Approvals, func(a report.Approval) bool { return approves(a) && a.AllowRebase }):
		return ApprovedWithRebase
	case slices.ContainsFunc(audit.Approvals, approves):
		return Approved
	case audit.Verdict == report.Blocked:
		return Denied
	}
	return Free
}

func awaits(r *report.Report, signer Signer) bool {
	for _, f := range findings(r) {
		if f.Status() == report.NeedsApproval && slices.ContainsFunc(f.CanSign, signer.Is) {
			return true
		}
	}
	return false
}
