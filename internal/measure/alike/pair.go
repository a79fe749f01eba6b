package alike

import (
	"cmp"
	"slices"
	"sort"
)

// Row is a row's floats that have a tolerance, in the order of [Rule.Floats].
type Row struct {
	// ID is the caller's name for the row.
	ID     int64
	Floats []float64
}

// comparisonsPerRow and spareComparisons bound the search for pairs among rows that are
// near in one float and apart in another. Past that, the rest count as changed.
const (
	comparisonsPerRow = 1 << 10
	spareComparisons  = 1 << 24
)

const unpaired = -1

// Unpaired pairs as many old rows with new ones as it can, each at most once, and returns the rest.
// A pair is near in every float. The rows must be equal in all else that counts, and are reordered.
//
// Nearness is not transitive, so no rounding or grouping can stand in for this.
func Unpaired(before, after []Row, tolerances []float64) (lost, gained []Row) {
	if len(before) == 0 || len(after) == 0 {
		return before, after
	}
	p := pairing{before: before, after: after, tolerances: tolerances}
	if len(before) == 1 && len(after) == 1 {
		if p.fits(0, 0) {
			return nil, nil
		}
		return before, after
	}
	p.chooseLead()
	p.budget = spareComparisons + comparisonsPerRow*(len(before)+len(after))
	p.newOf, p.oldOf = slices.Repeat([]int{unpaired}, len(before)), slices.Repeat([]int{unpaired}, len(after))
	p.pairInOrder()
	// With one float, no other choice gives more pairs.
	if len(tolerances) > 1 {
		p.improve()
	}
	return leftOf(before, p.newOf), leftOf(after, p.oldOf)
}

// pairing is a maximum matching under way. Both sides are sorted by the float lead.
type pairing struct {
	before, after []Row
	tolerances    []float64
	lead          int
	// newOf and oldOf hold each row's partner, by its place on the other side.
	newOf, oldOf []int
	budget       int
}

func (p *pairing) fits(old, fresh int) bool {
	p.budget--
	for i, fraction := range p.tolerances {
		if !near(p.before[old].Floats[i], p.after[fresh].Floats[i], fraction) {
			return false
		}
	}
	return true
}

// candidates returns the stretch of new rows that are near an old one in the lead.
func (p *pairing) candidates(old int) (from, to int) {
	value := p.before[old].Floats[p.lead]
	side := func(fresh int) int {
		other := p.after[fresh].Floats[p.lead]
		if near(value, other, p.tolerances[p.lead]) {
			return 0
		}
		return cmp.Compare(other, value)
	}
	from = sort.Search(len(p.after), func(i int) bool { return side(i) >= 0 })
	return from, sort.Search(len(p.after), func(i int) bool { return side(i) > 0 })
}

// chooseLead sorts the rows by the float that leaves the fewest candidates.
func (p *pairing) chooseLead() {
	best, fewest := 0, 0
	for lead := range p.tolerances {
		p.sortBy(lead)
		total := 0
		for old := range p.before {
			from, to := p.candidates(old)
			total += to - from
		}
		if lead == 0 || total <= fewest {
			best, fewest = lead, total
		}
	}
	if best != p.lead {
		p.sortBy(best)
	}
}

func (p *pairing) sortBy(lead int) {
	p.lead = lead
	for _, rows := range [][]Row{p.before, p.after} {
		slices.SortStableFunc(rows, func(a, b Row) int {
			return cmp.Or(cmp.Compare(a.Floats[lead], b.Floats[lead]), slices.Compare(a.Floats, b.Floats))
		})
	}
}

// pairInOrder gives each old row the first free new one that fits.
func (p *pairing) pairInOrder() {
	firstFree := 0
	for old := range p.before {
		from, to := p.candidates(old)
		firstFree = max(firstFree, from)
		for firstFree < to && p.oldOf[firstFree] != unpaired {
			firstFree++
		}
		for fresh := firstFree; fresh < to && p.budget > 0; fresh++ {
			if p.oldOf[fresh] == unpaired && p.fits(old, fresh) {
				p.newOf[old], p.oldOf[fresh] = fresh, old
				break
			}
		}
	}
}

// improve finds a partner for each old row that has none, if others can move on to make room.
func (p *pairing) improve() {
	// cameFrom holds the old row from which a search reached each new one. What a search
	// reaches in vain stays marked, since no later one could get further from there.
	cameFrom := slices.Repeat([]int{unpaired}, len(p.after))
	for old := range p.before {
		if p.newOf[old] != unpaired {
			continue
		}
		free, reached := p.search(old, cameFrom)
		if free == unpaired {
			continue
		}
		for fresh := free; fresh != unpaired; {
			taker := cameFrom[fresh]
			released := p.newOf[taker]
			p.newOf[taker], p.oldOf[fresh] = fresh, taker
			fresh = released
		}
		for _, fresh := range reached {
			cameFrom[fresh] = unpaired
		}
	}
}

// search goes from an old row to the new ones that fit, and on from their partners, until one is free.
func (p *pairing) search(start int, cameFrom []int) (free int, reached []int) {
	for queue := []int{start}; len(queue) > 0 && p.budget > 0; queue = queue[1:] {
		from, to := p.candidates(queue[0])
		for fresh := from; fresh < to; fresh++ {
			if !p.fits(queue[0], fresh) || cameFrom[fresh] != unpaired {
				continue
			}
			cameFrom[fresh], reached = queue[0], append(reached, fresh)
			if p.oldOf[fresh] == unpaired {
				return fresh, reached
			}
			queue = append(queue, p.oldOf[fresh])
		}
	}
	return unpaired, reached
}

func leftOf(rows []Row, partners []int) (left []Row) {
	for i, partner := range partners {
		if partner == unpaired {
			left = append(left, rows[i])
		}
	}
	return left
}
