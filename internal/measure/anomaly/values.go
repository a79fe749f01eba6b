package anomaly

import (
	"slices"

	"github.com/wapgate/wapgate/internal/measure/learn"
	"github.com/wapgate/wapgate/internal/measure/profile"
)

// mostly reports whether something holds in at least four of five periods that fill a column.
func mostly(column int, past []sample, holds func(sample) bool) bool {
	var filled, failed int
	for _, s := range past {
		if s.filled(column) == 0 {
			continue
		}
		filled++
		if !holds(s) {
			failed++
		}
		if failed*5 > len(past) {
			return false // The rest can't make up for them.
		}
	}
	return failed*5 <= filled
}

// top returns a column's commonest value, and its rows. Those are 0 if no value is common.
func (s sample) top(column int) (value string, rows int64) {
	for v, n := range s.Cells(column).Values {
		if n > rows || n == rows && v < value {
			value, rows = v, n
		}
	}
	return value, rows
}

// labelsLoads reports whether a column names the load that a row came in, as a batch's id does.
// It has another value with each one, so its values teach nothing.
func labelsLoads(column int, past []sample) bool {
	labels := map[string]bool{}
	oneValue := mostly(column, past, func(s sample) bool {
		value, rows := s.top(column)
		single := rows == s.filled(column) && rows > 1
		if single {
			labels[value] = true
		}
		return single
	})
	return oneValue && len(labels) > 2
}

// valueMeasures also reports whether the column is closed: it has few values, and rarely a new one.
func valueMeasures(column int, holds profile.Kind, past []sample) (all []measure, closed bool) {
	all = []measure{{commonest, column, func(s sample) (reading, bool) {
		value, rows := s.top(column)
		r, ok := s.shareOf(rows, s.filled(column))
		r.about = value
		return r, ok
	}}}
	repeated := func(s sample) int64 { return s.filled(column) - s.Count(column, profile.Distinct) }
	if mostly(column, past, func(s sample) bool { return s.filled(column) >= 20*max(repeated(s), 1) }) {
		return append(all, measure{doubled, column, func(s sample) (reading, bool) { return s.shareOf(repeated(s), s.filled(column)) }}), false
	}
	allListed := func(s sample) bool {
		var listed int64
		for _, rows := range s.Cells(column).Values {
			listed += rows
		}
		return listed == s.filled(column)
	}
	if holds == profile.Time {
		return all, false
	}
	if !mostly(column, past, allListed) {
		if holds == profile.Text {
			all = append(all, steadyMeasures(column, gone, past, false)...)
		}
		return all, false
	}
	unseen := readNew(column, past)
	gained, lost := newText, gone
	if holds == profile.Number {
		gained, lost = newNumber, goneNumber
	}
	all = append(all, measure{gained, column, unseen})
	closed = mostly(column, past, func(s sample) bool {
		const rare = 0.02
		r, _ := unseen(s)
		return r.value <= fraction(rare, 1).value
	})
	return append(all, steadyMeasures(column, lost, past, true)...), closed
}

// readNew reads the share of rows whose value no earlier period has.
func readNew(column int, past []sample) func(sample) (reading, bool) {
	// In the first periods most values are new.
	const settling = 4
	met, known := map[string]bool{}, make([]int64, len(past))
	for i, s := range past {
		for value, rows := range s.Cells(column).Values {
			if met[value] || i < settling {
				known[i] += rows
			}
			met[value] = true
		}
	}
	return func(s sample) (reading, bool) {
		if i := s.order - past[0].order; i >= 0 && i < len(past) && past[i].Profile == s.Profile {
			return s.shareOf(s.filled(column)-known[i], s.filled(column))
		}
		unseen, fresh := s.filled(column), map[string]int64{}
		for value, rows := range s.Cells(column).Values {
			if met[value] {
				unseen -= rows
			} else {
				fresh[value] = rows
			}
		}
		r, ok := s.shareOf(unseen, s.filled(column))
		for _, value := range profile.Commonest(fresh, 1) {
			r.about, r.others = value, fresh[value]*50 < unseen*49
		}
		return r, ok
	}
}

// steadyMeasures follow the values that nearly every period has. Of a column
// with many values, only those count that are too common to drop off its list by chance.
func steadyMeasures(column int, lost *kind, past []sample, few bool) (all []measure) {
	const followed, common = 4, 0.06
	seen := map[string][]float64{}
	filled := 0
	for _, s := range past {
		if s.filled(column) > 0 {
			filled++
		}
		for value, rows := range s.Cells(column).Values {
			seen[value] = append(seen[value], float64(rows)/float64(max(s.filled(column), 1)))
		}
	}
	usual := map[string]float64{}
	for value, shares := range seen {
		// An erased value is meant to be gone.
		if len(shares)*10 >= filled*9 && !profile.IsStandIn(value) {
			if share := learn.Median(shares); few || share >= common {
				usual[value] = share
			}
		}
	}
	steady := profile.Commonest(usual, len(usual))
	for _, value := range steady[:min(len(steady), followed)] {
		if usual[value] >= common {
			all = append(all, measure{mix, column, func(s sample) (reading, bool) {
				r, ok := s.shareOf(s.Cells(column).Values[value], s.filled(column))
				r.about = value
				return r, ok
			}})
		}
	}
	if len(steady) == 0 {
		return all
	}
	return append(all, measure{lost, column, func(s sample) (reading, bool) {
		r, values := fraction(0, s.cellsRead(s.filled(column))), s.Cells(column).Values
		if at := slices.IndexFunc(steady, func(value string) bool { return values[value] <= 0 }); at >= 0 {
			r.value, r.about = fraction(usual[steady[at]], 1).value, steady[at]
		}
		return r, s.filled(column) > 0
	}})
}
