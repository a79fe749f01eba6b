package measure

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/big"
	"slices"
	"sort"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// maxRanges is how finely a set of keys is described for pruning.
const maxRanges = 4096

// bounds is a closed range of a column's values, in an encoding that sorts as
// bytes. Unless known is set, it is every value.
type bounds struct {
	low, high string
	known     bool
	// onlyNulls marks the bounds of no value at all.
	onlyNulls bool
}

var noValues = bounds{known: true, onlyNulls: true}

func (b bounds) join(other bounds) bounds {
	switch {
	case b.onlyNulls:
		return other
	case other.onlyNulls:
		return b
	}
	return bounds{low: min(b.low, other.low), high: max(b.high, other.high), known: b.known && other.known}
}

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
		if !ok || boundKey(column.Type) == "" || all != nil && len(s.groupsNear(ctx, t, t.Base.Groups, all)) == 0 {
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
	asItIs := func(c scan.Column) string { return sql.Ident(c.Name) }
	return s.query(ctx, plan.Query{Name: "the keys to look for", Raw: true, SQL: near.Keys}, asItIs, func(keys scan.Statement, _ []string) error { return run(keys) })
}

// rangesOfKeys describes the keys that a statement of one column gives. With nulls,
// a null key is looked for too. It returns nil if bounds can't tell where the keys are.
func (s *Session) rangesOfKeys(ctx context.Context, t *Table, column iceberg.NestedField, keys scan.Statement, nulls bool) (*keyRanges, error) {
	key := boundKey(column.Type)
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

// boundKey returns SQL that turns the key k into text or a number that sorts as
// the bounds of a column of type t do. It is empty if such bounds aren't used.
func boundKey(t iceberg.Type) string {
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

// decimalBytes hold the digits of any decimal.
const decimalBytes = 16

// sortableDigits is sortable for a decimal without its point.
func sortableDigits(digits *big.Int) string {
	shifted := new(big.Int).Lsh(big.NewInt(1), 8*decimalBytes-1)
	return string(shifted.Add(shifted, digits).FillBytes(make([]byte, decimalBytes)))
}

func sortable(n int64) string { return string(binary.BigEndian.AppendUint64(nil, uint64(n)^(1<<63))) }

func fromSortable(s string) int64 { return int64(binary.BigEndian.Uint64([]byte(s)) ^ (1 << 63)) }

// boundsOf reads a file's bounds from its manifest entry. They may be cut short,
// which keeps them true, or absent.
func boundsOf(file iceberg.DataFile, column iceberg.NestedField) bounds {
	decode := func(raw []byte) (string, bool) {
		switch column.Type.(type) {
		case iceberg.StringType:
			return string(raw), len(raw) > 0
		case iceberg.UUIDType:
			// Java compares UUIDs as signed numbers when it joins the bounds of several row groups.
			id, err := uuid.FromBytes(raw)
			return id.String(), err == nil && len(file.SplitOffsets()) == 1
		case iceberg.DecimalType:
			if len(raw) == 0 || len(raw) > decimalBytes {
				return "", false
			}
			digits := new(big.Int).SetBytes(raw)
			if raw[0] >= 0x80 {
				digits.Sub(digits, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
			}
			return sortableDigits(digits), true
		}
		switch len(raw) {
		case 4: // An int, a date, or a long that was once an int.
			return sortable(int64(int32(binary.LittleEndian.Uint32(raw)))), true
		case 8:
			return sortable(int64(binary.LittleEndian.Uint64(raw))), true
		}
		return "", false
	}
	lower, upper := lake.Bounds(file, column)
	low, lowOK := decode(lower)
	high, highOK := decode(upper)
	if nulls, counted := file.NullValueCounts()[column.ID]; counted && nulls == file.Count() && !lowOK && !highOK {
		return noValues
	}
	return bounds{low: low, high: high, known: lowOK && highOK && low <= high}
}

// unitsNear lists a side's units, but for those that hold none of the keys. Each
// group's bounds are cached, so that a warm audit lists only groups that could match.
func (s *Session) unitsNear(ctx context.Context, t *Table, side *lake.Side, near *keyRanges) ([]lake.Unit, error) {
	if near == nil {
		listed, err := listUnits(ctx, side.Groups)
		return slices.Concat(listed...), err
	}
	groups := s.groupsNear(ctx, t, side.Groups, near)
	listed, err := listUnits(ctx, groups)
	if err != nil {
		return nil, err
	}
	for k := near; k != nil; k = k.also {
		ix := s.boundsIndex(ctx, t, k.column)
		for i, g := range groups {
			keepBounds(ix, g, listed[i], k.column)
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

// boundsOfGroups lists only the groups whose bounds aren't cached.
func (s *Session) boundsOfGroups(ctx context.Context, t *Table, groups []*lake.Group, column iceberg.NestedField) ([]bounds, error) {
	ix, inHead := s.boundsIndex(ctx, t, column), keysOf(t.Head.Groups)
	absent := slices.DeleteFunc(slices.Clone(groups), func(g *lake.Group) bool {
		ix.use(g.Key, inHead[g.Key])
		return ix.has(ctx, g.Key)
	})
	listed, err := listUnits(ctx, absent)
	if err != nil {
		return nil, err
	}
	for i, g := range absent {
		keepBounds(ix, g, listed[i], column)
	}
	return lists.Map(groups, func(g *lake.Group) bounds { return cachedBounds(ix, g.Key) }), nil
}

// keepBounds caches the bounds of a group, given its units.
func keepBounds(ix *index, g *lake.Group, units []lake.Unit, column iceberg.NestedField) {
	if ix.entry(g.Key) != nil {
		return
	}
	all := noValues
	for _, u := range units {
		all = all.join(boundsOf(u.Data, column))
	}
	switch {
	case all.onlyNulls:
		ix.put(g.Key, partial.Result{"only nulls": {""}}, nil)
	case all.known:
		ix.put(g.Key, partial.Result{"bounds": {partial.State(strconv.QuoteToASCII(all.low)), partial.State(strconv.QuoteToASCII(all.high))}}, nil)
	default:
		ix.put(g.Key, partial.Result{}, nil)
	}
}

func (s *Session) boundsIndex(ctx context.Context, t *Table, column iceberg.NestedField) *index {
	// Bounds are cells, so those of a restricted column aren't kept.
	ephemeral := len(t.Restricted.Within(column)) > 0
	return s.indexFor(ctx, shapeKey(keyFields{"bounds": column.ID, "uuid": t.UUID, "type": column.Type.String()}), ephemeral)
}

// groupsNear leaves out the groups that are known to hold none of the keys.
func (s *Session) groupsNear(ctx context.Context, t *Table, groups []*lake.Group, near *keyRanges) []*lake.Group {
	if near == nil {
		return groups
	}
	ix, inHead := s.boundsIndex(ctx, t, near.column), keysOf(t.Head.Groups)
	groups = slices.DeleteFunc(slices.Clone(groups), func(g *lake.Group) bool {
		ix.use(g.Key, inHead[g.Key])
		return len(near.ranges) == 0 || ix.has(ctx, g.Key) && !near.mayHold(cachedBounds(ix, g.Key))
	})
	return s.groupsNear(ctx, t, groups, near.also)
}

func cachedBounds(ix *index, key string) bounds {
	if ix.entry(key) == nil {
		return bounds{}
	}
	p, err := ix.total(key)
	if err == nil && p["only nulls"] != nil {
		return noValues
	}
	if err != nil || len(p["bounds"]) != 2 {
		return bounds{}
	}
	low, lowErr := strconv.Unquote(string(p["bounds"][0]))
	high, highErr := strconv.Unquote(string(p["bounds"][1]))
	return bounds{low: low, high: high, known: lowErr == nil && highErr == nil}
}
