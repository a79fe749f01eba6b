package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/signing"
)

const consentPurpose = "hand-over.v1"

// Succession is a hand-over of the gate's key in the making. Its steps are Consent or a
// person's signature, then Close, Carry and Seal. Only Seal changes whose word counts.
type Succession struct {
	HandOver
	ledger *Ledger
	next   *signing.Signer
	// keys are those that it ends, and last the newest block that was verified.
	keys *Keys
	last *entry
}

// Succeed verifies the whole ledger, for which the next key is about to vouch. It writes nothing.
// The ledger must have been opened with that key among the listed ones, and keys must be its Keys.
func (l *Ledger) Succeed(ctx context.Context, keys *Keys, next *signing.Signer) (*Succession, error) {
	to := keys.named(NameOf(next.Public()))
	if to != nil && to.retiredBy > 0 {
		return nil, fmt.Errorf("block %d retired the key %s, and it can't come back: make a new one", to.retiredBy, to.name)
	}
	proof, err := l.Verify(ctx, "")
	if err != nil {
		return nil, err
	}
	if len(proof.Faults) > 0 {
		return nil, fmt.Errorf("the new key would vouch for the ledger for good, so that must be sound first: %w", &proof.Faults[0])
	}
	gate := &GateHandOver{Public: string(next.Public().PEM()), Size: proof.last.block.Number, Root: proof.last.rootText()}
	s := &Succession{HandOver: HandOver{Key: GateKey, To: NameOf(next.Public()), Gate: gate}, ledger: l, next: next, keys: keys, last: proof.last}
	if s.last.block.lastHandOver() != keys.Since() {
		return nil, errOvertaken
	}
	i := slices.IndexFunc(keys.all, func(key publicKey) bool { return s.Retires(key.Verifier) })
	if i < 0 {
		return nil, fmt.Errorf("%s is the gate's only key, so there is none to retire: name a new one", s.To)
	}
	s.From = keys.all[i].name
	if gate.Size > 0 {
		s.From = s.last.signer
	}
	return s, nil
}

var errOvertaken = errors.New("another hand-over of the gate's key came first; `wapgate log` shows it")

// Retires reports whether this hand-over would retire a key.
func (s *Succession) Retires(public *signing.Verifier) bool {
	key := s.keys.named(NameOf(public))
	return key != nil && key.retiredBy == 0 && key.name != s.To
}

// Consent has the old key sign. That is From, which sealed the newest block, or another that it Retires.
func (s *Succession) Consent(old *signing.Signer) (err error) {
	s.From = NameOf(old.Public())
	s.Gate.Consent, err = old.Sign(consentPurpose, s.consentText())
	return err
}

func (h *HandOver) consentText() []byte {
	return fmt.Appendf(nil, "%s\n%s\n%d\n%s\n", h.From, h.To, h.Gate.Size, h.Gate.Root)
}

// Close stops the old key from beginning anything. A publisher stores its intent, and only then
// asks Keys whether it may go on. So one that does go on has stored its intent by the time Close returns.
func (s *Succession) Close(ctx context.Context) error {
	// A key that loads may yet refuse to sign. That is found out while nobody is held up.
	if _, err := s.next.Sign(consentPurpose, s.consentText()); err != nil {
		return err
	}
	_, err := s.ledger.mark(ctx, handOverIntent(s.keys.Since()))
	return err
}

// Seal appends the hand-over as a block that has its time, its actor and any signature.
// If the same hand-over has been sealed meanwhile, it returns that one.
func (s *Succession) Seal(ctx context.Context, block Block) (*Block, error) {
	block.Kind, block.Intent, block.HandOver = KeyChange, handOverIntent(s.keys.Since()), &s.HandOver
	l, last := s.ledger, s.last
	for {
		number := last.block.Number + 1
		s.Gate.Retired = s.keys.retiring(s.To, number)
		data, err := last.next(s.next, block)
		if err != nil {
			return nil, fmt.Errorf("seal: %w", err)
		}
		if err := l.store.Create(ctx, blockKey(number), data); err != nil && !errors.Is(err, store.ErrExists) {
			return nil, fmt.Errorf("seal: %w", err)
		}
		sealed, err := l.require(ctx, number)
		switch {
		case err != nil:
			return nil, err
		case !sealed.follows(last):
			return nil, &Fault{Block: number, Problem: "it was not sealed onto the block before it"}
		case !HandsOver(&sealed.block, GateKey):
			last = sealed
		case sealed.block.HandOver.To != s.To:
			return nil, errOvertaken
		default:
			return &sealed.block, nil
		}
	}
}

// retiring returns the retired keys as they are once a block has handed over to the named key.
func (k *Keys) retiring(to string, block int64) (retired []RetiredKey) {
	for _, key := range k.all {
		switch {
		case key.retiredBy > 0:
			retired = append(retired, RetiredKey{string(key.PEM()), key.retiredBy})
		case key.name != to:
			retired = append(retired, RetiredKey{string(key.PEM()), block})
		}
	}
	return retired
}

// Renew has the current key sign the stored checkpoint and the index, in place of a retired one. Both only save time.
func (l *Ledger) Renew(ctx context.Context, signer *signing.Signer) error {
	head, err := l.head(ctx)
	if err != nil {
		return err
	}
	if err := l.store.Put(ctx, checkpointKey, []byte(head.checkpoint)); err != nil {
		return err
	}
	for first := int64(1); first <= head.block.Number; first += volumeSize {
		if err := l.completeVolume(ctx, ctx, signer, first, head.block.Number); err != nil {
			return err
		}
	}
	return nil
}
