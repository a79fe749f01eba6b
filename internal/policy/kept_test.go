package policy

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// These gates are given no cell, so a rule that the list lacks would lose its words for nothing.
func TestEveryRuleOfTheGatesThatSeeNoCellKeepsItsWords(t *testing.T) {
	ruleName := regexp.MustCompile(`(?:"rule": |about\(column, )"(\w+)"`)
	for _, gate := range []string{"abac", "hitl", "quarantine"} {
		text, err := os.ReadFile("../../policies/gates/" + gate + ".rego")
		if err != nil {
			t.Fatal(err)
		}
		var rules []string
		for _, match := range ruleName.FindAllStringSubmatch(string(text), -1) {
			rules = append(rules, match[1])
		}
		slices.Sort(rules)
		if listed := slices.Sorted(strings.FieldsSeq(cellFree[gate])); !slices.Equal(listed, slices.Compact(rules)) {
			t.Errorf("%s has the rules %v, and cellFree lists %v", gate, rules, listed)
		}
	}
}
