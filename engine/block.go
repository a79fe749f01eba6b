package engine

import (
	"context"

	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// BlockRecord is all that is kept about a block.
type BlockRecord struct {
	Block *Block `json:"block"`
	// Report is nil if the block has none, if it was erased, or if it names a column of RestrictedSince.
	Report *Report `json:"report"`
	// RestrictedSince names the columns of the block's tables that were restricted after its
	// report was stored. If there are any, the report has no sample rows.
	RestrictedSince []string `json:"restricted_since,omitempty"`
	// UndoneBy has its rollbacks, oldest first.
	UndoneBy []ledger.Undoing `json:"undone_by,omitempty"`
	// Previous and Next are the numbers of its neighbours, or 0.
	Previous int64 `json:"previous,omitempty"`
	Next     int64 `json:"next,omitempty"`
}

// BlockRecord is Block for showing to a reader: it adds what has become of the block,
// and holds its report to today's masks. A report that doesn't match its block is an error.
func (e *Engine) BlockRecord(ctx context.Context, number int64) (*BlockRecord, error) {
	block, r, err := e.Block(ctx, number)
	if err != nil {
		return nil, err
	}
	record := &BlockRecord{Block: block, Previous: number - 1}
	if r != nil {
		if record.Report, record.RestrictedSince, err = e.readers.Masks.Remask(ctx, block, r); err != nil {
			return nil, err
		}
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

// SealedBlock is Block without the report, which it doesn't read.
func (e *Engine) SealedBlock(ctx context.Context, number int64) (*Block, error) {
	return e.state.Ledger.Block(ctx, number)
}
