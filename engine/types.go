package engine

import (
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report"
)

// Report is the result of an audit. Its JSON is what `wapgate eval --format json`
// prints, and docs/report.md describes each field.
type Report = report.Report

// The parts of a [Report].
type (
	// Status is a report's verdict, or a gate's or a finding's part in it.
	Status = report.Status
	// Gate is one gate's result: its Name, Status and Findings.
	Gate = report.Gate
	// Finding is one thing that a gate has to say, and who must sign it.
	Finding = report.Finding
	// FindingKind says whether a finding blocks, warns or needs approval.
	FindingKind = report.Kind
	// Table is a table that has the branch, or that the audit read.
	Table = report.Table
	// KPI is a KPI's Move, with its limits, Segments and Periods.
	KPI = report.KPI
	// Move compares a figure on main and on the branch. Figures are exact decimals, as text.
	Move = report.Move
	// Segment is a KPI for one value of one `by` expression.
	Segment = report.Segment
	// Period is a KPI for one recent or changed period.
	Period = report.Period
	// Standing is where a move stands against its limit: "inside", "near", "past" or "exempt".
	Standing = report.Standing
	// Limit is what one move is held to, where that isn't the KPI's max_change.
	Limit = report.Limit
	// LimitKind says where a Limit comes from, such as "rise", "fall" or "learned".
	LimitKind = report.LimitKind
	// Chart is the history of the measure that a finding is about, and ChartPoint one period of it.
	Chart      = report.Chart
	ChartPoint = report.ChartPoint
	// Drift is a KPI's move, summed over the branch and some publishes before it.
	Drift = report.Drift
	// Drivers are the segments and rows that explain most of a KPI's move.
	Drivers = report.Drivers
	// SetAside counts the rows that a branch adds to a side table, and Reason those that failed one check.
	SetAside = report.SetAside
	Reason   = report.Reason
	// Forgone is what those rows would have added to a KPI.
	Forgone = report.Forgone
	// DefinitionChange is one way in which a KPI, a limit or a gate differs from an earlier config's.
	DefinitionChange = report.DefinitionChange
	// Comparison is what `eval --against` adds: each ComparedKPI, with its Redefinition on main and on the branch.
	Comparison   = report.Comparison
	ComparedKPI  = report.ComparedKPI
	Redefinition = report.Redefinition
	// Consumer is a downstream reader of changed tables.
	Consumer = report.Consumer
	// Approval is a signed approval or rejection that names the branch.
	Approval = report.Approval
	// Waiver is a signed, expiring pardon for one finding.
	Waiver = report.Waiver
	// Scan counts the files and bytes that the audit read.
	Scan = report.Scan
	// FullScan is a measure that had to read a whole table, and why.
	FullScan = report.FullScan
	// Place is a line of the config or of a policy.
	Place = report.Place
)

// The verdicts of a report.
const (
	Pass          = report.Pass
	NeedsApproval = report.NeedsApproval
	Blocked       = report.Blocked
)

// A gate may also have these statuses. A verdict never does.
const (
	Warn = report.Warn
	Off  = report.Off
)

// The kinds of finding.
const (
	KindDeny    = report.KindDeny
	KindWarn    = report.KindWarn
	KindApprove = report.KindApprove
)

// Facts is what a Rego gate reads as `input`; docs/policy-input.md describes each
// field. A [Check] gets it from [FactsOf].
type Facts = facts.Input

// The main parts of [Facts].
type (
	// TableFacts is an entry of Facts.Tables.
	TableFacts = facts.Table
	// KPIFacts is an entry of Facts.KPIs.
	KPIFacts = facts.KPI
	// MoveFacts compares a figure on main and on the branch. Figures are exact json.Numbers.
	MoveFacts = facts.Move
)
