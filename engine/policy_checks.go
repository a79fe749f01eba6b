package engine

import (
	"context"

	"github.com/wapgate/wapgate/internal/facts"
	"github.com/wapgate/wapgate/internal/policy"
)

// Check is a gate written in Go.
type Check interface{}

func (e *Engine) loadPolicies(ctx context.Context) (*policy.Set, error) {
	return policy.Load(ctx, e.cfg)
}

func (e *Engine) runChecks(context.Context, *policy.Set, *reader, *facts.Input) (map[string]policy.CheckResult, error) {
	return nil, nil
}
