package server

import (
	"context"
	"net/http"
	"slices"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/present/page"
	"github.com/wapgate/wapgate/internal/trust/refusal"
)

type refusalList struct {
	*engine.Refusals
	NextPage string `json:"next,omitempty"`
}

// refusedSearch reads the filter, before and limit.
func refusedSearch(r *http.Request) (opts engine.RefusedOptions, p *problem) {
	const usualLimit = 50
	if opts.Limit, p = queryNumber(r, "limit", usualLimit, 1, 1000); p != nil {
		return opts, p
	}
	if opts.Before, p = queryText(r, "before", maxFilterLength); p != nil {
		return opts, p
	}
	if r.URL.Query().Has("before") && !refusal.IsID(opts.Before) {
		return opts, badRequest("before must be the id of a refused publish")
	}
	opts.Effort = effortOf(r, opts.Limit, usualLimit)
	opts.Filter, p = ledgerFilter(r)
	return opts, p
}

func (s *generation) refused(r *http.Request, c caller) reply {
	opts, p := refusedSearch(r)
	if p != nil {
		return p.reply()
	}
	return s.light.do(r.Context(), c.name, func(ctx context.Context) reply {
		found, err := s.engine.Refused(ctx, opts)
		if err != nil {
			return outcome(ctx, 0, nil, err)
		}
		if opts.Table != "" && len(found.Records) == 0 && found.Next == "" && opts.Before == "" {
			tables, _, err := inside.Of(s.engine).Ledger().Named(ctx)
			if err != nil {
				return outcome(ctx, 0, nil, err)
			}
			if p := s.checkLedgerTable(opts.Table, tables); p != nil {
				return p.reply()
			}
		}
		for i, file := range found.Unreadable {
			found.Unreadable[i].Problem = s.secrets.Replace(file.Problem)
		}
		list := refusalList{Refusals: found}
		if found.Next != "" {
			list.NextPage = addressWith(r, "before", found.Next)
		}
		return reply{http.StatusOK, list}
	})
}

func (s *generation) refusedPage(v visit) {
	body := page.Refused{Search: s.searchForm(v.r)}
	answer := s.refused(v.r, v.caller)
	switch found := answer.body.(type) {
	case *problem:
		if found.status != http.StatusBadRequest {
			s.showProblem(v, found, "")
			return
		}
		body.Fault = found.message
	case refusalList:
		body.Page, body.Older, body.Newest = *found.Refusals, found.NextPage, newestAddress(v.r)
		for _, rec := range found.Records {
			body.Tables = append(body.Tables, rec.Tables...)
		}
		body.Tables = slices.Compact(slices.Sorted(slices.Values(body.Tables)))
	}
	s.show(v.w, answer.status, v.frame.Refused(body))
}
