package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/facts"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/units"
)

// tally gathers one gate's findings from all its runs, as the config tunes them.
type tally struct {
	tuning   config.Gate
	in       *facts.Input
	findings []finding
	enforced []bool
	index    map[string]int
}

// add takes the entries of a run with params. added marks a user's additions to a built-in gate.
func (t *tally) add(entries []Entry, params map[string]any, added bool) error {
	for _, e := range entries {
		f, err := e.read()
		if err != nil && e.Place != nil {
			return fmt.Errorf("%s:%d: an entry of %s has the wrong shape: %w", e.Place.File, e.Place.Line, e.Kind, err)
		} else if err != nil {
			return fmt.Errorf("an entry of %s has the wrong shape: %w", e.Kind, err)
		}
		f.added = added
		mode := modeOf(t.tuning, tablesOf(&f.Finding, t.in), params)
		if mode == config.ModeOff {
			continue
		}
		key := fmt.Sprint(e.Kind, added, asJSON(e.Value))
		i, seen := t.index[key]
		if !seen {
			i = len(t.findings)
			t.index[key] = i
			t.findings, t.enforced = append(t.findings, f), append(t.enforced, false)
		}
		t.enforced[i] = t.enforced[i] || mode == config.ModeEnforce
	}
	return nil
}

func (t *tally) noteLeases(leases map[string]bool) {
	for _, f := range t.findings {
		if f.lease != "" {
			leases[f.lease] = true
		}
	}
}

// settle lowers the findings that are set to warn, and blocks on approvals that
// nobody could give. That is a deny beside the approval and not in its place,
// so that waiving it leaves the approval still owed.
func (t *tally) settle(people map[string]config.Person) []finding {
	var all []finding
	most := map[string]finding{}
	var roles []string
	for i, f := range t.findings {
		if !t.enforced[i] {
			f.Kind, f.Role, f.Count = report.KindWarn, "", 0
		}
		all = append(all, f)
		if f.Count > most[f.Role].Count {
			most[f.Role], roles = f, append(roles, f.Role)
		}
	}
	slices.Sort(roles)
	for _, role := range slices.Compact(roles) {
		need, have := most[role].Count, holders(people, role)
		if have < need {
			all = append(all, finding{named: true, Finding: report.Finding{
				Kind: report.KindDeny, Rule: "unmeetable_approval", Subject: role, Place: most[role].Place,
				Message: fmt.Sprintf("This approval can never be met: it takes %s with the role %s, and the config has %d.",
					units.Plural(int64(need), "signer"), role, have),
				Next: fmt.Sprintf("Under `people`, give the role %s to enough people, each with a key of their own.", role),
			}})
		}
	}
	return all
}

// holders counts by key, as approvals do.
func holders(people map[string]config.Person, role string) int {
	keys := map[string]bool{}
	for name, p := range people {
		if slices.Contains(p.Roles, role) {
			keys[cmp.Or(string(p.PublicKey), p.Key, p.Identity+p.Issuer, name)] = true
		}
	}
	return len(keys)
}
