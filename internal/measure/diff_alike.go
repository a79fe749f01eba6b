package measure

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure/alike"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// The rows that a change gains and loses are those that it adds and removes, less the pairs that
// are alike. They are worked out from the exact comparison, so no file is read for them, and it
// makes no difference which engine compared.

// Gained names, for SQL, the added rows that count as a change. Lost names the removed ones.
func (t *Table) Gained() string { return t.relationName(gainedView, addedView) }

// Lost is Gained for the removed rows.
func (t *Table) Lost() string { return t.relationName(lostView, removedView) }

func (t *Table) relationName(lenient, exact view) string {
	if !t.MayHaveAlikeRows() {
		return string(exact) + "." + sql.TableIdent(t.Name)
	}
	return sql.Ident(string(lenient)) + "." + sql.TableIdent(t.Name)
}

// MayHaveAlikeRows reports whether the rows gained and lost can be other than those added and removed.
func (t *Table) MayHaveAlikeRows() bool {
	return len(t.Alike) > 0 && len(t.Added) > 0 && len(t.Removed) > 0
}

// lenientRows returns a query for the rows of gainedView or lostView.
func (s *Session) lenientRows(ctx context.Context, t *Table, v view) (string, error) {
	key := digest(t.UUID, t.addedRows().key(), t.Alike)
	if s.diffs[key] == "" {
		exact, sign, err := s.compared(ctx, t, t.addedRows())
		if err != nil {
			return "", err
		}
		rows := fmt.Sprintf("SELECT %s, %s%s AS %[3]s FROM %s", t.columnList(), sign, surplusColumn, exact)
		name, err := s.dropAlike(ctx, t, rows)
		if err != nil {
			return "", fmt.Errorf("pair its rows that differ only within `volatile` and `tolerance`: %w", err)
		}
		s.diffs[key] = name
	}
	if v == lostView {
		return surplusRows(s.diffs[key], "-"), nil
	}
	return surplusRows(s.diffs[key], ""), nil
}

// dropAlike takes a query for rows with their surplus, and keeps what is left once alike rows have cancelled.
func (s *Session) dropAlike(ctx context.Context, t *Table, rows string) (string, error) {
	var floats []alike.Float
	for _, c := range t.Head.Schema.Fields() {
		floats = append(floats, t.Alike.Floats(c, sql.Ident(c.Name))...)
	}
	if len(floats) > 0 {
		return s.dropNear(ctx, t, rows, floats)
	}
	return s.dropRestamped(ctx, t, rows)
}

// fixedCells returns SQL for what alike rows share of each column, given what qualifies a column's name.
func fixedCells(t *Table, qualifier string) []string {
	return lists.Map(t.Head.Schema.Fields(), func(c iceberg.NestedField) string { return t.Alike.Fixed(c, qualifier+sql.Ident(c.Name)) })
}

// freeColumns lists the columns that tell alike rows apart. Sorting by them makes every run leave the same rows.
func freeColumns(t *Table, qualifier string) string {
	free := slices.DeleteFunc(t.Head.Schema.Fields(), func(c iceberg.NestedField) bool { return !t.Alike.Reaches(c) })
	return strings.Join(lists.Map(free, func(c iceberg.NestedField) string { return qualifier + sql.Ident(c.Name) }), ", ")
}

// dropRestamped is dropAlike where no float has a tolerance. Alike rows then form groups, whose
// surplus is summed as that of equal rows is. A group keeps that many rows of its larger side.
func (s *Session) dropRestamped(ctx context.Context, t *Table, rows string) (string, error) {
	var fixed, kept, inGroup []string
	cells := fixedCells(t, "r.")
	for i, c := range t.Head.Schema.Fields() {
		name := sql.Ident(c.Name)
		fixed, kept = append(fixed, cells[i]+" AS "+name), append(kept, "r."+name)
		if !t.Alike[c.ID].Volatile {
			inGroup = append(inGroup, cells[i]+" IS NOT DISTINCT FROM g."+name)
		}
	}
	groups, err := s.keepSurplus(ctx, t, []string{fmt.Sprintf("SELECT %s, r.%s FROM (%s) AS r", strings.Join(fixed, ", "), surplusColumn, rows)})
	if err != nil {
		return "", err
	}
	own, wanted := "r."+surplusColumn, "g."+surplusColumn
	earlier := fmt.Sprintf("coalesce(sum(abs(%s)) OVER (PARTITION BY g.%s ORDER BY %s ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0)",
		own, groupColumn, freeColumns(t, "r."))
	share := fmt.Sprintf("CAST(sign(%s) * greatest(least(abs(%[1]s), abs(%s) - %s), 0) AS BIGINT)", own, wanted, earlier)
	name, err := s.DB.Keep(ctx, t.Statement(fmt.Sprintf(
		"SELECT %s, %s AS %s FROM (%s) AS r JOIN (SELECT *, row_number() OVER () AS %s FROM %s) AS g ON %s AND sign(%s) = sign(%s)",
		strings.Join(kept, ", "), share, surplusColumn, rows, groupColumn, groups, strings.Join(inGroup, " AND "), own, wanted)))
	if err != nil {
		return "", err
	}
	return name, s.DB.Drop(ctx, groups)
}

const (
	groupColumn = `"wapgate group"`
	idColumn    = `"wapgate id"`
)

// dropNear is dropAlike with tolerances. DuckDB brings together the rows that could pair, and
// package alike pairs them by their floats. A null is near only to a null, so it is part of the group.
func (s *Session) dropNear(ctx context.Context, t *Table, rows string, floats []alike.Float) (string, error) {
	shared := slices.Concat(fixedCells(t, "r."), lists.Map(floats, func(f alike.Float) string { return f.SQL + " IS NULL" }))
	group := strings.Join(shared, ", ")
	numbered, err := s.DB.Keep(ctx, t.Statement(fmt.Sprintf(
		"SELECT *, dense_rank() OVER (ORDER BY %s) AS %s, row_number() OVER (ORDER BY %[1]s, %[3]s) AS %s FROM (%s) AS r",
		group, groupColumn, freeColumns(t, "r."), idColumn, rows)))
	if err != nil {
		return "", err
	}
	unpaired, err := s.findUnpaired(ctx, t, numbered, floats)
	if err != nil {
		return "", err
	}
	left, err := s.DB.KeepNumbers(ctx, unpaired)
	if err != nil {
		return "", err
	}
	name, err := s.DB.Keep(ctx, t.Statement(fmt.Sprintf(
		"SELECT %s, sign(r.%s) * l.%s AS %[2]s FROM %[4]s AS r JOIN (SELECT n AS %s, count(*) AS %[3]s FROM %[6]s GROUP BY n) AS l USING (%[5]s)",
		t.columnList(), surplusColumn, `"wapgate copies"`, numbered, idColumn, left)))
	if err != nil {
		return "", err
	}
	return name, s.DB.Drop(ctx, numbered, left)
}

// findUnpaired returns the id of each copy of a row that has no partner. It holds one group at a time.
func (s *Session) findUnpaired(ctx context.Context, t *Table, numbered string, floats []alike.Float) ([]int64, error) {
	const groupAt, idAt, surplusAt, floatsAt = 0, 1, 2, 3
	tolerances := lists.Map(floats, func(f alike.Float) float64 { return f.Tolerance })
	var before, after []alike.Row
	var ids []int64
	endGroup := func() {
		lost, gained := alike.Unpaired(before, after, tolerances)
		for _, row := range slices.Concat(lost, gained) {
			ids = append(ids, row.ID)
		}
		before, after = before[:0], after[:0]
	}
	cells := lists.Map(floats, func(f alike.Float) string { return "coalesce(" + f.SQL + ", 0)" })
	query := fmt.Sprintf("SELECT %s, %s, %s, %s FROM %s ORDER BY 2", groupColumn, idColumn, surplusColumn, strings.Join(cells, ", "), numbered)
	var group int64
	err := s.DB.Rows(ctx, t.Statement(query), scan.Limit{}, func(found scan.Row) error {
		if found.Int(groupAt) != group {
			endGroup()
			group = found.Int(groupAt)
		}
		row := alike.Row{ID: found.Int(idAt), Floats: make([]float64, len(floats))}
		for i := range floats {
			row.Floats[i], _ = found.Float(floatsAt + i)
		}
		for range found.Int(surplusAt) {
			after = append(after, row)
		}
		for range -found.Int(surplusAt) {
			before = append(before, row)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	endGroup()
	return ids, nil
}
