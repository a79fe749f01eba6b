package engine

import (
	"context"

	"github.com/wapgate/wapgate/internal/doors/inside"
)

func (e forDoors) BlockRecord(ctx context.Context, number int64) (*inside.BlockRecord, error) {
	block, r, err := e.Block(ctx, number)
	if err != nil {
		return nil, err
	}
	record := &inside.BlockRecord{Block: block, Previous: number - 1}
	if record.Report, record.RestrictedSince, err = e.Remask(ctx, block, r); err != nil {
		return nil, err
	}
	if record.UndoneBy, err = e.state.Ledger.UndoneBy(ctx, block); err != nil {
		return nil, err
	}
	size, err := e.state.Ledger.Size(ctx)
	if size > number {
		record.Next = number + 1
	}
	return record, err
}

func (e forDoors) Remask(ctx context.Context, block *Block, r *Report) (*Report, []string, error) {
	if r == nil {
		return nil, nil, nil
	}
	return e.readers.Masks.Remask(ctx, block, r)
}
