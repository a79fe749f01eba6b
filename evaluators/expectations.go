package evaluators

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/kpi"
)

func init() { registry["expectations"] = gatherChecks }

// check is one expectation under way.
type check struct {
	*facts.Check
	rule config.Expectation
	// detail is what the check's name has in brackets.
	detail  string
	subject *subject
	table   *table
	label   string
	// due reports that it bears on this change.
	due bool
	// twins and orphans say which rows could fail a check on keys.
	twins   *plan.Twins
	orphans *plan.Orphans
	// culprits, for a check on rows, finds the added ones that fail.
	culprits plan.Culprits
}

// errLost marks a check whose column the change takes away.
type errLost struct{ column string }

func (e errLost) Error() string { return "column " + e.column + " is gone" }

// gatherChecks measures the checks of each table's `expect` list. Row checks
// share the pass that the KPIs make, so fifty cost no more reads than one.
func gatherChecks(ctx context.Context, s *subject, in *facts.Input) error {
	for _, t := range s.tables {
		checks, err := checksOf(s, t)
		if err != nil {
			return err
		}
		for _, c := range checks {
			if err := c.plan(ctx); err != nil {
				return err
			}
			if c.due {
				in.Expectations.Checks = append(in.Expectations.Checks, c.Check)
			}
		}
	}
	return nil
}

// plan asks for what the check needs, and makes it due if it bears on the change.
func (c *check) plan(ctx context.Context) error {
	err := kinds[c.Kind].plan(c, ctx)
	if lost, ok := errors.AsType[errLost](err); ok {
		c.Missing, c.due = lost.column, true
	} else if err != nil {
		return fmt.Errorf("%s: %w", c.label, err)
	}
	return nil
}

// checksOf returns a table's checks, sorted: the order in the file must change neither the cache's keys nor the digest.
func checksOf(s *subject, t *table) ([]*check, error) {
	var checks []*check
	for _, x := range t.rules.Expect {
		kind, known := kinds[x.Kind()]
		if !known {
			return nil, fmt.Errorf("%s: nothing measures a check of the kind %q", x.Place, x.Kind())
		}
		for _, detail := range kind.details(x) {
			checks = append(checks, newCheck(s, t, x, detail))
		}
	}
	// One check may have tiers, such as a warning and a limit.
	order := func(c *check) []string {
		return []string{c.Name, c.rule.Severity, c.rule.Scope, string(*cmp.Or(c.rule.Mostly, new(config.Percent)))}
	}
	slices.SortFunc(checks, func(a, b *check) int { return slices.Compare(order(a), order(b)) })
	return checks, nil
}

func newCheck(s *subject, t *table, x config.Expectation, detail string) *check {
	allowed := new(big.Rat)
	if x.Mostly != nil {
		mostly, _ := new(big.Rat).SetString(string(*x.Mostly))
		allowed.Sub(big.NewRat(100, 1), mostly)
	}
	fact := &facts.Check{
		Table: t.Name, Kind: x.Kind(), Name: x.Kind() + "(" + detail + ")", Severity: cmp.Or(x.Severity, "deny"), Scope: cmp.Or(x.Scope, "added"),
		FailingPct: "0", AllowedPct: *kpi.Number(plan.Value{Rat: allowed}), Place: facts.Place(x.Place),
	}
	return &check{Check: fact, rule: x, detail: detail, subject: s, table: t, label: fmt.Sprintf("the check %s on %s (%s)", fact.Name, t.Name, x.Place)}
}

// column returns SQL for a column that a check names.
func (c *check) column(t *table, name string) (string, error) {
	if t.lost(name) {
		return "", errLost{t.Name + "." + name}
	}
	return t.column(name)
}

// judged names the rows that the check judges, for a query.
func (c *check) judged() string {
	if c.Scope == "table" {
		return c.table.relation("")
	}
	return c.table.relation("added")
}

// then makes the check due, with the step that fills in its fact once the sheet has run.
func (c *check) then(finish func()) {
	c.due = true
	c.subject.then(finish)
}

// setCounts fills in the fact of a check on rows, and asks for a sample of those that fail.
func (c *check) setCounts(rows, failing int64, failingRows plan.Query) {
	c.Rows, c.Failing, c.FailingPct = rows, failing, percentOf(failing, rows)
	if failing > 0 {
		failingRows.Name = c.label
		sample := askSample(&c.subject.sheet, c.Table, failingRows)
		c.then(func() { c.Sample = sample.Sample() })
	}
}

// planRows measures a check on single rows, given the SQL condition of a row that fails.
func (c *check) planRows(ctx context.Context, fails string) error {
	s := c.subject
	// Only counts come out, so the condition may read restricted columns.
	m := plan.Measure{Name: c.label, Table: c.Table, Rows: plan.Added, Values: []string{allRows, rowsWhere(fails)}}
	if c.Scope == "table" {
		m.Rows = plan.Head
	}
	usage, broken, err := s.breaks(ctx, m)
	if err != nil {
		return err
	}
	for _, used := range usage.Columns {
		if t, err := s.table(ctx, used.Table); err == nil && broken && t.lost(used.Name) {
			return errLost{used.String()}
		}
	}
	count, err := sql.ParseExpr(ctx, s.parser, rowsWhere(fails)) // The parser has this tree already.
	if err != nil {
		return err
	}
	c.culprits.Rows = c.addedWhere(fails, nil)
	readsAChange := slices.ContainsFunc(s.tables, func(t *table) bool { return t.Changed() && slices.Contains(usage.Tables, t.Name) })
	switch due := c.table.Changed() || c.Scope == "table" && readsAChange; {
	case due && hasSubquery(count):
		c.askFailing(fails, c.judged(), nil)
	case due:
		counted, failingRows := askCounts(&s.sheet, m), plan.Query{SQL: "SELECT * FROM " + c.judged() + " WHERE " + fails}
		c.then(func() { c.setCounts(counted.of(allRows), counted.of(rowsWhere(fails)), failingRows) })
	case broken || len(usage.Unknown) > 0:
		// DuckDB names the unknown column. A sound check stays off the sheet, or the
		// digest would rest on a table that the branch has nothing to do with.
		m.Rows = plan.Added
		s.sheet.Measure(m)
	}
	return nil
}
