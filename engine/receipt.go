package engine

import (
	"context"
	"fmt"

	"github.com/wapgate/wapgate/internal/trust/quorum"
)

// Receipt vouches, with the gate's key, for what a report shows. Whoever reads that report can
// give it back as ApproveOptions.Receipt or PublishOptions.Receipt, to any Engine of this lake,
// and so sign or publish what they saw after main has moved. It grants nothing.
func (e *Engine) Receipt(ctx context.Context, r *Report) (string, error) {
	return e.clerk().Receipt(ctx, r)
}

// openReceipt returns nil if there is no receipt.
func (e *Engine) openReceipt(ctx context.Context, receipt, digest string) (*quorum.Seen, error) {
	if receipt == "" {
		return nil, nil
	}
	return e.clerk().OpenReceipt(ctx, receipt, digest)
}

// admitSeen is what a receipt demands of an audit that is about to be published.
func admitSeen(seen *quorum.Seen, r *Report, rebase bool) error {
	var tolerance string
	if rebase {
		tolerance = quorum.DefaultTolerance
	}
	err := seen.SameChange(r)
	// Any other verdict stops the publish too, and its report says more than an error.
	if r.Verdict == Pass {
		err = seen.Covers(r, tolerance)
	}
	if err != nil {
		return fmt.Errorf("%w: %w. Nothing was published; review the branch again", ErrAuditChanged, err)
	}
	return nil
}
