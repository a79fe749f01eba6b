package engines

import (
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/measure/spark"
	"github.com/wapgate/wapgate/internal/test/consoletest"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/sparktest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// sparkSession opens a session with these settings, until the test ends.
func sparkSession(t *testing.T, remote string, settings map[string]string) session {
	t.Helper()
	s, err := spark.Connect(t.Context(), remote, settings)
	testenv.Check(t, err)
	t.Cleanup(s.Close)
	return func(statement string) ([][]string, error) {
		if !strings.HasPrefix(statement, "SELECT") {
			return nil, s.Exec(t.Context(), statement)
		}
		rows, err := s.Query(t.Context(), statement, false)
		return consoletest.Text(rows), err
	}
}

func sparkAt(remote string) engine {
	return engine{
		connect: func(t *testing.T, a address) session {
			settings := sparktest.Catalog("lake", a.properties())
			// A job has the default, in which Spark keeps the tables that it has loaded.
			delete(settings, "spark.sql.catalog.lake.cache-enabled")
			return sparkSession(t, remote, settings)
		},
		dialect: map[string][]string{
			"transaction": nil,
			"add column":  {"ALTER TABLE lake.sales.orders ADD COLUMN note STRING"},
			"merge": {`MERGE INTO lake.sales.orders t USING (SELECT * FROM VALUES (1, 'north', 900), (11, 'south', 50) AS v (id, region, amount)) s ON t.id = s.id
WHEN MATCHED THEN UPDATE SET amount = s.amount
WHEN NOT MATCHED THEN INSERT (id, region, amount) VALUES (s.id, s.region, s.amount)`},
		},
	}
}

func TestSlowSpark(t *testing.T) {
	testenv.Slow(t)
	remote := sparktest.Start(t)
	overBothCatalogs(t, func(l *lake) { story(l, sparkAt(remote)) })
	t.Run("Recipe", func(t *testing.T) { sparkRecipe(overSQL(t), remote) })
	t.Run("Dbt", func(t *testing.T) { dbtRecipe(overSQL(t), remote) })
}

func sparkRecipe(l *lake, remote string) {
	var s session
	blocks := recipe(l.t, "spark.md", "Through the view", "https://wapgate.example.com", l.URL, "…", servetest.Token("etl"))
	l.follow(blocks, map[string]func(string){
		"properties": func(text string) {
			settings := map[string]string{}
			for line := range strings.FieldsSeq(text) {
				key, value, _ := strings.Cut(line, "=")
				settings[key] = value
			}
			s = sparkSession(l.t, remote, settings)
		},
		"sql": func(script string) {
			for _, statement := range statements(script) {
				s.must(l.t, statement)
			}
			l.holds("before the publish", firstTables())
		},
	})
	want := firstTables()
	want[orders].columns = append(want[orders].columns, "channel")
	want[orders].add(5, "north", 10, "web")
	l.holds("after the recipe", want)
}
