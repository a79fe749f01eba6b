package page

import (
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/report"
)

func TestAFindingsChartIsDrawnAndPutIntoWords(t *testing.T) {
	chart := &report.Chart{Title: "Nulls", Unit: report.UnitPercent, Points: []report.ChartPoint{
		{Label: "Sunday", Value: 1, Low: 0, High: 1},
		{Label: "Monday", Value: 90, Low: 1, High: 2},
	}}
	page := htmlOf(t, Frame{}.Review(&report.Report{Gates: []report.Gate{{Findings: []report.Finding{{Chart: chart}}}}}, Signing{}))
	// The scale runs from 94% up to 28%, and what is above it stands at 6%.
	wantIn(t, page,
		`aria-label="Nulls. Monday is 90%; expected 1% to 2%. The 1 period before it: 1%. The figures follow in a table."`,
		`<rect class="band" x="0.00%" y="61.00%" width="50.01%" height="33.00%"/><rect class="band" x="50.00%" y="28.00%"`,
		`<circle class="history" cx="25.00%" cy="61.00%"`, `<circle class="judged" cx="75.00%" cy="6.00%"`, `<line class="break"`,
		"<td>Monday</td><td>90%</td><td>1% to 2%</td><td>outside</td>")
	if strings.Contains(page, "style=") {
		t.Error("the page's policy refuses a style attribute")
	}
}
