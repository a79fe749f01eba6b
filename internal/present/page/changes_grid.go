package page

import (
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
)

// mostColumns bounds the width of a grid, besides a changed row's key.
const mostColumns = 60

// rowGrid is some rows, with the key first and then the columns that differ.
type rowGrid struct {
	Columns []string
	// Keys is how many of the columns are the key's.
	Keys int
	Rows [][]rowCell
	// LeftOut counts the columns that don't fit, and LeftOutChanged those of them that differ in these rows.
	LeftOut, LeftOutChanged int
}

type rowCell struct {
	Value, Before cellText
	// Masked reports that a mask hides how it changed.
	Changed, Masked bool
}

func newRowGrid(t *report.TableDiff, kind string) *rowGrid {
	names := t.Added.Columns
	var key, differing, others []int
	if kind == report.Changed {
		differing = view.DifferingColumns(t)
	}
	for at, name := range names {
		if slices.Contains(t.Key, name) {
			key = append(key, at)
		} else if !slices.Contains(differing, at) {
			others = append(others, at)
		}
	}
	g := &rowGrid{}
	if kind == report.Changed {
		// A changed row has its key apart, which may be inside a struct.
		g.Columns, key = slices.Clone(t.Key), nil
	}
	g.Keys = len(g.Columns) + len(key)
	places := slices.Concat(key, differing, others)
	g.LeftOut, g.LeftOutChanged = max(len(places)-mostColumns, 0), max(len(differing)-mostColumns, 0)
	places = places[:len(places)-g.LeftOut]
	for _, at := range places {
		g.Columns = append(g.Columns, names[at])
	}

	for _, row := range map[string][][]*string{report.Deleted: t.Removed.Rows, report.Added: t.Added.Rows}[kind] {
		g.Rows = append(g.Rows, cellsAt(row, places))
	}
	if kind == report.Changed {
		for _, row := range t.ChangedRows {
			g.Rows = append(g.Rows, changedCells(row, names, places))
		}
	}
	return g
}

// HasCutCell reports whether any cell may be only a part of a long one.
func (g *rowGrid) HasCutCell() bool {
	cut := func(c cellText) bool { return strings.HasPrefix(c.Text, "…") || strings.HasSuffix(c.Text, "…") }
	return slices.ContainsFunc(slices.Concat(g.Rows...), func(c rowCell) bool { return cut(c.Value) || c.Changed && cut(c.Before) })
}

func cellsAt(row []*string, places []int) (cells []rowCell) {
	for _, at := range places {
		cells = append(cells, rowCell{Value: textOf(row[at])})
	}
	return cells
}

func changedCells(row report.ChangedRow, names []string, places []int) (cells []rowCell) {
	for _, value := range row.Key {
		cells = append(cells, rowCell{Value: textOf(value)})
	}
	for _, at := range places {
		c := rowCell{Value: textOf(row.After[at]), Before: textOf(row.Before[at]), Changed: slices.Contains(row.Columns, names[at])}
		c.Masked = c.Changed && c.Before == c.Value
		cells = append(cells, c)
	}
	return cells
}

// cellText is a cell for a template, which can't tell null from empty by a pointer.
type cellText struct {
	Null bool
	Text string
}

func textOf(value *string) cellText {
	if value == nil {
		return cellText{Null: true}
	}
	return cellText{Text: *value}
}
