package engines

import (
	"path/filepath"

	"github.com/wapgate/wapgate/internal/test/sparktest"
)

func dbtRecipe(l *lake, remote string) {
	const large, totals = "sales.large_orders", "sales.totals"
	l.onPath(filepath.Dir(sparktest.Dbt(l.t)))
	l.Env = append(l.Env, "SPARK_REMOTE="+remote, "DBT_SEND_ANONYMOUS_USAGE_STATS=false", "DBT_USE_COLORS=false")

	l.follow(recipe(l.t, "dbt.md", "The project"), nil)
	want := firstTables()
	want[large] = (&table{columns: []string{"id", "amount"}}).add(1, 400).add(2, 300)
	want[totals] = (&table{columns: []string{"total"}}).add(700)
	l.holds("after the first build", want)

	l.follow(recipe(l.t, "dbt.md", "Changing a column"), nil)
	l.holds("while the second build is held", want)

	l.follow(recipe(l.t, "dbt.md", "Signing a build"), nil)
	want[large] = (&table{columns: []string{"id", "amount", "region"}}).add(1, 400, "north").add(2, 300, "south").add(3, 200, "north")
	want[totals] = (&table{columns: []string{"region", "revenue"}}).add("north", 600).add("south", 300)
	l.holds("after the second build", want)
	l.wapgate(done, "verify")
	out, _ := l.wapgate(done, "log", "--format", "json")
	l.t.Log(out)
}
