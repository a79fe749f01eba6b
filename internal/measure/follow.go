package measure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// What can't be merged from the partials of units is followed: the head's result is worked out
// from the base's and the rows that the change reaches, and the base's from an earlier snapshot's.
// Following only saves time. Whenever it fails, the side is computed from all its rows.

// spareResults is spareEntries for followed results, whose tallies may be large.
const spareResults = 16

// follower is one way to follow a query's result.
type follower interface {
	// start computes the result from all the rows of a side.
	start(ctx context.Context, st *step, side *target) (known, error)
	// advance takes the result from the base of the step's tables to their head.
	advance(ctx context.Context, st *step, from known) (known, error)
}

// known is a query's result over a side, and the tally, if any, that it takes to follow it.
type known struct {
	result partial.Result
	tally  *tally
}

// lostError says why a change can't be followed. It reads as a reason in the report's full scans.
type lostError string

func (e lostError) Error() string { return string(e) }

// errRebuilt marks a change that is as large as the table, so that reading the table is its cost.
var errRebuilt = errors.New("the table was rebuilt")

// follow fills in the query's targets.
func (e *execution) follow(ctx context.Context, q *sharedQuery) error {
	if !q.opaque {
		q.countWhatIsSummed()
	}
	st := &step{Session: e.Session, q: q, ix: e.index(ctx, q, "followed")}
	st.ix.spares = spareResults
	wanted := func(v view) *target {
		if at := slices.IndexFunc(q.targets, func(t *target) bool { return t.view == v }); at >= 0 {
			return q.targets[at]
		}
		return nil
	}
	base, head := wanted(baseView), wanted(headView)
	// The head's SQL must not fail on rows that only the base has.
	from, err := st.ofBase(ctx, base != nil)
	if err != nil {
		return err
	}
	if base != nil {
		base.result = from.result
	}
	if head != nil {
		to, err := st.ofHead(ctx, from, base != nil)
		head.result = to.result
		return err
	}
	return nil
}

// ofBase returns the base's result. If it would take a scan and isn't needed, that is nil.
func (st *step) ofBase(ctx context.Context, needed bool) (known, error) {
	base := &target{view: baseView}
	if k, ok := st.recall(ctx, base); ok {
		return k, nil
	}
	if since, earlier, ok := st.sinceEarlier(ctx); ok {
		k, err := since.advance(ctx, earlier)
		if err == nil {
			return st.remember(base, k), nil
		}
		if err := st.giveUp(ctx, err); err != nil {
			return known{}, err
		}
	}
	if !needed {
		return known{}, nil
	}
	return st.start(ctx, base)
}

func (st *step) ofHead(ctx context.Context, from known, baseIsNeeded bool) (known, error) {
	head := &target{view: headView}
	st.ix.use(st.q.dataKey(head), true)
	if k, ok := st.recall(ctx, head); ok {
		return k, nil
	}
	if from.result == nil {
		return st.start(ctx, head)
	}
	k, err := st.advance(ctx, from)
	if errors.Is(err, errTallyGone) && baseIsNeeded {
		// Every branch starts from the base, so it is the base that gets a new tally.
		if from, err = st.start(ctx, &target{view: baseView}); err != nil {
			return known{}, err
		}
		k, err = st.advance(ctx, from)
	}
	if err == nil {
		return st.remember(head, k), nil
	}
	if err := st.giveUp(ctx, err); err != nil {
		return known{}, err
	}
	return st.start(ctx, head)
}

func (st *step) start(ctx context.Context, side *target) (known, error) {
	st.Progress("Reading whole tables for "+st.q.owners[0], 0, 0)
	k, err := st.q.follower.start(ctx, st, side)
	if err != nil {
		return k, err
	}
	return st.remember(side, k), nil
}

func (st *step) advance(ctx context.Context, from known) (known, error) {
	driver := st.q.driver
	if removed := lake.Rows(driver.Removed); removed > max(driver.Base.Rows()-removed, slightRows) {
		return known{}, errRebuilt
	}
	return st.q.follower.advance(ctx, st, from)
}

// giveUp notes why a change could not be followed. It returns an error only if a scan would do no better.
// If the fault is in the SQL or the rows, the scan meets it too, and names it.
func (st *step) giveUp(ctx context.Context, err error) error {
	var lost lostError
	switch {
	case ctx.Err() != nil || errors.Is(err, scan.ErrLimit):
		return fmt.Errorf("%s: %w", st.q.owners[0], err)
	case errors.As(err, &lost):
		st.noteFullScans(string(lost))
	case !errors.Is(err, errRebuilt) && !errors.Is(err, errTallyGone):
		st.noteFullScans("its change could not be measured apart from the rest")
	}
	return nil
}

func (st *step) noteFullScans(reason string) {
	for _, owner := range st.q.owners {
		st.noteFullScan(owner, reason)
	}
}

// recall returns a side's result from the cache.
func (st *step) recall(ctx context.Context, side *target) (k known, ok bool) {
	key := st.q.dataKey(side)
	if !st.ix.has(ctx, key) {
		return k, false
	}
	result, err := st.ix.total(key)
	if err != nil {
		return k, false
	}
	k.result = result
	k.tally, err = st.ix.entry(key).Tally.open(key)
	return k, err == nil && result != nil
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

// sinceEarlier finds a known result of other snapshots, and the step from those to the base.
// It prefers main's own past to other branches, and then the newest.
func (st *step) sinceEarlier(ctx context.Context) (since *step, earlier known, ok bool) {
	offMain := map[string]int{}
	for name, e := range st.ix.entries {
		if n, usable := st.snapshotsOffMain(e); usable {
			offMain[name] = n
		}
	}
	if len(offMain) == 0 {
		return nil, known{}, false
	}
	best := slices.MinFunc(slices.Collect(maps.Keys(offMain)), func(a, b string) int {
		return cmp.Or(cmp.Compare(offMain[a], offMain[b]), cmp.Compare(st.ix.entries[b].Made, st.ix.entries[a].Made))
	})
	q := *st.q
	q.relations = slices.Clone(q.relations)
	for i, r := range q.relations {
		change, err := r.table.Since(ctx, st.ix.entries[best].Snapshots[i])
		if err != nil {
			return nil, known{}, false // Its manifests may be gone.
		}
		q.relations[i].table = &Table{TableChange: change, Restricted: r.table.Restricted}
		if r.table == st.q.driver {
			q.driver = q.relations[i].table
		}
	}
	since = &step{Session: st.Session, q: &q, ix: st.ix}
	earlier, ok = since.recall(ctx, &target{view: baseView})
	return since, earlier, ok
}

// snapshotsOffMain counts an entry's snapshots that aren't in main's past. It is usable if the tables still have them all.
func (st *step) snapshotsOffMain(e *entry) (n int, usable bool) {
	if len(e.Snapshots) != len(st.q.relations) {
		return 0, false
	}
	for i, r := range st.q.relations {
		id, main := e.Snapshots[i], r.table.Base.Snapshot
		switch {
		case id == nil:
		case r.table.Table.SnapshotByID(*id) == nil:
			return 0, false
		case main == nil || !lake.IsAncestor(r.table.Table.Metadata(), *id, main.SnapshotID):
			n++
		}
	}
	return n, true
}
