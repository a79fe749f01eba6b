package measure

import (
	"cmp"
	"context"
	"fmt"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
)

const (
	// A search in steps costs more than it saves on so few files and rows.
	fewFiles = 3
	fewRows  = 50_000
	// stepGrowth is how many times more files each step of a search reads than the last.
	stepGrowth = 4
)

// neededRows returns a query for the raw rows that q needs of a relation. near is what nearFor gave.
func (s *Session) neededRows(ctx context.Context, q plan.Query, r relation, columns []iceberg.NestedField, near *keyRanges) (string, error) {
	t, nears := r.table, nearsOf(q, r)
	switch {
	case r.view != headView:
		return s.rows(ctx, r, &target{view: headView}, columns, near)
	case len(nears) == 1 && t.onlyKeys(nears[0]) && !s.fewNear(ctx, t, near):
		return s.keysHeld(ctx, q, t, columns, nears[0], near)
	case len(nears) != 2 || !t.onlyKeys(nears[0]):
		return s.rowsNear(ctx, q, t, columns, near)
	}
	// The first gives keys and no rows, so no row comes twice.
	ofKeys, keysErr := s.rangesOf(ctx, t, nears[0])
	ofRows, rowsErr := s.rangesOf(ctx, t, nears[1])
	if err := cmp.Or(keysErr, rowsErr); err != nil {
		return "", err
	}
	keys, keysErr := s.keysHeld(ctx, q, t, columns, nears[0], ofKeys)
	rows, rowsErr := s.rowsNear(ctx, q, t, columns, ofRows)
	return "FROM (" + keys + ") UNION ALL BY NAME FROM (" + rows + ")", cmp.Or(keysErr, rowsErr)
}

// fewNear reports that bounds leave little of main to read.
func (s *Session) fewNear(ctx context.Context, t *Table, near *keyRanges) bool {
	old := lake.Side{Groups: s.groupsNear(ctx, t, t.Base.Groups, near)}
	return old.Files() <= fewFiles && old.Rows() <= fewRows
}

// rowsNear returns the head's rows from the files that may hold a key.
func (s *Session) rowsNear(ctx context.Context, q plan.Query, t *Table, columns []iceberg.NestedField, near *keyRanges) (string, error) {
	units, err := s.unitsNear(ctx, t, &t.Head, near)
	if err != nil {
		return "", err
	}
	s.noteWideRead(q, t, units)
	return s.DB.Relation(ctx, t.Source(), units, columns)
}

// keySearch finds out which of some keys a column of a table's head holds. One row settles
// a key, so it looks where keys are likeliest first, and stops when none is left.
type keySearch struct {
	*Session
	table  *Table
	column iceberg.NestedField
	// left gives the keys that are still sought, each once, as k. There are count of them, within near.
	left  scan.Statement
	count int64
	near  *keyRanges
	// rangedAt is what count was when near was worked out.
	rangedAt int64
	known    *knownKeys
	// read holds the units that were read, but for those whose keys a cache would keep.
	read []lake.Unit
}

// keysHeld returns a query with a row for each of a Near's keys that the head holds. Its other columns are null.
func (s *Session) keysHeld(ctx context.Context, q plan.Query, t *Table, columns []iceberg.NestedField, near plan.Near, ranges *keyRanges) (string, error) {
	column, _ := t.column(near.Column) // onlyKeys has found it.
	k := &keySearch{Session: s, table: t, column: column, near: ranges}
	err := s.withKeys(ctx, near, func(keys scan.Statement) error {
		k.left.Secret = keys.Secret || t.Restricted.AnyWithin(column)
		return k.setLeft(ctx, "SELECT DISTINCT k FROM ("+keys.SQL+") AS keys(k) WHERE k IS NOT NULL")
	})
	if err != nil {
		return "", err
	}
	all := k.left.SQL
	if err := k.run(ctx); err != nil {
		return "", err
	}
	s.noteWideRead(q, t, k.read)
	return fmt.Sprintf("FROM (%s) UNION ALL BY NAME SELECT k AS %s FROM (%s) ANTI JOIN (%s) USING (k)",
		scan.Empty(columns), sql.Ident(column.Name), all, k.left.SQL), nil
}

// onlyKeys reports whether a Near can be met by a keySearch.
func (t *Table) onlyKeys(near plan.Near) bool {
	column, ok := t.column(near.Column)
	_, nested := column.Type.(iceberg.NestedType)
	return near.OnlyKeys && ok && !nested
}

// run looks in the branch's own files, then among the keys that the cache knows, and then in main's files, newest first.
func (k *keySearch) run(ctx context.Context) error {
	t := k.table
	if k.near != nil {
		// With all groups' bounds cached, the next audit may need no search.
		if _, err := k.groupBoundsOf(ctx, t, k.column).ofAll(ctx, t.Head.Groups); err != nil {
			return err
		}
	}
	if err := k.lookIn(ctx, k.near.among(t.Added)); err != nil || k.count == 0 {
		return err
	}
	k.known = k.knownKeysOf(ctx, t, k.column)
	if err := k.dropKnown(ctx); err != nil || k.count == 0 {
		return err
	}
	return k.lookInMain(ctx)
}

// lookInMain reads the head's other files in ever larger steps. It lists a group only when a step needs its files.
func (k *keySearch) lookInMain(ctx context.Context) error {
	t := k.table
	groups := newestFirst(t.Head.Groups)
	var waiting []lake.Unit
	groupOf, added := map[string]*lake.Group{}, map[string]bool{}
	for _, u := range t.Added {
		added[u.Key] = true
	}
	for files := 1; k.count > 0 && len(groups)+len(waiting) > 0; files *= stepGrowth {
		if err := k.tighten(ctx); err != nil {
			return err
		}
		waiting, groups = k.near.among(waiting), k.groupsNear(ctx, t, groups, k.near)
		for len(waiting) < files && len(groups) > 0 {
			next := groups[:min(files-len(waiting), len(groups))]
			listed, err := listUnits(ctx, next)
			if err != nil {
				return err
			}
			for i, units := range listed {
				for _, u := range k.near.among(units) {
					if !added[u.Key] {
						waiting, groupOf[u.Key] = append(waiting, u), next[i]
					}
				}
			}
			groups = groups[len(next):]
		}
		step := waiting[:min(files, len(waiting))]
		waiting = waiting[len(step):]
		if err := k.lookIn(ctx, step); err != nil {
			return err
		}
		if err := k.learn(ctx, step, groupOf); err != nil {
			return err
		}
	}
	return nil
}

// lookIn drops the keys that some units hold.
func (k *keySearch) lookIn(ctx context.Context, units []lake.Unit) error {
	if len(units) == 0 || k.count == 0 {
		return nil
	}
	rows, err := k.DB.Relation(ctx, k.table.Source(), units, []iceberg.NestedField{k.column})
	if err != nil {
		return err
	}
	return k.setLeft(ctx, fmt.Sprintf("SELECT l.k FROM (%s) AS l ANTI JOIN (%s) AS r ON l.k = r.%s", k.left.SQL, rows, sql.Ident(k.column.Name)))
}

func (k *keySearch) setLeft(ctx context.Context, query string) error {
	name, err := k.DB.Keep(ctx, scan.Statement{SQL: query, Secret: k.left.Secret})
	if err != nil {
		return err
	}
	k.left.SQL = "SELECT k FROM " + name
	k.count, err = k.Session.count(ctx, name)
	k.rangedAt = cmp.Or(k.rangedAt, k.count)
	return err
}

// tighten works the ranges out again once half the keys in them have been found.
func (k *keySearch) tighten(ctx context.Context) (err error) {
	if 2*k.count <= k.rangedAt {
		k.rangedAt = k.count
		k.near, err = k.rangesOfKeys(ctx, k.table, k.column, k.left, false)
	}
	return err
}
