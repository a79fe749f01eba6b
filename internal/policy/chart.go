package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/report"
)

// maxChartPoints is a year of days, and keeps a sealed report small.
const maxChartPoints = 366

// readChart takes a report.Chart as JSON. A figure that is left out is an error, since it would be drawn as 0.
func readChart(value any) (*report.Chart, error) {
	var given struct {
		Title, Unit string
		Points      []struct {
			Label            string
			Value, Low, High *float64
		}
	}
	switch {
	case decodeStrictly(value, &given) != nil:
		return nil, errors.New(`is not {"title": TEXT, "points": [{"label": TEXT, "value": NUMBER, "low": NUMBER, "high": NUMBER}, ...]}`)
	case strings.TrimSpace(given.Title) == "":
		return nil, errors.New("has no title")
	case !slices.Contains([]string{"", report.UnitPercent, report.UnitHour}, given.Unit):
		return nil, fmt.Errorf("has the unit %q; give %s, %s or none", given.Unit, report.UnitPercent, report.UnitHour)
	case len(given.Points) == 0 || len(given.Points) > maxChartPoints:
		return nil, fmt.Errorf("has %d points; give 1 to %d", len(given.Points), maxChartPoints)
	}
	chart := &report.Chart{Title: given.Title, Unit: given.Unit}
	for i, p := range given.Points {
		if p.Label == "" || p.Value == nil || p.Low == nil || p.High == nil {
			return nil, fmt.Errorf("needs a label, a value, a low and a high in point %d", i+1)
		}
		if *p.Low > *p.High {
			return nil, fmt.Errorf("has a low above the high in point %d", i+1)
		}
		chart.Points = append(chart.Points, report.ChartPoint{Label: p.Label, Value: *p.Value, Low: *p.Low, High: *p.High})
	}
	return chart, nil
}
