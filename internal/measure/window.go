package measure

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/flow"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// window is what the clock means for a query over each unit of one table.
//
// Where bounds settle all the query's cutoffs, its result over a unit follows from their
// verdicts, whatever the time. It is kept under those, and the unit is read again only
// when a cutoff crosses it. A unit of which no row can count is not read at all.
type window struct {
	table *Table
	// cutoffs go by their SQL, without the time. found maps the comparisons to those keys.
	cutoffs map[string]*cutoff
	found   map[*sql.Comparison]string
	// rows is the FROM clause and the keys, and calls are the aggregates.
	rows  clockUse
	calls []clockUse
	// callsAlone says that rows matter only to the calls, and not for the groups that they make.
	callsAlone bool
	// moment is all that the query can tell of the time.
	moment string
	// standings holds the standing of each unit that has been listed, by its key.
	standings sync.Map
}

// clockUse is how a piece of a query reads the clock.
type clockUse struct {
	// needs holds conditions that a row must meet to count.
	needs   []sql.Expr
	cutoffs []string
	// otherwise reports that it reads the clock outside any cutoff.
	otherwise bool
}

// standing is what the clock means for a unit, or for all those of a group.
type standing struct {
	// key is the same at all times at which the query has the same result over the rows.
	key string
	// outside reports that no row counts, and timed that the key holds the time.
	outside, timed bool
	// mixed reports that narrower bounds may settle more.
	mixed bool
}

// use finds the cutoffs in some SQL, and in the conditions that it needs.
func (w *window) use(zone string, columnOf func(*sql.ColumnRef) (iceberg.NestedField, bool), needs []sql.Expr, exprs ...sql.Expr) (u clockUse) {
	u.needs = lists.Map(needs, asInequalities)
	for _, e := range append(lists.Map(exprs, asInequalities), u.needs...) {
		sql.Walk(e, func(n sql.Node) bool {
			if comparison, ok := n.(*sql.Comparison); ok {
				if c := asCutoff(comparison, columnOf, zone); c != nil {
					key := digest(c.column.ID, sql.Encode(sql.Rewrite(c.test, stopClock)))
					w.cutoffs[key], w.found[comparison], u.cutoffs = c, key, append(u.cutoffs, key)
					return false
				}
			}
			// Names in a lambda or a subquery may be its own.
			whole := isClock(n) || sql.Is[*sql.Lambda](n) || sql.Is[*sql.Subquery](n)
			u.otherwise = u.otherwise || whole && readsClock(n)
			return !whole
		})
	}
	return u
}

// mayGive reports whether a condition may be true, or else false, on a row.
func (w *window) mayGive(answer bool, condition sql.Expr, verdicts map[string]verdict) bool {
	switch n := condition.(type) {
	case *sql.Comparison:
		v := verdicts[w.found[n]]
		return answer && v != never || !answer && v != always
	case *sql.Operator:
		return n.Op != sql.Not || w.mayGive(!answer, n.Args[0], verdicts)
	case *sql.Conjunction:
		may := lists.Map(n.Args, func(arg sql.Expr) bool { return w.mayGive(answer, arg, verdicts) })
		if answer == (n.Op == sql.And) {
			return !slices.Contains(may, false)
		}
		return slices.Contains(may, true)
	}
	return true
}

// standingOf takes bounds by the id of their column.
func (w *window) standingOf(of map[int]bounds) (s standing) {
	verdicts := map[string]verdict{}
	for key, c := range w.cutoffs {
		verdicts[key] = c.verdictOn(of[c.column.ID])
		s.mixed = s.mixed || verdicts[key] == unsettled
	}
	takesNoRow := func(u clockUse) bool {
		return slices.ContainsFunc(u.needs, func(need sql.Expr) bool { return !w.mayGive(true, need, verdicts) })
	}
	live := slices.DeleteFunc(slices.Clone(w.calls), takesNoRow)
	s.outside = takesNoRow(w.rows) || w.callsAlone && len(live) == 0
	s.timed = slices.ContainsFunc(append(live, w.rows), func(u clockUse) bool {
		return u.otherwise || slices.ContainsFunc(u.cutoffs, func(key string) bool { return verdicts[key] == unsettled })
	})
	s.key = digest(verdicts)
	if s.timed {
		s.key = digest(verdicts, w.moment)
	}
	return s
}

// standingsOf gives the standing of each of n things, given what finds their bounds for a column.
func (s *Session) standingsOf(ctx context.Context, w *window, n int, find func(iceberg.NestedField) ([]bounds, error)) ([]standing, error) {
	byColumn := map[int][]bounds{}
	for _, c := range w.cutoffs {
		var err error
		if byColumn[c.column.ID] == nil {
			if byColumn[c.column.ID], err = find(c.column); err != nil {
				return nil, err
			}
		}
		if err := c.ask(ctx, s.DB, byColumn[c.column.ID]); err != nil {
			return nil, err
		}
	}
	standings := make([]standing, n)
	for i := range standings {
		of := map[int]bounds{}
		for id, all := range byColumn {
			of[id] = all[i]
		}
		standings[i] = w.standingOf(of)
	}
	return standings, nil
}

// narrow returns the window's table without the units that are outside it. Its groups'
// keys hold their standings. Only the groups that a cutoff may run through are listed.
func (s *Session) narrow(ctx context.Context, w *window) (*Table, error) {
	inHead := keysOf(w.table.Head.Groups)
	groups := slices.Concat(w.table.Head.Groups, slices.DeleteFunc(slices.Clone(w.table.Base.Groups), func(g *lake.Group) bool { return inHead[g.Key] }))
	standings, err := s.standingsOf(ctx, w, len(groups), func(column iceberg.NestedField) ([]bounds, error) {
		return s.groupBoundsOf(ctx, w.table, column).ofAll(ctx, groups)
	})
	if err != nil {
		return nil, err
	}
	narrowed := map[string]*lake.Group{}
	var mixed []*lake.Group
	for i, g := range groups {
		switch {
		case standings[i].outside:
		case standings[i].mixed:
			mixed = append(mixed, g)
		default:
			narrowed[g.Key] = w.settled(g, standings[i])
		}
	}
	listed, err := listUnits(ctx, mixed)
	if err != nil {
		return nil, err
	}
	units := slices.Concat(listed...)
	standings, err = s.standingsOf(ctx, w, len(units), func(column iceberg.NestedField) ([]bounds, error) {
		return lists.Map(units, func(u lake.Unit) bounds { return boundsOf(u.Data, column) }), nil
	})
	if err != nil {
		return nil, err
	}
	for i, u := range units {
		w.standings.Store(u.Key, standings[i])
	}
	for i, g := range mixed {
		narrowed[g.Key] = w.inside(listed[i])
	}
	left := func(side lake.Side) []*lake.Group {
		groups := lists.Map(side.Groups, func(g *lake.Group) *lake.Group { return narrowed[g.Key] })
		return slices.DeleteFunc(groups, func(g *lake.Group) bool { return g == nil })
	}
	return w.table.withGroups(left(w.table.Base), left(w.table.Head)), nil
}

// settled returns a group all of whose units have one standing.
func (w *window) settled(g *lake.Group, s standing) *lake.Group {
	renamed := *g
	renamed.Key = digest(g.Key, s.key)
	renamed.Units = func(ctx context.Context) ([]lake.Unit, error) {
		units, err := g.Units(ctx)
		for _, u := range units {
			w.standings.LoadOrStore(u.Key, s)
		}
		return units, err
	}
	return &renamed
}

// inside returns a group of those units that aren't outside the window, or nil if all are.
func (w *window) inside(units []lake.Unit) *lake.Group {
	units = slices.DeleteFunc(slices.Clone(units), func(u lake.Unit) bool { return w.standingOfUnit(u).outside })
	if len(units) == 0 {
		return nil
	}
	return &lake.Group{
		Key: digest(lists.Map(units, w.unitKey)), Files: len(units), Rows: lake.Rows(units),
		Units: func(context.Context) ([]lake.Unit, error) { return units, nil },
	}
}

func (w *window) standingOfUnit(u lake.Unit) standing {
	s, _ := w.standings.Load(u.Key)
	return s.(standing)
}

// unitKey names a listed unit's rows, and what the clock means for them. A nil window leaves the unit's own key.
func (w *window) unitKey(u lake.Unit) string {
	if w == nil {
		return u.Key
	}
	return u.Key + w.standingOfUnit(u).key
}

// columnFinder returns what tells a name that surely means a top-level column of t in a FROM clause.
func columnFinder(from sql.TableRef, t *Table, relations []relation) func(*sql.ColumnRef) (iceberg.NestedField, bool) {
	f := flow.Of(&sql.SelectQuery{From: from}, relation{t, headView}.name(), flowTables(relations))
	return func(ref *sql.ColumnRef) (iceberg.NestedField, bool) {
		if f == nil || !f.Plain {
			return iceberg.NestedField{}, false
		}
		return plainColumn(t, f.Own(ref))
	}
}
