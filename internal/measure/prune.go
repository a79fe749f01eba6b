package measure

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"sort"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
)

// maxRanges is how finely a set of keys is described for pruning.
const maxRanges = 4096

// keyRanges are sorted ranges that hold all the keys that a query looks for.
type keyRanges struct {
	column iceberg.NestedField
	ranges []bounds
	// also, if set, holds another column of the same keys.
	also *keyRanges
}

func (k *keyRanges) mayHold(b bounds) bool {
	if !b.known {
		return len(k.ranges) > 0
	}
	at := sort.Search(len(k.ranges), func(i int) bool { return k.ranges[i].high >= b.low })
	return !b.onlyNulls && at < len(k.ranges) && k.ranges[at].low <= b.high
}

// rangesOf runs a Near's queries, until one clears main. It returns nil if bounds can't tell where the keys are.
func (s *Session) rangesOf(ctx context.Context, t *Table, near plan.Near) (all *keyRanges, err error) {
	for _, one := range append([]plan.Near{near}, near.Also...) {
		column, ok := t.column(one.Column)
		if !ok || keyAsBound(column.Type) == "" || all != nil && len(s.groupsNear(ctx, t, t.Base.Groups, all)) == 0 {
			continue
		}
		err := s.withKeys(ctx, one, func(keys scan.Statement) error {
			k, err := s.rangesOfKeys(ctx, t, column, keys, one.Nulls)
			if k != nil && err == nil {
				k.also, all = all, k
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// withKeys makes a Near's query ready to run.
func (s *Session) withKeys(ctx context.Context, near plan.Near, run func(scan.Statement) error) error {
	return s.query(ctx, plan.Query{Name: "the keys to look for", Raw: true, SQL: near.Keys}, asItIs, func(keys scan.Statement, _ []string) error { return run(keys) })
}

// rangesOfKeys describes the keys that a statement of one column gives. With nulls,
// a null key is looked for too. It returns nil if bounds can't tell where the keys are.
func (s *Session) rangesOfKeys(ctx context.Context, t *Table, column iceberg.NestedField, keys scan.Statement, nulls bool) (*keyRanges, error) {
	key := keyAsBound(column.Type)
	if key == "" {
		return nil, nil
	}
	values, sought := fmt.Sprintf("(SELECT k, %s AS v FROM (%s) AS keys(k))", key, keys.SQL), "count(k)"
	if nulls {
		sought = "count(*)"
	}
	// Keys that only grow need no sorting: one range around them all clears main.
	k, unplaced := &keyRanges{column: column}, false
	keys.SQL = fmt.Sprintf("SELECT min(v), max(v), %s - count(v) FROM %s", sought, values)
	err := s.DB.Rows(ctx, keys, scan.Limit{}, func(row scan.Row) error {
		unplaced = row.Int(2) > 0
		return k.add(row)
	})
	if err != nil || unplaced {
		return nil, err
	}
	if len(k.ranges) == 0 || k.ranges[0].low == k.ranges[0].high || len(s.groupsNear(ctx, t, t.Base.Groups, k)) == 0 {
		return k, nil
	}
	k.ranges = nil
	keys.SQL = fmt.Sprintf(
		"SELECT min(v), max(v) FROM (SELECT v, ntile(%d) OVER (ORDER BY v) AS n FROM (SELECT DISTINCT v FROM %s WHERE v IS NOT NULL)) GROUP BY n ORDER BY n",
		maxRanges, values)
	return k, s.DB.Rows(ctx, keys, scan.Limit{}, k.add)
}

// keyAsBound returns SQL that turns the key k into text or a number that sorts as
// the bounds of a column of type t do. It is empty if such bounds aren't used.
func keyAsBound(t iceberg.Type) string {
	if _, decimal := t.(iceberg.DecimalType); decimal {
		sqlType, _ := scan.SQLType(t)
		return "TRY_CAST(k AS " + sqlType + ")"
	}
	return map[string]string{
		"string": "CAST(k AS VARCHAR)", "uuid": "CAST(TRY_CAST(k AS UUID) AS VARCHAR)", "int": "TRY_CAST(k AS BIGINT)", "long": "TRY_CAST(k AS BIGINT)",
		"date": "TRY_CAST(k AS DATE) - DATE '1970-01-01'", "timestamp": "epoch_us(k)", "timestamptz": "epoch_us(k)",
	}[t.String()]
}

// add takes a range from the first two cells of a row, unless they are null.
func (k *keyRanges) add(row scan.Row) error {
	if low := row.Value(0); !low.Null() {
		k.ranges = append(k.ranges, bounds{low: k.encode(low), high: k.encode(row.Value(1)), known: true})
	}
	return nil
}

func (k *keyRanges) encode(key plan.Value) string {
	if key.Text != nil {
		return *key.Text
	}
	if decimal, ok := k.column.Type.(iceberg.DecimalType); ok {
		return sortableDigits(new(big.Rat).Mul(key.Rat, new(big.Rat).SetInt(powerOfTen(decimal.Scale()))).Num())
	}
	return sortable(key.Int())
}

// unitsNear lists a side's units, but for those that hold none of the keys. Each
// group's bounds are cached, so that a warm audit lists only groups that could match.
func (s *Session) unitsNear(ctx context.Context, t *Table, side *lake.Side, near *keyRanges) ([]lake.Unit, error) {
	groups := s.groupsNear(ctx, t, side.Groups, near)
	listed, err := listUnits(ctx, groups)
	if err != nil {
		return nil, err
	}
	for k := near; k != nil; k = k.also {
		cached := s.groupBoundsOf(ctx, t, k.column)
		for i, g := range groups {
			cached.keep(g, listed[i])
		}
	}
	return near.among(slices.Concat(listed...)), nil
}

// among returns the units that may hold a key. With no ranges to go by, all may.
func (k *keyRanges) among(units []lake.Unit) []lake.Unit {
	if k == nil {
		return units
	}
	return k.also.among(slices.DeleteFunc(slices.Clone(units), func(u lake.Unit) bool { return !k.mayHold(boundsOf(u.Data, k.column)) }))
}

// groupsNear leaves out the groups that are known to hold none of the keys.
func (s *Session) groupsNear(ctx context.Context, t *Table, groups []*lake.Group, near *keyRanges) []*lake.Group {
	if near == nil {
		return groups
	}
	cached := s.groupBoundsOf(ctx, t, near.column)
	groups = slices.DeleteFunc(slices.Clone(groups), func(g *lake.Group) bool {
		if len(near.ranges) == 0 {
			cached.use(g)
			return true
		}
		return cached.has(ctx, g) && !near.mayHold(cached.of(g))
	})
	return s.groupsNear(ctx, t, groups, near.also)
}
