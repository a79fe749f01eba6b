package server

import (
	"context"
	"errors"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/present/page"
	"github.com/wapgate/wapgate/internal/support/suggest"
)

const maxFilterLength = 1000

// effortOf is how many entries a search may read in vain. A first page must come at
// once. Whoever asks for a later or a longer one would rather wait than ask again.
func effortOf(r *http.Request, limit, usualLimit int) int {
	if r.URL.Query().Has("before") || limit > usualLimit {
		return 2000
	}
	return 200
}

// ledgerFilter reads table, branch, person, since and until.
func ledgerFilter(r *http.Request) (f engine.LogFilter, p *problem) {
	var since, until string
	for name, into := range map[string]*string{"table": &f.Table, "branch": &f.Branch, "person": &f.Person, "since": &since, "until": &until} {
		if *into, p = queryText(r, name, maxFilterLength); p != nil {
			return f, p
		}
	}
	f, err := f.During(since, until, time.Now())
	if err != nil {
		return f, badRequest("%v", err)
	}
	return f, nil
}

// ledgerSearch reads the filter, before and limit.
func ledgerSearch(r *http.Request, usualLimit, maxLimit int) (f engine.LogFilter, paging engine.LogPaging, p *problem) {
	if paging.Limit, p = queryNumber(r, "limit", usualLimit, 1, maxLimit); p != nil {
		return f, paging, p
	}
	before, p := queryNumber(r, "before", 0, 1, math.MaxInt32)
	if p != nil {
		return f, paging, p
	}
	paging.Before, paging.Effort = int64(before), effortOf(r, paging.Limit, usualLimit)
	f, p = ledgerFilter(r)
	return f, paging, p
}

// searchOutcome is outcome for a search of the ledger.
func searchOutcome(ctx context.Context, body any, err error) reply {
	switch {
	case errors.Is(err, engine.ErrNoBlock):
		return (&problem{http.StatusNotFound, "no_such_page", err.Error()}).reply()
	case errors.Is(err, engine.ErrNoKPI):
		return (&problem{http.StatusNotFound, "no_such_kpi", err.Error()}).reply()
	}
	return outcome(ctx, http.StatusOK, body, err)
}

type blockList struct {
	*engine.LogPage
	NextPage string `json:"next,omitempty"`
	// tables are those that the filter offers.
	tables []string
	// unknownTable is for the page. A program gets an empty list.
	unknownTable *problem
}

func (s *generation) blocks(r *http.Request, c caller) reply {
	filter, paging, p := ledgerSearch(r, 50, 1000)
	if p != nil {
		return p.reply()
	}
	return s.light.do(r.Context(), c.name, func(ctx context.Context) reply {
		tables, _, err := inside.Of(s.engine).Ledger().Named(ctx)
		if err != nil {
			return searchOutcome(ctx, nil, err)
		}
		found, err := s.engine.SearchLog(ctx, filter, paging)
		if err != nil {
			return searchOutcome(ctx, nil, err)
		}
		return reply{http.StatusOK, blockList{
			LogPage: found, NextPage: nextAddress(r, "before", found.Next),
			tables: tables, unknownTable: s.checkLedgerTable(filter.Table, tables),
		}}
	})
}

// checkLedgerTable refuses a name that neither the config nor a block knows.
func (s *generation) checkLedgerTable(name string, sealed []string) *problem {
	if _, governed := s.cfg.Table(name); name == "" || governed || slices.Contains(sealed, name) {
		return nil
	}
	message := name + " is not governed, and no block names it"
	if nearest := suggest.Nearest(name, sealed); nearest != "" {
		message += "; did you mean " + nearest + "?"
	}
	return &problem{http.StatusNotFound, "no_such_table", message}
}

func (s *generation) searchForm(r *http.Request) page.Search {
	return page.Search{Query: r.URL.Query(), People: slices.Sorted(maps.Keys(s.cfg.People))}
}

func (s *generation) ledgerPage(v visit) {
	body := page.Ledger{Search: s.searchForm(v.r)}
	answer := s.blocks(v.r, v.caller)
	switch found := answer.body.(type) {
	case *problem:
		if found.status != http.StatusBadRequest {
			s.showProblem(v, found, "")
			return
		}
		// The form comes back as it was typed.
		body.Fault = found.message
	case blockList:
		if found.unknownTable != nil {
			s.showProblem(v, found.unknownTable, "")
			return
		}
		body.Page, body.Tables = *found.LogPage, found.tables
		body.Older, body.Newest = found.NextPage, newestAddress(v.r)
	}
	s.show(v.w, answer.status, v.frame.Ledger(body))
}
