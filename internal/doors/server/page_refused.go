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

// refusalSearchOf is searchOf where before is a record's id.
func refusalSearchOf(r *http.Request) (engine.RefusedOptions, *problem) {
	var opts engine.RefusedOptions
	filter, paging, p := searchOf(r, listLimits)
	if p != nil {
		return opts, p
	}
	opts.Filter, opts.Limit, opts.Effort = filter, paging.Limit, paging.Effort
	opts.Before, p = queryText(r, "before", maxFilterLength)
	if p == nil && r.URL.Query().Has("before") && !refusal.IsID(opts.Before) {
		p = badRequest("before must be the id of a refused publish")
	}
	return opts, p
}

func (s *generation) refused(r *http.Request, _ caller) reply {
	opts, p := refusalSearchOf(r)
	if p != nil {
		return p.reply()
	}
	return s.light.do(r.Context(), func(ctx context.Context) reply {
		found, err := s.engine.Refused(ctx, opts)
		if err != nil {
			return problemOf(ctx, err).reply()
		}
		if opts.Table != "" && len(found.Records) == 0 && found.Next == "" && opts.Before == "" {
			tables, _, err := inside.Of(s.engine).Ledger().Named(ctx)
			if err != nil {
				return problemOf(ctx, err).reply()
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
	answer := s.refused(v.r, v.caller)
	s.showSearch(v, answer, func(form page.Search) page.Document {
		body := page.Refused{Search: form}
		if found, listed := answer.body.(refusalList); listed {
			body.Page, body.Older, body.Tables = *found.Refusals, found.NextPage, found.tables()
		}
		return v.frame.Refused(body)
	})
}

// tables are those that the filter offers.
func (l refusalList) tables() []string {
	var names []string
	for _, rec := range l.Records {
		names = append(names, rec.Tables...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
