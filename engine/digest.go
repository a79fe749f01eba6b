package engine

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/facts"
	"github.com/wapgate/wapgate/internal/lake"
)

// setDigests names the audit and the change. Both leave out who acts, leases,
// the clock, flags and places, so that every machine arrives at the same ones.
func (e *Engine) setDigests(a *audit, policies string) (err error) {
	var audited, changed []any
	for _, t := range a.change.Tables {
		if t.Changed() {
			changed = append(changed, []any{t.Name, t.UUID, lake.Keys(t.Added), lake.Keys(t.Removed), t.Base.Schema.Fields(), t.Head.Schema.Fields()})
		}
		// A commit to a table that the verdict doesn't rest on voids nothing.
		if t.Changed() || a.read[t.Name] {
			audited = append(audited, []any{t.Name, t.UUID, lake.IDOf(t.Base.Snapshot), lake.IDOf(t.Head.Snapshot), t.NameMapping, t.Base.Schema.Fields(), t.Head.Schema.Fields()})
		}
	}
	rules := []string{a.change.Branch, e.cfg.Digest(), policies}
	if a.report.ChangeDigest, err = digestOf("change", rules, changed); err != nil {
		return err
	}
	a.report.Digest, err = digestOf("audit", rules, audited, measured(a.input))
	return err
}

// measured returns the facts that come from the rows and the schemas.
func measured(in *facts.Input) []any {
	rows := map[string][2]int64{}
	for name, t := range in.Tables {
		if t.Changed {
			rows[name] = [2]int64{t.RowsAdded, t.RowsRemoved}
		}
	}
	checks := slices.Clone(in.Expectations.Checks)
	for i := range checks {
		checks[i].Place, checks[i].Sample = facts.Place{}, nil
		if checks[i].Kind == "fresh" {
			checks[i].Bound = nil
		}
	}
	hitl := facts.HITL{Losses: slices.Clone(in.HITL.Losses)}
	for i := range hitl.Losses {
		hitl.Losses[i].Sample = nil
	}
	// The ratio gate's findings follow from the config and the snapshots, and name places.
	return []any{in.Action, rows, in.KPIs, in.ABAC, hitl, in.Schema, checks}
}

func digestOf(parts ...any) (string, error) {
	h := sha256.New()
	if err := json.NewEncoder(h).Encode(parts); err != nil {
		return "", fmt.Errorf("make the digest: %w", err)
	}
	return fmt.Sprintf("sha256:%x", h.Sum(nil)), nil
}
