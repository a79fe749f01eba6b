package cases

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

func diffOf(t testing.TB, e *engine.Engine, opts engine.DiffOptions) *engine.Diff {
	t.Helper()
	d, err := e.Diff(t.Context(), "b", opts)
	must(t, err)
	return d
}

// linesOf writes each row of a kind in the first table as one line, such as "1,a" or "1,a > 1,b".
func linesOf(d *engine.Diff, kind string) (lines []string) {
	join := func(cells []*string) string { return strings.Join(lists.Map(cells, text), ",") }
	switch t := d.Tables[0]; kind {
	case report.Deleted:
		return lists.Map(t.Removed.Rows, join)
	case report.Added:
		return lists.Map(t.Added.Rows, join)
	default:
		return lists.Map(t.ChangedRows, func(r engine.ChangedRow) string { return join(r.Before) + " > " + join(r.After) })
	}
}

func sameLines(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %d lines, %.400q; want %d, %.400q", len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func streamed(t testing.TB, e *engine.Engine, kind string) (lines []string) {
	t.Helper()
	must(t, inside.Of(e).StreamDiff(t.Context(), "b", inside.DiffRows{Limit: inside.NoLimit}, func(batch *engine.Diff) error {
		lines = append(lines, linesOf(batch, kind)...)
		return nil
	}))
	return lines
}

func TestReportAndDiffTellDeletedRowsFromChangedOnes(t *testing.T) {
	w := newWorld(t)
	orders := w.Create("sales.orders", "id int, status string")
	var before, after []any
	for id := range 40 {
		before = append(before, row{id, "open"})
		if id >= 2 {
			after = append(after, row{id, "paid"})
		}
	}
	orders.Main().Append(before...)
	orders.Branch("b").Overwrite(laketest.All, after...)
	orders.Branch("update").Update(laketest.Where("id", 7), func(r laketest.Row) { r["status"] = "paid" })
	w.configure("tables: {sales.orders: {owner: finance, key: [id]}}")

	r := w.audit("b")
	holds(t, asJSON(r.Tables), `"rows_added":38,"rows_removed":40`, `"rows_changed":38`)
	f := findings(t, r, "hitl/rows_removed")[0]
	ids := lists.Map(f.DeletedSample.Rows, func(cells []*string) string { return text(cells[0]) })
	sameLines(t, append(slices.Sorted(slices.Values(ids)), f.SampleOf), "0", "1", "")
	holds(t, asJSON(findings(t, w.audit("update"), "hitl/rows_removed")), `"rows":[["7","open"]]`, `"sample_of":"changed"`)

	d := diffOf(t, w.open(), engine.DiffOptions{Limit: 3, Offset: 8})
	holds(t, asJSON(d), `"rows_added":0,"rows_removed":2,"rows_changed":38,"columns":{"status":38}`)
	sameLines(t, linesOf(d, report.Changed), "10,open > 10,paid", "11,open > 11,paid", "12,open > 12,paid")

	w.configure("tables: {sales.orders: {owner: finance}}")
	lacks(t, asJSON(w.audit("b")), "rows_changed")
	lacks(t, asJSON(w.audit("b")), "sample_of")
	orders.Branch("delete").Delete(laketest.Where("id", 7))
	holds(t, asJSON(w.audit("delete")), `"sample_of":"deleted"`)
}

func TestTheSampleOfDeletedRowsHidesWhatLooksPersonal(t *testing.T) {
	w := newWorld(t)
	users := w.Create("crm.users", "id int, contact string")
	users.Main().Append(row{1, "gone@example.com"}, row{2, "old@example.com"})
	users.Branch("b").Overwrite(laketest.All, row{2, "new@example.com"})
	w.configure("tables: {crm.users: {owner: finance, key: [id]}}")
	holds(t, asJSON(w.audit("b")), `"deleted_sample":{"columns":["id","contact"],"rows":[["1","***"]]}`)
}

// Keys repeat and are null, and cells are null or empty. Main, less what the pages take away and with what they bring, must be the branch.
func TestPagesOfADiffAccountForEveryRowOnce(t *testing.T) {
	w := newWorld(t)
	random := rand.New(rand.NewPCG(16, 0))
	draw := func() (rows []any, lines []string) {
		for range 60 {
			cells := row{[]any{nil, 1, 2, random.IntN(40), random.IntN(40)}[random.IntN(5)], []any{nil, "", "a", "b"}[random.IntN(4)]}
			rows, lines = append(rows, cells), append(lines, strings.ReplaceAll(fmt.Sprintf("%v,%v", cells...), "<nil>", text(nil)))
		}
		return rows, lines
	}
	before, onMain := draw()
	after, onBranch := draw()
	table := w.Create("a.t", "id int, note string")
	table.Main().Append(before...)
	table.Branch("b").Overwrite(laketest.All, after...)

	for _, rules := range []string{"{owner: finance, key: [id]}", "{owner: finance}"} {
		w.configure("tables: {a.t: " + rules + "}")
		e, paged := w.open(), map[string][]string{}
		for offset := int64(0); offset < 60; offset += 13 {
			d := diffOf(t, e, engine.DiffOptions{Limit: 13, Offset: offset})
			for _, kind := range report.DiffKinds {
				paged[kind] = append(paged[kind], linesOf(d, kind)...)
			}
		}
		left, right := slices.Concat(onMain, paged[report.Added]), slices.Concat(onBranch, paged[report.Deleted])
		for _, line := range paged[report.Changed] {
			was, is, _ := strings.Cut(line, " > ")
			left, right = append(left, is), append(right, was)
		}
		sameLines(t, slices.Sorted(slices.Values(left)), slices.Sorted(slices.Values(right))...)
		for _, kind := range report.DiffKinds {
			sameLines(t, streamed(t, e, kind), paged[kind]...)
		}
		counted, audited := diffOf(t, e, engine.DiffOptions{}).Tables[0], w.audit("b").Tables[0]
		if keyed := audited.RowsChanged != nil; counted.RepeatedKeys != keyed || keyed && *audited.RowsChanged != counted.RowsChanged ||
			counted.RowsChanged+counted.RowsRemoved != audited.RowsRemoved || counted.RowsChanged+counted.RowsAdded != audited.RowsAdded {
			t.Errorf("the diff counts %s, and the audit %s", asJSON(counted), asJSON(audited))
		}
	}
}

func TestADiffLooksTheSameWhateverItsRestrictedCellsHold(t *testing.T) {
	t.Parallel()
	shown := func(rules string, salaries ...int) string {
		w := worldFor(t)
		staff := w.Create("hr.staff", "salary int '[PII]', name string, grade int")
		var before, after []any
		for i, salary := range salaries {
			before, after = append(before, row{salary, fmt.Sprint("n", i), 1}), append(after, row{salary, fmt.Sprint("n", i), 2})
		}
		staff.Main().Append(before...)
		staff.Branch("b").Overwrite(laketest.All, after...)
		w.configure("tables: {hr.staff: " + rules + "}")
		return asJSON(diffOf(t, w.open(), engine.DiffOptions{Limit: 3}).Tables)
	}
	for _, rules := range []string{"{}", "{key: [salary]}"} {
		if rising, falling := shown(rules, 1001, 1002, 1003, 1004), shown(rules, 1004, 1003, 1002, 1001); rising != falling || strings.Contains(rising, "100") {
			t.Errorf("with %s:\n%s\n%s", rules, rising, falling)
		}
	}
}

func TestDiffOfAKeyInsideAStructAndOfIgnoredColumns(t *testing.T) {
	w := newWorld(t)
	table := w.Create("a.t", "ref struct<id int, secret string>, n int, score double, loaded long")
	line := `{"ref": {"id": %d, "secret": "hush"}, "n": %d, "score": %v, "loaded": %d}`
	table.Main().Append(fmt.Sprintf(line, 1, 1, 100, 1), fmt.Sprintf(line, 2, 1, 100, 1))
	table.Branch("b").Overwrite(laketest.All, fmt.Sprintf(line, 1, 1, 100.5, 2), fmt.Sprintf(line, 2, 7, 100.5, 2))
	w.configure("tables: {a.t: {key: [ref.id], columns: {ref.secret: {tags: [pii], mask: on_read}, score: {tolerance: 0.01}, loaded: {volatile: true}}}}")
	shown := asJSON(diffOf(t, w.open(), engine.DiffOptions{Limit: 9}))
	holds(t, shown, `"rows_added":0,"rows_removed":0,"rows_changed":1,"columns":{"n":1}`, `"rows":[["2","n","1","7"]]`,
		`"masked":["ref"],"ignored":[{"column":"score","tolerance":0.01},{"column":"loaded"}]`)
	lacks(t, shown, "hush")
}

func TestDiffNamesSchemaChangesAndOutlivesItsKey(t *testing.T) {
	w := newWorld(t)
	table := w.Create("a.t", "id int, note string")
	table.Main().Append(row{1, "a"})
	table.Branch("b").Staging("channel string").Overwrite(laketest.All, row{1, "a", "web"})
	w.configure("tables: {a.t: {key: [id]}}")
	holds(t, asJSON(diffOf(t, w.open(), engine.DiffOptions{Limit: 9})),
		`"schema_changes":[{"table":"a.t","column":"channel","kind":"added","to":"string"}]`, `"rows":[["1","channel",null,"web"]]`)

	table.Branch("b").Remove()
	table.Branch("b").Overwrite(laketest.All, row{1, "b"})
	table.DropColumn("id")
	holds(t, asJSON(diffOf(t, w.open(), engine.DiffOptions{})), `"name":"a.t","rows_added":1,"rows_removed":1,"rows_changed":0`)
}

func TestDiffRefusesAPageOfRowsThatHaveChanged(t *testing.T) {
	w := newWorld(t)
	table := w.Create("a.t", "id int")
	table.Main().Append(row{1})
	table.Branch("b").Append(row{2})
	w.configure("tables: {a.t: {}}")
	e := w.open()
	next := engine.DiffOptions{Version: diffOf(t, e, engine.DiffOptions{}).Version}
	table.Main().Append(row{3})
	diffOf(t, e, next) // Main has moved, but the branch adds what it did.
	table.Branch("b").Append(row{4})
	if _, err := e.Diff(t.Context(), "b", next); !errors.Is(err, engine.ErrDiffChanged) {
		t.Errorf("got %v", err)
	}
}

func TestALongCellIsCutAroundItsChange(t *testing.T) {
	w := newWorld(t)
	table := w.Create("a.t", "id int, body string")
	padding := strings.Repeat("é", 500)
	table.Main().Append(row{1, padding + "old" + padding})
	table.Branch("b").Overwrite(laketest.All, row{1, padding + "new" + padding}, row{2, padding})
	w.configure("tables: {a.t: {key: [id]}}")
	d := diffOf(t, w.open(), engine.DiffOptions{Limit: 1, LongestCell: 8})
	sameLines(t, append(linesOf(d, report.Changed), linesOf(d, report.Added)...), "1,…ééoldééé… > 1,…éénewééé…", "2,éééééééé…")
}

func TestHugeCellsAreStreamedInSmallBatches(t *testing.T) {
	w := newWorld(t)
	table := w.Create("a.t", "id int, body string")
	rows := func(letter string) (rows []any) {
		for id := range 20 {
			rows = append(rows, row{id, strings.Repeat(letter, 1<<20)})
		}
		return rows
	}
	table.Main().Append(rows("a")...)
	table.Branch("b").Overwrite(laketest.All, rows("b")...)
	w.configure("tables: {a.t: {key: [id]}}")
	var sizes []int
	must(t, inside.Of(w.open()).StreamDiff(t.Context(), "b", inside.DiffRows{Limit: inside.NoLimit}, func(batch *engine.Diff) error {
		sizes = append(sizes, len(batch.Tables[0].ChangedRows))
		return nil
	}))
	// Both sides of all twenty rows are 40 MiB, and a batch may hold 32.
	if !slices.Equal(sizes, []int{0, 10, 10}) {
		t.Errorf("the batches hold %v rows", sizes)
	}
}

func TestDiffSaysThatABranchConflictsOrRollsBack(t *testing.T) {
	w := newWorld(t)
	table := w.Create("a.t", "id int")
	table.Main().Append(row{1}, row{2})
	table.Branch("b").Delete(laketest.Where("id", 1))
	table.Main().Delete(laketest.Where("id", 2))
	table.Branch("load").Append(row{3})
	w.configure("tables: {a.t: {owner: finance}}")
	e := w.open()
	holds(t, asJSON(diffOf(t, e, engine.DiffOptions{})), `"conflicts":true`)

	published, err := e.Publish(t.Context(), "load", engine.PublishOptions{})
	must(t, err)
	held, err := e.Rollback(t.Context(), *published.Block, engine.PublishOptions{})
	must(t, err)
	d, err := e.Diff(t.Context(), held.Branch, engine.DiffOptions{Limit: 9})
	must(t, err)
	sameLines(t, append(linesOf(d, report.Deleted), fmt.Sprint(d.Rollback, d.Conflicts)), "3", "true false")
}

func numberedOrders(from, to int, status string) (rows []laketest.Row) {
	for id := from; id < to; id++ {
		rows = append(rows, laketest.Row{"shop": fmt.Sprint("shop ", id%3), "id": id, "status": status, "email": fmt.Sprint("buyer", id, "@example.com")})
	}
	return rows
}

const orderColumns = "shop string, id long, status string, email string '[PII]'"

func TestALongAppendIsPagedFromItsFirstFile(t *testing.T) {
	w := newWorld(t)
	orders := w.Create("sales.orders", orderColumns)
	const each = 21_000
	orders.Branch("b").Append(numberedOrders(0, each, "open"))
	orders.Branch("b").Append(numberedOrders(each, 2*each, "open"))
	w.configure("tables: {sales.orders: {key: [id]}}")
	e := w.open()
	if d := diffOf(t, e, engine.DiffOptions{Limit: 20}); d.Scan.FilesRead != 1 || d.Tables[0].RowsAdded != 2*each {
		t.Errorf("counted %d rows, and read %d files", d.Tables[0].RowsAdded, d.Scan.FilesRead)
	}
	all := streamed(t, e, report.Added)
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(all)))); distinct != 2*each || len(all) != distinct {
		t.Errorf("got %d rows, %d of them distinct", len(all), distinct)
	}
	sameLines(t, linesOf(diffOf(t, e, engine.DiffOptions{Offset: 20_000, Limit: 21_500}), report.Added), all[20_000:41_500]...)
}

// It is not parallel, since it sets TMPDIR.
func TestALongUpdateHasATruePreviewAndIsThenKeptMasked(t *testing.T) {
	w := worldFor(t)
	orders := w.Create("sales.orders", orderColumns)
	orders.Main().Append(numberedOrders(0, 26_000, "open"))
	orders.Branch("b").Overwrite(laketest.All, numberedOrders(4, 26_002, "paid"))
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	for _, rules := range []string{"{key: [shop, id]}", "{}"} {
		w.configure("tables: {sales.orders: " + rules + "}")
		e, opts := w.open(), engine.DiffOptions{Limit: 5000, Preview: true}
		preview := diffOf(t, e, opts)
		whole := diffOf(t, e, engine.DiffOptions{Limit: 5000})
		rows := 0
		for _, kind := range report.DiffKinds {
			first := linesOf(preview, kind)
			sameLines(t, first, linesOf(whole, kind)[:len(first)]...)
			rows += len(first)
		}
		if !preview.Tables[0].Uncounted || rows < 1000 || whole.Tables[0].RowsRemoved+whole.Tables[0].RowsChanged != 26_000 {
			t.Errorf("the preview has %d rows, and the whole is %.300s", rows, asJSON(whole))
		}
		if again := diffOf(t, e, opts); again.Scan.FilesRead != 0 || asJSON(again.Tables) != asJSON(whole.Tables) {
			t.Errorf("the second time it read %d files, and gave %.300s", again.Scan.FilesRead, asJSON(again))
		}
	}
	kept, err := filepath.Glob(scratch + "/*/files/*")
	must(t, err)
	for _, path := range kept {
		data, err := os.ReadFile(path)
		must(t, err)
		// The footer has each column's bounds in plain text.
		if !strings.Contains(string(data), "shop 0") || strings.Contains(string(data), "example.com") {
			t.Errorf("%s is not the masked rows", path)
		}
	}
	if len(kept) != 2 {
		t.Errorf("the two engines keep %v", kept)
	}
}

// BenchmarkDiffPage gets 25 rows of a change of 100 rows, and of one of a million, in files of at most 250,000.
// Only "later" has an Engine that has made the comparison before.
func BenchmarkDiffPage(b *testing.B) {
	for _, change := range []string{"append", "update"} {
		for _, size := range []int{100, 1_000_000} {
			b.Run(fmt.Sprint(change, "/", size), func(b *testing.B) {
				w := worldFor(b)
				orders := w.Create("sales.orders", orderColumns)
				write := func(to laketest.Ref, status string) (files []iceberg.DataFile) {
					for from := 0; from < size; from += 250_000 {
						files = append(files, to.WriteFiles(numberedOrders(from, min(from+250_000, size), status))...)
					}
					return files
				}
				var old []iceberg.DataFile
				if change == "update" {
					old = write(orders.Main(), "open")
					orders.Main().CommitFiles(old, nil)
				}
				orders.Branch("b").CommitFiles(write(orders.Branch("b"), "paid"), old)
				w.configure("tables: {sales.orders: {key: [id]}}")
				anew := func(opts engine.DiffOptions) func(*testing.B) {
					return func(b *testing.B) {
						for b.Loop() {
							diffOf(b, w.open(), opts)
						}
					}
				}
				b.Run("first", anew(engine.DiffOptions{Limit: 25, Preview: true}))
				b.Run("counted", anew(engine.DiffOptions{Limit: 25}))
				b.Run("later", func(b *testing.B) {
					e, opts := w.open(), engine.DiffOptions{Limit: 25, Offset: int64(size / 2)}
					diffOf(b, e, opts)
					for b.Loop() {
						diffOf(b, e, opts)
					}
				})
			})
		}
	}
}
