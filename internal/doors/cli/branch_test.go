package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/publish/job"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

// withRegions governs a second table, which has one row.
func (o *office) withRegions() *laketest.Table {
	regions := o.lake.Create("sales.regions", "id long")
	regions.Main().Append([]any{1})
	o.configure("tables:\n", "tables:\n  sales.regions: {owner: finance}\n")
	return regions
}

func (o *office) metadataFiles(t *laketest.Table) int {
	return len(o.files(filepath.Join(strings.TrimPrefix(t.Load().Location(), "file://"), "metadata", "*.metadata.json")))
}

func (o *office) branches() (all []engine.Branch) {
	o.Helper()
	o.decode(&struct{ Branches *[]engine.Branch }{&all}, 0, "branch list")
	return all
}

func (o *office) branchesAre(want string) {
	o.Helper()
	var names []string
	for _, b := range o.branches() {
		names = append(names, b.Name)
	}
	o.equal(strings.Join(names, " "), want)
}

// runJob is `wapgate run` with a function for its command.
func (o *office) runJob(branch string, opts engine.RunOptions, work func()) {
	o.Helper()
	e, err := engine.Open(o.Context(), engine.Options{Actor: "etl"})
	o.ok(err)
	defer func() { o.ok(e.Close()) }()
	opts.Job = "load"
	r, err := e.Run(o.Context(), branch, opts, func(context.Context) error { work(); return nil })
	o.ok(err)
	o.equal(r.Verdict, engine.Pass)
}

func TestWhatATableThatNeverChangesGains(t *testing.T) {
	const days = 3
	o := newOffice(t)
	regions := o.withRegions()
	// Each publish reads it, and so asserts it.
	o.configure("kpis:\n", "kpis:\n  placed: {table: sales.orders, sql: 'sum(revenue) / (SELECT count(*) FROM sales.regions)', max_change: 8.5%}\n")
	id := 2
	gains := func(want int, how string, day func(branch string)) {
		t.Helper()
		before := o.metadataFiles(regions)
		for range days {
			id++
			day(fmt.Sprint("etl/", id))
		}
		if got := o.metadataFiles(regions) - before; got != want {
			t.Errorf("%d days of %s gave it %d metadata files, want %d", days, how, got, want)
		}
	}
	gains(2*days, "run", func(branch string) {
		o.runJob(branch, engine.RunOptions{}, func() { o.sell(branch, id, "1.00") })
	})
	gains(0, "run --table", func(branch string) {
		o.runJob(branch, engine.RunOptions{Tables: []string{"sales.orders"}}, func() { o.sell(branch, id, "1.00") })
	})
	gains(0, "import, publish, rollback and delete", func(branch string) {
		o.write("day.csv", fmt.Sprintf("id,revenue\n%d,1.00\n", id))
		o.run(0, "import day.csv --table sales.orders --as etl --branch "+branch)
		block := *o.report(0, "publish "+branch).Block
		o.run(3, fmt.Sprint("rollback ", block))
		o.approve(fmt.Sprint("rollback/", block), "cfo")
		o.run(0, fmt.Sprint("rollback ", block))
		o.run(0, fmt.Sprintf("branch delete %s rollback/%d", branch, block))
	})
}

func TestABranchOnSomeTables(t *testing.T) {
	o := newOffice(t)
	regions := o.withRegions()
	o.run(2, "branch create b --table sales.ordres", `"sales.ordres" is not a governed table`, "sales.orders")
	o.run(2, "run --branch b --table sales.ordres -- true", "not a governed table")
	o.run(0, "branch create b --table sales.orders --table sales.orders --as cfo", "Created b on 1 table.")
	o.equal(regions.Branch("b").Head(), 0)
	o.run(2, "branch create b --table sales.orders", "already exists on sales.orders")

	t.Log("An engine writes another table, and names no author.")
	regions.Branch("b").Append([]any{2})
	o.equal(o.report(0, "eval b").Authors, "[cfo]")
	regions.Branch("b").Remove()

	sold := o.sell("b", 3, "1.00")
	o.run(0, "branch create b --table sales.regions", "Created b on sales.regions", "now on 2")
	regions.Branch("b").Append([]any{2})
	o.run(0, "branch create b --table sales.regions --reset")
	o.equal(regions.Branch("b").Ints("id"), "[1]")
	o.equal(o.orders.Branch("b").Head(), sold)

	t.Log("A run that starts over drops what the last one wrote to any table.")
	regions.Branch("b").Append([]any{2})
	o.runJob("b", engine.RunOptions{Reset: true, Tables: []string{"sales.orders"}}, func() { o.sell("b", 4, "1.00") })
	o.mainHolds(1, 2, 4)
	o.equal(regions.Main().Ints("id"), "[1]")
	o.branchesAre("")

	o.configure("tables:\n", "tables:\n  sales.later: {}\n")
	o.run(2, "branch create b --table sales.later", "sales.later", "does not exist")
}

// withBranchesInEveryState leaves blocks 1 and 2 published, and block 3 rolled back by block 4.
func (o *office) withBranchesInEveryState() (regions *laketest.Table) {
	regions = o.withRegions()
	for i, branch := range []string{"published", "reopened", "undone"} {
		o.sell(branch, 3+i, "1.00")
		o.run(0, "publish "+branch)
	}
	o.run(3, "rollback 3")
	o.approve("rollback/3", "cfo")
	o.run(0, "rollback 3")
	regions.Branch("reopened").As("etl").Staging("name string").Append()
	o.sell("waiting", 9, "1.00")
	o.run(0, "branch create empty --table sales.orders --as etl")
	o.orders.Branch("foreign").Cut()
	return regions
}

func TestBranchListHasALineForEach(t *testing.T) {
	o := newOffice(t)
	o.withBranchesInEveryState()
	var got []string
	for line := range strings.Lines(o.run(0, "branch list")) {
		before, after, _ := strings.Cut(line, " ago")
		words := strings.Fields(before)
		got = append(got, strings.Join(append(words[:len(words)-1], strings.Fields(after)...), " "))
	}
	o.equal(strings.Join(got[1:], "\n"), `empty open etl never 0 0 nothing
foreign open unknown never 0 0 nothing
published published as block 1 etl never - - sales.orders
reopened open etl never 1 2 sales.regions
rollback/3 published as block 4 unknown never - - sales.orders
undone rolled back by block 4 etl never - - sales.orders
waiting open etl never 1 0 sales.orders`)
}

func TestBranchesAreDeletedByStateAndByAge(t *testing.T) {
	const all = "empty foreign published reopened rollback/3 undone waiting"
	o := newOffice(t)
	regions := o.withBranchesInEveryState()
	for flags, want := range map[string]string{
		"--published waiting": "waiting", "--force waiting": "needs that", "--published --older-than 1d --force": "can't go with --published", "--older-than 0s": "above 0",
	} {
		o.run(2, "branch delete "+flags, want)
	}
	o.run(0, "branch delete --published --dry-run", "Would delete published. Would delete rollback/3. Would keep undone")
	o.run(0, "branch delete waiting --dry-run", "Would delete waiting. sales.orders has 1 commit that main lacks")
	o.run(0, "branch delete --older-than 1h --force", "There is no such branch")
	o.run(0, "branch delete --published --older-than 1h", "There is no such branch")
	o.run(0, "branch delete --published --expired", "There is no such branch")
	o.branchesAre(all)

	ordersHad, regionsHad := o.metadataFiles(o.orders), o.metadataFiles(regions)
	o.run(0, "branch delete --published", "Deleted published. Deleted rollback/3. Kept undone: it was rolled back by block 4.")
	o.silentOn("warning")
	o.branchesAre("empty foreign reopened undone waiting")
	o.equal([]int{o.metadataFiles(o.orders) - ordersHad, o.metadataFiles(regions) - regionsHad}, "[1 0]")

	t.Log("Nothing needs the branches that are gone.")
	o.run(0, "rollback 3", "block 4")
	o.run(3, "rollback 1")
	o.approve("rollback/1", "cfo")
	o.run(0, "rollback 1")
	o.mainHolds(1, 2, 4)
	o.run(0, "verify")

	o.run(0, "branch delete --older-than 1ms", "Kept foreign: another tool made it", "Kept reopened: it holds unpublished commits", "Kept waiting")
	o.branchesAre("foreign reopened waiting")
	head := o.orders.Branch("waiting").Head()
	o.run(0, "branch delete --older-than 1ms --force", fmt.Sprint("up to snapshot ", head), "warning: unpublished commits were dropped with reopened, waiting.")
	o.branchesAre("foreign")
	o.run(0, fmt.Sprint("branch create waiting --table sales.orders --from ", head))
	o.equal(o.orders.Branch("waiting").Ints("id"), "[1 2 3 4 9]")
	o.run(2, "branch delete waiting missing", "Deleted waiting.", "warning: unpublished", `the branch "missing"`)
}

func TestTidyingKeepsWhatARunNeeds(t *testing.T) {
	o := newOffice(t)
	loads := 0
	load := func() { loads++; o.sell("nightly", 3, "1.00") }
	o.runJob("nightly", engine.RunOptions{}, load)
	t.Log("The branch is there again, as if the run had been killed after its publish.")
	o.orders.Branch("nightly").Cut()
	o.run(0, "branch delete --published", "Kept nightly: the run that published it did not finish")

	lock, err := job.TakeLock("wapgate.yaml", "nightly")
	o.ok(err)
	o.run(0, "branch delete --older-than 1ms --force", "Kept nightly: a run on this machine holds it")
	lock.Release(false)
	o.run(0, "branch delete --published --older-than 1ms", "Deleted nightly.")

	o.runJob("nightly", engine.RunOptions{Once: true}, load)
	o.equal(loads, 1)
}

func TestTidyingKeepsWhatItCannotJudge(t *testing.T) {
	o := newOffice(t)
	o.sell("b", 3, "1.00")
	o.run(0, "publish b")
	o.run(0, "branch create beside")
	o.lake.Create("sales.notes", "id long").Branch("beside").Append([]any{1})
	o.run(0, "branch delete --older-than 1ms --dry-run", "Would delete b.", "Would keep beside: it holds unpublished commits")

	o.ok(os.WriteFile(".wapgate/ledger/blocks/000000000001.json", []byte("{}"), 0o600))
	o.run(2, "branch delete --published", "b was kept", "block 1 is damaged")
	o.run(0, "branch list", "the state of some branches is unknown")
	o.branchesAre("b beside")
}
