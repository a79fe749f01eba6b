package trust

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/wapgate/wapgate/internal/measure/mask/token"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/internal/trust/maskkey"
	"github.com/wapgate/wapgate/internal/trust/quorum"
	"github.com/wapgate/wapgate/signing"
)

// MaskRequest asks for a hand-over of the mask key. Its fields are the flags of `wapgate key rotate mask`.
type MaskRequest struct {
	// Key is the new key itself.
	Key []byte
	// Signer may be nil if nobody holds the role security.
	Signer *signing.Signer
	From   string
	Grace  time.Duration
	Adopt  []string
	Reason string
}

// MaskRotation is the result of RotateMask.
type MaskRotation struct {
	Block int64 `json:"block"`
	// Sealed is false if that block was there already.
	Sealed bool `json:"sealed"`
	// From is empty if no writer had stated the old key.
	From       string    `json:"from"`
	To         string    `json:"to"`
	GraceUntil time.Time `json:"grace_until,omitzero"`
	Adopted    []string  `json:"adopted,omitempty"`
	// Rewrite names the columns that hold tokens under a retired key. Those of
	// side tables, which have no source to be loaded from, are in SetAside.
	Rewrite  []string `json:"rewrite"`
	SetAside []string `json:"set_aside,omitempty"`
}

// RotateMask seals that a mask key takes the place of the lake's, or that some tables hold tokens under it alone.
func (c Clerk) RotateMask(ctx context.Context, masks maskkey.Restrictions, req MaskRequest) (*MaskRotation, error) {
	keys, err := maskkey.Read(ctx, c.Ledger, c.Now())
	if err != nil {
		return nil, err
	}
	columns, err := keys.OnMain(ctx, c.Lake, masks)
	if err != nil {
		return nil, err
	}
	id, err := token.KeyID(req.Key)
	if err != nil {
		return nil, err
	}
	block := keys.RotationTo(id)
	sealing := block == nil || len(req.Adopt) > 0 || req.Grace > 0 || req.From != "" && req.From != block.HandOver.From
	if sealing {
		handOver := &ledger.HandOver{Key: ledger.MaskKey, To: id, Reason: strings.TrimSpace(req.Reason)}
		if len(req.Adopt) > 0 {
			err = planAdoption(handOver, req, keys, columns)
		} else {
			err = c.planRotation(handOver, req, keys, columns)
		}
		if err != nil {
			return nil, err
		}
		if block, err = c.sealMaskHandOver(ctx, handOver, req.Signer); err != nil {
			return nil, err
		}
		if keys, err = maskkey.Read(ctx, c.Ledger, c.Now()); err != nil {
			return nil, err
		}
		if columns, err = keys.OnMain(ctx, c.Lake, masks); err != nil {
			return nil, err
		}
	}
	result := &MaskRotation{
		Block: block.Number, Sealed: sealing, From: block.HandOver.From, To: id,
		GraceUntil: maskkey.GraceOf(block), Rewrite: []string{},
	}
	for _, column := range columns {
		switch {
		case !slices.ContainsFunc(column.Keys, keys.IsRetired):
		case c.Config.IsSideTable(column.Table):
			result.SetAside = append(result.SetAside, column.Name())
		default:
			result.Rewrite = append(result.Rewrite, column.Name())
		}
	}
	if block.HandOver.Mask != nil {
		result.Adopted = block.HandOver.Mask.Adopted
	}
	return result, nil
}

func planAdoption(h *ledger.HandOver, req MaskRequest, keys *maskkey.History, columns []maskkey.Column) error {
	if req.From != "" || req.Grace > 0 {
		return Refuse("--adopt replaces no key, so it can't go with --from or --grace")
	}
	if b := keys.Retirement(h.To); b != nil {
		return Refuse("%s is the key %s, which block %d retired", token.KeyVariable, h.To, b.Number)
	}
	for _, name := range req.Adopt {
		if !slices.ContainsFunc(columns, func(c maskkey.Column) bool { return c.Table == name }) {
			return Refuse("%s is not a governed table with a column of tokens", name)
		}
	}
	h.From, h.Mask = h.To, &ledger.MaskHandOver{Adopted: slices.Compact(slices.Sorted(slices.Values(req.Adopt)))}
	return nil
}

func (c Clerk) planRotation(h *ledger.HandOver, req MaskRequest, keys *maskkey.History, columns []maskkey.Column) error {
	inForce, earlier := keys.InForce(columns), keys.RotationTo(h.To)
	others := slices.DeleteFunc(slices.Clone(inForce), func(key string) bool { return key == h.To })
	switch {
	case token.Padded(req.Key) && earlier == nil:
		return Refuse("%s. Trim it", maskkey.Padding)
	case req.From != "" && !token.IsKeyID(req.From):
		return Refuse("--from takes the old key's id, as `wapgate key mask-id` prints it, and never the key")
	case req.From == h.To || req.From == "" && earlier == nil && len(inForce) > 0 && len(others) == 0:
		return Refuse("%s is the key that this lake has now, %s; set it to the new one", token.KeyVariable, h.To)
	case req.From != "" && len(others) > 0 && !slices.Contains(others, req.From) && !keys.IsRetired(req.From):
		return Refuse("no column holds tokens under %s; this lake has %s", req.From, strings.Join(others, " and "))
	case req.From != "":
		h.From = req.From
	case earlier != nil:
		h.From = earlier.HandOver.From // Only the time of grace changes.
	case len(others) > 1:
		return Refuse("this lake has several mask keys, %s; name the one to retire with --from", strings.Join(others, " and "))
	case len(others) == 1:
		h.From = others[0]
	}
	if req.Grace == 0 {
		return nil
	}
	if h.From == "" {
		return Refuse("no writer has stated the old key, so --grace needs its id in --from; `wapgate key mask-id` prints it")
	}
	h.Mask = &ledger.MaskHandOver{GraceUntil: c.Now().Add(req.Grace).UTC().Truncate(time.Second)}
	return nil
}

// sealMaskHandOver needs a signature of security, if anybody holds that role.
func (c Clerk) sealMaskHandOver(ctx context.Context, h *ledger.HandOver, signer *signing.Signer) (*ledger.Block, error) {
	roster, err := c.Roster(ctx)
	if err != nil {
		return nil, err
	}
	if roster.AnyHolds(quorum.Security) {
		if signer == nil {
			return nil, Refuse("the mask key's hand-over needs a signature of the role security: pass --key")
		}
		if err := c.requireSecurity(ctx, signer, "hands the mask key over"); err != nil {
			return nil, err
		}
	}
	block := ledger.Block{Kind: ledger.KeyChange, HandOver: h}
	if signer != nil {
		size, root, err := c.Ledger.Tree(ctx)
		if err != nil {
			return nil, err
		}
		if block.Signatures, err = c.signHandOver(ctx, signer, h, size, root); err != nil {
			return nil, err
		}
	}
	return c.sealNow(ctx, block)
}
