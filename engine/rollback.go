package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/internal/trust/refusal"
)

// Rollback undoes a publish on all its tables, keeping later commits. It prepares
// the branch rollback/BLOCK and publishes it as Publish does, so the first call
// as a rule gives NeedsApproval; approve that branch and call it again.
func (e *Engine) Rollback(ctx context.Context, block int64, opts PublishOptions) (_ *Report, err error) {
	defer e.readers.Masks.HideInError(ctx, &err)
	branch := publish.RollbackBranch(block)
	opts.Door = cmp.Or(opts.Door, refusal.DoorRollback)
	opts.Rebase = true // the branch is wapgate's own, and may wait long for its approvals
	p, err := e.startPublishing(ctx, branch, opts)
	if err != nil {
		return nil, err
	}
	if err := p.settle(ctx); err != nil {
		return nil, err
	}
	undone, err := e.state.Ledger.Block(ctx, block)
	if err != nil {
		return nil, err
	}
	if r, err := p.repeatRollback(ctx, undone); r != nil || err != nil {
		return r, err
	}
	if err := e.prepareRollback(ctx, undone); err != nil {
		p.trail.tables = ledger.Names(undone.Tables)
		p.keepRefusal(ctx, p.trail, err)
		return nil, err
	}
	return p.run(ctx, e.resolverOf(branch))
}

// repeatRollback answers for a rollback that was published and whose branch has been deleted, as Publish would if it were there. Else it returns nil.
func (p *publishing) repeatRollback(ctx context.Context, undone *Block) (*Report, error) {
	undo, err := p.history.WhollyUndoneBy(ctx, undone)
	if undo == nil || p.opts.Erasure {
		return nil, err
	}
	if _, err := p.lake.Branch(ctx, publish.RollbackBranch(undone.Number)); !errors.Is(err, lake.ErrNoBranch) {
		return nil, err
	}
	done := fmt.Sprintf("block %d was already rolled back, by block %d", undone.Number, undo.Number)
	r := p.history.StoredReport(ctx, undo)
	if r == nil {
		return nil, fmt.Errorf("%s, whose report has been erased or can't be read", done)
	}
	if err := p.opts.admit(r); err != nil {
		return nil, err
	}
	r.Block, r.Undoes = &undo.Number, undo.Undoes
	r.Notes = slices.Concat(r.Notes, p.notes, []string{"Nothing moved this time: " + done + "."})
	return r, nil
}

func (e forDoors) PlanRollback(ctx context.Context, block int64, opts inside.PlanOptions) (_ publish.Plan, err error) {
	defer e.readers.Masks.HideInError(ctx, &err)
	undone, err := e.state.Ledger.Block(ctx, block)
	if err != nil {
		return publish.Plan{}, err
	}
	owner := func(name string) string {
		rules, _ := e.cfg.Table(name)
		return rules.Owner
	}
	return publish.Planner{Ledger: e.state.Ledger, Lake: e.lake, Rows: e.readers, Owner: owner, NonAtomic: e.cfg.NonAtomic, Quick: opts.Quick}.Plan(ctx, undone)
}

func (e forDoors) StartRollback(ctx context.Context, block int64) (_ publish.Plan, err error) {
	defer e.readers.Masks.HideInError(ctx, &err)
	plan, err := e.PlanRollback(ctx, block, inside.PlanOptions{})
	if err != nil || plan.Obstacle != nil {
		return plan, err
	}
	undone, err := e.state.Ledger.Block(ctx, block)
	if err == nil {
		err = e.prepareRollback(ctx, undone)
	}
	plan.Started = err == nil
	return plan, err
}

func (e *Engine) prepareRollback(ctx context.Context, undone *Block) error {
	history := e.historyOf(publish.RollbackBranch(undone.Number))
	return e.lake.MoveBranches(ctx, func() ([]table.TableCommit, error) { return history.UndoCommits(ctx, e.lake, undone, e.actor) })
}

// proveUndo finds what an audited change rolls back. That is no part of the digests: it follows from what they cover.
func (e *Engine) proveUndo(ctx context.Context, a *audit) error {
	undoing, err := e.historyOf("").UndoingOf(ctx, a.change)
	a.undoes = undoing.Block
	if undoing.Exact {
		a.report.ExactUndoOf, a.report.RestoredAuthors = undoing.Block, undoing.RestoredAuthors
	}
	return err
}
