package spark_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/measure/spark"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

// audit returns Spark's report on the branch etl, which must be DuckDB's too.
func (s servers) audit(t *testing.T, l *laketest.Lake, tables string) *report.Report {
	t.Helper()
	cluster, err := json.Marshal(map[string]any{"remote": s.spark, "catalog": "default", "conf": jdbcSettings(l.Dir+"/catalog.db", l.Props["warehouse"])})
	check(t, err)
	e, err := engine.Open(t.Context(), engine.Options{Config: l.Config("state: state\nspark: " + string(cluster) + "\ntables:\n" + tables), CacheDir: t.TempDir()})
	check(t, err)
	defer func() { check(t, e.Close()) }()
	onSpark, err := e.Audit(t.Context(), "etl", engine.AuditOptions{Engine: "spark"})
	check(t, err)
	local, err := e.Audit(t.Context(), "etl", engine.AuditOptions{})
	check(t, err)
	if got, want := withoutScan(t, *onSpark), withoutScan(t, *local); got != want {
		t.Errorf(" Spark: %s\nDuckDB: %s", got, want)
	}
	return onSpark
}

// wantFailing takes each failed check, with the number of rows that fail it.
func wantFailing(t *testing.T, r *report.Report, want ...string) {
	t.Helper()
	var got []string
	for _, gate := range r.Gates {
		for _, f := range gate.Findings {
			if gate.Name == "expectations" {
				got = append(got, f.Subject+" "+line(f.Magnitude))
			}
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the failed checks are\n%q, want\n%q", got, want)
	}
}

// wantOnlyNewFiles checks that DuckDB opened no file of main's. It reads the footer of each new one, at least.
func wantOnlyNewFiles(t *testing.T, r *report.Report) {
	t.Helper()
	added := 0
	for _, table := range r.Tables {
		added += table.FilesAdded
	}
	if r.Scan.FilesRead != added || r.Scan.FullScans != nil {
		t.Errorf("DuckDB opened %d files, and the branch adds %d: %v", r.Scan.FilesRead, added, r.Scan.FullScans)
	}
}

func (s servers) keysOfARebuild(t *testing.T) {
	l := laketest.New(t)
	staff := l.Create("x.staff", "id int, boss long, card string '[PII]'")
	staff.Main().Append([]any{1, nil, "4111-1"}, []any{2, 1, "4111-2"}, []any{3, 2, "4111-3"}, []any{4, 1, "4111-4"}, []any{5, 77, "4111-4"})
	orders := l.Create("x.orders", "id int, clerk decimal(5,0)")
	orders.Main().Append([]any{1, "1"}, []any{2, "2"}, []any{3, "2"}, []any{4, "66"}, []any{5, nil})
	// 2 leaves, and 6 comes with the card of 1 and a boss who isn't there. The faults of 4 and 5 are old.
	staff.Branch("etl").Overwrite(laketest.Where("id", 2), []any{6, 88, "4111-1"})

	r := s.audit(t, l, `
  x.staff:
    key: [id]
    expect:
      - unique: [card]
      - references: {column: boss, table: x.staff, to: id}
  x.orders:
    expect:
      - references: {column: clerk, table: x.staff, to: id}
`)
	wantFailing(t, r, "x.orders references(clerk: x.staff.id) 2", "x.staff references(boss: x.staff.id) 2", "x.staff unique(card) 1")
	wantOnlyNewFiles(t, r)
	if text := withoutScan(t, *r); strings.Contains(text, "4111-") {
		t.Errorf("a restricted cell is in the report: %s", text)
	}
}

func (s servers) keysOfAnAppend(t *testing.T) {
	l := laketest.New(t)
	const known, unknown = "f47ac10b-58cc-4372-a567-0e02b2c3d479", "047ac10b-58cc-4372-a567-0e02b2c3d479"
	l.Create("x.shops", "id uuid").Main().Append([]any{known}, []any{nil})
	sales := l.Create("x.sales", "id int, shop uuid, at timestamp, rate double, place struct<n: int, code: string>")
	const noon = "2024-03-10T12:00:00"
	sales.Main().Append([]any{1, unknown, noon, "NaN", nil}, []any{2, known, noon, 0, laketest.Row{"code": "a"}}, []any{3, known, nil, 1, laketest.Row{"code": "a"}})
	sales.Branch("etl").Append(
		[]any{4, known, noon, "NaN", nil}, `{"id": 5, "at": "2024-03-10T12:00:00", "rate": -0.0}`, []any{6, nil, nil, 1, laketest.Row{"code": "b"}}, []any{7, unknown, noon, 2, nil})

	r := s.audit(t, l, `
  x.sales:
    expect:
      - unique: [id]
      - {unique: [at, rate], nulls_equal: true}
      - {unique: [place.code], scope: table}
      - {references: {column: shop, table: x.shops, to: id}, scope: table}
      - {references: {column: shop, table: x.shops, to: id}, severity: warn}
`)
	wantFailing(t, r, "x.sales references(shop: x.shops.id) 1", "x.sales references(shop: x.shops.id) 2",
		"x.sales unique(at, rate: nulls equal) 3", "x.sales unique(place.code) 2")
	wantOnlyNewFiles(t, r)
}

func (s servers) keysLeftToDuckDB(t *testing.T) {
	l := laketest.New(t)
	l.Create("x.shops", "id int").Main().Append([]any{1}, []any{3})
	sales := l.Create("x.sales", "id int, shop int")
	sales.Main().Append([]any{1, 1})
	sales.Branch("etl").Append([]any{1, 1}, []any{2, 2})

	usual := *spark.MostKeyBytes
	*spark.MostKeyBytes = 1
	t.Cleanup(func() { *spark.MostKeyBytes = usual })
	r := s.audit(t, l, `
  x.sales:
    expect:
      - unique: [id]
      - references: {column: shop, table: x.shops, to: id}
`)
	wantFailing(t, r, "x.sales references(shop: x.shops.id) 1", "x.sales unique(id) 1")
	notes := fmt.Sprint(r.Scan.FullScans)
	wantText(t, notes, "references(shop", "too many to send")
	if strings.Contains(notes, "unique") {
		t.Errorf("Spark can find twins without the keys: %s", notes)
	}
}
