package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// finish ends an intent whose outcome can no longer change. reply is the
// catalog's last answer, if there was one.
func (p *Publisher) finish(ctx context.Context, in *intent, s *survey, reply error) (*ledger.Block, error) {
	// Another process may have sealed it, and an erasure then removed its tags.
	block, err := p.Ledger.Find(ctx, in.id())
	if err != nil {
		return nil, s.unsettled(err)
	}
	cause := reply
	if s.stale != nil {
		cause = s.stale
	}
	if block == nil && len(s.in(landed)) == 0 {
		_ = p.State.Delete(ctx, in.key()) // if it stays, a later run finds it void
		if s.stale != nil {
			return nil, s.stale
		}
		return nil, fmt.Errorf("the catalog did not take the commit, and nothing changed: %w", reply)
	}
	if block == nil {
		if block, err = p.seal(ctx, in, s); err != nil {
			return nil, s.unsettled(fmt.Errorf("the block could not be sealed: %w", err))
		}
	}
	return p.retire(ctx, in, block, cause)
}

// unfinished leaves an intent for the next run, unless another has sealed it meanwhile.
func (p *Publisher) unfinished(ctx context.Context, in *intent, s *survey, cause error) (*ledger.Block, error) {
	if block, err := p.Ledger.Find(ctx, in.id()); err == nil && block != nil {
		return p.retire(ctx, in, block, cause)
	}
	return nil, s.unsettled(cause)
}

func (s *survey) unsettled(cause error) error {
	return &UnsettledError{Landed: names(s.in(landed)), Waiting: names(s.in(open, blocked, shut)), Cause: cause}
}

// seal appends the block of the tables that landed.
func (p *Publisher) seal(ctx context.Context, in *intent, s *survey) (_ *ledger.Block, err error) {
	block := in.Block
	block.Unlanded = names(s.in(shut))
	block.Tables = slices.DeleteFunc(slices.Clone(block.Tables), func(t ledger.SealedTable) bool {
		return slices.Contains(block.Unlanded, t.Name)
	})
	if block.Report, err = p.Ledger.PutReport(ctx, in.Report); err != nil {
		return nil, err
	}
	if in.Kept != nil {
		if block.Kept, err = p.Ledger.PutKept(ctx, in.Kept); err != nil {
			return nil, err
		}
	}
	return p.Ledger.Seal(ctx, p.Signer, block)
}

// retire does what follows a seal, and removes the intent last, so that a crash
// leaves the rest to the next run. A partial block comes with an UnsettledError.
func (p *Publisher) retire(ctx context.Context, in *intent, block *ledger.Block, cause error) (*ledger.Block, error) {
	moved := ledger.Names(block.Tables)
	erased, err := p.erase(ctx, in, block)
	if err == nil {
		// If it stays, a later run finds it sealed. That is soon enough, unless it holds an erased report.
		if failure := p.State.Delete(ctx, in.key()); erased {
			err = failure
		}
	}
	if err != nil {
		return nil, &UnsettledError{Landed: moved, Waiting: block.Unlanded, Cause: fmt.Errorf("the state may still hold values of erased rows: %w", err)}
	}
	if len(block.Unlanded) == 0 {
		return block, nil
	}
	if cause == nil {
		cause = errors.New("they changed after they were audited")
	}
	return block, &UnsettledError{Landed: moved, Waiting: block.Unlanded, Block: block.Number, Cause: cause}
}
