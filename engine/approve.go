package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/internal/trust"
	"github.com/wapgate/wapgate/internal/trust/quorum"
	"github.com/wapgate/wapgate/signing"
)

// defaultApprovalLife is how long an approval lasts unless it says otherwise: over a weekend.
const defaultApprovalLife = 72 * time.Hour

var (
	// ErrAuditChanged reports that the audit is no longer the one that the signer saw,
	// or that PublishOptions.Digest demands.
	ErrAuditChanged = errors.New("the audit has changed")
	// ErrRefused is wrapped by the error for a signature that was not stored: its
	// signer has no such right, it doesn't verify, or the request makes no sense.
	ErrRefused = trust.ErrRefused
)

// ApproveOptions say what an approval states.
type ApproveOptions struct {
	// Reject makes it a rejection, which needs a Reason and doesn't expire.
	Reject bool
	Reason string
	// AllowRebase keeps it valid on a newer main, while no finding is new or has
	// grown by more than Tolerance ("10%" if empty) of itself.
	AllowRebase bool
	Tolerance   string
	// Expires is its life; 72 hours if zero.
	Expires time.Duration
	// Digest, if set, is the audit that the signer saw. Any other gives ErrAuditChanged.
	Digest string
	// Receipt, if set, is what Engine.Receipt gave for the audit that the signer saw. That audit is
	// signed, and not today's. ErrAuditChanged is then only for a signature that would not hold today.
	Receipt string
	// Confirm, if set, is shown the audit before anything is signed, and may stop it with an error.
	Confirm func(*Report) error
}

// Signed is a stored approval, rejection or waiver.
type Signed struct {
	ID     string `json:"id"`
	Signer string `json:"signer"`
	// Counts reports whether it has any effect on the audit; if not, Why says why.
	Counts bool   `json:"counts"`
	Why    string `json:"why,omitempty"`
	// Repeats reports an approval that doesn't count only because its signer's earlier one does.
	Repeats bool `json:"repeats,omitempty"`
	// Path is where its Sigstore bundle lies.
	Path string `json:"path"`
	// Report is the audit with this signature counted.
	Report *Report `json:"-"`
}

// Approve audits a branch, signs the audit and stores the signature. One that
// doesn't count is stored too, so that the report can say why.
func (e *Engine) Approve(ctx context.Context, branch string, signer *signing.Signer, opts ApproveOptions) (*Signed, error) {
	record, a, err := e.draftApproval(ctx, branch, opts)
	if err != nil {
		return nil, err
	}
	signed, err := e.clerk().Sign(ctx, signer, record)
	if err != nil {
		return nil, err
	}
	return a.storeApproval(ctx, signed)
}

// PrepareApproval audits a branch and returns the statement that would approve it,
// for a key that wapgate doesn't hold. It stores nothing.
func (e *Engine) PrepareApproval(ctx context.Context, branch string, opts ApproveOptions) (signing.Statement, *Report, error) {
	record, a, err := e.draftApproval(ctx, branch, opts)
	if a == nil {
		return nil, nil, err
	} else if err != nil {
		return nil, a.report, err
	}
	statement, err := signing.NewStatement(record)
	return statement, a.report, err
}

// SubmitSignature stores a person's signature over a prepared statement's
// Message. It refuses one that isn't valid for the branch as it is now.
func (e *Engine) SubmitSignature(ctx context.Context, branch string, statement signing.Statement, signature []byte) (*Signed, error) {
	roster, err := e.state.Roster(ctx)
	if err != nil {
		return nil, err
	}
	bundle, err := roster.Bundle(statement, signature)
	if err != nil {
		return nil, trust.Refuse("%v", err)
	}
	return e.SubmitBundle(ctx, branch, bundle.JSON())
}

// SubmitBundle is SubmitSignature for the Sigstore bundle that cosign made of a
// prepared statement, with a key or keyless.
func (e *Engine) SubmitBundle(ctx context.Context, branch string, data []byte) (*Signed, error) {
	bundle, err := signing.ParseBundle(data)
	if err != nil {
		return nil, trust.Refuse("%v", err)
	}
	if bundle.Approval == nil {
		return nil, trust.Refuse("the bundle holds no approval")
	}
	roster, err := e.state.Roster(ctx)
	if err != nil {
		return nil, err
	}
	signed := roster.Identify(bundle)
	if signed.Problem != nil {
		return nil, trust.Refuse("%v", signed.Problem)
	}
	a, err := e.auditBranch(ctx, branch, auditRequest{})
	if err != nil {
		return nil, err
	}
	rules, err := a.signatures.Rules(ctx, signed)
	if err != nil {
		return nil, err
	}
	if why, outdated := rules.Refusal(a.report, signed); outdated {
		return nil, fmt.Errorf("%w, so the approval doesn't count (%w)", ErrAuditChanged, quorum.AsError(why))
	} else if why != "" {
		return nil, trust.Refuse("%s", why)
	}
	return a.storeApproval(ctx, signed)
}

func (e *Engine) draftApproval(ctx context.Context, branch string, opts ApproveOptions) (signing.Record, *audit, error) {
	approval, err := opts.terms()
	if err != nil {
		return signing.Record{}, nil, err
	}
	seen, err := e.openReceipt(ctx, opts.Receipt, opts.Digest)
	if err != nil {
		return signing.Record{}, nil, err
	}
	a, err := e.auditBranch(ctx, branch, auditRequest{})
	if err != nil {
		return signing.Record{}, nil, err
	}
	r := a.report
	if err := opts.admit(r, seen, approval.Tolerance); err != nil {
		return signing.Record{}, a, err
	}
	// Taken before the signer deliberates, so that a publish in the meantime spends the approval.
	if approval.Audit, err = a.signatures.Subject(ctx); err != nil {
		return signing.Record{}, nil, err
	}
	if opts.Confirm != nil {
		if err := opts.Confirm(r); err != nil {
			return signing.Record{}, nil, err
		}
	}
	if seen == nil {
		seen = new(quorum.SeenIn(r, approval.Ledger))
	}
	approval.Digest, approval.Ledger, approval.Findings = seen.Digest, seen.Ledger, e.withWrittenRules(seen.Findings)
	record := signing.Record{Created: e.now(), Reason: strings.TrimSpace(opts.Reason), Approval: approval}
	if !opts.Reject {
		record.Expires = record.Created.Add(cmp.Or(opts.Expires, defaultApprovalLife))
		approval.Overrides = seen.Rejections
	}
	return record, a, nil
}

// admit refuses to sign if today's audit has left behind the one that the signer saw.
func (opts ApproveOptions) admit(r *Report, seen *quorum.Seen, tolerance string) error {
	var err error
	switch {
	case seen != nil && opts.Reject:
		err = seen.SameChange(r)
	case seen != nil:
		err = seen.Covers(r, tolerance)
	case opts.Digest != "" && opts.Digest != r.Digest:
		err = fmt.Errorf("its digest is now %s", r.Digest)
	}
	if err != nil {
		return fmt.Errorf("%w: %w; review it again", ErrAuditChanged, err)
	}
	return nil
}

// terms checks the options, and returns the part of an approval that they settle.
func (opts ApproveOptions) terms() (*signing.Approval, error) {
	approval := &signing.Approval{Reject: opts.Reject}
	switch {
	case opts.Reject && strings.TrimSpace(opts.Reason) == "":
		return nil, trust.Refuse("a rejection needs a reason: pass %s", option.ApproveReason)
	case opts.Expires < 0:
		return nil, trust.Refuse("an approval can't expire in the past")
	case opts.Tolerance != "" && !opts.AllowRebase:
		return nil, trust.Refuse("a tolerance applies only with %s", option.AllowRebase)
	case opts.AllowRebase && !opts.Reject:
		var tolerance config.Percent
		if err := tolerance.UnmarshalText([]byte(cmp.Or(opts.Tolerance, quorum.DefaultTolerance+"%"))); err != nil {
			return nil, trust.Refuse("tolerance: %v", err)
		}
		approval.AllowRebase, approval.Tolerance = true, string(tolerance)
	}
	return approval, nil
}

func (a *audit) storeApproval(ctx context.Context, signed *quorum.Signed) (*Signed, error) {
	r := a.report
	path, err := a.signatures.Add(ctx, signed)
	if err != nil {
		return nil, err
	}
	for _, listed := range r.Approvals {
		if listed.ID == signed.ID {
			return &Signed{ID: listed.ID, Signer: listed.Signer, Counts: listed.Counts, Why: listed.Why, Repeats: quorum.Repeats(listed), Path: path, Report: r}, nil
		}
	}
	return nil, fmt.Errorf("approval %s was written to %s, but the state doesn't list it", signed.ID, path)
}

func (e forDoors) Choices(ctx context.Context, r *Report) (map[string]quorum.Choice, error) {
	roster, err := e.state.Roster(ctx)
	if err != nil {
		return nil, err
	}
	return roster.Choices(r), nil
}
