package publishing

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/test/consoletest"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// duck is DuckDB with its Iceberg extension, and a world's catalog attached as lake.
type duck struct {
	w        *world
	console  *consoletest.Console
	endpoint string
	// branch, if set, is what DuckDB takes for main. It knows no other branch.
	branch atomic.Pointer[string]
}

var mainRef = regexp.MustCompile(`("ref(?:-name)?"\s*:\s*)"main"`)

// proxy stands in front of a catalog, and puts the branch in main's place.
func (d *duck) proxy(catalog string) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(must(url.Parse(catalog)))
			if branch := d.branch.Load(); branch != nil && r.Out.Body != nil {
				body := mainRef.ReplaceAll(must(io.ReadAll(r.Out.Body)), []byte(`$1"`+*branch+`"`))
				r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			}
		},
		ModifyResponse: func(r *http.Response) error {
			branch := d.branch.Load()
			if branch == nil || r.StatusCode != http.StatusOK {
				return nil
			}
			var answer map[string]any
			decoder := json.NewDecoder(r.Body)
			decoder.UseNumber()
			if err := errors.Join(decoder.Decode(&answer), r.Body.Close()); err != nil {
				return err
			}
			if metadata, ok := answer["metadata"].(map[string]any); ok {
				refs := metadata["refs"].(map[string]any)
				refs["main"] = refs[*branch]
				head := refs[*branch].(map[string]any)["snapshot-id"]
				metadata["current-snapshot-id"] = head
				metadata["snapshot-log"] = []any{map[string]any{"snapshot-id": head, "timestamp-ms": metadata["last-updated-ms"]}}
			}
			r.Body = io.NopCloser(bytes.NewReader(must(json.Marshal(answer))))
			r.Header.Del("Content-Length")
			return nil
		},
	}
}

// unguarded are rules that govern none of what DuckDB writes.
const unguarded = "tables: {other.table: {}}"

// startDuckDB attaches the guarded catalog of these rules: DuckDB writes only through REST.
func (w *world) startDuckDB(rules string) *duck {
	w.Create("other.table", "id long")
	// The server has a file of its own: it would reload the one that each command writes.
	config := filepath.Join(w.Dir, "guard.yaml")
	w.check(os.Rename(w.Config(rules), config))
	host := servetest.NewHost(w, config)
	host.Serve()
	d := &duck{w: w}
	proxy := httptest.NewServer(d.proxy(host.URL))
	w.Cleanup(proxy.Close)
	d.console, d.endpoint = consoletest.DuckDB(w), proxy.URL+"/iceberg"
	return d
}

// try runs a script on a table, which it calls $t.
func (d *duck) try(table, script string) ([][]string, error) {
	// Attached anew, so that nothing is remembered of a table that another has written since.
	attach := fmt.Sprintf("DETACH DATABASE IF EXISTS lake; ATTACH '' AS lake (TYPE iceberg, ENDPOINT '%s', AUTHORIZATION_TYPE 'none');", d.endpoint)
	return d.console.Run(attach + strings.ReplaceAll(script, "$t", table))
}

func (d *duck) run(table, script string) [][]string {
	d.w.Helper()
	rows, err := d.try(table, script)
	if err != nil {
		d.w.Fatalf("%s on %s: %v", script, table, err)
	}
	return rows
}

const (
	inLake = "lake.sales.orders"
	// model is a table of DuckDB's own, which gets the same statements.
	model = "model"
)

// duckKPIs are in the order of their names.
var duckKPIs = []string{"count(*)", "sum(amount)", "count(DISTINCT amount)", `sum(id) FILTER (WHERE region = 'Zürich 1')`}

func (d *duck) figures(table string) []string {
	d.w.Helper()
	return d.run(table, "SELECT "+strings.Join(duckKPIs, ", ")+" FROM $t")[0]
}

// shows checks a report's figures.
func (d *duck) shows(r report.Report, base, head []string) {
	d.w.Helper()
	var gotBase, gotHead []string
	for _, k := range r.KPIs {
		gotBase, gotHead = append(gotBase, *k.Baseline), append(gotHead, *k.Branch)
	}
	if !slices.Equal(gotBase, base) || !slices.Equal(gotHead, head) || slices.Equal(base, head) {
		d.w.Errorf("the audit goes from %v to %v, and DuckDB from %v to %v", gotBase, gotHead, base, head)
	}
}

// reads checks that DuckDB finds the model's rows on main, also by a filter that skips files.
func (d *duck) reads() {
	d.w.Helper()
	for _, query := range []string{"FROM $t ORDER BY id", `FROM $t WHERE region = 'Zürich 1' AND day >= DATE '2024-01-02' ORDER BY id`} {
		if got, want := fmt.Sprint(d.run(inLake, query)), fmt.Sprint(d.run(model, query)); got != want {
			d.w.Errorf("%s: DuckDB reads\n%s\nwant\n%s", query, got, want)
		}
	}
}

func (d *duck) pyIcebergReads() {
	d.w.Helper()
	d.w.pyIceberg(`
rows = catalog.load_table("sales.orders").scan().to_arrow().sort_by("id").to_pylist()
print(*(f"{row['id']}={row['amount']}" for row in rows))`, d.run(model, "SELECT string_agg(id || '=' || amount, ' ' ORDER BY id) FROM $t")[0][0])
}

// insertion adds the ids of a range, over some days from the first.
func insertion(from, to int, first string, days int) string {
	return fmt.Sprintf(`INSERT INTO $t SELECT i, ['Zürich 1', 'north', NULL][i %% 3 + 1], DATE '%s' + (i %% %d)::INT, (i * 37 %% 50) * 1.01 FROM range(%d, %d) r(i);`, first, days, from, to)
}

// commit runs a script on main, and on the model.
func (d *duck) commit(script string) {
	d.w.Helper()
	d.run(inLake, script)
	d.run(model, script)
}

// stage runs a script on a new branch, whose audit must have the figures that DuckDB reads.
func (d *duck) stage(branch, script string) {
	d.w.Helper()
	d.w.Table("sales.orders").Branch(branch).Cut()
	base := d.figures(inLake)
	d.branch.Store(&branch)
	d.run(inLake, script)
	head := d.figures(inLake)
	d.branch.Store(nil)
	var r report.Report
	audit := d.w.command("eval " + branch + " --format json")
	if err := audit.Run(); err != nil {
		audit.exited(needsApproval, err)
	}
	audit.decode(&r)
	d.shows(r, base, head)
}

// publish lands a branch, which must do to main what its script does to the model.
func (d *duck) publish(block int64, branch, script string) report.Report {
	d.w.Helper()
	base := d.figures(model)
	d.run(model, script)
	r := d.w.lands(block, "publish "+branch+" --rebase")
	d.shows(r, base, d.figures(model))
	d.reads()
	return r
}

func TestSlowDuckDBsTablesAreAuditedRebasedAndPublished(t *testing.T) {
	testenv.Slow(t)
	for _, version := range []int{2, 3} {
		t.Run(fmt.Sprint("format ", version), func(t *testing.T) { duckDBsLifeCycle(t, version, "") })
		t.Run(fmt.Sprint("format ", version, ", partitioned"), func(t *testing.T) {
			duckDBsLifeCycle(t, version, `PARTITIONED BY (region, month(day), bucket(2, id))`)
		})
	}
}

func duckDBsLifeCycle(t *testing.T, version int, partitioning string) {
	t.Parallel()
	w := newWorld(t)
	d := w.startDuckDB(unguarded)
	kpis := map[string]any{}
	for i, sql := range duckKPIs {
		kpis[fmt.Sprint("kpi", i)] = map[string]string{"table": "sales.orders", "sql": sql}
	}
	w.config["kpis"] = kpis
	const create = `CREATE TABLE $t (id BIGINT, region VARCHAR, day DATE, amount DECIMAL(12,2))`
	d.run(model, create)
	d.run(inLake, fmt.Sprintf("CREATE SCHEMA lake.sales; %s %s WITH ('format-version' = '%d')", create, partitioning, version))
	if got := w.Table("sales.orders").Load().Metadata().Version(); got != version {
		t.Fatalf("DuckDB made a table of format %d", got)
	}
	d.commit(insertion(0, 60, "2024-01-01", 3) + "DELETE FROM $t WHERE id % 10 = 0")

	changes := insertion(60, 80, "2024-01-03", 2) + "DELETE FROM $t WHERE id IN (7, 8, 61); UPDATE $t SET amount = amount + 1000 WHERE id IN (9, 10, 11, 70)"
	appends := insertion(80, 90, "2024-02-01", 2)
	d.stage("changes", changes)
	d.stage("appends", appends)
	// Deletes are replayed only past changes to other partitions, which an unpartitioned table lacks.
	if partitioning != "" {
		d.commit(insertion(100, 120, "2024-03-01", 2) + "DELETE FROM $t WHERE id IN (101, 102)")
	}
	w.approve("changes")
	if r := d.publish(1, "changes", changes); r.Tables[0].FastForward != (partitioning == "") {
		t.Errorf("got %+v", r.Tables[0])
	}
	w.wapgate(conflict, "publish appends")
	d.publish(2, "appends", appends)
	d.pyIcebergReads()

	w.write("late.csv", []byte("id,region,day,amount\n200,Zürich 1,2024-04-01,1.50\n"))
	w.wapgate(done, "import late.csv --table sales.orders --branch late")
	d.publish(3, "late", "INSERT INTO $t VALUES (200, 'Zürich 1', '2024-04-01', 1.50)")

	// DuckDB goes on from what wapgate wrote, and deletes from files that have deletes already.
	d.run(model, "CREATE TABLE earlier AS FROM $t")
	again := "DELETE FROM $t WHERE id IN (12, 13, 62, 81, 200)"
	d.stage("again", again)
	w.approve("again")
	d.publish(4, "again", again)

	w.rollBack("4", 5, "")
	d.run(model, "CREATE OR REPLACE TABLE $t AS FROM earlier")
	d.reads()
	d.pyIcebergReads()

	if version == 3 {
		d.run("lake.sales.defaults", `CREATE TABLE $t (x DOUBLE DEFAULT 1, y BIGINT DEFAULT 9223372036854775807) WITH ('format-version' = '3')`)
		w.wapgate(done, "doctor").says("sales.defaults")
	}
	w.wapgate(done, "doctor").says("sales.orders")
}

// A rebase encodes partition values and their bounds anew, and readers skip files by them.
func TestSlowDuckDBFindsEveryKindOfPartitionValueAfterARebase(t *testing.T) {
	testenv.Slow(t)
	w := newWorld(t)
	d := w.startDuckDB(unguarded)
	delete(w.config, "kpis")
	d.run("", "CREATE SCHEMA lake.sales")
	kinds := []struct{ typ, transform, value string }{
		{"VARCHAR", "v", "é"}, {"VARCHAR", "truncate(2, v)", "north"}, {"BOOLEAN", "v", "true"},
		{"INTEGER", "v", "-1"}, {"BIGINT", "truncate(10, v)", "-11"}, {"BIGINT", "bucket(4, v)", "34"}, {"DOUBLE", "v", "-1.5"},
		{"DECIMAL(9,2)", "v", "-1.28"}, {"DECIMAL(12,2)", "v", "14.20"}, {"DECIMAL(30,2)", "v", "-1.28"},
		{"DATE", "v", "1969-12-31"}, {"DATE", "year(v)", "2024-02-29"}, {"DATE", "day(v)", "2024-02-29"},
		{"TIMESTAMP", "v", "2024-02-29 10:00:00"}, {"TIMESTAMP", "hour(v)", "2024-02-29 10:30:00"}, {"TIMESTAMPTZ", "day(v)", "2024-02-29 10:30:00+00"},
		{"UUID", "v", "f79c3e09-677c-4bbd-a479-3f349cb785e7"}, {"BLOB", "v", "ab"},
	}
	for i, kind := range kinds {
		name := fmt.Sprint("sales.t", i)
		insert := fmt.Sprintf("INSERT INTO $t VALUES (1, '%s'), (10, NULL);", kind.value)
		d.run("lake."+name, fmt.Sprintf("CREATE TABLE $t (id BIGINT, v %s) PARTITIONED BY (%s); %s", kind.typ, kind.transform, insert))
		w.Table(name).Branch("b").Cut()
		d.branch.Store(new("b"))
		d.run("lake."+name, insert)
		d.branch.Store(nil)
		d.run("lake."+name, insert)
	}
	w.lands(1, "publish b --rebase")
	for i, kind := range kinds {
		query := fmt.Sprintf("SELECT (SELECT sum(id) FROM $t WHERE v = '%s'), (SELECT sum(id) FROM $t WHERE v IS NULL)", kind.value)
		if got := d.run(fmt.Sprint("lake.sales.t", i), query)[0]; !slices.Equal(got, []string{"3", "30"}) {
			t.Errorf("%v: DuckDB finds the sums %v", kind, got)
		}
	}
}

func TestSlowDuckDBsCommitsToMainAreAuditedByTheGuard(t *testing.T) {
	testenv.Slow(t)
	w := newWorld(t)
	d := w.startDuckDB("state: state\ntables: {sales.*: {}, sales.orders: {expect: [{between: {column: id, min: 0}}]}}")
	d.run(inLake, "CREATE SCHEMA lake.sales; CREATE TABLE $t (id BIGINT); INSERT INTO $t VALUES (1), (2)")
	for script, cause := range map[string]string{"INSERT INTO $t VALUES (-1)": "between", "DELETE FROM $t WHERE id = 1": "branch"} {
		_, err := d.try(inLake, script)
		if failure := fmt.Sprint(err); !strings.Contains(failure, "wapgate refused") || !strings.Contains(failure, cause) {
			t.Errorf("%s gave %q", script, failure)
		}
	}
	if got := fmt.Sprint(d.run(inLake, "FROM $t ORDER BY id")); got != "[[1] [2]]" {
		t.Errorf("main holds %s", got)
	}
	w.sealed(1)
}
