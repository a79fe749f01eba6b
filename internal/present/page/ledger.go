package page

import (
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// Ledger is some blocks, in the order in which they are shown.
type Ledger struct {
	Blocks []ledger.Block
	// Older, if not empty, is the address of the next page.
	Older string
}

// Ledger is the list of blocks.
func (f Frame) Ledger(l Ledger) Document {
	return Document{template: "ledger", Title: "Ledger", Section: ledgerSection, Frame: &f, Body: l}
}
