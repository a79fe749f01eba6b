package engine

import (
	"context"
	"slices"

	"github.com/wapgate/wapgate/internal/config/rulebook"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// codeRules lists the gates that are Rego or Go. Of a check in Go, only the query can be known.
func (e *Engine) codeRules() ([]rulebook.Rule, error) {
	gates, err := e.policies()
	if err != nil {
		return nil, err
	}
	rules, err := gates.Rules()
	for _, check := range e.opts.Checks {
		rules = append(rules, rulebook.Query(check.Name(), "rows", check.Query()))
	}
	return rules, err
}

// compareDefinitions sets the config against what the ledger last sealed, and returns what the gates may know of that.
// reads has each KPI's governed tables. Today's config says nothing of a past change.
func (e *Engine) compareDefinitions(ctx context.Context, a *audit, reads map[string][]string, past bool) (found facts.Definitions, _ error) {
	if e.cfg.Definitions != nil {
		found.Approvers = []facts.Approvers{facts.Approvers(*e.cfg.Definitions.Approvers)}
	}
	if past {
		return found, nil
	}
	code, err := e.codeRules()
	if err != nil {
		return found, err
	}
	// A branch that changes nothing still shows what its publish would report. But it seals nothing, so nobody signs.
	tables := changed(a.change)
	seals := len(tables) > 0
	if !seals {
		tables = slices.DeleteFunc(slices.Clone(a.change.Tables), func(t *lake.TableChange) bool { return !t.HasBranch && a.change.Branch != "main" })
	}
	names := lists.Map(tables, func(t *lake.TableChange) string { return t.Name })
	if a.definitions, err = e.state.Ledger.CompareRules(ctx, rulebook.Of(e.cfg, reads, code), names); err != nil || !seals {
		return found, err
	}
	found.Changes = a.definitions.Changes
	for _, sealed := range a.definitions.Approvers {
		if who := facts.Approvers(sealed); !slices.Contains(found.Approvers, who) {
			found.Approvers = append(found.Approvers, who)
		}
	}
	return found, nil
}
