package server

import (
	"context"
	"errors"
	"net/http"

	"github.com/apache/iceberg-go/catalog"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/trust/refusal"
)

type auditRequest struct {
	Branch       string   `json:"branch"`
	ExpectTables []string `json:"expect_tables"`
	Notify       bool     `json:"notify"`
}

func (a auditRequest) check() *problem { return checkBranch(a.Branch) }

// auditing is the work of an audit that answers 200 whatever its verdict.
func (s *generation) auditing(c caller, a auditRequest) work {
	return s.recorded("audit", c, func(ctx context.Context) reply {
		report, err := a.run(ctx, s.engine.As(c.name))
		return outcome(ctx, http.StatusOK, report, err)
	})
}

func (a auditRequest) run(ctx context.Context, e *engine.Engine) (*engine.Report, error) {
	report, err := e.Audit(ctx, a.Branch, engine.AuditOptions{ExpectTables: a.ExpectTables})
	if err == nil && a.Notify {
		e.Notify(ctx, report)
	}
	return report, err
}

// preMerge never answers 202: a caller that checks only for 2xx would take that for a pass.
func (s *generation) preMerge(r *http.Request, c caller) reply {
	// It moves nothing, so it takes the body of `curl -d`, or of any webhook, whatever type that claims.
	r.Header.Set("Content-Type", "application/json")
	body := auditRequest{Notify: true}
	if p := decode(r, &body); p != nil {
		return p.reply()
	}
	return s.heavy.do(r.Context(), s.recorded("audit", c, func(ctx context.Context) reply {
		e := s.engine.As(c.name)
		report, err := body.run(ctx, e)
		inside.Of(e).KeepHookRefusal(ctx, body.Branch, report, err)
		return verdict(ctx, report, err)
	}))
}

func (s *generation) audit(r *http.Request, c caller, body auditRequest) reply {
	if !wantsAsync(r) {
		return s.heavy.do(r.Context(), s.auditing(c, body))
	}
	j, p := s.start(r, c, s.auditing(c, body))
	return jobReply(r, j, p)
}

type publishRequest struct {
	Branch string `json:"branch"`
	// Digest is a pointer so that an empty one, from a variable that wasn't set, is refused.
	Digest       *string  `json:"digest"`
	Receipt      string   `json:"receipt"`
	ExpectTables []string `json:"expect_tables"`
	Rebase       bool     `json:"rebase"`
	ApprovalID   string   `json:"approval_id"`
}

func (p publishRequest) check() *problem {
	if p.Receipt != "" && p.Digest == nil {
		return badRequest("a receipt needs the digest of its audit")
	}
	if fault := checkBranch(p.Branch); fault != nil || p.Digest == nil {
		return fault
	}
	return checkDigest(*p.Digest)
}

// publish goes on if its caller hangs up: a commit is not something to cut short.
func (s *generation) publish(r *http.Request, c caller, body publishRequest) reply {
	opts := engine.PublishOptions{Door: refusal.DoorAPI, Rebase: body.Rebase, ApprovalID: body.ApprovalID, RequireApproval: c.agent || body.ApprovalID != ""}
	opts.ExpectTables, opts.Receipt = body.ExpectTables, body.Receipt
	if body.Digest != nil {
		opts.Digest = *body.Digest
	}
	j, p := s.startOnce(r, c, body, s.recorded("publish", c, func(ctx context.Context) reply {
		report, err := s.engine.As(c.name).Publish(ctx, body.Branch, opts)
		return verdict(ctx, report, err)
	}))
	return jobReply(r, j, p)
}

type rollbackRequest struct {
	Block int64 `json:"block"`
}

func (b rollbackRequest) check() *problem {
	if b.Block < 1 {
		return badRequest("block is required: the number of a ledger block, from 1")
	}
	return nil
}

func (s *generation) rollback(r *http.Request, c caller, body rollbackRequest) reply {
	j, p := s.startOnce(r, c, body, s.recorded("rollback", c, func(ctx context.Context) reply {
		report, err := s.engine.As(c.name).Rollback(ctx, body.Block, engine.PublishOptions{Door: refusal.DoorAPI})
		return verdict(ctx, report, err)
	}))
	return jobReply(r, j, p)
}

func (s *generation) branches(r *http.Request, c caller) reply {
	return s.light.do(r.Context(), func(ctx context.Context) reply {
		branches, err := s.engine.As(c.name).Branches(ctx)
		return outcome(ctx, http.StatusOK, branchList{branches}, err)
	})
}

type branchList struct {
	Branches []engine.Branch `json:"branches"`
}

type branchRequest struct {
	Branch string   `json:"branch"`
	From   string   `json:"from"`
	Tables []string `json:"tables"`
}

func (b branchRequest) check() *problem {
	if p := checkBranch(b.Branch); p != nil {
		return p
	}
	if err := lake.CheckBranchName(b.Branch); err != nil {
		return badRequest("%v", err)
	}
	return nil
}

func (s *generation) createBranch(r *http.Request, c caller, body branchRequest) reply {
	return s.light.do(context.WithoutCancel(r.Context()), func(ctx context.Context) reply {
		branch, err := s.engine.As(c.name).CreateBranchOn(ctx, body.Branch, body.Tables, engine.BranchOptions{From: body.From})
		if errors.Is(err, lake.ErrNotGoverned) || errors.Is(err, catalog.ErrNoSuchTable) {
			return (&problem{http.StatusNotFound, "no_such_table", err.Error()}).reply()
		}
		return outcome(ctx, http.StatusCreated, branch, err)
	})
}
