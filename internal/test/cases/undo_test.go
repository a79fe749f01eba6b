package cases

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

// loadBoth publishes the id 2 on both tables as block 1.
func (o *office) loadBoth() {
	o.t.Helper()
	o.orders.Branch("b").As("etl").Append(row{2})
	o.items.Branch("b").As("etl").Append(row{2})
	o.publish("b", 1)
}

// barred wants a person's signature to be void because they wrote the branch.
func (o *office) barred(person, branch string) {
	o.t.Helper()
	signed := o.sign(person, branch)
	if signed.Counts || signed.Report.Verdict == engine.Pass {
		o.t.Errorf("%s's own signature counts: %s", person, asJSON(signed.Report))
	}
	holds(o.t, signed.Why, "an author of the branch")
}

func (o *office) block(number int64) *engine.Block {
	o.t.Helper()
	block, _, err := o.e.Block(o.t.Context(), number)
	must(o.t, err)
	return block
}

func TestAnOwnerStartsARollbackAndSignsIt(t *testing.T) {
	o := newOffice(t, ownedTables)
	o.orders.Branch("b").As("etl").DeletePositions(laketest.Where("id", 1))
	o.items.Branch("b").As("etl").Overwrite(laketest.Where("id", 1), row{2})
	o.items.Branch("b").As("etl").Staging("note string").Append(row{3, "new"})
	o.sign("cfo", "b")
	o.publish("b", 1)

	r := o.rollback("cfo", 1)
	if r.Verdict != engine.NeedsApproval || r.ExactUndoOf != 1 || !slices.Equal(findings(t, r, "hitl/rollback")[0].CanSign, []string{"cfo"}) {
		t.Fatalf("got %s", asJSON(r))
	}
	t.Log("The proof holds on a main that has moved, and after a rebase.")
	o.orders.Main().Append(row{7})
	_, err := o.e.Rebase(t.Context(), "rollback/1")
	must(t, err)
	o.items.Main().Append(row{8, nil})
	if signed := o.sign("cfo", "rollback/1"); !signed.Counts {
		t.Fatal(signed.Why)
	}
	o.rollback("ci", 1)

	b := o.block(2)
	if b.Undoes != 1 || b.Actor != "ci" || !slices.Equal(b.Authors, []string{"cfo"}) || b.Signatures[0].Signer != "cfo" {
		t.Errorf("got %s", asJSON(b))
	}
	if orders, items := o.orders.Main().Ints("id"), o.items.Main().Ints("id"); !slices.Equal(orders, []int{1, 7}) || !slices.Equal(items, []int{1, 8}) {
		t.Errorf("main holds %v and %v", orders, items)
	}
}

func TestAnOwnerCannotRestoreTheirOwnChangeAlone(t *testing.T) {
	o := newOffice(t, ownedTables)
	o.orders.Branch("b").As("cfo").Append(row{2})
	o.publish("b", 1)
	for block := int64(1); block <= 3; block += 2 {
		o.rollback("cfo", block)
		o.sign("cfo", publish.RollbackBranch(block))
		o.publish(publish.RollbackBranch(block), block+1)

		restore := publish.RollbackBranch(block + 1)
		if r := o.rollback("cfo", block+1); !slices.Equal(r.RestoredAuthors, []string{"cfo"}) {
			t.Errorf("got %s", asJSON(r))
		}
		o.barred("cfo", restore)
		// If another person starts it, two have had a say.
		o.remove(restore)
		o.undo(block+1, block+2)
	}
}

func TestAStarterCountsOnceAndOnlyAsAnOwner(t *testing.T) {
	const config = ownedTables + "kpis: {total: {table: sales.orders, sql: sum(id), max_fall: 5%, max_rise: 500%}}\n"
	t.Run("a quorum of two", func(t *testing.T) {
		o := newOffice(t, config)
		o.loadBoth()
		o.rollback("cfo", 1)
		o.sign("cfo", "rollback/1")
		if r := o.sign("cfo", "rollback/1").Report; r.Verdict != engine.NeedsApproval {
			t.Fatalf("one person met a quorum of two: %s", asJSON(r))
		}
		o.sign("coo", "rollback/1")
		o.publish("rollback/1", 2)
	})
	t.Run("an executive who owns nothing", func(t *testing.T) {
		o := newOffice(t, config)
		o.loadBoth()
		o.rollback("coo", 1)
		o.sign("cfo", "rollback/1")
		o.barred("coo", "rollback/1")
	})
	t.Run("a waiver", func(t *testing.T) {
		o := newOffice(t, ownedTables)
		o.loadBoth()
		o.config = o.Config("tables: {sales.orders: {owner: finance}, sales.items: {}}\npeople: {cfo: {key: cfo.pub, roles: [finance, oncall]}}\n")
		o.e = o.open()
		findingsOfRollback := findings(t, o.rollback("cfo", 1), "hitl/rollback")
		denied := findingsOfRollback[slices.IndexFunc(findingsOfRollback, func(f engine.Finding) bool { return f.Kind == engine.KindDeny })]
		_, err := o.e.Waive(t.Context(), "rollback/1", o.keys["cfo"], engine.WaiveOptions{Finding: denied.ID, Reason: "mine", For: time.Hour})
		if err == nil {
			t.Fatal("the starter waived a finding")
		}
		holds(t, err.Error(), "an author of the branch")
	})
}

func TestOnlyTheExactUndoLetsItsStarterSign(t *testing.T) {
	const branch = "rollback/1"
	forged := func(table *laketest.Table) laketest.Ref {
		return table.Branch(branch).As("cfo").With(lake.KeyRollback, strconv.FormatInt(table.Branch("b").Head(), 10))
	}
	two := laketest.Where("id", 2)
	for name, tamper := range map[string]func(o *office){
		"a further commit":            func(o *office) { o.orders.Branch(branch).As("cfo").Append(row{9}) },
		"a further commit, disguised": func(o *office) { forged(o.orders).Append(row{9}) },
		"a table left out":            func(o *office) { o.items.Branch(branch).Remove() },
		"another table":               func(o *office) { o.Create("sales.notes", "id long").Branch(branch).As("cfo").Append(row{9}) },
		"the undo and a row more": func(o *office) {
			o.orders.Branch(branch).Remove()
			forged(o.orders).Overwrite(two, row{9})
		},
		"other rows": func(o *office) {
			o.orders.Branch(branch).Remove()
			forged(o.orders).Delete(laketest.Where("id", 1))
		},
		"the undo and a column more": func(o *office) {
			o.orders.Branch(branch).Remove()
			forged(o.orders).Staging("note string").Delete(two)
		},
		"the undo and a property": func(o *office) {
			o.orders.Branch(branch).Remove()
			forged(o.orders).With("wapgate.staged-schema", `{"version":2,"properties":{"gc.enabled":{"after":"false"}}}`).Delete(two)
		},
		"the undo and a delete that reaches no row yet": func(o *office) {
			o.orders.Branch(branch).Remove()
			// The delete is written where the id 9 exists, and then taken to where it doesn't.
			o.orders.Branch("scratch").Append(row{9})
			o.orders.Branch("scratch").DeleteEqual([]laketest.Row{{"id": 9}})
			latent := o.Resolve("scratch", "sales.orders").Tables[0].Added[0].Deletes
			o.orders.Branch("undo").Delete(two)
			forged(o.orders).CommitFiles(latent, []iceberg.DataFile{o.Resolve("undo", "sales.orders").Tables[0].Removed[0].Data})
		},
		"expired snapshots": func(o *office) {
			for name := range o.orders.Load().Metadata().Refs() {
				if name != "main" && name != branch {
					o.orders.Branch(name).Remove()
				}
			}
			o.orders.Expire(*o.block(1).Table("sales.orders").Before)
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOffice(t, "tables: {'sales.*': {owner: finance}}\n")
			o.loadBoth()
			o.rollback("cfo", 1)
			tamper(o)
			o.barred("cfo", branch)
		})
	}
}

func TestTheLedgerRecordsNoRollbackOnASummarysWord(t *testing.T) {
	o := newOffice(t, ownedTables)
	o.loadBoth()
	o.orders.Branch("rollback/1").As("etl").With(lake.KeyRollback, strconv.FormatInt(o.orders.Main().Head(), 10)).Append(row{9})
	o.sign("cfo", "rollback/1")
	o.publish("rollback/1", 2)
	if b := o.block(2); b.Undoes != 0 || b.Kind != "publish" {
		t.Errorf("got a %s that undoes %d", b.Kind, b.Undoes)
	}
	o.stands("b", publishedAs(1))
}

func TestAPlanSaysWhyABlockCannotBeUndone(t *testing.T) {
	two := laketest.Where("id", 2)
	for _, c := range []struct {
		want  publish.Obstacle
		after func(o *office)
	}{
		{publish.Obstacle{Kind: publish.AlreadyUndone, Block: 2}, func(o *office) { o.undo(1, 2); o.remove("rollback/1") }},
		{publish.Obstacle{Kind: publish.LaterCommit, Table: "sales.orders"}, func(o *office) { o.orders.Main().Compact(two) }},
		{publish.Obstacle{Kind: publish.LaterCommit, Table: "sales.orders", Block: 2}, func(o *office) {
			o.orders.Branch("c").Compact(two)
			o.orders.Branch("c").Append(row{3})
			o.publish("c", 2)
			o.orders.Branch("d").Append(row{4})
			o.publish("d", 3)
		}},
		{publish.Obstacle{Kind: publish.Expired, Table: "sales.orders"}, func(o *office) { o.orders.Expire(*o.block(1).Table("sales.orders").Before) }},
		{publish.Obstacle{Kind: publish.TableGone, Table: "sales.orders"}, func(o *office) { o.orders.Drop() }},
		{publish.Obstacle{Kind: publish.BranchTaken, Table: "sales.orders"}, func(o *office) { o.orders.Branch("rollback/1").Append(row{9}) }},
		{publish.Obstacle{Kind: publish.Ungoverned, Table: "sales.orders"}, func(o *office) {
			o.configure("tables: {sales.items: {owner: finance}}\n")
			o.e = o.open()
		}},
	} {
		t.Run(string(c.want.Kind), func(t *testing.T) {
			o := newOffice(t, ownedTables)
			o.loadBoth()
			c.after(o)
			manifests := len(o.Files(".avro"))
			plan, err := inside.Of(o.e).StartRollback(t.Context(), 1)
			must(t, err)
			if plan.Obstacle == nil {
				t.Fatalf("got %+v", plan)
			}
			c.want.Message = plan.Obstacle.Message
			if *plan.Obstacle != c.want || plan.Started {
				t.Errorf("got %+v, want %+v", *plan.Obstacle, c.want)
			}
			if o.items.Branch("rollback/1").Head() != 0 || len(o.Files(".avro")) != manifests {
				t.Error("something was written")
			}
		})
	}
}

func TestStartingARollbackNeverMovesMain(t *testing.T) {
	o := newOffice(t, ownedTables+"gates: {hitl: off}\n")
	o.loadBoth()
	for _, started := range []bool{false, true} {
		plan, err := inside.Of(o.e).PlanRollback(t.Context(), 1, inside.PlanOptions{})
		must(t, err)
		if plan.Started != started || plan.Obstacle != nil || len(plan.Tables) != 2 || plan.Tables[0].Owner != "finance" {
			t.Errorf("got %+v", plan)
		}
		_, err = inside.Of(o.e).StartRollback(t.Context(), 1)
		must(t, err)
	}
	judged(t, o.audit("rollback/1"), engine.Pass)
	o.stands("b", publishedAs(1))
}

func TestARollbackThatLeavesATableOutUndoesOnlyPart(t *testing.T) {
	o := newOffice(t, ownedTables)
	o.orders.Branch("b").As("etl").DeletePositions(laketest.Where("id", 1))
	o.items.Branch("b").As("etl").Append(row{2})
	o.sign("cfo", "b")
	o.publish("b", 1)
	o.rollback("etl", 1)
	o.items.Branch("rollback/1").Remove()
	o.sign("cfo", "rollback/1")
	o.publish("rollback/1", 2)
	o.stands("b", publishedAs(1))

	t.Log("The rest can be undone, even once the first branch is gone.")
	o.remove("rollback/1")
	o.undo(1, 3)
	if orders, items := o.orders.Main().Ints("id"), o.items.Main().Ints("id"); !slices.Equal(orders, []int{1}) || !slices.Equal(items, []int{1}) {
		t.Errorf("main holds %v and %v", orders, items)
	}
	o.stands("b", rolledBack(1, 3))

	t.Log("Undoing the first part brings that part back.")
	o.undo(2, 4)
	o.stands("b", publishedAs(1))
}
