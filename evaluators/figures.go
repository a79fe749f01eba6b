package evaluators

import (
	"context"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/plan"
	"github.com/wapgate/wapgate/kpi"
)

// breakdown is a KPI measured in total or by one expression. A derived KPI is
// worked out from its inputs, measured in the same way.
type breakdown struct {
	kpi    *kpi.Definition
	leaves map[*kpi.Definition]*plan.Result
}

// figure is a KPI's move in one group.
type figure struct {
	key *string
	kpi.Move
	// arrived reports that the group is new: the head has rows in it for each of
	// the KPI's inputs, and the base doesn't. Its figure may still be 0 or null.
	arrived bool
}

// askKPI puts a KPI's measures on the sheet. Each passes through adjust first.
func (s *subject) askKPI(ctx context.Context, sheet *plan.Sheet, d *kpi.Definition, adjust func(*plan.Measure), by ...string) (*breakdown, error) {
	b := &breakdown{kpi: d, leaves: map[*kpi.Definition]*plan.Result{}}
	for _, leaf := range d.Leaves() {
		m, err := s.kpiMeasure(ctx, leaf, by...)
		if err != nil {
			return nil, err
		}
		if len(by) > 0 {
			m.Name = d.String()
		}
		if adjust != nil {
			adjust(&m)
		}
		if b.leaves[leaf], err = s.ask(ctx, sheet, m); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// figures returns the KPI's move in each group that either side has, sorted by key.
func (b *breakdown) figures(ctx context.Context, s *subject) ([]figure, error) {
	type sides [2]map[*kpi.Definition]plan.Value
	groups, keys := map[string]sides{}, map[string]*string{}
	for leaf, result := range b.leaves {
		for side, rows := range [][]plan.Row{result.Base, result.Head} {
			for _, row := range rows {
				id := ""
				if len(row.Key) > 0 && row.Key[0] != nil {
					id = "=" + *row.Key[0]
					keys[id] = row.Key[0]
				}
				if groups[id][side] == nil {
					groups[id] = sides{{}, {}}
				}
				groups[id][side][leaf] = row.Values[0]
			}
		}
	}
	absent := map[*kpi.Definition]plan.Value{}
	if len(b.leaves) > 1 && len(keys) > 0 {
		for leaf := range b.leaves {
			absent[leaf] = s.overNoRows(ctx, leaf)
		}
	}
	var figures []figure
	for _, id := range slices.Sorted(maps.Keys(groups)) {
		var values [2]plan.Value
		for side := range values {
			found := groups[id][side]
			if len(found) == 0 {
				continue
			}
			leaves := maps.Clone(absent)
			maps.Copy(leaves, found)
			v, err := s.derive(ctx, b.kpi, leaves)
			if err != nil {
				return nil, err
			}
			// A quotient whose divisor has no rows in the group yet has no figure there.
			if !v.NonFinite() || len(found) == len(b.leaves) {
				values[side] = v
			}
		}
		arrived := len(groups[id][0]) < len(b.leaves) && len(groups[id][1]) == len(b.leaves)
		figures = append(figures, figure{keys[id], kpi.Compare(values[0], values[1]), arrived})
	}
	return figures, nil
}

// overNoRows returns a KPI's figure in a group that holds none of its rows: 0 for
// a count, and null for a sum or whatever can't be worked out without rows.
func (s *subject) overNoRows(ctx context.Context, d *kpi.Definition) plan.Value {
	expr, err := plan.ParseExpr(ctx, s.parser, d.SQL)
	if err != nil || hasSubquery(expr) {
		return plan.Value{}
	}
	expr = plan.Rewrite(expr, func(n plan.Node) plan.Node {
		switch {
		case !plan.IsAggregate(n):
			return nil
		case strings.Contains(n.Str("function_name"), "count"):
			return plan.Column("zero")
		}
		return plan.Column("none")
	})
	sql, err := s.parser.Print(ctx, plan.Select([]plan.Node{expr}, nil))
	if err != nil {
		return plan.Value{}
	}
	v, err := s.request.Session.Derive(ctx, strings.TrimPrefix(sql, "SELECT "), map[string]plan.Value{"zero": {Rat: new(big.Rat)}, "none": {}})
	if err != nil || v.Rat == nil {
		return plan.Value{}
	}
	return v
}

func (s *subject) derive(ctx context.Context, d *kpi.Definition, leaves map[*kpi.Definition]plan.Value) (v plan.Value, err error) {
	if v = leaves[d]; d.Expr != "" {
		inputs := map[string]plan.Value{}
		for _, input := range d.Inputs {
			if inputs[input.Name], err = s.derive(ctx, input, leaves); err != nil {
				return v, err
			}
		}
		if v, err = s.request.Session.Derive(ctx, d.Expr, inputs); err != nil {
			return v, fmt.Errorf("%s: %w", d, err)
		}
	}
	if v.Text != nil && !v.Float {
		return v, fmt.Errorf("%s: its SQL doesn't give a number", d)
	}
	return v, nil
}
