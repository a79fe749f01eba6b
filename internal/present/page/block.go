package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// Block is a block of the ledger, with what has become of it.
type Block struct {
	Entry *ledger.Block
	// Stored is nil if there is no report to show, and RestrictedSince names the columns that keep any of it back.
	Stored          *report.Report
	RestrictedSince []string
	UndoneBy        []ledger.Undoing
	// Rollback is the block by which it stands undone, if it does.
	Rollback       *ledger.Block
	Previous, Next int64
	// Plan is nil if it is not known whether the block can be undone.
	Plan *publish.Plan
	// ForAgent leaves out the way to undo it.
	ForAgent bool
}

// blockPage is a block's page, or that of the branch that the block published.
type blockPage struct {
	// review is empty if there is no stored report.
	review
	Record                Block
	Heading, Badge, Story string
	Tone                  report.Status
	// Fate is set on a branch's page.
	Fate *report.BranchState
}

func newBlockPage(b Block) blockPage {
	p := blockPage{Record: b, Tone: view.Published}
	if b.Stored != nil {
		p.review = reviewOf(view.Past(b.Stored), true)
	}
	if b.Rollback != nil {
		p.Tone = view.RolledBack
	}
	return p
}

// Block is a block's page.
func (f Frame) Block(b Block) Document {
	p := newBlockPage(b)
	p.Heading, p.Story = fmt.Sprint("Block ", b.Entry.Number), storyOf(b.Entry)
	p.Badge = cmp.Or(map[ledger.Kind]string{
		ledger.Publish: "Published", ledger.Rollback: "Rollback", ledger.Adopt: "Adoption", ledger.Access: "Access to restricted data",
		ledger.KeyChange: "Change of key",
	}[b.Entry.Kind], string(b.Entry.Kind))
	if b.Rollback != nil {
		p.Badge = report.BranchState{RolledBackBy: b.Rollback.Number}.Label()
	}
	return Document{template: "sealed", Title: p.Heading, Section: ledgerSection, Frame: &f, Styles: []string{"block.css"}, Body: p}
}

// Published is the page of a branch that a block published. Nothing on it signs or publishes.
func (f Frame) Published(branch string, state report.BranchState, b Block) Document {
	p := newBlockPage(b)
	p.Heading, p.Badge, p.Story, p.Fate = branch, state.Label(), storyOf(b.Entry), &state
	return Document{template: "sealed", Title: branch, Frame: &f, Styles: []string{"block.css"}, Body: p}
}

// storyOf says who did what, and when.
func storyOf(b *ledger.Block) string {
	var deed string
	switch b.Kind {
	case ledger.Publish:
		deed = "published " + cmp.Or(b.Branch, "a change")
		if len(b.Unlanded) > 0 {
			deed = "published part of " + cmp.Or(b.Branch, "a change")
		}
	case ledger.Rollback:
		deed = fmt.Sprint("rolled back block ", b.Undoes)
		if len(b.Unlanded) > 0 {
			deed = fmt.Sprint("rolled back part of block ", b.Undoes)
		}
	case ledger.Adopt:
		deed = "adopted main as it was"
	case ledger.Access:
		deed = "read restricted data under a lease"
	case ledger.KeyChange:
		deed = view.HandOverDeed(b)
	default:
		deed = "made this block"
	}
	return fmt.Sprintf("%s %s on %s.", cmp.Or(b.Actor, "Someone who gave no name"), deed, when(b.Time))
}

// RollbackStory says who undid the block, and when.
func (b Block) RollbackStory() string { return storyOf(b.Rollback) }

// Marks are those of the ledger's list.
func (b Block) Marks() []view.Mark { return view.MarksOf(b.Entry, b.UndoneBy) }

// HandOverNotes say what the block's hand-over of a key means.
func (b Block) HandOverNotes() []string { return view.HandOverNotes(b.Entry) }

// Undoable reports that the block is of a kind that a rollback could undo.
func (b Block) Undoable() bool {
	return b.Entry.Kind == ledger.Publish || b.Entry.Kind == ledger.Rollback
}

// WhyNoReport explains a block that is shown without a report.
func (b Block) WhyNoReport() string {
	switch {
	case b.Entry.Kind == ledger.Adopt:
		return "An adoption has no report: it records main as a person found it, and no change was audited."
	case b.Entry.Kind == ledger.Access:
		return "An access has no report: it records that restricted cells were shown, and nothing changed."
	case b.Entry.Kind == ledger.KeyChange:
		return "A change of key has no report: no table changed."
	case len(b.RestrictedSince) > 0:
		return "The report is not shown. It may hold values of " + view.Series(b.RestrictedSince) + ", which became restricted after it was stored."
	case b.Entry.Report == "":
		return "No report was stored with this block."
	}
	return "The report is no longer stored, and nothing was kept of it. An erasure by an older version of wapgate deleted reports whole."
}

// signature is one of a block's signatures, with the words for its kind.
type signature struct {
	ledger.Signature
	SignedAs string
}

// Signed lists the block's signatures, and RollbackSigned those of its rollback.
func (b Block) Signed() []signature         { return signaturesOf(b.Entry) }
func (b Block) RollbackSigned() []signature { return signaturesOf(b.Rollback) }

func signaturesOf(b *ledger.Block) (all []signature) {
	for _, s := range b.Signatures {
		all = append(all, signature{s, view.SignedAs(s.Kind)})
	}
	return all
}

// sealedMove is a KPI's move, as far as a block holds it.
type sealedMove struct{ Name, Move string }

// Moves are the block's own figures, which outlast its report.
func (b Block) Moves() (moves []sealedMove) {
	for _, name := range slices.Sorted(maps.Keys(b.Entry.KPIs)) {
		moves = append(moves, sealedMove{name, format.Relative(new(b.Entry.KPIs[name]), nil)})
	}
	return moves
}
