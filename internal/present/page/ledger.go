package page

import (
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// Ledger is a page of blocks, under the form that asked for it.
type Ledger struct {
	ledger.Page
	Search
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
