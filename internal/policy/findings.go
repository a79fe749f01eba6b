package policy

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report"
)

// tally gathers one gate's findings from all its runs, as the config tunes them.
type tally struct {
	tuning   config.Gate
	in       *facts.Input
	findings []*finding
	byEntry  map[string]*finding
}

func newTally(tuning config.Gate, in *facts.Input) *tally {
	return &tally{tuning: tuning, in: in, byEntry: map[string]*finding{}}
}

// add takes the entries of a run with params. added marks a user's additions to a built-in gate.
func (t *tally) add(entries []Entry, params map[string]any, added bool) error {
	for _, e := range entries {
		f, err := e.read()
		if err != nil {
			err = fmt.Errorf("an entry of %s has the wrong shape: %w", e.Kind, err)
			if e.Place != nil {
				err = fmt.Errorf("%s:%d: %w", e.Place.File, e.Place.Line, err)
			}
			return err
		}
		f.added = added
		mode := modeOf(t.tuning, tablesOf(&f.Finding, t.in), params)
		if mode == config.ModeOff {
			continue
		}
		key := fmt.Sprint(e.Kind, added, asJSON(e.Value))
		if t.byEntry[key] == nil {
			t.byEntry[key] = &f
			t.findings = append(t.findings, &f)
		}
		if mode == config.ModeEnforce {
			t.byEntry[key].enforced = true
		}
	}
	return nil
}

// signPattern and digitsPattern make up a number in a message.
const signPattern, digitsPattern = `[-+−]?`, `\d[\d,]*(\.\d+)?(e[-+]?\d+)?`

var figures = regexp.MustCompile(signPattern + `\b` + digitsPattern)

// baseID hashes what a finding is about. An entry with neither rule nor subject
// is known by the wording of its message, without the figures.
func (f *finding) baseID(gate string) string {
	wording := ""
	if !f.named {
		wording = figures.ReplaceAllString(f.Message, "#")
	}
	// A user's addition is kept apart, so that it can't take or shift a built-in finding's id.
	return report.FindingID(fmt.Sprintf("%q %q %q %q %q %q %t", gate, f.Rule, f.Subject, f.Table, f.KPI, wording, f.added))
}

// withoutChart returns the finding as text to sort by. The order gives ids, which a chart must not bear on.
func (f *finding) withoutChart() string {
	rest := f.Finding
	rest.Chart = nil
	return asJSON(rest)
}

// settle lowers the findings that are set to warn, sorts all, worst first, and gives each its own id.
// Findings about the same thing get -2, -3 and so on: a signature for one must
// not answer the others, nor one that appears later.
func settle(gate string, findings []*finding) []report.Finding {
	for _, f := range findings {
		if !f.enforced {
			f.Kind, f.Role, f.Count = report.KindWarn, "", 0
		}
	}
	rank := func(f *finding) int { return slices.Index(setNames(), string(f.Kind)) }
	slices.SortStableFunc(findings, func(a, b *finding) int {
		if order := cmp.Or(
			rank(a)-rank(b), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Table, b.Table), cmp.Compare(a.KPI, b.KPI),
			cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Role, b.Role), cmp.Compare(a.Message, b.Message),
		); order != 0 {
			return order
		}
		return cmp.Compare(a.withoutChart(), b.withoutChart())
	})
	out := make([]report.Finding, len(findings))
	seen := map[string]int{}
	for i, f := range findings {
		f.ID = f.baseID(gate)
		seen[f.ID]++
		if seen[f.ID] > 1 {
			f.ID = fmt.Sprintf("%s-%d", f.ID, seen[f.ID])
		}
		out[i] = f.Finding
	}
	return out
}
