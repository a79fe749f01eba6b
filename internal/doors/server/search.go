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
	"github.com/wapgate/wapgate/internal/present/page"
	"github.com/wapgate/wapgate/internal/support/suggest"
)

const maxFilterLength = 1000

// limits are how many entries a search gives unless it asks for a number, and the most that it may ask for.
type limits struct{ usual, most int }

var (
	listLimits   = limits{usual: 50, most: 1000}
	figureLimits = limits{usual: 30, most: 200}
)

// searchOf reads what the searches of blocks and of refusals share: all but the value of before.
func searchOf(r *http.Request, l limits) (filter engine.LogFilter, paging engine.LogPaging, p *problem) {
	if paging.Limit, p = queryNumber(r, "limit", l.usual, 1, l.most); p != nil {
		return filter, paging, p
	}
	// The effort is how many entries it may read in vain. A first page must come at once.
	// Whoever asks for a later or a longer one would rather wait than ask again.
	paging.Effort = 200
	if r.URL.Query().Has("before") || paging.Limit > l.usual {
		paging.Effort = 2000
	}
	filter, p = filterOf(r)
	return filter, paging, p
}

// blockSearchOf is searchOf where before is a block's number.
func blockSearchOf(r *http.Request, l limits) (engine.LogFilter, engine.LogPaging, *problem) {
	filter, paging, p := searchOf(r, l)
	if p != nil {
		return filter, paging, p
	}
	before, p := queryNumber(r, "before", 0, 1, math.MaxInt32)
	paging.Before = int64(before)
	return filter, paging, p
}

func filterOf(r *http.Request) (engine.LogFilter, *problem) {
	given := map[string]string{}
	for _, name := range page.Filters {
		var p *problem
		if given[name], p = queryText(r, name, maxFilterLength); p != nil {
			return engine.LogFilter{}, p
		}
	}
	filter := engine.LogFilter{Table: given["table"], Branch: given["branch"], Person: given["person"]}
	filter, err := filter.During(given["since"], given["until"], time.Now())
	if err != nil {
		return filter, badRequest("%v", err)
	}
	return filter, nil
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

// showSearch draws a search's answer under its form. A form that is at fault comes back as it was typed.
func (s *generation) showSearch(v visit, answer reply, draw func(page.Search) page.Document) {
	form := page.Search{Query: v.r.URL.Query(), People: slices.Sorted(maps.Keys(s.cfg.People))}
	p, failed := answer.body.(*problem)
	switch {
	case !failed:
		form.Newest = newestAddress(v.r)
	case p.status == http.StatusBadRequest:
		form.Fault = p.message
	default:
		s.showProblem(v, p)
		return
	}
	s.show(v.w, answer.status, draw(form))
}
