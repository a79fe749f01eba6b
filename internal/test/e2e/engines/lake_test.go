package engines

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/test/consoletest"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/sparktest"
	"github.com/wapgate/wapgate/internal/test/testenv"
	"github.com/wapgate/wapgate/signing"
)

// wapgate's exit codes.
const (
	done = iota
	blocked
	failed
	needsApproval
	conflict
	unsettled
)

// rules have the cfo sign for removed rows, and both executives for a large move of revenue.
const rules = `state: state
tables: {sales.*: {owner: finance}}
kpis:
  revenue: {table: sales.orders, sql: sum(amount), max_change: 20%}
people:
  cfo: {key: cfo.pub, roles: [executive, finance]}
  coo: {key: coo.pub, roles: [executive]}
` + servetest.Logins

// A lake is a real catalog that holds firstTables, and a folder from which wapgate governs and serves it.
type lake struct {
	*servetest.Host
	t   *testing.T
	dir string
	// catalog has the properties that open the real catalog, in wapgate and in PyIceberg.
	catalog map[string]string
	// reader is PyIceberg on the real catalog.
	reader session
}

// An address is all that an engine is told of an Iceberg REST catalog. Its token and warehouse may be empty.
type address struct{ uri, token, warehouse string }

// properties are the address as Iceberg's clients name it.
func (a address) properties() map[string]string {
	properties := map[string]string{"type": "rest", "uri": a.uri}
	if a.token != "" {
		properties["token"] = a.token
	}
	if a.warehouse != "" {
		properties["warehouse"] = a.warehouse
	}
	return properties
}

// overBothCatalogs runs a test on a new lake of each kind, in turn.
func overBothCatalogs(t *testing.T, test func(*lake)) {
	t.Run("OverSQLCatalog", func(t *testing.T) { test(overSQL(t)) })
	t.Run("OverRESTServer", func(t *testing.T) { test(overREST(t)) })
}

func overSQL(t *testing.T) *lake { return newLake(t, laketest.New(t).Props) }

// overREST starts Apache Iceberg's Java REST server.
func overREST(t *testing.T) *lake {
	return newLake(t, map[string]string{"name": "default", "type": "rest", "uri": sparktest.RESTServer(t)})
}

func newLake(t *testing.T, catalog map[string]string) *lake {
	t.Helper()
	l := &lake{t: t, dir: t.TempDir(), catalog: catalog, reader: pyIcebergOn(t, consoletest.PyIceberg(t), catalog)}
	l.reader.must(t, `catalog.create_namespace("sales")`)
	for name, table := range firstTables() {
		l.reader.must(t, fmt.Sprintf("stock(%q, %s)", name, asJSON(t, table.rows)))
	}
	for _, person := range []string{"cfo", "coo"} {
		private, public, err := signing.GenerateKey(nil)
		testenv.Check(t, err)
		l.write(person+".key", string(private))
		l.write(person+".pub", string(public))
	}
	l.Host = servetest.NewHost(t, l.write("wapgate.yaml", "catalog: "+asJSON(t, catalog)+"\n"+rules))
	l.Serve()
	return l
}

func asJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	testenv.Check(t, err)
	return string(text)
}

// view is where the login etl finds a branch as main.
func (l *lake) view(branch string) address {
	return address{l.URL + "/iceberg", servetest.Token("etl"), "branch:" + branch}
}

// main is the real catalog. One that doesn't speak REST is reached through the guard, with no branch.
func (l *lake) main() address {
	if l.catalog["type"] == "rest" {
		return address{uri: l.catalog["uri"]}
	}
	return address{uri: l.URL + "/iceberg", token: servetest.Token("etl")}
}

// onPath lets the lake's commands find the programs in a folder.
func (l *lake) onPath(folder string) {
	for i, variable := range l.Env {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			l.Env[i] = "PATH=" + folder + string(os.PathListSeparator) + path
		}
	}
}

// write saves a file in the lake's folder, and returns its path.
func (l *lake) write(name, text string) string {
	l.t.Helper()
	path := filepath.Join(l.dir, name)
	testenv.Check(l.t, os.MkdirAll(filepath.Dir(path), 0o755))
	testenv.Check(l.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// wapgate runs a command that must exit with the code.
func (l *lake) wapgate(code int, args ...string) (stdout, stderr string) {
	l.t.Helper()
	var out, log bytes.Buffer
	cmd := l.Command("wapgate", args...)
	cmd.Stdout, cmd.Stderr = &out, &log
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		l.t.Fatalf("wapgate %s: want exit %d, got %v\n%s%s", strings.Join(args, " "), code, err, &out, &log)
	}
	return out.String(), log.String()
}

// report is wapgate for a command that audits.
func (l *lake) report(code int, command string, args ...string) (r report.Report) {
	l.t.Helper()
	stdout, _ := l.wapgate(code, append([]string{command, "--format", "json"}, args...)...)
	testenv.Check(l.t, json.Unmarshal([]byte(stdout), &r))
	return r
}

func (l *lake) approve(branch string, people ...string) {
	l.t.Helper()
	for _, person := range people {
		l.wapgate(done, "approve", branch, "--key", person+".key", "--as", person, "--yes")
	}
}

// survey lists all that PyIceberg finds in the real catalog. It passes over a table with no column and no row.
func (l *lake) survey() [][]string {
	l.t.Helper()
	return l.reader.must(l.t, `rows = survey("sales")`)
}

// holds checks the survey.
func (l *lake) holds(when string, want tables) {
	l.t.Helper()
	if got := lines(l.survey()); got != want.survey() {
		l.t.Fatalf("%s, the real catalog holds\n%s\nwant\n%s", when, got, want.survey())
	}
}

func says(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
