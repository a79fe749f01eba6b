package measure

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// recall returns a side's result if the cache has it whole.
func (st *step) recall(ctx context.Context, side *target) known {
	key := st.q.dataKey(side)
	if !st.ix.has(ctx, key) {
		return known{}
	}
	result, err := st.ix.total(key)
	t, tallyErr := st.ix.entry(key).Tally.open(key)
	if err != nil || tallyErr != nil {
		return known{}
	}
	return known{result, t}
}

// remember puts a side's result in the cache, with the snapshots from which a later audit can follow it.
func (st *step) remember(side *target, k known) known {
	key := st.q.dataKey(side)
	st.ix.put(key, k.result, nil)
	e := st.ix.entry(key)
	e.Snapshots = lists.Map(st.q.relations, func(r relation) *int64 {
		rows, _ := r.resolve(side)
		return lake.IDOf(rows.Snapshot)
	})
	e.Tally = k.tally.stored(st.ix, key)
	return k
}

// sinceEarlier finds the newest known result of main's past, and the step from there to the base.
// That of another branch won't do: its rows would stay in the tally, and reach the baseline.
func (st *step) sinceEarlier(ctx context.Context) (since *step, earlier known) {
	past := slices.DeleteFunc(slices.Collect(maps.Values(st.ix.entries)), func(e *entry) bool { return !st.isOfMain(e) })
	if len(past) == 0 {
		return nil, known{}
	}
	newest := slices.MaxFunc(past, func(a, b *entry) int { return cmp.Compare(a.Made, b.Made) })
	q := *st.q
	q.relations = slices.Clone(q.relations)
	for i, r := range q.relations {
		change, err := r.table.Since(ctx, newest.Snapshots[i])
		if err != nil {
			return nil, known{} // Its manifests may be gone.
		}
		q.relations[i].table = &Table{TableChange: change, Restricted: r.table.Restricted}
		if r.table == st.q.driver {
			q.driver = q.relations[i].table
		}
	}
	since = &step{Session: st.Session, q: &q, ix: st.ix}
	return since, since.recall(ctx, &target{view: baseView})
}

// isOfMain reports whether all an entry's snapshots are in main's past, and have not expired.
func (st *step) isOfMain(e *entry) bool {
	if len(e.Snapshots) != len(st.q.relations) {
		return false
	}
	for i, r := range st.q.relations {
		id, main := e.Snapshots[i], r.table.Base.Snapshot
		if id != nil && (main == nil || !lake.IsAncestor(r.table.Table.Metadata(), *id, main.SnapshotID)) {
			return false
		}
	}
	return true
}
