package measure

import (
	"context"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// execution computes the measures of one call of Run.
type execution struct {
	*Session
	queries map[string]*sharedQuery
	order   []*sharedQuery
	scans   []*tableScan
}

// run finds what the cache lacks, reads each such unit once, and puts the results together.
func (e *execution) run(ctx context.Context) error {
	var finish []func() error
	for _, q := range e.order {
		if q.follower != nil {
			continue
		}
		ix := e.index(ctx, q, e.localEngine())
		var base *pendingTotal
		for _, t := range q.targets {
			key := q.dataKey(t)
			if e.Cluster != nil && q.overSides(t) {
				// Its results are cached apart, so that neither engine answers with the other's.
				finish = append(finish, e.index(ctx, q, "cluster").atOnce(ctx, q, t, key, e.onCluster))
				continue
			}
			if q.driver == nil || len(t.rows.minus) > 0 && len(t.rows.plus) > 0 {
				finish = append(finish, ix.atOnce(ctx, q, t, key, e.computeWhole))
				continue
			}
			pending, err := e.lookUp(ctx, ix, q, t, key, base)
			if err != nil {
				return err
			}
			if t.view == baseView {
				base = pending
			}
			finish = append(finish, pending.finish)
		}
	}
	if err := e.runScans(ctx); err != nil {
		return err
	}
	for _, f := range finish {
		if err := f(); err != nil {
			return err
		}
	}
	return e.followAll(ctx)
}

// atOnce returns the step that takes a target's result from the index, or else computes and keeps it.
func (ix *index) atOnce(ctx context.Context, q *sharedQuery, t *target, key string, compute func(context.Context, *sharedQuery, *target) (partial.Result, error)) func() error {
	ix.use(key, t.view == headView)
	return func() (err error) {
		if ix.has(ctx, key) {
			t.result, err = ix.total(key)
		} else if t.result, err = compute(ctx, q, t); err == nil {
			ix.put(key, t.result, nil)
		}
		return err
	}
}

// computeWhole computes a target in one query over all its rows.
func (e *execution) computeWhole(ctx context.Context, q *sharedQuery, t *target) (partial.Result, error) {
	if t.view != addedView && !q.pruned {
		e.Progress("Reading whole tables for "+q.owners[0], 0, 0)
		e.noteFullScan(q.owners[0], q.reason)
	}
	if q.opaque {
		result, err := e.computeOpaque(ctx, q, t)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", q.owners[0], err)
		}
		return result, nil
	}
	return e.computeMerged(ctx, q, t)
}

// dataKey names the rows that a target reads.
func (q *sharedQuery) dataKey(t *target) string {
	return digest("all", lists.Map(q.relations, func(r relation) string { return r.rowsKey(t) }))
}

// othersKey names the rows that the driver's are joined to.
func (q *sharedQuery) othersKey(t *target) string {
	var keys []string
	for _, r := range q.relations {
		if !q.drives(r) {
			keys = append(keys, r.rowsKey(t))
		}
	}
	return digest(keys)
}

func (q *sharedQuery) drives(r relation) bool { return r.table == q.driver && r.view == headView }

// pendingTotal is a target being put together from the partials of groups of units.
type pendingTotal struct {
	ix     *index
	query  *sharedQuery
	target *target
	key    string
	others string
	groups []*lake.Group
	// from, if set, is a total over some of the same groups; groups are then the rest.
	from *pendingTotal
	// missing holds the units of each group that the cache lacks.
	missing map[*lake.Group][]lake.Unit
}

func (p *pendingTotal) groupKey(g *lake.Group) string { return digest("group", p.others, g.Key) }

func (p *pendingTotal) unitKey(u lake.Unit) string { return p.others[:16] + p.query.window.unitKey(u) }

// lookUp finds a target in the cache, and asks for a scan of the units that are not there.
func (e *execution) lookUp(ctx context.Context, ix *index, q *sharedQuery, t *target, key string, base *pendingTotal) (*pendingTotal, error) {
	p := &pendingTotal{ix: ix, query: q, target: t, key: key, others: q.othersKey(t), missing: map[*lake.Group][]lake.Unit{}}
	switch t.view {
	case baseView:
		p.groups = q.driver.Base.Groups
	case headView:
		p.groups = q.driver.Head.Groups
	default:
		p.groups = []*lake.Group{{Key: t.rows.key(), Units: func(context.Context) ([]lake.Unit, error) { return t.rows.plus, nil }}}
	}
	ix.use(key, t.view == headView)
	for _, g := range p.groups {
		// What is asked of main alone is sealed too, since the next main has most of its units.
		ix.use(p.groupKey(g), t.view == headView || t.view == baseView && len(q.targets) == 1)
	}
	if len(p.groups) == 0 || ix.has(ctx, key) {
		return p, nil
	}
	if base != nil && base.others == p.others {
		p.buildOn(base)
	}
	absent := slices.DeleteFunc(slices.Clone(p.groups), func(g *lake.Group) bool { return ix.has(ctx, p.groupKey(g)) })
	listed, err := listUnits(ctx, absent)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", q.driver.Name, err)
	}
	for i, g := range absent {
		p.missing[g] = listed[i]
	}
	units := slices.Concat(listed...)
	ix.findUnits(ctx, lists.Map(units, p.unitKey), p.replaced())
	for _, u := range units {
		if _, ok := ix.units[p.unitKey(u)]; !ok {
			e.scanFor(q, t, p.others).add(u, p)
			if base != nil && base.others != p.others && !q.pruned {
				e.noteForOwners(q, "the other side of its join changed")
			}
		}
	}
	return p, nil
}

// buildOn starts from the base's result if the head only adds groups to it.
func (p *pendingTotal) buildOn(base *pendingTotal) {
	inBase := keysOf(p.query.driver.Base.Groups)
	rest := slices.DeleteFunc(slices.Clone(p.groups), func(g *lake.Group) bool { return inBase[g.Key] })
	listedOnce := len(inBase) == len(p.query.driver.Base.Groups) && len(keysOf(p.groups)) == len(p.groups)
	if listedOnce && len(p.groups)-len(rest) == len(inBase) {
		p.from, p.groups = base, rest
	}
}

// replaced names the base's groups that the head lacks. The head's new groups
// are likely to hold their units.
func (p *pendingTotal) replaced() []string {
	inHead := keysOf(p.query.driver.Head.Groups)
	var keys []string
	for _, g := range p.query.driver.Base.Groups {
		if !inHead[g.Key] {
			keys = append(keys, p.groupKey(g))
		}
	}
	return keys
}

func (p *pendingTotal) finish() (err error) {
	if p.ix.entry(p.key) != nil {
		p.target.result, err = p.ix.total(p.key)
		return err
	}
	var totals []partial.Result
	if p.from != nil {
		totals = append(totals, p.from.target.result)
	}
	for _, g := range p.groups {
		if units, ok := p.missing[g]; ok && p.ix.entry(p.groupKey(g)) == nil {
			pack := make(map[string]partial.Result, len(units))
			each := make([]partial.Result, len(units))
			for i, u := range units {
				each[i] = p.ix.units[p.unitKey(u)]
				pack[p.unitKey(u)] = each[i]
			}
			p.ix.put(p.groupKey(g), p.query.kinds().Merge(each...), pack)
		}
		total, err := p.ix.total(p.groupKey(g))
		if err != nil {
			return err
		}
		totals = append(totals, total)
	}
	p.target.result = p.query.kinds().Merge(totals...)
	if len(totals) > 0 {
		p.ix.put(p.key, p.target.result, nil)
	}
	return nil
}

// runAlone fills in one query's targets.
func (s *Session) runAlone(ctx context.Context, q *sharedQuery) error {
	return (&execution{Session: s, order: []*sharedQuery{q}}).run(ctx)
}
