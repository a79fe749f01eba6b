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
	t.Run("Recipe", func(t *testing.T) { duckDBRecipe(overSQL(t)) })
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
