package measure

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
)

// withoutNewGroups leaves out of an append's keys those that the base doesn't have, where bounds can't show it. They can't
// for hashes, or for invoice numbers of which some start with a letter. So the key's distinct values are followed, for their tally.
func (st *step) withoutNewGroups(ctx context.Context, keys keySet) (keySet, error) {
	driver := st.q.driver
	at := slices.IndexFunc(keys.of, func(key sql.Expr) bool {
		_, plain := plainColumn(driver, key)
		return plain && !isOfTime(driver, key)
	})
	if at < 0 || len(driver.Removed) > 0 || !st.ix.lasts() {
		return keys, nil
	}
	units, err := st.unchangedUnits(ctx, []keySet{keys})
	if err != nil || !st.isMost(units) {
		return keys, err
	}
	st.groupKeys.Lock()
	defer st.groupKeys.Unlock()
	f, d := st.distinctOf(ctx, keys.of[at])
	// This loads the baseline's entries. One with no tally shows that the keys are too many to keep.
	f.recall(ctx, &target{view: baseView})
	tooMany := slices.ContainsFunc(slices.Collect(maps.Values(f.ix.entries)), func(e *entry) bool { return e.Tally == nil })
	if tooMany || !d.canKeep(f.step) || plan.IsFloat(d.valueType) {
		return keys, nil
	}
	if err := f.withoutScans(ctx); err != nil {
		return keys, err
	}
	if err := f.withScans(ctx); err != nil || f.base.tally == nil {
		return keys, err
	}
	old, err := f.read(ctx, f.base.tally)
	if err != nil {
		return keys, st.unlessFatal(ctx, err)
	}
	sought := d.kept(f.step, f.base.tally, fmt.Sprintf("SELECT *, %s AS %s FROM %s", keyName(at), valueColumn, keys.table))
	keys.table, err = st.DB.Keep(ctx, st.statement(fmt.Sprintf(
		"SELECT * EXCLUDE (%s) FROM (%s) AS a SEMI JOIN (%s) AS b USING (%[1]s) UNION ALL FROM %[4]s WHERE %[5]s IS NULL",
		valueColumn, sought, old, keys.table, keyName(at))))
	return keys, err
}

// distinctOf returns the query that counts the distinct values of one of the driver's columns, on both sides.
func (st *step) distinctOf(ctx context.Context, column sql.Expr) (*followedQuery, *distinct) {
	field, _ := plainColumn(st.q.driver, column)
	sqlType, _ := scan.SQLType(field.Type)
	d, call := &distinct{counted{value: column, valueType: sqlType}}, sql.Call("count", column)
	call.Distinct = true
	q := st.queryOver(st.driverRelation())
	q.opaque, q.follower = true, d
	_, q.flow = driverOf(q.from, q.relations)
	q.addAggregate(&aggregate{kind: partial.Count{}, arg: call, sqlType: "BIGINT"}, q.owners[0])
	q.want(target{view: baseView})
	q.want(target{view: headView})
	return st.followed(ctx, q), d
}

// queryOver returns a query over one of the step's tables, with no aggregate yet.
func (st *step) queryOver(r relation) *sharedQuery {
	from := sql.Select()
	from.From = &sql.NamedTable{Name: r.name()}
	return &sharedQuery{from: from, relations: []relation{r}, driver: r.table, owners: st.q.owners}
}
