// Package evaluators gathers each gate's facts. It holds no threshold and no
// verdict: those are in the gates' Rego. It serves package engine, and its
// signatures name internal types; to add a check in Go, see engine.
package evaluators

import (
	"context"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/facts"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/mask"
	"github.com/wapgate/wapgate/internal/plan"
)

// An evaluator gathers the facts of one gate, in two steps that read no data.
type evaluator interface {
	// plan puts what it needs on the sheet, and keeps the results' addresses.
	plan(ctx context.Context, s *subject, sheet *plan.Sheet) error
	// facts turns the results, now filled in, into its part of the input.
	facts(in *facts.Input) error
}

// subject is what an audit is about.
type subject struct {
	config *config.Config
	parser plan.Parser
	// tables holds every governed table, sorted by name.
	tables []*table
	// now is the wall clock. SQL's now() is not: it is the newest head's commit time.
	now time.Time
}

// table is a governed table's change with its rules.
type table struct {
	*lake.TableChange
	rules config.Table
	// before is the schema that the head's is compared with: the last sealed
	// one, else the one that main's snapshot records.
	before     *iceberg.Schema
	restricted mask.Columns
}
