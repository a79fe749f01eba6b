// Package inside gives the doors what they need of an engine, and a program that
// embeds one doesn't. Whatever the package engine exports must be kept for good.
package inside

import (
	"context"
	"time"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// Of takes an *engine.Engine. That package sets it, and so can't be named here.
var Of func(engine any) Engine

// Engine is the side of an engine that only the doors see.
type Engine interface {
	Ledger() *ledger.Ledger
	// KPINames lists the config's KPIs, in its order, and then those that only the ledger still names.
	KPINames(context.Context) ([]string, error)
	// Survey reads no manifest and no data, and writes nothing.
	Survey(context.Context) (*Survey, error)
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
	// Ahead names the tables on which it has a commit that main lacks.
	Ahead []string
	report.BranchState
	// Stamp changes with the branch's commits, authors and signatures, with the leases, and at an erasure.
	Stamp string
	// Damaged reports that a table's metadata of the branch can't be read. An audit says why.
	Damaged bool
}
