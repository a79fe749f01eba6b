package evaluators

import (
	"context"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/policy/facts"
)

// Culprits measures the checks on rows that bear on the change. It returns them in the facts' order, and
// for each what finds the added rows that fail it. Its figures are no audit's, and so in no sealed baseline.
// Therefore it judges only the added rows, unless it takes the whole table to tell whether those block.
func Culprits(ctx context.Context, req Request) (checks []*facts.Check, culprits []plan.Culprits, _ error) {
	s, err := newSubject(ctx, req)
	if err != nil {
		return nil, nil, err
	}
	var planned []*check
	for _, t := range s.tables {
		all, err := checksOf(s, t)
		if err != nil {
			return nil, nil, err
		}
		for _, c := range all {
			if !c.rule.JudgesRows() {
				continue
			}
			at, added := len(planned), c.ofAddedRows()
			planned = append(planned, added)
			if err := added.plan(ctx); err != nil {
				return nil, nil, err
			}
			s.thenTry(func() error {
				if added.Failing == 0 || c.Scope != "table" || c.rule.Mostly == nil {
					return nil
				}
				planned[at] = c
				return c.plan(ctx)
			})
		}
	}
	if err := s.runRounds(ctx); err != nil {
		return nil, nil, err
	}
	for _, c := range planned {
		if c.due {
			checks, culprits = append(checks, c.Check), append(culprits, c.culprits)
		}
	}
	return checks, culprits, nil
}

// addedWhere asks for the added rows that meet a condition, whatever the check's scope.
func (c *check) addedWhere(fails string, near []plan.Near) plan.Query {
	return c.rawRows(c.table.relation("added")+" WHERE "+fails, near)
}

func (c *check) rawRows(from string, near []plan.Near) plan.Query {
	return plan.Query{Name: c.label, Raw: true, Near: near, SQL: "SELECT * FROM " + from}
}
