package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
)

// mostNamed is how many people one phrase names.
const mostNamed = 6

// Signers says which people must still sign. One signature counts for every role that its signer holds.
type Signers struct {
	// Team is the fewest people whose signatures would be enough. It is empty if
	// no signature is awaited, and if too few people can give one.
	Team []string
	// Can has everyone whose signature would count, sorted.
	Can []string

	// must can't be done without. Each of choices is met by other people, whom no other choice could use.
	must    []string
	choices []choice
	// short are the needs that too few people can meet.
	short []need
	// begun reports that somebody has signed already.
	begun bool
}

// choice is some needs that share people, with the fewest of them who meet them all.
type choice struct {
	needs []need
	team  []string
}

// signersOf goes by findings, not roles: a signature that is older than a finding doesn't answer it.
func signersOf(r *report.Report) (s Signers) {
	var needs []need
	for _, g := range r.Gates {
		for _, f := range g.Findings {
			s.begun = s.begun || len(f.SignedBy) > 0
			if f.Status() == report.NeedsApproval {
				s.Can = sortedSet(append(s.Can, f.CanSign...))
				needs = addNeed(needs, needOf(f, r.SharesKeyWith))
			}
		}
	}
	s.meet(needs)
	return s
}

// meet works out who can meet some needs.
func (s *Signers) meet(needs []need) {
	for _, n := range needs {
		switch {
		case len(n.people) < n.missing:
			s.short = append(s.short, n)
		case len(n.people) == n.missing:
			s.must = append(s.must, n.people...)
		}
	}
	s.must = sortedSet(s.must)
	if len(s.short) > 0 {
		return
	}
	s.Team = slices.Clone(s.must)
	for _, group := range sharingPeople(withoutImplied(after(needs, s.must...))) {
		c := choice{needs: group, team: smallestTeam(group)}
		s.choices, s.Team = append(s.choices, c), append(s.Team, c.team...)
	}
	slices.Sort(s.Team)
}

// needOf takes names that share a key for one person.
func needOf(f report.Finding, sharesKeyWith map[string]string) need {
	var people []string
	for _, name := range f.CanSign {
		people = append(people, cmp.Or(sharesKeyWith[name], name))
	}
	return need{role: f.Role, missing: f.Missing(), people: sortedSet(people)}
}

// Stuck reports that too few people can sign.
func (s Signers) Stuck() bool { return len(s.short) > 0 }

// Sentence says who must sign, such as "cfo and coo must both sign." It is empty if nobody must.
func (s Signers) Sentence() string {
	still, more := "", ""
	if s.begun {
		still, more = "still ", "more "
	}
	switch {
	case s.Stuck():
		return s.short[0].shortfall()
	case len(s.Team) == 0:
		return ""
	case len(s.choices) == 0 && len(s.must) == 1:
		return s.must[0] + " must " + still + "sign."
	case len(s.choices) == 0 && len(s.must) == 2:
		return Series(s.must) + " must both " + still + "sign."
	case len(s.choices) == 0:
		return someOf(s.must) + " must all " + still + "sign."
	case len(s.must) == 0 && len(s.choices) == 1 && len(s.choices[0].needs) == 1:
		return "Any " + s.choices[0].needs[0].options() + " must " + still + "sign."
	case len(s.Team) == 1:
		return "One " + more + "signature is enough, from " + s.choices[0].phrase() + "."
	case len(s.must) == 0 && len(s.choices) == 1:
		return fmt.Sprintf("%d %speople are enough, if together they can %s.", len(s.Team), more, s.choices[0].task())
	}
	return fmt.Sprintf("%d %speople must sign: %s.", len(s.Team), more, strings.Join(s.parts(), ", plus "))
}

// parts names those who must sign, and then each choice.
func (s Signers) parts() (parts []string) {
	if len(s.must) > 0 {
		parts = append(parts, someOf(s.must))
	}
	for _, c := range s.choices {
		parts = append(parts, c.phrase())
	}
	return parts
}

func (c choice) phrase() string {
	switch {
	case len(c.needs) == 1:
		return "any " + c.needs[0].options()
	case len(c.team) == 1:
		return "someone who can " + c.task()
	}
	return fmt.Sprintf("%d who together can %s", len(c.team), c.task())
}

func (c choice) task() string {
	var roles []string
	for _, n := range c.needs {
		roles = append(roles, n.role)
	}
	return "sign for " + someOf(sortedSet(roles)) + ", such as " + someOf(c.team)
}

// options reads "one of a, b or c", or "2 of 40 people with the role finance".
func (n need) options() string {
	count := "one"
	if n.missing > 1 {
		count = fmt.Sprint(n.missing)
	}
	last := len(n.people) - 1
	switch {
	case len(n.people) > mostNamed:
		return fmt.Sprintf("%s of %d people with the role %s", count, len(n.people), n.role)
	case n.missing > 1:
		return count + " of " + Series(n.people)
	}
	return count + " of " + strings.Join(n.people[:last], ", ") + " or " + n.people[last]
}

func (n need) shortfall() string {
	can := "nobody"
	if len(n.people) > 0 {
		can = "only " + someOf(n.people)
	}
	return fmt.Sprintf("Too few people can sign: the role %s lacks %s, and %s can sign for it.",
		n.role, format.Plural(int64(n.missing), "signature"), can)
}

// someOf is a Series that counts the names which it has no room for.
func someOf(names []string) string {
	if len(names) > mostNamed {
		return format.List(names, mostNamed-1)
	}
	return Series(names)
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
