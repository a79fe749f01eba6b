package measure

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/plan"
	"github.com/wapgate/wapgate/internal/scan"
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
	case r.view == addedView:
		return nil, rowSet{r.table.Added, r.table.Removed}
	case r.view == removedView:
		return nil, rowSet{r.table.Removed, r.table.Added}
	case r.view == baseView || t.view == baseView:
		return &r.table.Base, rowSet{}
	case t.table == r.table:
		return nil, t.rows
	}
	return &r.table.Head, rowSet{}
}

func (r relation) rowsKey(t *target) string {
	side, rows := r.resolve(t)
	if side == nil {
		// Which rows are equal depends on every column.
		return digest(rows.key(), r.table.Head.Schema.Fields())
	}
	keys := make([]string, len(side.Groups))
	for i, g := range side.Groups {
		keys[i] = g.Key
	}
	slices.Sort(keys)
	return digest(keys)
}

// rows returns a query for a relation's raw rows, with at least the given
// columns. If near is set, it may leave out files that hold none of its keys.
func (s *Session) rows(ctx context.Context, r relation, t *target, columns []iceberg.NestedField, near *keyRanges) (string, error) {
	side, set := r.resolve(t)
	switch {
	case side != nil:
		units, err := s.unitsNear(ctx, r.table, side, near)
		if err != nil {
			return "", err
		}
		return s.DB.Relation(ctx, r.table.source(), units, columns)
	case len(set.plus) == 0 || len(set.minus) == 0:
		return s.DB.Relation(ctx, r.table.source(), set.plus, columns)
	}
	sign := ""
	if reverse := (rowSet{set.minus, set.plus}); reverse.key() < set.key() {
		set, sign = reverse, "-"
	}
	key := r.table.UUID + set.key()
	if s.diffs[key] == "" {
		s.Progress("Comparing the rows of "+r.table.Name, 0, 0)
		name, err := s.diff(ctx, r.table, set)
		if err != nil {
			return "", err
		}
		s.diffs[key] = name
	}
	return fmt.Sprintf("SELECT *, unnest(range(%s%s)) AS %s FROM %s WHERE %[1]s%[2]s > 0", sign, surplusColumn, scan.UnitColumn, s.diffs[key]), nil
}

const surplusColumn = "__wapgate_surplus"

// diff keeps each row whose number differs between the two sets of units, with
// the difference. It holds both the added rows and the removed ones.
func (s *Session) diff(ctx context.Context, t *Table, set rowSet) (string, error) {
	columns := t.Head.Schema.Fields()
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = plan.Ident(c.Name)
	}
	all := strings.Join(names, ", ")
	plus, minus, pairedPlus, pairedMinus := pairUp(set)
	var parts []string
	for _, half := range []struct {
		sign                 int
		alone, paired, other []lake.Unit
	}{{1, plus, pairedPlus, pairedMinus}, {-1, minus, pairedMinus, pairedPlus}} {
		whole, err := s.DB.Relation(ctx, t.source(), half.alone, columns)
		if err != nil {
			return "", err
		}
		some, err := s.DB.Lost(ctx, t.source(), half.paired, half.other, columns)
		if err != nil {
			return "", err
		}
		for _, rows := range []string{whole, some} {
			parts = append(parts, fmt.Sprintf("SELECT %s, %d AS %s FROM (%s)", all, half.sign, scan.UnitColumn, rows))
		}
	}
	name, err := s.DB.Keep(ctx, scan.Statement{Secret: t.secret(columns), SQL: fmt.Sprintf(
		"SELECT %s, CAST(sum(%s) AS BIGINT) AS %s FROM (%s) GROUP BY %[1]s HAVING sum(%[2]s) <> 0",
		all, scan.UnitColumn, surplusColumn, strings.Join(parts, " UNION ALL "))})
	if err != nil && ctx.Err() == nil {
		if damage := s.findDamage(ctx, t, slices.Concat(set.plus, set.minus), columns); damage != nil {
			return "", damage
		}
	}
	return name, err
}

// pairUp sets aside the data files that are on both sides with different deletes.
func pairUp(set rowSet) (plus, minus, pairedPlus, pairedMinus []lake.Unit) {
	unpaired := map[string][]lake.Unit{}
	for _, u := range set.minus {
		unpaired[u.Data.FilePath()] = append(unpaired[u.Data.FilePath()], u)
	}
	for _, u := range set.plus {
		if others := unpaired[u.Data.FilePath()]; len(others) > 0 {
			pairedPlus, pairedMinus = append(pairedPlus, u), append(pairedMinus, others[0])
			unpaired[u.Data.FilePath()] = others[1:]
		} else {
			plus = append(plus, u)
		}
	}
	for _, u := range set.minus {
		minus = append(minus, unpaired[u.Data.FilePath()]...)
		delete(unpaired, u.Data.FilePath())
	}
	return plus, minus, pairedPlus, pairedMinus
}

// CheckFiles proves that the data files which a change adds are there and whole.
// Their figures may come from the cache, but a publish needs the files.
func (s *Session) CheckFiles(ctx context.Context, tables []*lake.TableChange) error {
	return inParallel(len(tables), func(i int) error {
		if err := s.DB.Check(ctx, tables[i].IO, dataFiles(tables[i].Added)); err != nil {
			return fmt.Errorf("%s: %w", tables[i].Name, err)
		}
		return nil
	})
}
