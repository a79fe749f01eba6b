package kpi

import (
	"context"
	"fmt"
	"math/big"
	"testing"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/measure/plan"
)

func TestADerivedKPIIsWorkedOutOnceForAllSegments(t *testing.T) {
	leaf := &Definition{Name: "orders"}
	inner := &Definition{Name: "inner", KPI: config.KPI{Expr: "orders"}, Inputs: []*Definition{leaf}}
	outer := &Definition{Name: "outer", KPI: config.KPI{Expr: "inner"}, Inputs: []*Definition{inner}}
	calls := 0
	all := &Impacts{derived: map[derivedFigure]plan.Value{}, src: &Source{
		Derive: func(_ context.Context, name string, rows []map[string]plan.Value) (values []plan.Value, _ error) {
			calls++
			for _, row := range rows {
				values = append(values, row[name])
			}
			return values, nil
		},
	}}
	result := &plan.Result{}
	for n := range int64(100) {
		result.Head = append(result.Head, plan.Row{Key: []*string{new(fmt.Sprint(n))}, Values: []plan.Value{{Rat: big.NewRat(n, 1)}}})
	}
	leaves := map[*Definition]Measured{leaf: {Result: result, Withheld: func(_, _ []plan.Value) Withheld { return Withheld{} }}}
	for _, d := range []*Definition{outer, inner} {
		b := &breakdown{kpi: d, grouping: grouping{by: "shop"}, leaves: leaves}
		if err := all.findFigures(t.Context(), b); err != nil || len(b.figures) != len(result.Head) {
			t.Fatalf("%s has %d figures, %v", d.Name, len(b.figures), err)
		}
		for _, f := range b.figures {
			if got := *f.head.Display(); got != *f.key || !f.base.Null() {
				t.Errorf("%s is %s in the segment %s", d.Name, got, *f.key)
			}
		}
	}
	if calls != 2 {
		t.Errorf("two KPIs took %d calls", calls)
	}
}
