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

// Rows puts the records into words.
func (r Refused) Rows() []view.Refusal { return view.RefusalsOf(r.Records) }

// Unread counts the records that are left out, because they can't be read.
func (r Refused) Unread() int { return len(r.Unreadable) + r.MoreUnreadable }
