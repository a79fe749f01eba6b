package cases

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/resttest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// behindREST opens an engine with the same config, whose catalog is a REST server.
func (s *orderBook) behindREST(options resttest.Options) *engine.Engine {
	rest := *s.world
	rest.config = s.config + ".rest.yaml"
	url := resttest.Serve(s.t, s.Catalog, options).URL
	must(s.t, os.WriteFile(rest.config, fmt.Appendf(nil, "catalog: {type: rest, uri: %q}\n%s", url, s.rules+people), 0o600))
	return rest.open()
}

func TestARollbackSeesAnErasureThatLandsAsItBegins(t *testing.T) {
	s := newOrderBook(t, keyedAndTagged)
	s.orders.Main().Append(row{1, "ann@x", 1, 1}, row{2, "bob@x", 1, 1}, row{3, "ann@x", 2, 1})
	s.change(func(b laketest.Ref) { b.Delete(laketest.Where("id", 3)) })
	_, err := inside.Of(s.e).StartRollback(t.Context(), 1)
	must(t, err)
	s.orders.Branch("forget").Delete(laketest.Where("email", "ann@x"))

	// The rollback has looked for unsettled publishes by the time that it first loads the table.
	erase := sync.OnceFunc(func() { s.landUnsealed("forget", engine.PublishOptions{Erasure: true}) })
	e := s.behindREST(resttest.Options{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/orders") {
				erase()
			}
			next.ServeHTTP(w, r)
		})
	}})
	_, err = e.Publish(t.Context(), "rollback/1", engine.PublishOptions{Rebase: true})
	holds(t, fmt.Sprint(err), "block 1 cannot be rolled back", "block 2 erased")
	s.mainHas("sales.orders", "id", "2")
}

func TestARollbackSeesAnErasureThatLeavesItsTableUnmoved(t *testing.T) {
	s, side := newOrderBookWithRejects(t, keyedAndTagged, reject(7, "cy@x"), reject(8, "ann@x"))
	side.Branch("change").Delete(laketest.Where("email", "ann@x"))
	s.land("change", engine.PublishOptions{})

	erase := sync.OnceFunc(func() { s.forget("ann@x") })
	midAudit := factCheck(func(*engine.Facts) (engine.CheckResult, error) {
		erase()
		return engine.CheckResult{}, nil
	})
	e, err := engine.Open(t.Context(), engine.Options{Config: s.config, Checks: []engine.Check{midAudit}})
	must(t, err)
	defer e.Close()
	_, err = e.Rollback(t.Context(), 2, engine.PublishOptions{})
	holds(t, fmt.Sprint(err), "block 2 cannot be rolled back", "block 3 erased")
	s.mainHas(rejectedOrders, "email", "cy@x")
}

func TestVerifyTellsAnUnsealedFirstPublishFromALostLedger(t *testing.T) {
	s := newOrderBook(t, "")
	s.orders.Branch("load").Append(row{1, "ann@x", 1, 1})
	s.landUnsealed("load", engine.PublishOptions{})
	verified, err := s.e.Verify(t.Context(), engine.VerifyOptions{})
	must(t, err)
	holds(t, asJSON(verified.Faults), "sales.orders has no block yet", "Run that publish again")
}

// eraseUntilKilled runs an erasure, and leaves the catalog, the state and the cache as they were just before its nth
// commit, or just after. It reports false if the erasure made fewer.
func (s *orderBook) eraseUntilKilled(options resttest.Options, n int64, applied bool) bool {
	kept := map[string]string{filepath.Join(s.Dir, "state"): s.t.TempDir(), s.cache: s.t.TempDir()}
	var commits atomic.Int64
	options.Wrap = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if isWrite(r) && commits.Add(1) == n {
				if applied {
					next.ServeHTTP(httptest.NewRecorder(), r)
				}
				for folder, copied := range kept {
					must(s.t, os.CopyFS(copied, os.DirFS(folder)))
				}
			}
			if commits.Load() >= n {
				resttest.Fail(w, http.StatusForbidden)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
	_, err := s.behindREST(options).Publish(s.t.Context(), "forget", engine.PublishOptions{Erasure: true, NonAtomic: true})
	if commits.Load() < n {
		must(s.t, err)
		return false
	}
	for folder, copied := range kept {
		must(s.t, os.RemoveAll(folder))
		must(s.t, os.CopyFS(folder, os.DirFS(copied)))
	}
	return true
}

// The person's only row is one that the command `quarantine` set aside, so the erasure reaches the table through its side table.
func TestSlowAnErasureThatIsKilledAtAnyCommitIsPutRight(t *testing.T) {
	testenv.Slow(t)
	const name = "marked_name"
	for _, c := range []struct {
		options resttest.Options
		commits int64
	}{{resttest.Options{}, 1}, {resttest.Options{NoTransactions: true}, 2}} {
		for step := range 2 * c.commits {
			t.Run(fmt.Sprintf("step %d of %d", step+1, 2*c.commits), func(t *testing.T) {
				s := newOrderBook(t, "")
				s.rules = "state: state\ngates: {hitl: off}\nkpis: {sold: {table: sales.orders, sql: count(*), by: [email]}}\n" +
					"tables: {sales.orders: {quarantine: {table: " + rejectedOrders + ", max: 9}, expect: [{not_null: [amount]}]}}\n"
				s.configure(s.rules)
				s.e = s.open()
				s.load(row{1, name, 1, 1}, row{2, "bob", 1, 1})
				s.change(func(b laketest.Ref) { b.Delete(laketest.Where("id", 1)) })
				s.orders.Branch("etl").Append(row{3, name, 2, nil}, row{4, "bob", 2, 1}, row{5, "bob", 2, nil})
				s.quarantine("etl")
				s.land("etl", engine.PublishOptions{})
				s.Table(rejectedOrders).Branch("forget").Delete(laketest.Where("email", name))
				state := filepath.Join(s.Dir, "state")
				holds(t, filesUnder(t, state), name)

				if !s.eraseUntilKilled(c.options, step/2+1, step%2 == 1) {
					t.Fatal("the erasure made fewer commits")
				}
				r := s.publishes(s.behindREST(c.options), "forget", engine.PublishOptions{Erasure: true, NonAtomic: true})

				lacks(t, filesUnder(t, state)+filesUnder(t, s.cache), name)
				s.mainHas(rejectedOrders, "id", "5")
				intents, _ := filepath.Glob(filepath.Join(state, "intents", "*"))
				verified, err := s.e.Verify(t.Context(), engine.VerifyOptions{})
				if must(t, err); !verified.OK || *r.Block != 4 || len(intents) > 0 {
					t.Errorf("the erasure is block %d, and leaves %v; verify gives %s", *r.Block, intents, asJSON(verified))
				}
				var sold []string
				for number := range *r.Block {
					_, kept, err := s.e.Block(t.Context(), number+1)
					must(t, err)
					sold = append(sold, text(kpiOf(t, kept, "sold").Branch))
				}
				if !slices.Equal(sold, []string{"2", "1", "2", "2"}) {
					t.Errorf("the blocks' totals are %v", sold)
				}
				s.barredBy(4, 2)
			})
		}
	}
}
