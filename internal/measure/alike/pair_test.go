package alike

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestAMoveOfJustTheToleranceIsInside(t *testing.T) {
	for percent := 1; percent < 100; percent++ {
		fraction, _ := strconv.ParseFloat(strconv.Itoa(percent)+"e-2", 64)
		for _, edge := range []float64{100 + float64(percent), 100 - float64(percent)} {
			past := edge + math.Copysign(1e-12, edge-100)
			if !near(100, edge, fraction) || !near(-100, -edge, fraction) || near(100, past, fraction) || near(-100, -past, fraction) {
				t.Errorf("at %d%%, the edge is not at %v", percent, edge)
			}
		}
	}
}

// within is the rule in exact arithmetic.
func within(before, after Row, tolerances []float64) bool {
	for i, fraction := range tolerances {
		old, fresh := new(big.Rat).SetFloat64(before.Floats[i]), new(big.Rat).SetFloat64(after.Floats[i])
		if old == nil || fresh == nil {
			if strconv.FormatFloat(before.Floats[i], 'g', -1, 64) != strconv.FormatFloat(after.Floats[i], 'g', -1, 64) {
				return false
			}
			continue
		}
		move, allowed := new(big.Rat).Sub(fresh, old), new(big.Rat).Mul(old, new(big.Rat).SetFloat64(fraction))
		if move.Abs(move).Cmp(allowed.Abs(allowed)) > 0 {
			return false
		}
	}
	return true
}

// mostPairs tries every way to pair the rows.
func mostPairs(before, after []Row, tolerances []float64) int {
	if len(before) == 0 {
		return 0
	}
	most := mostPairs(before[1:], after, tolerances)
	for i, row := range after {
		if most < len(before) && within(before[0], row, tolerances) {
			most = max(most, 1+mostPairs(before[1:], slices.Delete(slices.Clone(after), i, i+1), tolerances))
		}
	}
	return most
}

func TestAsManyRowsPairAsCan(t *testing.T) {
	odd := []float64{0, math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1), -16, -17, math.MaxFloat64, -math.MaxFloat64, 5e-324}
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 0))
		tolerances := []float64{0.125, 0.25, 0.125}[:1+r.IntN(3)]
		rows := func() []Row {
			rows := make([]Row, r.IntN(7))
			for i := range rows {
				rows[i].ID = int64(i)
				for range tolerances {
					value := float64(14 + r.IntN(7))
					if seed%3 == 0 && r.IntN(2) == 0 {
						value = odd[r.IntN(len(odd))]
					}
					rows[i].Floats = append(rows[i].Floats, value)
				}
			}
			return rows
		}
		before, after := rows(), rows()
		want := mostPairs(before, after, tolerances)
		lost, gained := Unpaired(slices.Clone(before), slices.Clone(after), tolerances)
		without := func(rows, left []Row) []Row {
			return slices.DeleteFunc(slices.Clone(rows), func(row Row) bool { return slices.ContainsFunc(left, func(l Row) bool { return l.ID == row.ID }) })
		}
		if len(lost) != len(before)-want || len(gained) != len(after)-want || mostPairs(without(before, lost), without(after, gained), tolerances) != want {
			t.Fatalf("seed %d: %v and %v make %d pairs, but %v and %v are left", seed, before, after, want, lost, gained)
		}
	}
}

// Each value is near hundreds of others, and one float is the same in all rows.
func TestADenseGroupLosesOnlyItsDeletedRows(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	var before, after []Row
	for i := range 20_000 {
		x, y := 1+r.Float64(), 1+r.Float64()
		before = append(before, Row{Floats: []float64{1, x, y}})
		if i%1000 > 0 {
			after = append(after, Row{Floats: []float64{1, x * (1 + 1e-12), y * (1 - 1e-12)}})
		}
	}
	if lost, gained := Unpaired(before, after, []float64{0.005, 0.005, 0.005}); len(lost) != 20 || len(gained) != 0 {
		t.Errorf("%d rows are lost and %d gained, want 20 and 0", len(lost), len(gained))
	}
}
