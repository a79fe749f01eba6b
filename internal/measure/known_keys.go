package measure

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
)

// spanPerRow bounds how far apart a file's keys may lie for them to be kept, and so the bits that a row takes.
const spanPerRow = 2

// bitmapKey is the one key of a group's partial.
const bitmapKey = "keys"

// knownKeys caches, for each group of a table, a bitmap of integer keys that it was seen
// to hold. A day's orders name customers of any age, so bounds would rule out no file.
//
// Unlike a tally of distinct values, it never takes a scan: it holds what searches happened
// to read. So it can show that a key is there, and never that one isn't.
type knownKeys struct {
	ix   *index
	head []*lake.Group
}

// knownKeysOf returns nil for a column whose keys aren't kept. Keys are cells, so those of a restricted column aren't.
func (s *Session) knownKeysOf(ctx context.Context, t *Table, column iceberg.NestedField) *knownKeys {
	if typ := column.Type.String(); typ != "int" && typ != "long" || t.Restricted.AnyWithin(column) {
		return nil
	}
	ix := s.indexFor(ctx, shapeKey(keyFields{"keys": column, "uuid": t.UUID, "name_mapping": t.NameMapping}), false)
	// A group that is gone takes its keys with it.
	ix.spares = 0
	for _, g := range t.Base.Groups {
		ix.use(g.Key, false)
	}
	for _, g := range t.Head.Groups {
		ix.use(g.Key, true)
	}
	return &knownKeys{ix, t.Head.Groups}
}

// of returns the keys that a group is known to hold. It may hold more.
func (known *knownKeys) of(ctx context.Context, g *lake.Group) *roaring64.Bitmap {
	keys := roaring64.New()
	if !known.ix.has(ctx, g.Key) {
		return keys
	}
	if p, err := known.ix.total(g.Key); err == nil && len(p[bitmapKey]) == 1 {
		if _, err := keys.FromBase64(string(p[bitmapKey][0])); err != nil {
			keys.Clear()
		}
	}
	return keys
}

// keep caches the keys that a group was seen to hold.
func (known *knownKeys) keep(g *lake.Group, keys *roaring64.Bitmap) {
	keys.RunOptimize()
	if text, err := keys.ToBase64(); err == nil {
		known.ix.put(g.Key, partial.Result{bitmapKey: {partial.State(text)}}, nil)
	}
}

// dropKnown drops the keys that the cache knows the head to hold.
func (k *keySearch) dropKnown(ctx context.Context) error {
	if k.known == nil {
		return nil
	}
	held := roaring64.New()
	for _, g := range k.known.head {
		held.Or(k.known.of(ctx, g))
	}
	if held.IsEmpty() {
		return nil
	}
	const whole = "CASE WHEN k = TRY_CAST(k AS BIGINT) THEN CAST(k AS BIGINT) END"
	var unknown []string
	keys := scan.Statement{SQL: fmt.Sprintf("SELECT v FROM (SELECT %s AS v FROM (%s)) WHERE v IS NOT NULL", whole, k.left.SQL), Secret: k.left.Secret}
	err := k.DB.Rows(ctx, keys, scan.Limit{}, func(row scan.Row) error {
		if !held.Contains(uint64(row.Int(0))) {
			unknown = append(unknown, strconv.FormatInt(row.Int(0), 10))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return k.setLeft(ctx, fmt.Sprintf("%s WHERE %s IS NULL OR %[2]s IN (SELECT unnest(CAST('[%s]' AS BIGINT[])))", k.left.SQL, whole, strings.Join(unknown, ",")))
}

// learn caches the keys of those units in which they lie close together, and notes the others as read.
func (k *keySearch) learn(ctx context.Context, units []lake.Unit, groupOf map[string]*lake.Group) error {
	var dense []lake.Unit
	for _, u := range units {
		if k.known != nil && isDense(u, k.column) {
			dense = append(dense, u)
		} else {
			k.read = append(k.read, u)
		}
	}
	if len(dense) == 0 || k.Cache.Local == nil {
		return nil
	}
	rows, err := k.DB.Relation(ctx, k.table.Source(), dense, []iceberg.NestedField{k.column})
	if err != nil {
		return err
	}
	learnt := map[*lake.Group]*roaring64.Bitmap{}
	for _, u := range dense {
		if g := groupOf[u.Key]; learnt[g] == nil {
			learnt[g] = k.known.of(ctx, g)
		}
	}
	words := fmt.Sprintf("SELECT %s, (%s >> 5) << 5, bit_or(CAST(1 AS BIGINT) << (%[2]s & 31)) FROM (%s) WHERE %[2]s >= 0 GROUP BY 1, 2",
		scan.UnitColumn, "CAST("+sql.Ident(k.column.Name)+" AS BIGINT)", rows)
	err = k.DB.Rows(ctx, scan.Statement{SQL: words}, scan.Limit{}, func(row scan.Row) error {
		addWord(learnt[groupOf[dense[row.Int(0)].Key]], uint64(row.Int(1)), uint32(row.Int(2)))
		return nil
	})
	if err != nil {
		return err
	}
	for g, keys := range learnt {
		k.known.keep(g, keys)
	}
	return nil
}

func isDense(u lake.Unit, column iceberg.NestedField) bool {
	b := boundsOf(u.Data, column)
	if !b.known || b.onlyNulls {
		return false
	}
	low, high := fromSortable(b.low), fromSortable(b.high)
	return low >= 0 && high-low < spanPerRow*u.Data.Count()
}

// addWord adds the keys from first on whose bits are set.
func addWord(keys *roaring64.Bitmap, first uint64, word uint32) {
	if word == math.MaxUint32 {
		keys.AddRange(first, first+32)
		return
	}
	for ; word != 0; word &= word - 1 {
		keys.Add(first + uint64(bits.TrailingZeros32(word)))
	}
}
