package lake_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/iceberg-go/catalog"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

// world is a lake that governs sales.*, with one table and its branch "b".
type world struct {
	*laketest.Lake
	t       *testing.T
	lake    *lake.Lake
	orders  *laketest.Table
	main, b laketest.Ref
}

const columns = "id long, day string"

func newWorld(t *testing.T, options ...laketest.Option) *world {
	t.Helper()
	t.Parallel()
	w := &world{Lake: laketest.New(t), t: t}
	w.lake = w.Governing("sales.*").With(lake.Inspector{SameRows: func(_ context.Context, c *lake.TableChange, added, removed []lake.Unit) (bool, error) {
		return slices.Equal(spell(w.ReadUnits(c, added)), spell(w.ReadUnits(c, removed))), nil
	}})
	w.orders = w.Create("sales.orders", columns, options...)
	w.main, w.b = w.orders.Main(), w.orders.Branch("b")
	return w
}

func spell(rows []laketest.Row) []string {
	var lines []string
	for _, row := range rows {
		lines = append(lines, fmt.Sprint(row))
	}
	slices.Sort(lines)
	return lines
}

// on makes rows of one day.
func on(day string, ids ...int) []laketest.Row {
	var rows []laketest.Row
	for _, id := range ids {
		rows = append(rows, laketest.Row{"id": id, "day": day})
	}
	return rows
}

func id(ids ...any) laketest.Filter { return laketest.Where("id", ids...) }

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) resolve(branch string) *lake.TableChange {
	w.t.Helper()
	change, err := w.lake.Resolve(w.t.Context(), branch)
	w.ok(err)
	return change.Table(w.orders.Name)
}

func (w *world) conflict(branch string, words ...string) lake.ConflictError {
	w.t.Helper()
	_, err := w.lake.Resolve(w.t.Context(), branch)
	return wantConflict(w.t, err, words...)
}

func wantConflict(t *testing.T, err error, words ...string) lake.ConflictError {
	t.Helper()
	conflict, ok := errors.AsType[*lake.ConflictError](err)
	if !ok {
		t.Fatalf("got %v, want a conflict", err)
	}
	wantError(t, err, words...)
	return *conflict
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("error %q lacks %q", err, word)
		}
	}
}

func wantIDs(t *testing.T, what string, got []int, want ...int) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (w *world) idsOf(c *lake.TableChange, units []lake.Unit) []int {
	w.t.Helper()
	return laketest.Ints(w.ReadUnits(c, units), "id")
}

func (w *world) idsAt(c *lake.TableChange, side lake.Side) []int {
	w.t.Helper()
	units, err := side.Units(w.t.Context())
	w.ok(err)
	return w.idsOf(c, units)
}

func (w *world) send(commit table.TableCommit) error {
	_, _, err := w.Catalog.CommitTable(w.t.Context(), commit.Identifier, commit.Requirements, commit.Updates)
	return err
}

// publishCommit rebases and publishes in one commit.
func (w *world) publishCommit(c *lake.TableChange) table.TableCommit {
	w.t.Helper()
	c, err := c.Rebased(w.t.Context())
	w.ok(err)
	commit, err := c.PublishCommit()
	w.ok(err)
	return commit
}

// publish lands a branch, and returns what would undo that.
func (w *world) publish(branch string) lake.Undo {
	w.t.Helper()
	c := w.resolve(branch)
	w.Commit(w.publishCommit(c))
	undo := lake.Undo{Table: c.Name, UUID: c.UUID, Head: new(w.main.Head())}
	if c.Base.Snapshot != nil {
		undo.Base = &c.Base.Snapshot.SnapshotID
	}
	return undo
}

func (w *world) rebase(branch string) {
	w.t.Helper()
	commit, needed, err := w.resolve(branch).RebaseCommit(w.t.Context())
	w.ok(err)
	if needed {
		w.Commit(commit)
	}
}

func (w *world) rollback(undo lake.Undo) {
	w.t.Helper()
	commit, err := w.lake.RollbackCommit(w.t.Context(), "rollback/1", undo)
	w.ok(err)
	w.Commit(commit)
	if exact, err := w.resolve("rollback/1").IsUndo(w.t.Context(), undo); !exact {
		w.t.Errorf("wapgate's own rollback is not proved to be one (%v)", err)
	}
	w.publish("rollback/1")
}

// spy is a catalog that notes the files that its tables open, and can act between loads.
type spy struct {
	catalog.Catalog
	mu        sync.Mutex
	opened    []string
	afterLoad func(name string)
	// panicsOn, if set, is a part of the paths that it panics to open.
	panicsOn string
}

func (s *spy) LoadTable(ctx context.Context, ident table.Identifier) (*table.Table, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tbl, err := s.Catalog.LoadTable(ctx, ident)
	if err != nil {
		return nil, err
	}
	if s.afterLoad != nil {
		s.afterLoad(strings.Join(ident, "."))
	}
	return table.New(ident, tbl.Metadata(), tbl.MetadataLocation(), func(ctx context.Context) (iceio.IO, error) {
		fs, err := tbl.FS(ctx)
		return spyIO{fs, s}, err
	}, nil), nil
}

// manifests counts the manifests opened, lists aside.
func (s *spy) manifests() int {
	return len(slices.DeleteFunc(slices.Clone(s.opened), func(path string) bool { return strings.Contains(path, "/snap-") }))
}

type spyIO struct {
	iceio.IO
	spy *spy
}

func (s spyIO) Open(path string) (iceio.File, error) {
	s.spy.mu.Lock()
	defer s.spy.mu.Unlock()
	s.spy.opened = append(s.spy.opened, path)
	if s.spy.panicsOn != "" && strings.Contains(path, s.spy.panicsOn) {
		panic("index out of range")
	}
	return s.IO.Open(path)
}
