package view

import (
	"cmp"
	"slices"
)

// searchSteps bounds the search for the smallest team, which is a set cover. Dozens of roles that share
// people could use it up. The team is then still enough, and may be larger than it need be.
const searchSteps = 5000

// need is so many signatures from among some people.
type need struct {
	role    string
	missing int
	people  []string
}

func (n need) has(person string) bool { return slices.Contains(n.people, person) }

// implies reports that whoever meets n meets other too, even if they avoid other's people as far as they can.
func (n need) implies(other need) bool {
	outside := 0
	for _, person := range n.people {
		if !other.has(person) {
			outside++
		}
	}
	return n.missing-outside >= other.missing
}

// addNeed keeps one need for the same role and people: that which lacks the most.
func addNeed(needs []need, n need) []need {
	for i, other := range needs {
		if other.role == n.role && slices.Equal(other.people, n.people) {
			needs[i].missing = max(other.missing, n.missing)
			return needs
		}
	}
	return append(needs, n)
}

// after returns what is left of some needs once these people have signed.
func after(needs []need, signers ...string) (left []need) {
	for i, n := range without(needs, signers...) {
		n.missing -= len(needs[i].people) - len(n.people)
		if n.missing > 0 {
			left = append(left, n)
		}
	}
	return left
}

func withoutImplied(needs []need) (kept []need) {
	for _, n := range needs {
		if !slices.ContainsFunc(kept, func(other need) bool { return other.implies(n) }) {
			kept = append(slices.DeleteFunc(kept, n.implies), n)
		}
	}
	return kept
}

// sharingPeople groups needs so that nobody can sign in two groups.
func sharingPeople(needs []need) (groups [][]need) {
	for _, n := range needs {
		var joined []need
		groups = slices.DeleteFunc(groups, func(group []need) bool {
			shares := slices.ContainsFunc(group, func(other need) bool { return slices.ContainsFunc(other.people, n.has) })
			if shares {
				joined = append(joined, group...)
			}
			return shares
		})
		groups = append(groups, append(joined, n))
	}
	return groups
}

// smallestTeam returns the fewest people who meet some needs, each of which has people enough.
func smallestTeam(needs []need) []string {
	var search teamSearch
	search.extend(nil, needs)
	return sortedSet(search.best)
}

type teamSearch struct {
	best  []string
	steps int
}

// extend tries the most useful person for the tightest need, and then tries without them.
// Its first descent never fails, so there is a team before the steps are counted.
func (s *teamSearch) extend(team []string, needs []need) {
	atLeast := len(team)
	for _, n := range needs {
		if len(n.people) < n.missing {
			return
		}
		atLeast = max(atLeast, len(team)+n.missing)
	}
	if s.best != nil {
		s.steps++
		if atLeast >= len(s.best) || s.steps > searchSteps {
			return
		}
	}
	if len(needs) == 0 {
		s.best = slices.Clone(team)
		return
	}
	tightest := slices.MinFunc(needs, func(a, b need) int { return cmp.Compare(len(a.people)-a.missing, len(b.people)-b.missing) })
	person := mostUseful(tightest.people, needs)
	s.extend(append(team, person), after(needs, person))
	s.extend(team, without(needs, noBetterThan(person, tightest.people, needs)...))
}

func mostUseful(people []string, needs []need) string {
	uses := map[string]int{}
	for _, n := range needs {
		for _, person := range n.people {
			uses[person]++
		}
	}
	return slices.MaxFunc(people, func(a, b string) int { return cmp.Compare(uses[a], uses[b]) })
}

// noBetterThan returns the people whose place in any team this person could take.
func noBetterThan(person string, people []string, needs []need) []string {
	beyond := slices.DeleteFunc(slices.Clone(needs), func(n need) bool { return n.has(person) })
	return slices.DeleteFunc(slices.Clone(people), func(other string) bool {
		return slices.ContainsFunc(beyond, func(n need) bool { return n.has(other) })
	})
}

// without returns the needs as they stand if these people don't sign.
func without(needs []need, people ...string) []need {
	needs = slices.Clone(needs)
	for i, n := range needs {
		needs[i].people = slices.DeleteFunc(slices.Clone(n.people), func(person string) bool { return slices.Contains(people, person) })
	}
	return needs
}
