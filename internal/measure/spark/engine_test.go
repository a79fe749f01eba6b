package spark_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wapgate/wapgate/fixtures"
	"github.com/wapgate/wapgate/internal/measure/spark"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/sparktest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

func (s servers) demo(t *testing.T) {
	l, err := fixtures.Retail(t.Context(), t.TempDir())
	check(t, err)
	text, err := os.ReadFile(l.Config())
	check(t, err)
	cluster, err := json.Marshal(map[string]any{"remote": s.spark, "catalog": "default", "conf": jdbcSettings(l.Dir+"/lake/catalog.db", l.Dir+"/lake/warehouse")})
	check(t, err)
	check(t, os.WriteFile(l.Config(), append(append(text, "spark: "...), cluster...), 0o600))

	g := gate{servetest.NewHost(t, l.Config()), t}
	for branch, exit := range map[string]int{
		fixtures.Clean: 0, fixtures.BadRatio: 1, fixtures.BadABAC: 1, fixtures.BadBlastRadius: 3, fixtures.BadHITL: 3,
		fixtures.BadAnomaly: 3, fixtures.Simulation: 3,
	} {
		want, got := g.report(exit, "eval", branch, "--no-cache"), g.report(exit, "eval", branch, "--engine", "spark")
		if got.Scan.BytesRead >= want.Scan.BytesRead && branch != fixtures.Simulation {
			t.Errorf("%s: DuckDB read %d bytes beside Spark, and %d alone", branch, got.Scan.BytesRead, want.Scan.BytesRead)
		}
		if got, want := withoutScan(t, got), withoutScan(t, want); got != want {
			t.Errorf("%s\n Spark: %s\nDuckDB: %s", branch, got, want)
		}
	}
}

func withoutScan(t *testing.T, r report.Report) string {
	r.Scan = report.Scan{}
	text, err := json.Marshal(r)
	check(t, err)
	return string(text)
}

func (s servers) pinning(t *testing.T) {
	l := s.onREST(t)
	l.createOrders("orders", "")
	g := l.govern(revenue)
	l.onBranch("etl", func() { l.exec("INSERT INTO orders VALUES (5, 'north', 0.50)") })
	l.exec("INSERT INTO orders VALUES (6, 'west', 6.00)")

	wantRevenue(t, g.report(0, "eval", "etl", "--engine", "spark"), "106.00 106.50")
	g.run(0, "rebase", "etl")
	// An approval that was given on one engine's audit holds for the other's.
	digest := g.report(0, "eval", "etl").Digest
	wantRevenue(t, g.report(0, "publish", "etl", "--engine", "spark", "--digest", digest), "106.00 106.50")
	l.wantRows("SELECT sum(amount) FROM orders", "106.5")
}

// alikeRows has Spark rebuild a table with a new stamp and other last digits. One row is gone, and one has really changed.
func (s servers) alikeRows(t *testing.T) {
	l := s.onJDBC(t)
	l.exec("CREATE TABLE scores (id BIGINT, score DOUBLE, loaded_at TIMESTAMP) USING iceberg TBLPROPERTIES ('write.wap.enabled' = 'true')")
	l.exec("INSERT INTO scores SELECT id, id / 7, TIMESTAMP '2024-01-01 00:00:00Z' FROM range(1000)")
	l.onBranch("etl", func() {
		l.exec("INSERT OVERWRITE scores SELECT id, IF(id = 5, 9, id / 7 * (1 + 1e-12)), IF(id = 6, NULL, TIMESTAMP '2024-01-02 00:00:00Z') FROM range(999)")
	})
	g := l.govern("")
	path := filepath.Join(l.dir, "wapgate.yaml")
	text, err := os.ReadFile(path)
	check(t, err)
	rules := "owner: finance, expect: [not_null: loaded_at], columns: {loaded_at: {volatile: true}, score: {tolerance: 1e-9}}"
	check(t, os.WriteFile(path, []byte(strings.Replace(string(text), "owner: finance", rules, 1)), 0o600))

	got, want := g.report(1, "eval", "etl", "--engine", "spark"), g.report(1, "eval", "etl", "--no-cache")
	if table := got.Tables[0]; table.RowsAdded != 1 || table.RowsRemoved != 2 || got.Scan.BytesRead >= want.Scan.BytesRead {
		t.Errorf("%d rows are added and %d removed, and DuckDB read %d bytes", table.RowsAdded, table.RowsRemoved, got.Scan.BytesRead)
	}
	if got, want := withoutScan(t, got), withoutScan(t, want); got != want {
		t.Errorf(" Spark: %s\nDuckDB: %s", got, want)
	}
}

func (s servers) breakdowns(t *testing.T) {
	l := s.onJDBC(t)
	l.exec("CREATE TABLE orders (at TIMESTAMP, wall TIMESTAMP_NTZ, day DATE, rate DOUBLE, country STRING) USING iceberg TBLPROPERTIES ('write.wap.enabled' = 'true')")
	// New York's clocks go back at 06:00 in UTC.
	insert := func(hours, zero string) {
		l.exec("INSERT INTO orders SELECT at, CAST(at AS TIMESTAMP_NTZ), CAST(at AS DATE), double('%s'), 'US' FROM "+
			"(SELECT timestampadd(HOUR, id, TIMESTAMP '2024-11-03 00:30:00Z') AS at FROM range(%s))", zero, hours)
	}
	insert("0, 6", "0.0")
	l.onBranch("etl", func() { insert("6, 8", "-0.0") })
	config := "timezone: America/New_York\nkpis:\n"
	for _, column := range []string{"at", "wall", "day"} {
		config += fmt.Sprintf("  by_%s: {table: NS.orders, sql: count(*), by: [rate], period: {column: %[1]s, grain: hour}}\n", column)
	}
	g := l.govern(config)
	got, want := withoutScan(t, g.report(0, "eval", "etl", "--engine", "spark")), withoutScan(t, g.report(0, "eval", "etl"))
	if got != want {
		t.Errorf(" Spark: %s\nDuckDB: %s", got, want)
	}
	wantText(t, got, "2024-11-03 01:00:00-04:00", "2024-11-03 01:00:00-05:00")

	_, stderr := l.govern("kpis: {orders: {table: NS.orders, sql: count(*), by: [country COLLATE NOCASE]}}\n").run(2, "eval", "etl", "--engine", "spark")
	wantText(t, stderr, "COLLATE", "doesn't carry over to Spark")
}

func (s servers) timeout(t *testing.T) {
	l := s.onJDBC(t)
	l.createOrders("orders", "")
	l.onBranch("etl", func() { l.exec("INSERT INTO orders SELECT id, 'north', 0.50 FROM range(1000)") })
	g := l.govern("sql_timeout: 2s\nkpis: {endless: {from: 'NS.orders a, NS.orders b, NS.orders c, NS.orders d, NS.orders e', sql: sum(a.id + b.id + c.id + d.id + e.id)}}\n")
	_, stderr := g.run(2, "eval", "etl", "--engine", "spark")
	wantText(t, stderr, "KPI endless", "timed out after 2s", "sql_timeout")
}

func (s servers) closing(t *testing.T) {
	j := connect(t, s.spark, map[string]string{"type": "hadoop", "warehouse": t.TempDir()})
	j.wantRows("SELECT 1", "1")
	check(t, spark.Release(j.session))
	wantText(t, fmt.Sprint(j.session.Exec(t.Context(), "SELECT 1")), "SESSION_CLOSED")
}

func TestSlowAQueryOutlastsTheClustersSessionTimeout(t *testing.T) {
	testenv.Slow(t)
	remote := sparktest.Start(t, "spark.connect.session.manager.defaultSessionTimeout=5s", "spark.connect.session.manager.maintenanceInterval=1s")
	usual := *spark.Heartbeat
	*spark.Heartbeat = 500 * time.Millisecond
	t.Cleanup(func() { *spark.Heartbeat = usual })

	j := connect(t, remote, map[string]string{"type": "hadoop", "warehouse": t.TempDir()})
	j.wantRows("SELECT 1, java_method('java.lang.Thread', 'sleep', 8000L)", "1 null")
}
