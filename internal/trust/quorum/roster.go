// Package quorum decides what signatures are worth: who made them, and which
// findings of a report they answer. It reads no state and no clock.
package quorum

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sigstore/sigstore-go/pkg/verify"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/support/address"
	"github.com/wapgate/wapgate/signing"
)

// The roles that wapgate itself gives a meaning.
const (
	Security = "security"
	OnCall   = "oncall"
)

var (
	// ErrForeign reports a signature by nobody in the config.
	ErrForeign = errors.New("signed by an unknown key: nobody under `people` has it")
	// ErrAltered reports a record that isn't what its key signed.
	ErrAltered = errors.New("altered after it was signed")
)

// Person is one entry of the config's `people`.
type Person struct {
	Name  string
	Roles []string
	// Key is nil for a person who has an Identity and Issuer, or who can't sign.
	Key              *signing.Verifier
	Identity, Issuer string
	// party is the same for all names that are joined by shared keys.
	party string
}

func (p *Person) sharesKey(q *Person) bool {
	if p.Key != nil && q.Key != nil {
		return p.Key.Shares(q.Key)
	}
	return p.Identity != "" && address.Same(p.Identity, q.Identity) && p.Issuer == q.Issuer
}

// Signer is the holder of one key, under each name that the config gives it.
type Signer []*Person

// Name returns the signer's first name in the config, or "unknown".
func (s Signer) Name() string {
	if len(s) == 0 {
		return "unknown"
	}
	return s[0].Name
}

// Holding returns the name under which the signer holds a role, or "".
func (s Signer) Holding(role string) string {
	for _, p := range s {
		if slices.Contains(p.Roles, role) {
			return p.Name
		}
	}
	return ""
}

// Is reports whether one of the signer's names is this one.
func (s Signer) Is(name string) bool {
	return slices.ContainsFunc(s, func(p *Person) bool { return strings.EqualFold(p.Name, name) })
}

// Roster is the people who can sign.
type Roster struct {
	people    []*Person
	authority *verify.Verifier
	// logins gives the identity under which a name logs in to the server.
	logins map[string]string
	// owner returns the role that owns a table, or "".
	owner func(table string) string
}

// NewRoster loads the config's public keys and trusted root.
func NewRoster(ctx context.Context, cfg *config.Config) (*Roster, error) {
	r := &Roster{owner: func(name string) string {
		table, _ := cfg.Table(name)
		return table.Owner
	}}
	if cfg.Server.OIDC != nil {
		r.logins = cfg.Server.OIDC.Names
	}
	var err error
	for _, name := range slices.Sorted(maps.Keys(cfg.People)) {
		entry := cfg.People[name]
		p := &Person{Name: name, Roles: entry.Roles, Identity: entry.Identity, Issuer: entry.Issuer, party: name}
		switch {
		case entry.PublicKey != nil:
			p.Key, err = signing.ParseVerifier(entry.PublicKey)
		case entry.Key != "":
			p.Key, err = signing.LoadVerifier(ctx, entry.Key)
		case entry.Identity != "" && cfg.TrustedRoot == "":
			err = errors.New("an identity needs `trusted_root`, the Sigstore trusted root's file")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: people.%s: %w", entry.Place, name, err)
		}
		r.add(p)
	}
	if cfg.TrustedRoot != "" {
		r.authority, err = loadAuthority(cfg.TrustedRoot)
	}
	return r, err
}

func (r *Roster) add(p *Person) {
	joined := map[string]bool{}
	for _, q := range r.people {
		joined[q.party] = joined[q.party] || p.sharesKey(q)
	}
	for _, q := range r.people {
		if joined[q.party] {
			q.party = p.party
		}
	}
	r.people = append(r.people, p)
}

// aliases maps each name that shares a key to the one that stands for them all. It is nil if none does.
func (r *Roster) aliases() (parties map[string]string) {
	for _, p := range r.people {
		if p.party == p.Name {
			continue
		}
		if parties == nil {
			parties = map[string]string{}
		}
		parties[p.Name] = p.party
	}
	return parties
}

func (r *Roster) where(match func(*Person) bool) []*Person {
	return slices.DeleteFunc(slices.Clone(r.people), func(p *Person) bool { return !match(p) })
}

// Owner returns whose key this is; nobody, if the config doesn't have it.
func (r *Roster) Owner(key *signing.Verifier) Signer {
	return r.where(func(p *Person) bool { return p.Key != nil && p.Key.Shares(key) })
}

// AnyHolds reports whether anybody holds a role.
func (r *Roster) AnyHolds(role string) bool { return Signer(r.people).Holding(role) != "" }

// Bundle wraps a bare signature over a statement, finding its key among the people's.
func (r *Roster) Bundle(statement signing.Statement, signature []byte) (*signing.Bundle, error) {
	for _, p := range r.people {
		if p.Key == nil {
			continue
		}
		if bundle, err := p.Key.Bundle(statement, signature); !errors.Is(err, signing.ErrBadSignature) {
			return bundle, err
		}
	}
	return nil, fmt.Errorf("%w, or the statement was altered", ErrForeign)
}

// Signed is a record, and what is known of its signer.
type Signed struct {
	// ID is the record's id. Two people who sign one approval get two ids.
	ID     string
	Bundle *signing.Bundle
	// Signer is empty if the signature proves nothing; Problem then says why.
	Signer  Signer
	Problem error
	// SpentBy is the block that has since published the signed change, or 0.
	SpentBy int64
}

// Rejects reports whether the record says that it is a rejection.
func (s *Signed) Rejects() bool { return s.Bundle.Approval != nil && s.Bundle.Approval.Reject }

// Suspect reports that the record may not say what was signed. One by a stranger is not suspect.
func (s *Signed) Suspect() bool {
	return errors.Is(s.Problem, ErrAltered) || errors.Is(s.Problem, errUnvouched)
}

// Identify verifies a bundle against everybody's keys.
func (r *Roster) Identify(bundle *signing.Bundle) *Signed {
	s := &Signed{ID: bundle.ID(), Bundle: bundle}
	by := bundle.Hint()
	if s.Signer, s.Problem = r.signerOf(bundle); s.Problem == nil {
		// Not the hint, which anyone can edit.
		by = s.Signer[0].Issuer + " " + s.Signer[0].Identity
		if key := s.Signer[0].Key; key != nil {
			versions := key.Fingerprints()
			by = versions[len(versions)-1] // The oldest, so that a rotation changes no id.
		}
	}
	if bundle.Approval != nil {
		sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s", bundle.Statement(), by))
		s.ID = hex.EncodeToString(sum[:8])
	}
	return s
}

func (r *Roster) signerOf(bundle *signing.Bundle) (Signer, error) {
	if bundle.Keyless() {
		identity, issuer, err := r.verifyKeyless(bundle)
		if err != nil {
			return nil, err
		}
		signer := r.where(func(p *Person) bool { return address.Same(p.Identity, identity) && p.Issuer == issuer })
		if len(signer) == 0 {
			return nil, fmt.Errorf("signed by an unknown identity: nobody under `people` is %s of %s", identity, issuer)
		}
		return signer, nil
	}
	if signer := r.where(func(p *Person) bool { return p.Key != nil && p.Key.VerifyBundle(bundle) == nil }); len(signer) > 0 {
		return signer, nil
	}
	for _, p := range r.people {
		if p.Key != nil && slices.Contains(p.Key.Fingerprints(), bundle.Hint()) {
			return nil, fmt.Errorf("%w: the signature doesn't match %s's key", ErrAltered, p.Name)
		}
	}
	return nil, ErrForeign
}

// authorOf returns the author whose key, name or identity a person has; or "".
// It errs towards taking two names for one, since that only voids a signature.
func (r *Roster) authorOf(p *Person, authors []string) string {
	// An engine may know a person by the same e-mail address as the OIDC issuer does.
	var aliases []string
	for _, q := range r.where(func(q *Person) bool { return q.party == p.party }) {
		aliases = append(aliases, q.Name, q.Identity, r.logins[q.Name])
	}
	isAlias := func(name string) bool {
		return name != "" && slices.ContainsFunc(aliases, func(alias string) bool { return strings.EqualFold(alias, name) })
	}
	for _, author := range authors {
		if isAlias(author) || isAlias(r.logins[author]) {
			return author
		}
	}
	return ""
}

// VerifyFormer checks a bundle against a key, or an identity, that the config may no longer have.
func (r *Roster) VerifyFormer(bundle *signing.Bundle, key []byte, identity, issuer string) error {
	if bundle.Keyless() {
		signedAs, issuedBy, err := r.verifyKeyless(bundle)
		if err == nil && (!address.Same(signedAs, identity) || issuedBy != issuer) {
			return fmt.Errorf("it was signed by %s of %s", signedAs, issuedBy)
		}
		return err
	}
	verifier, err := signing.ParseVerifier(key)
	if err != nil {
		return err
	}
	return verifier.VerifyBundle(bundle)
}
