package evaluators

import (
	"context"

	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/plan"
)

// inheriting spares a check on keys with `scope: table` its scan. If main passed it, then
// the head does too, unless the change fails it. Only then are all rows judged.
func inheriting(planKeys func(*check, context.Context) error) func(*check, context.Context) error {
	return func(c *check, ctx context.Context) error {
		s := c.subject
		if c.Scope != "table" || s.Session.Cluster != nil {
			return planKeys(c, ctx)
		}
		tables := []string{c.Table}
		if r := c.rule.References; r != nil {
			tables = append(tables, r.Table)
		}
		passes, err := s.Session.Claim(ctx, c.Name, tables...)
		if err != nil {
			return err
		}
		if !passes.HeldOnMain(ctx) {
			return c.judgeAll(ctx, planKeys, passes)
		}
		ofChange := c.ofAddedRows()
		if err := planKeys(ofChange, ctx); err != nil {
			return err
		}
		c.due = ofChange.due || c.table.Changed()
		rows := c.askRows()
		s.thenTry(func() error {
			if ofChange.Failing > 0 {
				return c.judgeAll(ctx, planKeys, passes)
			}
			c.Rows = rows.of(allRows)
			passes.HoldsOnHead(ctx)
			return nil
		})
		return nil
	}
}

// ofAddedRows returns a copy of the check that judges only the added rows.
func (c *check) ofAddedRows() *check {
	narrowed, fact := *c, *c.Check
	narrowed.Check, fact.Scope = &fact, "added"
	return &narrowed
}

func (c *check) judgeAll(ctx context.Context, planKeys func(*check, context.Context) error, passes *measure.Claim) error {
	if err := planKeys(c, ctx); err != nil || !c.due {
		return err
	}
	c.askRows() // The next audit finds the count warm.
	c.then(func() {
		if c.Failing == 0 {
			passes.HoldsOnHead(ctx)
		}
	})
	return nil
}

// askRows counts the head's rows, if the check is due.
func (c *check) askRows() *counts {
	if !c.due {
		return nil
	}
	return askCounts(&c.subject.sheet, plan.Measure{Name: c.label, Table: c.Table, Rows: plan.Head, Values: []string{allRows}})
}
