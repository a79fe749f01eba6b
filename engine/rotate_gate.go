package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/trust"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

func (e forDoors) RotateGateKey(ctx context.Context, opts trust.RotationOptions) (*trust.Rotated, error) {
	if err := e.state.CheckLasts(); err != nil {
		return nil, err
	}
	rotation, err := e.clerk().BeginRotation(ctx, opts)
	if err != nil {
		return nil, err
	}
	next := *e.Engine
	next.state = rotation.State

	// What a stolen key signed is not taken over. Nor is anything that turns up after the hand-over.
	era := e.era(ctx)
	var indexes map[string]string
	var baselineFault error
	if rotation.Consented() {
		indexes, baselineFault = next.soundIndexes(ctx, rotation.Before)
	}
	result, err := rotation.Seal(ctx)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(baselineFault, next.signIndexes(ctx, indexes, era)); err != nil {
		result.Warnings = append(result.Warnings, fmt.Sprintf("The baseline was not signed anew, so the next audit will be slower: %v.", err))
	}
	if result.Notes, err = next.settleAll(ctx); err != nil {
		result.Warnings = append(result.Warnings, fmt.Sprintf("Earlier publishes were not settled, which the next publish does: %v.", err))
	}
	return result, rotation.Finish(ctx, result)
}

func (e *Engine) settleAll(ctx context.Context) (notes []string, _ error) {
	p, err := e.startPublishing(ctx, "", PublishOptions{})
	if err != nil {
		return nil, err
	}
	err = p.settle(ctx)
	return append(p.notes, p.eraser.warnings...), err
}

// soundIndexes returns the hash of each index in the baseline that some keys vouch for, by its key.
func (e *Engine) soundIndexes(ctx context.Context, gate *ledger.Keys) (map[string]string, error) {
	keys, err := e.state.Store.List(ctx, trust.BaselineFolder)
	if err != nil {
		return nil, err
	}
	hashes := map[string]string{}
	for _, key := range keys {
		if !measure.IsSignedIndex(key) {
			continue
		}
		data, err := e.state.Store.Get(ctx, key)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return hashes, err
		}
		if ix := measure.OpenSignedIndex(key, data); ix != nil && gate.Verify(cachePurpose, ix.Text, ix.Signature) == nil {
			hashes[key] = ledger.HashOf(data)
		}
	}
	return hashes, nil
}

// signIndexes has the gate's key sign those of the indexes that are still as they were in an era.
func (e *Engine) signIndexes(ctx context.Context, hashes map[string]string, era ledger.Era) (err error) {
	if len(hashes) == 0 {
		return nil
	}
	// As after a publish: either an erasure has cleared these files, or that shows here.
	defer func() {
		if e.erasedSince(ctx, era) {
			err = errors.Join(err, e.state.Baseline.Erase(ctx))
		}
	}()
	signer, err := e.state.Key.Signer(ctx)
	if err != nil {
		return err
	}
	for key, hash := range hashes {
		data, err := e.state.Store.Get(ctx, key)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if ledger.HashOf(data) != hash {
			continue
		}
		ix := measure.OpenSignedIndex(key, data)
		signature, err := signer.Sign(cachePurpose, ix.Text)
		if err != nil {
			return err
		}
		if err := e.state.Store.Put(ctx, key, ix.With(signature)); err != nil {
			return err
		}
	}
	return nil
}
