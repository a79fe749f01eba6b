package cases

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// orderBook publishes changes to a table of orders, and needs no signatures.
type orderBook struct {
	*world
	e      *engine.Engine
	orders *laketest.Table
	// rules are the config, but for its catalog and people.
	rules string
	// blocks counts what has been sealed.
	blocks int64
}

const (
	orderBookColumns = "id long, email string, day int, amount double"
	keyedAndTagged   = "key: [id], columns: {email: {tags: [pii], mask: on_read}}"
)

func newOrderBook(t *testing.T, rules string, options ...laketest.Option) *orderBook {
	t.Helper()
	s := &orderBook{world: newWorld(t)}
	s.orders = s.Create("sales.orders", orderBookColumns, append(options, laketest.PartitionBy("day"))...)
	s.govern("sales.orders: {" + rules + "}")
	return s
}

func (s *orderBook) govern(tables string) {
	s.rules = "state: state\ngates: {hitl: off, schema: off}\ntables: {" + tables + "}\n"
	s.configure(s.rules)
	s.e = s.open()
}

func (s *orderBook) land(branch string, opts engine.PublishOptions) *engine.Report {
	s.t.Helper()
	r := s.publishes(s.e, branch, opts)
	s.blocks = *r.Block
	_, err := s.e.DeleteBranch(s.t.Context(), branch)
	must(s.t, err)
	return r
}

// landUnsealed leaves a publish as a kill just after its commit does.
func (s *orderBook) landUnsealed(branch string, opts engine.PublishOptions) {
	s.t.Helper()
	// A file in the place of the reports' folder keeps the block from being sealed.
	reports := filepath.Join(s.Dir, "state", "reports")
	must(s.t, os.MkdirAll(reports, 0o700))
	must(s.t, os.Rename(reports, reports+".aside"))
	must(s.t, os.WriteFile(reports, nil, 0o600))
	if _, err := s.e.Publish(s.t.Context(), branch, opts); !errors.Is(err, engine.ErrUnsettled) {
		s.t.Errorf("%s should have landed, unsealed: %v", branch, err)
	}
	must(s.t, os.Remove(reports))
	must(s.t, os.Rename(reports+".aside", reports))
}

// change publishes what write commits, and returns its block.
func (s *orderBook) change(write func(laketest.Ref)) int64 {
	s.t.Helper()
	write(s.orders.Branch("change"))
	return *s.land("change", engine.PublishOptions{}).Block
}

func (s *orderBook) load(rows ...any) int64 {
	s.t.Helper()
	return s.change(func(b laketest.Ref) { b.Append(rows...) })
}

func (s *orderBook) erase(write func(laketest.Ref)) *engine.Report {
	s.t.Helper()
	write(s.orders.Branch("forget"))
	return s.land("forget", engine.PublishOptions{Erasure: true})
}

func (s *orderBook) forget(email string) {
	s.t.Helper()
	s.erase(func(b laketest.Ref) { b.Delete(laketest.Where("email", email)) })
}

// expire drops each snapshot that no ref names, as the strictest expiry does.
func (s *orderBook) expire() {
	metadata, named := s.orders.Load().Metadata(), map[int64]bool{}
	for _, ref := range metadata.Refs() {
		named[ref.SnapshotID] = true
	}
	var loose []int64
	for _, snapshot := range metadata.Snapshots() {
		if !named[snapshot.SnapshotID] {
			loose = append(loose, snapshot.SnapshotID)
		}
	}
	if len(loose) > 0 {
		s.orders.Expire(loose...)
	}
}

// undo rolls a block back, unless the plan has an obstacle. The command must then give that same answer.
func (s *orderBook) undo(block int64) *publish.Obstacle {
	s.t.Helper()
	plan, err := inside.Of(s.e).PlanRollback(s.t.Context(), block, inside.PlanOptions{})
	must(s.t, err)
	r, err := s.e.Rollback(s.t.Context(), block, engine.PublishOptions{})
	if plan.Obstacle != nil {
		if err == nil || err.Error() != plan.Obstacle.Message {
			s.t.Fatalf("the plan says %q, and the rollback %v", plan.Obstacle.Message, err)
		}
		return plan.Obstacle
	}
	must(s.t, err)
	if r.Block == nil || r.Undoes != block || r.ExactUndoOf != block {
		s.t.Fatalf("block %d was not undone: %s", block, asJSON(r))
	}
	s.blocks = *r.Block
	_, err = s.e.DeleteBranch(s.t.Context(), plan.Branch)
	must(s.t, err)
	return nil
}

// undoes wants a rollback to land, and to leave these ids.
func (s *orderBook) undoes(block int64, ids ...int) {
	s.t.Helper()
	if obstacle := s.undo(block); obstacle != nil {
		s.t.Fatal(obstacle)
	}
	if got := s.orders.Main().Ints("id"); !slices.Equal(got, ids) {
		s.t.Fatalf("main holds %v, want %v", got, ids)
	}
}

// barredBy wants an erasure to stand in a rollback's way.
func (s *orderBook) barredBy(erasure, block int64) {
	s.t.Helper()
	obstacle := s.undo(block)
	if obstacle == nil || obstacle.Kind != publish.Erased || obstacle.Block != erasure {
		s.t.Fatalf("got %+v, want the erasure in block %d", obstacle, erasure)
	}
	holds(s.t, obstacle.Message, fmt.Sprintf("block %d erased", erasure))
}

func TestAnAppendIsUndoneAfterAnErasure(t *testing.T) {
	ann := laketest.Where("email", "ann@x")
	for name, erase := range map[string]func(laketest.Ref){
		"rewritten files":  func(b laketest.Ref) { b.Delete(ann) },
		"position deletes": func(b laketest.Ref) { b.DeletePositions(ann) },
		"deletion vectors": func(b laketest.Ref) { b.DeleteVectors(ann) },
		"equality deletes": func(b laketest.Ref) {
			b.DeleteEqual([]laketest.Row{{"email": "ann@x", "day": 1}, {"email": "ann@x", "day": 2}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			version := 2
			if name == "deletion vectors" {
				version = 3
			}
			s := newOrderBook(t, keyedAndTagged, laketest.Version(version))
			s.load(row{1, "ann@x", 1, 1}, row{2, "bob@x", 1, 1})
			s.load(row{3, "ann@x", 2, 1}, row{4, "cy@x", 2, 1}, row{5, "cy@x", 3, 1})
			s.erase(erase)
			s.barredBy(3, 3)

			t.Log("No snapshot that is kept has her rows, and the append can be undone all the same.")
			s.expire()
			for _, snapshot := range s.orders.Load().Metadata().Snapshots() {
				lacks(t, fmt.Sprint(s.orders.Branch("look").Set(snapshot.SnapshotID).Column("email")), "ann@x")
			}
			s.orders.Branch("look").Remove()
			s.undoes(2, 2)
			s.undoes(4, 2, 4, 5)
			s.undoes(2, 2)
			lacks(t, filesUnder(t, filepath.Join(s.Dir, "state", "ledger")), ".parquet")
		})
	}
}

func TestAnAppendIsFollowedThroughSeveralErasures(t *testing.T) {
	for _, noted := range []bool{true, false} {
		t.Run(fmt.Sprint("noted ", noted), func(t *testing.T) {
			s := newOrderBook(t, keyedAndTagged)
			if !noted {
				s.configure("state: state\nrollback_window: 1ms\ngates: {hitl: off}\ntables: {sales.orders: {}}\n")
				s.e = s.open()
			}
			s.load(row{1, "ann@x", 1, 1}, row{2, "bob@x", 1, 1}, row{3, "cy@x", 1, 1})
			s.load(row{4, "ann@x", 2, 1}, row{5, "bob@x", 2, 1}, row{6, "cy@x", 2, 1})
			for _, email := range []string{"ann@x", "bob@x"} {
				if s.forget(email); noted {
					s.expire()
				}
			}
			s.undoes(2, 3)
		})
	}
}

func TestARebasedErasureNotesAppendsAndAWaitingRollbackStays(t *testing.T) {
	s := newOrderBook(t, keyedAndTagged)
	s.load(row{1, "ann@x", 2, 1}, row{2, "bob@x", 2, 1})
	s.orders.Branch("forget").Delete(laketest.Where("email", "ann@x"))
	s.load(row{3, "bob@x", 1, 1})
	s.land("forget", engine.PublishOptions{Erasure: true, Rebase: true})
	// Expiry also cuts main's trail back to the erasure.
	for id := 4; id < 7; id++ {
		s.orders.Main().Append(row{id, "bob@x", 3, 1})
	}
	s.expire()
	var heads []int64
	for range 2 {
		_, err := inside.Of(s.e).StartRollback(t.Context(), 1)
		must(t, err)
		heads = append(heads, s.orders.Branch("rollback/1").Head())
	}
	if heads[0] != heads[1] {
		t.Error("the branch was prepared again, which would void its approvals")
	}
	s.undoes(1, 3, 4, 5, 6)
	s.undoes(2, 4, 5, 6)
}

func TestAnAppendIsFollowedByItsKeyThroughBlankedCells(t *testing.T) {
	s := newOrderBook(t, keyedAndTagged)
	s.load(row{1, "ann@x", 1, 1})
	s.load(row{2, "ann@x", 2, 1}, row{3, "bob@x", 2, 1})
	s.erase(func(b laketest.Ref) {
		b.Update(laketest.Where("email", "ann@x"), func(r laketest.Row) { r["email"] = nil })
	})
	s.undoes(2, 1)
}

func TestAnAppendThatNowSharesAFileIsAPlainConflict(t *testing.T) {
	s := newOrderBook(t, keyedAndTagged)
	s.load(row{1, "ann@x", 1, 1}, row{2, "bob@x", 1, 1})
	s.load(row{3, "ann@x", 1, 1}, row{4, "cy@x", 1, 1})
	s.forget("ann@x")
	obstacle := s.undo(2)
	if obstacle == nil || obstacle.Kind != publish.LaterCommit || obstacle.Block != 0 {
		t.Fatalf("got %+v", obstacle)
	}
	holds(t, obstacle.Message, "only removes whole files")
	lacks(t, obstacle.Message, "erase")
}

func TestOldRowsReturnOnlyIfTheyAreProvenToBeOthers(t *testing.T) {
	drop := func(id int) func(laketest.Ref) {
		return func(b laketest.Ref) { b.Delete(laketest.Where("id", id)) }
	}
	set := func(id int, column string, value any) func(laketest.Ref) {
		return func(b laketest.Ref) { b.Update(laketest.Where("id", id), func(r laketest.Row) { r[column] = value }) }
	}
	for name, c := range map[string]struct {
		rules   string
		change  func(laketest.Ref)
		allowed bool
	}{
		"a deleted row of someone who stays":    {keyedAndTagged, drop(4), true},
		"a deleted row of hers":                 {keyedAndTagged, drop(3), false},
		"the last row of someone, who may be":   {keyedAndTagged, drop(5), false},
		"a row that names nobody":               {keyedAndTagged, drop(6), false},
		"another's old amount":                  {keyedAndTagged, set(4, "amount", 9), true},
		"an old amount, with no tags":           {"", set(4, "amount", 9), true},
		"a deleted row, with no tags":           {"", drop(4), false},
		"a row that was hers before":            {keyedAndTagged, set(3, "email", "bob@x"), false},
		"an older version of an erased row":     {keyedAndTagged, set(4, "email", "ann@x"), false},
		"an update of the file that she was in": {keyedAndTagged, set(2, "amount", 9), false},
		"a compaction":                          {"", func(b laketest.Ref) { b.Compact(laketest.Where("id", 4)) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newOrderBook(t, c.rules)
			s.orders.Main().Append(row{1, "ann@x", 1, 1}, row{2, "bob@x", 1, 1}, row{3, "ann@x", 2, 1}, row{4, "bob@x", 3, 1}, row{5, "cy@x", 4, 1}, row{6, nil, 5, 1})
			s.change(c.change)
			s.forget("ann@x")
			if c.allowed {
				s.undoes(1, 2, 4, 5, 6)
			} else {
				s.barredBy(2, 1)
			}
		})
	}
}

func TestWhatCannotBeProvenIsRefused(t *testing.T) {
	start := func(t *testing.T) *orderBook {
		s := newOrderBook(t, keyedAndTagged)
		s.orders.Main().Append(row{1, "ann@x", 1, 1}, row{2, "bob@x", 1, 1}, row{3, "bob@x", 2, 1}, row{4, "ann@x", 3, 1})
		return s
	}
	bobs := func(b laketest.Ref) { b.Delete(laketest.Where("id", 3)) }
	t.Run("an erasure that removed no row", func(t *testing.T) {
		s := start(t)
		s.change(bobs)
		s.erase(func(b laketest.Ref) { b.Append(row{9, "cy@x", 9, 1}) })
		s.barredBy(2, 1)
	})
	t.Run("an erasure of only some of a person's rows", func(t *testing.T) {
		s := start(t)
		s.change(bobs)
		s.erase(func(b laketest.Ref) { b.Delete(laketest.Where("id", 4)) })
		s.barredBy(2, 1)
	})
	t.Run("an erasure whose snapshots have expired", func(t *testing.T) {
		s := start(t)
		s.change(bobs)
		s.load(row{9, "cy@x", 9, 1})
		before := s.orders.Main().Head()
		s.forget("ann@x")
		s.orders.Expire(before)
		s.barredBy(3, 1)
	})
	t.Run("a person who has come back", func(t *testing.T) {
		s := start(t)
		s.change(func(b laketest.Ref) { b.Delete(laketest.Where("id", 4)) })
		s.forget("ann@x")
		s.load(row{9, "ann@x", 9, 1})
		s.barredBy(2, 1)
	})
	t.Run("a compaction of her deleted rows", func(t *testing.T) {
		s := start(t)
		s.orders.Main().Append(row{5, "ann@x", 4, 1}, row{6, "bob@x", 4, 1})
		s.orders.Main().DeletePositions(laketest.Where("id", 5))
		s.change(func(b laketest.Ref) { b.Compact(laketest.Where("id", 6)) })
		s.forget("ann@x")
		s.barredBy(2, 1)
	})
	t.Run("her rows in the block's other table", func(t *testing.T) {
		s := start(t)
		letters := s.Create("sales.letters", "email string '[PII]'")
		letters.Main().Append(row{"ann@x"})
		s.govern("sales.orders: {" + keyedAndTagged + "}, sales.letters: {columns: {email: {mask: on_read}}}")
		letters.Branch("change").Delete(laketest.All)
		s.load(row{9, "cy@x", 9, 1})
		s.forget("ann@x")
		s.barredBy(2, 1)
	})
}

func TestARollbackThatWasPreparedBeforeAnErasureIsHeldToIt(t *testing.T) {
	s := newOrderBook(t, keyedAndTagged)
	s.orders.Main().Append(row{1, "ann@x", 1, 1}, row{2, "bob@x", 1, 1}, row{3, "ann@x", 2, 1}, row{4, "bob@x", 3, 1})
	s.change(func(b laketest.Ref) { b.Delete(laketest.Where("id", 3)) })
	s.change(func(b laketest.Ref) { b.Delete(laketest.Where("id", 4)) })
	s.load(row{5, "ann@x", 4, 1}, row{6, "bob@x", 4, 1})
	for block, name := range map[int64]string{1: "hers", 2: "his", 3: "load"} {
		_, err := inside.Of(s.e).StartRollback(t.Context(), block)
		must(t, err)
		s.orders.Branch(name).Set(s.orders.Branch(publish.RollbackBranch(block)).Head())
	}
	s.forget("ann@x")

	for _, branch := range []string{"hers", "rollback/1"} {
		_, err := s.e.Publish(t.Context(), branch, engine.PublishOptions{Rebase: true})
		holds(t, fmt.Sprint(err), "block 1 cannot be rolled back", "block 4 erased")
		_, err = s.e.Audit(t.Context(), branch, engine.AuditOptions{})
		holds(t, fmt.Sprint(err), "block 1 cannot be rolled back", "block 4 erased")
		_, err = s.e.Diff(t.Context(), branch, engine.DiffOptions{Masked: true, Limit: 5})
		holds(t, fmt.Sprint(err), "rows that block 4 erased")
	}
	s.barredBy(4, 1)
	s.land("his", engine.PublishOptions{Rebase: true})

	t.Log("The branch that names a rewritten file is prepared again.")
	s.undoes(3, 2, 4)
}

func TestARenameHidesNoErasureFromAWaitingRollback(t *testing.T) {
	s := newOrderBook(t, keyedAndTagged)
	s.orders.Main().Append(row{1, "ann@x", 1, 1}, row{2, "bob@x", 1, 1}, row{3, "ann@x", 2, 1})
	s.change(func(b laketest.Ref) { b.Delete(laketest.Where("id", 3)) })
	_, err := inside.Of(s.e).StartRollback(t.Context(), 1)
	must(t, err)
	_, err = s.Catalog.RenameTable(t.Context(), []string{"sales", "orders"}, []string{"sales", "deals"})
	must(t, err)
	s.govern("sales.deals: {" + keyedAndTagged + "}")
	s.orders = s.Table("sales.deals")
	s.forget("ann@x")
	_, err = s.e.Publish(t.Context(), "rollback/1", engine.PublishOptions{Rebase: true})
	holds(t, fmt.Sprint(err), "could restore what block 2 erased")
}

func TestAMaskedDiffHeedsAnErasureThatHasLandedAndIsNotSealed(t *testing.T) {
	s := newOrderBook(t, keyedAndTagged)
	s.orders.Main().Append(row{1, "ann@x", 1, 1}, row{2, "bob@x", 1, 1}, row{3, "cy@x", 1, 1})
	s.orders.Branch("old").Delete(laketest.Where("id", 2))
	s.orders.Branch("forget").Delete(laketest.Where("id", 1))
	s.landUnsealed("forget", engine.PublishOptions{Erasure: true})
	masked := engine.DiffOptions{Masked: true, Limit: 5}
	_, err := s.e.Diff(t.Context(), "old", masked)
	if !engine.IsConflict(err) {
		t.Fatalf("got %v", err)
	}
	holds(t, err.Error(), "rows that the publish of forget erased")

	t.Log("A branch that left main after the erasure is shown, though it conflicts.")
	s.orders.Branch("new").Delete(laketest.Where("id", 2))
	s.orders.Main().Delete(laketest.Where("id", 3))
	if diff, err := s.e.Diff(t.Context(), "new", masked); err != nil || !diff.Conflicts {
		t.Errorf("got %+v, %v", diff, err)
	}
}

func TestSlowRollbacksAfterPyIcebergsErasure(t *testing.T) {
	testenv.Slow(t)
	python := testenv.PyIceberg(t)
	s := newOrderBook(t, keyedAndTagged)
	props, err := json.Marshal(s.Props)
	must(t, err)
	run := func(script string) string {
		t.Helper()
		return testenv.Run(t, exec.CommandContext(t.Context(), python, "-c", `
import json, sys
import pyarrow as pa
from pyiceberg.catalog import load_catalog
props = json.loads(sys.argv[1])
t = load_catalog(props.pop("name"), **props).load_table("sales.orders")
def rows(*cells):
    return pa.Table.from_pylist([dict(zip(("id", "email", "day", "amount"), (*c, 1.0))) for c in cells], t.schema().as_arrow())
def branch(name, start):
    t.manage_snapshots().create_branch(t.snapshot_by_name(start).snapshot_id, name).commit()
`+script, string(props)))
	}
	// The load shares its partition with main's rows, and is then made a second time.
	run(`
t.append(rows((1, "ann@x", 1), (2, "bob@x", 1), (3, "bob@x", 2), (4, "ann@x", 3)))
load = rows((5, "ann@x", 1), (6, "cy@x", 1))
branch("his", "main"); t.delete("id = 3", branch="his")
branch("hers", "his"); t.delete("id = 4", branch="hers")
branch("load", "hers"); t.append(load, branch="load")
branch("again", "load"); t.append(load, branch="again")
branch("forget", "again"); t.delete("email = 'ann@x'", branch="forget")
`)
	for _, branch := range []string{"his", "hers", "load", "again", "forget"} {
		s.land(branch, engine.PublishOptions{Erasure: branch == "forget"})
	}
	s.barredBy(5, 2)
	s.undoes(1, 2, 3, 6, 6)
	erasure, _, err := s.e.Block(t.Context(), 5)
	must(t, err)
	run(`
import datetime
t.maintenance.expire_snapshots().older_than(datetime.datetime.now(datetime.timezone.utc)).commit()
`)
	if s.orders.Load().SnapshotByID(*erasure.Tables[0].Before) != nil {
		t.Fatal("nothing expired")
	}
	s.undoes(4, 2, 3, 6)
	s.undoes(3, 2, 3)
	holds(t, run(`print(sorted(t.scan().to_arrow()["id"].to_pylist()))`), "[2, 3]")
}
