package evaluators

import (
	"context"
	"fmt"
	"strings"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/sql/analyze"
	"github.com/wapgate/wapgate/kpi"
)

// cellCounts finds, among a measure's values, how many restricted cells its figures rest on.
type cellCounts struct {
	sums      []countedSum
	uncounted bool
}

// countedSum holds the places of the values that describe one sum of restricted cells.
type countedSum struct {
	// rows counts the rows that have such a cell, and adding those of them that don't add zero.
	rows, adding int
	// ranges hold the least and the greatest of each column's cells, if rows may repeat one.
	ranges [][2]int
}

// countCells adds to a measure the aggregates that count the restricted cells
// in the sums of query. They merge, so they cost no pass of their own.
func (s *subject) countCells(ctx context.Context, m *plan.Measure, query *sql.SelectQuery) (cellCounts, error) {
	found, err := analyze.RestrictedSums(query, s.tablesAtHead())
	if err != nil {
		return cellCounts{}, err
	}
	write := func(expr sql.Expr) string {
		text, failed := readableSQL(ctx, s.parser, expr)
		if failed != nil {
			err = failed
		}
		return sql.Enclose(text)
	}
	ask := func(call, filter string) int {
		m.Values = append(m.Values, fmt.Sprintf("%s FILTER (WHERE %s)", call, filter))
		return len(m.Values) - 1
	}
	counts := cellCounts{uncounted: found.Uncounted}
	for _, sum := range found.Calls {
		var cells []string
		for _, cell := range sum.Cells {
			cells = append(cells, write(cell))
		}
		arg, hasCell := write(sum.Arg), "("+strings.Join(cells, " IS NOT NULL OR ")+" IS NOT NULL)"
		if sum.Filter != nil {
			hasCell += " AND " + write(sum.Filter)
		}
		adds := hasCell + " AND " + arg + " <> 0"
		counted := countedSum{rows: ask("count("+arg+")", hasCell), adding: ask("count(*)", adds)}
		if sum.Repeats {
			for _, cell := range cells {
				counted.ranges = append(counted.ranges, [2]int{ask("min("+cell+")", adds), ask("max("+cell+")", adds)})
			}
		}
		counts.sums = append(counts.sums, counted)
	}
	return counts, err
}

// withheld judges one group, given its values on each side, which are nil where it has no rows.
func (c cellCounts) withheld(base, head []plan.Value) kpi.Withheld {
	w := kpi.Withheld{Base: c.uncounted, Head: c.uncounted}
	for _, sum := range c.sums {
		// If one side has one cell more, the difference between the two figures is that cell.
		gained := sum.addingRows(head) - sum.addingRows(base)
		w = w.Or(kpi.Withheld{Base: sum.hasOneCell(base), Head: sum.hasOneCell(head) || gained == 1 || gained == -1})
	}
	return w
}

// inEachSum counts the restricted cells that add to each sum, given a group's values on one side.
func (c cellCounts) inEachSum(values []plan.Value) (counts []int64) {
	for _, sum := range c.sums {
		counts = append(counts, sum.addingRows(values))
	}
	return counts
}

func (s countedSum) addingRows(values []plan.Value) int64 {
	if values == nil {
		return 0
	}
	return values[s.adding].Int()
}

func (s countedSum) hasOneCell(values []plan.Value) bool {
	if values == nil {
		return false
	}
	if values[s.rows].Int() == 1 || s.addingRows(values) == 1 {
		return true
	}
	for _, ends := range s.ranges {
		least, greatest := values[ends[0]].Display(), values[ends[1]].Display()
		if least != nil && *least != *greatest {
			return false
		}
	}
	return len(s.ranges) > 0 && s.addingRows(values) > 0
}
