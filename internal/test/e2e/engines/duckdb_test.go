package engines

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/wapgate/wapgate/internal/test/consoletest"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

func duckDB(t *testing.T) engine {
	s := session(consoletest.DuckDB(t).Run)
	return engine{
		connect: func(t *testing.T, a address) session {
			login := "AUTHORIZATION_TYPE 'none'"
			if a.token != "" {
				login = "TOKEN '" + a.token + "'"
			}
			s.must(t, fmt.Sprintf("DETACH DATABASE IF EXISTS lake; ATTACH '%s' AS lake (TYPE iceberg, ENDPOINT '%s', %s)", a.warehouse, a.uri, login))
			return s
		},
		dialect: map[string][]string{
			"partition": {"ALTER TABLE lake.sales.items SET PARTITIONED BY (region)"},
			"replace":   nil,
		},
	}
}

func TestSlowDuckDB(t *testing.T) {
	testenv.Slow(t)
	e := duckDB(t)
	overBothCatalogs(t, func(l *lake) { story(l, e) })
	t.Run("SchemasOfOtherBranches", func(t *testing.T) { duckDBAltersBesideOtherBranches(overSQL(t), e) })
	t.Run("NewTables", func(t *testing.T) { duckDBCreatesTables(overSQL(t), e) })
	t.Run("Recipe", func(t *testing.T) { duckDBRecipe(overSQL(t)) })
}

// DuckDB numbers a new schema by itself, and other branches may have taken that number.
func duckDBAltersBesideOtherBranches(l *lake, e engine) {
	adding := func(column string) []step {
		return []step{{"add " + column, []string{
			"ALTER TABLE lake.sales.items ADD COLUMN " + column + " BIGINT",
			"INSERT INTO lake.sales.items (id, " + column + ") VALUES (9, 1)",
		}, func(ts tables) {
			ts[items].columns = append(ts[items].columns, column)
			ts[items].rows = append(ts[items].rows, row{"id": 9, column: 1})
		}}}
	}
	e.writes(l, "abandoned", firstTables(), adding("size"))
	l.wapgate(done, "branch", "delete", "abandoned")
	e.writes(l, "waiting", firstTables(), adding("colour"))
	want := e.writes(l, "retried", firstTables(), adding("size"))
	l.wapgate(done, "publish", "retried")
	l.holds("after the publish", want)
	e.reads(l.t, e.connect(l.t, l.main()), "after the publish", want)
}

func duckDBCreatesTables(l *lake, e engine) {
	want := e.writes(l, "new", firstTables(), []step{
		{"create partitioned", []string{
			"CREATE TABLE lake.sales.parts (id BIGINT, region VARCHAR) PARTITIONED BY (region)", "INSERT INTO lake.sales.parts VALUES (1, 'north')",
		}, func(ts tables) {
			ts["sales.parts"] = (&table{columns: []string{"id", "region"}, partitionBy: []string{"region"}}).add(1, "north")
		}},
		{"create and alter", []string{
			"BEGIN", "CREATE TABLE lake.sales.grown (id BIGINT)", "ALTER TABLE lake.sales.grown ADD COLUMN note VARCHAR",
			"INSERT INTO lake.sales.grown VALUES (1, 'new')", "COMMIT",
		}, func(ts tables) { ts["sales.grown"] = (&table{columns: []string{"id", "note"}}).add(1, "new") }},
		{"create in format 3", []string{
			"CREATE TABLE lake.sales.third (id BIGINT) WITH ('format-version' = '3')",
			"INSERT INTO lake.sales.third VALUES (1), (2), (3)", "DELETE FROM lake.sales.third WHERE id = 1", "UPDATE lake.sales.third SET id = 4 WHERE id = 2",
		}, func(ts tables) { ts["sales.third"] = (&table{columns: []string{"id"}}).add(3).add(4) }},
		{"create, drop and create", []string{
			"CREATE TABLE lake.sales.again AS SELECT 1 AS first", "DROP TABLE lake.sales.again", "CREATE TABLE lake.sales.again AS SELECT 'two' AS second",
		}, func(ts tables) { ts["sales.again"] = (&table{columns: []string{"second"}}).add("two") }},
	})
	l.wapgate(done, "publish", "new")
	l.holds("after the publish", want)
	e.reads(l.t, e.connect(l.t, l.main()), "after the publish", want)
}

// installDuckDB gives the lake's commands a duckdb whose extensions are installed, so that it downloads none.
func installDuckDB(l *lake) {
	t, home := l.t, l.t.TempDir()
	bin := filepath.Dir(consoletest.DuckDBPython(t))
	l.onPath(bin)
	l.Env = append(l.Env, "HOME="+home)
	extensions, err := filepath.Glob(filepath.Join(bin, "../lib/*/site-packages/duckdb_extension_*/extensions/*/*.duckdb_extension"))
	testenv.Check(t, err)
	for _, path := range extensions {
		l.Run(filepath.Join(bin, "duckdb"), "-c", "INSTALL '"+path+"'")
	}
	testenv.Check(t, os.WriteFile(filepath.Join(home, ".duckdbrc"), []byte("SET autoinstall_known_extensions = false;"), 0o600))
}

func duckDBRecipe(l *lake) {
	installDuckDB(l)
	l.Env = append(l.Env, "ETL_TOKEN="+servetest.Token("etl"))
	l.follow(recipe(l.t, "duckdb.md", "", "https://wapgate.example.com", l.URL), nil)

	want := firstTables()
	want[orders].columns = append(want[orders].columns, "channel")
	want[orders].add(5, "north", 10, "web").remove(2).add(2, "south", 310)
	want["sales.regions"] = (&table{columns: []string{"region", "revenue"}}).add("north", 610).add("south", 400)
	l.holds("after the recipe", want)

	l.write("fails.sql", `ATTACH '' AS lake (TYPE iceberg, ENDPOINT getenv('WAPGATE_CATALOG_URI'), TOKEN getenv('WAPGATE_CATALOG_TOKEN'));
INSERT INTO lake.sales.items VALUES (3, 'north', 1);
SELECT error('half done');
`)
	_, log := l.wapgate(failed, "run", "--branch", "fails", "--serve-catalog", "--", "duckdb", "-bail", "-f", "fails.sql")
	says(l.t, log, "half done", "nothing was published")
	l.holds("after a script that failed", want)
}
