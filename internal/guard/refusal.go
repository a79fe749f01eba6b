package guard

import (
	"fmt"
	"strings"

	"github.com/wapgate/wapgate/internal/report"
)

// maxFindings keeps a refusal readable in an engine's log.
const maxFindings = 10

// refusal spells the findings that stopped a commit, for the engine's own error.
func refusal(tables []string, r *report.Report) string {
	var lines []string
	for _, status := range []report.Status{report.Blocked, report.NeedsApproval} {
		for _, gate := range r.Gates {
			for _, f := range gate.Findings {
				if f.Status() == status {
					lines = append(lines, findingLine(gate.Name, f))
				}
			}
		}
	}
	if more := len(lines) - maxFindings; more > 0 {
		lines = append(lines[:maxFindings], fmt.Sprintf("- and %d more", more))
	}
	verdict, next := "blocked", "To see the whole audit, write to a branch and run `wapgate eval BRANCH`."
	if r.Verdict == report.NeedsApproval {
		verdict, next = "needs approval", "Write it to a branch instead, have that signed with `wapgate approve BRANCH`, and run `wapgate publish BRANCH`."
	}
	return fmt.Sprintf("wapgate refused the change to %s (%s); main is unchanged.\n%s\n%s",
		strings.Join(tables, ", "), verdict, strings.Join(lines, "\n"), next)
}

func findingLine(gate string, f report.Finding) string {
	line := fmt.Sprintf("- %s/%s: %s", gate, f.Rule, f.Message)
	if f.Kind == report.KindApprove {
		return fmt.Sprintf("%s (needs %d of the role %s)", line, max(f.Count, 1), f.Role)
	}
	if f.Next != "" {
		line += " Next: " + f.Next
	}
	return line
}
