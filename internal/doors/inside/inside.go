// Package inside gives the doors what they need of an engine, and a program that
// embeds one doesn't. Whatever the package engine exports must be kept for good.
package inside

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/trust"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/internal/trust/quorum"
)

// Of takes an *engine.Engine. That package sets it, and so can't be named here.
var Of func(engine any) Engine

// Engine is the side of an engine that only the doors see.
type Engine interface {
	Ledger() *ledger.Ledger
	// RotateGateKey seals a hand-over of the gate's key. The engine keeps the old key, so open another afterwards.
	RotateGateKey(context.Context, trust.RotationOptions) (*trust.Rotated, error)
	// KPINames lists the config's KPIs, in its order, and then those that only the ledger still names.
	KPINames(context.Context) ([]string, error)
	// AuditAgainst audits a branch, or main, and compares the definitions with another config's. opts is an engine.AuditOptions.
	AuditAgainst(ctx context.Context, branch string, other OtherConfig, opts any) (*report.Report, error)
	// Survey reads no manifest and no data, and writes nothing.
	Survey(context.Context) (*Survey, error)
	// BlockRecord is a block for showing to a reader: it adds what has become of the block,
	// and holds its report to today's masks. A report that doesn't match its block is an error.
	BlockRecord(ctx context.Context, number int64) (*BlockRecord, error)
	// Remask holds a block's report, if it has one, to today's masks. It returns the Report and RestrictedSince of a BlockRecord.
	Remask(context.Context, *ledger.Block, *report.Report) (*report.Report, []string, error)
	// Kept returns what an erasure leaves of a report.
	Kept(context.Context, *report.Report) *report.Report
	// LeaveEarlierEras removes the comparisons, and this machine's aggregates, from before an era.
	LeaveEarlierEras(ledger.Era)
	// Choices says, for each person who can sign, whether their approval or rejection would have any effect on an audit.
	Choices(context.Context, *report.Report) (map[string]quorum.Choice, error)
	// RotateMask seals a hand-over of the mask key.
	RotateMask(context.Context, trust.MaskRequest) (*trust.MaskRotation, error)
	// KeepHookRefusal takes the outcome of the pre-merge hook's audit. Any but a pass is kept as a refused publish, once a day.
	KeepHookRefusal(ctx context.Context, branch string, r *report.Report, failure error)
	// PlanRollback says whether a block can be rolled back on today's main. It writes nothing.
	PlanRollback(ctx context.Context, block int64, opts PlanOptions) (publish.Plan, error)
	// StartRollback prepares the branch that Rollback would, unless the plan has an Obstacle,
	// and leaves it to be approved and published. It never moves main.
	StartRollback(ctx context.Context, block int64) (publish.Plan, error)
	// StreamDiff is Diff for any number of one table's rows. It hands them to use in batches
	// that fit in memory, after a first that has only the counts.
	StreamDiff(ctx context.Context, branch string, rows DiffRows, use func(*report.Diff) error) error
}

// PlanOptions tune PlanRollback.
type PlanOptions struct {
	// Quick reads no manifest, and so doesn't find a later commit or erasure that is in the way.
	Quick bool
}

// DiffRows says which rows StreamDiff gives. Its fields are those of engine.DiffOptions.
type DiffRows struct {
	Table, Kind, Version string
	Offset               int64
	Limit                int
	Masked               bool
}

// NoLimit is the Limit that gives every row.
const NoLimit = math.MaxInt

// ErrSeveralTables says that StreamDiff needs to be told which table.
var ErrSeveralTables = errors.New("the branch changes several tables, and each has its own columns")

// OtherConfig is the Text of a config, from the file at Path, which is "-" for stdin. A report calls it Name.
type OtherConfig struct {
	Name, Path string
	Text       []byte
}

// Survey lists the branches for a caller that keeps verdicts, and must know when to drop one. While an
// engine's Basis and a branch's Stamp stay the same, only these can change the branch's verdict: the clock,
// a table that the config doesn't govern, and whatever a check or Cube answers.
type Survey struct {
	// Branches are sorted by name.
	Branches []Branch
	// Basis changes with main on any governed table, and with the ledger.
	Basis string
	// Personal reports that this actor's verdicts may differ from those of others.
	Personal bool
}

// Branch is a branch in a Survey.
type Branch struct {
	Name    string
	Authors []string
	Updated time.Time
	// Tables are those on which it has a commit that main lacks or, once it is published, those of its block.
	Tables []string
	report.BranchState
	// Stamp changes with the branch's commits, authors and signatures, with the leases, and at an erasure.
	Stamp string
	// Damaged reports that a table's metadata of the branch can't be read. An audit says why.
	Damaged bool
}

// BlockRecord is all that is kept about a block.
type BlockRecord struct {
	Block *ledger.Block `json:"block"`
	// Report is nil if the block has none, if nothing was kept of it, or if it names a column of RestrictedSince.
	Report *report.Report `json:"report"`
	// RestrictedSince names the columns of the block's tables that were restricted after its
	// report was stored. If there are any, the report has no sample rows.
	RestrictedSince []string `json:"restricted_since,omitempty"`
	// UndoneBy has its rollbacks, oldest first.
	UndoneBy []ledger.Undoing `json:"undone_by,omitempty"`
	// Previous and Next are the numbers of its neighbours, or 0.
	Previous int64 `json:"previous,omitempty"`
	Next     int64 `json:"next,omitempty"`
}
