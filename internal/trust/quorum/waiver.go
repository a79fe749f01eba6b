package quorum

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report"
)

// MayWaive says why a signer can't waive the finding with an id, or "" if they can.
func (rules Rules) MayWaive(r *report.Report, id string, signer Signer) string {
	if len(signer) == 0 {
		return ErrForeign.Error()
	}
	var found bool
	var denies []string
	for _, gate := range r.Gates {
		for i := range gate.Findings {
			f := &gate.Findings[i]
			if f.ID == id {
				found = true
				if why := rules.mayWaive(r, gate.Name, f, signer); why != "" {
					return why
				}
			} else if f.Kind == report.KindDeny {
				denies = append(denies, fmt.Sprintf("%s (%s/%s)", f.ID, gate.Name, f.Rule))
			}
		}
	}
	switch author := rules.Roster.authorOf(signer[0], r.Authors); {
	case !found && len(denies) == 0:
		return fmt.Sprintf("the audit has no finding %s, and nothing blocks it", id)
	case !found:
		return fmt.Sprintf("the audit has no finding %s; it is blocked by %s", id, strings.Join(denies, ", "))
	case author != "":
		return fmt.Sprintf("%s is an author of the branch, and an author's signature never counts", author)
	}
	return ""
}

func (rules Rules) mayWaive(r *report.Report, gate string, f *report.Finding, signer Signer) string {
	instead := facts.Entry(gate).Unwaivable
	switch {
	case f.Kind == report.KindApprove:
		return fmt.Sprintf("finding %s needs an approval, which can't be waived: use `wapgate approve`", f.ID)
	case f.Kind != report.KindDeny:
		return fmt.Sprintf("finding %s is a warning, and blocks nothing", f.ID)
	case instead != "":
		return fmt.Sprintf("a finding of the %s gate can't be waived: %s", gate, instead)
	case Added(f):
		return fmt.Sprintf("finding %s is about approvals, which can't be waived. %s", f.ID, f.Next)
	case signer.Holding(OnCall) != "":
		return ""
	}
	tables := tablesOf(r, f)
	if len(tables) == 0 {
		return fmt.Sprintf("finding %s concerns no table, so only the role %s can waive it", f.ID, OnCall)
	}
	for _, table := range tables {
		if owner := rules.Owner(table); owner == "" {
			return fmt.Sprintf("%s has no `owner`, and %s doesn't hold the role %s", table, signer.Name(), OnCall)
		} else if signer.Holding(owner) == "" {
			return fmt.Sprintf("%s holds neither the role %s, which owns %s, nor %s", signer.Name(), owner, table, OnCall)
		}
	}
	return ""
}

// tablesOf returns the tables whose owner a finding concerns: its own, else its
// KPI's, else all that the branch changes.
func tablesOf(r *report.Report, f *report.Finding) []string {
	if f.Table != "" {
		return []string{f.Table}
	}
	if i := slices.IndexFunc(r.KPIs, func(k report.KPI) bool { return k.Name == f.KPI }); i >= 0 {
		return r.KPIs[i].Tables
	}
	var changed []string
	for _, table := range r.Tables {
		if table.Changed {
			changed = append(changed, table.Name)
		}
	}
	return changed
}

// waive applies a waiver. It holds for the change that was signed, also on a
// newer main, while its finding has not grown past the default tolerance.
func (rules Rules) waive(r *report.Report, s *Signed) {
	waiver := s.Bundle.Waiver
	if len(waiver.Findings) == 0 {
		return
	}
	id := waiver.Findings[0].ID
	now := WithID(standing(r), id)
	if len(now) == 0 {
		return
	}
	why := rules.lapsed(r, s, waiver.Audit)
	if why == "" {
		why = rules.MayWaive(r, id, s.Signer)
	}
	if why == "" && waiver.Digest != r.Digest {
		if grown := drift(rules.waivedFindings(s, now), now, DefaultTolerance); grown != "" {
			why = rules.whyAuditDiffers(s) + ", and " + grown
		}
	}
	if why != "" {
		warn(r, fmt.Sprintf("waiver %s of finding %s doesn't count: %s", s.ID, id, why))
		return
	}
	for _, f := range findings(r) {
		if f.ID == id && (f.Waiver == nil || f.Waiver.Expires.Before(s.Bundle.Expires)) {
			f.Waiver = &report.Waiver{ID: s.ID, Signer: s.Signer.Name(), Reason: s.Bundle.Reason, Expires: s.Bundle.Expires}
		}
	}
}
