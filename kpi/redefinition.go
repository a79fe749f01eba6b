package kpi

import (
	"context"
	"slices"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/report"
)

// Total is a KPI's total under one definition.
type Total struct {
	base, head sideTotal
	// repeats reports that many of its rows may hold one restricted cell, so that counts of them prove nothing.
	repeats bool
}

type sideTotal struct {
	value    plan.Value
	withheld bool
	// cells counts the restricted cells in each of its sums.
	cells []int64
}

// Totals takes the place of Compare where only the totals are wanted.
func (all *Impacts) Totals(ctx context.Context) (map[string]*Total, error) {
	totals := map[string]*Total{}
	for _, k := range all.kpis {
		b := k.inTotal
		if err := all.findFigures(ctx, b); err != nil {
			return nil, err
		}
		m, rows := b.figures[0].move, b.groups()[""]
		t := &Total{base: sideTotal{value: m.base, withheld: m.withheld.Base}, head: sideTotal{value: m.head, withheld: m.withheld.Head}}
		for leaf, measured := range b.leaves {
			t.repeats = t.repeats || measured.RepeatsRestricted
			t.base.cells = append(t.base.cells, measured.Cells(rows.base[leaf])...)
			t.head.cells = append(t.head.cells, measured.Cells(rows.head[leaf])...)
		}
		totals[k.Name] = t
	}
	return totals, nil
}

// Redefine sets a KPI's total under another definition against today's. One that a config lacks is nil.
func Redefine(other, today *Total) (onMain, onBranch report.Redefinition) {
	both := other != nil && today != nil
	if other == nil {
		other = &Total{}
	}
	if today == nil {
		today = &Total{}
	}
	// Where two sums differ by one cell, so do the figures. Today's is in the report, so the other one gives way,
	// on both sides: the move between them is no secret.
	oneCell := both && (other.repeats || today.repeats || oneApart(other.cells(), today.cells()))
	between := func(other, today sideTotal) report.Redefinition {
		m := compare(other.value, today.value)
		shown := m.under(nil, Withheld{Base: other.withheld || oneCell && m.moved, Head: today.withheld}).report()
		r := report.Redefinition{Other: shown.Baseline, Today: shown.Branch, OtherWithheld: shown.BaselineWithheld, TodayWithheld: shown.BranchWithheld}
		if both {
			r.Delta, r.DeltaPct = shown.Delta, shown.DeltaPct
		}
		return r
	}
	return between(other.base, today.base), between(other.head, today.head)
}

func (t *Total) cells() []int64 { return slices.Concat(t.base.cells, t.head.cells) }

func oneApart(these, those []int64) bool {
	return slices.ContainsFunc(these, func(n int64) bool { return slices.Contains(those, n-1) || slices.Contains(those, n+1) })
}
