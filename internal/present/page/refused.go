package page

import (
	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/trust/refusal"
)

// Refused is a page of refused publishes, under the form that asked for it.
type Refused struct {
	refusal.Page
	Search
}

// Refused is the list of refused publishes.
func (f Frame) Refused(r Refused) Document {
	r.Path, r.Submit = "/ledger/refused", "Show refusals"
	return Document{template: "refused", Title: "Refused publishes", Section: ledgerSection, Styles: []string{"history.css", "refused.css"}, Frame: &f, Body: r}
}

// Pager leads to older refusals.
func (r Refused) Pager() Pager {
	p := olderPager("refusals", r.Older, r.Newest, r.StoppedEarly)
	if r.StoppedEarly {
		p.Note = "Older refusals have not been searched yet."
		if len(r.Records) == 0 {
			p.Note = "None was found among these. " + p.Note
		}
	}
	return p
}

// Rows puts the records into words.
func (r Refused) Rows() []view.Refusal { return view.RefusalsOf(r.Records) }

// Unread counts the records that are left out, because they can't be read.
func (r Refused) Unread() int { return len(r.Unreadable) + r.MoreUnreadable }
