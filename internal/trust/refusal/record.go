// Package refusal keeps the publishes that were stopped. They lie beside the
// ledger and not in it, each signed by the gate's key.
package refusal

import (
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/report"
)

// The doors through which wapgate is asked to publish.
const (
	DoorPublish  = "publish"
	DoorRun      = "run"
	DoorRollback = "rollback"
	DoorAPI      = "api"
	DoorMCP      = "mcp"
	DoorHook     = "hook"
	DoorGuard    = "guard"
)

// Cause says why a publish was stopped.
type Cause string

// The causes. The first three are the gates' and the approvers' answers, and the rest are errors.
const (
	Blocked       Cause = "blocked"
	NeedsApproval Cause = "needs_approval"
	Rejected      Cause = "rejected"
	Conflict      Cause = "conflict"
	// AuditChanged is for a publish that was tied to the digest of another audit.
	AuditChanged Cause = "audit_changed"
	NotMeasured  Cause = "not_measured"
	// Failed is any other error that left main as it was.
	Failed Cause = "failed"
)

// Record is one refused publish. It holds names and totals, and no cell, segment,
// message or reason, so an erasure has nothing to remove from it.
type Record struct {
	// ID is set when the record is stored. Ids sort by time.
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	// Actor and Authors are claims.
	Actor string `json:"actor,omitempty"`
	Door  string `json:"door"`
	// Branch is empty for a commit to main through the guarded catalog.
	Branch  string   `json:"branch,omitempty"`
	Tables  []string `json:"tables,omitempty"`
	Authors []string `json:"authors,omitempty"`
	Cause   Cause    `json:"cause"`

	// The rest is set if the audit came to a verdict.
	Digest       string    `json:"digest,omitempty"`
	ChangeDigest string    `json:"change_digest,omitempty"`
	Stops        []Stop    `json:"stops,omitempty"`
	Awaited      []Awaited `json:"awaited,omitempty"`
	RejectedBy   []string  `json:"rejected_by,omitempty"`
	KPIs         []KPI     `json:"kpis,omitempty"`
}

// Stop is a rule that blocked a publish, or held it for approval.
type Stop struct {
	Gate  string `json:"gate"`
	Title string `json:"title,omitempty"`
	// Rule is empty if its name could have come from a cell.
	Rule   string        `json:"rule,omitempty"`
	Status report.Status `json:"status"`
}

// Awaited says that Missing more of the People who hold a Role had to sign.
type Awaited struct {
	Role    string   `json:"role"`
	Missing int      `json:"missing"`
	People  []string `json:"people,omitempty"`
}

// KPI is a KPI's total on main and on the branch, as far as the report showed them.
type KPI struct {
	Name     string `json:"name"`
	Title    string `json:"title,omitempty"`
	Format   string `json:"format"`
	Currency string `json:"currency,omitempty"`
	report.Move
}

// Describe copies into the record what may be kept for good of an audit's report.
func (rec *Record) Describe(whole *report.Report, known report.Vocabulary) {
	r := report.Kept(whole, known)
	rec.Branch, rec.Authors, rec.Digest, rec.ChangeDigest = r.Branch, r.Authors, r.Digest, r.ChangeDigest
	rec.Tables = nil
	for _, t := range r.Tables {
		if t.Changed {
			rec.Tables = append(rec.Tables, t.Name)
		}
	}
	for _, gate := range r.Gates {
		for i := range gate.Findings {
			rec.addFinding(&gate, &gate.Findings[i])
		}
	}
	slices.SortStableFunc(rec.Stops, func(a, b Stop) int { return report.WorstFirst(a.Status, b.Status) })
	for _, rejection := range report.Rejections(r) {
		if !slices.Contains(rec.RejectedBy, rejection.Signer) {
			rec.RejectedBy = append(rec.RejectedBy, rejection.Signer)
		}
	}
	for _, k := range r.KPIs {
		if slices.ContainsFunc(k.Tables, func(name string) bool { return slices.Contains(rec.Tables, name) }) {
			total := k.Move
			total.Limit, total.UnderMinChange = nil, false
			rec.KPIs = append(rec.KPIs, KPI{Name: k.Name, Title: k.Title, Format: k.Format, Currency: k.Currency, Move: total})
		}
	}
	switch {
	case len(rec.RejectedBy) > 0:
		rec.Cause = Rejected
	case r.Verdict == report.Blocked:
		rec.Cause = Blocked
	default:
		rec.Cause = NeedsApproval
	}
}

func (rec *Record) addFinding(gate *report.Gate, f *report.Finding) {
	stop := Stop{Gate: gate.Name, Title: gate.Title, Rule: f.Rule, Status: f.Status()}
	if stop.Status != report.Blocked && stop.Status != report.NeedsApproval {
		return
	}
	if !slices.Contains(rec.Stops, stop) {
		rec.Stops = append(rec.Stops, stop)
	}
	if stop.Status != report.NeedsApproval || f.Role == "" {
		return
	}
	// One signature answers every finding of its role.
	awaited := Awaited{Role: f.Role, Missing: f.Missing(), People: f.CanSign}
	switch i := slices.IndexFunc(rec.Awaited, func(a Awaited) bool { return a.Role == f.Role }); {
	case i < 0:
		rec.Awaited = append(rec.Awaited, awaited)
	case awaited.Missing > rec.Awaited[i].Missing:
		rec.Awaited[i] = awaited
	}
}
