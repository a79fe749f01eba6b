package server

import (
	"context"
	"net/http"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/publish"
)

// undoDetail is the data of the page that asks before a rollback is started.
type undoDetail struct {
	*publish.Plan
	block *engine.Block
}

// planner plans a block's rollback, and may start it.
type planner func(ctx context.Context, block int64) (publish.Plan, error)

func (s *generation) undoPlan(r *http.Request, _ caller) reply {
	return s.planning(r.Context(), r, func(ctx context.Context, block int64) (publish.Plan, error) {
		return inside.Of(s.engine).PlanRollback(ctx, block, inside.PlanOptions{})
	})
}

func (s *generation) planning(ctx context.Context, r *http.Request, plan planner) reply {
	number, p := blockNumber(r)
	if p != nil {
		return p.reply()
	}
	return s.heavy.do(ctx, func(ctx context.Context) reply {
		block, err := inside.Of(s.engine).Ledger().Block(ctx, number)
		if err != nil {
			return blockOutcome(ctx, number, nil, err)
		}
		planned, err := plan(ctx, number)
		return blockOutcome(ctx, number, undoDetail{s.withoutSecrets(planned), block}, err)
	})
}

func (s *generation) withoutSecrets(plan publish.Plan) *publish.Plan {
	if plan.Obstacle != nil {
		plan.Obstacle.Message = s.secrets.Replace(plan.Obstacle.Message)
	}
	return &plan
}

func (s *generation) undoPage(v visit) {
	switch body := forPeople("roll back", s.undoPlan)(v.r, v.caller).body.(type) {
	case *problem:
		s.showProblem(v, body)
	case undoDetail:
		s.show(v.w, http.StatusOK, v.frame.Undo(body.block, *body.Plan))
	}
}

// startUndo prepares a block's rollback and leads to its review. No other site's form gets this far.
func (s *generation) startUndo(v visit) {
	start := func(r *http.Request, c caller) reply {
		// A branch that is made on some tables only would be no undo, so this goes on if its caller hangs up.
		return s.planning(context.WithoutCancel(r.Context()), r, inside.Of(s.engine.As(c.name)).StartRollback)
	}
	switch body := forPeople("roll back", start)(v.r, v.caller).body.(type) {
	case *problem:
		s.showProblem(v, body)
	case undoDetail:
		if body.Obstacle != nil {
			s.show(v.w, http.StatusConflict, v.frame.Undo(body.block, *body.Plan))
			return
		}
		s.log.Info("undo started", "actor", v.name, "block", body.block.Number)
		review := view.ReviewPath(body.Branch)
		// This audit sends the cards that ask for signatures. Without it, the review makes its own.
		if j, p := s.start(v.r, v.caller, s.auditing(v.caller, auditRequest{Branch: body.Branch, Notify: true})); p == nil {
			review += "&job=" + j.id
		}
		http.Redirect(v.w, v.r, review, http.StatusSeeOther)
	}
}
