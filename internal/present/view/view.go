// Package view arranges a report for reading: the verdict and the next step, the
// KPIs' rows with their marks, the findings in order, and who must sign. The
// terminal, Markdown, the page and the cards only lay it out, so they can't disagree.
//
// It judges nothing. Its text is plain, and each display must escape it.
package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/report"
)

// Depth is how much of a long list is shown.
type Depth int

const (
	// Brief shows the few largest moves, and many of the findings and of the moves past a limit.
	Brief Depth = iota
	// Full also shows every finding, and every move past a limit.
	Full
	// Verbose shows everything, moved or not.
	Verbose
)

const (
	few  = 5
	many = 20
	// fewCharts of one gate fill a screen.
	fewCharts = 3
)

// Published is the State of a report that has a block.
const Published report.Status = "published"

// Rejected is the Outcome of a report that a person's rejection blocks.
const Rejected report.Status = "rejected"

// nothingChanged opens both a verdict and the engine's note to the same effect.
const nothingChanged = "Nothing changed:"

// Report is a report, arranged for reading. Its own KPIs, Gates, SetAside and Notes take the place of the embedded ones.
type Report struct {
	*report.Report
	// State is the verdict, or Published, and Sentence explains it.
	State    report.Status
	Sentence string

	Changed                []report.Table
	Unchanged              []string
	RowsAdded, RowsRemoved int64
	// RowsSetAside are among the RowsAdded. Forgone has what they would have added to each KPI that reads their tables.
	RowsSetAside int64
	SetAside     []SetAside
	Forgone      []Figure
	// Behind reports that main has moved, so that publishing needs a rebase.
	Behind bool

	// Matrix has each KPI's total and, if it is near or past its limit, its move summed over recent publishes.
	Matrix  []Row
	KPIs    []KPI
	Gates   []Gate
	Quorums []Quorum
	Signers Signers
	// Definitions are the changes since the last publish. Comparison is nil without `--against`.
	Definitions ChangeList
	Comparison  *Comparison
	// Rejections are those that block the branch.
	Rejections []report.Approval
	// Notes belong to no gate and aren't warnings. Footnotes say what the audit took.
	Notes, Footnotes []string
}

// Of arranges a report, and leaves it as it is.
func Of(r *report.Report, depth Depth) *Report {
	v := &Report{Report: r, State: r.Verdict}
	if r.Block != nil && r.Verdict == report.Pass {
		v.State = Published
	}
	for _, t := range r.Tables {
		if !t.Changed {
			v.Unchanged = append(v.Unchanged, t.Name)
			continue
		}
		v.Changed = append(v.Changed, t)
		v.RowsAdded += t.RowsAdded
		v.RowsRemoved += t.RowsRemoved
		v.Behind = v.Behind || r.Block == nil && !t.FastForward
	}
	sealed := sealedStandingsOf(r)
	for _, k := range r.KPIs {
		v.addKPI(sealed.fill(k), depth)
	}
	for _, g := range r.Gates {
		v.addGate(g, depth)
	}
	v.addDefinitions(depth)
	v.Signers, v.Rejections = signersOf(r), rejectionsOf(r)
	v.addSetAside()
	v.Sentence = v.sentence() + v.setAsideSentence()
	v.addNotes()
	if r.BranchState != nil {
		v.tellFate(*r.BranchState)
	}
	return v
}

var labels = map[report.Status]string{
	report.Pass: "Pass", report.Warn: "Warning", report.NeedsApproval: "Needs approval", report.Off: "Off", Published: "Published",
	Rejected: "Rejected", RolledBack: "Rolled back",
}

// Label names a state, or the status of a gate or a finding. One that it doesn't know is blocked.
func Label(s report.Status) string { return cmp.Or(labels[s], "Blocked") }

func (v *Report) sentence() string {
	switch {
	case v.State == Published:
		return fmt.Sprintf("Sealed in the ledger as block %d.", *v.Block)
	case v.State == report.NeedsApproval:
		return "Held by " + v.GatesAt(report.NeedsApproval) + " until it is signed."
	case len(v.Rejections) > 0:
		return "Rejected by " + Series(v.rejecters()) + "."
	case v.State != report.Pass:
		return "Refused by " + v.GatesAt(report.Blocked) + "."
	case v.Branch == "main" && v.Against != nil:
		return nothingChanged + " only the definitions were compared, on main's rows."
	case len(v.Changed) == 0:
		return nothingChanged + " the branch holds no commit that main lacks."
	}
	sentence := "The branch may be published."
	if warned := v.GatesAt(report.Warn); warned != "" {
		sentence = "The branch may be published, with warnings from " + warned + "."
	}
	if v.RowsAdded+v.RowsRemoved == 0 {
		sentence = "No row changes. " + sentence
	}
	return sentence
}

// GatesAt names the gates that have a status.
func (v *Report) GatesAt(s report.Status) string {
	var names []string
	for _, g := range v.Gates {
		if g.Status == s {
			names = append(names, g.Name)
		}
	}
	return Series(names)
}

// NextCommand is what moves the branch on, if one command does.
func (v *Report) NextCommand() string {
	branch := ShellWord(v.Branch)
	switch {
	case v.State == report.NeedsApproval && v.Behind:
		return "wapgate approve " + branch + " --key KEY --allow-rebase"
	case v.State == report.NeedsApproval:
		return "wapgate approve " + branch + " --key KEY"
	case v.State != report.Pass, len(v.Changed) == 0:
		return ""
	case v.Behind:
		return "wapgate publish " + branch + " --rebase"
	}
	return "wapgate publish " + branch
}

func (v *Report) addNotes() {
	v.Notes = slices.DeleteFunc(slices.Clone(v.Report.Notes), func(note string) bool {
		return strings.HasPrefix(note, nothingChanged) && strings.HasPrefix(v.Sentence, nothingChanged)
	})
	if v.Erased {
		v.Notes = append(v.Notes, whatWasErased(v.Removed))
	}
	v.Notes = append(v.Notes, v.redefinitionNotes()...)
	if v.Behind {
		v.Notes = append(v.Notes, "Main has moved since the branch left it. The figures are those of the branch's own change on today's main.")
	}
	for _, s := range v.Scan.FullScans {
		v.Footnotes = append(v.Footnotes, fmt.Sprintf("%s took a full scan: %s", s.Measure, s.Reason))
	}
	if len(v.Leases) > 0 {
		v.Footnotes = append(v.Footnotes, "Leases relied on: "+strings.Join(v.Leases, ", "))
	}
}
