package view

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/trust/refusal"
)

// Refusal puts a refused publish into words.
type Refusal struct{ refusal.Record }

// RefusalsOf puts records into words.
func RefusalsOf(records []refusal.Record) []Refusal {
	return lists.Map(records, func(rec refusal.Record) Refusal { return Refusal{rec} })
}

var causeLabels = map[refusal.Cause]string{
	refusal.Blocked:       "Blocked",
	refusal.NeedsApproval: "Held for approval",
	refusal.Rejected:      "Rejected",
	refusal.Conflict:      "Conflict with main",
	refusal.AuditChanged:  "Changed since its review",
	refusal.NotMeasured:   "Could not be measured",
	refusal.Failed:        "Could not be published",
}

// Label says why it was stopped.
func (r Refusal) Label() string {
	if r.Cause == refusal.Rejected {
		return "Rejected by " + Series(r.RejectedBy)
	}
	return cmp.Or(causeLabels[r.Cause], string(r.Cause))
}

var doorNames = map[string]string{
	refusal.DoorPublish:  "the publish command",
	refusal.DoorRun:      "the run command",
	refusal.DoorRollback: "the rollback command",
	refusal.DoorAPI:      "this site or its API",
	refusal.DoorMCP:      "an agent's tools (MCP)",
	refusal.DoorHook:     "the pre-merge hook",
	refusal.DoorGuard:    "the guarded catalog",
}

// Through names the door.
func (r Refusal) Through() string { return cmp.Or(doorNames[r.Door], r.Door) }

// StoppedBy names each gate that blocked or held it, with its rules: "Data checks (not null, unique)".
func (r Refusal) StoppedBy() (gates []string) {
	var titles []string
	rules := map[string][]string{}
	for _, stop := range r.Stops {
		title := cmp.Or(plainTitles[stop.Gate], stop.Title, stop.Gate)
		if _, seen := rules[title]; !seen {
			titles, rules[title] = append(titles, title), nil
		}
		if stop.Rule != "" {
			rules[title] = append(rules[title], strings.ReplaceAll(stop.Rule, "_", " "))
		}
	}
	for _, title := range titles {
		if named := rules[title]; len(named) > 0 {
			title += " (" + strings.Join(named, ", ") + ")"
		}
		gates = append(gates, title)
	}
	return gates
}

// Waited says whose signatures were missing. It is empty unless signatures would have been enough.
func (r Refusal) Waited() []string {
	switch {
	case r.Cause != refusal.NeedsApproval:
		return nil
	case len(r.Stops) == 0:
		return []string{"a person's approval, though every gate passed"}
	}
	var s Signers
	s.meet(lists.Map(r.Awaited, func(a refusal.Awaited) need {
		return need{role: a.Role, missing: a.Missing, people: sortedSet(a.People)}
	}))
	lines := s.parts()
	for _, n := range s.short {
		lines = append(lines, fmt.Sprintf("%d of the role %s, which had too few people who could sign", n.missing, n.role))
	}
	return lines
}

// Totals are the KPIs that the change would have moved.
func (r Refusal) Totals() (rows []Row) {
	for _, k := range r.KPIs {
		if row := newRow(report.KPI{Format: k.Format, Currency: k.Currency}, cmp.Or(k.Title, k.Name), k.Move, nil); row.Moved() {
			rows = append(rows, row)
		}
	}
	return rows
}
