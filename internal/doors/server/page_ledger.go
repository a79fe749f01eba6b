package server

import (
	"context"
	"net/http"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/present/page"
)

type blockList struct {
	*engine.LogPage
	NextPage string `json:"next,omitempty"`
	// tables are those that the filter offers.
	tables []string
	// unknownTable is for the page. A program gets an empty list.
	unknownTable *problem
}

func (s *generation) blocks(r *http.Request, _ caller) reply {
	filter, paging, p := blockSearchOf(r, listLimits)
	if p != nil {
		return p.reply()
	}
	return s.light.do(r.Context(), func(ctx context.Context) reply {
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

func (s *generation) ledgerPage(v visit) {
	answer := s.blocks(v.r, v.caller)
	found, listed := answer.body.(blockList)
	if found.unknownTable != nil {
		s.showProblem(v, found.unknownTable)
		return
	}
	s.showSearch(v, answer, func(form page.Search) page.Document {
		body := page.Ledger{Search: form}
		if listed {
			body.Page, body.Older, body.Tables = *found.LogPage, found.NextPage, found.tables
		}
		return v.frame.Ledger(body)
	})
}
