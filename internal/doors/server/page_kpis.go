package server

import (
	"context"
	"net/http"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
)

const kpisPerPage = 12

type kpiList struct {
	KPIs     []engine.KPIHistory `json:"kpis"`
	NextPage string              `json:"next,omitempty"`
	// alone reports that one KPI was asked for.
	alone bool
}

func (s *generation) kpis(r *http.Request, _ caller) reply {
	filter, paging, p := blockSearchOf(r, figureLimits)
	if p != nil {
		return p.reply()
	}
	name, p := queryText(r, "kpi", maxFilterLength)
	if p != nil {
		return p.reply()
	}
	number, p := queryNumber(r, "page", 1, 1, 100_000)
	if p != nil {
		return p.reply()
	}
	return s.light.do(r.Context(), func(ctx context.Context) reply {
		if name != "" {
			found, err := s.engine.History(ctx, []string{name}, filter, paging)
			if err != nil {
				return searchOutcome(ctx, nil, err)
			}
			return reply{http.StatusOK, kpiList{found, nextAddress(r, "before", found[0].Next), true}}
		}
		known, err := inside.Of(s.engine).KPINames(ctx)
		if err != nil {
			return searchOutcome(ctx, nil, err)
		}
		names, pages, p := pageOf(known, number, kpisPerPage)
		if p != nil {
			return p.reply()
		}
		var list kpiList
		if number < pages {
			list.NextPage = nextAddress(r, "page", int64(number+1))
		}
		list.KPIs, err = s.engine.History(ctx, names, filter, paging)
		return searchOutcome(ctx, list, err)
	})
}

func (s *generation) kpisPage(v visit) {
	switch body := s.kpis(v.r, v.caller).body.(type) {
	case *problem:
		s.showProblem(v, body)
	case kpiList:
		if body.alone {
			s.show(v.w, http.StatusOK, v.frame.KPI(body.KPIs[0], body.NextPage, newestAddress(v.r)))
		} else {
			s.show(v.w, http.StatusOK, v.frame.KPIs(body.KPIs, body.NextPage))
		}
	}
}
