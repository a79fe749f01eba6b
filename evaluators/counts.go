package evaluators

import (
	"math/big"
	"strconv"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/kpi"
)

// allRows counts a measure's rows.
const allRows = "count(*)"

func rowsWhere(condition string) string { return allRows + " FILTER (WHERE " + condition + ")" }

// counts is the result of a measure with no groups. A value's name is its SQL.
type counts struct {
	result *plan.Result
	places map[string]int
}

func askCounts(sheet *plan.Sheet, m plan.Measure) *counts {
	c := &counts{result: sheet.Measure(m), places: map[string]int{}}
	for i, value := range m.Values {
		c.places[value] = i
	}
	return c
}

// of reads a value on the head or the changed rows, or on main if only that was
// measured. A nil counts stands for no rows, so it gives 0.
func (c *counts) of(value string) int64 {
	switch {
	case c == nil:
		return 0
	case len(c.result.Head) == 0:
		return c.onMain(value)
	}
	return c.read(c.result.Head[0], value)
}

func (c *counts) onMain(value string) int64 { return c.read(c.result.Base[0], value) }

func (c *counts) read(row plan.Row, value string) int64 {
	place, asked := c.places[value]
	if !asked {
		// A 0 here could pass a gate.
		panic("nobody asked for " + value)
	}
	return row.Values[place].Int()
}

// percentOf is rounded up, so that it can't slip under a limit.
func percentOf(part, whole int64) facts.Number {
	return *kpi.Number(plan.Value{Rat: kpi.Percent(big.NewRat(part, 1), big.NewRat(max(whole, 1), 1))})
}

// shareOf gives rows in their limit's unit: as a count, or as a percentage of whole.
func shareOf(rows, whole int64, limit config.Amount) facts.Share {
	share := facts.Share{Amount: facts.Number(strconv.FormatInt(rows, 10)), Limit: facts.Number(limit.Value), Percent: limit.Percent}
	if limit.Percent {
		share.Amount = percentOf(rows, whole)
	}
	return share
}
