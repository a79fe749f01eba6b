package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/trust"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

const (
	// cachePurpose keeps a signature on aggregates from passing for any other.
	cachePurpose      = "aggregates"
	defaultCacheLimit = "5GB"
)

func (o Options) cacheDir() (measure.CacheDir, error) {
	source, text := "Options.CacheLimit", o.CacheLimit
	if text == "" {
		source, text = "WAPGATE_CACHE_LIMIT", cmp.Or(os.Getenv("WAPGATE_CACHE_LIMIT"), defaultCacheLimit)
	}
	var limit config.Size
	if err := limit.UnmarshalText([]byte(text)); err != nil {
		return measure.CacheDir{}, fmt.Errorf("%s: %w", source, err)
	}
	return measure.CacheDir{Path: o.CacheDir, Limit: int64(limit)}, nil
}

// era returns the state's era, or "" if that can't be read. It must come before
// the catalog is read, or rows from before an erasure could be kept in the era after it.
func (e *Engine) era(ctx context.Context) ledger.Era {
	era, _ := e.state.Ledger.Era(ctx)
	return era
}

// cache says which earlier results an audit may build on.
func (e *Engine) cache(ctx context.Context, req auditRequest) measure.Cache {
	var c measure.Cache
	if req.era == "" {
		return c
	}
	signer, verifier := e.state.Key.AtHand(ctx, req.publishing)
	if signer != nil {
		c.Sign = func(_ context.Context, data []byte) ([]byte, error) { return signer.Sign(cachePurpose, data) }
	}
	if verifier != nil {
		c.Verify = func(data, signature []byte) error { return verifier.Verify(cachePurpose, data, signature) }
	}
	if req.scratch != "" {
		c.Local = measure.Folder(filepath.Join(req.scratch, string(req.era)))
	}
	if req.NoCache {
		return c
	}
	c.Sealed = e.state.Baseline.Of(req.era)
	// Without the key to sign with, the local cache would be taken on trust.
	if e.cacheDir.Path != "" && (signer != nil || !req.publishing) {
		c.Local = e.cacheDir.Open(e.state.Location(), string(req.era))
	}
	return c
}

// trimCache holds the cache to its limit. It comes last, since a publish seals from the cache.
func (e *Engine) trimCache(opts AuditOptions) {
	if e.cacheDir.Path != "" && !opts.NoCache {
		e.cacheDir.Trim()
	}
}

// sealBaseline stores the figures of an audit whose head is now main.
func (e *Engine) sealBaseline(ctx context.Context, a *audit, block *ledger.Block) {
	const notSealed = "The baseline was not sealed, so a fresh runner's next audit will be slower: %v."
	if err := e.checkEra(ctx, a.era); err != nil {
		warnf(a.report, notSealed, err)
		return
	}
	baseline := e.state.Baseline.Of(a.era)
	if err := a.measured.Seal(ctx, baseline); err != nil {
		warnf(a.report, notSealed, err)
	} else if err := baseline.Prune(ctx, a.measured.Shapes(), ledger.Names(block.Tables), e.now()); err != nil {
		warnf(a.report, "Aggregates that no audit uses may still be under %s in the state: %v.", trust.BaselineFolder, err)
	}
}

var errErased = errors.New("rows were erased while this publish ran")

// checkEra fails unless an era still lasts.
func (e *Engine) checkEra(ctx context.Context, era ledger.Era) error {
	now, err := e.state.Ledger.Era(ctx)
	switch {
	case err != nil:
		return err
	case era == "":
		return errors.New("the state could not be read when the audit began")
	case now != era:
		return errErased
	}
	return nil
}

// erasedSince reports whether an erasure is known to have ended an era.
func (e *Engine) erasedSince(ctx context.Context, era ledger.Era) bool {
	return errors.Is(e.checkEra(ctx, era), errErased)
}
