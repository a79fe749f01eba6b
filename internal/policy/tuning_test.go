package policy

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/report"
)

const tooMany = `# METADATA
# custom:
#   params: {most: 5}
package wapgate.gates.mine

deny contains {"table": t.name, "message": sprintf("over %d", [input.params.most])} if {
	some t in input.tables
	t.rows_added > input.params.most
}
`

func summary(g report.Gate) string {
	parts := []string{string(g.Status)}
	for _, f := range g.Findings {
		parts = append(parts, fmt.Sprintf("%s %s %s", f.Kind, f.Table, f.Message))
	}
	return strings.Join(parts, "; ")
}

func TestGatesAreTunedForEachTable(t *testing.T) {
	for tuning, want := range map[string]string{
		"{}":                              "blocked; deny sales.orders over 5; deny sales.staging over 5",
		"warn":                            "warn; warn sales.orders over 5; warn sales.staging over 5",
		"off":                             "off",
		"{params: {most: 10}}":            "pass",
		"{tables: {sales.*: off}}":        "off",
		"{tables: {sales.staging: warn}}": "blocked; deny sales.orders over 5; warn sales.staging over 5",
		"{mode: off, tables: {sales.orders: enforce}}":                      "blocked; deny sales.orders over 5",
		"{params: {most: 10}, tables: {sales.orders: {params: {most: 1}}}}": "blocked; deny sales.orders over 1",
		"{tables: {sales.orders: {params: {most: 10}}}}":                    "blocked; deny sales.staging over 5",
	} {
		g := mustDecide(t, "gates: {mine: "+tuning+"}", files{"policies/a.rego": tooMany}, input("sales.orders", "sales.staging"), "mine")
		if summary(g) != want || (len(g.Overrides) == 0) != (tuning == "{}") {
			t.Errorf("with %s got %q and %q, want %q", tuning, summary(g), g.Overrides, want)
		}
	}
}

func TestTheReportSaysWhatWasTuned(t *testing.T) {
	g := mustDecide(t, "gates:\n  mine:\n    params: {most: 7}\n    tables:\n      sales.staging: warn", files{"policies/a.rego": tooMany}, input(), "mine")
	want := []string{"tuned: most is 7 (wapgate.yaml:7)", "set to warn for sales.staging (wapgate.yaml:10)"}
	if !reflect.DeepEqual(g.Overrides, want) {
		t.Errorf("got %q", g.Overrides)
	}
}

func TestAFindingWithNoTableTakesTheStrictestChangedTable(t *testing.T) {
	const tuning = "gates: {mine: {tables: {sales.staging: off}}}"
	if g := mustDecide(t, tuning, mine(`deny contains "x"`), input("sales.staging"), "mine"); g.Status != report.Off {
		t.Errorf("with only the exempt table changed: %s", summary(g))
	}
	if g := mustDecide(t, tuning, mine(`deny contains "x"`), input("sales.staging", "sales.orders"), "mine"); g.Status != report.Blocked {
		t.Errorf("with both changed: %s", summary(g))
	}
}

func TestASlipInATuningIsAnError(t *testing.T) {
	for tuning, want := range map[string]string{
		"mien: off":                           `did you mean "mine"`,
		"mine: {params: {mots: 1}}":           `did you mean "most"`,
		"mine: {params: {most: '1'}}":         "not of the same type",
		"mine: {tables: {sales.order: warn}}": `did you mean "sales.orders"`,
	} {
		_, err := decide(t, "gates: {"+tuning+"}", files{"policies/a.rego": tooMany}, input(), "mine")
		wantError(t, err, "wapgate.yaml:6", want)
	}
}

func ids(g report.Gate) (all []string) {
	for _, f := range g.Findings {
		all = append(all, f.ID)
	}
	return all
}

func TestAFindingsIDHoldsNoFigure(t *testing.T) {
	id := func(entry string) string {
		return mustDecide(t, "", mine("deny contains "+entry), input(), "mine").Findings[0].ID
	}
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{`"q4 revenue moved 8.6%"`, `"q4 revenue moved -1,200.5%"`, true},
		{`"q4 revenue moved 8.6%"`, `"q3 revenue moved 8.6%"`, false},
		{`{"subject": "uk", "message": "up"}`, `{"subject": "uk", "message": "down"}`, true},
		{`{"subject": 1, "message": "x"}`, `{"subject": 2, "message": "x"}`, false},
		{`{"rule": "a", "message": "x"}`, `{"rule": "b", "message": "x"}`, false},
		{`{"rule": "a", "table": "s.a", "message": "x"}`, `{"rule": "a", "table": "s.b", "message": "x"}`, false},
	} {
		if (id(c.a) == id(c.b)) != c.same {
			t.Errorf("%s and %s: want the same id: %t", c.a, c.b, c.same)
		}
	}
}

func TestEachRowsFindingHasItsOwnIDWhateverTheRowOrder(t *testing.T) {
	project := files{"policies/refunds.rego": largeRefunds}
	a := mustDecide(t, "", project, input(), "large_refunds", refund(1, "-20000"), refund(2, "-30000"))
	b := mustDecide(t, "", project, input(), "large_refunds", refund(2, "-30000"), refund(1, "-20000"))
	if got := ids(a); len(got) != 2 || got[1] != got[0]+"-2" || !reflect.DeepEqual(a, b) {
		t.Errorf("got %+v and %+v", a, b)
	}
}

func TestAnEntryMayCarryASampleOfRows(t *testing.T) {
	g := mustDecide(t, "", mine(`warn contains {"message": "x", "magnitude": 1.50, "sample": [{"id": 1, "note": null}]}`), input(), "mine")
	if got := asJSON([]any{g.Findings[0].Magnitude, g.Findings[0].Sample}); got != `["1.5",{"columns":["id","note"],"rows":[["1",null]]}]` {
		t.Errorf("got %s", got)
	}
}

func TestTheDigestFollowsPoliciesDataAndScripts(t *testing.T) {
	const gate = "package wapgate.gates.mine\ndeny contains \"x\" if data.most < 1\n"
	digest := func(content files) string {
		s, err := load(t, "policies: [policies]\nchecks: {c: {command: [sh, c.sh], query: SELECT 1}}", content)
		if err != nil {
			t.Fatal(err)
		}
		return s.Digest()
	}
	want := digest(files{"policies/a.rego": gate, "policies/data.json": `{"most": 1}`, "c.sh": "echo {}"})
	if digest(files{
		"policies/moved/b.rego": strings.ReplaceAll(gate, "\n", "\r\n"), "policies/data.yaml": "most: 1", "c.sh": "echo {}",
		"policies/a_test.rego": "package a_test", "policies/a_test.yaml": "scenarios: {}",
	}) != want {
		t.Error("a move, line ends or a test changed the digest")
	}
	for name, text := range (files{"policies/a.rego": gate + "warn contains \"y\"", "policies/data.json": `{"most": 2}`, "c.sh": "echo  {}"}) {
		edited := files{"policies/a.rego": gate, "policies/data.json": `{"most": 1}`, "c.sh": "echo {}"}
		if edited[name] = text; digest(edited) == want {
			t.Errorf("editing %s keeps the digest", name)
		}
	}
}

func TestExplainShowsWhereARuleFailedAndWhatItPrinted(t *testing.T) {
	s, err := load(t, "policies: [policies]", mine("deny contains \"x\" if {\n\tsome t in input.tables\n\tadded := t.rows_added\n\tprint(\"added\", added)\n\tadded > 99\n}"))
	if err != nil {
		t.Fatal(err)
	}
	var trace bytes.Buffer
	if _, err := s.Evaluate(t.Context(), Request{Input: input("sales.orders"), Explain: "mine", Trace: &trace}); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"fails policies/mine.rego:6: added > 99\n      added = 10", "policies/mine.rego:5: added 10"} {
		if !strings.Contains(trace.String(), want) {
			t.Errorf("no %q in\n%s", want, &trace)
		}
	}
	_, err = s.Evaluate(t.Context(), Request{Input: input(), Explain: "mien", Trace: &trace})
	wantError(t, err, `did you mean "mine"`)
}

func TestRegoTestsReportFailuresAndCoverage(t *testing.T) {
	project := mine("deny contains \"x\" if input.branch == \"a\"\n\nwarn contains \"y\" if input.branch == \"b\"\n")
	project["policies/mine_test.rego"] = `package wapgate.gates.mine_test

import data.wapgate.gates.mine

test_good if count(mine.deny) == 1 with input.branch as "a"

test_bad if {
	found := mine.deny with input.branch as "a"
	count(found) == 2
}

test_error if 1 / 0
`
	s, err := load(t, "policies: [policies]", project)
	if err != nil {
		t.Fatal(err)
	}
	r, err := s.Test(t.Context(), "")
	if err != nil || r.Passed != 1 || r.Failed != 2 {
		t.Fatalf("got %v, %v", r, err)
	}
	results, coverage := r.Tests, *r.Coverage
	if results[0].Outcome != TestPassed || !strings.Contains(results[1].Detail, "line 9 doesn't hold: count(found) == 2\n      found = {\"x\"}") ||
		!strings.Contains(results[2].Detail, "divide by zero") {
		t.Errorf("got %+v", results)
	}
	if want := (Coverage{50, map[string][]int{"policies/mine.rego": {4}}}); !reflect.DeepEqual(coverage, want) {
		t.Errorf("got %+v", coverage)
	}
}
