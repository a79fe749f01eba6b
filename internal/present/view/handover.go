package view

import "github.com/wapgate/wapgate/internal/trust/ledger"

// KeyOf names the key that a block hands over.
func KeyOf(b *ledger.Block) string {
	switch {
	case b.HandsOver(ledger.GateKey):
		return "the gate's key"
	case b.HandsOver(ledger.MaskKey):
		return "the mask key"
	}
	return "a key"
}

// HandOverNotes say what a block's hand-over means, a sentence each.
func HandOverNotes(b *ledger.Block) []string {
	if b.HandOver == nil || b.HandOver.Gate == nil {
		return nil
	}
	consent := "The old key consented."
	if b.HandOver.Gate.Consent == nil {
		consent = "The old key was lost or not to be trusted, so a person allowed this in its place."
	}
	return []string{"A new key seals the ledger from this block on.", "The blocks before it stay valid, and whatever the old key signs later is refused.", consent}
}
