package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/report"
)

// Gate is a gate's result, with its worst findings first.
type Gate struct {
	report.Gate
	Findings []Finding
	// More counts the findings that are left out.
	More int
}

// Finding is a finding, with the sentences that go with it.
type Finding struct {
	report.Finding
	// Reference names it as `waive` and the config know it.
	Reference string
	// Chart takes the place of the embedded one. It is nil if there is none to draw.
	Chart *Chart
	// PlainMessage and PlainStep are the message and the next step for a reader who has buttons, and no command line.
	PlainMessage, PlainStep Text
	Remedy
}

// Remedy is where a finding stands, and what would clear it.
type Remedy struct {
	State report.Status
	// NextStep is what to do about it, unless signatures or a waiver have settled it.
	NextStep string
	// Signatures says who has cleared it, and who still can.
	Signatures string
}

// Quorum is the signatures of one role. The finding that lacks the most of them speaks for all.
type Quorum struct {
	Role            string
	Count, Missing  int
	Signed, CanSign []string
}

func (v *Report) addGate(g report.Gate, depth Depth) {
	gate := Gate{Gate: g}
	for _, f := range g.Findings {
		finding := FindingOf(f)
		v.plainWords(g.Name, &finding)
		gate.Findings = append(gate.Findings, finding)
		if f.Kind == report.KindApprove {
			v.addQuorum(f)
		}
	}
	slices.SortStableFunc(gate.Findings, func(a, b Finding) int { return report.WorstFirst(a.State, b.State) })
	if depth == Brief && len(gate.Findings) > many {
		gate.Findings, gate.More = gate.Findings[:many], len(gate.Findings)-many
	}
	if depth == Brief {
		keepFewCharts(gate.Findings)
	}
	v.Gates = append(v.Gates, gate)
}

func keepFewCharts(findings []Finding) {
	charts := 0
	for i, f := range findings {
		if f.Chart != nil {
			charts++
		}
		if charts > fewCharts {
			findings[i].Chart = nil
		}
	}
}

func (v *Report) addQuorum(f report.Finding) {
	q := Quorum{Role: f.Role, Count: max(f.Count, 1), Signed: f.SignedBy, CanSign: f.CanSign, Missing: f.Missing()}
	i := slices.IndexFunc(v.Quorums, func(other Quorum) bool { return other.Role == f.Role })
	switch {
	case i < 0:
		v.Quorums = append(v.Quorums, q)
	case cmp.Or(q.Missing-v.Quorums[i].Missing, q.Count-v.Quorums[i].Count) > 0:
		v.Quorums[i] = q
	}
}

// FindingOf words one finding.
func FindingOf(f report.Finding) Finding {
	if f.Sample != nil && f.DeletedSample != nil {
		f.Sample, f.SampleOf = f.DeletedSample, report.Deleted
	}
	remedy := Remedy{State: f.Status(), Signatures: signatures(f)}
	if remedy.State != report.Pass && f.Waiver == nil {
		remedy.NextStep = f.Next
	}
	parts := slices.DeleteFunc([]string{f.Rule, f.ID}, func(s string) bool { return s == "" })
	if f.Place != nil {
		parts = append(parts, fmt.Sprintf("%s:%d", f.Place.File, f.Place.Line))
	}
	return Finding{Finding: f, Reference: strings.Join(parts, " · "), Chart: chartOf(f.Chart), Remedy: remedy}
}

func signatures(f report.Finding) string {
	if w := f.Waiver; w != nil {
		return fmt.Sprintf("Waived by %s until %s: %s", w.Signer, Moment(w.Expires), w.Reason)
	}
	if f.Kind != report.KindApprove {
		return ""
	}
	text := fmt.Sprintf("%d of %d %s signatures", len(f.SignedBy), max(f.Count, 1), f.Role)
	if len(f.SignedBy) > 0 {
		text += ": signed by " + Series(f.SignedBy)
	}
	if len(f.CanSign) > 0 && f.Status() != report.Pass {
		text += "; " + Series(f.CanSign) + " can sign"
	}
	return text + "."
}

// ByRemedy groups the findings that share a remedy, so that it is given once.
func (g Gate) ByRemedy() (groups [][]Finding) {
	for _, f := range g.Findings {
		i := slices.IndexFunc(groups, func(group []Finding) bool { return group[0].Remedy == f.Remedy })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], f)
	}
	return groups
}
