package engine

import (
	"context"
	"strings"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/reader"
	"github.com/wapgate/wapgate/internal/policy"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/internal/trust"
	"github.com/wapgate/wapgate/signing"
)

// Lease is a grant of access to restricted columns. It opens those with its Tag, in its
// Table and Column (all, if empty), To one person until it Expires. It has an ID and a
// Reason, and GrantedBy names its signer. State is active, expired, revoked or
// unauthorized; Why explains the last.
type Lease = trust.Lease

// Leases returns the leases on record, valid or not, the first to expire first.
// Those that expired over 30 days ago are left out.
func (e *Engine) Leases(ctx context.Context) ([]Lease, error) {
	return e.clerk().Leases(ctx)
}

// RevokeLease ends a lease at once. The signer must hold the role security, or be the lease's holder.
func (e *Engine) RevokeLease(ctx context.Context, signer *signing.Signer, id, reason string) (*Lease, error) {
	return e.clerk().RevokeLease(ctx, signer, id, reason)
}

// LeaseOptions say what a lease opens. To, Tag and For are required.
type LeaseOptions struct {
	To, Tag       string
	Table, Column string
	Reason        string
	For           time.Duration
}

// GrantLease signs and stores a lease. The signer must hold the role security.
func (e *Engine) GrantLease(ctx context.Context, signer *signing.Signer, opts LeaseOptions) (*Lease, error) {
	terms := signing.Lease{To: opts.To, Tag: opts.Tag, Table: opts.Table, Column: opts.Column}
	return e.clerk().GrantLease(ctx, signer, terms, opts.Reason, opts.For)
}

// unmaskSamples draws the report's sample rows again, with the actor's leases.
// The gates have seen only the masked ones.
func (e *Engine) unmaskSamples(ctx context.Context, gates *policy.Set, r *reader.Reader, a *audit) error {
	leases, tables := reader.Unmask(r.ColumnsRead(), e.actor, a.input.Leases)
	if len(leases) == 0 {
		return option.Errorf("%s: you hold no active lease on these tables' restricted columns; say who you are with %s, or ask `security` for `wapgate lease grant`", option.Unmask, option.Actor)
	}
	if err := e.clerk().RecordAccess(ctx, "eval", leases, tables); err != nil {
		return err
	}
	shown := &facts.Input{Now: a.input.Now}
	kpis, err := e.gather(ctx, gates, r, &audit{change: a.change, input: shown}, auditRequest{})
	if err != nil {
		return err
	}
	a.report.KPIs = kpis
	samples := shown.Samples()
	for _, gate := range a.report.Gates {
		for i, f := range gate.Findings {
			for _, s := range samples {
				if f.Sample != nil && s.Gate == gate.Name && s.Rule == f.Rule && s.Subject == f.Subject {
					gate.Findings[i].Sample = s.Sample
				}
			}
		}
	}
	tellLossesApart(a.report, shown)
	a.report.Notes = append(a.report.Notes, "Sample rows are unmasked under the lease "+strings.Join(leases, ", ")+".")
	return nil
}

// useLeases unmasks those of the columns that the actor holds leases for, and records it.
func (e *Engine) useLeases(ctx context.Context, action string, reads map[*measure.Table][]iceberg.NestedField) ([]string, error) {
	if e.actor == "" {
		return nil, nil
	}
	leases, err := e.clerk().LeaseFacts(ctx)
	if err != nil {
		return nil, err
	}
	ids, tables := reader.Unmask(reads, e.actor, leases)
	return ids, e.clerk().RecordAccess(ctx, action, ids, tables)
}
