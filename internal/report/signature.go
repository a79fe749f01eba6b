package report

import "time"

// Approval is a signed approval or rejection that names this branch.
type Approval struct {
	ID          string    `json:"id"`
	Signer      string    `json:"signer"`
	Rejected    bool      `json:"rejected,omitempty"`
	Reason      string    `json:"reason,omitempty"`
	AllowRebase bool      `json:"allow_rebase,omitempty"`
	Expires     time.Time `json:"expires,omitzero"`
	// Counts reports whether it is valid for this audit; if not, Why says why.
	Counts bool   `json:"counts"`
	Why    string `json:"why,omitempty"`
}

// Waiver is a signed, expiring pardon for one finding.
type Waiver struct {
	ID      string    `json:"id"`
	Signer  string    `json:"signer"`
	Reason  string    `json:"reason"`
	Expires time.Time `json:"expires"`
}
