package view

import (
	"cmp"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/support/lists"
)

var erasedParts = map[string]string{
	report.PartSamples:  "sample rows",
	report.PartPeriods:  "figures by period",
	report.PartSegments: "figures by segment",
	report.PartDrivers:  "rows behind the moves",
	report.PartMessages: "details of some findings",
	report.PartFigures:  "totals that may be one person's value",
}

// whatWasErased says how a kept record differs from its report.
func whatWasErased(removed []string) string {
	const kept = "This is the record that was kept after an erasure. "
	if len(removed) == 0 {
		return kept + "The report had nothing to remove."
	}
	parts := lists.Map(removed, func(part string) string { return "the " + cmp.Or(erasedParts[part], part) })
	return kept + "What could hold a person was removed: " + Series(parts) + "."
}
