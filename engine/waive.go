package engine

import (
	"context"
	"strings"
	"time"

	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/internal/trust"
	"github.com/wapgate/wapgate/internal/trust/quorum"
	"github.com/wapgate/wapgate/signing"
)

// WaiveOptions name the finding to waive, why, and for how long. All are required.
type WaiveOptions struct {
	Finding string
	Reason  string
	For     time.Duration
}

// Waive clears one deny finding of the branch's present change. The signer must
// own the finding's table or hold the role oncall, and must not be an author.
// No finding of the abac gate can be waived. Approvals stay valid.
func (e *Engine) Waive(ctx context.Context, branch string, signer *signing.Signer, opts WaiveOptions) (*Signed, error) {
	reason := strings.TrimSpace(opts.Reason)
	if opts.Finding == "" || reason == "" || opts.For <= 0 {
		return nil, trust.Refuse("a waiver needs a finding, a reason and a time: pass %s, %s and %s", option.WaiveFinding, option.WaiveReason, option.WaiveFor)
	}
	a, err := e.auditBranch(ctx, branch, auditRequest{})
	if err != nil {
		return nil, err
	}
	r := a.report
	rules, err := a.signatures.Rules(ctx)
	if err != nil {
		return nil, err
	}
	if why := rules.MayWaive(r, opts.Finding, rules.Roster.Owner(signer.Public())); why != "" {
		return nil, trust.Refuse("%s", why)
	}
	audit, err := a.signatures.Subject(ctx)
	if err != nil {
		return nil, err
	}
	signed, err := e.clerk().Sign(ctx, signer, signing.Record{
		Created: rules.Now, Expires: rules.Now.Add(opts.For), Reason: reason,
		Waiver: &signing.Waiver{Audit: audit, Findings: e.withWrittenRules(quorum.WithID(quorum.Findings(r), opts.Finding))},
	})
	if err != nil {
		return nil, err
	}
	path, err := a.signatures.Add(ctx, signed)
	if err != nil {
		return nil, err
	}
	result := &Signed{ID: signed.ID, Signer: signed.Signer.Name(), Counts: true, Path: path, Report: r}
	if signed.Bundle.Expired(e.now()) {
		result.Counts, result.Why = false, "it has expired already"
	}
	return result, nil
}
