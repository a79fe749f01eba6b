package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

const baseConfig = `catalog: {uri: 'sqlite:///c.db'}
tables: {sales.orders: {}, sales.staging: {}}
kpis: {revenue: {table: sales.orders, sql: sum(x)}}
people: {cfo: {roles: [finance]}}
`

const largeRefunds = `# METADATA
# title: Large refunds need finance
# custom:
#   queries:
#     refunds: SELECT order_id, revenue FROM added.sales.orders WHERE revenue < -10000
package wapgate.gates.large_refunds

approve contains {"role": "finance", "count": 1, "message": msg} if {
	some row in input.queries.refunds
	msg := sprintf("order %v refunds %v", [row.order_id, row.revenue])
}
`

type files map[string]string

func writeFiles(t testing.TB, content files) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range content {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// load writes a project whose config ends with more.
func load(t testing.TB, more string, content files) (*Set, error) {
	t.Helper()
	cfg, err := config.Parse([]byte(baseConfig+more), filepath.Join(writeFiles(t, content), config.FileName))
	if err != nil {
		t.Fatal(err)
	}
	return Load(t.Context(), cfg)
}

// mine is a project with the one gate `mine`, whose rules start on line 2.
func mine(rules string) files {
	return files{"policies/mine.rego": "package wapgate.gates.mine\n" + rules}
}

func input(changed ...string) *facts.Input {
	in := &facts.Input{
		Version: facts.Version, Branch: "etl", Action: "publish", Now: "2026-03-01T12:00:00Z",
		Tables: map[string]*facts.Table{},
		KPIs:   map[string]*facts.KPI{"revenue": {Name: "revenue", Move: facts.Move{Finite: true}, Tables: []string{"sales.orders"}}},
	}
	for _, name := range changed {
		in.Tables[name] = &facts.Table{Name: name, Changed: true, RowsAdded: 10}
	}
	return in
}

// decide runs a project's gates, giving every query the same rows, and returns one gate.
func decide(t *testing.T, more string, content files, in *facts.Input, name string, rows ...map[string]any) (report.Gate, error) {
	t.Helper()
	s, err := load(t, "policies: [policies]\n"+more, content)
	if err != nil {
		return report.Gate{}, err
	}
	all := Rows{}
	for _, q := range s.Queries() {
		all[q.Name] = rows
	}
	d, err := s.Evaluate(t.Context(), Request{Input: in, Rows: all})
	if err != nil {
		return report.Gate{}, err
	}
	for _, g := range d.Gates {
		if g.Name == name {
			return g, nil
		}
	}
	return report.Gate{}, fmt.Errorf("no gate %s", name)
}

func mustDecide(t *testing.T, more string, content files, in *facts.Input, name string, rows ...map[string]any) report.Gate {
	t.Helper()
	g, err := decide(t, more, content, in, name, rows...)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func refund(id int, amount string) map[string]any {
	return map[string]any{"order_id": id, "revenue": json.Number(amount)}
}

func TestAGateWithAQueryAsksForApproval(t *testing.T) {
	project := files{"policies/refunds.rego": largeRefunds}
	g := mustDecide(t, "", project, input("sales.orders"), "large_refunds", refund(7, "-12000.5"))
	if g.Status != report.NeedsApproval || g.Title != "Large refunds need finance" || len(g.Findings) != 1 {
		t.Fatalf("got %+v", g)
	}
	f := g.Findings[0]
	if f.Message != "order 7 refunds -12000.5" || f.Role != "finance" || f.Count != 1 || *f.Place != (report.Place{File: "policies/refunds.rego", Line: 8}) {
		t.Errorf("got %+v at %v", f, f.Place)
	}
	if g := mustDecide(t, "", project, input("sales.orders"), "large_refunds"); g.Status != report.Pass {
		t.Errorf("with no rows the gate is %s", g.Status)
	}
}

func TestAGateThatCouldPassInSilenceIsAnError(t *testing.T) {
	testenv.Sweep(t)
	const queried = "# METADATA\n# custom:\n#   queries: {refunds: SELECT 1}\npackage wapgate.gates.mine\n"
	for name, c := range map[string]struct {
		files files
		want  []string
	}{
		"kpi for kpis":                 {mine(`deny contains "x" if input.kpi.revenue.delta > 1`), []string{"mine.rego:2", "input.kpi"}},
		"a misspelt KPI":               {mine(`deny contains "x" if input.kpis.revnue.delta > 1`), []string{"mine.rego:2", `did you mean "revenue"`}},
		"a misspelt field of a KPI":    {mine("deny contains \"x\" if {\nsome k in input.kpis\nk.delta_pc > 1\n}"), []string{"mine.rego:4", `"delta_pct"`}},
		"a misspelt table":             {mine(`deny contains "x" if input.tables["sales.order"].changed`), []string{"mine.rego:2", `"sales.orders"`}},
		"a slip behind a function":     {mine("deny contains \"x\" if big(input.tables[_])\nbig(t) if t.row_added > 1"), []string{"mine.rego:3", `"rows_added"`}},
		"a slip behind a rule":         {mine("all contains t if some t in input.tables\ndeny contains t.nmae if some t in all"), []string{"mine.rego:3", `"name"`}},
		"a slip under every":           {mine("deny contains \"x\" if {\nevery t in input.tables { t.chnged }\n}"), []string{"mine.rego:3", `"changed"`}},
		"a slip under not":             {mine("deny contains \"x\" if {\nsome t in input.tables\nnot t.chnged\n}"), []string{"mine.rego:4", `"changed"`}},
		"a slip in a comprehension":    {mine(`deny contains "x" if sum([t.rows | some t in input.tables]) > 1`), []string{"mine.rego:2", `"rows"`}},
		"a slip in a template string":  {mine(`deny contains $"{t.nmae}" if some t in input.tables`), []string{"mine.rego:2", `"name"`}},
		"a slip in object.get":         {mine(`deny contains "x" if object.get(input, "actr", "") == "etl"`), []string{"mine.rego:2", `"actor"`}},
		"a slip behind an import":      {mine("import input.kpis\ndeny contains \"x\" if kpis.revenue.dlta > 1"), []string{"mine.rego:3", `"delta"`}},
		"an undeclared query":          {mine(`deny contains "x" if count(input.queries.refunds) > 0`), []string{"mine.rego:2", `no query "refunds"`}},
		"a query read as one row":      {files{"policies/mine.rego": queried + `deny contains "x" if input.queries.refunds.revenue < 0`}, []string{"mine.rego:5", "list of rows"}},
		"a misspelt column":            {files{"policies/mine.rego": queried + `deny contains "x" if input.queries.refunds[_].revnue < 0`}, []string{"mine.rego:5", `"revenue"`}},
		"an undeclared parameter":      {mine(`deny contains "x" if input.params.limit < 1`), []string{"mine.rego:2", `no parameter "limit"`}},
		"data that isn't there":        {mine(`deny contains "x" if data.limits.most < 1`), []string{"mine.rego:2", `"limits"`}},
		"a library's missing rule":     {files{"policies/lib.rego": "package lib\nmost := 1", "policies/mine.rego": "package wapgate.gates.mine\ndeny contains \"x\" if data.lib.mots < 1"}, []string{"mine.rego:2", `"most"`}},
		"a misspelt package":           {files{"policies/a.rego": "package wapgate.gate.mine\ndeny contains \"x\""}, []string{"a.rego:1", "not a gate"}},
		"conftest's package":           {files{"policies/a.rego": "package main\ndeny contains \"x\""}, []string{"a.rego:1", "not a gate"}},
		"a package too deep":           {files{"policies/a.rego": "package wapgate.gates.sales.mine\ndeny contains \"x\""}, []string{"a.rego:1", "not a gate"}},
		"a package too shallow":        {files{"policies/a.rego": "package wapgate.gates\ndeny contains \"x\""}, []string{"a.rego:1", "not a gate"}},
		"denny":                        {mine(`denny contains "x"`), []string{"mine.rego:2", `did you mean "deny"`}},
		"dney beside a good rule":      {mine("warn contains \"x\"\ndney contains \"x\""), []string{"mine.rego:3", `did you mean "deny"`}},
		"no rule":                      {mine(`limit := 1`), []string{"mine.rego:1", "defines none"}},
		"no folder":                    {files{}, []string{"policies", "no such file"}},
		"an empty folder":              {files{"policies/README.md": ""}, []string{"holds no .rego file"}},
		"only a library":               {files{"policies/lib.rego": "package lib\nmost := 1"}, []string{"no file defines a gate"}},
		"an empty file":                {files{"policies/a.rego": ""}, []string{"a.rego:"}},
		"a gate in a test file":        {files{"policies/ab_test.rego": "package wapgate.gates.ab\ndeny contains \"x\""}, []string{"ab_test.rego:2", "never run"}},
		"a division by zero":           {mine(`deny contains "x" if 1 / count(input.leases) > 1`), []string{"mine.rego:2", "divide by zero"}},
		"a limit in quotes":            {mine("deny contains \"x\" if {\nsome t in input.tables\nt.rows_added > \"5\"\n}"), []string{"mine.rego:4", "text with a number"}},
		"a limit in quotes, under not": {mine("most := \"5\"\ndeny contains \"x\" if not count(input.tables) <= most"), []string{"mine.rego:3", "text with a number"}},
		"text for a figure":            {mine(`deny contains "x" if { small := input.branch < 100; small }`), []string{"mine.rego:2", "text with a number"}},
		"a conflict":                   {mine("n := 1\nn := 2 if input.branch\ndeny contains \"x\" if n > 5"), []string{"mine.rego:", "conflicting values"}},
		"http.send":                    {mine(`deny contains "x" if http.send({}).status_code == 200`), []string{"mine.rego:2", "http.send is refused"}},
		"opa.runtime":                  {mine(`deny contains "x" if opa.runtime().env.HOME`), []string{"mine.rego:2", "opa.runtime is refused"}},
		"randomness":                   {mine(`deny contains "x" if rand.intn("a", 2) == 1`), []string{"mine.rego:2", "is refused"}},
		"v0 syntax":                    {mine(`deny[msg] { msg := "x" }`), []string{"mine.rego:2", "opa fmt --write --v0-v1"}},
		"a syntax error":               {mine("\ndeny contains if {"), []string{"mine.rego:3"}},
		"an unused variable":           {mine("deny contains \"x\" if {\nn := 1\n}"), []string{"mine.rego:3", "unused"}},
		"a boolean for a set":          {mine(`deny if input.branch == "other"`), []string{"mine.rego:2", "must be a set"}},
		"an object for a set":          {mine(`deny[msg] if msg := "x"`), []string{"mine.rego:2", "must be a set"}},
		"a computed string for a set":  {mine(`deny := input.branch`), []string{"mine.rego:2", "must be a set"}},
		"a number for an entry":        {mine("warn contains \"x\"\nwarn contains 5"), []string{"mine.rego:3", "a number"}},
		"msg for message":              {mine(`deny contains {"msg": "x"}`), []string{"mine.rego:2", `did you mean "message"`}},
		"an approval without a role":   {mine(`approve contains "x"`), []string{"mine.rego:2", "no role"}},
		"an approval by nobody":        {mine(`approve contains {"message": "x", "role": "finance", "count": 0}`), []string{"mine.rego:2", "1 or more"}},
		"a misspelt count":             {mine(`approve contains {"message": "x", "role": "finance", "cuont": 2}`), []string{"mine.rego:2", `"count"`}},
		"a query that isn't text":      {files{"policies/a.rego": strings.Replace(queried, "SELECT 1", "[1]", 1) + `deny contains "x"`}, []string{"a.rego:", "SQL text"}},
		"data that isn't JSON":         {files{"policies/data.json": "{\n\"a\": }"}, []string{"data.json:2"}},
		"data set twice":               {files{"policies/a.json": `{"n": 1}`, "policies/b.yaml": "n: 2\n'n': 3"}, []string{"b.yaml", "data.n"}},
		"data in the place of a rule":  {files{"policies/a.json": `{"wapgate": {"gates": {"mine": {"deny": []}}}}`, "policies/mine.rego": "package wapgate.gates.mine\ndeny contains \"x\""}, []string{"mine.rego:2", "conflict"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := decide(t, "", c.files, input("sales.orders"), "mine", refund(1, "5"))
			wantError(t, err, c.want...)
		})
	}
}

func TestSoundGatesRaiseNoFalseAlarm(t *testing.T) {
	for name, rules := range map[string]string{
		"a function over two shapes": "label(x) := x.uuid\nlabel(x) := x.format\nl := [label(input.tables[\"sales.orders\"]), label(input.kpis.revenue)]\ndeny contains \"x\" if count(l) == 2",
		"an optional KPI":            `deny contains "x" if object.get(input.kpis, "margin", null) == null`,
		"a null figure":              `deny contains "x" if input.kpis.revenue.delta_pct == null`,
		"an empty list":              `deny contains "x" if count(input.tables["sales.orders"].commits) == 0`,
		"a lookup in a literal":      "limits := {\"a\": 1}\ndeny contains \"x\" if not limits[input.branch]",
		"a rule with a key":          "rows[name] := t.rows_added if some name, t in input.tables\ndeny contains \"x\" if rows[\"sales.orders\"] == 10",
		"membership of a set":        "names contains t.name if some t in input.tables\ndeny contains \"x\" if names[\"sales.orders\"]",
		"a replaced input":           "b := input.branch\ndeny contains \"x\" if b == \"z\" with input as {\"branch\": \"z\"}",
		"a set made at once":         `deny := {"x" | input.branch == "etl"}`,
		"the pinned time":            `deny contains "x" if time.now_ns() == time.parse_rfc3339_ns("2026-03-01T12:00:00Z")`,
		"a data file":                `deny contains "x" if data.sales.limits.most == 2.50`,
		"text in order":              `deny contains "x" if input.now > "2026"`,
		"a print":                    `deny contains "x" if print("seen")`,
	} {
		t.Run(name, func(t *testing.T) {
			project := mine(rules)
			project["policies/sales/data.yaml"] = "\ufefflimits: {most: 2.5}\r\n"
			if g := mustDecide(t, "", project, input("sales.orders"), "mine"); g.Status != report.Blocked {
				t.Errorf("got %+v", g)
			}
		})
	}
}

func TestAQueryThatWasNotRunIsAnError(t *testing.T) {
	s, err := load(t, "policies: [policies]", files{"policies/refunds.rego": largeRefunds})
	if err == nil {
		_, err = s.Evaluate(t.Context(), Request{Input: input()})
	}
	wantError(t, err, "was not run")
}
