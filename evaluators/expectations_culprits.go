package evaluators

import (
	"context"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/policy/facts"
)

// Culprits measures the expectations alone, as Gather does. It returns those that
// bear on the change, in the facts' order, and for each what finds the added rows that fail it.
func Culprits(ctx context.Context, req Request) ([]*facts.Check, []plan.Culprits, error) {
	s, err := newSubject(ctx, req)
	if err != nil {
		return nil, nil, err
	}
	due, err := planChecks(ctx, s)
	for err == nil && len(s.waiting) > 0 {
		err = s.runRound(ctx)
	}
	checks, culprits := make([]*facts.Check, len(due)), make([]plan.Culprits, len(due))
	for i, c := range due {
		checks[i], culprits[i] = c.Check, c.culprits
	}
	return checks, culprits, err
}

// addedWhere asks for the added rows that meet a condition, whatever the check's scope.
func (c *check) addedWhere(fails string, near []plan.Near) plan.Query {
	return c.rawRows(c.table.relation("added")+" WHERE "+fails, near)
}

func (c *check) rawRows(from string, near []plan.Near) plan.Query {
	return plan.Query{Name: c.label, Raw: true, Near: near, SQL: "SELECT * FROM " + from}
}
