package cases

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/resttest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// family is a lake whose branch etl has a bad order with a line, and a good order with another.
type family struct {
	*world
	orders, lines *laketest.Table
}

const familyTables = `
tables:
  sales.orders: {quarantine: {table: sales.rejects, max: 9}, expect: [{not_null: [qty]}]}
  sales.lines: {quarantine: {table: sales.line_rejects, max: 9}, expect: [{references: {column: id, table: sales.orders, to: id}}]}
`

func newFamily(t *testing.T) family {
	w := worldFor(t)
	f := family{w, w.Create("sales.orders", "id long, qty int"), w.Create("sales.lines", "id long")}
	f.orders.Branch("etl").As("etl").Append(row{1, 5}, row{2, nil})
	f.lines.Branch("etl").As("etl").Append(row{1}, row{2})
	w.configure(familyTables)
	return f
}

// through opens an engine that reaches the catalog by a REST server.
func (f family) through(server *resttest.Server) *engine.Engine {
	rest := *f.world
	rest.config = f.config + ".rest.yaml"
	must(f.t, os.WriteFile(rest.config, fmt.Appendf(nil, "catalog: {type: rest, uri: %q}\n%s", server.URL, familyTables), 0o600))
	return rest.open()
}

// isWhole reports that the branch can be audited. A publish could then follow, so it must hold each row once.
func (f family) isWhole() bool {
	e := f.open()
	if _, err := e.Audit(f.t.Context(), "etl", engine.AuditOptions{}); err != nil {
		holds(f.t, err.Error(), "stopped halfway", "wapgate quarantine etl")
		return false
	}
	for source, side := range map[string]string{"sales.orders": "sales.rejects", "sales.lines": "sales.line_rejects"} {
		rows := f.Table(source).Branch("etl").Rows()
		if _, err := f.Governing().LoadOn(f.t.Context(), side, "etl"); err == nil {
			rows = append(rows, f.Table(side).Branch("etl").Rows()...)
		}
		if got := fmt.Sprint(laketest.Ints(rows, "id")); got != "[1 2]" {
			f.t.Errorf("%s and its side table hold %s, want [1 2]", source, got)
		}
	}
	return true
}

func (f family) endsUpSorted() {
	f.t.Helper()
	f.quarantine("etl")
	f.lands("etl")
	f.mainHas("sales.orders", "id", "1")
	f.mainHas("sales.lines", "id", "1")
	f.mainHas("sales.rejects", "id", "2")
	f.mainHas("sales.line_rejects", "id", "2")
}

// killedAt runs a quarantine that ends at the nth of the requests that count, before the catalog has
// acted on it or after. It reports false if the quarantine made fewer.
func (f family) killedAt(n int64, options resttest.Options, counts func(*http.Request) bool, applied bool) bool {
	ctx, kill := context.WithCancel(f.t.Context())
	defer kill()
	var seen atomic.Int64
	options.Wrap = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/config") || !counts(r) || seen.Add(1) != n {
				next.ServeHTTP(w, r)
				return
			}
			if applied {
				next.ServeHTTP(httptest.NewRecorder(), r)
			}
			kill()
			panic(http.ErrAbortHandler)
		})
	}
	_, err := f.through(resttest.Serve(f.t, f.Catalog, options)).Quarantine(ctx, "etl")
	if seen.Load() < n {
		must(f.t, err)
	}
	return seen.Load() >= n
}

func isWrite(r *http.Request) bool { return r.Method == http.MethodPost }

// A process that is killed leaves what its writes had done, so these are all the states that a kill can leave.
// A SQL catalog has no others: it takes each placeholder, and then all commits at once.
func TestSlowAQuarantineThatIsKilledIsPutRight(t *testing.T) {
	testenv.Slow(t)
	for _, transactions := range []bool{true, false} {
		t.Run(fmt.Sprint("transactions ", transactions), func(t *testing.T) {
			t.Parallel()
			options := resttest.Options{NoTransactions: !transactions}
			for n := int64(1); ; n++ {
				f := newFamily(t)
				if !f.killedAt(n, options, isWrite, true) {
					if n < 4 {
						t.Errorf("the quarantine made only %d writes", n-1)
					}
					return
				}
				// The repair is killed too, after each of its writes. Fences come first, and a rerun makes them again.
				for again := int64(1); !f.isWhole(); again++ {
					if !f.killedAt(again, options, isWrite, true) && !f.isWhole() {
						t.Fatal("a quarantine that ran to its end left the branch half done")
					}
				}
				f.endsUpSorted()
			}
		})
	}
}

// Each run goes on from what the last one left, and gets one request further.
func TestSlowAQuarantineOutlastsTheFailureOfEachRequest(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	f := newFamily(t)
	for n := int64(1); f.killedAt(n, resttest.Options{NoTransactions: true}, func(*http.Request) bool { return true }, n%2 == 0); n++ {
	}
	f.endsUpSorted()
}

// beforeSources runs something once, when the side tables have their rows and the sources still do.
func beforeSources(server *resttest.Server, meanwhile func()) {
	var done atomic.Bool
	server.OnCommit(func(commits []table.TableCommit, apply func([]table.TableCommit) int) int {
		if !strings.HasSuffix(commits[0].Identifier[1], "rejects") && !done.Swap(true) {
			meanwhile()
		}
		return apply(commits)
	})
}

func TestAQuarantineAndOtherWriters(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile       func(family)
		orders, rejects []string
	}{
		"a publish": {func(f family) {
			_, err := f.open().Publish(f.t.Context(), "etl", engine.PublishOptions{})
			holds(f.t, fmt.Sprint(err), "stopped halfway", "wapgate quarantine etl")
		}, []string{"1"}, []string{"2"}},
		"an append":          {func(f family) { f.orders.Branch("etl").As("etl").Append(row{3, 5}) }, []string{"1", "3"}, []string{"2"}},
		"a mended row":       {func(f family) { f.orders.Branch("etl").As("etl").Overwrite(laketest.Where("id", 2), row{2, 5}) }, []string{"1", "2"}, nil},
		"another quarantine": {func(f family) { f.quarantine("etl") }, []string{"1"}, []string{"2"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFamily(t)
			server := resttest.Serve(t, f.Catalog, resttest.Options{})
			beforeSources(server, func() { c.meanwhile(f) })
			_, err := f.through(server).Quarantine(t.Context(), "etl")
			must(t, err)
			f.lands("etl")
			f.mainHas("sales.orders", "id", c.orders...)
			f.mainHas("sales.rejects", "id", c.rejects...)
			f.mainHas("sales.line_rejects", "id", c.rejects...)
		})
	}
}

func TestABranchThatLostItsSideTableIsNotPublished(t *testing.T) {
	t.Parallel()
	f := newFamily(t)
	f.quarantine("etl")
	f.Table("sales.rejects").Branch("etl").Remove()
	f.refuses("etl", "lacks the commit to sales.rejects", "would lose them")
}

func TestRowsStayAsideOnceTheCommitThatLostThemHasExpired(t *testing.T) {
	t.Parallel()
	f := newFamily(t)
	f.quarantine("etl")
	amended := f.orders.Branch("etl").Head()
	f.orders.Branch("etl").As("etl").Append(row{3, 5})
	f.orders.Expire(amended)
	_, err := f.open().Quarantine(t.Context(), "etl")
	holds(t, fmt.Sprint(err), "lacks the commits to sales.orders")
	holds(t, f.query("etl", "SELECT id FROM sales.rejects"), "2")
}
