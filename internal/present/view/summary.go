package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
)

// Outcome is the State, or Rejected if a person's rejection is what blocks the branch.
func (v *Report) Outcome() report.Status {
	if len(v.Rejections) > 0 {
		return Rejected
	}
	return v.State
}

func rejectionsOf(r *report.Report) []report.Approval {
	if r.Verdict != report.Blocked {
		return nil
	}
	return report.Rejections(r)
}

func (v *Report) rejecters() (names []string) {
	for _, a := range v.Rejections {
		names = append(names, a.Signer)
	}
	return sortedSet(names)
}

// WhoMustSign is the Signers' sentence if signatures are all that the branch lacks, and else empty.
func (v *Report) WhoMustSign() string {
	if v.State != report.NeedsApproval {
		return ""
	}
	return v.Signers.Sentence()
}

// Lift says what can lift the rejections, or is empty if there are none.
func (v *Report) Lift() string {
	names := v.rejecters()
	switch len(names) {
	case 0:
		return ""
	case 1:
		return "It can't be published unless " + names[0] + " approves after all, or the branch or its rules change."
	}
	return "It can't be published unless " + Series(names) + " each approve after all, or the branch or its rules change."
}

// Reasons are the findings that hold or block the branch.
func (v *Report) Reasons() []Finding {
	if v.Verdict == report.Pass {
		return nil
	}
	return v.FindingsAt(v.Verdict)
}

// FindingsAt lists the findings that have a status, but for rejections. The first few tell the
// most: the gates take turns, and of one rule's findings the largest comes first.
func (v *Report) FindingsAt(status report.Status) []Finding {
	var turns [][]Finding
	for _, g := range v.Gates {
		holding := slices.DeleteFunc(slices.Clone(g.Findings), func(f Finding) bool { return f.State != status || f.IsRejection() })
		slices.SortStableFunc(holding, func(a, b Finding) int {
			return cmp.Or(cmp.Compare(a.Rule, b.Rule), amount(b.Magnitude).Abs().Cmp(amount(a.Magnitude).Abs()))
		})
		for turn, f := range holding {
			if turn == len(turns) {
				turns = append(turns, nil)
			}
			turns[turn] = append(turns[turn], f)
		}
	}
	return slices.Concat(turns...)
}

// Why says in one line why the branch is held, blocked or rejected. It is empty for a pass.
func (v *Report) Why() string {
	if len(v.Rejections) > 0 {
		return Rejection(v.Rejections[0])
	}
	reasons := v.Reasons()
	if len(reasons) == 0 {
		return ""
	}
	why, _, _ := strings.Cut(reasons[0].PlainMessage.String(), "\n")
	if more := len(reasons) - 1; more > 0 {
		why += " (And " + format.Plural(int64(more), "more reason") + ".)"
	}
	return why
}

// WhyNotPublished explains the report of a publish that sealed no block.
func WhyNotPublished(r *report.Report) string {
	if rejections := report.Rejections(r); len(rejections) > 0 {
		return rejections[0].Signer + " has rejected this change: “" + rejections[0].Reason + "”"
	}
	switch r.Verdict {
	case report.Blocked:
		return "The branch was checked once more, and a gate now blocks it."
	case report.NeedsApproval:
		return "The branch was checked once more, and now needs approval. When main moves, an approval holds " +
			"only if it was given with “Still holds if main moves”, and only while no finding is new or more than a tenth larger."
	}
	return "The branch holds nothing that main lacks."
}

// Rejection says who rejected a change, and why.
func Rejection(a report.Approval) string {
	if a.Reason == "" {
		return "Rejected by " + a.Signer + "."
	}
	return fmt.Sprintf("Rejected by %s: “%s”", a.Signer, a.Reason)
}

// LargestMove is the total of the KPI that moves by the largest percentage, or nil if none moves.
// A move that has no percentage, as from zero, comes first if it is past its limit and else last.
func (v *Report) LargestMove() *Row {
	var moved []Row
	for _, k := range v.KPIs {
		if k.Moved() {
			moved = append(moved, k.Row)
		}
	}
	if len(moved) == 0 {
		return nil
	}
	unbounded := func(r Row) int {
		if r.Move.DeltaPct == nil && r.Past() {
			return 1
		}
		return 0
	}
	return new(slices.MaxFunc(moved, func(a, b Row) int {
		return cmp.Or(unbounded(a)-unbounded(b), amount(a.Move.DeltaPct).Abs().Cmp(amount(b.Move.DeltaPct).Abs()))
	}))
}
