package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/internal/trust/quorum"
)

// reply is a status and a body: a *problem, a *job to poll, or anything that encodes as JSON.
type reply struct {
	status int
	body   any
}

// problem is an error, as the API reports it.
type problem struct {
	status        int
	code, message string
}

func (p *problem) Error() string { return p.message }
func (p *problem) reply() reply  { return reply{p.status, p} }

func notForAgents(action string) *problem {
	return &problem{http.StatusForbidden, "forbidden", "an agent can't " + action + "; ask a person"}
}

var errBug = &problem{http.StatusInternalServerError, "internal", "wapgate has a bug; see the server's log"}

// outcome is the reply to an engine call.
func outcome(ctx context.Context, status int, body any, err error) reply {
	if err == nil {
		return reply{status, body}
	}
	return problemOf(ctx, err).reply()
}

// problemOf gives an engine's error its status and its code.
func problemOf(ctx context.Context, err error) *problem {
	// What the command line reports as exit 2 is the lake's or the config's fault, not the server's.
	p := &problem{http.StatusFailedDependency, "cannot_evaluate", option.WithFlags(err)}
	switch {
	case errors.Is(err, engine.ErrUnsettled):
		p.status, p.code = http.StatusServiceUnavailable, "unsettled"
	case errors.Is(err, engine.ErrAuditChanged):
		p.status, p.code = http.StatusConflict, changeCode(err)
	case engine.IsConflict(err):
		p.status, p.code = http.StatusConflict, "conflict"
	case errors.Is(err, lake.ErrBranchExists):
		p.status, p.code = http.StatusConflict, "branch_exists"
	case errors.Is(err, lake.ErrNoBranch):
		p.status, p.code = http.StatusNotFound, "no_such_branch"
	case errors.Is(err, engine.ErrApprovalRequired):
		p.status, p.code = http.StatusForbidden, "approval_required"
	case errors.Is(err, engine.ErrRefused):
		p.status, p.code = http.StatusForbidden, "refused"
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		p.code, p.message = "timeout", "it took longer than server.timeout: "+p.message
	case ctx.Err() != nil:
		p.status, p.code = http.StatusServiceUnavailable, "cancelled"
	}
	return p
}

// changeCode is the code of an engine.ErrAuditChanged. Only a receipt tells what has changed.
func changeCode(err error) string {
	switch {
	case errors.Is(err, quorum.ErrEdited):
		return "change_edited"
	case errors.Is(err, quorum.ErrOutgrown):
		return "finding_grew"
	case errors.Is(err, quorum.ErrMainMoved):
		return "main_moved"
	}
	return "branch_moved"
}

// verdict is the reply of a call whose status is its verdict: 200 only for a pass.
func verdict(ctx context.Context, r *report.Report, err error) reply {
	status := http.StatusUnprocessableEntity
	if err == nil && r.Verdict == report.Pass {
		status = http.StatusOK
	} else if err == nil && r.Verdict == report.NeedsApproval {
		status = http.StatusPreconditionRequired
	}
	return outcome(ctx, status, r, err)
}

// public is a reply's body as it is sent.
func (s *generation) public(body any) any {
	if p, ok := body.(*problem); ok {
		return map[string]any{"error": map[string]string{"code": p.code, "message": s.secrets.Replace(p.message)}}
	}
	return body
}

func (s *generation) send(w http.ResponseWriter, r reply) {
	if j, ok := r.body.(*job); ok {
		w.Header().Set("Location", "/v1/jobs/"+j.id)
		r.body = s.describe(j)
	}
	body, err := json.Marshal(s.public(r.body))
	if err != nil {
		s.log.Error("a reply could not be encoded", "error", err)
		s.send(w, errBug.reply())
		return
	}
	write(w, r.status, "application/json", append(body, '\n'))
}

func write(w http.ResponseWriter, status int, contentType string, body []byte) {
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "2")
	}
	w.Header().Set("Content-Type", contentType)
	// Nothing can be done for a peer that has gone or stalled, so these errors are dropped.
	// The server lifts the deadline when the request ends.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTime))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
