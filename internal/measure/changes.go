package measure

import (
	"context"
	"fmt"

	"github.com/wapgate/wapgate/internal/lake"
)

// Changes are queries for the rows that a change gains and loses. Their cells are
// raw, so whoever shows one passes it through the table's Hidden.
type Changes struct{ Gained, Lost string }

// Changes compares all of a table's changed files.
func (s *Session) Changes(ctx context.Context, t *Table) (c Changes, err error) {
	columns := t.Head.Schema.Fields()
	if c.Gained, err = s.rows(ctx, relation{t, gainedView}, &target{}, columns, nil); err != nil {
		return c, err
	}
	c.Lost, err = s.rows(ctx, relation{t, lostView}, &target{}, columns, nil)
	return c, err
}

// ChangesWhere is Changes for the rows that meet a condition, and compares no others.
// The condition must read only columns in which alike rows are equal.
func (s *Session) ChangesWhere(ctx context.Context, t *Table, condition string) (Changes, error) {
	var queries []string
	for sign, units := range map[int][]lake.Unit{1: t.Added, -1: t.Removed} {
		rows, err := s.DB.Relation(ctx, t.Source(), units, t.Head.Schema.Fields())
		if err != nil {
			return Changes{}, err
		}
		queries = append(queries, fmt.Sprintf("SELECT %s, %d AS %s FROM (%s) WHERE %s", t.columnList(), sign, surplusColumn, rows, condition))
	}
	name, err := s.keepSurplus(ctx, t, queries)
	if err == nil && t.MayHaveAlikeRows() {
		name, err = s.dropAlike(ctx, t, "FROM "+name)
	}
	return Changes{Gained: surplusRows(name, ""), Lost: surplusRows(name, "-")}, err
}
