package trust

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/internal/trust/quorum"
	"github.com/wapgate/wapgate/signing"
)

// signatureCheck goes through the signatures of a ledger's sound blocks, oldest first.
type signatureCheck struct {
	roster *quorum.Roster
	proof  *ledger.Proof
	// spent has the block that each signature of a hand-over allowed, by the signature's id.
	spent map[string]int64
}

func (c Clerk) verifySignatures(ctx context.Context, proof *ledger.Proof, result *Verification) error {
	if !slices.ContainsFunc(proof.Blocks, func(b *ledger.Block) bool { return len(b.Signatures) > 0 }) {
		return nil // People's keys may be in a KMS, which need not be asked.
	}
	roster, err := c.Roster(ctx)
	if err != nil {
		return err
	}
	check := signatureCheck{roster: roster, proof: proof, spent: map[string]int64{}}
	for _, block := range proof.Blocks {
		for _, signature := range block.Signatures {
			note, err := check.checkSignature(block, signature)
			if err != nil {
				message := fmt.Sprintf("block %d: %s's %s %s: %v", block.Number, signature.Signer, signature.Kind, signature.ID, err)
				result.Faults = append(result.Faults, Fault{Kind: "signature", Block: block.Number, Message: message})
				continue
			}
			result.Signatures++
			if note != "" && !slices.Contains(result.Notes, note) {
				result.Notes = append(result.Notes, note)
			}
		}
	}
	return nil
}

// checkSignature checks a sealed signature against today's config. People leave
// and keys change, so failing that it takes the block's word for whose key it was, and says so.
func (c signatureCheck) checkSignature(block *ledger.Block, signature ledger.Signature) (note string, err error) {
	bundle, err := signing.ParseBundle(signature.Bundle)
	if err != nil {
		return "", err
	}
	if audit := bundle.Audit(); audit != nil && (audit.ChangeDigest != block.ChangeDigest && !signature.Carried || audit.Branch != block.Branch) {
		return "", errors.New("it was signed for another change")
	}
	signer := c.roster.Identify(bundle).Signer
	if block.HandOver != nil || bundle.Rotation != nil {
		if note, err = c.checkRotation(signer, block, bundle); err != nil {
			return "", err
		}
	}
	if signer.Is(signature.Signer) {
		return note, nil
	}
	if err := c.roster.VerifyFormer(bundle, []byte(signature.Key), signature.Identity, signature.Issuer); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s signed with a key or identity that the config no longer gives that name", signature.Signer), nil
}

// checkRotation checks that a person signed the very hand-over that a block seals. Roles change, so the lack of one is only noted.
func (c signatureCheck) checkRotation(signer quorum.Signer, block *ledger.Block, bundle *signing.Bundle) (note string, _ error) {
	h, signed := block.HandOver, bundle.Rotation
	if h == nil || signed == nil {
		return "", errOtherHandOver
	}
	size, root := signed.Ledger, signed.Root
	if h.Gate != nil {
		size, root = h.Gate.Size, h.Gate.Root
	}
	switch {
	case bundle.Reason != h.Reason || !reflect.DeepEqual(*signed, ledger.TermsOf(h, size, root)):
		return "", errOtherHandOver
	case size >= block.Number || c.proof.Contradicts(size, root):
		return "", errors.New("it was signed for another ledger")
	case c.spent[bundle.ID()] > 0:
		return "", fmt.Errorf("it was spent by block %d", c.spent[bundle.ID()])
	}
	c.spent[bundle.ID()] = block.Number
	if signer.Holding(quorum.Security) == "" && (h.Key == ledger.GateKey || c.roster.AnyHolds(quorum.Security)) {
		return fmt.Sprintf("block %d is a hand-over on the word of someone who doesn't hold the role %s in this config", block.Number, quorum.Security), nil
	}
	return "", nil
}

var errOtherHandOver = errors.New("it was signed for another hand-over")
