package quorum

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/signing"
)

// Rules holds all that counting needs besides the report and the signatures.
type Rules struct {
	Roster *Roster
	Now    time.Time
	Change Change
	// Owner returns the role that owns a table, or "".
	Owner func(table string) string
	// Unattributed reports that some commit of the branch has no known author.
	Unattributed  bool
	RequireAuthor bool
}

// Count applies a branch's approvals, rejections and waivers to the findings
// that the gates gave, and sets the verdict. Call it again when there are more records.
func (rules Rules) Count(r *report.Report, records []*Signed) {
	r.Approvals, r.SharesKeyWith = nil, rules.Roster.aliases()
	dropRejections(r)
	records = slices.Clone(records)
	slices.SortStableFunc(records, func(a, b *Signed) int { return a.Bundle.Created.Compare(b.Bundle.Created) })
	var approvals []*ballot
	for _, s := range records {
		switch {
		case s.Bundle.Waiver != nil:
			rules.waive(r, s)
		case s.Bundle.Approval != nil && !slices.ContainsFunc(approvals, func(b *ballot) bool { return b.ID == s.ID }):
			approvals = append(approvals, &ballot{Signed: s, why: rules.Void(r, s)})
		}
	}
	settleRejections(approvals)

	for gate, f := range findings(r) {
		if f.Kind == report.KindApprove {
			addOnce(gate, rules.countFinding(r, gate, f, approvals)...)
		}
	}
	for _, b := range approvals {
		upholdRejection(r, b)
	}
	list(r, approvals)
	if rules.Unattributed && !rules.RequireAuthor && (len(roles(r)) > 0 || slices.ContainsFunc(approvals, (*ballot).approves)) {
		warn(r, "self-approval is unchecked: a commit of the branch has no known author. Create branches with `wapgate branch create --as NAME`, or set `wapgate.author` in each snapshot's summary.")
	}
	report.Decide(r)
}

// ballot is an approval or rejection being counted. An empty why means that it is valid.
type ballot struct {
	*Signed
	why string
	// used is set once it has counted for a finding.
	used bool
}

func (b *ballot) approves() bool { return b.why == "" && !b.Bundle.Approval.Reject }
func (b *ballot) rejects() bool  { return b.why == "" && b.Bundle.Approval.Reject }

func (b *ballot) sameSigner(other *ballot) bool {
	return len(b.Signer) > 0 && len(other.Signer) > 0 && b.Signer[0].party == other.Signer[0].party
}

// Void says why an approval or rejection is worth nothing for a report, or "" if it is valid.
func (rules Rules) Void(r *report.Report, s *Signed) string {
	approval := s.Bundle.Approval
	if why := rules.lapsed(r, s, approval.Audit); why != "" {
		return why
	}
	if why := rules.outrun(r, s); why != "" {
		return why
	}
	if _, asked := askedOf(s); asked && approval.Reject || unasked(r, s) {
		return ""
	}
	return lacksRole(r, s.Signer)
}

// outrun says why a record of the report's change doesn't hold on today's main, or "" if it does.
func (rules Rules) outrun(r *report.Report, s *Signed) string {
	approval := s.Bundle.Approval
	// A rejection is of the change itself: a commit on main doesn't lift it.
	if approval.Reject || approval.Digest == r.Digest {
		return ""
	}
	if !approval.AllowRebase {
		return signedWithout + option.AllowRebase.Flag + " and " + rules.whyAuditDiffers(s)
	}
	if why := drift(approval.Findings, standing(r), approval.Tolerance); why != "" {
		return fmt.Sprintf("void: %s, and %s", rules.whyAuditDiffers(s), why)
	}
	return ""
}

// lacksRole says which roles a report asks for if a signer holds none of them, and is otherwise "".
func lacksRole(r *report.Report, signer Signer) string {
	if needed := roles(r); len(needed) > 0 && !slices.ContainsFunc(needed, func(role string) bool { return signer.Holding(role) != "" }) {
		return fmt.Sprintf("%s doesn't hold the role %s", signer.Name(), strings.Join(needed, " or "))
	}
	return ""
}

// Refusal says why a record that was signed elsewhere is not worth storing, or "" if it is.
// Outdated reports that the audit has moved on from the one that the record names.
func (rules Rules) Refusal(r *report.Report, s *Signed) (why string, outdated bool) {
	approval := s.Bundle.Approval
	why = rules.Void(r, s)
	// Whoever holds a change by a rejection can withdraw it, whichever roles are asked for by now.
	withdraws := slices.Contains(approval.Overrides, standingRejection(r, s.Signer))
	if why == "" || withdraws && why == lacksRole(r, s.Signer) {
		return "", false
	}
	carries := rules.Concerns(r, s) && s.SpentBy == 0 && rules.outrun(r, s) == ""
	return why, approval.Branch == r.Branch && approval.Digest != r.Digest && !carries
}

const signedWithout = "void: it is stale, since it was signed without "

// AsError makes an error of a reason that Void gave. A report names an option by its flag, and an error by its field.
func AsError(why string) error {
	if rest, named := strings.CutPrefix(why, signedWithout+option.AllowRebase.Flag); named {
		return option.Errorf(signedWithout+"%s%s", option.AllowRebase, rest)
	}
	return errors.New(why)
}

// lapsed holds the checks that approvals and waivers share.
func (rules Rules) lapsed(r *report.Report, s *Signed, audit signing.Audit) string {
	switch {
	case s.Problem != nil:
		return s.Problem.Error()
	case audit.Branch != r.Branch:
		return fmt.Sprintf("void: it was signed for another branch, %s", audit.Branch)
	case !rules.Concerns(r, s):
		return rules.whyStale(s)
	case s.SpentBy > 0:
		return fmt.Sprintf("void: it was spent when block %d published this change", s.SpentBy)
	case s.Bundle.Expired(rules.Now):
		return "expired at " + s.Bundle.Expires.UTC().Format(time.RFC3339)
	}
	author := rules.Roster.barredAs(s.Signer[0], r)
	if s.Bundle.Waiver != nil {
		author = rules.Roster.authorOf(s.Signer[0], r.Authors)
	}
	switch {
	case author == "":
		return ""
	case s.Signer.Is(author):
		return author + " is an author of the branch, and an author's signature never counts"
	default:
		return fmt.Sprintf("%s has the key or identity of %s, an author of the branch, and an author's signature never counts", s.Signer.Name(), author)
	}
}

// addOnce gives a gate those of some findings that it lacks.
func addOnce(gate *report.Gate, blocks ...report.Finding) {
	for _, block := range blocks {
		if !slices.ContainsFunc(gate.Findings, func(other report.Finding) bool { return other.ID == block.ID }) {
			gate.Findings = append(gate.Findings, block)
		}
	}
}

// countFinding fills in who has signed a finding and who can, and returns what blocks it.
func (rules Rules) countFinding(r *report.Report, gate *report.Gate, f *report.Finding, all []*ballot) (blocks []report.Finding) {
	this := signing.Finding{ID: f.ID, Gate: gate.Name, Kind: string(f.Kind), Role: f.Role}
	signed := map[string]bool{}
	f.SignedBy, f.CanSign = nil, nil
	for _, b := range all {
		name := b.Signer.Holding(f.Role)
		switch {
		case name == "":
		case b.rejects():
			b.used, blocks = true, append(blocks, rejection(name, b))
		case b.approves() && !signed[b.Signer[0].party] && slices.ContainsFunc(b.Bundle.Approval.Findings, func(s signing.Finding) bool { return same(s, this) }):
			b.used, signed[b.Signer[0].party] = true, true
			f.SignedBy = append(f.SignedBy, name)
		}
	}
	slices.Sort(f.SignedBy)

	holders, eligible := map[string]bool{}, map[string]bool{}
	for _, p := range rules.Roster.people {
		if !slices.Contains(p.Roles, f.Role) {
			continue
		}
		holders[p.party] = true
		if (p.Key != nil || p.Identity != "") && rules.Roster.barredAs(p, r) == "" {
			eligible[p.party] = true
			if !signed[p.party] {
				f.CanSign = append(f.CanSign, p.Name)
			}
		}
	}
	switch need := max(f.Count, 1); {
	case len(holders) < need:
		blocks = append(blocks, ownFinding(ruleUnreachable, f.Role,
			fmt.Sprintf("the approval can never be met: it needs %d of the role %s, and the config has %d (names that share a key are one person)", need, f.Role, len(holders)),
			fmt.Sprintf("Add people with the role %s under `people`; `wapgate key generate` makes their keys.", f.Role)))
	case len(eligible) < need:
		warn(r, fmt.Sprintf("the role %s has too few people who can sign, having a key and not being an author of the branch: add a key or a person under `people`.", f.Role))
	}
	if rules.Unattributed && rules.RequireAuthor {
		blocks = append(blocks, ownFinding(ruleNoAuthor, "", "a commit of the branch has no known author, so self-approval can't be checked, and `require_author` is set",
			"Create the branch with `wapgate branch create --as NAME`, or set `wapgate.author` in each snapshot's summary."))
	}
	return blocks
}

// list puts every approval in the report, with the reason if it doesn't count.
func list(r *report.Report, all []*ballot) {
	needed := len(roles(r)) > 0
	for i, b := range all {
		counted := func(other *ballot) bool { return other.approves() && b.sameSigner(other) && (other.used || !needed) }
		switch {
		case b.why != "" || b.used:
		case b.rejects() && !needed:
			b.why = "no finding needs this person's approval"
		case slices.ContainsFunc(all[:i], counted):
			b.why = b.Signer.Name() + signedAlready
		case needed:
			b.why = "it was signed before the findings that now need approval, and answers none of them"
		}
		approval := b.Bundle.Approval
		r.Approvals = append(r.Approvals, report.Approval{
			ID: b.ID, Signer: b.Signer.Name(), Rejected: approval.Reject, Reason: b.Bundle.Reason,
			AllowRebase: approval.AllowRebase, Expires: b.Bundle.Expires, Counts: b.why == "", Why: b.why,
		})
	}
}

const signedAlready = "'s key has signed already, and counts once"

// Repeats reports a valid approval that doesn't count only because an earlier one
// by its signer does. It takes that one's place if that one lapses.
func Repeats(a report.Approval) bool { return a.Why == a.Signer+signedAlready }

// roles returns the roles that a report's findings need, sorted.
func roles(r *report.Report) []string {
	var all []string
	for _, f := range findings(r) {
		if f.Kind == report.KindApprove {
			all = append(all, f.Role)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func warn(r *report.Report, message string) {
	if !slices.Contains(r.Warnings, message) {
		r.Warnings = append(r.Warnings, message)
	}
}
