package kpi

import (
	"context"
	"math"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/measure/plan"
)

// A KPI sums the real cells, so floats that move within their tolerance move it a little in every period.
// A period doesn't count as moved by that, if none of its rows has changed and its own move is as slight.

// noise is what tells such periods.
type noise struct {
	// most is the largest slight move, as a fraction of the figure.
	most float64
	// changedRows count the rows gained and lost: by period, or all together where a period's rows can't be told.
	changedRows []*plan.Result
}

// askNoise asks for the changed rows of a KPI that has periods, if it reads a float that has a tolerance.
func (k *impact) askNoise(ctx context.Context, src *Source) error {
	most, tolerant := k.slightMove()
	if !tolerant {
		return nil
	}
	k.noise = &noise{most: most}
	for _, leaf := range k.Leaves() {
		var by []string
		if leaf.Table != "" && len(leaf.Reads.Tables) == 1 {
			m, err := src.Measure(ctx, leaf, k.Period.Column)
			if err != nil {
				return err
			}
			by = []string{periodKey(m.By[0], k.Period.Grain, src.Config.Timezone)}
		}
		for _, table := range leaf.Reads.Tables {
			for _, rows := range []plan.Rows{plan.Gained, plan.Lost} {
				m := plan.Measure{Name: "the changed rows of " + k.String(), Table: table, Rows: rows, By: by, Values: []string{"count(*)"}, Apart: true}
				k.noise.changedRows = append(k.noise.changedRows, src.Sheet.Measure(m))
			}
		}
	}
	return nil
}

// slightMove returns the least tolerance of the rewritten floats that the KPI reads.
// If a limit of its periods is smaller still, and isn't 0, that holds instead.
func (k *impact) slightMove() (most float64, tolerant bool) {
	most = math.Inf(1)
	for _, t := range k.tables {
		for _, c := range k.Reads.Columns {
			if tolerance := t.Alike[c.ID].Tolerance; c.Table == t.Name && tolerance > 0 && len(t.Removed) > 0 {
				most, tolerant = min(most, tolerance), true
			}
		}
	}
	p := k.Period
	for _, limit := range []*config.Percent{p.MaxRestatement, p.MaxChange.Fixed(), p.MaxRise, p.MaxFall} {
		if limit != nil && limit.Share() > 0 {
			most = min(most, limit.Share())
		}
	}
	return most, tolerant
}

// settle marks the periods that only noise has moved as not moved. Their figures stay as they are.
func (n *noise) settle(periods []figure) {
	changed := map[string]bool{}
	for _, result := range n.changedRows {
		for _, row := range result.Head {
			if len(row.Key) > 0 {
				changed[keyID(row.Key[0])] = true
			} else if row.Values[0].Int() > 0 {
				return
			}
		}
	}
	for i, f := range periods {
		// To say that a withheld figure has hardly moved would tell more of it than its coarse percentage does.
		if f.pct == nil || f.withheld.any() || changed[keyID(f.key)] {
			continue
		}
		if percent, _ := f.pct.Float64(); math.Abs(percent)/100 <= n.most {
			periods[i].moved = false
		}
	}
}
