package server

import (
	"cmp"
	"encoding/base64"
	"encoding/pem"
	"net/http"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/present/page"
	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
)

// patience is how long a page waits for its audit before it shows that it is waiting.
const patience = 5 * time.Second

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
			s.showLogin(w, p.status, r.URL.RequestURI(), "")
		default:
			s.showProblem(v, p, "")
		}
	}
}

func (s *generation) show(w http.ResponseWriter, status int, d page.Document) {
	html, err := d.HTML()
	if err != nil {
		s.log.Error("a page could not be drawn", "error", err)
		write(w, http.StatusInternalServerError, "text/plain", []byte("wapgate has a bug; see the server's log\n"))
		return
	}
	write(w, status, "text/html; charset=utf-8", []byte(html))
}

func (s *generation) showProblem(v visit, p *problem, branch string) {
	title := cmp.Or(map[string]string{
		"branch_moved":   "The branch has moved, so nothing was published",
		"conflict":       "The branch conflicts with main",
		"unsettled":      "The publish is not settled",
		"no_such_branch": "No such branch",
		"queue_full":     "The server is busy",
	}[p.code], "That couldn't be done")
	s.show(v.w, p.status, v.frame.Notice(page.Notice{Title: title, Text: s.secrets.Replace(p.message), Branch: branch}))
}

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
		s.show(v.w, http.StatusOK, v.frame.Review(body, s.publicKeys()))
	case *problem:
		s.showProblem(v, body, branch)
	}
}

// publicKeys lets the page put a name to a key.
func (s *generation) publicKeys() map[string]string {
	keys := map[string]string{}
	for name, person := range s.cfg.People {
		if block, _ := pem.Decode([]byte(person.PublicKey)); block != nil {
			keys[name] = base64.StdEncoding.EncodeToString(block.Bytes)
		}
	}
	return keys
}

func (s *generation) branchesPage(v visit) {
	switch body := s.branches(v.r, v.caller).body.(type) {
	case *problem:
		s.showProblem(v, body, "")
	case branchList:
		var rows []page.Branch
		for _, b := range body.Branches {
			row := page.Branch{Name: b.Name, Authors: b.Authors, Updated: b.Updated, Ahead: b.Ahead, Behind: b.Behind}
			for _, head := range b.Tables {
				if head.Ahead > 0 {
					row.Tables = append(row.Tables, head.Name)
				}
			}
			rows = append(rows, row)
		}
		// Those that main already holds go last.
		slices.SortStableFunc(rows, func(a, b page.Branch) int {
			return cmp.Or(min(b.Ahead, 1)-min(a.Ahead, 1), b.Updated.Compare(a.Updated))
		})
		s.show(v.w, http.StatusOK, v.frame.Branches(rows))
	}
}

func (s *generation) ledgerPage(v visit) {
	switch body := s.blocks(v.r, v.caller).body.(type) {
	case *problem:
		s.showProblem(v, body, "")
	case blockList:
		ledger := page.Ledger{Blocks: body.Blocks}
		if n := len(body.Blocks); n > 0 && body.Blocks[n-1].Number > 1 && len(v.r.URL.Query()) == 0 {
			ledger.Older = "/ledger?limit=1000"
		}
		s.show(v.w, http.StatusOK, v.frame.Ledger(ledger))
	}
}
