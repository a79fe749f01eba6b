package measure

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/sql"
)

// distinct follows count(DISTINCT x). Only a value whose count changes can move it, so each of those is looked
// up in the base: in the tally, or in the files whose bounds could hold it, whichever is less to read.
type distinct struct{ counted }

func (d *distinct) start(ctx context.Context, st *step, side *target) (known, error) {
	return d.startWith(ctx, st, side, d.canKeep(st), func(t *tally, rows string) (k known, err error) {
		all, err := st.save(ctx, d.kept(st, t, d.sum(rows)), d.order())
		if err != nil {
			return k, err
		}
		k.tally = t.withRuns(all)
		k.result, err = d.figures(ctx, st.Session, st.q, "SELECT "+d.labelled("count(*)")+" FROM ("+all.file.Query()+") GROUP BY ALL")
		return k, err
	})
}

// canKeep reports whether a tally could hold the values, with no restricted cell among them.
func (d *distinct) canKeep(st *step) bool {
	// A key that comes out of a subquery may be made of any column that goes in.
	keys := sql.Select(d.keys...)
	if len(d.keys) > 0 && !st.q.flow.Plain {
		keys = st.q.from.Selecting(d.keys...)
	}
	hashable := !st.q.readsRestricted(keys) && !strings.HasPrefix(d.valueType, "STRUCT")
	return d.fitsTally() && (!st.ix.secret || hashable)
}

// kept converts values to what a tally holds. Those of a query that reads a restricted column are hashed with the tally's secret.
// At 128 bits, no two of them will ever share a hash.
func (d *distinct) kept(st *step, t *tally, rows string) string {
	if !st.ix.secret {
		return d.toRun(rows)
	}
	value := valueColumn
	if plan.IsFloat(d.valueType) {
		value = fmt.Sprintf("CASE WHEN isnan(%s) THEN 'nan' WHEN %[1]s = 0 THEN 0 ELSE %[1]s END", value)
	}
	return replacingValue(rows, fmt.Sprintf("unhex(left(sha256(%s || CAST(%s AS VARCHAR)), 32))", sql.Literal(t.secret), value))
}

func (d *distinct) advance(ctx context.Context, st *step, from known) (known, error) {
	if from.tally == nil && st.q.flow.GroupedBy(d.keys) != nil {
		return st.withoutTally(ctx, from)
	}
	rows, err := d.change(ctx, st)
	if err != nil || rows == "" {
		return from, err
	}
	var to known
	var added *run
	change := d.sum(rows)
	if from.tally != nil {
		if added, err = st.save(ctx, d.kept(st, from.tally, change), d.order()); err != nil {
			return known{}, err
		}
		if to.tally, err = st.extend(ctx, from.tally, added, d); err != nil {
			return known{}, err
		}
		to.tally = to.tally.ifSmall(st.q.driver.Head.Rows())
	}
	if added != nil && !st.ix.secret {
		change = d.fromRun(added.file.Query())
	}
	base, inFiles, err := d.lookInFiles(ctx, st, from.tally, change)
	if err == nil && !inFiles {
		change = added.file.Query()
		base, err = st.read(ctx, from.tally)
	}
	if err != nil {
		return known{}, err
	}
	moves, err := d.figures(ctx, st.Session, st.q, d.moves(base, change))
	to.result = st.q.kinds().Merge(from.result, moves)
	maps.DeleteFunc(to.result, func(_ string, group []partial.State) bool { return partial.Count{}.Value(group[0]).Int() == 0 })
	return to, err
}

// lookInFiles selects the base's values from those files that could hold one of a change's, unless the tally is less to read.
func (d *distinct) lookInFiles(ctx context.Context, st *step, t *tally, change string) (base string, ok bool, err error) {
	own := st.q.flow.Own(d.value)
	_, isColumn := plainColumn(st.q.driver, own)
	// A group that is cut short gives other values, unless it is cut by the value itself.
	isColumn = isColumn && (len(st.q.flow.Keys) == 0 || slices.ContainsFunc(st.q.flow.Keys, func(key sql.Expr) bool { return sql.Same(key, own) }))
	if t != nil && (t.size() <= smallTally || !isColumn) {
		return "", false, nil
	}
	var keys keySet
	if isColumn {
		keys = keySet{of: []sql.Expr{own}, table: fmt.Sprintf("(SELECT %s AS %s FROM (%s))", valueColumn, keyName(0), change)}
	}
	units, err := st.unitsHolding(ctx, st.driverRelation(), baseView, keys)
	if err != nil {
		return "", false, err
	}
	if len(units) == 0 {
		return "FROM (" + change + ") WHERE false", true, nil
	}
	if t != nil && bytesOf(units) > t.size() {
		return "", false, nil
	}
	st.noteIfMost(units, "its values are not kept, and those that changed may be in most files")
	base, err = d.rows(ctx, st, st.drivenBy(ctx, baseView, st.rowsOfUnits(ctx, st.q.driver, units)), 1)
	return base, true, err
}

// moves selects each group's labels, and by how much a change to the base's values moves its count.
func (d *distinct) moves(base, change string) string {
	// A run's bounds don't cover NaN, and DuckDB skips by them only for a plain equality.
	sameValue := "a." + valueColumn + equality(plan.IsFloat(d.valueType) || strings.HasPrefix(d.valueType, "STRUCT")) + "b." + valueColumn
	columns := d.grouped(valueColumn)
	counts := fmt.Sprintf(`SELECT %s, sum(was) AS was, sum(gain) AS gain FROM (
		SELECT %[1]s, %[2]s AS was, 0 AS gain FROM (%[3]s) AS a SEMI JOIN (%[4]s) AS b ON %[5]s AND %[6]s
		UNION ALL SELECT %[1]s, 0, %[2]s FROM (%[4]s)) GROUP BY ALL`, columns, weightColumn, base, change, sameValue, d.sameGroup())
	return "SELECT " + d.labelled("sum(CAST(was + gain > 0 AS INTEGER) - CAST(was > 0 AS INTEGER))") + " FROM (" + counts + ") GROUP BY ALL"
}
