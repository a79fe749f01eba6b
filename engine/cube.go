package engine

import (
	"context"

	"github.com/wapgate/wapgate/internal/sources"
)

// compareWithCube adds to a report the gate that compares its baselines with a
// live Cube. What a server says today is no fact of the change, so this comes
// after the digest.
func (e *Engine) compareWithCube(ctx context.Context, r *Report) error {
	if e.cfg.Cube == nil || e.cfg.Cube.API == nil {
		return nil
	}
	gate, err := sources.CompareBaselines(ctx, e.cfg.Cube, r.KPIs)
	r.Gates = append(r.Gates, gate)
	return err
}
