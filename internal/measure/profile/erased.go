package profile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// standInPrefix starts no value, since it isn't UTF-8.
const standInPrefix = "\xff"

// IsStandIn reports that a listed value stands for one that was erased.
func IsStandIn(value string) bool { return strings.HasPrefix(value, standInPrefix) }

// Listed is a value that a profile lists for a column.
type Listed struct {
	Column int
	Value  string
}

// ListedIn returns the values that any of some profiles lists, sorted.
func ListedIn(profiles []*Profile) (all []Listed) {
	for column, cells := range Sum(profiles...).Columns {
		for _, value := range slices.Sorted(maps.Keys(cells.Values)) {
			all = append(all, Listed{column, value})
		}
	}
	return all
}

// Erase changes some profiles, so that a stand-in has the rows of each of some values, which are sorted.
// A value has the same stand-in in all, so they still show how many values a column has, and how often one is new.
func Erase(profiles []*Profile, values []Listed) {
	for i, erased := range values {
		for _, p := range profiles {
			cells := p.Cells(erased.Column)
			if rows, listed := cells.Values[erased.Value]; listed {
				cells.Values[fmt.Sprintf("%s%09d", standInPrefix, i)] = rows
				delete(cells.Values, erased.Value)
				delete(cells.Segments, erased.Value)
			}
		}
	}
}
