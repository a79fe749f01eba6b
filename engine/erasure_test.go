package engine

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/ledgertest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// marked is a buyer's name, of which base64 gives the same text wherever in an intent it stands.
const marked = "qqqqqqqqqqqq"

// buyers is a lake with a published load, and a branch `forget` that deletes the marked buyer.
type buyers struct {
	*laketest.Lake
	t      *testing.T
	config string
	// first has compiled the gates for all.
	first *Engine
}

func newBuyers(t *testing.T) *buyers {
	b := &buyers{Lake: laketest.New(t), t: t}
	orders := b.Create("sales.orders", "buyer string, amount long")
	orders.Main().Append([]any{marked, 1}, []any{"kept", 100})
	b.Create("sales.notes", "amount long").Branch("note").Append([]any{1})
	b.config = b.Config(`
state: state
tables:
  sales.orders: {owner: finance, direct_writes: allow, routine: {max_deleted: 100%}}
  sales.notes: {}
kpis:
  revenue: {table: sales.orders, sql: sum(amount), by: [buyer]}
`)
	orders.Branch("load").Append([]any{"kept", 1})
	b.first = b.open(nil)
	b.publishes(b.first, "load", false)
	orders.Branch("forget").Delete(laketest.Where("buyer", marked))
	return b
}

// open starts a process. If faulty is set, that stands in front of its state.
func (b *buyers) open(faulty *ledgertest.Faulty, checks ...Check) *Engine {
	e, err := Open(b.t.Context(), Options{Config: b.config, CacheDir: filepath.Join(b.Dir, "cache"), Checks: checks, Warn: func(string) {}})
	testenv.Check(b.t, err)
	if b.first != nil && len(checks) == 0 {
		e.policies = b.first.policies
	}
	if faulty != nil {
		e.state.Store.Connect = func(ctx context.Context) (_ store.Store, err error) {
			faulty.Store, err = store.Open(ctx, e.cfg.State)
			return faulty, err
		}
	}
	return e
}

func (b *buyers) publishes(e *Engine, branch string, erasure bool) {
	b.t.Helper()
	r, err := e.Publish(b.t.Context(), branch, PublishOptions{Erasure: erasure})
	testenv.Check(b.t, err)
	if r.Block == nil {
		b.t.Fatalf("%s is %s: %+v", branch, r.Verdict, r.Gates)
	}
	testenv.Check(b.t, e.Close())
}

// holding lists the folders of the state and the cache in which a file has the marked name.
func (b *buyers) holding() (folders []string) {
	encoded := base64.StdEncoding.AppendEncode(nil, []byte(marked[:6]))
	testenv.Check(b.t, fs.WalkDir(os.DirFS(b.Dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasPrefix(path, "state/") && !strings.HasPrefix(path, "cache/") {
			return err
		}
		data, err := os.ReadFile(filepath.Join(b.Dir, path))
		if bytes.Contains(data, []byte(marked)) || bytes.Contains(data, encoded) {
			folder, _, _ := strings.Cut(strings.TrimPrefix(path, "state/"), "/")
			folders = append(folders, folder)
		}
		return err
	}))
	return slices.Compact(folders)
}

// isErased checks the state after an erasure, and what revenue each block still shows.
func (b *buyers) isErased(when string, revenues ...string) {
	b.t.Helper()
	e := b.open(nil)
	defer e.Close()
	verified, err := e.Verify(b.t.Context(), VerifyOptions{})
	testenv.Check(b.t, err)
	var got []string
	for number := range verified.Blocks {
		_, r, err := e.Block(b.t.Context(), int64(number+1))
		testenv.Check(b.t, err)
		got = append(got, *r.KPIs[0].Branch)
	}
	if left := b.holding(); len(left) > 0 || !verified.OK || !slices.Equal(got, revenues) {
		b.t.Fatalf("%s: the name is in %v, the faults are %v, and the revenues %v", when, left, verified.Faults, got)
	}
}

func TestSlowAnErasureThatIsKilledAtAnyRequestIsPutRight(t *testing.T) {
	testenv.Slow(t)
	b := newBuyers(t)
	if got := b.holding(); !slices.Equal(got, []string{"cache", "baseline", "reports"}) {
		t.Fatalf("before the erasure, the name is in %v", got)
	}
	backup := t.TempDir()
	testenv.Check(t, os.CopyFS(backup, os.DirFS(b.Dir)))
	var leftIntent bool
	for at, reached := int64(1), true; reached; at++ {
		testenv.Check(t, os.RemoveAll(b.Dir))
		testenv.Check(t, os.CopyFS(b.Dir, os.DirFS(backup)))
		killed := &ledgertest.Faulty{From: at, To: math.MaxInt64}
		e := b.open(killed)
		_, _ = e.Publish(t.Context(), "forget", PublishOptions{Erasure: true})
		testenv.Check(t, e.Close())
		leftIntent = leftIntent || slices.Contains(b.holding(), "intents")

		b.publishes(b.open(nil), "forget", true)
		b.isErased(fmt.Sprint("killed at request ", at), "102", "101")
		reached = killed.Failed()
	}
	if !leftIntent {
		t.Error("no kill left the name in an intent")
	}
}

// midAudit is a check, so it runs between an audit's measures and its commit.
type midAudit func()

func (midAudit) Name() string  { return "mid_audit" }
func (midAudit) Query() string { return "SELECT 1" }

func (m midAudit) Run(context.Context, array.RecordReader) (CheckResult, error) {
	m()
	return CheckResult{}, nil
}

func TestAPublishThatAnErasureOvertakesKeepsNoErasedValue(t *testing.T) {
	b := newBuyers(t)
	erase := midAudit(func() { b.publishes(b.open(nil), "forget", true) })
	b.publishes(b.open(nil, erase), "note", false)
	b.isErased("after both", "102", "101", "102")
}
