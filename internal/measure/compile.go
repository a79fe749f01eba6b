package measure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/panics"
)

// compiledMeasure is a measure as formulas over the aggregates of at most two queries.
// Its fields are in the order in which compile fills them in.
type compiledMeasure struct {
	plan.Measure
	number int
	binding
	// from is the bound query, with no select list.
	from       *sql.SelectQuery
	by, values []sql.Expr
	// formulas are the values, with each aggregate replaced by a reference to one of calls.
	formulas, calls      []sql.Expr
	keyTypes, valueTypes []string
	// resultTypes and argTypes hold the type of each call and of its first argument.
	resultTypes, argTypes []string
	// secondArgTypes is argTypes for the statistics of pairs.
	secondArgTypes []string
	// usesNow is readsClockOfRows, once the calls are final.
	usesNow bool
	// part tells apart the queries of one FROM clause that has too many measures for one.
	part int
	// merged computes the aggregates that merge, and unmerged those that don't.
	merged   *sharedQuery
	unmerged []*sharedQuery
	grouping int
	// operands say where each of the calls is computed.
	operands   []operand
	base, head []*target
	// labels map each spelling of a key, if it has several, to the one that is shown.
	labels []map[string]string
}

// operand is what a formula takes from the rows: one aggregate, or for an average a sum over a count.
type operand struct {
	query     *sharedQuery
	aggregate int
	divisor   int // -1 if there is none
	// spread, if set, is worked out from aggregates of its own instead.
	spread *spread
}

// operandName is what a formula calls the result of one of the calls.
func operandName(call int) string { return "part:" + strconv.Itoa(call) }

// compile turns measures into queries.
func (e *execution) compile(ctx context.Context, measures []plan.PendingMeasure) ([]*compiledMeasure, error) {
	trees := make([]*sql.SelectQuery, len(measures))
	err := panics.Each(len(measures), parallelParts, func(i int) (err error) {
		if trees[i], err = measures[i].Parse(ctx, e.DB); err != nil {
			return fmt.Errorf("%s: %w", measures[i].Name, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	compiled := make([]*compiledMeasure, len(measures))
	for i, m := range measures {
		if compiled[i], err = e.bindMeasure(ctx, m.Measure, trees[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", m.Name, err)
		}
		compiled[i].number = i
	}
	if err := e.findTypes(ctx, compiled); err != nil {
		return nil, err
	}
	divide(compiled)
	for _, c := range compiled {
		e.assign(c)
		if err := c.aim(); err != nil {
			return nil, fmt.Errorf("%s: %w", c.Name, err)
		}
	}
	for _, q := range e.order {
		e.chooseFollower(q)
	}
	return compiled, nil
}

func (e *execution) bindMeasure(ctx context.Context, m plan.Measure, tree *sql.SelectQuery) (*compiledMeasure, error) {
	b, err := e.bind(ctx, tree.GroupedBy(), false)
	if err != nil {
		return nil, err
	}
	bound := b.tree.(*sql.SelectQuery)
	c := &compiledMeasure{Measure: m, binding: b, from: bound.Selecting(), by: bound.List[:len(m.By)], values: bound.List[len(m.By):]}
	for _, value := range c.values {
		formula, err := split(value, &c.calls)
		if err != nil {
			return nil, err
		}
		c.formulas = append(c.formulas, formula)
	}
	return c, nil
}

// assign puts each of a measure's aggregates in a query.
func (e *execution) assign(c *compiledMeasure) {
	if c.aggregatesCollatedText() {
		c.leaveWhole()
	}
	c.usesNow = c.readsClockOfRows()
	c.merged = e.mergedQuery(c)
	c.grouping = c.merged.addGrouping(c)
	for i, call := range c.calls {
		o := operand{query: c.merged, divisor: -1}
		if s := c.spreadOf(i); s != nil && e.Cluster == nil { // A cluster reads whole tables anyway.
			o = s.addTo(c.merged, c.Name)
		} else if value, divisor := mergeableAggregates(call, c.argTypes[i]); value != nil {
			o.aggregate = c.merged.addAggregate(value, c.Name)
			if divisor != nil {
				o.divisor = c.merged.addAggregate(divisor, c.Name)
			}
		} else {
			q, whole := e.unmergedQuery(c, i)
			o.query, o.aggregate = q, q.addAggregate(whole, c.Name)
		}
		c.operands = append(c.operands, o)
	}
}

// readsClockOfRows reports that the clock is read of rows, and not only by the formulas.
func (c *compiledMeasure) readsClockOfRows() bool {
	return readsClock(c.from.Selecting(slices.Concat(c.by, c.calls)...))
}

// aggregatesCollatedText reports whether an aggregate may give text that has a
// collation, as min does. Its order, and what a formula makes of it, only DuckDB knows.
func (c *compiledMeasure) aggregatesCollatedText() bool {
	return slices.ContainsFunc(c.resultTypes, func(sqlType string) bool { return strings.Contains(sqlType, "VARCHAR") }) &&
		sql.Contains(sql.Is[*sql.Collate], sql.Select(c.calls...), c.from.From)
}

// leaveWhole makes each value one operand, for DuckDB to compute as it is written.
func (c *compiledMeasure) leaveWhole() {
	c.calls, c.resultTypes, c.argTypes = c.values, c.valueTypes, make([]string, len(c.values))
	for i := range c.formulas {
		c.formulas[i] = sql.Column(operandName(i))
	}
}

// split lifts the aggregates out of a value. If what is left still needs the
// rows, as a subquery or a window does, the whole value is one operand.
func split(value sql.Expr, calls *[]sql.Expr) (sql.Expr, error) {
	lift := func(n sql.Expr) sql.Expr {
		*calls = append(*calls, n)
		return sql.Column(operandName(len(*calls) - 1))
	}
	needsRows, aggregates := false, false
	sql.Walk(value, func(n sql.Node) bool {
		aggregates = aggregates || sql.IsAggregate(n)
		needsRows = needsRows || sql.ReadsOtherRows(n)
		return !sql.IsAggregate(n)
	})
	switch {
	case needsRows:
		return lift(value), nil
	case !aggregates:
		return nil, errors.New("the SQL has no aggregate; it must give one figure for many rows, as sum(...) or count(*) does")
	}
	return sql.Rewrite(value, func(n sql.Node) sql.Node {
		if call := sql.AsAggregate(n); call != nil {
			return lift(withoutWithinGroup(call))
		}
		return nil
	}), nil
}

// inOrder sorts the input of aggregates whose result depends on its order, so
// that threads can't move it: by rounding, or by the tie that they pick. DuckDB
// leaves the sort out of an exact sum.
func inOrder[N sql.Node](tree N) N {
	return sql.Rewrite(tree, func(n sql.Node) sql.Node {
		call := sql.AsAggregate(n)
		if call == nil || !call.Function().OrderSensitive || len(call.OrderBy) > 0 {
			return nil
		}
		sorted := *call
		sorted.Args = nil
		for _, arg := range call.Args {
			arg = inOrder(arg)
			sorted.Args = append(sorted.Args, arg)
			if !sql.Is[*sql.Constant](arg) && !sql.Is[*sql.Star](arg) {
				sorted.OrderBy = append(sorted.OrderBy, sql.OrderOf(arg))
			}
		}
		return &sorted
	})
}

// aim says over which rows the measure's queries are wanted.
func (c *compiledMeasure) aim() error {
	queries := append([]*sharedQuery{c.merged}, c.unmerged...)
	if c.Rows == plan.Sides || c.Rows == plan.Base || c.Rows == plan.Head {
		for _, q := range queries {
			if c.Rows != plan.Head {
				c.base = append(c.base, q.want(target{view: baseView}))
			}
			if c.Rows != plan.Base {
				c.head = append(c.head, q.want(target{view: headView}))
			}
		}
		return nil
	}
	if c.Table == "" {
		return errors.New("a measure of changed rows needs a table")
	}
	t := c.relations[0].table
	rows := t.addedRows()
	switch c.Rows {
	case plan.Removed, plan.Lost:
		rows = t.removedRows()
	case plan.Committed:
		at := slices.IndexFunc(t.Commits, func(commit lake.Commit) bool { return commit.Snapshot == c.Commit })
		if at < 0 {
			return fmt.Errorf("snapshot %d is not a commit of the branch", c.Commit)
		}
		rows = rowSet{t.Commits[at].Added, t.Commits[at].Removed}
	}
	var lenient view
	if t.MayHaveAlikeRows() {
		lenient = map[plan.Rows]view{plan.Gained: gainedView, plan.Lost: lostView}[c.Rows]
	}
	for _, q := range queries {
		c.head = append(c.head, q.want(target{view: addedView, rows: rows, table: t, lenient: lenient}))
	}
	return nil
}
