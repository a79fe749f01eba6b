package measure

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// A rollup of over manyRows must have under one row in leastFold of the driver's, or it isn't made.
const (
	manyRows  = 1_000_000
	leastFold = 8
)

// start returns a side's tally and, if that gives it without reading every row again, its result.
func (r *rollup) start(ctx context.Context, side *target) (k known, err error) {
	if k.tally, err = r.tallyOf(ctx, side); k.tally == nil || r.needsRows {
		return k, err
	}
	table := "(" + k.tally.runs[0].file.Query() + ")"
	if usual, err := r.allUsual(ctx, table); err != nil || !usual {
		return k, err
	}
	joined, err := r.join(ctx, table, side.view)
	if err != nil {
		return k, err
	}
	// That makes each sum of no values null.
	k.result, err = r.q.replace(partial.Result{}, nil, joined)
	return k, err
}

// tallyOf returns nil if a side's tally would be too large.
func (r *rollup) tallyOf(ctx context.Context, side *target) (*tally, error) {
	whole, _ := r.driverRelation().resolve(side)
	rows, err := r.rows(ctx, r.driverRelation(), side, r.reads, nil)
	if err != nil {
		return nil, err
	}
	if whole.Rows() > manyRows {
		// An estimate costs far less than the groups do.
		keys, err := r.DB.Keep(ctx, r.statement(fmt.Sprintf("SELECT approx_count_distinct(hash(%s)) AS n FROM (%s)", strings.Join(r.keySQL, ", "), rows)))
		if err != nil {
			return nil, err
		}
		if n, err := r.count(ctx, fmt.Sprintf("%s WHERE n < %d", keys, whole.Rows()/leastFold)); err != nil || n == 0 {
			return nil, err
		}
	}
	t, err := r.newTally(ctx, side)
	if err != nil {
		return nil, err
	}
	all, err := r.save(ctx, r.fold(rows, 1), r.order())
	if err != nil {
		return nil, err
	}
	return t.withRuns(all).ifSmall(whole.Rows()), nil
}

// advance adds the driver's change to the tally.
func (r *rollup) advance(ctx context.Context, t *tally) (*tally, error) {
	driver := r.q.driver
	var folded []string
	for _, half := range r.signedChanges(ctx, driver) {
		rows, err := half.rows(r.reads)
		if err != nil {
			return nil, err
		}
		folded = append(folded, r.fold(rows, half.sign))
	}
	change := strings.Join(folded, " UNION ALL ")
	switch len(folded) {
	case 0:
		return t, nil
	case 2:
		change = r.sum(change)
	}
	added, err := r.save(ctx, change, r.order())
	if err != nil {
		return nil, err
	}
	t, err = r.extend(ctx, t, added, r)
	return t.ifSmall(driver.Head.Rows()), err
}

// rejoin returns the result of joining the driver's base to the other tables' heads. It
// returns from's own, and false, if the files that hold the joined keys are less to read.
func (r *rollup) rejoin(ctx context.Context, from known, joined []keySet) (_ partial.Result, done bool, _ error) {
	// Its joins read the other tables whole.
	if slices.ContainsFunc(r.q.relations, r.outweighsDriver) {
		return from.result, false, nil
	}
	units, err := r.unchangedUnits(ctx, joined)
	if size := from.tally.size(); err != nil || len(units) == 0 || size > smallTally && bytesOf(units) < size {
		return from.result, false, err
	}
	// A parent that was set aside has its key in the load's own files, so every such load would read its table whole.
	outweighsUnits := func(other relation) bool {
		return other.table != r.q.driver && other.table.Head.Rows() > lake.Rows(units)
	}
	if r.supposing && slices.ContainsFunc(r.q.relations, outweighsUnits) {
		return from.result, false, nil
	}
	rows, err := r.read(ctx, from.tally)
	if err == nil {
		rows, err = r.holdingAny(ctx, rows, joined)
	}
	if err != nil {
		return nil, false, err
	}
	reached, err := r.DB.Keep(ctx, r.statement(fmt.Sprintf("FROM (%s) WHERE %s > 0", r.sum(rows), weightColumn)))
	if err != nil {
		return nil, false, err
	}
	if usual, err := r.allUsual(ctx, reached); err != nil || !usual {
		return from.result, false, err
	}
	before, err := r.join(ctx, reached, baseView)
	if err != nil {
		return nil, false, err
	}
	after, err := r.join(ctx, reached, headView)
	if err != nil {
		return nil, false, err
	}
	result, err := r.q.replace(from.result, before, after)
	return result, true, err
}

// allUsual reports whether a table of the tally's rows has all its floats in its sums.
func (r *rollup) allUsual(ctx context.Context, table string) (bool, error) {
	var marks []string
	for _, s := range r.sums {
		if s.unusual() {
			marks = append(marks, s.name+" > 0")
		}
	}
	if marks == nil {
		return true, nil
	}
	n, err := r.count(ctx, table+" WHERE "+strings.Join(marks, " OR "))
	return n == 0, err
}

// join computes the step's query over a table of the tally's rows, one for each key, and a side of the other tables.
func (r *rollup) join(ctx context.Context, table string, side view) (partial.Result, error) {
	rows := func([]iceberg.NestedField) (string, error) { return r.unfold(table), nil }
	sums, err := r.partialOf(ctx, r.query, &target{view: side, only: map[*Table]someRows{r.query.driver: rows}})
	return r.asOwn(sums), err
}

// fold selects the tally's rows for some of the driver's, with each sum negated if sign is negative.
func (r *rollup) fold(rows string, sign int) string {
	var list []string
	for i, key := range r.keySQL {
		list = append(list, key+" AS "+sql.Ident(r.keyNames[i]))
	}
	for _, s := range r.sums {
		value := "coalesce(" + s.sql + ", 0)"
		if s.unusual() {
			value = s.sql + " IS NOT NULL"
		} else if sign < 0 {
			value = "-" + value
		}
		list = append(list, s.stored(value))
	}
	return "SELECT " + strings.Join(list, ", ") + " FROM (" + rows + ") GROUP BY ALL"
}

func (r *rollup) order() string {
	return strings.Join(lists.Map(r.keyNames, func(name string) string { return sql.Ident(name) }), ", ")
}

// sum adds up the tally's rows of each key, and leaves out those that come to nothing.
func (r *rollup) sum(rows string) string {
	list := []string{r.order()}
	var some []string
	for _, s := range r.sums {
		list, some = append(list, s.stored("sum("+s.name+")")), append(some, s.name+" <> 0")
	}
	return fmt.Sprintf("FROM (SELECT %s FROM (%s) GROUP BY ALL) WHERE %s", strings.Join(list, ", "), rows, strings.Join(some, " OR "))
}

// unfold selects the rows that the rollup's query reads. If an aggregate needs every row,
// each key is repeated as often as it occurs, and only its first row has the sums.
func (r *rollup) unfold(table string) string {
	if !r.needsRows {
		return "FROM " + table
	}
	once := lists.Map(r.sums, func(s rolledSum) string {
		return fmt.Sprintf("CASE WHEN %s = 0 THEN %s END AS %[2]s", scan.UnitColumn, s.name)
	})
	return fmt.Sprintf("SELECT * REPLACE (%s) FROM (SELECT *, unnest(range(%s)) AS %s FROM %s)", strings.Join(once, ", "), weightColumn, scan.UnitColumn, table)
}

// asOwn turns a result of the rollup's query into one of the step's.
func (r *rollup) asOwn(result partial.Result) partial.Result {
	own := partial.Result{}
	for key, states := range result {
		for i, agg := range r.q.aggregates {
			if r.columns[i] == nil {
				own[key] = append(own[key], states[r.asItIs[i]])
				continue
			}
			cells := lists.Map(r.columns[i], func(at int) plan.Value { return partial.Sum{}.Value(states[at]) })
			own[key] = append(own[key], agg.kind.FromCells(cells))
		}
	}
	return own
}

// rolledSum is a column of a rollup: one of those that a kind makes of an argument.
type rolledSum struct{ name, sql, sqlType string }

// unusual reports that the column lists the floats which can't be summed. The tally only marks the keys that ever had one.
func (s rolledSum) unusual() bool { return s.sqlType == "VARCHAR" }

func (s rolledSum) stored(value string) string {
	sqlType := fmt.Sprintf("DECIMAL(38,%d)", plan.ScaleOf(s.sqlType))
	if slices.Contains([]string{"BIGINT", "VARCHAR"}, s.sqlType) {
		sqlType = "BIGINT"
	}
	return "CAST(" + value + " AS " + sqlType + ") AS " + s.name
}
