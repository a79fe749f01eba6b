package lake

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// The files of a rewrite are lists of rows, and a row is a number.
func TestHeirsHoldOurRowsAndNoOthers(t *testing.T) {
	refused := 0
	for seed := range uint64(2000) {
		rng := rand.New(rand.NewPCG(seed, 1))
		kinds, merges := []int{4, 1000}[rng.IntN(2)], rng.IntN(3) == 0
		erased := func(row int) bool { return row%4 == 0 }
		var before, after [][]int
		var ours []bool
		var want []int
		for range 1 + rng.IntN(4) {
			file := make([]int, 1+rng.IntN(4))
			for i := range file {
				file[i] = rng.IntN(kinds)
			}
			left, isOurs := slices.DeleteFunc(slices.Clone(file), erased), rng.IntN(2) == 0
			before, ours = append(before, file), append(ours, isOurs)
			if isOurs {
				want = append(want, left...)
			}
			if merges && len(after) > 0 {
				after[0] = append(after[0], left...)
			} else {
				after = append(after, left)
			}
		}
		rng.Shuffle(len(after), func(i, j int) { after[i], after[j] = after[j], after[i] })

		heirs, found := heirsOf(copiesOf(before, after), ours, nil)
		if !found {
			refused++
			if !merges && kinds > 4 {
				t.Errorf("seed %d: %v of %v were not traced to %v", seed, ours, before, after)
			}
			continue
		}
		var got []int
		for i, file := range after {
			if heirs[i] {
				got = append(got, file...)
			}
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("seed %d: the heirs hold %v, want %v", seed, got, want)
		}
	}
	if refused == 0 {
		t.Error("no merged file was refused")
	}
}

func TestTwoLoadsOfTheSameRowsClaimAFileEach(t *testing.T) {
	copies := copiesOf([][]int{{0, 1, 2}, {0, 1, 2}}, [][]int{{1, 2}, {1, 2}})
	first, foundFirst := heirsOf(copies, []bool{true, false}, nil)
	second, foundSecond := heirsOf(copies, []bool{false, true}, nil)
	if !foundFirst || !foundSecond || first[0] == second[0] || first[1] == second[1] {
		t.Errorf("the loads have %v and %v", first, second)
	}
}

func copiesOf(before, after [][]int) []Copy {
	copies := map[int]Copy{}
	for i, file := range before {
		for _, row := range file {
			copies[row] = Copy{From: append(copies[row].From, i)}
		}
	}
	for i, file := range after {
		for _, row := range file {
			copies[row] = Copy{From: copies[row].From, To: append(copies[row].To, i)}
		}
	}
	return slices.Collect(maps.Values(copies))
}
