package kpi

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// derivedFigure names a derived KPI's figure, which is worked out once however many KPIs use it.
type derivedFigure struct {
	kpi *Definition
	groupOnSide
}

// groupOnSide names one group of a grouping, on the base or the head.
type groupOnSide struct {
	grouping
	id     string
	onHead bool
	// missing names the leaves that have no rows in it. Under a collation, a
	// leaf's rows may go by this id in one KPI's breakdown and by another in the next.
	missing string
}

// side is one side of a group, with the figure of each leaf there. It has no leaves if none has rows in it.
type side struct {
	groupOnSide
	leaves map[*Definition]plan.Value
}

// side takes the values of the leaves that have rows there.
func (b *breakdown) side(where groupOnSide, found map[*Definition][]plan.Value) side {
	if len(found) == 0 {
		return side{}
	}
	leaves := map[*Definition]plan.Value{}
	var missing []string
	for leaf, result := range b.leaves {
		values, hasRows := found[leaf]
		if !hasRows {
			values, missing = result.OverNoRows, append(missing, leaf.Name)
		}
		leaves[leaf] = values[0]
	}
	slices.Sort(missing)
	where.missing = strings.Join(missing, " ")
	return side{where, leaves}
}

// valuesIn returns a KPI's figure on each of some sides.
func (all *Impacts) valuesIn(ctx context.Context, d *Definition, sides []side) ([]plan.Value, error) {
	withRows := slices.DeleteFunc(slices.Clone(sides), func(s side) bool { return s.leaves == nil })
	if err := all.derive(ctx, d, withRows); err != nil {
		return nil, err
	}
	values := make([]plan.Value, len(sides))
	for i, s := range sides {
		// A quotient whose divisor has no rows in the group yet has no figure there.
		if v, _ := all.valueOf(d, s); s.leaves != nil && (!v.NonFinite() || s.missing == "") {
			values[i] = v
		}
	}
	return values, nil
}

// valueOf returns a KPI's figure on a side, and false if that is yet to be derived.
func (all *Impacts) valueOf(d *Definition, s side) (v plan.Value, known bool) {
	if d.Expr == "" {
		return s.leaves[d], true
	}
	v, known = all.derived[derivedFigure{d, s.groupOnSide}]
	return v, known
}

// derive works out a KPI's figures on those of the sides where they aren't known, and checks that all are numbers.
func (all *Impacts) derive(ctx context.Context, d *Definition, sides []side) error {
	unknown := slices.DeleteFunc(slices.Clone(sides), func(s side) bool {
		_, known := all.valueOf(d, s)
		return known
	})
	if len(unknown) > 0 {
		rows := lists.Map(unknown, func(side) map[string]plan.Value { return map[string]plan.Value{} })
		for _, input := range d.Inputs {
			if err := all.derive(ctx, input, unknown); err != nil {
				return err
			}
			for i, s := range unknown {
				rows[i][input.Name], _ = all.valueOf(input, s)
			}
		}
		values, err := all.src.Derive(ctx, d.Expr, rows)
		if err != nil {
			return fmt.Errorf("%s: %w", d, err)
		}
		for i, s := range unknown {
			all.derived[derivedFigure{d, s.groupOnSide}] = values[i]
		}
	}
	for _, s := range sides {
		if v, _ := all.valueOf(d, s); v.Text != nil && !v.Float {
			return fmt.Errorf("%s: its SQL doesn't give a number", d)
		}
	}
	return nil
}
