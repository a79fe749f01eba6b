package ledger_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/test/ledgertest"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// distant is a store that takes as long to answer as a bucket does.
type distant struct{ store.Store }

func (d distant) Get(ctx context.Context, key string) ([]byte, error) {
	time.Sleep(20 * time.Millisecond)
	return d.Store.Get(ctx, key)
}

// BenchmarkFirstPage opens the ledger anew for each page, so that nothing is cached.
func BenchmarkFirstPage(b *testing.B) {
	paging, day := ledger.Paging{Limit: 50, Effort: 200}, ledgertest.Start
	search := func(f ledger.Filter) func(*ledger.Ledger) int {
		return func(l *ledger.Ledger) int { return len(must(l.Search(b.Context(), f, paging)).Blocks) }
	}
	pages := []struct {
		name string
		read func(*ledger.Ledger) int
	}{
		{"all", search(ledger.Filter{})},
		{"busy_table", search(ledger.Filter{Table: "sales.orders"})},
		{"rare_table", search(ledger.Filter{Table: "sales.rare"})},
		{"rare_person", search(ledger.Filter{Person: "cfo"})},
		{"old_branch", search(ledger.Filter{Branch: "etl/3"})},
		{"old_day", search(ledger.Filter{Since: day, Until: day.AddDate(0, 0, 1)})},
		{"kpi", func(l *ledger.Ledger) int {
			return len(must(l.KPIHistories(b.Context(), []ledger.KPI{{Name: "revenue"}}, ledger.Filter{}, ledger.Paging{Limit: 30, Effort: 200}))[0].Points)
		}},
	}
	for _, size := range []int{50, 5000} {
		s := ledgertest.New(b).Grow(size, func(block *ledger.Block, _ *report.Report) {
			if block.Number == 2 {
				block.Actor, block.Tables = "cfo", tablesNamed("sales.orders", "sales.rare")
			}
		})
		for _, where := range []string{"memory", "bucket"} {
			for _, page := range pages {
				b.Run(fmt.Sprintf("%s/%s/%d", where, page.name, size), func(b *testing.B) {
					counter := &faulty{Store: s}
					if where == "bucket" {
						counter.Store = distant{s}
					}
					b.ReportAllocs()
					for b.Loop() {
						if page.read(s.Open(counter)) == 0 {
							b.Fatal("the page is empty")
						}
					}
					b.ReportMetric(float64(counter.requests.Load())/float64(b.N), "requests/op")
				})
			}
		}
	}
}
