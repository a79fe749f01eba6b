package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// QueryBlock is Query on main as a block of the ledger left it, with the schemas of
// that time. What is restricted today or was then is masked. A table that has since
// had an erasure, or whose snapshot has expired, gives an error.
func (e *Engine) QueryBlock(ctx context.Context, sql string, block int64) (*QueryResult, error) {
	return e.queryPast(ctx, sql, func() (*ledger.Moment, error) { return e.state.Ledger.AtBlock(ctx, block) })
}

// QueryAt is QueryBlock for a time between the ledger's first block and now.
func (e *Engine) QueryAt(ctx context.Context, sql string, at time.Time) (*QueryResult, error) {
	if at.After(e.now()) {
		return nil, fmt.Errorf("%s is in the future", at.UTC().Format(time.RFC3339Nano))
	}
	return e.queryPast(ctx, sql, func() (*ledger.Moment, error) { return e.state.Ledger.AtTime(ctx, at) })
}

func (e *Engine) queryPast(ctx context.Context, sql string, find func() (*ledger.Moment, error)) (_ *QueryResult, err error) {
	defer e.readers.Masks.HideInError(ctx, &err)
	unsealed, err := e.unsealed(ctx)
	if err != nil {
		return nil, err
	}
	moment, err := find()
	if err != nil {
		return nil, err
	}
	r, err := e.readers.InspectPast(ctx, moment, unsealed)
	if err != nil {
		return nil, err
	}
	return e.query(ctx, r, sql)
}
