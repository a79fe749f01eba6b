package cases

import (
	"fmt"
	"os"
	"testing"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

func TestOneFileAddedToTwoHundred(t *testing.T) {
	w := newWorld(t)
	orders := w.Create("sales.orders", "id long, day date, country string, amount decimal(9,2)")
	write := func(n int) []iceberg.DataFile {
		var rows []any
		for i := range 50 {
			rows = append(rows, row{50*n + i, fmt.Sprintf("2024-03-%02d", 1+n/10), fmt.Sprint("c", i%3), "1.50"})
		}
		return orders.Main().WriteFiles(rows...)
	}
	for commit := range 4 {
		var files []iceberg.DataFile
		for i := range 50 {
			files = append(files, write(50*commit+i)...)
		}
		orders.Main().CommitFiles(files, nil)
	}
	old := w.Files(".parquet")
	orders.Branch("b").CommitFiles(write(200), nil)
	w.configure(`
tables:
  sales.orders: {expect: [{unique: [id]}, {not_null: [id, amount]}]}
kpis:
  revenue: {table: sales.orders, sql: sum(amount), by: [country], period: {column: day, grain: day}}
  largest: {table: sales.orders, sql: max(id)}
  mean: {table: sales.orders, sql: avg(amount)}`)

	first := w.audit("b")
	moves(t, first, "revenue", "15000.00", "15075.00", "0.5")
	var size int64
	for _, path := range w.Files(".parquet") {
		info, err := os.Stat(path)
		must(t, err)
		size += info.Size()
	}
	// Every column is needed, so a second read of the files would pass their size.
	if first.Scan.FilesRead != 201 || first.Scan.BytesRead > size {
		t.Errorf("the first audit read %d bytes of %d files, want at most the %d bytes of 201", first.Scan.BytesRead, first.Scan.FilesRead, size)
	}

	// The proof that the old files aren't opened doesn't rest on wapgate's own count.
	for _, path := range old {
		must(t, os.Remove(path))
	}
	second := w.audit("b")
	if second.Scan.FilesRead > 1 || withoutScan(second) != withoutScan(first) {
		t.Errorf("the second audit read %d files, and gave\n%s\nwant\n%s", second.Scan.FilesRead, withoutScan(second), withoutScan(first))
	}
	orders.Branch("another").CommitFiles(write(201), nil)
	if r := w.audit("another"); r.Scan.FilesRead != 1 {
		t.Errorf("another branch's audit read %d files, want its one", r.Scan.FilesRead)
	}
}

func TestRewrittenManifestsCostNoRead(t *testing.T) {
	w := newWorld(t)
	orders := w.Create("sales.orders", "amount int")
	for i := range 4 {
		orders.Main().Append(row{i})
	}
	orders.Branch("a").Append(row{10})
	w.configure("tables: {sales.orders: {}}\nkpis: {total: {table: sales.orders, sql: sum(amount)}}")
	w.audit("a")
	orders.Main().RewriteManifests()
	orders.Branch("b").Append(row{20})
	r := w.audit("b")
	if moves(t, r, "total", "6", "26"); r.Scan.FilesRead != 1 {
		t.Errorf("read %d files, want the new one", r.Scan.FilesRead)
	}
}

func TestFullScansAreNamed(t *testing.T) {
	w := newWorld(t)
	orders, products := w.Create("sales.orders", "sku int, amount int, at timestamptz"), w.Create("sales.products", "sku int, category string")
	orders.Main().Append(row{1, 10, "2024-01-01T00:00:00Z"}, row{2, 20, "2999-01-01T00:00:00Z"}, row{2, 60, "2999-01-01T00:00:00Z"})
	products.Main().Append(row{1, "toys"}, row{2, "books"})
	orders.Branch("sale").Append(row{1, 1, "2024-01-01T00:00:00Z"})
	products.Branch("recategorize").Update(laketest.Where("sku", 2), func(r laketest.Row) { r["category"] = "toys" })
	w.configure(`
tables: {sales.*: {owner: finance}}
kpis:
  total: {table: sales.orders, sql: sum(amount)}
  typical: {table: sales.orders, sql: median(amount)}
  spread: {table: sales.orders, sql: mad(amount)}
  dearer: {from: sales.orders o JOIN sales.products p ON o.sku > p.sku, sql: sum(amount)}
  past: {table: sales.orders, sql: sum(amount) FILTER (WHERE "at" < now())}
  toys: {from: sales.orders JOIN sales.products USING (sku), sql: sum(amount) FILTER (WHERE category = 'toys')}`)
	named := func(r *engine.Report) string { return asJSON(r.Scan.FullScans) }

	r := w.audit("sale")
	moves(t, r, "typical", "20", "15")
	moves(t, r, "past", "10", "11")
	moves(t, r, "toys", "10", "11")
	holds(t, named(r), "KPI spread", "mad can't be merged", "KPI past", "now()")
	for _, name := range []string{"total", "typical", "toys", "dearer"} {
		lacks(t, named(r), "KPI "+name)
	}

	r = w.audit("recategorize")
	moves(t, r, "toys", "10", "90")
	holds(t, named(r), "KPI dearer", "sales.products changed, and is not joined by equal columns")
	lacks(t, named(r), "KPI toys")
}
