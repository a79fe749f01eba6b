package quorum

import (
	"errors"
	"fmt"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/signing"
)

// The ways in which an audit can leave behind what somebody saw of an earlier one.
var (
	ErrEdited    = errors.New("the branch, the config or a policy has changed, or the branch has been published")
	ErrMainMoved = errors.New("main has moved")
	ErrOutgrown  = errors.New("main has moved, and a finding is new or larger")
)

// Seen is what an audit showed its reader: all that a signature of it may cover.
type Seen struct {
	Digest string `json:"digest"`
	// ChangeDigest also names the branch and its tables, so it fits no other branch or lake.
	ChangeDigest string `json:"change_digest"`
	// Ledger is how many blocks the ledger had.
	Ledger   int64             `json:"ledger"`
	Findings []signing.Finding `json:"findings"`
	// Rejections are the ids of those that it listed.
	Rejections []string `json:"rejections,omitempty"`
}

// SeenIn returns what a report shows, while the ledger has so many blocks.
func SeenIn(r *report.Report, blocks int64) Seen {
	seen := Seen{Digest: r.Digest, ChangeDigest: r.ChangeDigest, Ledger: blocks, Findings: Findings(r)}
	for _, approval := range r.Approvals {
		if approval.Rejected {
			seen.Rejections = append(seen.Rejections, approval.ID)
		}
	}
	return seen
}

// SameChange returns ErrEdited unless a report is of the change that was seen, under the same rules.
func (s Seen) SameChange(r *report.Report) error {
	if s.ChangeDigest != r.ChangeDigest {
		return ErrEdited
	}
	return nil
}

// Covers returns nil if an approval of what was seen would hold for a report. The tolerance
// is that of an approval that allows a rebase, and empty for one that doesn't.
func (s Seen) Covers(r *report.Report, tolerance string) error {
	if err := s.SameChange(r); err != nil || s.Digest == r.Digest {
		return err
	}
	if tolerance == "" {
		return ErrMainMoved
	}
	if why := drift(s.Findings, standing(r), tolerance); why != "" {
		return fmt.Errorf("%w: %s", ErrOutgrown, why)
	}
	return nil
}
