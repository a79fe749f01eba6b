package measure

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/support/panics"
)

// rowSet is the rows of some units, EXCEPT ALL the rows of others. A rewritten
// file carries old rows, so these are the rows that are really new.
type rowSet struct{ plus, minus []lake.Unit }

func (r rowSet) key() string {
	plus, minus := lake.Keys(r.plus), lake.Keys(r.minus)
	slices.Sort(plus)
	slices.Sort(minus)
	return digest(plus, minus)
}

// resolve says what a relation holds for a target: a side, or else a row set.
func (r relation) resolve(t *target) (*lake.Side, rowSet) {
	switch {
	case r.view == addedView || r.view == gainedView:
		return nil, r.table.addedRows()
	case r.view == removedView || r.view == lostView:
		return nil, r.table.removedRows()
	case r.view == baseView || t.view == baseView:
		return &r.table.Base, rowSet{}
	case t.table == r.table:
		return nil, t.rows
	}
	return &r.table.Head, rowSet{}
}

// lenient returns gainedView or lostView if a relation holds those rows for a target, and else "".
func (r relation) lenient(t *target) view {
	switch {
	case !r.table.MayHaveAlikeRows():
	case r.view == gainedView || r.view == lostView:
		return r.view
	case r.view == headView && t.table == r.table:
		return t.lenient
	}
	return ""
}

func (r relation) rowsKey(t *target) string {
	side, rows := r.resolve(t)
	if v := r.lenient(t); v != "" {
		return digest(rows.key(), r.table.Head.Schema.Fields(), v, r.table.Alike)
	}
	if side == nil {
		// Which rows are equal depends on every column.
		return digest(rows.key(), r.table.Head.Schema.Fields())
	}
	return sideKey(*side)
}

func sideKey(side lake.Side) string {
	keys := lists.Map(side.Groups, func(g *lake.Group) string { return g.Key })
	slices.Sort(keys)
	return digest(keys)
}

// rows returns a query for a relation's raw rows, with at least the given
// columns. If near is set, it may leave out files that hold none of its keys.
func (s *Session) rows(ctx context.Context, r relation, t *target, columns []iceberg.NestedField, near *keyRanges) (string, error) {
	side, set := r.resolve(t)
	switch {
	case t.only[r.table] != nil:
		return t.only[r.table](columns)
	case side != nil:
		units, err := s.unitsNear(ctx, r.table, side, near)
		if err != nil {
			return "", err
		}
		return s.DB.Relation(ctx, r.table.Source(), largestFirst(units), columns)
	case len(set.plus) == 0 || len(set.minus) == 0:
		return s.DB.Relation(ctx, r.table.Source(), set.plus, columns)
	case r.lenient(t) != "":
		return s.lenientRows(ctx, r.table, r.lenient(t))
	}
	name, sign, err := s.compared(ctx, r.table, set)
	return surplusRows(name, sign), err
}

// compared returns the table that holds a set's comparison, and diffKey's sign.
func (s *Session) compared(ctx context.Context, t *Table, set rowSet) (name, sign string, err error) {
	key, set, sign := diffKey(t, set)
	if s.diffs[key] == "" {
		if name, err = s.compare(ctx, t, set); err != nil {
			return "", "", err
		}
		s.diffs[key] = name
	}
	return s.diffs[key], sign, nil
}

// surplusRows returns a query for each copy of the rows that one side of a comparison has more of.
func surplusRows(table, sign string) string {
	return fmt.Sprintf("SELECT *, unnest(range(%s%s)) AS %s FROM %s WHERE %[1]s%[2]s > 0", sign, surplusColumn, scan.UnitColumn, table)
}

// diffKey names the comparison of a set, which is also that of its reverse. The sign is "-" if the set that is compared is the reverse.
func diffKey(t *Table, set rowSet) (key string, compared rowSet, sign string) {
	if reverse := (rowSet{set.minus, set.plus}); reverse.key() < set.key() {
		set, sign = reverse, "-"
	}
	return t.UUID + set.key(), set, sign
}

// largestFirst orders units for a join. DuckDB judges a table's size by its first file, and
// would build its hash table from a large table that has just had a few rows added.
func largestFirst(units []lake.Unit) []lake.Unit {
	return slices.SortedStableFunc(slices.Values(units), func(a, b lake.Unit) int { return cmp.Compare(b.Data.Count(), a.Data.Count()) })
}

// CheckFiles proves that the data files which a change adds are there and whole.
// Their figures may come from the cache, but a publish needs the files.
func (s *Session) CheckFiles(ctx context.Context, tables []*lake.TableChange) error {
	return panics.Each(len(tables), parallelTables, func(i int) error {
		if err := s.DB.Check(ctx, tables[i].IO, scan.DataFiles(tables[i].Added)); err != nil {
			return fmt.Errorf("%s: %w", tables[i].Name, err)
		}
		return nil
	})
}

func (s *Session) count(ctx context.Context, table string) (n int64, err error) {
	err = s.DB.Rows(ctx, scan.Statement{SQL: "SELECT count(*) FROM " + table}, scan.Limit{}, func(row scan.Row) error {
		n = row.Int(0)
		return nil
	})
	return n, err
}

func bytesOf(units []lake.Unit) (bytes int64) {
	for _, u := range units {
		bytes += u.Data.FileSizeBytes()
	}
	return bytes
}

func newestFirst(groups []*lake.Group) []*lake.Group {
	return slices.SortedStableFunc(slices.Values(groups), func(a, b *lake.Group) int { return cmp.Compare(b.Sequence, a.Sequence) })
}

func keysOf(groups []*lake.Group) map[string]bool {
	keys := make(map[string]bool, len(groups))
	for _, g := range groups {
		keys[g.Key] = true
	}
	return keys
}

const parallelManifests = 8

func listUnits(ctx context.Context, groups []*lake.Group) ([][]lake.Unit, error) {
	listed := make([][]lake.Unit, len(groups))
	return listed, panics.Each(len(groups), parallelManifests, func(i int) (err error) {
		listed[i], err = groups[i].Units(ctx)
		return err
	})
}
