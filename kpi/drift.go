package kpi

import (
	"context"
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
)

// sumDrift adds the move of the total to those of the last publishes.
func (k *impact) sumDrift(ctx context.Context, src *Source) error {
	if k.Drift == nil || k.Drift.MaxChange == nil || k.total.pct == nil || !k.total.moved {
		return nil
	}
	moves, err := src.RecentMoves(ctx, k.Name, k.Drift.Publishes)
	if err != nil {
		return err
	}
	// The ledger has a withheld move only rounded, so the sum lies in a range. Its worse end counts.
	mayBeRounded := slices.ContainsFunc(slices.Collect(maps.Values(k.inTotal.leaves)), func(m Measured) bool { return m.SumsRestricted })
	low, high := new(big.Rat).Set(k.total.pct), new(big.Rat).Set(k.total.pct)
	for _, earlier := range moves {
		pct, ok := new(big.Rat).SetString(earlier)
		if !ok {
			return fmt.Errorf("%s: the ledger gives %q as one of its moves", k.Definition, earlier)
		}
		ends := []*big.Rat{pct}
		if mayBeRounded {
			least, _ := new(big.Rat).SetString(format.Least(earlier, (*string)(k.totalLimit(pct))))
			ends = append(ends, least)
		}
		low.Add(low, slices.MinFunc(ends, (*big.Rat).Cmp))
		high.Add(high, slices.MaxFunc(ends, (*big.Rat).Cmp))
	}
	sum := high
	if new(big.Rat).Add(low, high).Sign() < 0 {
		sum = low
	}
	if k.total.withheld.any() {
		sum = coarse(sum, k.Drift.MaxChange)
	}
	k.drift = &report.Drift{Publishes: len(moves), Pct: *plan.Value{Rat: sum}.Display(), MaxChange: string(*k.Drift.MaxChange)}
	return nil
}
