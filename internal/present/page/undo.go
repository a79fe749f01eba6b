package page

import (
	"fmt"

	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// undoPage asks whether to start a block's rollback, or says why there can be none.
type undoPage struct {
	Entry *ledger.Block
	Story string
	publish.Plan
}

// Undo is the page between a block and the review of its rollback.
func (f Frame) Undo(b *ledger.Block, plan publish.Plan) Document {
	title := fmt.Sprintf("Undo block %d?", b.Number)
	if plan.Obstacle != nil {
		title = fmt.Sprintf("Block %d can't be undone", b.Number)
	}
	return Document{template: "undo", Title: title, Section: ledgerSection, Frame: &f, Styles: []string{"block.css"}, Body: undoPage{b, storyOf(b), plan}}
}

// WhyNot words the plan's obstacle.
func (p undoPage) WhyNot() string { return whyNot(p.Entry, p.Plan) }

// WhyNot words the obstacle to undoing the block.
func (b Block) WhyNot() string { return whyNot(b.Entry, *b.Plan) }

func whyNot(b *ledger.Block, plan publish.Plan) string {
	const correct = " Any correction has to be written as a new change."
	o := plan.Obstacle
	switch o.Kind {
	case publish.NothingToUndo:
		return "It published no commit, so there is nothing to take back."
	case publish.AlreadyUndone:
		return fmt.Sprintf("Block %d has already undone it. To bring the change back, undo that block.", o.Block)
	case publish.Erased:
		if o.Block == b.Number {
			return "It is an erasure, and undoing it would bring the erased rows back."
		}
		return fmt.Sprintf("Block %d later erased rows of %s, and undoing this block would restore old rows that could be those people's.", o.Block, o.Table) + correct
	case publish.Expired:
		return "The versions of " + o.Table + " from before and after it are no longer both kept." + correct
	case publish.LaterCommit:
		inTheWay := "A later commit on main has changed the same files or columns of " + o.Table + "."
		if o.Block > 0 {
			return inTheWay + fmt.Sprintf(" Undoing block %d first may clear the way. If not, the correction has to be written as a new change.", o.Block)
		}
		return inTheWay + " A compaction does that too." + correct
	case publish.TableGone:
		return "The table " + o.Table + " has been dropped since. Any table that has the name now is another one."
	case publish.Ungoverned:
		return "It changed " + o.Table + ", which wapgate no longer governs. Someone who keeps the config can add the table again."
	case publish.BranchTaken:
		return "The branch " + plan.Branch + " already exists, and holds something other than this undo. Whoever looks after the data has to delete that branch first."
	case publish.NotAtomic:
		return "It changed several tables, and this catalog can't change them all at once. Someone who keeps the config can let them be changed one by one."
	}
	return o.Message
}
