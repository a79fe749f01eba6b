package policy

import (
	"slices"
	"testing"
)

// If this fails, an upgrade of OPA would report that users' gates have changed.
func TestTheRulesOfRegoArePinned(t *testing.T) {
	src := newSource()
	src.data["limits"] = map[string]any{"most": 3}
	src.modules["lib.rego"] = "package lib\n\nlarge(n) if n > data.limits.most\n\nsize(n) := \"L\" if large(n) else := \"S\"\n"
	src.modules["own.rego"] = `# METADATA
# custom:
#   params: {max_rows: 10}
#   queries: {big: SELECT id FROM added.s.t WHERE n > 500}
package wapgate.gates.own

import data.lib

deny contains {"rule": "big", "message": sprintf("%v", [ids])} if {
	ids := {row.id | some row in input.queries.big; not lib.large(row.id)}
	every id in ids { id != input.params.max_rows }
}
`
	rules, err := src.rules()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, r := range rules {
		got = append(got, r.Subject+"|"+r.Setting+"|"+r.Value+"|"+r.Digest[:8])
	}
	slices.Sort(got)
	want := []string{
		"own|defaults.max_rows|10|4a44dc15", "own|queries.big|SELECT id FROM added.s.t WHERE n > …|989742a5", "own|rego||1d449a3f",
		"|data||5756d5ac", "|package lib||c64f3835",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
