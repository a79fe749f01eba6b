package measure

import (
	"cmp"
	"slices"

	"github.com/wapgate/wapgate/internal/measure/flow"
	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/sql"
)

// following says how a query is followed. It is not if follower is nil.
type following struct {
	follower follower
	flow     *flow.Flow
	// values is the follower that would work from counts of the query's one aggregate's values, if any.
	values follower
	// byUnits reports that a side can be computed unit by unit.
	byUnits bool
}

// unmergedQuery returns the query for one of a measure's calls that doesn't merge. One that works
// from counts of values has a query to itself, since it keeps its own tally. The measure's others share one.
func (e *execution) unmergedQuery(c *compiledMeasure, call int) (*sharedQuery, *aggregate) {
	agg := &aggregate{kind: partial.Opaque{Type: c.resultTypes[call]}, arg: c.calls[call], sqlType: c.resultTypes[call]}
	var values follower
	if e.Cluster == nil {
		values = c.followerByValues(call)
	}
	key, own := digest("unmerged", c.number), c.from.Selecting(append(slices.Clone(c.by), agg.arg)...)
	if values != nil {
		key = digest("values", sql.Encode(own), c.Rows)
	}
	if _, counts := values.(*distinct); counts {
		agg.kind = partial.Count{}
	}
	q := e.queries[key]
	if q == nil {
		q = e.newQuery(c, whyUnmergeable(agg.arg))
		q.opaque, q.values = true, values
		if values != nil {
			// Other measures may share it, so what counts is whether its own SQL reads the clock.
			q.volatile = readsClock(own)
		}
		q.addGrouping(c)
		e.queries[key] = q
	}
	q.addOwner(c.Name)
	if !slices.Contains(c.unmerged, q) {
		c.unmerged = append(c.unmerged, q)
	}
	return q, agg
}

// driverOf picks the largest of the tables whose rows flow into a query.
func driverOf(query *sql.SelectQuery, relations []relation) (*Table, *flow.Flow) {
	tables := flowTables(relations)
	largestFirst := slices.SortedStableFunc(slices.Values(relations), func(a, b relation) int { return cmp.Compare(b.table.Head.Rows(), a.table.Head.Rows()) })
	for _, r := range largestFirst {
		if f := flow.Of(query, r.name(), tables); f != nil && r.view == headView {
			return r.table, f
		}
	}
	return nil, nil
}

func flowTables(relations []relation) flow.Tables {
	tables := flow.Tables{}
	for _, r := range relations {
		tables[r.name()] = r.table.Head.Schema.Fields()
	}
	return tables
}

// plainDriver is driverOf for a FROM clause that only joins tables. It is nil for any other.
func plainDriver(from sql.TableRef, relations []relation) *Table {
	if driver, f := driverOf(&sql.SelectQuery{From: from}, relations); f != nil && f.Plain {
		return driver
	}
	return nil
}

// chooseFollower gives a query its follower, if its units' partials won't do and its changes can be followed.
func (e *execution) chooseFollower(q *sharedQuery) {
	byUnits := q.driver != nil
	ofChangedRows := q.targets[0].view == addedView || slices.ContainsFunc(q.relations, func(r relation) bool { return r.view != headView })
	if byUnits && len(q.relations) == 1 || ofChangedRows || q.volatile || e.Cluster != nil {
		return
	}
	list := q.allKeys()
	for _, agg := range q.aggregates {
		list = append(list, agg.arg, agg.filter)
	}
	query := q.from.Selecting(list...)
	// Under a collation, or with keys that have several spellings, a group has no one label to be found by.
	if sql.Contains(sql.Is[*sql.Collate], query) && !byUnits || q.opaque && q.hasSpellings() {
		return
	}
	driver, f := driverOf(query, q.relations)
	if f == nil || byUnits && driver != q.driver {
		return
	}
	if q.follower = q.followerBy(f, driver); q.follower != nil {
		q.driver, q.flow, q.byUnits = driver, f, byUnits
	}
}

func (q *sharedQuery) followerBy(f *flow.Flow, driver *Table) follower {
	if !q.opaque {
		return totals{}
	}
	grouped := f.GroupedBy(q.keys())
	// A change reaches few periods, and a tally of them all would be large.
	byPeriod := grouped != nil && hasPeriods(driver, grouped)
	switch {
	case q.values != nil && !byPeriod:
		return q.values
	case grouped != nil:
		return regrouper{}
	}
	return nil
}

func hasPeriods(driver *Table, f *flow.Flow) bool {
	return slices.ContainsFunc(f.Keys, func(key sql.Expr) bool { return isOfTime(driver, key) })
}

func (q *sharedQuery) hasSpellings() bool {
	return slices.ContainsFunc(q.groupings, func(g Grouping) bool { return slices.Contains(g.spelled, true) })
}
