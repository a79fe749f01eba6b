package measure

import (
	"context"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// groupBounds caches the bounds of one column in each of a table's groups.
type groupBounds struct {
	ix     *index
	column iceberg.NestedField
	inHead map[string]bool
}

// A group's partial has one of these keys, or none if its bounds aren't known.
const (
	boundsKey    = "bounds"
	onlyNullsKey = "only nulls"
)

func (s *Session) groupBoundsOf(ctx context.Context, t *Table, column iceberg.NestedField) groupBounds {
	// Bounds are cells, so those of a restricted column aren't kept.
	ephemeral := t.Restricted.AnyWithin(column)
	ix := s.indexFor(ctx, shapeKey(keyFields{"bounds": column.ID, "uuid": t.UUID, "type": column.Type.String()}), ephemeral)
	return groupBounds{ix, column, keysOf(t.Head.Groups)}
}

// use keeps a group's bounds in the cache, and for one of the head in the next baseline.
func (b groupBounds) use(g *lake.Group) { b.ix.use(g.Key, b.inHead[g.Key]) }

// has uses a group's bounds, and reports whether they are cached.
func (b groupBounds) has(ctx context.Context, g *lake.Group) bool {
	b.use(g)
	return b.ix.has(ctx, g.Key)
}

// of returns the bounds of a group that the cache has. Those of any other aren't known.
func (b groupBounds) of(g *lake.Group) bounds {
	if b.ix.entry(g.Key) == nil {
		return bounds{}
	}
	p, err := b.ix.total(g.Key)
	switch {
	case err != nil:
		return bounds{}
	case p[onlyNullsKey] != nil:
		return noValues
	case len(p[boundsKey]) != 2:
		return bounds{}
	}
	low, lowErr := strconv.Unquote(string(p[boundsKey][0]))
	high, highErr := strconv.Unquote(string(p[boundsKey][1]))
	return bounds{low: low, high: high, known: lowErr == nil && highErr == nil}
}

// keep caches the bounds of a group, given its units.
func (b groupBounds) keep(g *lake.Group, units []lake.Unit) {
	if b.ix.entry(g.Key) != nil {
		return
	}
	all := noValues
	for _, u := range units {
		all = all.join(boundsOf(u.Data, b.column))
	}
	p := partial.Result{}
	if all.onlyNulls {
		p[onlyNullsKey] = []partial.State{""}
	} else if all.known {
		p[boundsKey] = []partial.State{partial.State(strconv.QuoteToASCII(all.low)), partial.State(strconv.QuoteToASCII(all.high))}
	}
	b.ix.put(g.Key, p, nil)
}

// ofAll returns the bounds of each of some groups. It lists only those that the cache lacks.
func (b groupBounds) ofAll(ctx context.Context, groups []*lake.Group) ([]bounds, error) {
	absent := slices.DeleteFunc(slices.Clone(groups), func(g *lake.Group) bool { return b.has(ctx, g) })
	listed, err := listUnits(ctx, absent)
	if err != nil {
		return nil, err
	}
	for i, g := range absent {
		b.keep(g, listed[i])
	}
	return lists.Map(groups, b.of), nil
}
