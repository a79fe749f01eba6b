package measure

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// This file guesses which rows are worth comparing together. A bad guess only costs time.

// rowsThatFit estimates how many of a set's rows a join holds in some bytes of memory.
func rowsThatFit(t *Table, set rowSet, memory int64) int64 {
	const perRow, perCell, compression = 40, 10, 4
	units := slices.Concat(set.plus, set.minus)
	var stored int64
	for _, u := range units {
		stored += max(u.Data.FileSizeBytes(), 0)
	}
	width := perRow + perCell*int64(t.Head.Schema.NumFields()) + compression*(stored/max(lake.Rows(units), 1))
	// A window may be three times this long.
	return min(max(memory/width, 1), scan.MaxCancel/4)
}

// byPartition splits a set between its partitions. Small ones share a chunk, of up to the given rows on each side.
func byPartition(set rowSet, rows int64) []rowSet {
	partitions := map[string]rowSet{}
	for i, u := range slices.Concat(set.plus, set.minus) {
		key := fmt.Sprint(u.Data.SpecID(), u.Data.Partition())
		p := partitions[key]
		if i < len(set.plus) {
			p.plus = append(p.plus, u)
		} else {
			p.minus = append(p.minus, u)
		}
		partitions[key] = p
	}
	var chunks []rowSet
	// open is the chunk being filled, and lone holds the partitions that only one side has.
	var open, lone rowSet
	var size int64
	for _, key := range slices.Sorted(maps.Keys(partitions)) {
		p := partitions[key]
		if len(p.plus) == 0 || len(p.minus) == 0 {
			lone = lone.with(p)
			continue
		}
		if size > 0 && size+p.longerSide() > rows {
			chunks, open, size = append(chunks, open), rowSet{}, 0
		}
		open, size = open.with(p), size+p.longerSide()
	}
	// Rows with nothing to cancel against gain nothing from a chunk of their own.
	if size > 0 && len(lone.plus) > 0 && len(lone.minus) > 0 && size+lone.longerSide() > rows {
		return append(chunks, open, lone)
	}
	return append(chunks, open.with(lone))
}

func (r rowSet) with(other rowSet) rowSet {
	return rowSet{append(r.plus, other.plus...), append(r.minus, other.minus...)}
}

func (r rowSet) longerSide() int64 { return max(lake.Rows(r.plus), lake.Rows(r.minus)) }

// alignFiles sorts both sides' files by the column whose bounds best keep them apart,
// so that equal rows are near each other. If no column does, they stay as they were committed.
func alignFiles(t *Table, plus, minus []lake.Unit) {
	var best *iceberg.NestedField
	fewest := (len(plus) + len(minus) - 1) / 2
	for _, column := range t.Head.Schema.Fields() {
		if n := overlaps(plus, column) + overlaps(minus, column); n < fewest {
			best, fewest = &column, n
		}
	}
	if best == nil {
		return
	}
	for _, units := range [][]lake.Unit{plus, minus} {
		slices.SortStableFunc(units, func(a, b lake.Unit) int { return byLow(boundsOf(a.Data, *best), boundsOf(b.Data, *best)) })
	}
}

// overlaps counts the files that a column's bounds don't put after the file before.
func overlaps(units []lake.Unit, column iceberg.NestedField) (n int) {
	all := lists.Map(units, func(u lake.Unit) bounds { return boundsOf(u.Data, column) })
	slices.SortFunc(all, byLow)
	for i := 1; i < len(all); i++ {
		if a, b := all[i-1], all[i]; !a.known || !b.known || b.low < a.high || b.low == a.low {
			n++
		}
	}
	return n
}

func byLow(a, b bounds) int { return cmp.Compare(a.low, b.low) }

// pairUp sets aside the data files that are on both sides with different deletes.
func pairUp(set rowSet) (plus, minus, pairedPlus, pairedMinus []lake.Unit) {
	unpaired := map[string][]lake.Unit{}
	for _, u := range set.minus {
		unpaired[u.Data.FilePath()] = append(unpaired[u.Data.FilePath()], u)
	}
	for _, u := range set.plus {
		if others := unpaired[u.Data.FilePath()]; len(others) > 0 {
			pairedPlus, pairedMinus = append(pairedPlus, u), append(pairedMinus, others[0])
			unpaired[u.Data.FilePath()] = others[1:]
		} else {
			plus = append(plus, u)
		}
	}
	for _, u := range set.minus {
		minus = append(minus, unpaired[u.Data.FilePath()]...)
		delete(unpaired, u.Data.FilePath())
	}
	return plus, minus, pairedPlus, pairedMinus
}
