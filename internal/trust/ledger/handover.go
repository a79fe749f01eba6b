package ledger

import (
	"context"
	"iter"
	"time"

	"github.com/wapgate/wapgate/signing"
)

// The keys that can be handed over.
const (
	GateKey = "gate"
	MaskKey = "mask"
)

// HandOver records that one key took the place of another.
type HandOver struct {
	// Key is GateKey or MaskKey.
	Key string `json:"key"`
	// From and To name the old key and the new, and reveal neither.
	From   string `json:"from,omitempty"`
	To     string `json:"to"`
	Reason string `json:"reason,omitempty"`

	Gate *GateHandOver `json:"gate,omitempty"`
	Mask *MaskHandOver `json:"mask,omitempty"`
}

// MaskHandOver has the terms of a mask key's hand-over, if it has any.
type MaskHandOver struct {
	// GraceUntil is how long the old key's tokens may still join columns that hold no others.
	GraceUntil time.Time `json:"grace_until,omitzero"`
	// Adopted names tables whose tokens are all vouched to be under the key. From is then the same as To.
	Adopted []string `json:"adopted,omitempty"`
}

// GateHandOver has all that a reader with only the new key needs to check the blocks before it.
type GateHandOver struct {
	// Public is the new key, in PEM. It signs this block's checkpoint.
	Public string `json:"public"`
	// Retired lists every key that the gate has given up, oldest first.
	Retired []RetiredKey `json:"retired"`
	// Size and Root are the ledger as it was verified beforehand. Consent is given for that ledger alone.
	Size int64  `json:"size"`
	Root string `json:"root"`
	// Consent is the old key's signature. Without it, the block has a signature of the role security.
	Consent []byte `json:"consent,omitempty"`
	// Intents are the hashes of the intents that were not settled yet. They stay good.
	Intents []string `json:"intents,omitempty"`
	// Carried is the hash of the list of other signed files that stay good.
	Carried string `json:"carried,omitempty"`
}

// RetiredKey is a public key in PEM, and the first block that it may not sign.
type RetiredKey struct {
	Public string `json:"public"`
	Block  int64  `json:"block"`
}

// TermsOf returns what a person signs to allow a hand-over, while the ledger has that size and root.
func TermsOf(h *HandOver, size int64, root string) signing.Rotation {
	terms := signing.Rotation{Key: h.Key, From: h.From, To: h.To, Ledger: size, Root: root}
	if h.Mask != nil {
		terms.GraceUntil, terms.Adopted = h.Mask.GraceUntil, h.Mask.Adopted
	}
	return terms
}

// HandsOver reports whether a block records a hand-over of GateKey or of MaskKey.
func HandsOver(b *Block, key string) bool { return b.HandOver != nil && b.HandOver.Key == key }

// HandOvers yields the hand-overs of a key, newest first, and reads no other block but the newest.
func (l *Ledger) HandOvers(ctx context.Context, key string) iter.Seq2[*Block, error] {
	return l.walk(ctx, func(b *Block) bool { return HandsOver(b, key) }, func(b *Block) int64 { return b.Earlier.Keys[key] })
}
