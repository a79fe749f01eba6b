package lake

import "slices"

// Copy says where a change has put a row. From holds the place in Removed of each unit that had
// the row, once for each time that it had it, and To the same for Added. Rows that fared alike share one Copy.
type Copy struct{ From, To []int }

// Through follows remains through a change whose base holds them. It returns nil if the change has put
// their rows in a file with others, or has written rows that can't be traced. copies is called only if
// the change both touches the remains and writes a data file.
func (r *Remains) Through(c *TableChange, copies func() ([]Copy, error)) (*Remains, error) {
	untouched := Without(r.Units, c.Removed)
	followed := &Remains{Snapshot: c.Head.Snapshot, Units: untouched, Reshapes: r.Reshapes}
	touched := Without(r.Units, untouched)
	if len(touched) == 0 {
		return followed, nil
	}
	if len(OnlyIn(c.Added, c.Removed)) == 0 {
		followed.Units = append(untouched, sameFiles(c.Added, touched)...)
		return followed, nil
	}
	all, err := copies()
	if err != nil {
		return nil, err
	}
	ours, left := make([]bool, len(c.Removed)), Keys(touched)
	for i, u := range c.Removed {
		if at := slices.Index(left, u.Key); at >= 0 {
			ours[i], left = true, slices.Delete(left, at, at+1)
		}
	}
	// A file that only gained deletes stays whose it was.
	wasOurs, known := map[string]bool{}, map[int]bool{}
	for i, u := range c.Removed {
		wasOurs[u.Data.FilePath()] = ours[i]
	}
	for i, u := range c.Added {
		if was, kept := wasOurs[u.Data.FilePath()]; kept {
			known[i] = was
		}
	}
	heirs, found := heirsOf(all, ours, known)
	if !found {
		return nil, nil
	}
	for i, u := range c.Added {
		if heirs[i] {
			followed.Units = append(followed.Units, u)
		}
	}
	return followed, nil
}

// heirsOf divides the added units in two, so that the heirs hold no row more often than our removed units did,
// and the others none more often than the other removed units did. known settles some units beforehand.
//
// Where both sides had the same rows, as after a double load, it pairs their units in order, so that two loads
// don't claim one file, and then takes any that fit. That may miss a division, but one that it reports is checked against every row.
func heirsOf(copies []Copy, ours []bool, known map[int]bool) (heirs map[int]bool, found bool) {
	heirs = map[int]bool{}
	for unit, isHeir := range known {
		heirs[unit] = isHeir
	}
	isOurs := func(unit int) bool { return ours[unit] }
	isHeir := func(unit int) bool { return heirs[unit] }
	var paired, shared []int
	for _, row := range copies {
		had := countFunc(row.From, isOurs)
		if had > 0 && had < len(row.From) {
			shared = append(shared, row.To...)
			for i, unit := range row.To {
				if len(row.To) == len(row.From) && ours[row.From[i]] {
					paired = append(paired, unit)
				}
			}
			continue
		}
		for _, unit := range row.To {
			if _, settled := heirs[unit]; !settled {
				heirs[unit] = had > 0
			}
		}
	}
	tooMany := func(row Copy) bool { return countFunc(row.To, isHeir) > countFunc(row.From, isOurs) }
	slices.Sort(paired)
	slices.Sort(shared)
	for _, unit := range slices.Concat(paired, shared) {
		if _, settled := heirs[unit]; !settled {
			heirs[unit] = true
			heirs[unit] = !slices.ContainsFunc(copies, tooMany)
		}
	}
	tooFew := func(row Copy) bool {
		return len(row.To)-countFunc(row.To, isHeir) > len(row.From)-countFunc(row.From, isOurs)
	}
	return heirs, !slices.ContainsFunc(copies, tooMany) && !slices.ContainsFunc(copies, tooFew)
}

func countFunc(units []int, holds func(int) bool) (n int) {
	for _, unit := range units {
		if holds(unit) {
			n++
		}
	}
	return n
}
