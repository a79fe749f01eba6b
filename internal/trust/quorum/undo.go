package quorum

import (
	"slices"

	"github.com/wapgate/wapgate/internal/report"
)

// barredAs returns the author for whom a person's approval would be their own; or "".
//
// Whoever starts a rollback chooses nothing of what it holds. So where the branch is proved to be
// just that, an owner of one of its tables may sign it, and counts once, as any other signer does.
// That is not so if it brings back their own change: they chose all of that.
func (r *Roster) barredAs(p *Person, audit *report.Report) string {
	if audit.ExactUndoOf > 0 && r.ownsAChangedTable(p, audit) && r.authorOf(p, audit.RestoredAuthors) == "" {
		return ""
	}
	return r.authorOf(p, audit.Authors)
}

func (r *Roster) ownsAChangedTable(p *Person, audit *report.Report) bool {
	names := Signer(r.where(p.sharesKey))
	return slices.ContainsFunc(audit.Tables, func(t report.Table) bool {
		return t.Changed && r.owner(t.Name) != "" && names.Holding(r.owner(t.Name)) != ""
	})
}
