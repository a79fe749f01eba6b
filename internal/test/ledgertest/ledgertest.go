// Package ledgertest seals long ledgers, with no lake behind them.
package ledgertest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	_ "gocloud.dev/blob/memblob" // Sealing in memory spares thousands of syncs.

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/test/testenv"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/signing"
)

// Start is when block 1 is sealed. Each later block comes six hours after the one before.
var Start = time.Date(2022, 1, 1, 0, 0, 0, 0, time.UTC)

// State is a state in memory, with its gate's key.
type State struct {
	store.Store
	Gate *signing.Signer

	t               testing.TB
	private, public []byte
}

// New returns a state that has no block.
func New(t testing.TB) *State {
	t.Helper()
	s := &State{t: t}
	var err error
	s.private, s.public, err = signing.GenerateKey(nil)
	testenv.Check(t, err)
	path := filepath.Join(t.TempDir(), "gate.key")
	testenv.Check(t, os.WriteFile(path, s.private, 0o600))
	s.Gate, err = signing.LoadSigner(t.Context(), path, nil)
	testenv.Check(t, err)
	s.Store, err = store.Open(t.Context(), "mem://")
	testenv.Check(t, err)
	return s
}

// Open returns the ledger as a new process sees it, through a store that stands in front of this one.
func (s *State) Open(through store.Store) *ledger.Ledger {
	return ledger.New(through, func() (*signing.Verifier, error) { return s.Gate.Public(), nil })
}

// Grow seals n daily loads. Block N publishes the branch etl/N to sales.orders as etl, and leaves
// a revenue of 1000+N. edit, if it isn't nil, may change each block and its report first.
func (s *State) Grow(n int, edit func(*ledger.Block, *report.Report)) *State {
	s.t.Helper()
	ctx, l := s.t.Context(), s.Open(s.Store)
	size, err := l.Size(ctx)
	testenv.Check(s.t, err)
	for number := size + 1; number <= size+int64(n); number++ {
		block, r := load(number)
		if edit != nil {
			edit(&block, &r)
		}
		if block.Kind == ledger.Publish || block.Kind == ledger.Rollback {
			data, err := json.Marshal(r)
			testenv.Check(s.t, err)
			block.Report, err = l.PutReport(ctx, data)
			testenv.Check(s.t, err)
		}
		_, err := l.Seal(ctx, s.Gate, block)
		testenv.Check(s.t, err)
	}
	return s
}

func load(number int64) (ledger.Block, report.Report) {
	branch, pct := fmt.Sprint("etl/", number), fmt.Sprintf("%.4f", 100/float64(999+number))
	move := report.Move{Baseline: new(fmt.Sprint(999 + number)), Branch: new(fmt.Sprint(1000 + number)), Delta: new("1"), DeltaPct: &pct}
	block := ledger.Block{
		Number: number, Kind: ledger.Publish, Intent: branch, Time: Start.Add(time.Duration(number-1) * 6 * time.Hour),
		Actor: "etl", Branch: branch, Tables: []ledger.SealedTable{{Name: "sales.orders"}}, KPIs: map[string]string{"revenue": pct},
	}
	return block, report.Report{
		Version: report.Version, Branch: branch, Verdict: report.Pass,
		KPIs: []report.KPI{{Name: "revenue", Move: move, Format: "currency", Tables: []string{"sales.orders"}}},
	}
}

// Erase deletes a block's report.
func (s *State) Erase(number int64) {
	s.t.Helper()
	l := s.Open(s.Store)
	block, err := l.Block(s.t.Context(), number)
	testenv.Check(s.t, err)
	testenv.Check(s.t, l.EraseReport(s.t.Context(), block.Report))
}

// WriteBeside makes this the default state of a config.
func (s *State) WriteBeside(configPath string) {
	s.t.Helper()
	write := func(key string, data []byte) {
		path := filepath.Join(filepath.Dir(configPath), ".wapgate", filepath.FromSlash(key))
		testenv.Check(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
		testenv.Check(s.t, os.WriteFile(path, data, 0o600))
	}
	write("gate.key", s.private)
	write("gate.pub", s.public)
	for _, prefix := range []string{"ledger/", "reports/"} {
		keys, err := s.List(s.t.Context(), prefix)
		testenv.Check(s.t, err)
		for _, key := range keys {
			data, err := s.Get(s.t.Context(), key)
			testenv.Check(s.t, err)
			write(key, data)
		}
	}
}
