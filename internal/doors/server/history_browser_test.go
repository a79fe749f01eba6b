package server

import (
	"testing"

	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

func TestSlowInChromiumAnAuditorSearchesTheLedgerAndFollowsAKPI(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	shop := servetest.NewShop(t, servetest.Logins)
	eventfulLedger(t).WriteBeside(shop.Path)
	host := servetest.NewHost(t, shop.Path)
	host.Serve()
	browse(t, host, "history")
}
