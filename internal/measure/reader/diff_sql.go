package reader

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// These write SQL for the cells of a row, given the name of the relation that it is in.
// What is shown is masked, and is all that rows may be sorted by.

func rawCell(row string, c iceberg.NestedField) string { return row + "." + sql.Ident(c.Name) }

func (d *Differ) rawKey(row string) []string {
	return lists.Map(d.key, func(f mask.Field) string { return f.Value(row + ".") })
}

func (d *Differ) shownCells(row string) []string {
	return lists.Map(d.columns, func(c iceberg.NestedField) string { return d.hidden.Hide(c, rawCell(row, c)) })
}

func (d *Differ) shownKey(row string) []string {
	return lists.Map(d.key, func(f mask.Field) string {
		hidden := d.hidden
		if slices.ContainsFunc(f.Parents, func(p iceberg.NestedField) bool { return len(hidden[p.ID].Tags) > 0 }) {
			hidden = mask.Columns{f.ID: {OnRead: true}}
		}
		return hidden.Hide(f.NestedField, f.Value(row+"."))
	})
}

func (d *Differ) shownColumns(row string) string { return named(afterPrefix, d.shownCells(row)) }

// The names of a listing's columns are one of these and a number.
const (
	afterPrefix  = "__wapgate_after"
	beforePrefix = "__wapgate_before"
	keyPrefix    = "__wapgate_key"
)

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i)
	}
	return names
}

// named writes a select list in which the cells have numbered names.
func named(prefix string, cells []string) string {
	selected := numbered(prefix, len(cells))
	for i, cell := range cells {
		selected[i] = cell + " AS " + selected[i]
	}
	return strings.Join(selected, ", ")
}

// zip formats each two cells at the same place.
func zip(format string, left, right []string) []string {
	joined := make([]string, len(left))
	for i := range joined {
		joined[i] = fmt.Sprintf(format, left[i], right[i])
	}
	return joined
}
