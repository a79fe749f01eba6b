package server

import (
	"net/http"
	"time"

	"github.com/wapgate/wapgate/internal/present/page"
	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
)

// patience is how long a page waits for its audit before it shows that it is waiting.
const patience = 5 * time.Second

// reviewPage audits a branch, or shows the job that the address names: a long audit, or a publish.
func (s *generation) reviewPage(v visit) {
	branch := v.r.URL.Query().Get("branch")
	if p := checkBranch(branch); p != nil {
		s.showProblem(v, p, "")
		return
	}
	j, ok := s.jobOf(v.caller, v.r.URL.Query().Get("job"))
	if !ok {
		var p *problem
		if j, p = s.start(v.r, v.caller, s.auditing(v.caller, auditRequest{Branch: branch}, false)); p != nil {
			s.showProblem(v, p, branch)
			return
		}
	}
	if !j.wait(v.r.Context(), patience) {
		waiting := page.Notice{Title: "Working on " + branch, Text: "This page goes on by itself.", Refresh: view.ReviewPath(branch) + "&job=" + j.id}
		s.show(v.w, http.StatusOK, v.frame.Notice(waiting))
		return
	}
	switch body := j.reply.body.(type) {
	case *report.Report:
		s.show(v.w, http.StatusOK, v.frame.Review(body, s.signingForm(v.r.Context(), body)))
	case *problem:
		s.showProblem(v, body, branch)
	}
}
