package view

import "github.com/wapgate/wapgate/internal/trust/ledger"

// HandOverDeed says what a block of that kind did, as it follows the name of whoever did it.
func HandOverDeed(b *ledger.Block) string {
	switch {
	case ledger.HandsOver(b, ledger.GateKey):
		return "replaced the gate's key"
	case !ledger.HandsOver(b, ledger.MaskKey):
		return "replaced a key"
	case b.HandOver.Mask != nil && len(b.HandOver.Mask.Adopted) > 0:
		return "vouched for the mask key of " + Series(b.HandOver.Mask.Adopted)
	}
	return "replaced the mask key"
}

// HandOverNotes say what a block's hand-over means, a sentence each.
func HandOverNotes(b *ledger.Block) []string {
	if ledger.HandsOver(b, ledger.MaskKey) {
		notes := []string{"The mask key makes the tokens that stand in for restricted values. This block changes no token."}
		if terms := b.HandOver.Mask; terms != nil && !terms.GraceUntil.IsZero() {
			notes = append(notes, "It lets loads go on under the old key until "+terms.GraceUntil.UTC().Format("2006-01-02 at 15:04 UTC")+".")
		}
		return notes
	}
	if b.HandOver == nil || b.HandOver.Gate == nil {
		return nil
	}
	consent := "The old key consented."
	if b.HandOver.Gate.Consent == nil {
		consent = "The old key was lost or not to be trusted, so a person allowed this in its place."
	}
	return []string{"A new key seals the ledger from this block on.", "The blocks before it stay valid, and whatever the old key signs later is refused.", consent}
}
