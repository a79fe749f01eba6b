package engines

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

func TestSlowTrino(t *testing.T) {
	testenv.Slow(t)
	home := overSQL(t)
	home.Env = append(home.Env, "ETL_TOKEN="+servetest.Token("etl"))
	home.follow(recipe(t, "trino.md", "A catalog for a branch", "https://wapgate.example.com", home.URL,
		"fs.native-s3.enabled=true", "fs.native-local.enabled=true\nlocal.location=/"), nil)
	server := startTrino(home)

	t.Run("Story", func(t *testing.T) { overBothCatalogs(t, func(l *lake) { story(l, server.engine()) }) })
	t.Run("OwnStatements", func(t *testing.T) { overBothCatalogs(t, server.ownStatements) })
	server.recipe(home)
}

func (server trino) engine() engine {
	return engine{
		connect: func(t *testing.T, a address) session { return server.attach(t, "lake", a) },
		// Trino writes Iceberg only in autocommit. On no catalog can it replace a table without a
		// column that once partitioned it, as the story would, so trinoSteps change the partitioning.
		dialect: map[string][]string{"transaction": nil, "partition": nil},
	}
}

// trinoSteps are what the story leaves out.
var trinoSteps = []step{
	{"update", []string{"UPDATE lake.sales.orders SET amount = amount + 5 WHERE id = 4"},
		func(ts tables) { ts[orders].remove(4).add(4, "south", 105) }},
	{"partition by region", []string{"ALTER TABLE lake.sales.orders SET PROPERTIES partitioning = ARRAY['region']",
		"INSERT INTO lake.sales.orders VALUES (5, 'north', 1), (6, 'west', 2)"},
		func(ts tables) { ts[orders].add(5, "north", 1).add(6, "west", 2).partitionBy = []string{"region"} }},
	{"rename column", []string{"ALTER TABLE lake.sales.orders RENAME COLUMN id TO number"},
		func(ts tables) {
			ts[orders].columns[0] = "number"
			for _, r := range ts[orders].rows {
				r["number"] = r["id"]
			}
		}},
	{"maintain", []string{"ALTER TABLE lake.sales.orders EXECUTE optimize", "ALTER TABLE lake.sales.orders EXECUTE optimize_manifests", "ANALYZE lake.sales.orders"},
		func(tables) {}},
	{"replace with another type", []string{"CREATE OR REPLACE TABLE lake.sales.items AS SELECT id, region, format('%d EUR', amount) AS amount FROM lake.sales.items"},
		func(ts tables) { ts[items].remove(1).remove(2).add(1, "north", "7 EUR").add(2, "south", "8 EUR") }},
	{"create partitioned", []string{"CREATE TABLE lake.sales.west WITH (partitioning = ARRAY['region']) AS SELECT region, amount FROM lake.sales.orders WHERE region = 'west'"},
		func(ts tables) {
			ts["sales.west"] = (&table{columns: []string{"region", "amount"}, partitionBy: []string{"region"}}).add("west", 2)
		}},
	{"create and drop", []string{"CREATE TABLE lake.sales.scratch AS SELECT 1 AS n", "DROP TABLE lake.sales.scratch"}, func(tables) {}},
}

// ownStatements has Trino write a branch as the catalog lake, while it reads main as the catalog real.
func (server trino) ownStatements(l *lake) {
	t, main := l.t, firstTables()
	s, onMain := server.attach(t, "real", l.main()), engine{selectAll: "SELECT * FROM real.%s"}
	s.must(t, "ANALYZE real.sales.orders")
	server.attach(t, "other", l.view("etl/other")).must(t, "INSERT INTO other.sales.items VALUES (3, 'east', 1)")

	head := server.engine().writes(l, "etl/own", main, trinoSteps)
	trinoRefusals(t, s)
	trinoRemovesOrphans(l, s)
	server.engine().reads(t, s, "after the upkeep", head)
	trinoGives(t, s, "SELECT id FROM other.sales.items", "1", "2", "3")

	onMain.reads(t, s, "while the branch is open", main)
	trinoCountsRegions(t, s, "lake", "3.0")
	trinoCountsRegions(t, s, "real", "2.0")
	trinoGives(t, s, "SHOW TABLES FROM other.sales", "items", "orders")
	trinoGives(t, s, "SHOW TABLES FROM real.sales", "items", "orders", "west")
	trinoGives(t, s, "SELECT DISTINCT table_name FROM real.information_schema.columns WHERE table_schema = 'sales'", "items", "orders")
	trinoGives(t, s, "SELECT count(*) FROM real.sales.west", "0")
	trinoFails(t, s, "SELECT * FROM real.sales.west", "has no columns")

	l.approve("etl/own", "cfo")
	block := fmt.Sprint(*l.report(done, "publish", "etl/own").Block)
	l.holds("after the publish", head)
	onMain.reads(t, s, "after the publish", head)
	trinoCountsRegions(t, s, "real", "3.0")

	l.wapgate(needsApproval, "rollback", block)
	l.approve("rollback/"+block, "cfo")
	l.wapgate(done, "rollback", block)
	onMain.reads(t, s, "after the rollback", main)
	trinoGives(t, s, "SELECT count(*) FROM real.sales.west", "0")
	l.wapgate(done, "verify")
}

func trinoRefusals(t *testing.T, s session) {
	t.Helper()
	trinoFails(t, s, "DROP TABLE lake.sales.orders", "cannot drop sales.orders", "CREATE OR REPLACE")
	trinoFails(t, s, "ALTER TABLE lake.sales.orders RENAME TO lake.sales.old", "cannot rename a table")
	trinoFails(t, s, "ALTER TABLE lake.sales.orders EXECUTE expire_snapshots(retention_threshold => '0s')", "expire snapshots")
	trinoFails(t, s, "ALTER TABLE lake.sales.orders EXECUTE drop_extended_stats", "wapgate", "statistics")
	// Over the SQL catalog the refusal is Trino's own, since that has no SQL views.
	trinoFails(t, s, "CREATE VIEW lake.sales.one AS SELECT 1 AS n", "view")
}

// trinoRemovesOrphans checks that the view hides no file in use. Trino deletes all that it doesn't find in the metadata, and commits nothing.
func trinoRemovesOrphans(l *lake, s session) {
	t := l.t
	for _, name := range []string{orders, items, "sales.west"} {
		location := l.reader.must(t, fmt.Sprintf("rows = [[catalog.load_table(%q).location()]]", name))[0][0]
		folder := strings.TrimPrefix(location, "file:")
		before := trinoFiles(t, folder)
		orphan := filepath.Join(folder, "data", "orphan.parquet")
		testenv.Check(t, os.WriteFile(orphan, nil, 0o600))
		testenv.Check(t, os.Chtimes(orphan, time.Time{}, time.Now().Add(-time.Hour)))
		s.must(t, "ALTER TABLE lake."+name+" EXECUTE remove_orphan_files(retention_threshold => '0s')")
		if after := trinoFiles(t, folder); !slices.Equal(after, before) {
			t.Errorf("%s has the files %q, want %q", name, after, before)
		}
	}
}

// trinoFiles lists a table's files. It leaves out Hadoop's checksums and Trino's statistics, among which there are true orphans.
func trinoFiles(t *testing.T, folder string) (files []string) {
	t.Helper()
	testenv.Check(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !slices.Contains([]string{".crc", ".stats"}, filepath.Ext(path)) {
			files = append(files, path)
		}
		return err
	}))
	return files
}

// trinoCountsRegions checks the number of distinct regions in the statistics of a catalog's orders.
func trinoCountsRegions(t *testing.T, s session, catalog, want string) {
	t.Helper()
	stats := s.must(t, "SHOW STATS FOR (SELECT region FROM "+catalog+".sales.orders)")
	if got := stats[0][2]; got != want {
		t.Errorf("the statistics of the catalog %s count %s regions, want %s", catalog, got, want)
	}
}

func trinoGives(t *testing.T, s session, query string, want ...string) {
	t.Helper()
	if got := lines(s.must(t, query)); got != strings.Join(want, "\n") {
		t.Errorf("%s gives\n%s\nwant %q", query, got, want)
	}
}

func trinoFails(t *testing.T, s session, statement string, words ...string) {
	t.Helper()
	_, err := s(statement)
	if err == nil {
		t.Fatalf("%s did not fail", statement)
	}
	says(t, err.Error(), words...)
}

func (server trino) recipe(l *lake) {
	t, want := l.t, firstTables()
	l.follow(recipe(t, "trino.md", "Loading"), nil)
	want[orders].columns = append(want[orders].columns, "channel")
	want[orders].add(5, "north", 10, "web")
	want["sales.regions"] = (&table{columns: []string{"region", "revenue"}}).add("north", 610).add("south", 400)
	l.holds("after the load", want)

	l.follow(recipe(t, "trino.md", "A catalog for each run", `"fs.native-s3.enabled" = 'true'`, trinoLocalFiles), nil)
	want[orders].remove(2).add(2, "south", 310)
	l.holds("after the correction", want)

	server.dbt(l, want)

	l.write("fails.sh", `trino --debug <<SQL
CREATE CATALOG fails USING iceberg WITH ("iceberg.catalog.type" = 'rest', `+trinoLocalFiles+`,
  "iceberg.rest-catalog.uri" = '$WAPGATE_URL/iceberg', "iceberg.rest-catalog.warehouse" = 'branch:$WAPGATE_BRANCH',
  "iceberg.rest-catalog.security" = 'OAUTH2', "iceberg.rest-catalog.oauth2.token" = '\${ENV:ETL_TOKEN}');
INSERT INTO fails.sales.items VALUES (3, 'north', 1);
DROP TABLE fails.sales.items;
SELECT 1;
SQL`)
	_, log := l.wapgate(failed, "run", "--branch", "fails", "--", "sh", "fails.sh")
	says(t, log, "INSERT: 1 row", "cannot drop sales.items", "nothing was published")
	l.holds("after a script that failed", want)
	l.wapgate(done, "verify")
}

func (server trino) dbt(l *lake, want tables) {
	const large, totals = "sales.large_orders", "sales.totals"
	t := l.t
	l.onPath(filepath.Dir(testenv.Python(t, "dbt-trino", "dbt-core==1.10.23", "dbt-trino==1.10.2")))
	l.Env = append(l.Env, "DBT_SEND_ANONYMOUS_USAGE_STATS=false", "DBT_USE_COLORS=false")
	at, err := url.Parse(string(server))
	testenv.Check(t, err)

	l.follow(recipe(t, "trino.md", "dbt", "trino.example.com", at.Hostname(), "8080", at.Port()), nil)
	want[large] = (&table{columns: []string{"id", "amount"}}).add(1, 400).add(2, 310)
	want[totals] = (&table{columns: []string{"total"}}).add(710)
	l.holds("after the first build", want)

	l.follow(recipe(t, "dbt.md", "Changing a column", "dbt/2026-03-02 --serve-catalog", "etl"), nil)
	l.holds("while the second build is held", want)

	l.approve("etl", "cfo")
	l.wapgate(done, "publish", "etl")
	want[large] = (&table{columns: []string{"id", "amount", "region"}}).add(1, 400, "north").add(2, 310, "south").add(3, 200, "north")
	want[totals] = (&table{columns: []string{"region", "revenue"}}).add("north", 600).add("south", 310)
	l.holds("after the second build", want)
}
