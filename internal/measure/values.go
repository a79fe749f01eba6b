package measure

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

const valueColumn = "__wapgate_value"

// counted is the input of an aggregate that needs only to know how often each value occurs in each group.
type counted struct {
	keys          []sql.Expr
	value, filter sql.Expr
	// keyTypes and valueType are DuckDB's.
	keyTypes  []string
	valueType string
}

// followerByValues returns the follower of one of a measure's calls, or nil if counts of values don't determine it.
func (c *compiledMeasure) followerByValues(call int) follower {
	called := sql.AsAggregate(c.calls[call])
	if called == nil || firstArgument(called) == nil || len(called.OrderBy) > 0 || sql.Contains(sql.ReadsOtherRows, called) {
		return nil
	}
	in := counted{keys: c.by, keyTypes: c.keyTypes, value: called.Args[0], filter: called.Filter, valueType: c.argTypes[call]}
	// A table can't hold a struct whose fields have no names.
	if row, ok := in.value.(*sql.FunctionCall); ok && row.Name == "row" {
		in.value = sql.Call("struct_pack", asKeys(row.Args)...)
	}
	switch f := called.Function(); {
	case called.Distinct && f.Meaning == sql.Count && f.Merges:
		return &distinct{in}
	case called.Distinct:
		return nil
	case called.Name == "mode" && partial.HasOrder(in.valueType):
		return &mode{in}
	}
	if q := quantileOf(called, in, c.resultTypes[call]); q != nil {
		return q
	}
	return nil
}

// fitsTally reports whether the counts can be kept.
func (c *counted) fitsTally() bool {
	return fitsTally(c.valueType) && !slices.ContainsFunc(c.keyTypes, func(sqlType string) bool { return !fitsParquet(sqlType) })
}

// canKeepAsTheyAre reports whether a tally may hold the values themselves.
func (c *counted) canKeepAsTheyAre(st *step) bool { return !st.ix.secret && c.fitsTally() }

// grouped lists the columns of the keys, and then others.
func (c *counted) grouped(others ...string) string {
	return strings.Join(append(keyNames(len(c.keys)), others...), ", ")
}

// labelled lists the keys as text, and then others.
func (c *counted) labelled(others ...string) string {
	labels := lists.Map(keyNames(len(c.keys)), func(key string) string { return "CAST(" + key + " AS VARCHAR)" })
	return strings.Join(append(labels, others...), ", ")
}

// withGroup joins rows, as a, to the row of their group among some others, as b. A group may have none.
func (c *counted) withGroup(rows, groups string) string {
	if len(c.keys) == 0 {
		return "(" + rows + ") AS a, (SELECT any_value(COLUMNS(*)) FROM (" + groups + ")) AS b"
	}
	return "(" + rows + ") AS a LEFT JOIN (" + groups + ") AS b ON " + c.sameGroup()
}

// sameGroup is the condition that the rows a and b have the same keys.
func (c *counted) sameGroup() string {
	same := lists.Map(keyNames(len(c.keys)), func(key string) string { return "a." + key + equality(true) + "b." + key })
	return strings.Join(append(same, "true"), " AND ")
}

// tree selects the keys and the value, which is null where the filter drops a row.
func (c *counted) tree(q *sharedQuery) *sql.SelectQuery {
	value := c.value
	if c.filter != nil {
		value = when(c.filter, value)
	}
	return inOrder(q.from.Selecting(append(asKeys(c.keys), sql.As(value, valueColumn))...))
}

// rowsOf selects each of a target's values with its keys and a weight. The query's own SQL is given as tree prints it.
func (c *counted) rowsOf(ctx context.Context, s *Session, q *sharedQuery, t *target, own string, weight int) (string, error) {
	definitions, _, err := s.define(ctx, q, c.tree(q), t, nil)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("SELECT *, CAST(%d AS BIGINT) AS %s FROM (%s) WHERE %s IS NOT NULL", weight, weightColumn, with(q.relations, definitions, own), valueColumn), nil
}

// rows is rowsOf for SQL that isn't widened: a tally keeps its types.
func (c *counted) rows(ctx context.Context, st *step, t *target, weight int) (string, error) {
	own, err := st.DB.PrintQuery(ctx, c.tree(st.q))
	if err != nil {
		return "", err
	}
	return c.rowsOf(ctx, st.Session, st.q, t, own, weight)
}

// change selects the values that a step adds and, with a negative weight, those that it removes. It is "" for none.
func (c *counted) change(ctx context.Context, st *step) (string, error) {
	reached, err := st.reach(ctx, st.q.flow)
	if err != nil {
		return "", err
	}
	var halves []string
	for _, half := range []struct {
		weight int
		rows   *target
	}{{1, reached.after}, {-1, reached.before}} {
		if half.rows == nil {
			continue
		}
		rows, err := c.rows(ctx, st, half.rows, half.weight)
		if err != nil {
			return "", err
		}
		halves = append(halves, rows)
	}
	return strings.Join(halves, " UNION ALL "), nil
}

// sum adds up the weights of each value, and leaves out those that come to nothing.
func (c *counted) sum(rows string) string {
	return fmt.Sprintf("SELECT %s, CAST(sum(r.%s) AS BIGINT) AS %[2]s FROM (%s) AS r GROUP BY ALL HAVING sum(r.%[2]s) <> 0", c.grouped(valueColumn), weightColumn, rows)
}

func (c *counted) order() string { return c.grouped(valueColumn) }

// replacingValue selects rows with other SQL in the place of their value.
func replacingValue(rows, value string) string {
	if value == valueColumn {
		return rows
	}
	return fmt.Sprintf("SELECT * REPLACE (%s AS %s) FROM (%s)", value, valueColumn, rows)
}

// toRun and fromRun convert values for a run, and back.
func (c *counted) toRun(rows string) string {
	return replacingValue(rows, forParquet(valueColumn, c.valueType))
}

func (c *counted) fromRun(rows string) string {
	if forParquet(valueColumn, c.valueType) == valueColumn {
		return rows
	}
	return replacingValue(rows, "CAST("+valueColumn+" AS "+c.valueType+")")
}

// figures runs SQL that selects each group's labels and then its figure.
func (c *counted) figures(ctx context.Context, s *Session, q *sharedQuery, query string) (partial.Result, error) {
	result := partial.Result{}
	return result, s.DB.Rows(ctx, scan.Statement{SQL: query, Secret: q.secret()}, scan.Limit{}, func(row scan.Row) error {
		cells := row.Values()
		result[groupKey(0, cells[:len(c.keys)])] = []partial.State{q.aggregates[0].kind.FromCells(cells[len(c.keys):])}
		return nil
	})
}

// startWith starts a result from the tally that build makes of a side's values. If they may not
// be kept, or can't be tallied, as when their arithmetic overflows, it starts without one.
func (c *counted) startWith(ctx context.Context, st *step, side *target, keep bool, build func(empty *tally, rows string) (known, error)) (known, error) {
	if !keep {
		return regrouper{}.start(ctx, st, side)
	}
	var values string
	empty, err := st.newTally(ctx, side)
	if err == nil {
		values, err = c.rows(ctx, st, side, 1)
	}
	if err == nil {
		var k known
		if k, err = build(empty, values); err == nil {
			rows, _ := st.driverRelation().resolve(side)
			return known{k.result, k.tally.ifSmall(rows.Rows())}, nil
		}
	}
	if err := st.unlessFatal(ctx, err); err != nil {
		return known{}, err
	}
	return regrouper{}.start(ctx, st, side)
}

// withoutTally follows what has no tally, if its groups allow that.
func (st *step) withoutTally(ctx context.Context, from known) (known, error) {
	switch {
	case st.q.flow.GroupedBy(st.q.keys()) != nil:
		return regrouper{}.advance(ctx, st, from)
	case st.ix.secret:
		return known{}, lostError("the values of a restricted column are not kept")
	}
	return known{}, lostError("its values are too many to keep, or of a type that isn't kept")
}
