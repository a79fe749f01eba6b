package server

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/present/page"
	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/support/address"
)

const (
	inboxPageSize  = 25
	maxInboxPage   = 1_000_000
	maxSearchRunes = 255
)

// inboxQuery is which part of the inbox a request wants.
type inboxQuery struct {
	search string
	page   int
	// rows, if any, are the ids of those that an open page shows. It gets these, wherever they now belong.
	rows []string
}

func inboxQueryOf(r *http.Request) (q inboxQuery, p *problem) {
	if q.search, p = queryText(r, "q", maxSearchRunes); p != nil {
		return q, p
	}
	q.page, p = queryNumber(r, "page", 1, 1, maxInboxPage)
	return q, p
}

func (s *generation) inboxPage(v visit) {
	q, p := inboxQueryOf(v.r)
	if p != nil {
		s.showProblem(v, p)
		return
	}
	q.rows = strings.Fields(v.r.URL.Query().Get("rows"))
	q.rows = q.rows[:min(len(q.rows), inboxPageSize)]
	switch body := s.readInbox(v.r, v.caller, q).body.(type) {
	case *problem:
		s.showProblem(v, body)
	case page.Inbox:
		s.show(v.w, http.StatusOK, v.frame.Inbox(body))
	}
}

func (s *generation) inbox(r *http.Request, c caller) reply {
	q, p := inboxQueryOf(r)
	if p != nil {
		return p.reply()
	}
	return s.readInbox(r, c, q)
}

// readInbox answers from the kept verdicts, and never waits for an audit.
func (s *generation) readInbox(r *http.Request, c caller, q inboxQuery) reply {
	return s.light.do(r.Context(), func(ctx context.Context) reply {
		survey, err := inside.Of(s.engine.As(c.name)).Survey(ctx)
		if err != nil {
			return problemOf(ctx, err).reply()
		}
		for i := range survey.Branches {
			survey.Branches[i].StateError = s.secrets.Replace(survey.Branches[i].StateError)
		}
		b := s.boards.of(c, survey)
		inbox := page.Inbox{Search: q.search, Page: q.page, Signer: s.personOf(c), Time: time.Now().UTC()}
		rows := inboxRows(survey, b, inbox)
		if p := fillPage(&inbox, rows, q.rows); p != nil {
			return p.reply()
		}
		var shown []string
		for _, row := range inbox.Branches {
			shown = append(shown, row.Name)
		}
		b.look(shown, time.Now())
		s.inboxSeen.ring()
		return reply{http.StatusOK, inbox}
	})
}

// personOf returns the caller's name under `people`, or "". A login has taken its name from oidc.names already.
func (s *generation) personOf(c caller) string {
	if _, named := s.cfg.People[c.name]; named {
		return c.name
	}
	for name := range s.cfg.People {
		if address.Same(name, c.name) {
			return name
		}
	}
	return ""
}

// inboxRows lists the branches that the search finds, in the inbox's order.
func inboxRows(survey *inside.Survey, b *board, inbox page.Inbox) (rows []*page.InboxRow) {
	words := strings.Fields(strings.ToLower(inbox.Search))
	for i, known := range b.standings(survey, inbox.Time) {
		branch := survey.Branches[i]
		row := &page.InboxRow{
			Name: branch.Name, Tables: append([]string{}, branch.Tables...), Authors: branch.Authors, Updated: branch.Updated,
			PublishedAs: branch.PublishedAs, RolledBackBy: branch.RolledBackBy, PartlyPublishedAs: branch.PartlyPublishedAs,
			Summary: known.Summary, Current: known.current, Audited: known.audited.UTC(), ForYou: slices.Contains(known.Awaited, inbox.Signer),
		}
		if hasWords(row, words) {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b *page.InboxRow) int {
		return cmp.Or(urgency(a)-urgency(b), b.Updated.Compare(a.Updated), strings.Compare(a.Name, b.Name))
	})
	return rows
}

func hasWords(row *page.InboxRow, words []string) bool {
	if len(words) == 0 {
		return true
	}
	text := strings.ToLower(strings.Join(slices.Concat([]string{row.Name}, row.Tables, row.Authors), " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func urgency(row *page.InboxRow) int {
	if row.ForYou {
		return -1
	}
	return row.Verdict.Rank()
}

// fillPage counts all the rows, and gives the inbox those of its page, or else those with some ids.
func fillPage(inbox *page.Inbox, rows []*page.InboxRow, ids []string) *problem {
	onPage, pages, p := pageOf(rows, inbox.Page, inboxPageSize)
	if p != nil && len(ids) == 0 {
		return p
	}
	inbox.Total, inbox.Page, inbox.Pages = len(rows), min(inbox.Page, pages), pages
	for _, row := range rows {
		if row.ForYou {
			inbox.ForYou++
		}
		if row.Verdict == view.AwaitsApproval {
			inbox.NeedApproval++
		}
		if !row.Current {
			inbox.Checking++
		}
	}
	inbox.Branches = append([]*page.InboxRow{}, onPage...)
	for _, row := range inbox.Branches {
		inbox.Order = append(inbox.Order, row.ID())
	}
	if len(ids) > 0 {
		inbox.Branches = slices.DeleteFunc(rows, func(row *page.InboxRow) bool { return !slices.Contains(ids, row.ID()) })
	}
	return nil
}
