package page

import (
	"slices"

	"github.com/wapgate/wapgate/internal/trust/quorum"
)

// Signing is what the form that signs and publishes an audit needs, besides that audit.
type Signing struct {
	// Receipt vouches for the audit on the page. Without one, any commit on main outdates the page.
	Receipt string
	Signers []Signer
}

// Signer is a person's key, and what it can do for the audit.
type Signer struct {
	// Key is the public key, as base64 of its DER.
	Name, Key string
	quorum.Choice
}

// Advice tells a signer what their buttons do, or why they have none.
func (s Signer) Advice() string {
	return map[quorum.Situation]string{
		quorum.Author:             "You are an author of this branch, so your signature can't count.",
		quorum.Rejected:           "You have rejected this change. Approving it withdraws your rejection.",
		quorum.OtherRole:          "This change needs a role that you don't hold, so your signature can't count.",
		quorum.ApprovedWithRebase: "You have approved this change, even if main moves. Rejecting it withdraws your approval.",
		quorum.Approved:           "You have approved this change, until main moves. To make it hold longer, tick the box and approve again.",
		quorum.Denied:             "An approval can't clear what blocks this branch. A rejection holds this change even if that is waived.",
		quorum.Free:               "Nothing waits for your signature. A rejection stops this change from being published. An approval lets an agent publish it.",
	}[s.Situation]
}

// AnyoneCanApprove reports whether the form has an Approve button for somebody.
func (s Signing) AnyoneCanApprove() bool {
	return slices.ContainsFunc(s.Signers, func(signer Signer) bool { return signer.Approve })
}

// Wanted reports whether the branch waits on somebody's signature, or on their change of mind.
func (s Signing) Wanted() bool {
	return slices.ContainsFunc(s.Signers, func(signer Signer) bool {
		return signer.Situation == quorum.Awaited || signer.Situation == quorum.Rejected
	})
}

// Publishing is a publish that is under way, or that ended without a block.
type Publishing struct {
	Branch string
	// Job is set while it is under way.
	Job string
	// Title and Text say how it ended, and Details is the error's own wording.
	Title, Text, Details string
}

// Publishing is the page of a publish.
func (f Frame) Publishing(p Publishing) Document {
	d := Document{template: "publishing", Title: p.Title, Frame: &f, Section: inboxSection, Styles: []string{"signing.css"}, Body: p}
	if p.Job != "" {
		d.Title, d.Scripts = "Publishing "+p.Branch, []string{"publishing.js"}
	}
	return d
}
