package quorum

import (
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/signing"
)

// Change identifies a report's change to signatures that another version of
// wapgate made. The report's digests can't: they cover the built-in gates.
type Change struct {
	// Auditor, DataDigest and CommitsDigest are those that a signature made now would hold.
	Auditor, DataDigest, CommitsDigest string
	// FirstReleaseDigest is the change's digest under the first release's gates.
	FirstReleaseDigest string
	// Written is when the branch got its newest commit, and MainWritten when main
	// did, on the tables that the audit rests on. Both go by the writers' clocks.
	Written, MainWritten time.Time
}

// upgraded reports whether another version of wapgate made the audit that a record names.
func (rules Rules) upgraded(s *Signed) bool { return s.Bundle.Audit().Auditor != rules.Change.Auditor }

// sameData reports whether a record provably names the branch's present data.
func (rules Rules) sameData(s *Signed) bool {
	audit := s.Bundle.Audit()
	if audit.DataDigest != "" {
		return audit.DataDigest == rules.Change.DataDigest
	}
	return audit.ChangeDigest == rules.Change.FirstReleaseDigest
}

// Concerns reports whether an approval, a rejection or a waiver is about a
// report's change. An upgrade ends an approval, which was given on figures that
// the new gates may not share, but neither of the others.
func (rules Rules) Concerns(r *report.Report, s *Signed) bool {
	audit, waives := s.Bundle.Audit(), s.Bundle.Waiver != nil
	switch {
	case audit.ChangeDigest == r.ChangeDigest:
		return true
	case s.Rejects() && audit.CommitsDigest != "" && audit.CommitsDigest == rules.Change.CommitsDigest:
		return true // Only a table's columns differ, and not by the branch's doing.
	case !rules.upgraded(s), !waives && !s.Rejects():
		return false
	case rules.sameData(s):
		return true
	case waives, audit.DataDigest != "":
		return false
	}
	// The first release's digest also covers what it made of dbt's and Cube's files,
	// so a mismatch proves nothing. Its rejection stands until the branch is written.
	return changes(r) && rules.Change.Written.Before(s.Bundle.Created)
}

// whyStale explains a record that doesn't concern the report's change.
func (rules Rules) whyStale(s *Signed) string {
	const edited = "void: it is stale, since the branch's data, its tables, the config or the policies have changed after it was signed"
	switch {
	case !rules.upgraded(s):
		return edited
	case rules.sameData(s):
		return "void: it is stale, since it was signed before an upgrade of wapgate, and the rules are not the same; the branch's data is, so sign it again"
	}
	return edited + ", or an upgrade of wapgate has changed its rules"
}

// whyAuditDiffers names what can give one change two audits.
func (rules Rules) whyAuditDiffers(s *Signed) string {
	if rules.upgraded(s) {
		return "main has moved, or an upgrade of wapgate has changed what is measured"
	}
	return "main has moved"
}

// waivedFindings returns the findings that a waiver signed, to be set against
// today's. While main stands still, other wording is only the upgrade's doing.
func (rules Rules) waivedFindings(s *Signed, now []signing.Finding) []signing.Finding {
	signed := slices.Clone(s.Bundle.Waiver.Findings)
	if rules.upgraded(s) && rules.Change.MainWritten.Before(s.Bundle.Created) {
		for i := range min(len(signed), len(now)) {
			signed[i].Wording = now[i].Wording
		}
	}
	return signed
}
