package spark_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/measure/spark"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/sparktest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// servers are shared by every test that needs Spark, since starting one costs more than most tests.
type servers struct {
	spark string
	// rest starts the Java REST catalog on first use.
	rest func() string
}

func TestSlowSpark(t *testing.T) {
	testenv.Slow(t)
	restURL := ""
	s := servers{spark: sparktest.Start(t), rest: func() string {
		if restURL == "" {
			restURL = sparktest.RESTServer(t)
		}
		return restURL
	}}
	for _, test := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"ExpressionsGiveWhatDuckDBGives", s.expressions},
		{"AggregatesAndJoinsGiveWhatDuckDBGives", s.aggregates},
		{"SnapshotsAreReadWithTheHeadsSchema", s.evolvedSchema},
		{"SQLThatDoesNotCarryOverIsRefusedByName", s.refusals},
		{"ErrorsQuoteNoRestrictedCell", s.restrictedCells},
		{"TotalsAreNotComputedTwice", s.caching},
		{"RowsAreEqualAsInDuckDB", s.equalRows},
		{"RowsAreComparedOverDeletesSchemasAndReplays", s.rewrites},
		{"AlikeRowsCancelAsInDuckDB", s.alikeRows},
		{"RowsComeBackInBatches", s.manyRows},
		{"RowsThatDuckDBCompares", s.comparisonsLeftToDuckDB},
		{"RowsThatCannotBeComparedAreAnError", s.failedComparison},
		{"KeysOfARebuild", s.keysOfARebuild},
		{"KeysOfAnAppend", s.keysOfAnAppend},
		{"KeysThatDuckDBLooksUp", s.keysLeftToDuckDB},
		{"ClosingEndsTheSessionOnTheCluster", s.closing},
		{"DemoGetsTheSameReportsFromBothEngines", s.demo},
		{"EngineReadsABranchThatIsBehindMain", s.pinning},
		{"PeriodsAndSegmentsAreDuckDBs", s.breakdowns},
		{"MatrixOnJdbcCatalog", func(t *testing.T) { matrix(t, s.onJDBC(t)) }},
		{"MatrixOnRESTServer", func(t *testing.T) { matrix(t, s.onREST(t)) }},
		{"CompactionOnEitherSide", s.compaction},
		{"MigratedTableWithNameMapping", s.migrated},
		{"SnapshotStagedByWapID", s.wapID},
		{"WapBranchWithoutWapEnabled", s.wapNotEnabled},
		{"ORCIsRefusedByName", s.orc},
		{"DbtModels", s.dbt},
		{"GuardOverSQLCatalog", func(t *testing.T) { guarded(t, s.onJDBC(t)) }},
		{"GuardOverRESTServer", func(t *testing.T) { guarded(t, s.onREST(t)) }},
		// This is last, since Spark may be slow to stop the task that it leaves running.
		{"QueryIsStoppedAtSQLTimeout", s.timeout},
	} {
		t.Run(test.name, test.run)
	}
}

// job is a Spark session, as a user's job would have.
type job struct {
	t       *testing.T
	session *spark.Session
}

// connect opens a session whose current catalog is `lake`.
func connect(t *testing.T, remote string, catalog map[string]string) job {
	t.Helper()
	settings := sparktest.Catalog("lake", catalog)
	settings["spark.sql.defaultCatalog"], settings["spark.sql.session.timeZone"] = "lake", "UTC"
	session, err := spark.Connect(t.Context(), remote, settings)
	check(t, err)
	t.Cleanup(session.Close)
	return job{t, session}
}

func (j job) exec(format string, args ...any) {
	j.t.Helper()
	if err := j.session.Exec(j.t.Context(), fmt.Sprintf(format, args...)); err != nil {
		j.t.Fatalf("%s: %v", fmt.Sprintf(format, args...), err)
	}
}

// onBranch runs write with spark.wap.branch set.
func (j job) onBranch(branch string, write func()) {
	j.t.Helper()
	j.exec("SET spark.wap.branch = %s", branch)
	write()
	j.exec("RESET spark.wap.branch")
}

// rows returns a query's rows as sorted lines.
func (j job) rows(format string, args ...any) []string {
	j.t.Helper()
	rows, err := j.session.Query(j.t.Context(), fmt.Sprintf(format, args...), false)
	check(j.t, err)
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = line(row...)
	}
	slices.Sort(lines)
	return lines
}

func (j job) wantRows(query string, want ...string) {
	j.t.Helper()
	if got := j.rows("%s", query); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		j.t.Fatalf("%s\n got %q\nwant %q", query, got, slices.Sorted(slices.Values(want)))
	}
}

func line(cells ...*string) string {
	parts := make([]string, len(cells))
	for i, cell := range cells {
		if parts[i] = "null"; cell != nil {
			parts[i] = *cell
		}
	}
	return strings.Join(parts, " ")
}

// gate runs the real wapgate.
type gate struct {
	*servetest.Host
	t *testing.T
}

// run returns what a command printed on stdout and on stderr.
func (g gate) run(exit int, args ...string) (string, string) {
	g.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := g.Command("wapgate", args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		check(g.t, err)
	}
	if code := cmd.ProcessState.ExitCode(); code != exit {
		g.t.Fatalf("wapgate %s: exit %d, want %d\n%s%s", strings.Join(args, " "), code, exit, &stdout, &stderr)
	}
	return stdout.String(), stderr.String()
}

func (g gate) report(exit int, args ...string) (r report.Report) {
	g.t.Helper()
	stdout, _ := g.run(exit, append(args, "--format", "json")...)
	check(g.t, json.Unmarshal([]byte(stdout), &r))
	return r
}

func (g gate) approve(branch string) {
	g.t.Helper()
	g.run(0, "approve", branch, "--key", "cfo.key", "--yes", "--as", "cfo")
}

// lakehouse is a catalog with a namespace of its own, and Spark connected to it.
type lakehouse struct {
	job
	remote, dir, namespace string
	// server is the REST catalog's URL, if it is one.
	server string
	// catalog is the config's entry.
	catalog string
	// properties open the catalog in Spark.
	properties map[string]string
}

func (s servers) onJDBC(t *testing.T) *lakehouse {
	t.Helper()
	l := &lakehouse{remote: s.spark, dir: t.TempDir()}
	uri, warehouse := "sqlite:"+l.dir+"/catalog.db", "file:"+l.dir+"/warehouse"
	l.catalog = fmt.Sprintf("{name: lake, type: sql, uri: 'sqlite:///%s/catalog.db', warehouse: %q}", l.dir, warehouse)
	return l.open(t, map[string]string{"type": "jdbc", "uri": "jdbc:" + uri, "warehouse": warehouse})
}

func (s servers) onREST(t *testing.T) *lakehouse {
	t.Helper()
	l := &lakehouse{remote: s.spark, dir: t.TempDir(), server: s.rest()}
	l.catalog = fmt.Sprintf("{type: rest, uri: %q}", l.server)
	return l.open(t, map[string]string{"type": "rest", "uri": l.server})
}

func (l *lakehouse) open(t *testing.T, catalog map[string]string) *lakehouse {
	t.Helper()
	l.job, l.namespace = connect(t, l.remote, catalog), strings.ToLower(filepath.Base(t.Name()))
	l.properties = catalog
	l.exec("CREATE NAMESPACE %s", l.namespace)
	l.exec("USE lake.%s", l.namespace)
	return l
}

// govern writes a config in which the cfo owns the namespace's tables. In rest, NS stands for the namespace.
func (l *lakehouse) govern(rest string) gate {
	l.t.Helper()
	path := filepath.Join(l.dir, "wapgate.yaml")
	cluster, err := json.Marshal(map[string]any{"remote": l.remote, "catalog": "lake", "conf": sparktest.Catalog("lake", l.properties)})
	check(l.t, err)
	text := "catalog: " + l.catalog + "\nstate: state\ntables: {NS.*: {owner: finance}}\npeople: {cfo: {key: cfo.pub, roles: [finance]}}\n" +
		"signer: gate.key\nsigner_public: gate.pub\nspark: " + string(cluster) + "\n" + rest
	check(l.t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "NS.", l.namespace+".")), 0o600))
	g := gate{servetest.NewHost(l.t, path), l.t}
	for _, name := range []string{"cfo", "gate"} {
		if _, err := os.Stat(filepath.Join(l.dir, name+".key")); err != nil {
			g.run(0, "key", "generate", name)
		}
	}
	return g
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got string, want ...string) {
	t.Helper()
	for _, text := range want {
		if !strings.Contains(got, text) {
			t.Errorf("%q is not in:\n%s", text, got)
		}
	}
}
