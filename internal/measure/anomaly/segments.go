package anomaly

import (
	"cmp"
	"slices"

	"github.com/wapgate/wapgate/internal/measure/profile"
)

// segment is the rows that have one value in a text column.
type segment struct {
	by    int
	value string
	// sums holds its profile.Cells.Segments in each of history's samples.
	sums [][]int64
}

// A segment counts in a period with fewestCells, and has usual sizes once it counts in fewestPeriods.
const fewestCells, fewestPeriods = 5, 5

func segmentsOf(t *Table, past []sample) (all []segment) {
	for by := range t.Columns {
		sums := map[string][][]int64{}
		for i, s := range past {
			for value, each := range s.Cells(by).Segments {
				if sums[value] == nil {
					sums[value] = make([][]int64, len(past))
				}
				sums[value][i] = each
			}
		}
		for value, each := range sums {
			all = append(all, segment{by, value, each})
		}
	}
	slices.SortFunc(all, func(a, b segment) int { return cmp.Or(cmp.Compare(a.by, b.by), cmp.Compare(a.value, b.value)) })
	return all
}

// readSegments reads how far a number's typical size is outside its usual ones, in the segment where
// that is furthest. One measure for all segments keeps their number from raising false alarms.
func readSegments(t *Table, column int, past []sample, segments []segment) func(sample) (reading, bool) {
	type usualSizes struct {
		segment
		low, high float64
		about     string
	}
	var known []usualSizes
	for _, at := range segments {
		var sizes []float64
		for i := range past {
			if size, cells := past[i].sizeIn(at.sums[i], column); cells >= fewestCells {
				sizes = append(sizes, size)
			}
		}
		if len(sizes) >= fewestPeriods {
			// The furthest on each side may have been faults.
			out := 1 + len(sizes)/20
			slices.Sort(sizes)
			known = append(known, usualSizes{at, sizes[out], sizes[len(sizes)-1-out], t.Columns[at.by].Name + " is " + t.show(at.by, at.value)})
		}
	}
	return func(s sample) (furthest reading, found bool) {
		isPast := s.order < len(past) && past[s.order].Profile == s.Profile
		for _, at := range known {
			var sums []int64
			if isPast {
				sums = at.sums[s.order]
			} else {
				sums = s.Cells(at.by).Segments[at.value]
			}
			size, cells := s.sizeIn(sums, column)
			// A few cells stray further by chance.
			distance := max(at.low-size, size-at.high, 0) * cells / (cells + fewestCells)
			if cells >= fewestCells && (!found || distance > furthest.value) {
				furthest, found = reading{value: distance, about: at.about}, true
			}
		}
		return furthest, found
	}
}

// sizeIn returns the log of a column's typical size in a segment, less that in all rows, and the cells behind it.
func (s *sample) sizeIn(sums []int64, column int) (size, cells float64) {
	if 2*column >= len(sums) || sums[2*column] <= 0 {
		return 0, 0
	}
	if 2*column+1 < len(sums) {
		size = float64(sums[2*column+1]) / float64(sums[2*column])
	}
	overall := float64(s.Count(column, profile.LogSize)) / float64(max(s.Count(column, profile.Sized), 1))
	return (size - overall) / profile.Precision, s.cellsRead(sums[2*column])
}
