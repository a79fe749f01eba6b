package measure

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// aggregation is the one SQL statement that computes several shared queries.
type aggregation struct {
	// inputs are the arguments, filters and keys, each once. The statement's
	// subquery computes them as i0, i1 and so on.
	inputs []sql.Expr
	named  map[string]string
	// steps hold the SQL that two further subqueries compute: from the inputs, and then from the first's.
	steps [2][]string
	// sets are the grouping sets, as names of inputs.
	sets [][]string
	// outputs are the columns of the result, each once.
	outputs []string
}

func (a *aggregation) input(n sql.Expr) string {
	key := sql.Encode(n)
	if a.named[key] == "" {
		a.named[key] = "i" + strconv.Itoa(len(a.inputs))
		a.inputs = append(a.inputs, sql.As(n, a.named[key]))
	}
	return a.named[key]
}

// output returns the number of the result's column that holds some SQL.
func (a *aggregation) output(column string) int {
	if !slices.Contains(a.outputs, column) {
		a.outputs = append(a.outputs, column)
	}
	return slices.Index(a.outputs, column)
}

// argument returns the SQL of an aggregate's argument, which is null on the rows that its filter drops.
func (a *aggregation) argument(agg *aggregate) string {
	if agg.arg == nil && agg.filter == nil {
		return "*"
	}
	arg := "1"
	if agg.arg != nil {
		arg = a.input(agg.arg)
	}
	if agg.filter != nil {
		arg = "CASE WHEN " + a.input(agg.filter) + " THEN " + arg + " END"
	}
	return arg
}

// step returns the name under which a step computes some SQL.
func (a *aggregation) step(step int, column string) string {
	if a.named[column] == "" {
		a.named[column] = fmt.Sprintf("s%d_%d", step, len(a.steps[step]))
		a.steps[step] = append(a.steps[step], column+" AS "+a.named[column])
	}
	return a.named[column]
}

// columns returns the SQL aggregates of an aggregate's state. A float is cut into its pieces once, for all the filters that it is summed under.
func (a *aggregation) columns(agg *aggregate) []string {
	floats, ok := agg.kind.(partial.FloatSum)
	if !ok {
		return agg.kind.Columns(a.argument(agg))
	}
	arg := a.input(agg.arg)
	pieces := floats.Pieces(arg, a.step(0, floats.Fitting(arg)))
	if agg.filter != nil {
		filter := a.input(agg.filter)
		pieces = lists.Map(pieces, func(piece string) string { return "CASE WHEN " + filter + " THEN " + a.step(1, piece) + " END" })
	}
	return floats.Totals(pieces)
}

// layout says in which columns of the result a query's states and labels are.
type layout struct {
	kinds     partial.Kinds
	states    [][]int
	groupings []groupingLayout
}

type groupingLayout struct {
	// set is the number of the grouping set whose rows are the grouping's.
	set    int
	labels []int
}

func (a *aggregation) add(q *sharedQuery) layout {
	l := layout{kinds: q.kinds(), states: make([][]int, len(q.aggregates))}
	for i, agg := range q.aggregates {
		l.states[i] = lists.Map(a.columns(agg), a.output)
	}
	for _, g := range q.groupings {
		var names []string
		for i, key := range g.Keys {
			if g.spelled[i] {
				key = spellingOf(key)
			}
			names = append(names, a.input(key))
		}
		l.groupings = append(l.groupings, a.groupBy(names))
	}
	if len(q.groupings) == 0 {
		// Any set covers all rows, so the query sums those of the first.
		l.groupings = []groupingLayout{{set: 0}}
	}
	return l
}

func (a *aggregation) groupBy(inputs []string) (g groupingLayout) {
	g.labels = lists.Map(inputs, func(name string) int { return a.output("CAST(" + name + " AS VARCHAR)") })
	set := slices.Compact(slices.Sorted(slices.Values(inputs)))
	if g.set = a.numberOf(set); g.set < 0 {
		g.set, a.sets = len(a.sets), append(a.sets, set)
	}
	return g
}

// setFinder adds the outputs that tell which grouping set a row of the result belongs to, and returns their reader.
func (a *aggregation) setFinder() func(scan.Row) int {
	keys := slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.sets...))))
	leftOut := lists.Map(keys, func(key string) int { return a.output("GROUPING(" + key + ")") })
	return func(row scan.Row) int {
		var set []string
		for i, key := range keys {
			if row.Value(leftOut[i]).Int() == 0 {
				set = append(set, key)
			}
		}
		return a.numberOf(set)
	}
}

func (a *aggregation) numberOf(set []string) int {
	return slices.IndexFunc(a.sets, func(other []string) bool { return slices.Equal(set, other) })
}

func (a *aggregation) sql(inner, unit string) string {
	sets := lists.Map(a.sets, func(set []string) string { return "(" + strings.Join(append([]string{unit}, set...), ", ") + ")" })
	for _, columns := range a.steps {
		if len(columns) > 0 {
			inner = "SELECT *, " + strings.Join(columns, ", ") + " FROM (" + inner + ")"
		}
	}
	return "SELECT " + strings.Join(a.outputs, ", ") + " FROM (" + inner + ") GROUP BY GROUPING SETS (" + strings.Join(sets, ", ") + ")"
}

// computePartials computes queries that share a FROM clause, and returns each one's partial
// for each of units. With no units, it returns one partial for each, over all rows of t.
func (s *Session) computePartials(ctx context.Context, queries []*sharedQuery, t *target, units []lake.Unit) (results [][]partial.Result, err error) {
	a := &aggregation{named: map[string]string{}}
	var unit sql.Expr = sql.Cast(sql.Text("0"), "BIGINT")
	if units != nil {
		unit = sql.Column(scan.UnitColumn)
	}
	unitName := a.input(unit)
	layouts := lists.Map(queries, a.add)
	if len(a.sets) == 0 {
		a.sets = [][]string{nil}
	}
	unitColumn, setOf := a.output(unitName), a.setFinder()
	tree := inOrder(queries[0].from.Selecting(a.inputs...))
	definitions, secret, err := s.define(ctx, queries[0], tree, t, units)
	if err != nil {
		return nil, err
	}
	err = s.widening(ctx, tree, func(inner string) error {
		results = make([][]partial.Result, len(queries))
		for i := range results {
			for range max(len(units), 1) {
				results[i] = append(results[i], partial.Result{})
			}
		}
		statement := scan.Statement{SQL: with(queries[0].relations, definitions, a.sql(inner, unitName)), Secret: secret}
		return s.runGrouped(ctx, groupedQuery{queries, definitions, statement, units}, func(row scan.Row) error {
			at, set := row.Value(unitColumn).Int(), setOf(row)
			for i, l := range layouts {
				l.record(results[i][at], row, set)
			}
			return nil
		})
	})
	return results, err
}

// record adds a row of the result, which belongs to the given set, to a query's partial.
func (l layout) record(into partial.Result, row scan.Row, set int) {
	for number, g := range l.groupings {
		if g.set != set {
			continue
		}
		states := make([]partial.State, len(l.kinds))
		for i, kind := range l.kinds {
			states[i] = kind.FromCells(lists.Map(l.states[i], row.Value))
		}
		key := groupKey(number, lists.Map(g.labels, row.Value))
		if earlier, ok := into[key]; ok {
			states = l.kinds.MergeGroups(earlier, states)
		}
		into[key] = states
	}
}

// groupKey is partial.Key for labels that are cells.
func groupKey(grouping int, cells []plan.Value) string {
	return partial.Key(grouping, lists.Map(cells, func(cell plan.Value) *string { return cell.Text }))
}

// define returns the raw rows of each of a query's relations, cut down to units for its driver.
func (s *Session) define(ctx context.Context, q *sharedQuery, tree sql.Query, t *target, units []lake.Unit) (definitions []string, secret bool, err error) {
	for _, r := range q.relations {
		columns := columnsRead(r.table, tree)
		secret = secret || r.table.secret(columns)
		var definition string
		if units != nil && q.drives(r) {
			definition, err = s.DB.Relation(ctx, r.table.Source(), units, columns)
		} else {
			definition, err = s.rows(ctx, r, t, columns, nil)
			definition = pick(definition, columns, unmasked)
		}
		if err != nil {
			return nil, false, fmt.Errorf("%s: %w", r.table.Name, err)
		}
		definitions = append(definitions, definition)
	}
	return definitions, secret, nil
}

// partialOf computes a query's partial over all of a target's rows.
func (s *Session) partialOf(ctx context.Context, q *sharedQuery, t *target) (partial.Result, error) {
	results, err := s.computePartials(ctx, []*sharedQuery{q}, t, nil)
	if err != nil {
		return nil, err
	}
	return results[0][0], nil
}

// computeMerged is partialOf with an error that names its cause.
func (s *Session) computeMerged(ctx context.Context, q *sharedQuery, t *target) (partial.Result, error) {
	result, err := s.partialOf(ctx, q, t)
	if err != nil {
		return nil, s.blame(ctx, err, []*sharedQuery{q}, t, nil)
	}
	return result, nil
}
