package cases

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// modelledShop is the lake of the dbt project and the Cube model in internal/config/semantic/testdata,
// which it copies. Its branch etl adds one paid order of 200.00 to main's 1000.00.
func modelledShop(t *testing.T) (*world, *laketest.Table) {
	w := newWorld(t)
	must(t, os.CopyFS(w.Dir, os.DirFS(filepath.Join("..", "..", "config", "semantic", "testdata"))))
	w.Create("sales.products", "sku string, category string").Main().Append(row{"kite", "toys"}, row{"mug", "kitchen"})
	orders := w.Create("sales.orders", "order_id long, sku string, status string, country string, ordered_at timestamp, "+
		"margin decimal(12,2), revenue decimal(12,2), margin_pct decimal(9,4), email string")
	orders.Main().Append(
		row{1, "kite", "paid", "UK", "2024-03-01T10:00:00", "10.00", "100.00", "0.1000", nil},
		row{2, "mug", "refunded", "UK", "2024-03-01T11:00:00", "450.00", "900.00", "0.5000", nil})
	orders.Branch("etl").Append(row{3, "kite", "paid", "FR", "2024-03-02T10:00:00", "20.00", "200.00", "0.1000", nil})
	return w, orders
}

func auditsByDBT(t *testing.T, w *world, orders *laketest.Table, manifest string) {
	configure := func(skip string) {
		w.configure("tables: {sales.*: {}}\ndbt: {manifest: " + manifest + ", skip: [revenue_growth, is_even_*, margin_under_revenue" + skip + "]}\n")
	}
	configure(", mean_margin")
	r := w.audit("etl")
	judged(t, r, engine.Pass)
	for name, want := range map[string][]string{
		"revenue": {"1000.00", "1200.00"}, "paid_revenue": {"100.00", "300.00"}, "toy_revenue": {"100.00", "300.00"},
		"gross_margin": {"0.46", "0.4"}, "refunded_share": {"0.9", "0.75"}, "cost": {"540.00", "720.00"},
		"order_count": {"2", "3"}, "skus": {"2", "2"}, "refunds": {"1", "1"}, "median_order": {"500", "200"},
	} {
		moves(t, r, name, want...)
	}
	holds(t, asJSON(r.Downstream), `{"name":"board_dashboard","owner":"finance","critical":true,"tables":["sales.orders"]}`, "margin_notebook")

	orders.Branch("bad").Append(row{1, "yoyo", "lost", "UK", "2024-03-02T10:00:00", "100.00", "1000.00", "0.9000", "buyer@example.com"})
	configure("")
	r = w.audit("bad")
	judged(t, r, engine.Blocked, "expectations/unique", "expectations/references", "expectations/in_set",
		"abac/plain_cells", "ratio/stored_ratio", "ratio/mean_of_ratios", "blast_radius/max_change")
	holds(t, asJSON(findings(t, r, "ratio/mean_of_ratios")[0].Place), "shop/models/metrics.yml")
	lacks(t, asJSON(r), "buyer@")
}

func TestADBTManifestGivesAnAuditItsKPIsLineageAndChecks(t *testing.T) {
	w, orders := modelledShop(t)
	auditsByDBT(t, w, orders, "shop/parsed/manifest.json")
}

func TestSlowAManifestThatDBTHasJustWrittenDrivesAnAudit(t *testing.T) {
	testenv.Slow(t)
	python := testenv.Python(t, "dbt", "dbt-core==1.10.23", "dbt-duckdb==1.9.6")
	w, orders := modelledShop(t)
	cmd := exec.CommandContext(t.Context(), filepath.Join(filepath.Dir(python), "dbt"), "parse", "--profiles-dir", ".")
	cmd.Dir, cmd.Env = filepath.Join(w.Dir, "shop"), append(os.Environ(), "DO_NOT_TRACK=1", "DBT_VERSION_CHECK=false")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	auditsByDBT(t, w, orders, "shop/target/manifest.json")
}

func TestCubeMeasuresAreMeasuredAndLinted(t *testing.T) {
	w, _ := modelledShop(t)
	w.configure("tables: {sales.*: {}}\ncube: {models: cube, skip: [orders.last_week]}\n")
	r := w.audit("etl")
	judged(t, r, engine.Blocked, "ratio/mean_of_ratios")
	holds(t, asJSON(findings(t, r, "ratio/mean_of_ratios")), "orders_mean_margin", "gives 40%", "cube/orders.yml")
	for name, want := range map[string][]string{
		"orders_revenue": {"1000.00", "1200.00"}, "orders_toy_revenue": {"100.00", "300.00"}, "orders_gross_margin_pct": {"46", "40"},
		"orders_big_paid": {"0", "0"}, "orders_per_product": {"500", "600"}, "toys_count": {"1", "1"},
	} {
		moves(t, r, name, want...)
	}
}

func TestALiveCubeIsComparedWithTheBaselineOutsideTheDigest(t *testing.T) {
	w, _ := modelledShop(t)
	var answer atomic.Value
	cube := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Query struct{ Measures []string } }
		if json.NewDecoder(r.Body).Decode(&body) != nil || !slices.Equal(body.Query.Measures, []string{"orders.revenue"}) || answer.Load() == "" {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		_, _ = fmt.Fprintf(w, `{"data": [{"orders.revenue": %s}]}`, answer.Load())
	}))
	defer cube.Close()
	configure := func(api string) {
		w.configure("tables: {sales.*: {}}\ncube: {models: cube, only: [orders.revenue]" + api + "}\n")
	}
	configure("")
	digest := w.audit("etl").Digest

	configure(", api: {url: '" + cube.URL + "/cubejs-api', severity: deny}")
	// The default tolerance, 0.01% of 1000.00, is 0.10.
	for figure, rules := range map[string][]string{
		`"1000.10"`: nil, "999.9": nil, `"1000.11"`: {"cube-baseline/differs"}, "null": {"cube-baseline/differs"},
	} {
		answer.Store(figure)
		r := w.audit("etl")
		if rules == nil {
			judged(t, r, engine.Pass)
		} else {
			judged(t, r, engine.Blocked, rules...)
		}
		if r.Digest != digest {
			t.Errorf("Cube's answer %s changed the digest", figure)
		}
	}
	answer.Store("")
	w.refuses("etl", "orders.revenue", "HTTP 500")

	configure(", api: {url: '" + cube.URL + "/cubejs-api'}")
	r := w.audit("etl")
	judged(t, r, engine.Pass)
	findings(t, r, "cube-baseline/unanswered")
	answer.Store("900")
	holds(t, findings(t, w.audit("etl"), "cube-baseline/differs")[0].Message, "1000.00 on main", "Cube gives 900")
}

// withPackageTest puts a package's test in the place of the shop's `unique` on order_id.
func withPackageTest(t *testing.T, w *world, metadata string) {
	t.Helper()
	path := filepath.Join(w.Dir, "shop", "parsed", "manifest.json")
	data, err := os.ReadFile(path)
	must(t, err)
	var manifest map[string]any
	must(t, json.Unmarshal(data, &manifest))
	manifest["nodes"].(map[string]any)["test.shop.unique_orders_order_id.fed79b3a6e"].(map[string]any)["test_metadata"] = json.RawMessage(metadata)
	manifest["metadata"].(map[string]any)["adapter_type"] = "spark"
	must(t, os.WriteFile(path, []byte(asJSON(manifest)), 0o600))
	w.configure("tables: {sales.*: {}}\ndbt: {manifest: shop/parsed/manifest.json, only: [skus], skip: [is_even_*, margin_under_revenue]}\n")
}

func TestAPackagesTestHasTheVerdictOfItsMacro(t *testing.T) {
	w, orders := modelledShop(t)
	order := func(country any) row {
		return row{7, "kite", "refunded", country, "2024-03-02T10:00:00", "20.00", "200.00", "0.1000", nil}
	}
	orders.Branch("null").Append(order(nil))
	orders.Branch("nulls").Append(order(nil), order(nil))
	orders.Branch("digits").Append(order("44"))

	withPackageTest(t, w, `{"namespace": "dbt_utils", "name": "unique_combination_of_columns", "kwargs": {"combination_of_columns": ["order_id", "country"]}}`)
	judged(t, w.audit("null"), engine.Pass)
	judged(t, w.audit("nulls"), engine.Blocked, "expectations/unique")

	withPackageTest(t, w, `{"namespace": "dbt_expectations", "name": "expect_column_values_to_be_in_set", "kwargs": {"column_name": "country", "value_set": ["FR"]}}`)
	judged(t, w.audit("etl"), engine.Pass)
	judged(t, w.audit("null"), engine.Blocked, "expectations/not_null")

	// Spark reads '^\\d+$' as ^\d+$.
	withPackageTest(t, w, `{"namespace": "dbt_expectations", "name": "expect_column_values_to_match_regex", "kwargs": {"column_name": "country", "regex": "^\\\\d+$"}}`)
	judged(t, w.audit("digits"), engine.Pass)
	judged(t, w.audit("etl"), engine.Blocked, "expectations/sql")
}

func TestAMetricThatDBTRedefinesIsComparedWithAnotherCheckout(t *testing.T) {
	w, _ := modelledShop(t)
	const manifest = "shop/parsed/manifest.json"
	w.configure("tables: {sales.*: {}}\ndbt: {manifest: " + manifest + ", only: [revenue, paid_revenue], skip: [is_even_*, margin_under_revenue]}\n")
	config, err := os.ReadFile(w.config)
	must(t, err)
	checkout := t.TempDir()
	compare := func() *engine.Comparison {
		other := inside.OtherConfig{Name: "old", Path: filepath.Join(checkout, "wapgate.yaml"), Text: config}
		r, err := inside.Of(w.open()).AuditAgainst(t.Context(), "main", other, engine.AuditOptions{})
		must(t, err)
		return r.Against
	}
	holds(t, asJSON(compare()), `"changes":[]`, "Both configs were read with today's "+manifest)

	parsed, err := os.ReadFile(filepath.Join(w.Dir, manifest))
	must(t, err)
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(checkout, manifest)), 0o755))
	must(t, os.WriteFile(filepath.Join(checkout, manifest), bytes.ReplaceAll(parsed, []byte("= 'paid'"), []byte("= 'refunded'")), 0o600))
	compared := asJSON(compare())
	holds(t, compared, "The KPI paid_revenue is redefined", `"on_main":{"other":"900.00","today":"100.00","delta":"-800.00"`)
	lacks(t, compared, "Both configs")
}
