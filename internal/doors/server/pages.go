package server

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/wapgate/wapgate/internal/present/page"
)

// visit is a request for a page, by someone who is logged in.
type visit struct {
	w http.ResponseWriter
	r *http.Request
	caller
	frame page.Frame
}

// page shows the login form, in place of the page, to a caller who isn't logged in.
func (s *generation) page(next func(visit)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c, p := s.admit(r)
		v := visit{w, r, c, page.Frame{Actor: c.name, CanLogOut: p == nil && s.logins.required}}
		switch {
		case p == nil:
			next(v)
		case p.status == http.StatusUnauthorized:
			s.askToLogIn(w, r)
		default:
			s.showProblem(v, p)
		}
	}
}

func (s *generation) show(w http.ResponseWriter, status int, d page.Document) {
	html, err := d.HTML()
	if err != nil {
		s.log.Error("a page could not be drawn", "error", err)
		write(w, http.StatusInternalServerError, "text/plain", []byte(errBug.message+"\n"))
		return
	}
	write(w, status, "text/html; charset=utf-8", []byte(html))
}

// refuse answers a request that no handler takes: a browser with a page, and a program with JSON.
func (s *generation) refuse(w http.ResponseWriter, r *http.Request, p *problem) {
	if !strings.Contains(r.Header.Get("Accept"), "text/html") {
		s.send(w, p.reply())
		return
	}
	s.showProblem(visit{w: w, r: r}, p)
}

var problemTitles = map[string]string{
	"branch_moved":   "The branch has moved, so nothing was published",
	"diff_changed":   "The rows have changed",
	"conflict":       "The branch conflicts with main",
	"unsettled":      "The publish is not settled",
	"no_such_branch": "No such branch",
	"not_found":      "There is no such page",
	"no_such_page":   "There is no such page",
	"no_such_block":  "No such block",
	"report_altered": "The report doesn't match its block",
	"no_such_kpi":    "No such KPI",
	"no_such_table":  "No such table",
	"queue_full":     "The server is busy",
}

func (s *generation) showProblem(v visit, p *problem) { s.showBranchProblem(v, p, "") }

// showBranchProblem also offers to audit the branch again.
func (s *generation) showBranchProblem(v visit, p *problem, branch string) {
	title := cmp.Or(problemTitles[p.code], "That couldn't be done")
	s.show(v.w, p.status, v.frame.Notice(page.Notice{Title: title, Text: s.secrets.Replace(p.message), Branch: branch}))
}

// patience is how long a page waits for a job before it shows that it is waiting.
const patience = 5 * time.Second

// showWaiting has the browser go on to an address in a moment.
func (s *generation) showWaiting(v visit, title, next string) {
	s.show(v.w, http.StatusOK, v.frame.Notice(page.Notice{Title: title, Text: "This page goes on by itself.", Refresh: next}))
}
