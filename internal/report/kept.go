package report

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
)

// Wording says how much of a finding is known to come from no cell. Each includes those before it.
type Wording int

const (
	// Foreign is for a user's gate or check, which can make any of its text out of a cell.
	Foreign Wording = iota
	// NamedRule has a rule whose name a person wrote.
	NamedRule
	// BuiltIn is wapgate's own, so its place and magnitude are no cells either.
	BuiltIn
	// CellFree has a subject and a message of names, counts and its KPI's totals.
	CellFree
)

// Vocabulary tells what a person wrote from what may have been made of a cell.
type Vocabulary struct {
	Wording func(gate string, f *Finding) Wording
	// Roles are those that someone holds.
	Roles []string
	// Blended names the KPIs whose totals are made of many rows. Another's, such as max(salary), may be one row's cell.
	Blended []string
}

// Kept returns a report's kept record: a copy without anything that could hold a person.
func Kept(r *Report, known Vocabulary) *Report {
	if r.Erased {
		return r
	}
	k := &keeping{Vocabulary: known, record: new(Report), removed: map[string]bool{}}
	k.copyKept(reflect.ValueOf(k.record).Elem(), reflect.ValueOf(r).Elem())
	for i, kpi := range k.record.KPIs {
		if !slices.Contains(known.Blended, kpi.Name) {
			k.withholdTotals(&k.record.KPIs[i])
		}
	}
	for _, gate := range k.record.Gates {
		for i := range gate.Findings {
			k.clearFinding(gate.Name, &gate.Findings[i])
		}
	}
	for i, approval := range k.record.Approvals {
		// The block holds the reasons of those that count.
		if !approval.Counts {
			k.record.Approvals[i].Reason = ""
		}
	}
	k.record.Erased, k.record.Removed = true, slices.Sorted(maps.Keys(k.removed))
	return k.record
}

// keeping is one call of Kept.
type keeping struct {
	Vocabulary
	record  *Report
	removed map[string]bool
}

// withholdTotals leaves the percentage, which the block holds too.
func (k *keeping) withholdTotals(kpi *KPI) {
	kpi.Erased, k.removed[PartFigures] = true, true
	kpi.BaselineWithheld = kpi.BaselineWithheld || kpi.Baseline != nil
	kpi.BranchWithheld = kpi.BranchWithheld || kpi.Branch != nil
	kpi.Baseline, kpi.Branch, kpi.Delta = nil, nil, nil
	if kpi.SetAside != nil {
		kpi.SetAside = &Forgone{Withheld: true}
	}
}

func (k *keeping) clearFinding(gate string, f *Finding) {
	wording := k.Wording(gate, f)
	if wording == CellFree && f.KPI != "" && !slices.Contains(k.Blended, f.KPI) {
		wording = BuiltIn
	}
	if !slices.Contains(k.Roles, f.Role) {
		f.Role = ""
	}
	if wording == CellFree {
		return
	}
	if wording < BuiltIn {
		f.Magnitude, f.Place = nil, nil
		if !slices.ContainsFunc(k.record.Tables, func(t Table) bool { return t.Name == f.Table }) {
			f.Table = ""
		}
		if !slices.ContainsFunc(k.record.KPIs, func(kpi KPI) bool { return kpi.Name == f.KPI }) {
			f.KPI = ""
		}
	}
	if wording < NamedRule {
		f.Rule = ""
	}
	if f.Subject != f.KPI && f.Subject != f.Table {
		f.Subject = ""
	}
	// An id is a hash of the subject, so it would confirm a guess. The block has those that were signed.
	if len(f.SignedBy) == 0 && f.Waiver == nil {
		f.ID = ""
	}
	f.Message, f.Next, k.removed[PartMessages] = erasedMessage(f, wording), "", true
}

// erasedMessages stand in for those of the built-in rules about a KPI.
var erasedMessages = map[string]string{
	"max_change":         "moved past its limit.",
	"max_segment_change": "moved past its limit in one segment.",
	"new_segment":        "had a new segment.",
	"period":             "departed from its usual figure in one period.",
	"period_segment":     "departed from its usual figure in one segment of a period.",
	"restatement":        "was restated.",
}

func erasedMessage(f *Finding, wording Wording) string {
	const erased = "The details were erased."
	if gist, ok := erasedMessages[f.Rule]; ok && wording >= BuiltIn {
		return f.KPI + " " + gist + " " + erased
	}
	if about := cmp.Or(f.KPI, f.Table); about != "" {
		return about + " had a finding. " + erased
	}
	return erased
}
