package page

import (
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// Ledger is a page of blocks, under the form that asked for it.
type Ledger struct {
	ledger.Page
	Search
}

// Search is the form and the paging that the lists of blocks and of refusals share.
type Search struct {
	// Path is where the form is sent, and Submit the words on its button.
	Path, Submit string
	// Query is the form as it was sent, and Fault what is wrong with it.
	Query url.Values
	Fault string
	// Tables and People are what the form suggests.
	Tables, People []string
	// Older and Newest are the addresses of those pages, if there are such.
	Older, Newest string
}

// Ledger is the list of blocks.
func (f Frame) Ledger(l Ledger) Document {
	l.Path, l.Submit = "/ledger", "Show blocks"
	return Document{template: "ledger", Title: "Ledger", Section: ledgerSection, Styles: []string{"history.css"}, Frame: &f, Body: l}
}

// Pager leads to older blocks.
func (l Ledger) Pager() Pager {
	p := olderPager("blocks", l.Older, l.Newest, l.StoppedEarly)
	switch {
	case l.StoppedEarly && len(l.Blocks) == 0:
		p.Note = fmt.Sprintf("The search went back as far as block %d, and found none. Older blocks have not been searched yet.", l.Next)
	case l.StoppedEarly:
		p.Note = fmt.Sprintf("The search went back as far as block %d. Older blocks have not been searched yet.", l.Next)
	case len(l.Blocks) > 0 && l.Filtered():
		p.End = "No older block matches."
	case len(l.Blocks) > 0:
		p.End = "The ledger starts here."
	}
	return p
}

// Filtered reports that the form asks for only some entries.
func (s Search) Filtered() bool {
	return slices.ContainsFunc([]string{"table", "branch", "person", "since", "until"}, func(name string) bool { return s.Query.Get(name) != "" })
}

// InputType is "date" unless the address gave a time or a duration, which a date's field would drop.
func (s Search) InputType(name string) string {
	if _, err := time.Parse(time.DateOnly, s.Query.Get(name)); err != nil && s.Query.Get(name) != "" {
		return "text"
	}
	return "date"
}

type ledgerRow struct {
	*ledger.Block
	Title  string
	Signed []view.Signed
	Marks  []view.Mark
}

// OtherAuthors is empty if the actor wrote it all.
func (r ledgerRow) OtherAuthors() []string {
	if slices.Equal(r.Authors, []string{r.Actor}) {
		return nil
	}
	return r.Authors
}

// Rows puts the blocks into words.
func (l Ledger) Rows() []ledgerRow {
	var rows []ledgerRow
	for _, b := range l.Blocks {
		rows = append(rows, ledgerRow{b, view.BlockTitle(b), view.SignedOf(b), view.MarksOf(b, l.UndoneBy[b.Number])})
	}
	return rows
}
