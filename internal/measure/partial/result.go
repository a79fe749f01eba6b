package partial

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Result holds some aggregates over some rows, for each group of each of several
// groupings. Its keys come from Key, and each group has one state an aggregate.
type Result map[string][]State

// Key packs the number of a grouping and the labels of one of its groups. A nil label is null.
func Key(grouping int, labels []*string) string {
	key := strconv.Itoa(grouping)
	for _, label := range labels {
		if label == nil {
			key += " null"
		} else {
			key += " " + strconv.Quote(*label)
		}
	}
	return key
}

// ParseKey undoes Key.
func ParseKey(key string) (grouping int, labels []*string) {
	number, rest, _ := strings.Cut(key, " ")
	grouping, _ = strconv.Atoi(number)
	for rest != "" {
		quoted, err := strconv.QuotedPrefix(rest)
		if err != nil {
			labels = append(labels, nil)
			_, rest, _ = strings.Cut(rest, " ")
			continue
		}
		label, _ := strconv.Unquote(quoted)
		labels = append(labels, &label)
		rest = strings.TrimPrefix(rest[len(quoted):], " ")
	}
	return grouping, labels
}

// Keys returns the keys of one grouping, sorted.
func (r Result) Keys(grouping int) []string {
	prefix := strconv.Itoa(grouping) + " "
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(r)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
	slices.Sort(keys)
	return keys
}

// Kinds holds the kind of each aggregate of a Result. Where it has nil, the states aren't wanted, and may be left empty.
type Kinds []Kind

// Merge returns the result over the union of disjoint sets of rows.
func (k Kinds) Merge(results ...Result) Result {
	alike := map[string][][]State{}
	for _, result := range results {
		for key, group := range result {
			alike[key] = append(alike[key], group)
		}
	}
	return k.mergeAlike(alike)
}

// Regroup returns the groups of one grouping under new keys. Those that get the same key are merged.
func (k Kinds) Regroup(result Result, grouping int, newKey func(labels []*string) string) Result {
	alike := map[string][][]State{}
	for _, old := range result.Keys(grouping) {
		_, labels := ParseKey(old)
		key := newKey(labels)
		alike[key] = append(alike[key], result[old])
	}
	return k.mergeAlike(alike)
}

func (k Kinds) mergeAlike(alike map[string][][]State) Result {
	merged := make(Result, len(alike))
	for key, groups := range alike {
		merged[key] = k.MergeGroups(groups...)
	}
	return merged
}

// MergeGroups makes one group of several.
func (k Kinds) MergeGroups(groups ...[]State) []State {
	if len(groups) == 1 {
		return groups[0]
	}
	merged, states := make([]State, len(k)), make([]State, len(groups))
	for i, kind := range k {
		if kind == nil {
			continue
		}
		for g, group := range groups {
			states[g] = group[i]
		}
		merged[i] = kind.Merge(states)
	}
	return merged
}

// Overall returns the states over all rows. Every grouping covers them all, so
// the first stands in for one with no keys.
func (k Kinds) Overall(result Result) []State {
	if group, ok := result[Key(0, nil)]; ok {
		return group
	}
	var groups [][]State
	for _, key := range result.Keys(0) {
		groups = append(groups, result[key])
	}
	return k.MergeGroups(groups...)
}
