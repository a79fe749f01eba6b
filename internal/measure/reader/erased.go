package reader

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// rawTable reads any units of one table, unmasked. Only counts and places may leave it.
type rawTable struct {
	*Reader
	table *measure.Table
	key   []mask.Field
}

func (o Opener) openRaw(ctx context.Context, tc *lake.TableChange, use func(rawTable) error) error {
	r, err := o.Open(ctx, &lake.Change{Tables: []*lake.TableChange{tc}})
	if err != nil {
		return err
	}
	defer r.Close() //nolint:errcheck // The answer stands.
	t, err := r.Find(ctx, tc.Name)
	if err != nil {
		return err
	}
	key, err := r.keyOf(t)
	if err != nil {
		return err
	}
	return use(rawTable{r, t, key})
}

// rows returns a query for some columns of the units' rows, and then scan.UnitColumn.
func (t rawTable) rows(ctx context.Context, units []lake.Unit, columns []iceberg.NestedField) (string, error) {
	return t.DB.Relation(ctx, t.table.Source(), units, columns)
}

// surplus keeps the rows that some units have more often than others do, and returns their table's name.
func (t rawTable) surplus(ctx context.Context, plus, minus []lake.Unit) (string, error) {
	var sides []string
	for _, units := range [][]lake.Unit{plus, minus} {
		rows, err := t.rows(ctx, units, t.table.Head.Schema.Fields())
		if err != nil {
			return "", err
		}
		sides = append(sides, fmt.Sprintf("SELECT * EXCLUDE (%s) FROM (%s)", scan.UnitColumn, rows))
	}
	return t.DB.Keep(ctx, scan.Statement{SQL: strings.Join(sides, " EXCEPT ALL "), Secret: true})
}

// hasRow reports that a FROM clause gives a row.
func (t rawTable) hasRow(ctx context.Context, from string) (found bool, _ error) {
	err := t.DB.Text(ctx, scan.Statement{SQL: "SELECT 1 FROM " + from + " LIMIT 1", Secret: true}, func([]*string) error {
		found = true
		return nil
	})
	return found, err
}

// HasRestricted reports that a table has a restricted column.
func (o Opener) HasRestricted(ctx context.Context, tc *lake.TableChange) (bool, error) {
	restricted, _, err := o.Masks.Columns(ctx, tc)
	return len(restricted) > 0, err
}

// Spares proves that an undo restores no row of anyone whom an erasure was for. If the
// erasure is nil, that holds only if it restores no row at all.
//
// Nothing records who they were, and some may have had no row left to erase. So it is not enough that a
// row is unlike the erased ones. It must be shown to belong to someone who was still there afterwards.
func (o Opener) Spares(ctx context.Context, undo, erasure *lake.TableChange) (spared bool, _ error) {
	// A file that returns brings along the rows that delete files hide, which a compaction had got rid of.
	returning := lake.OnlyIn(undo.Added, undo.Removed)
	units := lake.Without(undo.Added, returning)
	for _, u := range returning {
		units = append(units, lake.Unit{Key: u.Key, Data: u.Data})
	}
	err := o.openRaw(ctx, undo, func(t rawTable) error {
		restored, err := t.surplus(ctx, units, undo.Removed)
		if err != nil {
			return err
		}
		restores, err := t.hasRow(ctx, restored)
		if err != nil || !restores || erasure == nil {
			spared = !restores
			return err
		}
		spared, err = t.belongToOthers(ctx, restored, erasure)
		return err
	})
	return spared && err == nil, err
}

// belongToOthers holds each restored row to one of two proofs: a row that outlasted the erasure equals it in all
// personal fields, or in all that could name anyone. A proof counts only if no erased row would pass it.
func (t rawTable) belongToOthers(ctx context.Context, restored string, erasure *lake.TableChange) (bool, error) {
	erased, err := t.surplus(ctx, erasure.Removed, erasure.Added)
	if err != nil {
		return false, err
	}
	if some, err := t.hasRow(ctx, erased); !some || err != nil {
		return false, err
	}
	names := namesIn(t.table, t.key)
	units, err := erasure.Head.Units(ctx)
	if err != nil {
		return false, err
	}
	left, err := t.rows(ctx, units, columnsOf(lists.Map(names, func(n name) mask.Field { return n.Field })))
	if err != nil {
		return false, err
	}

	doubtful := restored + " AS a"
	for i, proof := range [][]name{slices.DeleteFunc(slices.Clone(names), func(n name) bool { return !n.personal }), names} {
		if len(proof) == 0 {
			continue
		}
		blind, err := t.hasRow(ctx, fmt.Sprintf("%s AS a SEMI JOIN (%s) AS b ON %s", erased, left, allEqual(proof, "b")))
		if err != nil {
			return false, err
		} else if !blind {
			alias := "b" + strconv.Itoa(i)
			doubtful += fmt.Sprintf(" ANTI JOIN (SELECT * FROM (%s) AS %s WHERE %s) AS %[2]s ON %[4]s", left, alias, someSet(proof, alias), allEqual(proof, alias))
		}
	}
	if doubts, err := t.hasRow(ctx, doubtful); doubts || err != nil {
		return false, err
	}
	// The personal fields may not be all that names a person.
	for _, n := range names {
		shares, err := t.hasRow(ctx, fmt.Sprintf("%s AS a SEMI JOIN %s AS e ON %s = %s ANTI JOIN (%s) AS b ON %[3]s = %[6]s",
			restored, erased, n.in("a"), n.in("e"), left, n.in("b")))
		if shares || err != nil {
			return false, err
		}
	}
	return true, nil
}

func allEqual(names []name, alias string) string {
	return strings.Join(lists.Map(names, func(n name) string { return n.in("a") + " IS NOT DISTINCT FROM " + n.in(alias) }), " AND ")
}

func someSet(names []name, alias string) string {
	return strings.Join(lists.Map(names, func(n name) string { return n.in(alias) + " IS NOT NULL" }), " OR ")
}

// Copies says where a change has put the rows of the files that it removed. If it
// changed rows too, as one that blanks a person's cells does, they are traced by the table's key.
func (o Opener) Copies(ctx context.Context, tc *lake.TableChange) (copies []lake.Copy, _ error) {
	err := o.openRaw(ctx, tc, func(t rawTable) (err error) {
		copies, err = t.copiesBy(ctx, lists.Map(tc.Head.Schema.Fields(), func(f iceberg.NestedField) mask.Field { return mask.Field{NestedField: f} }))
		if err != nil || len(t.key) == 0 || !slices.ContainsFunc(copies, func(c lake.Copy) bool { return len(c.To) > len(c.From) }) {
			return err
		}
		byKey, err := t.copiesBy(ctx, t.key)
		// A key that repeats doesn't say which row is which.
		if !slices.ContainsFunc(byKey, func(c lake.Copy) bool { return len(c.From) > 1 }) {
			copies = byKey
		}
		return err
	})
	return copies, err
}

func (t rawTable) copiesBy(ctx context.Context, fields []mask.Field) (copies []lake.Copy, _ error) {
	columns := columnsOf(fields)
	removed, err := t.rows(ctx, t.table.Removed, columns)
	if err != nil {
		return nil, err
	}
	added, err := t.rows(ctx, t.table.Added, columns)
	if err != nil {
		return nil, err
	}
	// The removed units count down from -1.
	query := fmt.Sprintf(`SELECT DISTINCT array_to_string(list_sort(list(%[1]s)), ' ')
		FROM (SELECT * REPLACE (-1 - %[1]s AS %[1]s) FROM (%s) UNION ALL SELECT * FROM (%s)) AS r GROUP BY %s`,
		scan.UnitColumn, removed, added, strings.Join(lists.Map(fields, func(f mask.Field) string { return fieldIn("r", f) }), ", "))
	err = t.DB.Text(ctx, scan.Statement{SQL: query, Secret: true}, func(row []*string) error {
		var c lake.Copy
		for text := range strings.FieldsSeq(*row[0]) {
			switch unit, err := strconv.Atoi(text); {
			case err != nil:
				return err
			case unit < 0:
				c.From = append(c.From, -1-unit)
			default:
				c.To = append(c.To, unit)
			}
		}
		copies = append(copies, c)
		return nil
	})
	return copies, err
}
