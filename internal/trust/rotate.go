package trust

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/support/keyversions"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/signing"
)

// RotationOptions say which key takes the place of the gate's, and who allows that.
type RotationOptions struct {
	// New is the next key. Without it, that is the key which `signer` names, or a fresh default key.
	New *signing.Signer
	// Old is the key that consents, if `signer` doesn't name it.
	Old *signing.Signer
	// Security is a person's key. It signs in place of an old key that is lost or stolen.
	Security *signing.Signer
	Reason   string
}

// Rotated is the result of a rotation of the gate's key.
type Rotated struct {
	// Block is the hand-over. Already reports that an earlier run sealed it.
	Block   int64  `json:"block"`
	Already bool   `json:"already,omitempty"`
	From    string `json:"from"`
	To      string `json:"to"`
	// Public is the new key, in PEM.
	Public string `json:"public_key"`
	// ToDo lists what is left to change in the config.
	ToDo     []string `json:"to_do,omitempty"`
	Notes    []string `json:"notes,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Rotation is a hand-over of the gate's key that has been allowed. Its steps are Seal and then Finish.
// Each may be taken again, by a later run too.
type Rotation struct {
	// State is the state as the new key's holder sees it.
	*State
	// Before are the keys that it ends.
	Before *ledger.Keys

	configured *GateKey
	next       *signing.Signer
	// succession is nil if the hand-over is sealed already.
	succession *ledger.Succession
	block      ledger.Block
}

// Consented reports that the hand-over is still to be sealed, and that the old key is not in doubt.
func (r *Rotation) Consented() bool { return r.succession != nil && r.succession.Gate.Consent != nil }

// BeginRotation verifies the ledger, and has the hand-over allowed. It writes only a fresh default key.
func (c Clerk) BeginRotation(ctx context.Context, opts RotationOptions) (*Rotation, error) {
	opts.Reason = strings.TrimSpace(opts.Reason)
	if opts.Security != nil {
		if err := c.requireSecurity(ctx, opts.Security, "replaces the gate's key without it"); err != nil {
			return nil, err
		}
		if opts.Reason == "" {
			return nil, Refuse("replacing the gate's key without it needs a reason")
		}
	}
	next, err := c.Key.successor(ctx, opts)
	if err != nil {
		return nil, err
	}
	state, err := c.heldBy(ctx, next, opts.Old)
	if err != nil {
		return nil, err
	}
	r := &Rotation{State: state, configured: c.Key, next: next, block: ledger.Block{Time: c.Now(), Actor: c.Actor}}
	if r.Before, err = state.Ledger.Keys(ctx); err != nil {
		return nil, err
	}
	if last := r.Before.HandOver(); last != nil && last.To == ledger.NameOf(next.Public()) {
		// Unless this repeats the last command, whoever reports a stolen key must not hear that all is done.
		if opts.Security != nil && opts.New == nil && !c.Key.isDefault() && opts.Reason != last.Reason {
			return nil, Refuse("`signer` names the gate's present key: name a new one")
		}
		return r, nil
	}
	if r.succession, err = state.Ledger.Succeed(ctx, r.Before, next); err != nil {
		return nil, err
	}
	// An intent that can't be read would stop the hand-over halfway.
	if _, err := publish.Pending(ctx, state.Store, state.Ledger); err != nil {
		return nil, err
	}
	r.succession.Reason = opts.Reason
	if opts.Security == nil {
		return r, c.consent(ctx, r.succession, opts.Old)
	}
	r.block.Signatures, err = c.signHandOver(ctx, opts.Security, &r.succession.HandOver, r.succession.Gate.Size, r.succession.Gate.Root)
	return r, err
}

// signHandOver has a person allow a hand-over, while the ledger has that size and root.
func (c Clerk) signHandOver(ctx context.Context, person *signing.Signer, h *ledger.HandOver, size int64, root string) ([]ledger.Signature, error) {
	signed, err := c.Sign(ctx, person, signing.Record{Created: c.Now(), Reason: h.Reason, Rotation: new(ledger.TermsOf(h, size, root))})
	switch {
	case err != nil:
		return nil, err
	case signed.Problem != nil:
		return nil, Refuse("%v", signed.Problem)
	}
	return []ledger.Signature{signatureOf(signed)}, nil
}

// heldBy returns the state with another signer. Its ledger is read with that key and an old one, besides the config's.
func (s *State) heldBy(ctx context.Context, next, old *signing.Signer) (*State, error) {
	listed, err := s.Key.Public(ctx)
	if err != nil {
		return nil, err
	}
	var text []byte
	if listed != nil {
		text = listed.PEM()
	}
	if old != nil {
		text = append(text, old.Public().PEM()...)
	}
	all, err := signing.ParseVerifier(append(text, next.Public().PEM()...))
	if err != nil {
		return nil, err
	}
	held := newState(ctx, s.Config, s.Store)
	held.Key.signer.value, held.Key.verifier.value = next, all
	return held, nil
}

const withoutOldKey = "If it is lost or stolen, someone with the role security can allow the hand-over with --key and --reason"

// consent has the key that sealed the newest block sign, or else one that the config lists beside it.
func (c Clerk) consent(ctx context.Context, s *ledger.Succession, old *signing.Signer) error {
	listed, err := c.Key.Public(ctx)
	if err != nil {
		return err
	}
	if old == nil {
		if old, err = c.Key.Load(ctx); err != nil {
			return fmt.Errorf("the old key must consent: %w. %s", err, withoutOldKey)
		}
	}
	versions := append([]*signing.Signer{old}, keyversions.Earlier(old).([]*signing.Signer)...)
	i := slices.IndexFunc(versions, func(key *signing.Signer) bool { return ledger.NameOf(key.Public()) == s.From })
	if i < 0 && listed != nil {
		i = slices.IndexFunc(versions, func(key *signing.Signer) bool { return listed.Shares(key.Public()) && s.Retires(key.Public()) })
	}
	if i < 0 {
		return Refuse("the gate's key %s must consent: name it with --from. %s", s.From, withoutOldKey)
	}
	return s.Consent(versions[i])
}

// Seal stops the old key, notes what it signed that stays good, and seals the hand-over.
func (r *Rotation) Seal(ctx context.Context) (*Rotated, error) {
	handOver, number := r.Before.HandOver(), r.Before.Since()
	if r.succession != nil {
		if err := r.succession.Close(ctx); err != nil {
			return nil, err
		}
		block, err := r.sealClosed(ctx)
		if err != nil {
			return nil, fmt.Errorf("the hand-over has begun, and nothing is published until it is sealed, so run this command again: %w", err)
		}
		handOver, number = block.HandOver, block.Number
	}
	return &Rotated{Block: number, Already: r.succession == nil, From: handOver.From, To: handOver.To, Public: handOver.Gate.Public}, nil
}

func (r *Rotation) sealClosed(ctx context.Context) (*ledger.Block, error) {
	refusals, err := r.Refusals.Sound(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.succession.Carry(ctx, refusals); err != nil {
		return nil, err
	}
	if r.succession.Gate.Intents, err = publish.Carry(ctx, r.Store, r.Ledger); err != nil {
		return nil, err
	}
	return r.succession.Seal(ctx, r.block)
}

// Finish renews the index, puts a fresh default key in its place, and says what is left to do.
func (r *Rotation) Finish(ctx context.Context, result *Rotated) error {
	if err := r.Ledger.Renew(ctx, r.next); err != nil {
		result.Warnings = append(result.Warnings, fmt.Sprintf("The ledger's index was not signed anew, so searches are slower until later publishes have done that: %v.", err))
	}
	installed, err := r.configured.install(ctx, r.next)
	if err != nil {
		return fmt.Errorf("block %d seals the hand-over, but the new key is not in its place, so run this command again: %w", result.Block, err)
	}
	if signer, err := r.configured.Load(ctx); !installed && (err != nil || !signer.Public().Shares(r.next.Public())) {
		result.ToDo = append(result.ToDo, "Set `signer` to the new key. Nothing is published until then.")
	}
	listed, err := r.configured.Public(ctx)
	listedAlone := listed != nil && slices.Equal(listed.Fingerprints(), []string{result.To})
	if !listedAlone && (!installed || r.Config.SignerPublic != "") {
		result.ToDo = append(result.ToDo, "Set `signer_public` to a file with the new public key alone, for auditors too. The ledger has the old ones.")
	}
	return err
}
