package report

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"
)

// Kind is the Rego set that a finding came from.
type Kind string

// The three sets that a gate may define.
const (
	KindDeny    Kind = "deny"
	KindWarn    Kind = "warn"
	KindApprove Kind = "approve"
)

// Gate is one gate's result.
type Gate struct {
	Name     string    `json:"name"`
	Title    string    `json:"title,omitempty"`
	Status   Status    `json:"status"`
	Findings []Finding `json:"findings"`
	// Overrides say where the config tuned the gate, set it to warn or switched it off.
	Overrides []string `json:"overrides,omitempty"`
}

// Finding is one thing that a gate has to say.
type Finding struct {
	// ID comes from the gate, rule and subject, never from a figure.
	ID      string `json:"id"`
	Kind    Kind   `json:"kind"`
	Rule    string `json:"rule"`
	Subject string `json:"subject,omitempty"`
	Table   string `json:"table,omitempty"`
	KPI     string `json:"kpi,omitempty"`
	Message string `json:"message"`
	// Next says what to do about it.
	Next string `json:"next,omitempty"`
	// Magnitude says how bad it is, as a decimal: a move in percent, or a
	// number of rows. An approval that allows a rebase tolerates a little more.
	Magnitude *string `json:"magnitude,omitempty"`
	// Withheld reports that it rests on a withheld figure: Magnitude is rounded away
	// from zero or, if there is none, the message hides its numbers.
	Withheld bool `json:"withheld,omitempty"`
	// Role and Count say who must sign a finding of KindApprove.
	Role  string `json:"role,omitempty"`
	Count int    `json:"count,omitempty"`
	// SignedBy are the people whose approvals count, and CanSign those who still may.
	SignedBy []string `json:"signed_by,omitempty"`
	CanSign  []string `json:"can_sign,omitempty"`
	Waiver   *Waiver  `json:"waiver,omitempty"`
	Sample   *Sample  `json:"sample,omitempty"`
	Chart    *Chart   `json:"chart,omitempty"`
	Place    *Place   `json:"place,omitempty"`
	// SampleOf is Deleted or Changed if the sample holds only such rows, as main has them.
	SampleOf string `json:"sample_of,omitempty"`
	// DeletedSample has only deleted rows, where the sample may mix them with changed ones.
	DeletedSample *Sample `json:"deleted_sample,omitempty"`
}

// Missing counts the signatures that a finding which asks for approval still lacks.
func (f *Finding) Missing() int { return max(max(f.Count, 1)-len(f.SignedBy), 0) }

// Status is the finding's part in the verdict, given its signatures.
func (f *Finding) Status() Status {
	switch {
	case f.Kind == KindWarn, f.Kind == KindDeny && f.Waiver != nil:
		return Warn
	case f.Kind != KindApprove:
		return Blocked
	case f.Missing() > 0:
		return NeedsApproval
	}
	return Pass
}

// Decide sets each gate's status, and the verdict, from the findings.
func Decide(r *Report) {
	r.Verdict = Pass
	for i := range r.Gates {
		g := &r.Gates[i]
		if g.Status == Off && len(g.Findings) == 0 {
			continue
		}
		g.Status = Pass
		for j := range g.Findings {
			g.Status = worse(g.Status, g.Findings[j].Status())
		}
		if g.Status != Warn {
			r.Verdict = worse(r.Verdict, g.Status)
		}
	}
}

func worse(a, b Status) Status { return slices.MinFunc([]Status{a, b}, WorstFirst) }

// WorstFirst orders statuses for sorting.
func WorstFirst(a, b Status) int {
	order := []Status{Blocked, NeedsApproval, Warn, Pass, Off}
	return slices.Index(order, a) - slices.Index(order, b)
}

// FindingID returns the id of the finding that a text identifies. The text should hold no figure.
func FindingID(about string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(about))) }

// Approval is a signed approval or rejection that names this branch.
type Approval struct {
	ID          string    `json:"id"`
	Signer      string    `json:"signer"`
	Rejected    bool      `json:"rejected,omitempty"`
	Reason      string    `json:"reason,omitempty"`
	AllowRebase bool      `json:"allow_rebase,omitempty"`
	Expires     time.Time `json:"expires,omitzero"`
	// Counts reports whether it is valid for this audit; if not, Why says why.
	Counts bool   `json:"counts"`
	Why    string `json:"why,omitempty"`
	// UsedBy is the block that it published, in the audit of a branch that has a BranchState.
	UsedBy int64 `json:"used_by,omitempty"`
}

// Rejections returns the rejections that count against a report.
func Rejections(r *Report) []Approval {
	return slices.DeleteFunc(slices.Clone(r.Approvals), func(a Approval) bool { return !a.Rejected || !a.Counts })
}

// Waiver is a signed, expiring pardon for one finding.
type Waiver struct {
	ID      string    `json:"id"`
	Signer  string    `json:"signer"`
	Reason  string    `json:"reason"`
	Expires time.Time `json:"expires"`
}
