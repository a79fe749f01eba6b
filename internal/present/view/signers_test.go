package view

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/report"
)

// asks is a finding that needs so many of a role. Of its people, those marked "+" have signed.
func asks(count int, role, people string) report.Finding {
	f := report.Finding{Kind: report.KindApprove, Role: role, Count: count}
	for name := range strings.FieldsSeq(people) {
		if signer, signed := strings.CutPrefix(name, "+"); signed {
			f.SignedBy = append(f.SignedBy, signer)
		} else {
			f.CanSign = append(f.CanSign, name)
		}
	}
	return f
}

func heldBy(findings ...report.Finding) *Report {
	r := &report.Report{Gates: []report.Gate{{Name: "mine", Findings: findings}}}
	report.Decide(r)
	return Of(r, Full)
}

func TestWhoMustSignIsSaidWithNames(t *testing.T) {
	const crowd = "a b c d e f g h"
	for want, findings := range map[string][]report.Finding{
		"":                            {asks(1, "finance", "+cfo controller")},
		"cfo must sign.":              {asks(1, "finance", "cfo"), asks(1, "executive", "cfo coo")},
		"cfo and coo must both sign.": {asks(2, "executive", "cfo coo"), asks(1, "operations", "coo"), asks(1, "finance", "cfo controller")},
		"coo must still sign.":        {asks(2, "executive", "+cfo coo"), asks(1, "operations", "coo")},
		// The second finding is newer than cfo's signature.
		"cfo and coo must both still sign.":                    {asks(2, "executive", "+cfo coo"), asks(2, "executive", "cfo coo")},
		"ceo, cfo and coo must all sign.":                      {asks(3, "executive", "ceo cfo coo")},
		"a, b, c, d, e and 3 more must all sign.":              {asks(8, "board", crowd)},
		"Any one of ceo, cfo or coo must sign.":                {asks(1, "executive", "ceo cfo coo")},
		"Any one of ceo or coo must still sign.":               {asks(2, "executive", "ceo +cfo coo")},
		"Any 2 of ceo, cfo and coo must sign.":                 {asks(2, "executive", "ceo cfo coo"), asks(1, "finance", "ceo cfo")},
		"Any 2 of 8 people with the role board must sign.":     {asks(2, "board", crowd)},
		"2 people must sign: cfo, plus any one of ceo or coo.": {asks(2, "executive", "ceo cfo coo"), asks(1, "finance", "cfo")},
		"2 more people must sign: any one of a or b, plus any one of c or d.": {
			asks(2, "finance", "a b +cfo"), asks(1, "data", "c d"),
		},
		"One signature is enough, from someone who can sign for executive and finance, such as cfo.": {
			asks(1, "executive", "ceo cfo"), asks(1, "finance", "cfo controller"),
		},
		"2 people are enough, if together they can sign for executive and finance, such as ceo and cfo.": {
			asks(2, "executive", "ceo cfo coo"), asks(1, "finance", "cfo controller"),
		},
		"Too few people can sign: the role executive lacks 2 signatures, and only coo can sign for it.": {
			asks(1, "finance", "controller"), asks(2, "executive", "coo"),
		},
		"Too few people can sign: the role finance lacks 1 signature, and nobody can sign for it.": {
			asks(1, "finance", ""),
		},
	} {
		if got := heldBy(findings...).WhoMustSign(); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestNamesThatShareAKeyAreOnePerson(t *testing.T) {
	r := heldBy(asks(2, "executive", "cfo coo treasurer"), asks(1, "finance", "treasurer")).Report
	r.SharesKeyWith = map[string]string{"treasurer": "cfo"}
	if s := Of(r, Full).Signers; s.Sentence() != "cfo and coo must both sign." || !slices.Contains(s.Can, "treasurer") {
		t.Errorf("%q, of %v", s.Sentence(), s.Can)
	}
}

func isEnough(team []string, findings []report.Finding) bool {
	return !slices.ContainsFunc(findings, func(f report.Finding) bool {
		signatures := len(f.SignedBy)
		for _, person := range team {
			if slices.Contains(f.CanSign, person) {
				signatures++
			}
		}
		return signatures < f.Count
	})
}

func randomFindings(random *rand.Rand, people []string, roles int) (findings []report.Finding) {
	for role := range roles {
		var holders []string
		for _, person := range people {
			switch random.IntN(12) {
			case 0:
				holders = append(holders, "+"+person)
			case 1, 2, 3, 4, 5:
				holders = append(holders, person)
			}
		}
		findings = append(findings, asks(1+random.IntN(3), fmt.Sprint("role", role), strings.Join(holders, " ")))
	}
	return findings
}

func TestTheTeamIsAsSmallAsAnyAndEveryPhraseIsTrue(t *testing.T) {
	random := rand.New(rand.NewPCG(16, 1))
	people := strings.Fields("a b c d e f g h i")
	members := func(set uint) (team []string) {
		for i, person := range people {
			if set>>i&1 == 1 {
				team = append(team, person)
			}
		}
		return team
	}
	for range 600 {
		findings := randomFindings(random, people, 1+random.IntN(6))
		s := heldBy(findings...).Signers
		fewest, inEvery := -1, uint(1)<<len(people)-1
		for set := range uint(1) << len(people) {
			team := members(set)
			enough := isEnough(team, findings)
			if enough && (fewest < 0 || bits.OnesCount(set) < fewest) {
				fewest = bits.OnesCount(set)
			}
			if enough {
				inEvery &= set
			}
			if !s.Stuck() && enough != s.isMetBy(team) {
				t.Fatalf("%q is untrue of %v, for %+v", s.Sentence(), team, findings)
			}
		}
		if s.Stuck() != (fewest < 0) {
			t.Fatalf("%q, but %d are enough for %+v", s.Sentence(), fewest, findings)
		}
		if !s.Stuck() && (len(s.Team) != fewest || !isEnough(s.Team, findings) || !slices.Equal(s.must, members(inEvery))) {
			t.Fatalf("got %+v, but %d are enough and %v must sign, for %+v", s, fewest, members(inEvery), findings)
		}
	}
}

// isMetBy reads the parts of the sentence as they are worded.
func (s Signers) isMetBy(team []string) bool {
	parts := []report.Finding{{Count: len(s.must), CanSign: s.must}}
	for _, c := range s.choices {
		for _, n := range c.needs {
			parts = append(parts, report.Finding{Count: n.missing, CanSign: n.people})
		}
	}
	return isEnough(team, parts)
}

func TestAmongManyPeopleAndRolesTheTeamIsStillEnough(t *testing.T) {
	var people []string
	for i := range 60 {
		people = append(people, fmt.Sprint("person", i))
	}
	findings := randomFindings(rand.New(rand.NewPCG(16, 2)), people, 40)
	if team := heldBy(findings...).Signers.Team; len(team) == 0 || len(team) > 12 || !isEnough(team, findings) {
		t.Fatal(team)
	}
}
