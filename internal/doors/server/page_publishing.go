package server

import (
	"net/http"

	"github.com/wapgate/wapgate/internal/present/page"
	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
)

// publishingPage follows the publish that a job makes, to its block or to the reason why there is none.
func (s *generation) publishingPage(v visit) {
	branch := v.r.URL.Query().Get("branch")
	if p := checkBranch(branch); p != nil {
		s.showProblem(v, p)
		return
	}
	shown := page.Publishing{Branch: branch, Title: "Nothing was published"}
	j, known := s.jobOf(v.r.Context(), v.caller, v.r.URL.Query().Get("job"))
	if !known {
		shown.Title = "This server has no record of that publish"
		shown.Text = "It may have been restarted since. The branch's page says whether it was published."
		s.show(v.w, http.StatusNotFound, v.frame.Publishing(shown))
		return
	}
	if !j.finished() {
		shown.Job = j.id
		s.show(v.w, http.StatusOK, v.frame.Publishing(shown))
		return
	}
	switch body := j.result().body.(type) {
	case *report.Report:
		if body.Block != nil {
			http.Redirect(v.w, v.r, view.BlockPath(*body.Block), http.StatusSeeOther)
			return
		}
		shown.Text = view.WhyNotPublished(body)
	case *problem:
		shown.Text, shown.Details = whyFailed(body), s.secrets.Replace(body.message)
		if body.code == "unsettled" || body.code == "internal" {
			shown.Title = "The publish did not finish"
		}
	default:
		http.Redirect(v.w, v.r, view.ReviewPath(branch), http.StatusSeeOther)
		return
	}
	s.show(v.w, j.result().status, v.frame.Publishing(shown))
}

func whyFailed(p *problem) string {
	switch p.code {
	case "change_edited":
		return "The branch or the rules have changed since you reviewed it, or a table's columns have."
	case "finding_grew":
		return "Main has moved since you reviewed the branch, and a finding is now new, larger or different."
	case "branch_moved", "main_moved":
		return "The branch or main has moved since you reviewed it."
	case "conflict":
		return "Main has changed in a way that conflicts with the branch, or kept changing for as long as the publish tried."
	case "no_such_branch":
		return "The branch no longer exists."
	case "refused":
		return "The server could not confirm which audit you reviewed."
	case "timeout":
		return "It took longer than the server allows."
	case "cancelled":
		return "The server was stopping."
	case "unsettled":
		return "Some or all of the change may be on main. Publishing the branch again finishes the work, and does nothing twice."
	case "internal":
		return "The server had a fault, and some or all of the change may be on main. Publishing the branch again does nothing twice."
	}
	return "The branch could not be checked or written. Whoever runs wapgate can tell why from the details."
}
