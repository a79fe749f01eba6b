package view

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
)

// DiffNotes says what a reader must know before any table of a diff.
func DiffNotes(d *report.Diff) (notes []string) {
	if d.Conflicts {
		notes = append(notes, "The branch conflicts with main, so it can't be published. It is compared as it stands: "+
			"what main has gained since shows as deleted, or as changed back.")
	}
	if d.Rollback {
		notes = append(notes, "The branch undoes a publish. Rows which that publish added show as deleted, and rows which it deleted show as added.")
	}
	return notes
}

// SchemaNotes words the changes to one table's columns.
func SchemaNotes(d *report.Diff, table string) (notes []string) {
	for _, c := range d.SchemaChanges {
		if c.Table != table {
			continue
		}
		notes = append(notes, map[string]string{
			"added":   fmt.Sprintf("The column %s is added, of type %s.", c.Column, c.To),
			"dropped": fmt.Sprintf("The column %s is dropped from every row. Its cells are neither compared nor shown.", c.Column),
			"renamed": fmt.Sprintf("The column %s is renamed to %s.", c.Column, c.To),
			"retyped": fmt.Sprintf("The column %s becomes of type %s.", c.Column, c.To),
		}[c.Kind])
	}
	return notes
}

// PairingNotes says where a table's rows could be taken for other than they are.
func PairingNotes(t *report.TableDiff) (notes []string) {
	if len(t.Key) == 0 && (t.Uncounted || t.RowsAdded > 0 && t.RowsRemoved > 0) {
		notes = append(notes, "This table has no key, so an updated row shows as one deleted row and one added row. "+
			"To see changed cells, have the columns that identify a row set as the table's key in wapgate's config.")
	}
	if t.RepeatedKeys {
		notes = append(notes, "Several rows share a key, or have none. Those are paired in sorted order, so one's before and after may be of different rows.")
	}
	var volatile []string
	for _, c := range t.Ignored {
		if c.Tolerance == 0 {
			volatile = append(volatile, c.Column)
			continue
		}
		fraction := strconv.FormatFloat(c.Tolerance, 'f', -1, 64)
		notes = append(notes, fmt.Sprintf("A difference in %s is ignored if it is at most %s times the old value.", c.Column, fraction))
	}
	if len(volatile) > 0 {
		notes = append(notes, "Differences in "+Series(volatile)+" are ignored.")
	}
	return notes
}

// DiffTotals counts a table's rows of each kind.
func DiffTotals(t *report.TableDiff) string {
	return RowCounts{Deleted: t.RowsRemoved, Changed: t.RowsChanged, Added: t.RowsAdded, Paired: len(t.Key) > 0}.String()
}

// ColumnCount is in how many changed rows a column differs.
type ColumnCount struct {
	Column string
	Rows   int64
}

// ColumnCounts lists the columns that differ, the most often first.
func ColumnCounts(t *report.TableDiff) (counts []ColumnCount) {
	for _, name := range slices.Sorted(maps.Keys(t.Columns)) {
		counts = append(counts, ColumnCount{name, t.Columns[name]})
	}
	slices.SortStableFunc(counts, func(a, b ColumnCount) int { return int(b.Rows - a.Rows) })
	return counts
}

// DifferingColumns returns the places of the columns that differ in any of the changed rows that are shown.
func DifferingColumns(t *report.TableDiff) (places []int) {
	differs := map[string]bool{}
	for _, row := range t.ChangedRows {
		for _, name := range row.Columns {
			differs[name] = true
		}
	}
	for at, name := range t.Added.Columns {
		if differs[name] {
			places = append(places, at)
		}
	}
	return places
}

// KindTitle heads a diff's rows of one kind.
func KindTitle(kind string) string { return strings.ToUpper(kind[:1]) + kind[1:] + " rows" }

// RowRange says which of all the rows are shown: "3 rows", or "rows 21 to 40 of 1,200".
func RowRange(offset, shown, all int64) string {
	switch shown {
	case all:
		return format.Plural(all, "row")
	case 1:
		return fmt.Sprintf("row %s of %s", format.Count(offset+1), format.Count(all))
	}
	return fmt.Sprintf("rows %s to %s of %s", format.Count(offset+1), format.Count(offset+shown), format.Count(all))
}
