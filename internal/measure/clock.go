package measure

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
)

// clockAlias marks the constant that stands for now(). No SQL can give an alias to what it casts.
const clockAlias = "wapgate:now"

// clockAt returns what now() is bound to.
func clockAt(now time.Time) *sql.CastExpr {
	return sql.Cast(sql.As(sql.Text(now.UTC().Format(time.RFC3339Nano)), clockAlias), "TIMESTAMP WITH TIME ZONE")
}

func isClock(n sql.Node) bool {
	cast, ok := n.(*sql.CastExpr)
	return ok && cast.Arg.Base().Alias == clockAlias
}

func readsClock(trees ...sql.Node) bool { return sql.Contains(isClock, trees...) }

// stopClock rewrites a tree so that it is the same at any time.
func stopClock(n sql.Node) sql.Node {
	if isClock(n) {
		return clockAt(time.Time{})
	}
	return nil
}

// shapeAtAnyTime takes the time out of the shape of a query whose keys say what it means.
func (s *Session) shapeAtAnyTime(shape keyFields) keyFields {
	return keyFields{"at_any_time": json.RawMessage(bytes.ReplaceAll(encode(shape), treeJSON(clockAt(s.Now).Arg), []byte("null")))}
}

// clockedQuery is a query of base and head, and the measures with the clock that it serves.
type clockedQuery struct {
	*sharedQuery
	measures []*compiledMeasure
	// fills reports that it may leave out groups in which its aggregates take no row.
	fills bool
}

// runByTheClock is run, with each query that reads the clock cut down to what the time bears on.
func (e *execution) runByTheClock(ctx context.Context, measures []*compiledMeasure) error {
	var clocked []*clockedQuery
	for _, q := range e.order {
		if !q.volatile || slices.ContainsFunc(q.targets, func(t *target) bool { return t.view == addedView }) {
			continue
		}
		served := slices.DeleteFunc(slices.Clone(measures), func(c *compiledMeasure) bool { return c.merged != q && !slices.Contains(c.unmerged, q) })
		c := &clockedQuery{sharedQuery: q, measures: served}
		if err := e.applyWindows(ctx, c); err != nil {
			return fmt.Errorf("%s: %w", q.owners[0], err)
		}
		clocked = append(clocked, c)
	}
	if err := e.run(ctx); err != nil {
		return err
	}
	for _, q := range clocked {
		e.noteTimedScan(q.sharedQuery)
		if err := e.fillGroups(ctx, q); err != nil {
			return fmt.Errorf("%s: %w", q.owners[0], err)
		}
	}
	return nil
}

// applyWindows narrows the tables of a query. If it has a driver, its results can then be kept.
func (e *execution) applyWindows(ctx context.Context, q *clockedQuery) error {
	all := rowsOfSides(q.relations)
	for _, w := range e.windowsOf(q) {
		var err error
		if w.table == q.driver {
			if w.moment, err = e.momentOf(ctx, q.trees()); err != nil {
				return err
			}
		}
		narrowed, err := e.narrow(ctx, w)
		if err != nil {
			return fmt.Errorf("%s: %w", w.table.Name, err)
		}
		q.relations = withTable(q.relations, w.table, narrowed)
		if w.table == q.driver {
			q.driver, q.window, q.volatile = narrowed, w, false
		}
	}
	q.pruned = all > 0 && !nearlyAll(rowsOfSides(q.relations), all)
	return nil
}

// withTable returns relations in which a table's own name stands for another.
func withTable(relations []relation, t, other *Table) []relation {
	relations = slices.Clone(relations)
	relations[slices.Index(relations, relation{t, headView})].table = other
	return relations
}

func rowsOfSides(relations []relation) (rows int64) {
	for _, r := range relations {
		if r.view.isSide() {
			rows += r.table.Base.Rows() + r.table.Head.Rows()
		}
	}
	return rows
}

// windowsOf finds a window for each SELECT in a query that has a table whose rows each count on their own.
func (e *execution) windowsOf(q *clockedQuery) (windows []*window) {
	uses := map[string]int{}
	for _, tree := range q.trees() {
		for table := range sql.All[*sql.NamedTable](tree) {
			uses[table.Name]++
		}
	}
	for _, tree := range q.trees() {
		for query := range sql.All[*sql.SelectQuery](tree) {
			t := plainDriver(query.From, q.relations)
			if query == q.from && q.driver != nil {
				t = q.driver
			}
			if t == nil || uses[relation{t, headView}.name()] != 1 {
				continue
			}
			if w := e.windowOf(q, query, t); len(w.cutoffs) > 0 || t == q.driver {
				windows = append(windows, w)
			}
		}
	}
	return windows
}

func (e *execution) windowOf(q *clockedQuery, query *sql.SelectQuery, t *Table) *window {
	w := &window{table: t, cutoffs: map[string]*cutoff{}, found: map[*sql.Comparison]string{}}
	columnOf := columnFinder(query.From, t, q.relations)
	if query != q.from || sql.Contains(sql.ReadsOtherRows, q.trees()...) && q.driver == nil {
		w.rows = w.use(e.TimeZone, columnOf, []sql.Expr{query.Where})
		return w
	}
	keys := q.allKeys()
	w.rows = w.use(e.TimeZone, columnOf, []sql.Expr{query.Where}, keys...)
	w.rows.otherwise = w.rows.otherwise || readsClock(query.From)
	for _, c := range q.measures {
		for i, call := range c.calls {
			if c.operands[i].query == q.sharedQuery {
				w.calls = append(w.calls, w.use(e.TimeZone, columnOf, rowsTaken(call), call))
			}
		}
	}
	// The groups of an opaque query are those of its measure's merged one.
	q.fills = q.opaque && len(keys) > 0 && !q.hasSpellings()
	w.callsAlone = len(keys) == 0 || q.fills
	return w
}

// rowsTaken returns conditions without which a row makes no difference to an aggregate.
func rowsTaken(e sql.Expr) []sql.Expr {
	call := sql.AsAggregate(e)
	if call == nil {
		return nil
	}
	needs := []sql.Expr{call.Filter}
	skipsNulls := []sql.Meaning{sql.Sum, sql.Count, sql.Mean, sql.Least, sql.Greatest, sql.Median, sql.Quantile}
	if choice, ok := firstArgument(call).(*sql.CaseExpr); ok && slices.Contains(skipsNulls, call.Function().Meaning) {
		if otherwise, ok := choice.Else.(*sql.Constant); ok && otherwise.Value.IsNull && len(choice.Branches) == 1 {
			needs = append(needs, choice.Branches[0].When)
		}
	}
	return needs
}

// momentOf returns the time or, if the trees read only the date, that.
func (s *Session) momentOf(ctx context.Context, trees []sql.Node) (moment string, err error) {
	dates, instants := 0, 0
	for _, tree := range trees {
		for cast := range sql.All[*sql.CastExpr](tree) {
			if isClock(cast) {
				instants++
			} else if cast.To.ID == "DATE" && isClock(cast.Arg) {
				dates++
			}
		}
	}
	if dates == 0 || dates < instants {
		return s.Now.UTC().Format(time.RFC3339Nano), nil
	}
	query, err := s.DB.PrintQuery(ctx, sql.Select(sql.Cast(sql.Cast(clockAt(s.Now), "DATE"), "VARCHAR")))
	if err != nil {
		return "", err
	}
	err = s.DB.Text(ctx, scan.Statement{SQL: query}, func(row []*string) error {
		moment = *row[0]
		return nil
	})
	return moment, err
}

// fillGroups gives an opaque query the groups whose units were all left out, with its aggregates over no rows.
func (e *execution) fillGroups(ctx context.Context, q *clockedQuery) error {
	if !q.fills {
		return nil
	}
	c, overNothing := q.measures[0], *q.sharedQuery
	overNothing.groupings, overNothing.relations = nil, slices.Clone(q.relations)
	for i, r := range q.relations {
		empty := r.table.withGroups(nil, nil)
		empty.Added, empty.Removed = nil, nil
		overNothing.relations[i].table = empty
	}
	none, err := e.computeOpaque(ctx, &overNothing, q.targets[0])
	if err != nil {
		return err
	}
	for _, t := range q.targets {
		filled := partial.Result{}
		for _, key := range c.merged.want(target{view: t.view}).result.Keys(c.grouping) {
			_, labels := partial.ParseKey(key)
			filled[partial.Key(0, labels)] = none[partial.Key(0, nil)]
		}
		maps.Copy(filled, t.result)
		t.result = filled
	}
	return nil
}
