package publishing

import (
	"encoding/csv"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shopspring/decimal"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/testenv"
	"github.com/wapgate/wapgate/signing"
)

var (
	replayDays = flag.Int("days", 120, "how many trading days the replay loads, 24 at least")
	replaySeed = flag.Uint64("replay-seed", 1, "the seed of the replay's bad rows and erasures")
)

const (
	// tradingWeek has no Saturday.
	tradingWeek  = 6
	firstMaskKey = "5f1c0a7e9b3d48e2a6c4f08d17b95e3a"
	nextMaskKey  = "c82e6b04d9f7415a8e03b6a1f4d7290c"
)

func TestSlowFourMonthsOfDailyLoads(t *testing.T) {
	testenv.Slow(t)
	files := must(filepath.Glob(filepath.Join(testenv.SharedData(t, "retail-year"), "*.csv.gz")))
	if *replayDays < 4*tradingWeek || *replayDays > len(files) {
		t.Fatalf("-days must be from %d to %d", 4*tradingWeek, len(files))
	}
	r := newReplay(t, files[:*replayDays])

	// These days are spread over the replay, however long it is.
	quarter := *replayDays / tradingWeek / 4 * tradingWeek
	var (
		mendings     = []int{quarter - 3, 3*quarter + 3}
		brokenFeed   = quarter + 1
		maskRotation = quarter + 2
		redefinition = 2*quarter + 2
		gateRotation = 3*quarter - 3
		// The rollback follows an erasure that has rewritten the load's files in both tables.
		rollback = (3*quarter/tradingWeek-1)/2*2*tradingWeek + tradingWeek - 1
	)
	var leaving sale
	for day, sales := range r.days {
		week, weekday := day/tradingWeek, day%tradingWeek
		branch := "etl/" + strings.TrimSuffix(filepath.Base(files[day]), ".csv.gz")
		sales = spoil(r.random, r.withoutErased(sales), r.model.main)
		if weekday == tradingWeek-2 {
			leaving = r.pickAccount()
		}
		if weekday >= tradingWeek-2 {
			sales = append(sales, lastOrders(leaving, sales[0].at, week%2 == 0)...)
		}

		var loaded report.Report
		switch day {
		case brokenFeed:
			r.refuseBrokenFeed(branch, sales)
			loaded = r.loadQuietly(branch, sales, "--reset")
		case redefinition:
			loaded = r.redefineRevenue(branch, sales)
		default:
			loaded = r.loadQuietly(branch, sales, "")
		}
		r.filesRead = append(r.filesRead, loaded.Scan.FilesRead)

		if weekday == tradingWeek-1 {
			r.erase(fmt.Sprint("forget/", week), leaving)
		}
		if slices.Contains(mendings, day) {
			r.mend(branch)
		}
		switch day {
		case maskRotation:
			r.rotateMaskKey()
		case gateRotation:
			r.rotateGateKey()
		case rollback:
			r.undoAndReload(*loaded.Block, branch, sales)
		}
	}

	r.tidy()
	r.checkTables()
	r.checkLedger()
	r.checkForgotten()
	r.checkQuietAndCheap()
}

// A replay is a shop's lake, and a model of what it should hold.
type replay struct {
	*world
	days   [][]sale
	random *rand.Rand
	model  salesModel
	search nameSearch
	erased []sale

	// block is the newest block, and totals has the model's figures at each block that changed the sales.
	block  int64
	totals map[int64]salesTotals
	// filesRead counts those of each day's audit, and held names the ordinary days that needed a signature.
	filesRead []int
	held      []string
	// littered are the published branches that no run has deleted.
	littered []string
}

const replayTables = `{
	"sales.countries": {"owner": "finance"},
	"sales.lines": {
		"owner": "finance",
		"watch": {"column": "InvoiceDate", "grain": "day"},
		"quarantine": {"table": "sales.lines_rejected", "max": 250},
		"columns": {"CustomerID": {"tags": ["pii"]}},
		"expect": [
			{"not_null": ["Description"]},
			{"between": {"column": "UnitPrice", "min": 0}},
			{"matches": {"column": "InvoiceNo", "pattern": "` + invoicePattern + `"}},
			{"references": {"column": "Country", "table": "sales.countries", "to": "Country"}},
			{"unique": ["InvoiceDate", "InvoiceNo", "StockCode", "Quantity", "UnitPrice"]},
			{"sql": "StockCode <> 'FAREWELL'", "severity": "warn"}
		]
	}
}`

func (r *replay) defineRevenue(sql string) {
	r.set("kpis", `{
		"revenue": {"table": "sales.lines", "sql": "`+sql+`", "max_fall": "8.5%", "max_rise": "100%"},
		"units": {"table": "sales.lines", "sql": "sum(Quantity)", "by": ["Account"]},
		"customers": {"table": "sales.lines", "sql": "count(DISTINCT CustomerID)"}
	}`)
}

func newReplay(t *testing.T, files []string) *replay {
	r := &replay{
		world: newWorld(t), random: rand.New(rand.NewPCG(*replaySeed, 0)), search: nameSearch{},
		model:  salesModel{countries: map[string]bool{}},
		totals: map[int64]salesTotals{},
	}
	for _, file := range files {
		sales := readSales(file)
		for _, s := range sales {
			r.model.countries[s.country] = true
		}
		r.days = append(r.days, sales)
	}
	var countries []any
	for _, name := range slices.Sorted(maps.Keys(r.model.countries)) {
		countries = append(countries, []any{name})
	}
	r.Create("sales.countries", "Country string").Main().Append(countries...)
	r.Create("sales.lines", "InvoiceNo string, StockCode string, Description string, Quantity long, InvoiceDate timestamp, "+
		"UnitPrice decimal(10,3), CustomerID string, Country string, Account string", laketest.PartitionBy("day(InvoiceDate)"))

	private, public, err := signing.GenerateKey(nil)
	r.check(err)
	r.write("ciso.key", private)
	r.write("ciso.pub", public)
	r.set("people", `{"cfo": {"key": "cfo.pub", "roles": ["finance"]}, "ciso": {"key": "ciso.pub", "roles": ["security"]}}`)
	r.set("definitions", `{"approvers": {"role": "finance"}}`)
	r.set("tables", replayTables)
	r.defineRevenue("sum(Quantity * UnitPrice)")

	// The jobs find wapgate on their PATH, as a user's do.
	programs := t.TempDir()
	r.check(os.Symlink(testenv.Binary(t), filepath.Join(programs, "wapgate")))
	r.check(os.Mkdir(r.path("tmp"), 0o700))
	r.env = append(r.env, "PATH="+programs, "WAPGATE_USER=etl", "WAPGATE_CACHE="+r.path("cache"), "TMPDIR="+r.path("tmp"))
	r.useMaskKey(firstMaskKey)
	return r
}

func (r *replay) path(name string) string { return filepath.Join(r.Dir, name) }

func (r *replay) useMaskKey(key string) {
	r.model.maskKey = key
	r.env = append(r.env, "WAPGATE_MASK_KEY="+key) // The last value of a variable counts.
}

// runLine is a `run` of the job on the sales alone.
func runLine(branch, flags, job string) string {
	return fmt.Sprintf("run --branch %s --table sales.lines --format json %s -- %s", branch, flags, job)
}

const importSales = "wapgate import sales.csv --table sales.lines"

// sealedBy takes the report of a command that must have sealed the next block, and notes the model's totals for that block.
func (r *replay) sealedBy(command *run) (sealed report.Report) {
	r.Helper()
	r.block++
	if command.decode(&sealed); sealed.Block == nil || *sealed.Block != r.block {
		r.Fatalf("%v: want block %d, got:\n%s", command.Args[1:], r.block, &command.stdout)
	}
	r.Logf("block %d: %s", r.block, sealed.Branch)
	r.totals[r.block] = r.model.totals()
	r.checkTotals(r.block, sealed)
	return sealed
}

// runSigned runs a job that must be held by this gate alone, and publishes it with the owner's signature.
func (r *replay) runSigned(gate, branch, flags, job string) report.Report {
	r.Helper()
	return r.release(r.wapgate(needsApproval, runLine(branch, flags, job)), gate, branch, runLine(branch, flags+" --resume", job))
}

func (r *replay) release(held *run, gate, branch, again string) report.Report {
	r.Helper()
	var audit report.Report
	held.decode(&audit)
	for _, g := range audit.Gates {
		if (g.Status == report.NeedsApproval) != (g.Name == gate) {
			r.Fatalf("%s: want it held by %s alone, got:\n%s", branch, gate, &held.stdout)
		}
	}
	r.wapgate(done, "approve "+branch+" --key cfo.key --yes --as cfo")
	return r.sealedBy(r.wapgate(done, again))
}

// loadQuietly loads an ordinary day. Only the gate that learns may hold it, and checkQuietAndCheap says how often.
func (r *replay) loadQuietly(branch string, sales []sale, flags string) report.Report {
	r.Helper()
	r.write("sales.csv", salesCSV(sales))
	r.model.load(branch, sales)
	load := r.command(runLine(branch, "--quarantine "+flags, importSales))
	err := load.Run()
	if load.ProcessState.ExitCode() == needsApproval {
		r.held = append(r.held, branch)
		return r.release(load, "anomaly", branch, runLine(branch, "--quarantine --resume", importSales))
	}
	audit := r.sealedBy(load.exited(done, err))
	if len(audit.Approvals)+len(audit.DefinitionChanges)+len(audit.Warnings) > 0 {
		r.Errorf("%s was not quiet:\n%s", branch, &load.stdout)
	}
	return audit
}

// refuseBrokenFeed sends a file in which too many rows are bad to be set aside.
func (r *replay) refuseBrokenFeed(branch string, sales []sale) {
	broken := slices.Clone(sales)
	for i := range broken {
		broken[i].description = ""
	}
	r.write("sales.csv", salesCSV(broken))
	r.wapgate(blocked, runLine(branch, "--quarantine", importSales)).says("past the quarantine's max of 250")
}

// redefineRevenue leaves cancellations out of revenue, from this day's load on.
func (r *replay) redefineRevenue(branch string, sales []sale) report.Report {
	r.write("old.yaml", must(os.ReadFile(r.path("wapgate.yaml"))))
	net := r.model.totals()["revenue"]
	r.defineRevenue("sum(Quantity * UnitPrice) FILTER (WHERE InvoiceNo NOT LIKE 'C%')")
	r.model.grossRevenue = true
	gross := r.model.totals()["revenue"]

	var compared struct {
		Against struct {
			KPIs []struct {
				Name   string
				OnMain struct{ Other, Today decimal.Decimal } `json:"on_main"`
			}
		}
	}
	r.wapgate(done, "eval --against old.yaml --format json").decode(&compared)
	figures := map[string]string{}
	for _, kpi := range compared.Against.KPIs {
		figures[kpi.Name] = fmt.Sprint(kpi.OnMain.Other, " to ", kpi.OnMain.Today)
	}
	if want := fmt.Sprint(net, " to ", gross); figures["revenue"] != want || net.Equal(gross) {
		r.Errorf("the redefinition takes revenue from %s, want %s", figures["revenue"], want)
	}

	r.write("sales.csv", salesCSV(sales))
	r.model.load(branch, sales)
	published := r.runSigned("definitions", branch, "--quarantine", importSales)
	if changes := published.DefinitionChanges; len(changes) != 1 || changes[0].Subject != "revenue" {
		r.Errorf("the publish reports the changes %+v, want that of revenue", changes)
	}
	return published
}

// pickAccount chooses the customer who will ask to be forgotten.
func (r *replay) pickAccount() sale {
	for {
		if s := r.model.main[r.random.IntN(len(r.model.main))]; s.account != "" {
			return s.sale
		}
	}
}

// lastOrders are a row of the customer's that a warning quotes, which puts it into the state, and perhaps one that is set aside.
func lastOrders(customer sale, at string, withBadRow bool) []sale {
	quoted := customer
	quoted.at, quoted.stockCode = at, "FAREWELL"
	bad := quoted
	bad.description, bad.quantity = "", "0"
	if withBadRow {
		return []sale{quoted, bad}
	}
	return []sale{quoted}
}

// withoutErased is what the source sends, once it has forgotten those customers too.
func (r *replay) withoutErased(sales []sale) []sale {
	return slices.DeleteFunc(slices.Clone(sales), func(s sale) bool {
		return slices.ContainsFunc(r.erased, func(gone sale) bool { return gone.customer == s.customer })
	})
}

// erase deletes a customer from both tables. The search must find them before, and not after.
func (r *replay) erase(branch string, customer sale) {
	inState, inCache := r.search.in(r.path("state")), r.search.in(r.path("cache"))
	if inState[customer.account] == nil || inState[token(r.model.maskKey, customer.customer)] == nil || inCache[customer.account] == nil {
		r.Fatalf("%s: the search doesn't find %s before the erasure, so it would prove nothing after", branch, customer.account)
	}
	// Tallies and profiles are encrypted, so no search can see into them. None may outlive the erasure.
	aggregates := filesUnder(r.path("cache"), r.path("state/baseline"))

	r.write("nothing.csv", salesCSV(nil))
	r.write("forget.sh", []byte(`for table in sales.lines sales.lines_rejected; do
		wapgate import nothing.csv --table $table --mode overwrite --where "Account = '`+customer.account+`'" || exit
	done`))
	r.model.remove(func(s storedSale) bool { return s.customer == customer.customer })
	r.erased = append(r.erased, customer)
	r.runSigned("hitl", branch, "--erasure", "/bin/sh forget.sh")

	r.checkForgotten()
	for _, path := range filesUnder(r.path("cache"), r.path("state/baseline")) {
		if slices.Contains(aggregates, path) && filepath.Base(path) != "written" {
			r.Errorf("%s: %s has outlived the erasure", branch, path)
		}
	}
}

// mend exports the rows of a load that lacked only their description, gives them one, and loads them. The side table keeps its rows.
func (r *replay) mend(loaded string) {
	const description = "FOUND IN THE STOCK ROOM"
	export := r.command("query --format csv")
	export.Args = append(export.Args, "FROM sales.lines_rejected WHERE quarantine_branch = '"+loaded+"' AND Description IS NULL")
	records := must(csv.NewReader(strings.NewReader(export.exited(done, export.Run()).stdout.String())).ReadAll())
	for _, record := range records[1:] {
		record[slices.Index(records[0], "Description")] = description
	}
	r.write("mended.csv", csvOf(records))

	var mended []sale
	for _, s := range r.model.aside {
		if s.branch == loaded && s.description == "" {
			s.description = description
			mended = append(mended, s.sale)
		}
	}
	branch, before := "mended/"+loaded, len(r.model.main)
	r.model.load(branch, mended)
	if len(r.model.main) == before {
		r.Fatalf("%s has no row to mend; try another seed", loaded)
	}
	r.wapgate(done, "import mended.csv --table sales.lines --branch "+branch)
	r.wapgate(done, "quarantine "+branch)
	// Most lines with no description have no price either, so a load of only those may well be unusual.
	line := "publish --format json " + branch
	publish := r.command(line)
	err := publish.Run()
	if publish.ProcessState.ExitCode() == needsApproval {
		r.release(publish, "anomaly", branch, line)
	} else {
		r.sealedBy(publish.exited(done, err))
	}
	r.littered = append(r.littered, branch)
}

// rotateMaskKey loads main again from its source, under the next key. The side table keeps its old tokens.
func (r *replay) rotateMaskKey() {
	stale := r.command("import sales.csv --table sales.lines --branch stale --force")
	r.useMaskKey(nextMaskKey)
	r.wapgate(done, "key rotate mask --key ciso.key --reason yearly --as ciso").says("sales.lines")
	r.block++
	stale.exited(failed, stale.Run()).says("retired")

	var source []sale
	for i, s := range r.model.main {
		source = append(source, s.sale)
		r.model.main[i].maskKey = nextMaskKey
	}
	r.write("sales.csv", salesCSV(source))
	r.runSigned("hitl", "rekey", "", importSales+" --mode overwrite")
}

func (r *replay) rotateGateKey() {
	r.wapgate(done, "verify --save-checkpoint checkpoint")
	r.wapgate(done, "key rotate gate")
	r.block++
}

// undoAndReload rolls a day's load back, and loads what its source now has.
func (r *replay) undoAndReload(block int64, branch string, sales []sale) {
	undo, line := fmt.Sprint("rollback/", block), fmt.Sprint("rollback --format json ", block)
	r.model.remove(func(s storedSale) bool { return s.branch == branch })
	if undone := r.release(r.wapgate(needsApproval, line), "hitl", undo, line).Undoes; undone != block {
		r.Errorf("the rollback undid block %d, want %d", undone, block)
	}
	r.littered = append(r.littered, undo)

	sales = r.withoutErased(sales)
	r.write("sales.csv", salesCSV(sales))
	r.model.load(branch, sales)
	r.sealedBy(r.wapgate(done, runLine(branch, "--quarantine --once", importSales)))
}

// tidy deletes the published branches, which must leave one that waits, and nothing on the table that never changed.
func (r *replay) tidy() {
	r.wapgate(done, "import sales.csv --table sales.lines --branch waiting --force")
	var before, after struct{ Branches []struct{ Name string } }
	r.wapgate(done, "branch list --format json").decode(&before)
	r.wapgate(done, "branch delete --published").says(r.littered...)
	r.wapgate(done, "branch list --format json").decode(&after)
	if len(before.Branches) != len(r.littered)+1 || len(after.Branches) != 1 || after.Branches[0].Name != "waiting" {
		r.Errorf("tidying left %v of %v, want only the branch that waits", after.Branches, before.Branches)
	}
	if files := r.glob("warehouse/sales*/countries/metadata/*.metadata.json"); len(files) != 2 {
		r.Errorf("sales.countries has %d metadata files, want those of its creation and its one load", len(files))
	}
}
