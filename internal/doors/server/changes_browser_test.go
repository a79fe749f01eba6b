package server

import (
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

func TestSlowInChromiumAnApproverReadsWhatChanges(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	shop := servetest.NewShop(t, servetest.Logins)
	table := withAccounts(t, shop)
	table.Branch("fix").As("etl").Update(laketest.Where("id", 6), func(row laketest.Row) { row["note"] = strings.Repeat("A long note. ", 400) })
	shop.Orders.Main().Append(ordersOf(100, 26_100, 0))
	shop.Orders.Branch("all").As("etl").Overwrite(laketest.All, ordersOf(100, 26_100, 1))
	shop.Orders.Branch("fix").As("etl").Overwrite(laketest.Where("id", 1), []any{1, 1001})
	host := servetest.NewHost(t, shop.Path)
	host.Serve()
	browse(t, host, "changes")
}

func ordersOf(from, to, amount int) (rows []laketest.Row) {
	for id := from; id < to; id++ {
		rows = append(rows, laketest.Row{"id": id, "amount": amount})
	}
	return rows
}
