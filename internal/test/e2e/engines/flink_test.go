package engines

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// flinkBranch is the branch of docs/flink.md.
const flinkBranch = "flink/orders"

func TestSlowFlink(t *testing.T) {
	testenv.Slow(t)
	retention := recipe(t, "flink.md", "Writing a stream again", ": ", "=")[0].text
	f := startFlink(t, strings.TrimSpace(retention))
	t.Run("Batch", func(t *testing.T) { flinkBatch(f, overSQL(t)) })
	t.Run("Columns", func(t *testing.T) { flinkColumns(f, overSQL(t)) })
	t.Run("Stream", func(t *testing.T) { flinkStream(f, overSQL(t)) })
	t.Run("Race", func(t *testing.T) { flinkRace(f, overREST(t)) })
}

// connect opens a batch session in which the catalog at the address is called lake.
func (f flinkCluster) connect(t *testing.T, a address) session {
	t.Helper()
	options := "'type' = 'iceberg', 'catalog-type' = 'rest'"
	for key, value := range a.properties() {
		if key != "type" {
			options += fmt.Sprintf(", '%s' = '%s'", key, value)
		}
	}
	s := f.session(t)
	s.must(t, "CREATE CATALOG lake WITH ("+options+")")
	s.must(t, "SET 'execution.runtime-mode' = 'batch'")
	s.must(t, "SET 'table.dml-sync' = 'true'")
	return s
}

// A flinkUser follows the page in one session.
type flinkUser struct {
	*lake
	sql session
	// last is what the last statement returned.
	last [][]string
}

func (f flinkCluster) user(l *lake) *flinkUser {
	u := &flinkUser{lake: l, sql: f.session(l.t)}
	u.take(recipe(l.t, "flink.md", "Connect", "https://wapgate.example.com", l.URL, "ETL_TOKEN", servetest.Token("etl"))...)
	return u
}

func (u *flinkUser) take(blocks ...block) {
	u.t.Helper()
	u.follow(blocks, map[string]func(string){"sql": func(script string) {
		for _, statement := range statements(script) {
			u.last = u.sql.must(u.t, statement)
		}
	}})
}

// flinkBatch follows the page's batch job and its upserts. Flink reads main too, since PyIceberg reads no equality deletes.
func flinkBatch(f flinkCluster, l *lake) {
	const stock = "sales.stock"
	t, u, flink, onMain := l.t, f.user(l), engine{}, f.connect(l.t, l.main())
	want := firstTables()
	want[orders].add(5, "north", 10)
	want[stock] = (&table{columns: []string{"id", "units"}}).add(1, 30).add(2, 39).add(3, 50)

	steps := recipe(t, "flink.md", "A batch job")
	u.take(steps[0])
	flink.reads(t, u.sql, "on the branch", want)
	l.holds("before the publish", firstTables())
	u.take(steps[1:]...)
	flink.reads(t, onMain, "after the publish", want)

	steps = recipe(t, "flink.md", "Upserts")
	u.take(steps[0])
	flink.reads(t, onMain, "before the upserts are published", tables{stock: want[stock]})
	for _, changed := range l.report(needsApproval, "eval", flinkBranch).Tables {
		if changed.Name == stock && (changed.RowsAdded != 2 || changed.RowsRemoved != 1) {
			t.Errorf("one changed and one new key count as +%d -%d", changed.RowsAdded, changed.RowsRemoved)
		}
	}
	u.take(steps[1:]...)
	want[stock].remove(1).add(1, 29).add(4, 60)
	flink.reads(t, onMain, "after the upserts", tables{stock: want[stock]})

	// Replayed on main, the branch's equality delete would remove a row that it never saw.
	u.sql.must(t, "INSERT INTO lake.sales.stock VALUES (5, 1)")
	f.connect(t, l.view("other")).must(t, "INSERT INTO lake.sales.stock VALUES (5, 2)")
	l.wapgate(done, "publish", "other")
	l.wapgate(conflict, "publish", flinkBranch, "--rebase")
}

// flinkColumns replaces a table in the way that the page advises.
func flinkColumns(f flinkCluster, l *lake) {
	t, flink := l.t, engine{connect: f.connect}
	_, err := f.connect(t, l.view(flinkBranch))("CREATE OR REPLACE TABLE lake.sales.items AS SELECT id FROM lake.sales.orders")
	if err == nil || !strings.Contains(err.Error(), "Could not execute DropTable") {
		t.Errorf("replacing a table: %v; want its drop refused", err)
	}
	want := flink.writes(l, flinkBranch, firstTables(), []step{
		{"overwrite with other columns", []string{
			"ALTER TABLE lake.sales.items DROP region",
			"ALTER TABLE lake.sales.items ADD note STRING",
			"INSERT OVERWRITE lake.sales.items VALUES (3, 9, 'new')",
		}, func(ts tables) { ts[items] = (&table{columns: []string{"id", "amount", "note"}}).add(3, 9, "new") }},
		{"create as", []string{"CREATE TABLE lake.sales.big PARTITIONED BY (region) AS SELECT id, region FROM lake.sales.orders WHERE amount >= 300"},
			func(ts tables) {
				ts["sales.big"] = (&table{columns: []string{"id", "region"}, partitionBy: []string{"region"}}).add(1, "north").add(2, "south")
			}},
	})
	l.wapgate(needsApproval, "publish", flinkBranch)
	l.approve(flinkBranch, "cfo")
	l.wapgate(done, "publish", flinkBranch)
	l.holds("after the publish", want)
}

// setOnOrders sets a property of the orders in the real catalog.
func (l *lake) setOnOrders(property string, value int) {
	l.t.Helper()
	l.reader.must(l.t, fmt.Sprintf(`catalog.load_table(%q).transaction().set_properties({%q: "%d"}).commit_transaction()`, orders, property, value))
}

// publishOrder moves main under the stream's branch.
func (l *lake) publishOrder(want tables, id int) {
	l.t.Helper()
	file := l.write("order.csv", fmt.Sprintf("id,region,amount\n%d,south,1\n", id))
	branch := fmt.Sprint("other/", id)
	l.wapgate(done, "import", file, "--table", orders, "--branch", branch)
	l.wapgate(done, "publish", branch, "--rebase")
	want[orders].add(id, "south", 1)
}

// flinkStream follows the page's streaming job, and takes it through each row of the table under "Exactly once".
func flinkStream(f flinkCluster, l *lake) {
	t, want := l.t, firstTables()
	// So the branch moves only when an order arrives.
	l.setOnOrders("flink.max-continuous-empty-commits", 1_000_000)
	testenv.Check(t, os.Mkdir(filepath.Join(l.dir, "arrivals"), 0o755))
	steps := recipe(t, "flink.md", "A streaming job", "/srv/flink", l.dir, "'1 min'", "'300 ms'", "'10 s'", "'100 ms'")
	start := func(checkpoint string) flinkJob {
		u := f.user(l)
		if checkpoint != "" {
			u.sql.must(t, "SET 'execution.state-recovery.path' = 'file://"+checkpoint+"'")
		}
		u.take(steps[0])
		return f.job(t, u.last[0][0])
	}
	// checkpointOf is the checkpoint that a ref's head names in its summary.
	checkpointOf := func(ref string) string {
		ids := l.reader.must(t, fmt.Sprintf(`summary = catalog.load_table(%q).snapshot_by_name(%q).summary
rows = [[summary["flink.job-id"], summary["flink.max-committed-checkpoint-id"]]]`, orders, ref))[0]
		return filepath.Join(l.dir, "checkpoints", ids[0], "chk-"+ids[1])
	}
	job := start("")
	committed := func(id int) {
		t.Helper()
		job.await(fmt.Sprint("the order ", id), func() bool {
			return len(l.reader.must(t, fmt.Sprintf(`table = catalog.load_table(%q)
head = table.snapshot_by_name(%q)
rows = [["found"]] if head and len(table.scan("id = %d", snapshot_id=head.snapshot_id).to_arrow()) else []`, orders, flinkBranch, id))) > 0
		})
	}
	arrive := func(id, amount int) {
		t.Helper()
		whole := l.write("arriving", fmt.Sprintf("%d,north,%d\n", id, amount))
		testenv.Check(t, os.Rename(whole, filepath.Join(l.dir, "arrivals", fmt.Sprint(id, ".csv"))))
		committed(id)
		l.holds(fmt.Sprintf("while the order %d is on the branch", id), want)
	}
	publish := func(id, amount int) {
		t.Helper()
		l.follow(steps[1:], nil)
		want[orders].add(id, "north", amount)
		l.holds(fmt.Sprintf("once the order %d is published", id), want)
	}

	arrive(5, 10)
	publish(5, 10)
	arrive(6, 10)
	publish(6, 10)

	// A rebase copies the commit. The job goes on from the copy.
	arrive(7, 10)
	original := checkpointOf(flinkBranch)
	l.publishOrder(want, 100)
	publish(7, 10)
	published := checkpointOf("main")
	if published != original {
		t.Fatalf("after a rebase main names the checkpoint %s, want %s", published, original)
	}
	arrive(8, 10)

	// The unpublished order is thrown away. Both checkpoints hold an order that they have yet to commit.
	lost := checkpointOf(flinkBranch)
	job.cancel()
	l.wapgate(done, "branch", "delete", flinkBranch)
	job = start(lost)
	job.await("the loss of a manifest", func() bool { return strings.Contains(job.failure(), "NotFoundException") })
	job = start(published)
	committed(8)
	publish(8, 10)

	// A running job creates its branch again, and doesn't miss what was deleted with it.
	l.wapgate(done, "branch", "delete", flinkBranch)
	arrive(9, 10)
	l.wapgate(done, "branch", "delete", flinkBranch)
	arrive(10, 10)
	publish(10, 10)

	// A large order is signed on a copy, which is rebased, while the job goes on.
	arrive(11, 5000)
	l.wapgate(needsApproval, "publish", flinkBranch, "--rebase")
	l.publishOrder(want, 101)
	l.follow(recipe(t, "flink.md", "Signing for a stream"), nil)
	want[orders].add(11, "north", 5000)
	arrive(12, 10)
	block := fmt.Sprint(*l.report(done, "publish", flinkBranch, "--rebase").Block)
	l.holds("after the copy and its branch", tables{items: want[items], orders: want.clone()[orders].add(12, "north", 10)})

	l.wapgate(needsApproval, "rollback", block)
	l.approve("rollback/"+block, "cfo")
	l.wapgate(done, "rollback", block)
	arrive(13, 10)
	publish(13, 10)
	job.cancel()
	l.wapgate(done, "verify")
}

// flinkRace publishes and rebases a branch while a job commits to it several times a second.
func flinkRace(f flinkCluster, l *lake) {
	const first, last = 1000, 1079
	t, want, s := l.t, firstTables(), f.user(l).sql
	l.setOnOrders("flink.max-continuous-empty-commits", 1)
	l.setOnOrders("commit.retry.num-retries", 50)
	s.must(t, "SET 'execution.checkpointing.interval' = '500 ms'")
	s.must(t, fmt.Sprintf(`CREATE TEMPORARY TABLE ids (id BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '10',
'fields.id.kind' = 'sequence', 'fields.id.start' = '%d', 'fields.id.end' = '%d')`, first, last))
	job := f.job(t, s.must(t, "INSERT INTO lake.sales.orders SELECT id, 'north', 1 FROM ids")[0][0])
	for id := first; id <= last; id++ {
		want[orders].add(id, "north", 1)
	}
	job.await("the branch", func() bool {
		branches, _ := l.wapgate(done, "branch", "list")
		return strings.Contains(branches, flinkBranch)
	})
	other := 100
	job.await("its end", func() bool {
		other++
		l.publishOrder(want, other)
		// On a busy machine the job may overtake every attempt.
		publish := l.Command("wapgate", "publish", flinkBranch, "--rebase")
		if out, err := publish.CombinedOutput(); err != nil && publish.ProcessState.ExitCode() != conflict {
			t.Fatalf("%v\n%s", err, out)
		}
		return job.status() == "FINISHED"
	})
	l.wapgate(done, "publish", flinkBranch, "--rebase")
	l.holds("after the race", want)
	l.wapgate(done, "verify")
}
