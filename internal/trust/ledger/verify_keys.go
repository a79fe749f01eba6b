package ledger

import (
	"errors"
	"fmt"
	"slices"
)

// KeySpan is a run of blocks that one key signed. Key is its fingerprint.
type KeySpan struct {
	Key   string `json:"key"`
	First int64  `json:"first"`
	Last  int64  `json:"last"`
	// RetiredBy is the block that retired the key, if one has.
	RetiredBy int64 `json:"retired_by,omitempty"`
}

// followKeys checks a block against the hand-overs before it, and notes who signed it.
func (c *check) followKeys(e *entry) {
	number := e.block.Number
	if last := len(c.Spans) - 1; last >= 0 && c.Spans[last].Key == e.signer && c.Spans[last].Last == number-1 {
		c.Spans[last].Last = number
	} else {
		c.Spans = append(c.Spans, KeySpan{Key: e.signer, First: number, Last: number})
	}
	// Past a fault the chain is broken, and each further link would only repeat that.
	if len(c.Faults) > 0 {
		return
	}
	var err error
	if HandsOver(&e.block, GateKey) {
		err = c.handOver(e)
	} else if c.chain != nil {
		if holder := c.chain.HandOver().To; e.signer != holder {
			err = fmt.Errorf("it is signed by the key %s, but since block %d the gate's key is %s", e.signer, c.chain.Since(), holder)
		}
	}
	if err != nil {
		c.Faults = append(c.Faults, *faultOf(number, err))
	}
}

// handOver checks that a hand-over follows from the one before it, and adds it to the chain.
// If it lacks the old key's consent, the person's signature is for the caller to check.
func (c *check) handOver(e *entry) error {
	next, err := keysOf(&e.block)
	if err != nil {
		return err
	}
	h, number, before := e.block.HandOver, e.block.Number, c.chain
	from := next.named(h.From)
	switch {
	case e.signer != h.To:
		return errNotSelfSigned
	case before != nil && (h.From != before.HandOver().To || !slices.Equal(h.Gate.Retired, before.retiring(h.To, number))):
		return fmt.Errorf("its keys don't follow from those of block %d", before.Since())
	// Of keys that the config listed side by side, the one in use may retire the others.
	case from == nil || from.retiredBy != number && c.last.signer != h.From:
		return errors.New("the key that it hands over from was not the gate's")
	case h.Gate.Size >= number || before != nil && h.Gate.Size < before.Since() || c.Contradicts(h.Gate.Size, h.Gate.Root):
		return errors.New("its hand-over was allowed for another ledger")
	case h.Gate.Consent != nil && from.Verify(consentPurpose, h.consentText(), h.Gate.Consent) != nil:
		return errors.New("the old key's consent to its hand-over doesn't verify")
	case h.Gate.Consent == nil && !slices.ContainsFunc(e.block.Signatures, func(s Signature) bool { return s.Kind == "rotation" }):
		return errors.New("neither the old key nor a person allowed its hand-over")
	}
	next.handOver, c.chain = e, next
	for i, span := range c.Spans {
		if key := next.named(span.Key); key != nil {
			c.Spans[i].RetiredBy = key.retiredBy
		}
	}
	return nil
}
