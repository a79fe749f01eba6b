package measure

import (
	"context"
	"maps"
	"slices"

	"github.com/wapgate/wapgate/internal/measure/partial"
)

// totals follows aggregates that merge, over a join or a subquery. It takes away what the
// rows that a change reaches gave before, and adds what they give now.
type totals struct{}

func (totals) start(ctx context.Context, st *step, side *target) (k known, err error) {
	// A rollup only saves time. If it fails, the query as it was written says whether there is a fault.
	r, err := st.rollup(ctx)
	if err == nil && r != nil {
		k, err = r.start(ctx, side)
	}
	switch {
	case err != nil:
		if err := st.unlessFatal(ctx, err); err != nil {
			return known{}, err
		}
		k = known{}
	case k.result != nil:
		return k, nil
	}
	if !st.q.byUnits {
		k.result, err = st.computeMerged(ctx, st.q, side)
		return k, err
	}
	alone := *st.q
	alone.follower, alone.targets = nil, []*target{side}
	err = st.runAlone(ctx, &alone)
	return known{side.result, k.tally}, err
}

func (totals) advance(ctx context.Context, st *step, from known) (known, error) {
	joined, err := st.joinedKeys(ctx, st.q.flow)
	if err != nil {
		return known{}, err
	}
	to, rejoined, err := st.advanceRollup(ctx, from, joined)
	if err != nil {
		return known{}, err
	}
	var reached reach
	if rejoined {
		// The base's rows are now joined to the other tables' heads, so only the driver is left to change.
		lost, gained := st.changes(ctx, st.q.driver)
		reached = reach{st.drivenBy(ctx, headView, lost), st.drivenBy(ctx, headView, gained)}
	} else if reached, err = st.reachAround(ctx, st.q.flow, joined); err != nil {
		return known{}, err
	}
	before, after, err := reached.measure(func(t *target) (partial.Result, error) { return st.partialOf(ctx, st.q, t) })
	if err != nil {
		return known{}, err
	}
	to.result, err = st.q.replace(to.result, before, after)
	return to, err
}

// advanceRollup takes a result's tally, if it has one, to the head. rejoined reports that the
// result now holds the change to the joined tables too.
func (st *step) advanceRollup(ctx context.Context, from known, joined []keySet) (to known, rejoined bool, _ error) {
	if from.tally == nil {
		return from, false, nil
	}
	r, err := st.rollup(ctx)
	if err != nil || r == nil {
		return known{}, false, orLost(err, "its sums by join key no longer apply")
	}
	if to.tally, err = r.advance(ctx, from.tally); err != nil {
		return known{}, false, err
	}
	to.result, rejoined, err = r.rejoin(ctx, from, joined)
	return to, rejoined, err
}

// countOf returns the aggregate that counts the values of a sum, or nil for another kind.
func countOf(agg *aggregate) *aggregate {
	if _, counts := agg.kind.(partial.Count); counts || !partial.Adds(agg.kind) {
		return nil
	}
	return &aggregate{kind: partial.Count{}, arg: agg.arg, filter: agg.filter}
}

// countWhatIsSummed gives each sum its count, by which replace tells a sum of 0 from one of no values.
func (q *sharedQuery) countWhatIsSummed() {
	for _, agg := range q.aggregates {
		if count := countOf(agg); count != nil {
			agg.count = q.addAggregate(count, agg.owner)
		}
	}
}

// replace returns a result in which the rows of before have given way to those of after.
func (q *sharedQuery) replace(all, before, after partial.Result) (partial.Result, error) {
	result, none := maps.Clone(all), make([]partial.State, len(q.aggregates))
	states := func(r partial.Result, key string) []partial.State {
		if r[key] == nil {
			return none
		}
		return r[key]
	}
	for _, key := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
		group, known := make([]partial.State, len(none)), make([]bool, len(none))
		for i, agg := range q.aggregates {
			group[i], known[i] = partial.Replace(agg.kind, states(all, key)[i], states(before, key)[i], states(after, key)[i])
		}
		count := func(at int) int64 { return partial.Count{}.Value(group[at]).Int() }
		for i, agg := range q.aggregates {
			if agg.count > 0 && count(agg.count) == 0 {
				group[i], known[i] = "", true
			}
		}
		switch rows := count(rowCountAt); {
		case rows == 0:
			delete(result, key)
		case rows < 0 || slices.Contains(known, false):
			return nil, lostError("the change removes a least or greatest value, a NaN or an infinity")
		default:
			result[key] = group
		}
	}
	return result, nil
}
