package engines

import (
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/wapgate/wapgate/internal/test/sparktest"
	"github.com/wapgate/wapgate/internal/test/testenv"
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

	// The last model builds, and the other two are refused.
	l.write("models/seen.sql", "{{ config(materialized='view') }} select id from sales.orders")
	l.write("models/copied.sql", "{{ config(materialized='table') }} select id from sales.orders")
	_, log := l.wapgate(failed, "run", "--branch", "refused", "--serve-catalog", "--", "dbt", "run", "--full-refresh", "--select", "large_orders", "seen", "copied")
	says(l.t, log, "PASS=1 WARN=0 ERROR=2", "cannot drop "+large, "nothing was published")
	l.holds("after a build that failed", want)

	l.wapgate(done, "verify")
	var ledger struct {
		Blocks []struct {
			Branch string
			Tables []struct{ Name string }
		}
	}
	text, _ := l.wapgate(done, "log", "--format", "json")
	testenv.Check(l.t, json.Unmarshal([]byte(text), &ledger))
	const both = "[{" + large + "} {" + totals + "}]"
	if got := fmt.Sprint(ledger.Blocks); got != "[{dbt/2026-03-02 "+both+"} {dbt/2026-03-01 "+both+"}]" {
		l.t.Errorf("want a block for each build, with both models; got %s", got)
	}
}
