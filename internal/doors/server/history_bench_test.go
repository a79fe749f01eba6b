package server

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/test/ledgertest"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// BenchmarkHistoryPages draws first pages on a running server whose state is a folder.
func BenchmarkHistoryPages(b *testing.B) {
	for _, size := range []int{50, 5000} {
		shop := servetest.NewShop(b, servetest.Logins+"  rate: 1000000\n")
		ledgertest.New(b).Grow(size, nil).WriteBeside(shop.Path)
		server, err := New(b.Context(), Options{Engine: engine.Options{Config: shop.Path, CacheDir: b.TempDir()}, Log: slog.New(slog.NewJSONHandler(io.Discard, nil))})
		testenv.Check(b, err)
		b.Cleanup(server.Close)
		for _, path := range []string{"ledger", "ledger?table=sales.orders", "ledger?person=cfo", "ledger?branch=etl/3", "ledger?until=2022-01-01", "kpis"} {
			b.Run(fmt.Sprint(path, "/", size), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					request, reply := httptest.NewRequest(http.MethodGet, "http://localhost/"+path, nil), httptest.NewRecorder()
					request.Header.Set("Authorization", "Bearer "+servetest.Token("cfo"))
					if server.answer(reply, request); reply.Code != http.StatusOK {
						b.Fatal(reply.Code, reply.Body)
					}
				}
			})
		}
	}
}
