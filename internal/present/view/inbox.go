package view

import (
	"slices"
	"strings"
	"time"

	"github.com/wapgate/wapgate/internal/report"
)

// Progress is how far a branch has come, as a list of branches says it.
type Progress string

// The first five come from an audit, or from its failure.
const (
	AwaitsApproval   Progress = "needs_approval"
	Ready            Progress = "ready"
	WasRejected      Progress = "rejected"
	IsBlocked        Progress = "blocked"
	Unauditable      Progress = "failed"
	Checking         Progress = "checking"
	NothingToPublish Progress = "nothing_to_publish"
	WasRolledBack    Progress = "rolled_back"
	WasPublished     Progress = "published"
)

// Rank is lower for what a reader can sooner act on.
func (p Progress) Rank() int {
	return slices.Index([]Progress{AwaitsApproval, Ready, WasRejected, IsBlocked, Unauditable, Checking, NothingToPublish, WasRolledBack, WasPublished}, p)
}

// Summary is a branch in a few lines. It keeps no part of a report alive but a few short texts.
type Summary struct {
	Verdict Progress `json:"verdict"`
	Label   string   `json:"label"`
	// Detail says who must sign, why the branch is stopped, or why it could not be audited.
	Detail string `json:"detail,omitempty"`
	// Awaited are the people whose signatures would count.
	Awaited     []string `json:"awaited,omitempty"`
	LargestMove *KPIMove `json:"largest_move,omitempty"`
	// Lapses is when the first of the signatures that count expires. It is zero if none does.
	Lapses time.Time `json:"-"`
}

// KPIMove is the move of a KPI's total.
type KPIMove struct {
	Title string `json:"title"`
	// Change is written for reading, and withholds what the report does.
	Change    string `json:"change"`
	PastLimit bool   `json:"past_limit"`
}

// mostOfADetail is how many characters a Summary keeps of a message, which may be of any length.
const mostOfADetail = 400

// SummaryOf sums up an audit.
func SummaryOf(r *report.Report) Summary {
	v := Of(r, Brief)
	s := Summary{Label: Label(v.Outcome()), Detail: clip(v.Why()), Lapses: firstExpiry(r)}
	if move := v.LargestMove(); move != nil {
		s.LargestMove = &KPIMove{Title: move.Name, Change: move.Variance(), PastLimit: move.Past()}
	}
	switch outcome := v.Outcome(); {
	case outcome == report.NeedsApproval:
		s.Verdict, s.Detail, s.Awaited = AwaitsApproval, v.WhoMustSign(), v.Signers.Can
	case outcome == Rejected:
		s.Verdict = WasRejected
	case outcome != report.Pass:
		s.Verdict = IsBlocked
	case len(v.Changed) == 0:
		return NothingChanged()
	default:
		s.Verdict, s.Label = Ready, "Ready to publish"
		if v.GatesAt(report.Warn) != "" {
			s.Detail = "It has warnings."
		}
	}
	return s
}

// clip copies, so that a long text isn't kept alive by its first line.
func clip(text string) string {
	if letters := []rune(text); len(letters) > mostOfADetail {
		return string(letters[:mostOfADetail]) + "…"
	}
	return strings.Clone(text)
}

// SummaryOfFailure is for a branch that has no verdict.
func SummaryOfFailure(cause string) Summary {
	return Summary{Verdict: Unauditable, Label: "Could not be audited", Detail: clip(cause)}
}

// SummaryOfState is for a branch that is not open.
func SummaryOfState(state report.BranchState) Summary {
	switch state.State {
	case report.BranchPublished:
		return Summary{Verdict: WasPublished, Label: state.Label()}
	case report.BranchRolledBack:
		return Summary{Verdict: WasRolledBack, Label: state.Label()}
	}
	return SummaryOfFailure(state.StateError)
}

// NothingChanged is for a branch that holds no commit that main lacks.
func NothingChanged() Summary { return Summary{Verdict: NothingToPublish, Label: "Nothing to publish"} }

// NotYetAudited is for a branch whose audit is still to come.
func NotYetAudited() Summary { return Summary{Verdict: Checking, Label: "Checking"} }

func firstExpiry(r *report.Report) time.Time {
	var all []time.Time
	for _, a := range r.Approvals {
		if a.Counts {
			all = append(all, a.Expires)
		}
	}
	for _, g := range r.Gates {
		for _, f := range g.Findings {
			if f.Waiver != nil {
				all = append(all, f.Waiver.Expires)
			}
		}
	}
	if all = slices.DeleteFunc(all, time.Time.IsZero); len(all) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(all, time.Time.Compare)
}
