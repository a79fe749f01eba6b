package measure

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/flow"
	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
)

const (
	// slightRows cost too little to plan around.
	slightRows = 10_000
	// A change that reaches more than one in mostReached of the driver's unchanged rows costs less to measure anew.
	mostReached = 8
	// prunedFiles is how many files a joined table needs before it pays to look at their bounds.
	prunedFiles = 4
)

// step is a query, and the change from the base of its tables to their head.
type step struct {
	*Session
	q  *sharedQuery
	ix *index
}

// someRows gives some of a table's rows, with at least these columns. It is nil if there are none.
type someRows func(columns []iceberg.NestedField) (string, error)

// reach is a query's rows that a change reaches, as they were and as they are. It may hold
// others too, which are alike in both. A target is nil if it has no rows.
type reach struct{ before, after *target }

// reach cuts the driver down to the rows that a change reaches by a flow: its changed units, the
// rows that are joined to another table's changed rows, and all that are in a group with one of those.
func (st *step) reach(ctx context.Context, f *flow.Flow) (reach, error) {
	joined, err := st.joinedKeys(ctx, f)
	if err != nil {
		return reach{}, err
	}
	return st.reachAround(ctx, f, joined)
}

// reachAround is reach, given the joined keys.
func (st *step) reachAround(ctx context.Context, f *flow.Flow, joined []keySet) (reach, error) {
	reached, err := st.unchangedRows(ctx, f, joined, "a table that it joins changed, on keys that are in most files")
	if err != nil {
		return reach{}, err
	}
	driver := st.q.driver
	lost, gained := st.rowsOfUnits(ctx, driver, driver.Removed), st.rowsOfUnits(ctx, driver, driver.Added)
	// The old rows that a rewritten file carries matter only if they are joined to something new, or share a group with it.
	before, after := lost, gained
	if len(joined) == 0 {
		before, after = st.changes(ctx, driver)
	}
	if changed := union(before, after, reached); len(f.Keys) > 0 && changed != nil {
		groups, err := st.keysIn(ctx, driver, f.Keys, changed)
		if err != nil {
			return reach{}, err
		}
		old, err := st.withoutNewGroups(ctx, groups)
		if err != nil {
			return reach{}, err
		}
		if reached, err = st.unchangedRows(ctx, f, []keySet{old}, "the groups that changed may have rows in most files"); err != nil {
			return reach{}, err
		}
		if lost != nil && gained != nil {
			before, after = st.within(ctx, groups, lost), st.within(ctx, groups, gained)
		}
	}
	return reach{st.drivenBy(ctx, baseView, union(before, reached)), st.drivenBy(ctx, headView, union(after, reached))}, nil
}

// changes gives the rows that a table loses and gains. Unless its files have been compared already, both hold the rows that were only rewritten.
func (st *step) changes(ctx context.Context, t *Table) (lost, gained someRows) {
	if key, _, _ := diffKey(t, t.addedRows()); st.diffs[key] == "" {
		return st.rowsOfUnits(ctx, t, t.Removed), st.rowsOfUnits(ctx, t, t.Added)
	}
	of := func(which view) someRows {
		return func(columns []iceberg.NestedField) (string, error) {
			return st.rows(ctx, relation{t, which}, &target{}, columns, nil)
		}
	}
	return of(removedView), of(addedView)
}

// signedRows is rows that a table gains, with the sign 1, or loses, with -1.
type signedRows struct {
	sign int
	rows someRows
}

// signedChanges is changes, without a half that has no rows.
func (st *step) signedChanges(ctx context.Context, t *Table) []signedRows {
	lost, gained := st.changes(ctx, t)
	return slices.DeleteFunc([]signedRows{{1, gained}, {-1, lost}}, func(half signedRows) bool { return half.rows == nil })
}

func (st *step) rowsOfUnits(ctx context.Context, t *Table, units []lake.Unit) someRows {
	if len(units) == 0 {
		return nil
	}
	return func(columns []iceberg.NestedField) (string, error) {
		return st.DB.Relation(ctx, t.Source(), units, columns)
	}
}

// within gives those of the driver's rows that hold one of the keys.
func (st *step) within(ctx context.Context, keys keySet, rows someRows) someRows {
	return func(columns []iceberg.NestedField) (string, error) {
		all, err := rows(columnsRead(st.q.driver, append(st.q.trees(), sql.Select(keys.of...))...))
		if err != nil {
			return "", err
		}
		some, err := st.holdingAny(ctx, all, []keySet{keys})
		return pick(some, columns, unmasked), err
	}
}

func union(parts ...someRows) someRows {
	if parts = slices.DeleteFunc(parts, func(rows someRows) bool { return rows == nil }); len(parts) == 0 {
		return nil
	}
	return func(columns []iceberg.NestedField) (string, error) {
		queries := make([]string, len(parts))
		for i, rows := range parts {
			query, err := rows(columns)
			if err != nil {
				return "", err
			}
			queries[i] = pick(query, columns, unmasked)
		}
		return strings.Join(queries, " UNION ALL "), nil
	}
}

// drivenBy returns the target whose driver has only some rows. The tables joined to it keep only the files that those could meet.
func (st *step) drivenBy(ctx context.Context, side view, rows someRows) *target {
	if rows == nil {
		return nil
	}
	t := &target{view: side, only: map[*Table]someRows{st.q.driver: rows}}
	for _, r := range st.q.relations {
		link, ok := st.q.flow.Links[r.name()]
		whole, _ := r.resolve(t)
		if !ok || st.relation(link.Parent).table != st.q.driver || whole.Files() < prunedFiles {
			st.noteIfMostOfLargest(r, whole.Rows())
			continue
		}
		t.only[r.table] = func(columns []iceberg.NestedField) (string, error) {
			keys, err := st.keysIn(ctx, st.q.driver, columnsNamed(link.ParentColumns), rows)
			if err != nil {
				return "", err
			}
			keys.of, keys.nulls = columnsNamed(link.Columns), false
			units, err := st.unitsHolding(ctx, r, side, keys)
			if err != nil {
				return "", err
			}
			st.noteIfMostOfLargest(r, lake.Rows(units))
			return st.DB.Relation(ctx, r.table.Source(), largestFirst(units), columns)
		}
	}
	return t
}

// outweighsDriver reports a table that would be the driver if its rows had a flow.
func (st *step) outweighsDriver(r relation) bool {
	return r.table.Head.Rows() > max(st.q.driver.Head.Rows(), slightRows)
}

func (st *step) relation(name string) relation {
	return st.q.relations[slices.IndexFunc(st.q.relations, func(r relation) bool { return r.name() == name })]
}

func (st *step) driverRelation() relation { return relation{st.q.driver, headView} }

// unchangedUnits lists the driver's units that are on both sides, and could hold a key of one of the sets.
func (st *step) unchangedUnits(ctx context.Context, sets []keySet) ([]lake.Unit, error) {
	var units []lake.Unit
	for _, keys := range sets {
		holding, err := st.unitsHolding(ctx, st.driverRelation(), baseView, keys)
		if err != nil {
			return nil, err
		}
		units = append(units, lake.Without(holding, units)...)
	}
	return lake.Without(units, st.q.driver.Removed), nil
}

// unchangedRows gives the rows of those units that do hold such a key.
// If it has to look in most files, that is a full scan, and why says why.
func (st *step) unchangedRows(ctx context.Context, f *flow.Flow, sets []keySet, why string) (someRows, error) {
	units, err := st.unchangedUnits(ctx, sets)
	if err != nil || len(units) == 0 {
		return nil, err
	}
	driver := st.q.driver
	columns := columnsRead(driver, append(st.q.trees(), sql.Select(f.Keys...))...)
	rows, err := st.DB.Relation(ctx, driver.Source(), units, columns)
	if err != nil {
		return nil, err
	}
	if rows, err = st.holdingAny(ctx, rows, sets); err != nil {
		return nil, err
	}
	most := driver.Base.Rows()/mostReached + slightRows
	name, err := st.DB.Keep(ctx, st.statement(fmt.Sprintf("%s LIMIT %d", pick(rows, columns, unmasked), most)))
	if err != nil {
		return nil, err
	}
	if n, err := st.count(ctx, name); err != nil || n == most {
		return nil, orLost(err, "the change reaches much of the table")
	}
	st.noteIfMost(units, why)
	return func([]iceberg.NestedField) (string, error) { return "FROM " + name, nil }, nil
}

func orLost(err error, why string) error {
	if err != nil {
		return err
	}
	return lostError(why)
}

// joinedKeys returns the keys of the driver's rows that are joined to a changed row, for each table that leads to one.
func (st *step) joinedKeys(ctx context.Context, f *flow.Flow) ([]keySet, error) {
	for _, r := range st.q.relations {
		_, linked := f.Links[r.name()]
		if r.table != st.q.driver && !linked && hasChanged(r.table) {
			return nil, lostError(r.table.Name + " changed, and is not joined by equal columns")
		}
	}
	return st.keysBelow(ctx, f, st.driverRelation())
}

func hasChanged(t *Table) bool { return len(t.Added)+len(t.Removed) > 0 }

// keysBelow is joinedKeys for any table. The rows of a table joined to it count as
// changed if the query can tell them apart, or if they lead to such rows in turn.
func (st *step) keysBelow(ctx context.Context, f *flow.Flow, parent relation) (sets []keySet, err error) {
	for _, r := range st.q.relations {
		link := f.Links[r.name()]
		if link.Parent != parent.name() {
			continue
		}
		below, err := st.keysBelow(ctx, f, r)
		if err != nil {
			return nil, err
		}
		if len(below) == 0 && !hasChanged(r.table) {
			continue
		}
		changed := func([]iceberg.NestedField) (string, error) { return st.changedJoinedRows(ctx, r, below) }
		keys, err := st.keysIn(ctx, r.table, columnsNamed(link.Columns), changed)
		if err != nil {
			return nil, err
		}
		keys.of, keys.nulls = columnsNamed(link.ParentColumns), false
		sets = append(sets, keys)
	}
	return sets, nil
}

// changedJoinedRows selects a joined table's rows that differ in a column which the query reads, or that hold a key of one of the sets.
func (st *step) changedJoinedRows(ctx context.Context, r relation, sets []keySet) (string, error) {
	columns := columnsRead(r.table, st.q.trees()...)
	signed := []string{"SELECT *, 0 AS " + weightColumn + " FROM (" + pick(scan.Empty(columns), columns, unmasked) + ")"}
	for _, half := range st.signedChanges(ctx, r.table) {
		rows, err := half.rows(columns)
		if err != nil {
			return "", err
		}
		signed = append(signed, fmt.Sprintf("SELECT *, %d AS %s FROM (%s)", half.sign, weightColumn, pick(rows, columns, unmasked)))
	}
	differing := pick(fmt.Sprintf("SELECT * EXCLUDE (%s), sum(%[1]s) AS %[1]s FROM (%[2]s) GROUP BY ALL HAVING sum(%[1]s) <> 0",
		weightColumn, strings.Join(signed, " UNION ALL ")), columns, unmasked)
	if len(sets) == 0 {
		return differing, nil
	}
	all, err := st.rows(ctx, r, &target{view: baseView}, columns, nil)
	if err != nil {
		return "", err
	}
	leading, err := st.holdingAny(ctx, all, sets)
	return differing + " UNION ALL " + pick(leading, columns, unmasked), err
}

// statement marks SQL over the query's columns as secret if the query is.
func (st *step) statement(query string) scan.Statement {
	return scan.Statement{SQL: query, Secret: st.ix.secret}
}

// measure computes both halves.
func (r reach) measure(compute func(*target) (partial.Result, error)) (before, after partial.Result, err error) {
	if r.before != nil {
		if before, err = compute(r.before); err != nil {
			return nil, nil, err
		}
	}
	if r.after != nil {
		after, err = compute(r.after)
	}
	return before, after, err
}
