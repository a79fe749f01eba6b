package measure

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// keySet is some keys that are looked for among a table's rows.
type keySet struct {
	// of are expressions over the table's columns, and table holds values of them, in the columns that keyName names.
	of    []sql.Expr
	table string
	// nulls says that a null is a key like any other, as it is in a group and isn't in a join.
	nulls bool
}

// keyName is a name that no table's column has.
func keyName(i int) string { return "__wapgate_key" + strconv.Itoa(i) }

func keyNames(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = keyName(i)
	}
	return names
}

// asKeys gives expressions the names of keys.
func asKeys(keys []sql.Expr) []sql.Expr {
	named := make([]sql.Expr, len(keys))
	for i, key := range keys {
		named[i] = sql.As(key, keyName(i))
	}
	return named
}

func columnsNamed(names []string) []sql.Expr {
	return lists.Map(names, func(name string) sql.Expr { return sql.Column(name) })
}

// keysIn collects the keys that some of a table's rows hold.
func (st *step) keysIn(ctx context.Context, t *Table, of []sql.Expr, rows someRows) (keys keySet, err error) {
	list := sql.Select(asKeys(of)...)
	from, err := rows(columnsRead(t, list))
	if err != nil {
		return keys, err
	}
	selected, err := st.DB.PrintQuery(ctx, list)
	if err != nil {
		return keys, err
	}
	name, err := st.DB.Keep(ctx, st.statement("SELECT DISTINCT * FROM ("+selected+" FROM ("+from+"))"))
	return keySet{of, name, true}, err
}

// holdingAny selects those of some rows that hold a key of any of the sets, each once.
func (st *step) holdingAny(ctx context.Context, rows string, sets []keySet) (string, error) {
	var queries []string
	rest := "(" + rows + ")"
	for _, keys := range sets {
		var same []string
		for i, e := range keys.of {
			text, err := sql.PrintExpr(ctx, st.DB, e)
			if err != nil {
				return "", err
			}
			same = append(same, "("+text+")"+equality(keys.nulls)+keyName(i))
		}
		join := fmt.Sprintf("JOIN (SELECT %s FROM %s) ON %s", strings.Join(keyNames(len(keys.of)), ", "), keys.table, strings.Join(same, " AND "))
		queries = append(queries, "SELECT * FROM "+rest+" SEMI "+join)
		rest = "(SELECT * FROM " + rest + " ANTI " + join + ")"
	}
	return strings.Join(queries, " UNION ALL "), nil
}

func equality(nulls bool) string {
	if nulls {
		return " IS NOT DISTINCT FROM "
	}
	return " = "
}

// unitsHolding lists the units of a table's base or head, but for those that can be shown to hold none of the keys.
func (st *step) unitsHolding(ctx context.Context, r relation, view view, keys keySet) ([]lake.Unit, error) {
	st.shared.Lock()
	defer st.shared.Unlock()
	side, _ := r.resolve(&target{view: view})
	var units []lake.Unit
	pruned := false
	for i, e := range keys.of {
		var holding []lake.Unit
		var err error
		values := st.statement("SELECT " + keyName(i) + " FROM " + keys.table)
		if column, ok := plainColumn(r.table, e); ok {
			near, rangeErr := st.rangesOfKeys(ctx, r.table, column, values, keys.nulls)
			if rangeErr != nil {
				return nil, rangeErr
			} else if near == nil {
				continue
			}
			holding, err = st.unitsNear(ctx, r.table, side, near)
		} else if isOfTime(r.table, e) && view == baseView {
			holding, err = st.unitsOfPeriods(ctx, r, e, values)
		} else {
			continue
		}
		if err != nil || len(holding) == 0 {
			return nil, err
		}
		if pruned {
			ruledOut := lake.Without(holding, units)
			holding = lake.Without(holding, ruledOut)
		}
		units, pruned = holding, true
	}
	if !pruned {
		return st.unitsNear(ctx, r.table, side, nil)
	}
	return units, nil
}

// plainColumn returns the column that an expression over a table's bare columns is, if it is one.
func plainColumn(t *Table, e sql.Expr) (iceberg.NestedField, bool) {
	if ref, ok := e.(*sql.ColumnRef); ok && len(ref.Parts) == 1 {
		return t.column(ref.Parts[0])
	}
	return iceberg.NestedField{}, false
}

// isOfTime reports whether an expression reads only dates and times, as a period does.
func isOfTime(t *Table, e sql.Expr) bool {
	return !slices.ContainsFunc(columnsRead(t, e), func(f iceberg.NestedField) bool {
		return f.Type.String() != "date" && !strings.HasPrefix(f.Type.String(), "timestamp")
	})
}

// unitsOfPeriods lists the base's units in which an expression takes one of some values. Bounds would need to know what the
// expression does, so each unit's values are counted, and cached as any count is. Equal values have one hash, however they are spelled.
func (st *step) unitsOfPeriods(ctx context.Context, r relation, period sql.Expr, values scan.Statement) ([]lake.Unit, error) {
	wanted := map[string]bool{}
	values.SQL = "SELECT DISTINCT CAST(hash(k) AS VARCHAR) FROM (" + values.SQL + ") AS keys(k)"
	err := st.DB.Text(ctx, values, func(row []*string) error {
		wanted[partial.Key(0, row)] = true
		return nil
	})
	if err != nil {
		return nil, err
	}
	q := st.queryOver(r)
	q.addAggregate(&aggregate{kind: partial.Count{}}, st.q.owners[0])
	q.groupings = []Grouping{{Owner: st.q.owners[0], Keys: []sql.Expr{sql.Call("hash", period)}, spelled: []bool{false}}}
	holdsOne := func(counts partial.Result) bool {
		return slices.ContainsFunc(counts.Keys(0), func(key string) bool { return wanted[key] })
	}
	return st.unitsWhere(ctx, q, holdsOne)
}

// unitsWhere computes a query over one table unit by unit, and lists the base's units but for those whose partial
// fails a test. If some units' partials all fail it, their merge must too.
func (s *Session) unitsWhere(ctx context.Context, q *sharedQuery, test func(partial.Result) bool) ([]lake.Unit, error) {
	base := q.want(target{view: baseView})
	q.want(target{view: headView}) // It is the next audit's base.
	if err := s.runAlone(ctx, q); err != nil {
		return nil, err
	}
	p := &pendingTotal{ix: s.index(ctx, q, s.localEngine()), query: q, others: q.othersKey(base)}
	groups := slices.DeleteFunc(slices.Clone(q.driver.Base.Groups), func(g *lake.Group) bool {
		if !p.ix.has(ctx, p.groupKey(g)) {
			return false
		}
		total, err := p.ix.total(p.groupKey(g))
		return err == nil && !test(total)
	})
	listed, err := listUnits(ctx, groups)
	units := slices.Concat(listed...)
	p.ix.findUnits(ctx, lists.Map(units, p.unitKey), lists.Map(groups, p.groupKey))
	return slices.DeleteFunc(units, func(u lake.Unit) bool {
		own, ok := p.ix.units[p.unitKey(u)]
		return ok && !test(own)
	}), err
}
