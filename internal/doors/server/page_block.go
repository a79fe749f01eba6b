package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/present/page"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// blockDetail is the data of a block's page.
type blockDetail struct {
	*inside.BlockRecord
	// Rollback is the block by which it stands undone.
	Rollback *engine.Block `json:"rollback,omitempty"`
	// Undo is a quick plan. It is nil if none could be made, which the full plan then explains.
	Undo *publish.Plan `json:"undo,omitempty"`
}

func blockNumber(r *http.Request) (int64, *problem) {
	number, err := strconv.ParseInt(r.PathValue("number"), 10, 64)
	if err != nil || number < 1 {
		return 0, &problem{http.StatusNotFound, "no_such_block", "Blocks are numbered from 1, and this address names none of them."}
	}
	return number, nil
}

// blockOutcome is the reply to an engine call about one block.
func blockOutcome(ctx context.Context, number int64, body any, err error) reply {
	switch {
	case errors.Is(err, engine.ErrNoBlock):
		return (&problem{http.StatusNotFound, "no_such_block", fmt.Sprintf("The ledger has no block %d.", number)}).reply()
	case errors.Is(err, ledger.ErrReportAltered):
		return (&problem{http.StatusFailedDependency, "report_altered", fmt.Sprintf(
			"The stored report of block %d is not the one that the block sealed: it was changed or damaged afterwards, so it is not shown. "+
				"Whoever runs wapgate can restore it from a backup.", number)}).reply()
	}
	return outcome(ctx, http.StatusOK, body, err)
}

func (s *generation) block(r *http.Request, _ caller) reply {
	number, p := blockNumber(r)
	if p != nil {
		return p.reply()
	}
	return s.readBlock(r.Context(), number)
}

func (s *generation) readBlock(ctx context.Context, number int64) reply {
	return s.light.do(ctx, func(ctx context.Context) reply {
		detail, err := s.detailOf(ctx, number)
		return blockOutcome(ctx, number, detail, err)
	})
}

func (s *generation) detailOf(ctx context.Context, number int64) (detail blockDetail, err error) {
	if detail.BlockRecord, err = inside.Of(s.engine).BlockRecord(ctx, number); err != nil {
		return detail, err
	}
	if by := ledger.Undone(detail.UndoneBy); by > 0 {
		if detail.Rollback, err = inside.Of(s.engine).Ledger().Block(ctx, by); err != nil {
			return detail, err
		}
	}
	if plan, err := inside.Of(s.engine).PlanRollback(ctx, number, inside.PlanOptions{Quick: true}); err == nil {
		detail.Undo = s.withoutSecrets(plan)
	}
	return detail, nil
}

func (d blockDetail) shownTo(c caller) page.Block {
	return page.Block{
		Entry: d.Block, Stored: d.Report, RestrictedSince: d.RestrictedSince, UndoneBy: d.UndoneBy, Rollback: d.Rollback,
		Previous: d.Previous, Next: d.Next, Plan: d.Undo, ForAgent: c.agent,
	}
}

func (s *generation) blockPage(v visit) {
	switch body := s.block(v.r, v.caller).body.(type) {
	case *problem:
		s.showProblem(v, body)
	case blockDetail:
		s.show(v.w, http.StatusOK, v.frame.Block(body.shownTo(v.caller)))
	}
}

// showPublished draws a branch that holds nothing unpublished, from its block.
func (s *generation) showPublished(v visit, branch string, state engine.BranchState) {
	switch body := s.readBlock(v.r.Context(), state.PublishedAs).body.(type) {
	case *problem:
		s.showProblem(v, body)
	case blockDetail:
		// A rollback may have landed since the state was read.
		state.RolledBackBy = ledger.Undone(body.UndoneBy)
		s.show(v.w, http.StatusOK, v.frame.Published(branch, state, body.shownTo(v.caller)))
	}
}
