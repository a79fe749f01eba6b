package cases

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

const forgotten = "Forgotten Ltd"

// erasureWorld has a published load, and a branch `forget` that deletes one buyer's rows.
func erasureWorld(t *testing.T) (w *world, orders *laketest.Table, baseline string) {
	w = newWorld(t)
	orders = w.Create("sales.orders", "buyer string, amount long")
	orders.Main().Append(row{forgotten, 1}, row{"kept", 100})
	w.Create("sales.rates", "rate long").Main().Append(row{1})
	w.configure(`
state: state
tables:
  sales.orders: {owner: finance, routine: {max_deleted: 100%, max_changed: 100%}}
  sales.rates: {}
kpis:
  revenue: {table: sales.orders, sql: sum(amount), by: [buyer]}
  buyers: {table: sales.orders, sql: count(DISTINCT buyer)}
`)
	orders.Branch("load").Append(row{"kept", 1})
	w.publishes(w.open(), "load", engine.PublishOptions{})
	baseline = filepath.Join(w.Dir, "state", "baseline")
	holds(t, filesUnder(t, baseline), forgotten)
	holds(t, filesUnder(t, w.cache), forgotten)
	orders.Branch("forget").Delete(laketest.Where("buyer", forgotten))
	return w, orders, baseline
}

func (w *world) publishes(e *engine.Engine, branch string, opts engine.PublishOptions) *engine.Report {
	w.t.Helper()
	r, err := e.Publish(w.t.Context(), branch, opts)
	must(w.t, err)
	judged(w.t, r, engine.Pass)
	return r
}

// elsewhere returns the same lake and state, from a machine with a cache of its own.
func (w *world) elsewhere() *world {
	other := *w
	other.cache = w.t.TempDir()
	return &other
}

func TestAnErasureClearsEveryMachinesAggregates(t *testing.T) {
	w, orders, baseline := erasureWorld(t)
	server, other := w.open(), w.elsewhere()
	_, err := server.Audit(t.Context(), "forget", engine.AuditOptions{})
	must(t, err)

	other.publishes(other.open(), "forget", engine.PublishOptions{Erasure: true})
	lacks(t, filesUnder(t, baseline)+filesUnder(t, other.cache), forgotten)

	for i, want := range []string{"102", "103"} {
		branch := fmt.Sprint("day", i)
		orders.Branch(branch).Append(row{"kept", 1})
		r := w.publishes(server, branch, engine.PublishOptions{})
		if got := text(kpiOf(t, r, "revenue").Branch); got != want || len(r.Warnings) > 0 {
			t.Errorf("revenue is %s, want %s; the warnings are %q", got, want, r.Warnings)
		}
		lacks(t, filesUnder(t, baseline)+filesUnder(t, w.cache), forgotten)
		holds(t, filesUnder(t, baseline), "kept")
	}

	// The baseline warms a runner again.
	w.configure("state: state\ntables: {sales.orders: {}}\nkpis: {total: {table: sales.orders, sql: sum(amount)}}")
	orders.Branch("edited").Append(row{"kept", 1})
	w.publishes(w.open(), "edited", engine.PublishOptions{})
	orders.Branch("next").Append(row{"kept", 1})
	if r := w.elsewhere().audit("next"); r.Scan.FilesRead != 1 {
		t.Errorf("a fresh runner read %d files, want only the new one", r.Scan.FilesRead)
	}
}

func TestAPublishAuditedBeforeAnErasureSealsNothing(t *testing.T) {
	w, _, baseline := erasureWorld(t)
	other := w.elsewhere()
	eraser := other.open()
	w.Create("sales.notes", "id long").Branch("slow").Append(row{1})
	w.configure("state: state\ntables: {sales.notes: {}}\nkpis: {ids: {table: sales.notes, sql: sum(id)}}")
	// A check runs between the measures and the commit.
	erase := factCheck(func(*engine.Facts) (engine.CheckResult, error) {
		_, err := eraser.Publish(t.Context(), "forget", engine.PublishOptions{Erasure: true})
		return engine.CheckResult{}, err
	})
	slow, err := engine.Open(t.Context(), engine.Options{Config: w.config, CacheDir: w.cache, Checks: []engine.Check{erase}})
	must(t, err)
	defer slow.Close()
	r := w.publishes(slow, "slow", engine.PublishOptions{})
	holds(t, strings.Join(r.Warnings, "\n"), "not sealed", "rows were erased")
	lacks(t, filesUnder(t, baseline), "sha256")
}

func TestAuditsHoldTheCacheToItsLimit(t *testing.T) {
	w, _, _ := erasureWorld(t)
	options := engine.Options{Config: w.config, CacheDir: w.cache, CacheLimit: "lots"}
	if _, err := engine.Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), `Options.CacheLimit: "lots" is not a size`) {
		t.Errorf("got %v", err)
	}
	want, whole := w.audit("forget"), len(w.onDisk())
	options.CacheLimit = fmt.Sprint(whole/2, "B")
	e, err := engine.Open(t.Context(), options)
	must(t, err)
	defer e.Close()
	for range 2 {
		r, err := e.Audit(t.Context(), "forget", engine.AuditOptions{})
		must(t, err)
		if size := len(w.onDisk()); r.Digest != want.Digest || size > whole/2 {
			t.Errorf("the digest is %s, want %s; the cache holds %d of %d bytes", r.Digest, want.Digest, size, whole)
		}
	}
}

// A tally is encrypted, so it is known by its files' names. It holds a deleted value until its runs are merged.
func TestNoTallyOutlivesAnErasure(t *testing.T) {
	w, orders, baseline := erasureWorld(t)
	w.audit("forget")
	runs := regexp.MustCompile(`"pack":"(\w+)","size"`).FindAllStringSubmatch(filesUnder(t, baseline)+filesUnder(t, w.cache), -1)
	if len(runs) == 0 {
		t.Fatal("the distinct count kept no tally")
	}
	other := w.elsewhere()
	other.publishes(other.open(), "forget", engine.PublishOptions{Erasure: true})
	orders.Branch("next").Append(row{"new", 1})
	moves(t, w.audit("next"), "buyers", "1", "2")
	for _, folder := range []string{baseline, w.cache, other.cache} {
		for _, run := range runs {
			lacks(t, filesUnder(t, folder), run[1])
			must(t, filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error {
				lacks(t, path, run[1])
				return nil
			}))
		}
	}
}
