package engine

import (
	"context"
	"fmt"
)

// chooseEngine sets what computes the reader's measures.
func (e *Engine) chooseEngine(_ context.Context, _ *reader, name string) error {
	if name == "" || name == "duckdb" {
		return nil
	}
	return fmt.Errorf("--engine %s is not available; use duckdb", name)
}
