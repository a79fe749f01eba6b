package measure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/flow"
	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/support/panics"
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

// followAll fills in the targets of the queries that are followed. Their steps are small statements, most of whose time goes on planning,
// so those run side by side. Whatever takes a scan comes afterwards, one at a time: it needs the memory, and closes files as it goes.
func (e *execution) followAll(ctx context.Context) error {
	var steps []*followedQuery
	for _, q := range e.order {
		if q.follower == nil {
			continue
		}
		if !q.opaque {
			q.countWhatIsSummed()
		}
		steps = append(steps, e.followed(ctx, q))
	}
	// Two queries of one shape share an index.
	indexes := map[*index]bool{}
	together := slices.DeleteFunc(slices.Clone(steps), func(f *followedQuery) bool {
		shared := indexes[f.ix]
		indexes[f.ix] = true
		return shared || !f.small()
	})
	// Joins take longest, so they start first.
	slices.SortStableFunc(together, func(a, b *followedQuery) int { return cmp.Compare(len(b.q.relations), len(a.q.relations)) })
	if err := panics.Each(len(together), runtime.GOMAXPROCS(0)+1, func(i int) error { return together[i].withoutScans(ctx) }); err != nil {
		return err
	}
	for _, f := range steps {
		if !slices.Contains(together, f) {
			if err := f.withoutScans(ctx); err != nil {
				return err
			}
		}
		if err := f.withScans(ctx); err != nil {
			return err
		}
	}
	return nil
}

// small reports that a step reads few changed rows, and counts no periods, which may take a scan.
func (st *step) small() bool {
	flows := []*flow.Flow{st.q.flow, st.q.flow.GroupedBy(st.q.keys())}
	countsPeriods := slices.ContainsFunc(flows, func(f *flow.Flow) bool { return f != nil && hasPeriods(st.q.driver, f) })
	return !countsPeriods && !slices.ContainsFunc(st.q.relations, func(r relation) bool { return lake.Rows(r.table.Added)+lake.Rows(r.table.Removed) > manyRows })
}

// followedQuery is a query on its way to its results. A side's is nil until it is known.
type followedQuery struct {
	*step
	base, head known
	// stuck reports that the head can't be reached from the base.
	stuck bool
}

func (s *Session) followed(ctx context.Context, q *sharedQuery) *followedQuery {
	s.shared.Lock()
	defer s.shared.Unlock()
	ix := s.index(ctx, q, "followed")
	ix.spares = spareResults
	return &followedQuery{step: &step{Session: s, q: q, ix: ix}}
}

func (f *followedQuery) wanted(side view) *target {
	if at := slices.IndexFunc(f.q.targets, func(t *target) bool { return t.view == side }); at >= 0 {
		return f.q.targets[at]
	}
	return nil
}

// withoutScans finds what the cache and the change can give.
func (f *followedQuery) withoutScans(ctx context.Context) (err error) {
	base, head := &target{view: baseView}, &target{view: headView}
	if f.wanted(headView) != nil {
		f.ix.use(f.q.dataKey(head), true)
		f.head = f.recall(ctx, head)
	}
	if f.head.result != nil && f.wanted(baseView) == nil {
		return nil
	}
	if f.base = f.recall(ctx, base); f.base.result == nil {
		if since, earlier := f.sinceEarlier(ctx); earlier.result != nil {
			if f.base, err = since.advance(ctx, earlier); err != nil {
				f.base = known{}
				return f.giveUp(ctx, err)
			}
			f.remember(base, f.base)
		}
	}
	return f.toHead(ctx)
}

// toHead advances from the base, if that is known and the head is wanted.
func (f *followedQuery) toHead(ctx context.Context) error {
	if f.wanted(headView) == nil || f.head.result != nil || f.base.result == nil || f.stuck {
		return nil
	}
	head, err := f.advance(ctx, f.base)
	switch {
	case err == nil:
		f.head = f.remember(&target{view: headView}, head)
		return nil
	case errors.Is(err, errTallyGone):
		// Every branch starts from the base, so it is the base that gets a new tally.
		f.base = known{}
	default:
		f.stuck = true
	}
	return f.giveUp(ctx, err)
}

// withScans computes what is still unknown. Other branches will start from the base, so it is scanned even if
// only the head is wanted. It may then fail, since the head's SQL need not work on rows that only the base has.
func (f *followedQuery) withScans(ctx context.Context) (err error) {
	base := f.wanted(baseView)
	if f.base.result == nil && (base != nil || f.head.result == nil && f.ix.lasts()) {
		f.base, err = f.start(ctx, &target{view: baseView})
		if err != nil && (base != nil || isFatal(ctx, err)) {
			return err
		}
	}
	if base != nil {
		base.result = f.base.result
	}
	head := f.wanted(headView)
	if err := f.toHead(ctx); err != nil || head == nil {
		return err
	}
	if f.head.result == nil {
		if f.head, err = f.start(ctx, &target{view: headView}); err != nil {
			return err
		}
	}
	head.result = f.head.result
	return nil
}

func (st *step) start(ctx context.Context, side *target) (known, error) {
	st.Progress("Reading whole tables for "+st.q.owners[0], 0, 0)
	k, err := st.q.follower.start(ctx, st, side)
	if err != nil {
		return known{}, err
	}
	return st.remember(side, k), nil
}

func (st *step) advance(ctx context.Context, from known) (known, error) {
	driver := st.q.driver
	if st.q.dataKey(&target{view: baseView}) == st.q.dataKey(&target{view: headView}) {
		return from, nil
	}
	// A tally's limit on size and a quantile's window are set by the rows that it starts from, so a first load starts anew.
	added, removed := lake.Rows(driver.Added), lake.Rows(driver.Removed)
	if driver.Base.Rows() == 0 && added > 0 || max(added, removed) > max(driver.Base.Rows()-removed, slightRows) {
		return known{}, errRebuilt
	}
	return st.q.follower.advance(ctx, st, from)
}

// isFatal reports that a scan would do no better. If the fault is in the SQL or the rows, the scan meets it too, and names it.
func isFatal(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, scan.ErrLimit)
}

func (st *step) unlessFatal(ctx context.Context, err error) error {
	if isFatal(ctx, err) {
		return fmt.Errorf("%s: %w", st.q.owners[0], err)
	}
	return nil
}

// giveUp notes why a change could not be followed, and is otherwise unlessFatal.
func (st *step) giveUp(ctx context.Context, err error) error {
	var lost lostError
	switch {
	case errors.As(err, &lost):
		st.noteFullScans(string(lost))
	case !errors.Is(err, errRebuilt) && !errors.Is(err, errTallyGone):
		st.noteFullScans("its change could not be measured apart from the rest")
	}
	return st.unlessFatal(ctx, err)
}
