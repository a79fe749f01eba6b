package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
)

// reviewPage shows the block that published a branch. Any other branch it audits, unless the address names a job that does.
func (s *generation) reviewPage(v visit) {
	branch := v.r.URL.Query().Get("branch")
	if p := checkBranch(branch); p != nil {
		s.showProblem(v, p)
		return
	}
	state := s.stateOf(v, branch)
	if state.PublishedAs > 0 {
		s.showPublished(v, branch, state)
		return
	}
	j, ok := s.jobOf(v.r.Context(), v.caller, v.r.URL.Query().Get("job"))
	if !ok {
		var p *problem
		if j, p = s.start(v.r, v.caller, s.auditing(v.caller, auditRequest{Branch: branch})); p != nil {
			s.showBranchProblem(v, p, branch)
			return
		}
	}
	if !j.wait(v.r.Context(), patience) {
		s.showWaiting(v, "Working on "+branch, view.ReviewPath(branch)+"&job="+j.id)
		return
	}
	switch body := j.result().body.(type) {
	case *report.Report:
		s.showReport(v, body, state)
	case *problem:
		s.showUnaudited(v, body, branch)
	}
}

// stateOf is zero if the state can't be told. The audit then says what is wrong.
func (s *generation) stateOf(v visit, branch string) engine.BranchState {
	state, _ := s.light.do(v.r.Context(), func(ctx context.Context) reply {
		state, err := s.engine.BranchState(ctx, branch)
		return outcome(ctx, http.StatusOK, state, err)
	}).body.(engine.BranchState)
	return state
}

func (s *generation) showReport(v visit, r *report.Report, state engine.BranchState) {
	switch {
	case r.Block != nil:
		// The job was a publish, and only its block can say whether that still stands.
		http.Redirect(v.w, v.r, view.BlockPath(*r.Block), http.StatusSeeOther)
	case r.BranchState != nil:
		// It was published after its state was read.
		s.showPublished(v, r.Branch, *r.BranchState)
	default:
		shown := *r
		if block := state.PartlyPublishedAs; block > 0 {
			shown.Warnings = append(slices.Clone(r.Warnings), fmt.Sprintf("Part of this branch was published as block %d. This page is about the rest.", block))
		}
		s.show(v.w, http.StatusOK, v.frame.Review(&shown, s.signingForm(v.r.Context(), r)))
	}
}

// showUnaudited says why a branch has no report.
func (s *generation) showUnaudited(v visit, p *problem, branch string) {
	switch p.code {
	case "cannot_evaluate", "timeout", "conflict":
		s.show(v.w, p.status, v.frame.Unaudited(branch, s.secrets.Replace(p.message), p.code == "conflict"))
	default:
		s.showBranchProblem(v, p, branch)
	}
}
