// Package evaluators gathers each gate's facts. It holds no threshold and no
// verdict: those are in the gates' Rego. It serves package engine, and its
// signatures name internal types; to add a check in Go, see engine.
package evaluators

import (
	"context"

	"github.com/wapgate/wapgate/internal/facts"
	"github.com/wapgate/wapgate/internal/plan"
)

// An evaluator gathers the facts of one gate, in two steps that read no data.
type evaluator interface {
	// plan puts what it needs on the sheet, and keeps the results' addresses.
	plan(ctx context.Context, s *subject, sheet *plan.Sheet) error
	// facts turns the results, now filled in, into its part of the input.
	facts(in *facts.Input) error
}
