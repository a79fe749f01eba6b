package trust

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/internal/trust/quorum"
	"github.com/wapgate/wapgate/signing"
)

// receiptPurpose keeps a receipt's signature from passing for any other by the gate's key.
const receiptPurpose = "receipt.v1"

// Receipt returns what a report shows, signed by the gate's key. Its reader keeps it, so
// nothing is stored, and any process that has the gate's public key can check it.
func (c Clerk) Receipt(ctx context.Context, r *report.Report) (string, error) {
	blocks, err := c.Ledger.Size(ctx)
	if err != nil {
		return "", err
	}
	seen, err := json.Marshal(quorum.SeenIn(r, blocks))
	if err != nil {
		return "", err
	}
	signer, err := c.Key.Signer(ctx)
	if err != nil {
		return "", err
	}
	signature, err := signer.Sign(receiptPurpose, seen)
	if err != nil {
		return "", err
	}
	return base64.RawURLEncoding.EncodeToString(seen) + "." + base64.RawURLEncoding.EncodeToString(signature), nil
}

// OpenReceipt returns what a receipt vouches for. If a digest is given, it must be that audit's.
func (c Clerk) OpenReceipt(ctx context.Context, receipt, digest string) (*quorum.Seen, error) {
	gate, err := c.Key.Keys(ctx)
	if err != nil && !errors.Is(err, ledger.ErrNoKey) {
		return nil, err
	}
	left, right, _ := strings.Cut(receipt, ".")
	body, bodyFault := base64.RawURLEncoding.DecodeString(left)
	signature, signatureFault := base64.RawURLEncoding.DecodeString(right)
	fault := signing.ErrBadSignature
	if bodyFault == nil && signatureFault == nil && gate != nil {
		fault = gate.Verify(receiptPurpose, body, signature)
	}
	if retired, ok := errors.AsType[*ledger.RetiredError](fault); ok {
		return nil, Refuse("the key that signed this receipt of an audit was retired by block %d; review the branch again", retired.Block)
	} else if fault != nil {
		return nil, Refuse("the gate's key did not sign this receipt of an audit; review the branch again")
	}
	seen := new(quorum.Seen)
	if err := json.Unmarshal(body, seen); err != nil {
		return nil, Refuse("the receipt is malformed: %v", err)
	}
	if digest != "" && digest != seen.Digest {
		return nil, Refuse("the receipt and the digest name different audits")
	}
	return seen, nil
}
