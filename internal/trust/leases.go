package trust

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/catalog"

	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/internal/trust/quorum"
	"github.com/wapgate/wapgate/signing"
)

// The states of a lease. Only an active one opens anything.
const (
	leaseActive       = "active"
	leaseExpired      = "expired"
	leaseRevoked      = "revoked"
	leaseUnauthorized = "unauthorized"
)

const revocationsFolder = "leases/revoked/"

// Lease is a grant of access to restricted columns. An empty Table or Column means all.
type Lease struct {
	ID        string    `json:"id"`
	To        string    `json:"to"`
	Tag       string    `json:"tag"`
	Table     string    `json:"table,omitempty"`
	Column    string    `json:"column,omitempty"`
	Reason    string    `json:"reason,omitempty"`
	GrantedBy string    `json:"granted_by"`
	Expires   time.Time `json:"expires"`
	// State is active, expired, revoked or unauthorized; Why explains the last.
	State string `json:"state"`
	Why   string `json:"why,omitempty"`
}

// Leases returns the leases on record, valid or not, the first to expire first.
// Those that expired over 30 days ago are left out.
func (c Clerk) Leases(ctx context.Context) ([]Lease, error) {
	records, err := c.read(ctx, leasesFolder)
	if err != nil || len(records) == 0 {
		return []Lease{}, err
	}
	// A revocation counts by being there. Verifying it would revive the lease
	// when the revoker leaves the config.
	revoked, err := c.Store.List(ctx, revocationsFolder)
	if err != nil {
		return nil, err
	}
	leases := []Lease{}
	for _, s := range records {
		if s.Bundle.Lease == nil || slices.ContainsFunc(leases, func(l Lease) bool { return l.ID == s.ID }) {
			continue
		}
		lease := leaseOf(s)
		switch {
		case s.Problem != nil:
			lease.State, lease.Why = leaseUnauthorized, s.Problem.Error()
		case s.Signer.Holding(quorum.Security) == "":
			lease.State, lease.Why = leaseUnauthorized, s.Signer.Name()+" doesn't hold the role security"
		case slices.Contains(revoked, revocationKey(s.ID)):
			lease.State = leaseRevoked
		case s.Bundle.Expired(c.Now()):
			lease.State = leaseExpired
		default:
			if here, err := c.isThisLake(ctx, s.Bundle.Lease.Lake); err != nil {
				return nil, err
			} else if !here {
				lease.State, lease.Why = leaseUnauthorized, "it was granted for another lake, or its tables were recreated"
			}
		}
		leases = append(leases, lease)
	}
	slices.SortStableFunc(leases, func(a, b Lease) int { return a.Expires.Compare(b.Expires) })
	return leases, nil
}

// revocationKey doesn't end in .json, so that reading the leases passes over it.
func revocationKey(lease string) string { return revocationsFolder + lease + ".sigstore" }

func leaseOf(s *quorum.Signed) Lease {
	terms := s.Bundle.Lease
	return Lease{
		ID: s.ID, To: terms.To, Tag: terms.Tag, Table: terms.Table, Column: terms.Column,
		Reason: s.Bundle.Reason, GrantedBy: s.Signer.Name(), Expires: s.Bundle.Expires, State: leaseActive,
	}
}

func (c Clerk) isThisLake(ctx context.Context, uuids map[string]string) (bool, error) {
	for name, uuid := range uuids {
		metadata, err := c.Lake.Metadata(ctx, name)
		if err != nil {
			return false, err
		}
		if metadata != nil && metadata.TableUUID().String() == uuid {
			return true, nil
		}
	}
	return len(uuids) == 0, nil
}

// LeaseFacts returns the leases as the gates see them.
func (c Clerk) LeaseFacts(ctx context.Context) ([]facts.Lease, error) {
	all, err := c.Leases(ctx)
	leases := make([]facts.Lease, len(all))
	for i, l := range all {
		leases[i] = facts.Lease{ID: l.ID, To: l.To, Tag: l.Tag, Table: l.Table, Column: l.Column, Expires: l.Expires.UTC().Format(time.RFC3339), State: l.State}
	}
	return leases, err
}

// GrantLease signs and stores a lease. The signer must hold the role security.
func (c Clerk) GrantLease(ctx context.Context, signer *signing.Signer, terms signing.Lease, reason string, life time.Duration) (*Lease, error) {
	terms.To, terms.Tag = strings.TrimSpace(terms.To), strings.ToLower(strings.Trim(terms.Tag, "[] "))
	if terms.To == "" || terms.Tag == "" || life <= 0 {
		return nil, Refuse("a lease needs a holder, a tag and a time: pass %s, %s and %s", option.LeaseTo, option.LeaseTag, option.LeaseFor)
	}
	if _, governed := c.Config.Table(terms.Table); terms.Table != "" && (!governed || strings.HasSuffix(terms.Table, "*")) {
		return nil, Refuse("%s is not a governed table; the config has %s", terms.Table, strings.Join(c.Config.Governed(), ", "))
	}
	err := c.requireSecurity(ctx, signer, "grants leases")
	if err != nil {
		return nil, err
	}
	if terms.Lake, err = c.lakeUUIDs(ctx); err != nil {
		return nil, err
	}
	now := c.Now()
	signed, err := c.Sign(ctx, signer, signing.Record{Created: now, Expires: now.Add(life), Reason: strings.TrimSpace(reason), Lease: &terms})
	if err != nil {
		return nil, err
	}
	if _, err := c.put(ctx, leasesFolder, signed); err != nil {
		return nil, err
	}
	return new(leaseOf(signed)), nil
}

// lakeUUIDs returns the UUIDs of a few governed tables, which tell this lake from any other.
func (c Clerk) lakeUUIDs(ctx context.Context) (map[string]string, error) {
	names, err := c.Lake.Names(ctx)
	if err != nil && !errors.Is(err, catalog.ErrNoSuchNamespace) {
		return nil, err
	}
	uuids := map[string]string{}
	for _, name := range names {
		metadata, err := c.Lake.Metadata(ctx, name)
		if err != nil {
			return nil, err
		}
		if metadata != nil {
			uuids[name] = metadata.TableUUID().String()
		}
		if len(uuids) == 4 {
			break
		}
	}
	return uuids, nil
}

// RevokeLease ends a lease at once. The signer must hold the role security, or be the lease's holder.
func (c Clerk) RevokeLease(ctx context.Context, signer *signing.Signer, id, reason string) (*Lease, error) {
	leases, err := c.Leases(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(leases, func(l Lease) bool { return l.ID == id })
	if i < 0 {
		return nil, Refuse("there is no lease %s; `wapgate lease list` shows them", id)
	}
	lease := &leases[i]
	signed, err := c.Sign(ctx, signer, signing.Record{Created: c.Now(), Reason: strings.TrimSpace(reason), Revocation: &signing.Revocation{Lease: id}})
	switch {
	case err != nil:
		return nil, err
	case signed.Problem != nil:
		return nil, Refuse("%v", signed.Problem)
	case signed.Signer.Holding(quorum.Security) == "" && !signed.Signer.Is(lease.To):
		return nil, Refuse("%s neither holds the role security nor this lease", signed.Signer.Name())
	}
	if err := c.Store.Put(ctx, revocationKey(id), signed.Bundle.JSON()); err != nil {
		return nil, fmt.Errorf("revoke lease %s: %w", id, err)
	}
	lease.State, lease.Why = leaseRevoked, ""
	return lease, nil
}
