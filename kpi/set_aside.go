package kpi

import (
	"context"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/report"
)

// AddSetAside works out what the rows that were set aside would have added to a KPI's total. supposed has, for
// the result of each of its measures, that of the same measure from the head to the head with those rows.
func (all *Impacts) AddSetAside(ctx context.Context, d *Definition, supposed map[*plan.Result]*plan.Result) error {
	for _, k := range all.kpis {
		if k.Definition != d || k.Broken {
			continue
		}
		total := &breakdown{kpi: d, leaves: map[*Definition]Measured{}}
		withheld := k.total.withheld.Head
		for leaf, measured := range k.inTotal.leaves {
			measured.Result = supposed[measured.Result]
			total.leaves[leaf] = measured
			// Counts of the whole table can't tell whether all that these rows add is one cell, repeated.
			withheld = withheld || measured.RepeatsRestricted
		}
		// The derived figures that are known are of other sides.
		apart := &Impacts{src: all.src, derived: map[derivedFigure]plan.Value{}}
		if err := apart.findFigures(ctx, total); err != nil {
			return err
		}
		k.setAside = total.figures[0].forgone(withheld)
	}
	return nil
}

// forgone gives the size of a move that starts at the branch's figure, unless it or the caller withholds that.
func (m move) forgone(withheld bool) *report.Forgone {
	switch {
	case !m.moved:
		return &report.Forgone{Delta: new("0")}
	case m.withheld.any() || withheld:
		return &report.Forgone{Withheld: true}
	case m.head.NonFinite():
		return &report.Forgone{Delta: m.head.Display()}
	}
	return &report.Forgone{Delta: m.delta.Display(), DeltaPct: plan.Value{Rat: m.pct}.Display()}
}
