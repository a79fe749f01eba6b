package spark_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/wapgate/wapgate/internal/test/sparktest"
)

// dbt runs the set-up that docs/spark.md gives, through the guarded catalog.
func (s servers) dbt(t *testing.T) {
	const token = "etl-token-for-tests"
	dbt := sparktest.Dbt(t)
	l := s.onJDBC(t)
	l.createOrders("orders", "")
	g := l.govern(revenue + "server: {tokens: {etl: " + token + "}}\n")
	g.Serve()
	g.Env = append(g.Env, "SPARK_REMOTE="+s.spark, "DBT_SEND_ANONYMOUS_USAGE_STATS=false", "DBT_USE_COLORS=false")

	write := func(name, text string) {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(l.dir, name)), 0o755))
		check(t, os.WriteFile(filepath.Join(l.dir, name), []byte(text), 0o600))
	}
	settings := sparktest.Catalog("lake", map[string]string{"type": "rest", "uri": g.URL + "/iceberg", "token": token})
	settings["spark.sql.defaultCatalog"], settings["spark.wap.branch"] = "lake", "{{ env_var('WAPGATE_BRANCH') }}"
	parameters, err := json.Marshal(settings)
	check(t, err)
	write("profiles.yml", fmt.Sprintf("shop: {target: lake, outputs: {lake: {type: spark, method: session, host: localhost, schema: %s, server_side_parameters: %s}}}", l.namespace, parameters))
	write("dbt_project.yml", "{name: shop, profile: shop, models: {shop: {+file_format: iceberg, +full_refresh: false}}}")
	const rows = "SELECT 1L AS id, 'north' AS region, CAST(101 AS DECIMAL(9,2)) AS amount"

	write("models/orders.sql", "{{ config(materialized='table') }}\n"+rows)
	stdout, stderr := g.run(2, "run", "--branch", "as-table", "--", dbt, "run")
	wantText(t, stdout+stderr, "wapgate", "owner")

	write("models/orders.sql", "{{ config(materialized='incremental', incremental_strategy='insert_overwrite') }}\n"+rows)
	g.run(3, "run", "--branch", "nightly", "--", dbt, "run")
	l.wantRows("SELECT count(*) FROM orders", "4")
	g.approve("nightly")
	g.run(0, "run", "--branch", "nightly", "--resume", "--", dbt, "run")
	l.wantRows("SELECT id, CAST(amount AS INT) FROM orders", "1 101")
}
