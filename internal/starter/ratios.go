package starter

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/sqllint"
)

const (
	// Every pair of mostParts columns is tried on probeRows rows. The few that fit are then tried on all.
	mostParts = 10
	probeRows = 1000
	// mostPlaces is the finest rounding that is looked for.
	mostPlaces = 6
)

// formula is a way to work a ratio out: part / whole, or the rest of the whole over it.
type formula struct {
	part, whole   *column
	rest, percent bool
}

// quotient writes the formula without its scale. Each column goes through of.
func (f formula) quotient(of string) (above, below string) {
	above, below = fmt.Sprintf(of, f.part.sql), fmt.Sprintf(of, f.whole.sql)
	if f.rest {
		above = "(" + below + " - " + above + ")"
	}
	return above, below
}

func (f formula) sql(of string) string {
	above, below := f.quotient(of)
	if f.percent {
		above = "100.0 * " + above
	}
	return above + " / " + below
}

// proposeRatios declares a column that is named like a ratio, if two others give
// its value on every row. The ratio gate's own comparison decides that.
func (t *Table) proposeRatios(ctx context.Context) error {
	for _, c := range t.open() {
		if !c.numeric() || sqllint.NatureOf(c.Name) != sqllint.Share {
			continue
		}
		f, places, err := t.explain(ctx, c)
		if err != nil {
			return err
		}
		if f == nil {
			t.rules = append(t.rules, rule{column: c.Name, question: "is named like a ratio; if it is one, declare `ratio: numerator / denominator`"})
			continue
		}
		ratio := f.sql("%s")
		if places != sqllint.Unrounded {
			ratio = fmt.Sprintf("round(%s, %d)", ratio, places)
		}
		t.rules = append(t.rules, rule{column: c.Name, ratio: ratio, reason: "true of every row profiled"})
		t.proposeRatioKPI(c, *f)
	}
	return nil
}

func (t *Table) explain(ctx context.Context, c *column) (*formula, int, error) {
	// A column of one value fits too much by chance.
	if c.distinct < 2 {
		return nil, 0, nil
	}
	f, err := t.fit(ctx, c, sqllint.Unrounded)
	if f != nil || err != nil || c.integer() {
		return f, sqllint.Unrounded, err
	}
	var q counts
	finer := make([]int64, mostPlaces+1)
	for places := range finer {
		q.where(fmt.Sprintf("%s <> round(%[1]s, %d)", c.sql, places), &finer[places])
	}
	if err := t.count(ctx, &q, t.from()); err != nil {
		return nil, 0, err
	}
	places := slices.Index(finer, 0)
	if places < 0 {
		return nil, 0, nil
	}
	f, err = t.fit(ctx, c, places)
	return f, places, err
}

func (t *Table) fit(ctx context.Context, c *column, places int) (*formula, error) {
	parts := t.parts()
	var formulas []formula
	for _, shape := range []formula{{}, {percent: true}, {rest: true}, {rest: true, percent: true}} {
		for _, shape.part = range parts {
			for _, shape.whole = range parts {
				if shape.part != shape.whole {
					formulas = append(formulas, shape)
				}
			}
		}
	}
	read := []string{c.sql}
	for _, part := range parts {
		read = append(read, part.sql)
	}
	probe := fmt.Sprintf("(SELECT %s FROM %s WHERE %s <> 0 LIMIT %d)", strings.Join(read, ", "), t.from(), c.sql, probeRows)
	for _, from := range []string{probe, t.from()} {
		var q counts
		wrong := make([]int64, len(formulas))
		for i, f := range formulas {
			row, err := sqllint.CompareStored(c.sql, f.sql("CAST(%s AS DOUBLE)"), c.Type, places)
			if err != nil {
				return nil, err
			}
			q.where(row.Wrong, &wrong[i])
		}
		if err := t.count(ctx, &q, from); err != nil {
			return nil, err
		}
		var fitting []formula
		for i, f := range formulas {
			if wrong[i] == 0 {
				fitting = append(fitting, f)
			}
		}
		formulas = fitting
	}
	if len(formulas) == 0 {
		return nil, nil
	}
	return &formulas[0], nil
}

// parts returns the columns that a ratio may be made of, the likeliest first.
func (t *Table) parts() []*column {
	var parts []*column
	for _, nature := range []sqllint.Nature{sqllint.Amount, sqllint.Unclear, sqllint.Factor} {
		parts = append(parts, slices.DeleteFunc(slices.Clone(t.columns), func(c *column) bool { return !c.is(nature) })...)
	}
	return parts[:min(len(parts), mostParts)]
}
