package cases

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/present/render"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/signingtest"
	"github.com/wapgate/wapgate/signing"
)

// office is a world whose people can sign, with two tables that finance owns.
type office struct {
	*world
	e             *engine.Engine
	keys          map[string]*signing.Signer
	orders, items *laketest.Table
}

const ownedTables = "tables: {sales.orders: {owner: finance}, sales.items: {owner: finance}}\n"

func newOffice(t *testing.T, config string) *office {
	t.Helper()
	o := &office{world: newWorld(t), keys: map[string]*signing.Signer{}}
	for _, name := range []string{"cfo", "coo", "ciso"} {
		key, err := signingtest.NewSigner()
		must(t, err)
		must(t, os.WriteFile(filepath.Join(o.Dir, name+".pub"), key.Public().PEM(), 0o600))
		o.keys[name] = key
	}
	o.orders, o.items = o.Create("sales.orders", "id long"), o.Create("sales.items", "id long")
	o.orders.Main().Append(row{1})
	o.items.Main().Append(row{1})
	o.configure(config)
	o.e = o.open()
	return o
}

func (o *office) create(branch string) {
	o.t.Helper()
	_, err := o.e.CreateBranch(o.t.Context(), branch, engine.BranchOptions{})
	must(o.t, err)
}

func (o *office) remove(branch string) {
	o.t.Helper()
	_, err := o.e.DeleteBranch(o.t.Context(), branch)
	must(o.t, err)
}

func (o *office) sign(person, branch string) *engine.Signed {
	o.t.Helper()
	signed, err := o.e.Approve(o.t.Context(), branch, o.keys[person], engine.ApproveOptions{})
	must(o.t, err)
	return signed
}

func (o *office) publish(branch string, block int64) {
	o.t.Helper()
	r, err := o.e.Publish(o.t.Context(), branch, engine.PublishOptions{Rebase: true})
	must(o.t, err)
	if r.Block == nil || *r.Block != block {
		o.t.Fatalf("%s is not block %d: %s", branch, block, asJSON(r))
	}
}

func (o *office) rollback(actor string, block int64) *engine.Report {
	o.t.Helper()
	r, err := o.e.As(actor).Rollback(o.t.Context(), block, engine.PublishOptions{})
	must(o.t, err)
	return r
}

func (o *office) undo(block, as int64) {
	o.t.Helper()
	o.rollback("ci", block)
	o.sign("cfo", publish.RollbackBranch(block))
	o.publish(publish.RollbackBranch(block), as)
}

// stands wants a branch's state, both when it is asked for and in the list.
func (o *office) stands(branch string, want engine.BranchState) {
	o.t.Helper()
	got, err := o.e.BranchState(o.t.Context(), branch)
	must(o.t, err)
	if got != want {
		o.t.Errorf("%s is %+v, want %+v", branch, got, want)
	}
	all, err := o.e.Branches(o.t.Context())
	must(o.t, err)
	for _, b := range all {
		if b.Name == branch && b.BranchState != want {
			o.t.Errorf("%s is listed as %+v, want %+v", branch, b.BranchState, want)
		}
	}
}

var stillOpen = engine.BranchState{State: engine.BranchOpen}

func publishedAs(block int64) engine.BranchState {
	return engine.BranchState{State: engine.BranchPublished, PublishedAs: block}
}

func rolledBack(block, by int64) engine.BranchState {
	return engine.BranchState{State: engine.BranchRolledBack, PublishedAs: block, RolledBackBy: by}
}

func TestABranchsStateFollowsItsRollbacks(t *testing.T) {
	o := newOffice(t, ownedTables)
	o.create("b")
	o.stands("b", stillOpen)
	o.orders.Branch("b").Append(row{2})
	o.stands("b", stillOpen)
	o.publish("b", 1)
	o.stands("b", publishedAs(1))

	o.rollback("ci", 1)
	o.stands("b", publishedAs(1))
	o.stands("rollback/1", stillOpen)
	o.undo(1, 2)
	o.stands("b", rolledBack(1, 2))
	o.stands("rollback/1", publishedAs(2))

	o.undo(2, 3)
	o.stands("b", engine.BranchState{State: engine.BranchPublished, PublishedAs: 1, RestoredBy: 3})
	o.stands("rollback/1", rolledBack(2, 3))

	o.rollback("ci", 1)
	o.stands("rollback/1", stillOpen)
	o.undo(1, 4)
	o.stands("b", rolledBack(1, 4))
	o.stands("rollback/1", publishedAs(4))
}

func TestABranchWithAnUnpublishedCommitIsOpen(t *testing.T) {
	o := newOffice(t, ownedTables)
	before := o.orders.Main().Head()
	o.orders.Branch("b").Append(row{2})
	o.publish("b", 1)

	o.items.Branch("b").Append(row{2})
	o.stands("b", stillOpen)
	o.publish("b", 2)
	o.stands("b", publishedAs(2))

	t.Log("A summary that calls a commit the branch's start hides nothing.")
	published := o.items.Branch("b").Head()
	o.items.Branch("b").With("wapgate.branch-start", "true").Append(row{3})
	o.stands("b", stillOpen)
	o.items.Branch("b").Set(published)
	o.stands("b", publishedAs(2))

	t.Log("No publish moves a table that isn't governed.")
	notes := o.Create("sales.notes", "id long")
	notes.Branch("b").Append(row{1})
	o.stands("b", engine.BranchState{State: engine.BranchOpen, PartlyPublishedAs: 2})
	notes.Branch("b").Remove()

	t.Log("An engine sets main back.")
	o.orders.Main().Set(before)
	o.stands("b", stillOpen)
}

func TestABranchStaysPublishedThroughARebaseAndAnExpiry(t *testing.T) {
	o := newOffice(t, ownedTables)
	o.create("b")
	o.orders.Branch("b").Append(row{2})
	o.orders.Branch("late").Append(row{9})
	o.orders.Main().Append(row{3})
	o.publish("b", 1)
	o.stands("b", publishedAs(1))

	for _, table := range []*laketest.Table{o.orders, o.items} {
		between := []int64{table.Main().Append(row{4}), table.Main().Append(row{5})}
		table.Main().Append(row{6})
		table.Expire(between...)
	}
	o.stands("b", publishedAs(1))
	o.stands("late", stillOpen)
	o.items.Branch("b").Append(row{7})
	o.stands("b", stillOpen)
}

func TestAStagedSnapshotIsPublishedAsItsCopy(t *testing.T) {
	o := newOffice(t, ownedTables)
	o.orders.Branch("spark").With("wap.id", "7").Append(row{2})
	o.orders.Branch("spark").Remove()
	o.orders.Main().Append(row{3})
	o.stands("wap.id=7", stillOpen)
	o.publish("wap.id=7", 1)
	o.stands("wap.id=7", publishedAs(1))
}

func TestANameThatIsUsedAgainStartsOpen(t *testing.T) {
	o := newOffice(t, ownedTables)
	if _, err := o.e.BranchState(t.Context(), "b"); !errors.Is(err, lake.ErrNoBranch) {
		t.Errorf("a branch that never was gives %v", err)
	}
	o.create("b")
	o.orders.Branch("b").Append(row{2})
	o.publish("b", 1)
	o.remove("b")
	o.stands("b", engine.BranchState{State: engine.BranchPublished, PublishedAs: 1, Deleted: true})

	o.create("b")
	o.stands("b", stillOpen)
	o.items.Branch("b").Append(row{2})
	o.stands("b", stillOpen)
	o.publish("b", 2)
	o.undo(1, 3)
	o.stands("b", publishedAs(2))
	o.undo(2, 4)
	o.remove("b")
	o.stands("b", engine.BranchState{State: engine.BranchRolledBack, PublishedAs: 2, RolledBackBy: 4, Deleted: true})
}

func TestBranchesAreListedThoughTheLedgerIsDamaged(t *testing.T) {
	o := newOffice(t, ownedTables)
	o.orders.Branch("b").Append(row{2})
	o.publish("b", 1)
	o.orders.Branch("c").Append(row{3})
	must(t, os.WriteFile(filepath.Join(o.Dir, ".wapgate/ledger/blocks/000000000001.json"), []byte("{}"), 0o600))

	e := o.open()
	all, err := e.Branches(t.Context())
	must(t, err)
	if len(all) != 2 || all[0].State != engine.BranchUnknown || all[1].BranchState != stillOpen {
		t.Errorf("got %+v", all)
	}
	holds(t, all[0].StateError, "block 1 is damaged")
	if _, err := e.BranchState(t.Context(), "b"); err == nil {
		t.Error("the state of b needs the ledger")
	}
}

func TestTheAuditOfAPublishedBranchSaysSo(t *testing.T) {
	o := newOffice(t, ownedTables)
	terminal := func() string {
		r := o.audit("b")
		judged(t, r, engine.Pass)
		var out strings.Builder
		must(t, render.Summary(&out, r, render.Options{Width: 200}))
		return out.String()
	}
	o.orders.Branch("b").As("etl").Delete(laketest.Where("id", 1))
	o.sign("cfo", "b")
	o.publish("b", 1)
	holds(t, terminal(), "PUBLISHED", "published as block 1.")
	if used := o.audit("b").Approvals[0]; used.UsedBy != 1 || used.Counts {
		t.Errorf("got %+v", used)
	}
	if late := o.sign("cfo", "b").Report.BranchState; late == nil || late.PublishedAs != 1 {
		t.Errorf("a late signer is shown the state %+v", late)
	}
	o.undo(1, 2)
	holds(t, terminal(), "ROLLED BACK", "published as block 1, then rolled back by block 2.")
	o.remove("b")
	o.refuses("b", "no governed table has the branch", "The last of that name was published as block 1")
}
