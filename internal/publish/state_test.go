package publish_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/test/ledgertest"
	"github.com/wapgate/wapgate/internal/test/signingtest"
	"github.com/wapgate/wapgate/internal/test/testenv"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/signing"
)

func TestBlocksWithAnOldTimeHideNoPublishBeforeThem(t *testing.T) {
	s := ledgertest.New(t).Grow(40, func(b *ledger.Block, _ *report.Report) {
		b.Tables[0].After = new(b.Number)
		if b.Number%2 == 0 {
			b.Time = b.Time.AddDate(-1, 0, 0)
		}
	})
	branch := lake.Branch{Name: "etl/1", Heads: []lake.Head{{Table: "sales.orders", Snapshot: 1, Time: ledgertest.Start}}}
	states, err := publish.States(t.Context(), s.Open(s), []lake.Branch{branch})
	if want := (report.BranchState{State: report.BranchPublished, PublishedAs: 1}); err != nil || states[0].BranchState != want {
		t.Fatalf("got %+v, %v", states, err)
	}
}

// BenchmarkStates asks about published branches that are spread over the whole ledger.
func BenchmarkStates(b *testing.B) {
	for _, size := range []struct{ branches, blocks int }{{10, 50}, {300, 5000}} {
		state, err := store.Open(b.Context(), b.TempDir())
		testenv.Check(b, err)
		gate, err := signingtest.NewSigner()
		testenv.Check(b, err)
		open := func() *ledger.Ledger {
			return ledger.New(state, func() (*signing.Verifier, error) { return gate.Public(), nil })
		}
		warm := open()
		var branches []lake.Branch
		for i := range size.blocks {
			name, at := fmt.Sprint("etl/", i), time.Unix(int64(i)*3600, 0)
			_, err := warm.Seal(b.Context(), gate, ledger.Block{
				Kind: ledger.Publish, Intent: name, Branch: name, Time: at, Tables: []ledger.SealedTable{{Name: "sales.orders", After: new(int64(i))}},
			})
			testenv.Check(b, err)
			if i%(size.blocks/size.branches) == 0 && len(branches) < size.branches {
				branches = append(branches, lake.Branch{Name: name, Heads: []lake.Head{{Table: "sales.orders", Snapshot: int64(i), Time: at}}})
			}
		}
		for name, reader := range map[string]func() *ledger.Ledger{"cold": open, "warm": func() *ledger.Ledger { return warm }} {
			b.Run(fmt.Sprintf("%d branches, %d blocks, %s", size.branches, size.blocks, name), func(b *testing.B) {
				for b.Loop() {
					states, err := publish.States(b.Context(), reader(), branches)
					testenv.Check(b, err)
					if want := (report.BranchState{State: report.BranchPublished, PublishedAs: 1}); states[0].BranchState != want {
						b.Fatalf("the oldest branch is %+v", states[0])
					}
				}
			})
		}
	}
}
