package signing

import (
	"errors"
	"time"
)

// Record is what a person signs. Exactly one of its pointers is set.
type Record struct {
	// Created is the signer's own clock, so it is a claim.
	Created time.Time `json:"created"`
	// Expires is zero for a record that doesn't end.
	Expires time.Time `json:"expires,omitzero"`
	Reason  string    `json:"reason,omitempty"`

	Approval   *Approval   `json:"approval,omitempty"`
	Waiver     *Waiver     `json:"waiver,omitempty"`
	Lease      *Lease      `json:"lease,omitempty"`
	Revocation *Revocation `json:"revocation,omitempty"`
	Adoption   *Adoption   `json:"adoption,omitempty"`
	Rotation   *Rotation   `json:"rotation,omitempty"`
}

// Expired reports whether the record has ended by now.
func (r *Record) Expired(now time.Time) bool { return !r.Expires.IsZero() && !now.Before(r.Expires) }

// Audit names the audit that a signer saw.
type Audit struct {
	Branch       string `json:"branch"`
	Digest       string `json:"digest"`
	ChangeDigest string `json:"change_digest"`
	// Ledger is how many blocks the ledger had. A later block that publishes
	// the same change spends the signature.
	Ledger int64 `json:"ledger"`
	// Auditor identifies the version of wapgate that made the audit, and DataDigest
	// the change without any rule, so that it can be known after an upgrade. The
	// statement holds them as its subject's annotations; the first release set neither.
	Auditor    string `json:"-"`
	DataDigest string `json:"-"`
	// CommitsDigest is a third annotation. It identifies the branch's own commits and the
	// rules, so that a rejection can be known after somebody else changes a table's columns.
	CommitsDigest string `json:"-"`
}

// Finding is a finding as it stood when it was signed. It holds no message,
// since a message may quote a cell and a signature outlives an erasure.
type Finding struct {
	ID   string `json:"id"`
	Gate string `json:"gate"`
	Rule string `json:"rule"`
	// Kind is deny, warn or approve.
	Kind      string  `json:"kind"`
	Role      string  `json:"role,omitempty"`
	Magnitude *string `json:"magnitude,omitempty"`
	// Wording is a hash of the message of a finding with no magnitude, whose
	// figures could otherwise grow unseen.
	Wording string `json:"wording,omitempty"`
}

// Approval approves or rejects an audit. It answers its findings and no others.
type Approval struct {
	Audit
	Findings []Finding `json:"findings"`
	Reject   bool      `json:"reject,omitempty"`
	// AllowRebase binds it to ChangeDigest rather than Digest, while no finding
	// is new or has grown by more than Tolerance, a percentage of its magnitude.
	AllowRebase bool   `json:"allow_rebase,omitempty"`
	Tolerance   string `json:"tolerance,omitempty"`
	// Overrides are the ids of the rejections that the signer saw. Those that
	// are the signer's own are withdrawn. No clock decides which came last.
	Overrides []string `json:"overrides,omitempty"`
}

// Waiver pardons one deny finding of one change.
type Waiver struct {
	Audit
	// Findings are the entries that had the finding's id: as a rule, one.
	Findings []Finding `json:"findings"`
}

// Lease opens restricted columns to one person. An empty Table or Column means all.
type Lease struct {
	To     string `json:"to"`
	Tag    string `json:"tag"`
	Table  string `json:"table,omitempty"`
	Column string `json:"column,omitempty"`
	// Lake holds some tables' UUIDs by name. The lease is good only where one
	// of them matches, so that it can't be carried from a test lake.
	Lake map[string]string `json:"lake,omitempty"`
}

// Revocation ends a lease.
type Revocation struct {
	Lease string `json:"lease"`
}

// Adoption accepts tables as they are.
type Adoption struct {
	// Snapshots holds main's snapshot id by table UUID; empty for a table with none.
	Snapshots map[string]string `json:"snapshots"`
}

// Rotation allows a hand-over: that of the mask key, or that of a gate's key which can't consent to it.
type Rotation struct {
	// Key says which key is replaced, "gate" or "mask". From and To name the old one and the new.
	Key  string `json:"key"`
	From string `json:"from,omitempty"`
	To   string `json:"to"`
	// Ledger is how many blocks the ledger had, and Root their hash.
	Ledger int64  `json:"ledger"`
	Root   string `json:"root,omitempty"`
	// GraceUntil is how long the old mask key may still make tokens.
	GraceUntil time.Time `json:"grace_until,omitzero"`
	// Adopted names the tables whose tokens are all vouched to be under the mask key To.
	Adopted []string `json:"adopted,omitempty"`
}

// Audit returns the audit that an approval or a waiver names, and nil for other records.
func (r *Record) Audit() *Audit {
	switch {
	case r.Approval != nil:
		return &r.Approval.Audit
	case r.Waiver != nil:
		return &r.Waiver.Audit
	}
	return nil
}

func (r *Record) check() error {
	kinds := 0
	for _, set := range []bool{r.Approval != nil, r.Waiver != nil, r.Lease != nil, r.Revocation != nil, r.Adoption != nil, r.Rotation != nil} {
		if set {
			kinds++
		}
	}
	switch audit := r.Audit(); {
	case kinds != 1:
		return errors.New("a record must be exactly one of approval, waiver, lease, revocation, adoption and rotation")
	case audit != nil && (audit.Digest == "" || audit.ChangeDigest == ""):
		return errors.New("the record names no audit")
	case r.Expires.IsZero() && (r.Lease != nil || r.Waiver != nil || r.Approval != nil && !r.Approval.Reject):
		return errors.New("an approval, a lease or a waiver must expire")
	}
	return nil
}
