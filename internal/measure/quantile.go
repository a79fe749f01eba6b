package measure

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
)

// A quantile needs the values near its rank, and of the others only how many lie below and above. So its
// tally has, in each group, one row for each value within a window, and one pool at each end. A pool has the
// side -1 or 1, and counts every value up to its own, or from its own. A change is counted into these rows.
// Only if it moves the rank into a pool are the tables read again.
//
// The first run also marks the few values nearest to the rank. As a rule only those need sorting.
const (
	sideColumn = "__wapgate_side"
	nearColumn = "__wapgate_near"
)

// valueWindow says which values a quantile keeps. Tests make it small.
var valueWindow = struct {
	// It reaches share of a group's rows each way, or else the group's part of rows. Up to whole values are all kept.
	share       float64
	rows, whole int
	// near is rows for the values that are marked.
	near int
	// In a table of over twice sample rows, a sample of that many places a wider window first.
	sample int64
}{share: 0.005, rows: 25_000, whole: 1 << 16, near: 4_000, sample: 200_000}

const errOutsideWindow = lostError("its rank has moved past the values that were kept")

// quantile follows an aggregate that picks the value some share of the way through its input.
type quantile struct {
	counted
	name string
	// share is SQL, of the type that it was written in.
	share      string
	resultType string
}

// quantileOf returns the plain quantile that a call computes, or nil.
func quantileOf(call *sql.FunctionCall, in counted, resultType string) *quantile {
	if !partial.HasOrder(in.valueType) || !partial.HasOrder(resultType) {
		return nil
	}
	q := &quantile{counted: in, name: call.Name, share: "0.5", resultType: resultType}
	switch meaning := call.Function().Meaning; {
	case meaning == sql.Median && len(call.Args) == 1:
		return q
	case meaning != sql.Quantile || len(call.Args) != 2:
		return nil
	}
	share, _ := constant(call.Args[1])
	switch {
	case share.Rat == nil || share.Rat.Sign() < 0:
		return nil
	case share.Scale < 0:
		q.share = strconv.FormatFloat(share.Float64(), 'e', -1, 64)
	default:
		q.share = share.Rat.FloatString(share.Scale)
	}
	return q
}

// withoutWithinGroup turns `percentile_cont(0.9) WITHIN GROUP (ORDER BY x)` into `quantile_cont(x, 0.9)`, and likewise for mode.
func withoutWithinGroup(call *sql.FunctionCall) *sql.FunctionCall {
	ofOrder := call.Function().Meaning == sql.Quantile && len(call.Args) == 1 || call.Name == "mode" && len(call.Args) == 0
	if !ofOrder || len(call.OrderBy) != 1 || call.OrderBy[0].Direction == "DESCENDING" {
		return call
	}
	plain := *call
	plain.Args, plain.OrderBy = append([]sql.Expr{call.OrderBy[0].Expr}, call.Args...), nil
	return &plain
}

// compute works the quantile out over any target. DuckDB's own function would hold every value in memory, outside its limit.
func (q *quantile) compute(ctx context.Context, s *Session, query *sharedQuery, t *target) (result partial.Result, err error) {
	err = s.widening(ctx, q.tree(query), func(own string) error {
		rows, err := q.rowsOf(ctx, s, query, t, own, 1)
		if err != nil {
			return err
		}
		var ranked string
		if result, ranked, err = q.ofRows(ctx, s, query, rows, sampledRows(query, t)); err != nil {
			return err
		}
		return s.DB.Drop(ctx, ranked)
	})
	return result, err
}

// sampledRows returns the driver's rows if there are enough to sample, or else 0. A subquery that groups would be computed twice.
func sampledRows(q *sharedQuery, t *target) int64 {
	if q.flow == nil || len(q.flow.Keys) > 0 || t.only != nil {
		return 0
	}
	if side, _ := (relation{q.driver, headView}).resolve(t); side != nil && side.Rows() > 2*valueWindow.sample {
		return side.Rows()
	}
	return 0
}

// ofRows ranks weighted values, and picks from them. The sample moves no figure: if its window misses the rank, all values are ranked.
func (q *quantile) ofRows(ctx context.Context, s *Session, query *sharedQuery, rows string, sampled int64) (partial.Result, string, error) {
	if sampled > 0 {
		// The margin is the window's, and six standard errors. Values that are few need no window.
		margin := fmt.Sprintf("(%g + 3 / sqrt(len(sorted)))", max(valueWindow.share, float64(valueWindow.rows)/float64(sampled)))
		edges := fmt.Sprintf(`SELECT %s FROM (
			SELECT %s FROM (FROM (%s) WHERE random() < %e) GROUP BY ALL) WHERE list_unique(sorted) > least(len(sorted) / 4, %d)`,
			q.grouped(
				fmt.Sprintf("sorted[CAST(greatest(0, len(sorted) * (%s - %s)) AS BIGINT)] AS low", q.share, margin),
				fmt.Sprintf("sorted[CAST(len(sorted) * (%s + %s) AS BIGINT) + 1] AS high", q.share, margin)),
			q.grouped("list_sort(list("+valueColumn+")) AS sorted"), rows, float64(valueWindow.sample)/float64(sampled), valueWindow.whole/2)
		result, ranked, err := q.rank(ctx, s, query, q.pooledPast(rows, edges, ""))
		if !errors.Is(err, errOutsideWindow) {
			return result, ranked, err
		}
	}
	return q.rank(ctx, s, query, q.pool("SELECT *, 0 AS "+sideColumn+" FROM ("+rows+")"))
}

// pooledPast pools the values that lie past their group's edges, low and high. With orEqual "=", it pools those on the edges too.
func (q *quantile) pooledPast(rows, edges, orEqual string) string {
	return q.pool(fmt.Sprintf("SELECT a.*, CASE WHEN %s <%s low THEN -1 WHEN %[1]s >%[2]s high THEN 1 ELSE 0 END AS %s FROM %s",
		valueColumn, orEqual, sideColumn, q.withGroup(rows, edges)))
}

// pool makes a tally's rows of values that have a side and a weight.
func (q *quantile) pool(rows string) string {
	return fmt.Sprintf("SELECT %s, CAST(sum(r.%s) AS BIGINT) AS %[2]s FROM (%s) AS r GROUP BY %s HAVING sum(r.%[2]s) <> 0",
		q.grouped(fmt.Sprintf("CASE WHEN r.%s < 0 THEN max(r.%s) ELSE min(r.%[2]s) END AS %[2]s", sideColumn, valueColumn), sideColumn), weightColumn, rows,
		q.grouped("r."+sideColumn, fmt.Sprintf("CASE WHEN r.%s = 0 THEN r.%s END", sideColumn, valueColumn)))
}

// place is SQL for the quantile's place among a group's values, from 0, as DuckDB works it out. It may lie between two.
func (q *quantile) place() string {
	if q.name == "median" || q.name == "quantile_cont" {
		return "(total - 1) * CAST(" + q.share + " AS DOUBLE)"
	}
	return "greatest(1, total - floor(total - total * " + q.share + ")) - 1"
}

// rank keeps a tally's rows with their running counts, and returns the quantile of each group and the table's name.
func (q *quantile) rank(ctx context.Context, s *Session, query *sharedQuery, rows string) (partial.Result, string, error) {
	statement := func(text string) scan.Statement { return scan.Statement{SQL: text, Secret: query.secret()} }
	group := ""
	if len(q.keys) > 0 {
		group = "PARTITION BY " + q.grouped()
	}
	ranked, err := s.DB.Keep(ctx, statement(fmt.Sprintf(`SELECT *, CAST(%s AS DOUBLE) AS place FROM (SELECT *,
		CAST(sum(%s) OVER (%s ORDER BY %s ROWS UNBOUNDED PRECEDING) AS BIGINT) AS upto, CAST(sum(%[2]s) OVER (%[3]s) AS BIGINT) AS total FROM (%[5]s))`,
		q.place(), weightColumn, group, valueColumn, rows)))
	if err != nil {
		return nil, "", err
	}
	holding := func(place string) string {
		return fmt.Sprintf("SELECT *, place - floor(place) AS fraction FROM %s WHERE upto - %s <= %s AND %[3]s < upto", ranked, weightColumn, place)
	}
	pairs := holding("floor(place)") + " UNION ALL " + holding("ceil(place)")
	var fractions []string
	err = s.DB.Rows(ctx, statement(fmt.Sprintf("SELECT fraction, count(*) FILTER (%s <> 0) FROM (%s) GROUP BY ALL", sideColumn, pairs)), scan.Limit{}, func(row scan.Row) error {
		fraction, _ := row.Float(0)
		fractions = append(fractions, strconv.FormatFloat(fraction, 'e', -1, 64))
		if inPools := row.Int(1); inPools > 0 {
			return errOutsideWindow
		}
		return nil
	})
	if err != nil || len(fractions) == 0 {
		return partial.Result{}, ranked, err
	}
	// DuckDB's own function goes between the two, so that it rounds as it would have.
	between := "min(" + valueColumn + ")"
	switch q.name {
	case "median":
		between = "median(" + valueColumn + ")"
	case "quantile_cont":
		between = fmt.Sprintf("quantile_cont(%s, [%s])[list_position([%[2]s], min(fraction))]", valueColumn, strings.Join(fractions, ", "))
	}
	result, err := q.figures(ctx, s, query, fmt.Sprintf("SELECT %s FROM (%s) GROUP BY %s", q.labelled(plan.Cell(between, q.resultType)), pairs, q.grouped("fraction")))
	return result, ranked, err
}

func (q *quantile) start(ctx context.Context, st *step, side *target) (known, error) {
	return q.startWith(ctx, st, side, q.canKeepAsTheyAre(st), func(empty *tally, rows string) (known, error) {
		result, ranked, err := q.ofRows(ctx, st.Session, st.q, rows, sampledRows(st.q, side))
		if err != nil {
			return known{}, err
		}
		return q.keep(ctx, st, empty, result, ranked)
	})
}

func (q *quantile) advance(ctx context.Context, st *step, from known) (known, error) {
	if from.tally == nil {
		return st.withoutTally(ctx, from)
	}
	change, err := q.change(ctx, st)
	if err != nil || change == "" {
		return from, err
	}
	first, err := st.read(ctx, from.tally.withRuns(from.tally.runs[0]))
	if err != nil {
		return known{}, err
	}
	edges := func(low, high string) string {
		return "SELECT " + q.grouped(low+" AS low", high+" AS high") + " FROM (" + q.fromRun(first) + ") GROUP BY ALL"
	}
	among := func(extreme, rows string) string { return extreme + "(" + valueColumn + ") FILTER (" + rows + ")" }
	pools := edges(among("max", sideColumn+" < 0"), among("min", sideColumn+" > 0"))
	added, err := st.save(ctx, q.toRun("SELECT *, false AS "+nearColumn+" FROM ("+q.pooledPast(change, pools, "=")+")"), q.order())
	if err != nil {
		return known{}, err
	}
	to := known{tally: from.tally.with(added)}
	all, err := st.read(ctx, to.tally)
	if err != nil {
		return known{}, err
	}
	all = "SELECT * EXCLUDE (" + sideColumn + ") FROM (" + q.fromRun(all) + ")"
	if len(to.tally.runs) <= mostRuns {
		to.result, _, err = q.rank(ctx, st.Session, st.q, q.pooledPast(all, edges(among("min", nearColumn), among("max", nearColumn)), ""))
		if !errors.Is(err, errOutsideWindow) {
			return known{to.result, to.tally.ifSmall(st.q.driver.Head.Rows())}, err
		}
	}
	result, ranked, err := q.rank(ctx, st.Session, st.q, q.pooledPast(all, pools, "="))
	if err != nil {
		return known{}, err
	}
	to, err = q.keep(ctx, st, from.tally, result, ranked)
	return known{to.result, to.tally.ifSmall(st.q.driver.Head.Rows())}, err
}

// keep narrows ranked values to the window, and makes that the tally's one run. It drops their table, which may hold every value.
func (q *quantile) keep(ctx context.Context, st *step, t *tally, result partial.Result, ranked string) (known, error) {
	// side says where a value lies, if a group's window reaches so many rows each way.
	side := func(reach string) string {
		return fmt.Sprintf("CASE WHEN %s <> 0 THEN %[1]s WHEN upto < place - 1 - %s THEN -1 WHEN upto - %s > place + 1 + %[2]s THEN 1 ELSE 0 END",
			sideColumn, reach, weightColumn)
	}
	wide := fmt.Sprintf("CASE WHEN all_values <= %d THEN total ELSE total * greatest(%g, %d / all_rows) END", valueWindow.whole, valueWindow.share, valueWindow.rows)
	near := fmt.Sprintf("total * %d / all_rows", valueWindow.near)
	sided := fmt.Sprintf("SELECT * REPLACE (%s AS %s), %s = 0 AS %s FROM %s, (SELECT count(*) AS all_values, sum(%s) AS all_rows FROM %[5]s)",
		side(wide), sideColumn, side(near), nearColumn, ranked, weightColumn)
	window, err := st.save(ctx, q.toRun(fmt.Sprintf("SELECT %s FROM (%s) WHERE %s = 0 UNION ALL SELECT *, false FROM (%s)",
		q.grouped(valueColumn, sideColumn, weightColumn, nearColumn), sided, sideColumn, q.pool("FROM ("+sided+") WHERE "+sideColumn+" <> 0"))), q.order())
	if err != nil {
		return known{}, err
	}
	return known{result, t.withRuns(window)}, st.DB.Drop(ctx, ranked)
}
