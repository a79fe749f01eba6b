package view

import (
	"strings"

	"github.com/wapgate/wapgate/internal/report"
)

// RolledBack is the State of an audit of a branch whose publish was undone.
const RolledBack report.Status = "rolled_back"

// tellFate puts what became of a branch in place of the verdict on its empty change, or beside one that stops it.
func (v *Report) tellFate(s report.BranchState) {
	fate := "The branch was " + s.Story() + ". It holds nothing more to publish."
	if v.Verdict != report.Pass {
		v.Notes = append(v.Notes, fate)
		return
	}
	v.State, v.Sentence = Published, fate
	if s.RolledBackBy > 0 {
		v.State = RolledBack
	}
}

// Past arranges a block's stored report: its figures are those before and after the publish,
// wapgate's own findings are in the past tense, and none has a next step.
func Past(r *report.Report) *Report {
	v := Of(r, Full)
	markPast(v.Matrix)
	for _, k := range v.KPIs {
		for _, segments := range k.Segments {
			markPast(segments.Rows)
		}
	}
	for _, g := range v.Gates {
		for i := range g.Findings {
			f := &g.Findings[i]
			f.NextStep, f.PlainStep = "", nil
			if wroteItself(g.Name, f.Finding) {
				f.PlainMessage = Text{{Text: inPast(f.PlainMessage.String())}}
			}
		}
	}
	return v
}

func markPast(rows []Row) {
	for i := range rows {
		rows[i].published = true
	}
}

// Side names the figure that is compared with the one that Against names.
func (r Row) Side() string {
	if r.published {
		return "After"
	}
	return "Branch"
}

var pastTense = rewording(
	`^The branch deletes or changes `, "The branch deleted or changed ",
	`^The branch deletes (.*) and changes `, "The branch deleted $1 and changed ",
	`([Tt]he branch) (delete|change)s `, "$1 ${2}d ",
	`^The branch rolls back `, "The branch rolled back ",
	` writes (\d)`, " wrote $1",
	` moves `, " moved ",
	` departs from `, " departed from ",
	` fails (in|on) `, " failed $1 ",
	` has (drifted|no baseline|no figure|no tag)\b`, " had $1",
	`, but holds `, ", but held ",
	`, and no KPI with a limit reads it`, ", and no KPI with a limit read it",
	`, so its limit can't apply`, ", so its limit couldn't apply",
	` gets (tokens|more)\b`, " got $1",
	` mixes tokens `, " mixed tokens ",
	` holds tokens `, " held tokens ",
	`^The rollback brings `, "The rollback brought ",
	`^(Too many rows of \S+) are `, "$1 were ",
	` is (dropped|replaced|restated|unguarded|still learning|no longer tagged|past the|a new segment|a closed period|a first load)\b`, " was $1",
)

// inPast leaves a segment's label, which is a cell, as it is.
func inPast(message string) string {
	start, end := strings.Index(message, "“"), strings.LastIndex(message, "”")
	if start < 0 || end < start {
		return pastTense(message)
	}
	return message[:end] + pastTense(message[end:])
}
