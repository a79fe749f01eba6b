package policy

import (
	"fmt"
	"testing"

	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

const nullsChart = `{"title":"nulls","unit":"percent","points":[{"label":"Monday","value":30.5,"low":0,"high":2}]}`

func TestAnEntryMayCarryAChart(t *testing.T) {
	with := mustDecide(t, "", mine(`warn contains {"message": "x", "chart": `+nullsChart+`}`), input(), "mine").Findings[0]
	if got := asJSON(with.Chart); got != nullsChart {
		t.Errorf("got %s", got)
	}
	if without := mustDecide(t, "", mine(`warn contains "x"`), input(), "mine").Findings[0]; with.ID != without.ID {
		t.Errorf("the chart changed the id from %s to %s", without.ID, with.ID)
	}
}

func TestAChartThatCannotBeDrawnIsAnError(t *testing.T) {
	testenv.Sweep(t)
	point := func(fields string) string { return `{"title": "t", "points": [{"label": "a", ` + fields + `}]}` }
	for chart, want := range map[string]string{
		`[1, 2]`:                         `its chart is not {"title"`,
		`{"title": "t", "pionts": []}`:   `its chart is not {"title"`,
		`{"points": []}`:                 "has no title",
		`{"title": "t"}`:                 "has 0 points",
		`{"title": "t", "unit": "euro"}`: `the unit "euro"`,
		`{"title": "t", "points": [{} | some _ in numbers.range(1, 367)]}`: "has 367 points",
		point(`"value": "1", "low": 0, "high": 2`):                         `"value": NUMBER`,
		point(`"value": null, "low": 0, "high": 2`):                        "a high in point 1",
		point(`"value": 1, "low": 0`):                                      "a high in point 1",
		point(`"value": 1, "low": 3, "high": 2`):                           "a low above the high in point 1",
	} {
		_, err := decide(t, "", mine(`warn contains {"message": "x", "chart": `+chart+`}`), input(), "mine")
		wantError(t, err, "mine.rego:2", want)
	}
}

func TestAChartGoesWithAFindingsWithheldNumbers(t *testing.T) {
	hidden := input("sales.orders")
	hidden.ExactKPIs = map[string]*facts.KPI{"revenue": {Name: "revenue", Move: facts.Move{Branch: new(facts.Number("77"))}}}
	for name, c := range map[string]struct {
		in   *facts.Input
		rule string
	}{
		"marked by the gate": {input(), `warn contains {"message": "x", "withheld": true, "chart": %s}`},
		"from the figure":    {hidden, `warn contains {"message": "x", "chart": %s} if input.kpis.revenue.branch == 77`},
	} {
		g := mustDecide(t, "", mine(fmt.Sprintf(c.rule, nullsChart)), c.in, "mine")
		if g.Status != report.Warn || g.Findings[0].Chart != nil {
			t.Errorf("%s: got %s", name, asJSON(g))
		}
	}
}
