package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// A hand-over of the gate's key must strand no commit. The publisher stores its intent and then looks
// for a hand-over. The hand-over says that it has begun and then lists the intents. So at least one
// sees the other: either nothing is sent, or the hand-over carries the intent, and the new key can seal it.

// provenance is what an intent's signature is worth.
type provenance int

const (
	current provenance = iota
	// carried is a retired key's intent that the hand-over names. Its writer can seal nothing any more.
	carried
	// disowned is any other of a retired key. It was never sent, or it is forged.
	disowned
)

func provenanceOf(signed signedIntent, hash string, gate *ledger.Keys) (provenance, error) {
	err := gate.Verify(intentPurpose, signed.Intent, signed.Signature)
	switch _, retired := errors.AsType[*ledger.RetiredError](err); {
	case err == nil:
		return current, nil
	case !retired:
		return disowned, errForeignIntent
	case slices.Contains(gate.HandOver().Gate.Intents, hash):
		return carried, nil
	}
	return disowned, nil
}

// checkKey comes between storing an intent and sending it. It withdraws the intent if the key may not go on.
func (p *Publisher) checkKey(ctx context.Context, in *intent) error {
	gate, err := p.Ledger.Keys(ctx)
	if err == nil {
		err = gate.Admit(p.Signer)
	}
	if err != nil {
		_ = p.State.Delete(context.WithoutCancel(ctx), in.key()) // if it stays, a later run finds it void
		return fmt.Errorf("nothing was published: %w", err)
	}
	return nil
}

// Carry returns the hashes of the intents that a hand-over, which has begun, must name.
func Carry(ctx context.Context, state store.Store, l *ledger.Ledger) (hashes []string, _ error) {
	intents, err := pending(ctx, state, l)
	for _, in := range intents {
		if in.signed != disowned {
			hashes = append(hashes, in.hash)
		}
	}
	return hashes, err
}
