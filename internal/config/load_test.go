package config

import (
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

const minimal = "catalog: {type: sql, uri: 'sqlite:///lake/catalog.db'}\ntables:\n  sales.orders:\n"

func parse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse([]byte(text), "/project/wapgate.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %#v, want %#v", what, got, want)
	}
}

func write(t *testing.T, path string, data []byte) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func pemOf(kind, body string) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: []byte(body)})
}

func TestDefaults(t *testing.T) {
	c := parse(t, minimal+`kpis:
  units: {table: sales.orders, sql: sum(n), period: {column: day}}
  revenue: {table: sales.orders, sql: sum(x)}
  avg_price: {expr: revenue / units}
`)
	equal(t, "state", []any{c.State, c.StateIsDefault}, []any{"/project/.wapgate", true})
	equal(t, "rollback_window", time.Duration(c.RollbackWindow), 168*time.Hour)
	equal(t, "zone", c.Location, time.UTC)
	equal(t, "order", c.KPINames(), []string{"units", "revenue", "avg_price"})
	equal(t, "revenue", c.KPIs["revenue"], KPI{Table: "sales.orders", SQL: "sum(x)", Format: "number", Better: "higher",
		MaxChange: new(Percent("8.5")), Place: Place{"wapgate.yaml", 6}})
	equal(t, "limit of units", c.KPIs["units"].MaxChange, (*Percent)(nil))
	equal(t, "period", *c.KPIs["units"].Period, Period{Column: "day", Grain: "day", Window: 28})
	equal(t, "catalog", c.Catalog, Properties{"name": "default", "type": "sql", "uri": "sqlite:////project/lake/catalog.db"})
}

func TestValuesKeepTheirMeaning(t *testing.T) {
	c := parse(t, minimal+`    routine: {max_changed: 5.50%, max_deleted: 0}
    expect:
      - in_set: {column: code, values: [007, 1.50, yes]}
      - {fresh: {column: at, within: 1d2h}, severity: error}
      - not_null: id
gates:
  hitl: warn
  refunds: {params: {limit: 10_000.50, code: 007, day: 2026-01-02, text: "5", on: true}, tables: {sales.*: off}}
`)
	orders, _ := c.Table("sales.orders")
	equal(t, "amounts", []Amount{*orders.Routine.MaxChanged, *orders.Routine.MaxDeleted}, []Amount{{"5.5", true}, {"0", false}})
	equal(t, "values", orders.Expect[0].InSet.Values, []string{"007", "1.50", "yes"})
	equal(t, "fresh", time.Duration(orders.Expect[1].Fresh.Within), 26*time.Hour)
	equal(t, "lone name", orders.Expect[2], Expectation{NotNull: []string{"id"}, Severity: "deny", Scope: "added", Place: Place{"wapgate.yaml", 8}})
	equal(t, "modes", []string{c.Gates["hitl"].For("a.b").Mode, c.Gates["refunds"].For("sales.x").Mode, c.Gates["refunds"].For("").Mode},
		[]string{"warn", "off", "enforce"})
	equal(t, "params", canonical(reflect.ValueOf(c.Gates["refunds"].Params), false),
		`("code":"007","day":"2026-01-02","limit":10000.50,"on":true,"text":"5")`)
}

func TestCatalogPaths(t *testing.T) {
	for catalog, want := range map[string][2]string{
		"{uri: 'sqlite:////data/c.db', warehouse: 'file:///data/w'}":   {"sqlite:////data/c.db", "file:///data/w"},
		"{uri: 'sqlite:///../c.db?timeout=5', warehouse: lake}":        {"sqlite:////c.db?timeout=5", "file:///project/lake"},
		"{uri: 'sqlite:///c.db', warehouse: 'file://./lake'}":          {"sqlite:////project/c.db", "file:///project/lake"},
		"{uri: 'postgresql://db.example/c', warehouse: 's3://b/lake'}": {"postgresql://db.example/c", "s3://b/lake"},
		"{uri: 'https://catalog.example', warehouse: analytics}":       {"https://catalog.example", "analytics"},
	} {
		c := parse(t, "tables: {a.b: {}}\ncatalog: "+catalog)
		equal(t, catalog, [2]string{c.Catalog["uri"], c.Catalog["warehouse"]}, want)
	}
}

func TestVariables(t *testing.T) {
	t.Setenv("TOKEN", "a: b, #c}\nrebase: true")
	t.Setenv("DAYS", "3")
	c := parse(t, `# ${NOT_SET} in a comment
catalog: {type: rest, uri: ${NOT_SET:-https://catalog.example}, token: ${TOKEN}, s3: {region: $${TOKEN}}}
rollback_window: ${DAYS}d
tables: {a.b: {}}`)
	equal(t, "catalog", c.Catalog, Properties{"name": "default", "type": "rest", "uri": "https://catalog.example",
		"token": "a: b, #c}\nrebase: true", "s3.region": "${TOKEN}"})
	equal(t, "window", time.Duration(c.RollbackWindow), 72*time.Hour)
}

func TestASecretNeedsItsVariableOnlyWhenUsed(t *testing.T) {
	var out struct {
		URL Secret `yaml:"url"`
	}
	if err := Decode([]byte("\nurl: ${NOT_SET}"), "x.yaml", &out); err != nil {
		t.Fatal(err)
	}
	if _, err := out.URL.Value(); err == nil || !strings.Contains(err.Error(), "x.yaml:2: url: the environment variable NOT_SET") {
		t.Errorf("got %v", err)
	}
}

func TestATableIsLaidOverItsNamespace(t *testing.T) {
	c := parse(t, minimal+`    owner: finance
    columns: {email: {tags: [SOX]}}
    expect: [unique: id]
  sales.*:
    owner: data
    key: [id]
    columns: {email: {tags: [pii], mask: on_read}, phone: {tags: [pii]}}
    expect: [not_null: id]
`)
	orders, _ := c.Table("sales.orders")
	equal(t, "settings", []any{orders.Owner, orders.Key, orders.DirectWrites, len(orders.Expect)}, []any{"finance", []string{"id"}, "deny", 2})
	equal(t, "email", orders.Columns["email"], Column{Tags: []string{"pii", "sox"}, Mask: MaskOnRead, Place: Place{"wapgate.yaml", 5}})
	equal(t, "phone's mask", orders.Columns["phone"].Mask, MaskStored)
	other, governed := c.Table("sales.other")
	equal(t, "sales.other", []any{governed, other.Owner}, []any{true, "data"})
	_, governed = c.Table("salesforce.leads")
	equal(t, "another namespace", governed, false)
}

func TestFindTakesTheNearest(t *testing.T) {
	dir := t.TempDir()
	if _, err := Find(dir); !errors.Is(err, ErrNotFound) {
		t.Fatalf("got %v", err)
	}
	write(t, filepath.Join(dir, FileName), nil)
	want := write(t, filepath.Join(dir, "a", FileName), nil)
	got, err := Find(filepath.Dir(write(t, filepath.Join(dir, "a", "b", "c", "file"), nil)))
	equal(t, "path", []any{got, err}, []any{want, nil})
}
