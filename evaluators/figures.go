package evaluators

import (
	"context"
	"fmt"
	"maps"
	"slices"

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
	var figures []figure
	for _, id := range slices.Sorted(maps.Keys(groups)) {
		var values [2]plan.Value
		for side := range values {
			var err error
			if values[side], err = s.derive(ctx, b.kpi, groups[id][side]); err != nil {
				return nil, err
			}
		}
		figures = append(figures, figure{keys[id], kpi.Compare(values[0], values[1])})
	}
	return figures, nil
}

func (s *subject) derive(ctx context.Context, d *kpi.Definition, leaves map[*kpi.Definition]plan.Value) (v plan.Value, err error) {
	if v = leaves[d]; d.Expr != "" && len(leaves) > 0 {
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
