package ledger

import (
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/signing"
)

// Keys are the gate's public keys as of one point in the ledger. Until its first hand-over
// they are those that the config lists, all alike. From then on one is current, and the rest are retired.
type Keys struct {
	// all has the retired keys first, oldest first.
	all []publicKey
	// handOver is the block that named these keys, or nil.
	handOver *entry
	// closed reports that the next hand-over has begun.
	closed bool
}

type publicKey struct {
	*signing.Verifier
	name string
	// retiredBy is 0 for a key that is not retired.
	retiredBy int64
}

// NameOf returns the fingerprint by which blocks and messages know a single key.
func NameOf(key *signing.Verifier) string { return key.Fingerprints()[0] }

// RetiredError reports a key that the ledger has retired, or a signature that counts for nothing because of that.
type RetiredError struct {
	Key   string
	Block int64
}

func (e *RetiredError) Error() string {
	return fmt.Sprintf("it is signed by the key %s, which block %d retired", e.Key, e.Block)
}

// listedKeys splits the keys that the config lists.
func listedKeys(listed *signing.Verifier) (*Keys, error) {
	k := new(Keys)
	for block, rest := pem.Decode(listed.PEM()); block != nil; block, rest = pem.Decode(rest) {
		if err := k.add(string(pem.EncodeToMemory(block)), 0); err != nil {
			return nil, err
		}
	}
	return k, nil
}

func (k *Keys) add(text string, retiredBy int64) error {
	key, err := signing.ParseVerifier([]byte(text))
	switch {
	case err != nil:
		return err
	case len(key.Fingerprints()) != 1:
		return errors.New("it has several keys in the place of one")
	}
	if k.named(NameOf(key)) == nil {
		k.all = append(k.all, publicKey{key, NameOf(key), retiredBy})
	}
	return nil
}

// keysOf returns the keys that a hand-over's block names. They lack its entry.
func keysOf(b *Block) (*Keys, error) {
	if !HandsOver(b, GateKey) || b.HandOver.Gate == nil {
		return nil, errors.New("it should be a hand-over of the gate's key, but names no keys")
	}
	k := new(Keys)
	var err error
	for _, retired := range b.HandOver.Gate.Retired {
		err = errors.Join(err, k.add(retired.Public, min(max(retired.Block, 1), b.Number)))
	}
	if err = errors.Join(err, k.add(b.HandOver.Gate.Public, 0)); err != nil {
		return nil, fmt.Errorf("its keys are unreadable: %w", err)
	}
	return k, nil
}

var errNotSelfSigned = errors.New("it is not signed by the key that it hands over to")

// openHandOver returns the keys of a hand-over's object, which the new key must have signed. That
// shows it to be whole. Whether that key is the gate's is for the caller to find out.
func openHandOver(number int64, data []byte) (*Keys, error) {
	k, err := keysOf(peek(data))
	if err != nil {
		return nil, err
	}
	k.handOver, err = k.prove(number, data)
	switch {
	case errors.Is(err, errForeignCheckpoint):
		return nil, errNotSelfSigned
	case err != nil:
		return nil, err
	case !HandsOver(&k.handOver.block, GateKey) || k.handOver.signer != k.HandOver().To:
		return nil, errNotSelfSigned
	}
	return k, nil
}

func (k *Keys) named(name string) *publicKey {
	i := slices.IndexFunc(k.all, func(key publicKey) bool { return key.name == name })
	if i < 0 {
		return nil
	}
	return &k.all[i]
}

// Since returns the block of the last hand-over, or 0.
func (k *Keys) Since() int64 {
	if k.handOver == nil {
		return 0
	}
	return k.handOver.block.Number
}

// HandOver returns the last hand-over, or nil.
func (k *Keys) HandOver() *HandOver {
	if k.handOver == nil {
		return nil
	}
	return k.handOver.block.HandOver
}

// Closed reports that a hand-over has begun and is not sealed. Until it is, nothing new may be begun.
func (k *Keys) Closed() bool { return k.closed }

// RetiredAmong returns the names of those of some keys that are retired.
func (k *Keys) RetiredAmong(keys *signing.Verifier) []string {
	return slices.DeleteFunc(keys.Fingerprints(), func(name string) bool {
		key := k.named(name)
		return key == nil || key.retiredBy == 0
	})
}

// SwitchRemedy is for whoever still has a key that was retired.
const SwitchRemedy = "Set `signer` to the new key and `signer_public` to its public half, and reload any server."

// ErrHandingOver reports a hand-over that has begun and is not sealed.
var ErrHandingOver = errors.New("the gate's key is being replaced. If `wapgate key rotate gate` is no longer running, run it again")

// admit reports why a key may not seal the next block.
func (k *Keys) admit(signer *signing.Signer) error {
	switch key := k.named(NameOf(signer.Public())); {
	case key == nil && k.handOver == nil:
		return errors.New("`signer` is not the key that `signer_public` names")
	case key == nil:
		return fmt.Errorf("`signer` is the key %s, but since block %d the gate's key is %s. To hand over to it, run `wapgate key rotate gate`",
			NameOf(signer.Public()), k.Since(), k.HandOver().To)
	case key.retiredBy > 0:
		return fmt.Errorf("`signer` is a key that block %d retired, and the gate's key is now %s. %s", key.retiredBy, k.HandOver().To, SwitchRemedy)
	}
	return nil
}

// Admit reports why a key may not begin anything: it is not the current one, or that is being replaced.
func (k *Keys) Admit(signer *signing.Signer) error {
	if k.closed {
		return ErrHandingOver
	}
	return k.admit(signer)
}

// signerOf returns the key that made a signature, or nil. It starts with the one whose turn it was at a block.
func (k *Keys) signerOf(purpose string, data, signature []byte, block int64) *publicKey {
	first := max(slices.IndexFunc(k.all, func(key publicKey) bool { return key.signs(block) }), 0)
	for i := range k.all {
		key := &k.all[(first+i)%len(k.all)]
		if key.Verify(purpose, data, signature) == nil {
			return key
		}
	}
	return nil
}

func (key publicKey) signs(block int64) bool { return key.retiredBy == 0 || block < key.retiredBy }

// Verify checks a signature on something outside the ledger. Nothing in that proves when it was
// signed, so a retired key's gives a RetiredError. Any other fault is signing.ErrBadSignature.
func (k *Keys) Verify(purpose string, data, signature []byte) error {
	switch key := k.signerOf(purpose, data, signature, k.Since()); {
	case key == nil:
		return signing.ErrBadSignature
	case key.retiredBy > 0:
		return &RetiredError{Key: key.name, Block: key.retiredBy}
	}
	return nil
}

// HashOf is how a hand-over names a stored file that stays good.
func HashOf(file []byte) string { return fmt.Sprintf("%x", sha256.Sum256(file)) }
