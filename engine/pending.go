package engine

import (
	"context"

	"github.com/wapgate/wapgate/internal/facts"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/ledger"
	"github.com/wapgate/wapgate/internal/store"
	"github.com/wapgate/wapgate/signing"
)

// An engine with no state: no ledger, leases or signatures.
type trust struct{}

func (*trust) close() error                                                       { return nil }
func (e *Engine) state(ctx context.Context) (store.Store, error)                  { return store.Open(ctx, e.cfg.State) }
func (*Engine) leases(context.Context) ([]facts.Lease, error)                     { return nil, nil }
func (*Engine) lastSealed(context.Context, string, string) (*ledger.Table, error) { return nil, nil }
func (*Engine) recentMoves(context.Context, string, int) ([]string, error)        { return nil, nil }
func (*Engine) cacheKeys(context.Context) (*signing.Signer, *signing.Verifier)    { return nil, nil }
func (*Engine) recordAccess(context.Context, string, []string, []string) error    { return nil }
func (*Engine) countSignatures(_ context.Context, r *Report, _ *lake.Change) error {
	r.Decide()
	return nil
}
