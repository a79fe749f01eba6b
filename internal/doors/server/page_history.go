package server

import (
	"net/http"

	"github.com/wapgate/wapgate/internal/present/page"
)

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
