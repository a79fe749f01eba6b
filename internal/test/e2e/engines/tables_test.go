package engines

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// tables are what a test expects of a catalog, by name.
type tables map[string]*table

type table struct {
	columns     []string
	partitionBy []string
	// rows lack their null cells.
	rows []row
}

type row = map[string]any

const (
	orders = "sales.orders"
	items  = "sales.items"
)

// firstTables are on main of a new lake. id and amount are longs, and region is a string.
func firstTables() tables {
	first := tables{}
	for _, name := range []string{orders, items} {
		first[name] = &table{columns: []string{"id", "region", "amount"}}
	}
	first[orders].add(1, "north", 400).add(2, "south", 300).add(3, "north", 200).add(4, "south", 100)
	first[items].add(1, "north", 7).add(2, "south", 8)
	return first
}

// add appends a row whose first columns have these cells.
func (t *table) add(cells ...any) *table {
	added := row{}
	for i, cell := range cells {
		added[t.columns[i]] = cell
	}
	t.rows = append(t.rows, added)
	return t
}

func (t *table) remove(id int) *table {
	t.rows = slices.DeleteFunc(t.rows, func(r row) bool { return r["id"] == id })
	return t
}

// text is what SELECT * gives.
func (t *table) text() [][]string {
	text := make([][]string, len(t.rows))
	for i, r := range t.rows {
		for _, column := range t.columns {
			cell, ok := r[column]
			if !ok {
				cell = "null"
			}
			text[i] = append(text[i], fmt.Sprint(cell))
		}
	}
	return text
}

func (ts tables) clone() tables {
	copies := tables{}
	for name, t := range ts {
		copies[name] = &table{slices.Clone(t.columns), slices.Clone(t.partitionBy), nil}
		for _, r := range t.rows {
			copies[name].rows = append(copies[name].rows, maps.Clone(r))
		}
	}
	return copies
}

// survey is what the function of that name in testdata/pyiceberg_steps.py gives.
func (ts tables) survey() string {
	var rows [][]string
	for name, t := range ts {
		rows = append(rows, append([]string{name, "columns"}, t.columns...), append([]string{name, "partitions"}, t.partitionBy...))
		for _, cells := range t.text() {
			rows = append(rows, append([]string{name, "row"}, cells...))
		}
	}
	return lines(rows)
}

// lines gives rows as sorted lines, with a space between cells.
func lines(rows [][]string) string {
	text := make([]string, len(rows))
	for i, cells := range rows {
		text[i] = strings.Join(cells, " ")
	}
	slices.Sort(text)
	return strings.Join(text, "\n")
}
