package cases

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

// quarantined is a config in which sales.orders has some expectations, and may set any number of rows aside.
func quarantined(expect string) string {
	return "tables:\n  sales.orders:\n    owner: finance\n    quarantine: {table: sales.rejects, max: 100%}\n    expect: [" + expect + "]\n"
}

func (w *world) quarantine(branch string) *engine.Quarantined {
	w.t.Helper()
	result, err := w.open().Quarantine(w.t.Context(), branch)
	must(w.t, err)
	if result.Refused != "" {
		w.t.Fatalf("the quarantine was refused: %s", result.Refused)
	}
	return result
}

// quarantineRefused wants a refusal with some words, which leaves the warehouse as it was.
func (w *world) quarantineRefused(branch string, words ...string) {
	w.t.Helper()
	files := func() []string { return slices.Concat(w.Files(".parquet"), w.Files(".json"), w.Files(".avro")) }
	before := files()
	result, err := w.open().Quarantine(w.t.Context(), branch)
	must(w.t, err)
	holds(w.t, result.Refused, words...)
	if after := files(); !slices.Equal(before, after) {
		w.t.Errorf("the warehouse had %d files, and has %d", len(before), len(after))
	}
}

// lands publishes a branch, on today's main, and wants that to need nobody.
func (w *world) lands(branch string) {
	w.t.Helper()
	r, err := w.open().Publish(w.t.Context(), branch, engine.PublishOptions{Rebase: true, NonAtomic: true})
	must(w.t, err)
	judged(w.t, r, engine.Pass)
}

// mainHas wants a table's main, as iceberg-go reads it, to have exactly these rows in some columns.
func (w *world) mainHas(name, columns string, want ...string) {
	w.t.Helper()
	var got []string
	for _, r := range w.Table(name).Main().Rows() {
		var cells []string
		for _, column := range strings.Fields(columns) {
			cells = append(cells, r.Text(column))
		}
		got = append(got, strings.Join(cells, " "))
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		w.t.Errorf("%s has %q, want %q", name, got, want)
	}
}

func TestQuarantineMovesTheRowsThatBlock(t *testing.T) {
	w := newWorld(t)
	orders := w.Create("sales.orders", "id long, day date, qty int, note string", laketest.PartitionBy("day"))
	orders.Main().Append(row{1, "2024-03-01", 5, "main"})
	w.configure(quarantined(`{not_null: [qty]}, {between: {column: id, max: 50}}, {unique: [id], mostly: 40%},
      {not_null: [note], severity: warn}, {in_set: {column: qty, values: [5]}, mostly: 50%}`))
	etl := orders.Branch("etl").As("etl")
	etl.Append(
		row{1, "2024-03-02", 5, "main's twin"},
		row{2, "2024-03-02", nil, "a twin that fails"}, row{2, "2024-03-02", 5, "a twin that passes"},
		row{3, "2024-03-02", 5, "same"}, row{3, "2024-03-02", 5, "same"}, row{3, "2024-03-02", 5, "same"},
		row{4, "2024-03-02", 5, "earlier"}, row{nil, "2024-03-02", 5, nil}, row{nil, "2024-03-02", 6, nil},
		row{99, nil, nil, nil}, row{99, nil, nil, nil}, row{5, "2024-03-03", 5, "in a good file"})
	etl.Append(row{4, "2024-03-02", 5, "later"})
	holds(t, findings(t, w.audit("etl"), "expectations/unique")[0].Next, "wapgate quarantine")
	before := w.Files(".parquet")

	result := w.quarantine("etl")
	want := `[{"table":"sales.orders","side_table":"sales.rejects","rows":7,"kept":6,"reasons":[` +
		`{"check":"unique(id)","rows":4},{"check":"not_null(qty)","rows":3},{"check":"between(id: at most 50)","rows":2}]}]`
	if got := asJSON(result.Tables); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if made := len(w.Files(".parquet")) - len(before); made != 2 {
		t.Errorf("%d files were left, want one with the rest of the mixed file, and one in the side table", made)
	}
	w.mainHas("sales.orders", "id", "1")
	metadata := w.Files(".json")
	if again := w.quarantine("etl"); len(again.Tables) > 0 || !slices.Equal(metadata, w.Files(".json")) {
		t.Errorf("a rerun changed something: %s", asJSON(again))
	}

	orders.Main().Append(row{6, "2024-03-02", 5, "main moved"})
	w.lands("etl")
	w.mainHas("sales.orders", "id note", "1 main", "2 a twin that passes", "3 same", "4 earlier", "5 in a good file", "6 main moved", "null null", "null null")
	both := "99 null etl between(id: at most 50)\nnot_null(qty)"
	w.mainHas("sales.rejects", "id note quarantine_branch quarantine_reasons", "1 main's twin etl unique(id)", "2 a twin that fails etl not_null(qty)",
		"3 same etl unique(id)", "3 same etl unique(id)", "4 later etl unique(id)", both, both)
	for s := orders.Load().CurrentSnapshot(); s.ParentSnapshotID != nil; s = orders.Load().SnapshotByID(*s.ParentSnapshotID) {
		if s.Summary.Operation != table.OpAppend {
			t.Errorf("main's history has a commit that is a %s", s.Summary.Operation)
		}
	}
}

func TestQuarantineCopiesEveryType(t *testing.T) {
	const columns = `bad boolean, i int, l long not null, f float, d double, n decimal(38,10), day date, at time, ts timestamp, tz timestamptz,
		ns timestamp_ns, s string, u uuid, fx fixed[2], b binary, st struct<a: int not null, b: list<string>>, li list<struct<x: double>>, m map<string, long>`
	const cells = `"i": -2147483648, "l": 9007199254740993, "f": 0.1, "d": "NaN", "n": "1234567890123456789012345678.0123456789", "day": "0001-01-01",
		"at": "23:59:59.999999", "ts": "2024-03-31T01:30:00.000001", "tz": "2024-03-31T01:30:00Z", "ns": "2024-03-31T01:30:00.000000001", "s": "it's\n\u0000é",
		"u": "f79c3e09-677c-4bbd-a479-3f349cb785e7", "fx": "AP8=", "b": "XHg0MQ==", "st": {"a": 1, "b": ["", null]}, "li": [{"x": -0.0}, null], "m": [{"key": "k", "value": null}]`
	w := newWorld(t)
	orders := w.Create("sales.orders", columns, laketest.Version(3))
	w.configure("timezone: Europe/London\n" + quarantined(`{sql: "not\nbad"}`))
	orders.Branch("etl").As("etl").Append(`{"bad": true, `+cells+`} {"bad": false, `+cells+`}`, `{"bad": true, "l": 0} {"bad": false, "l": 0}`)
	written := orders.Branch("etl").Rows()

	w.quarantine("etl")
	holds(t, asJSON(w.audit("etl").SetAside), `{"check":"sql(not\nbad)","rows":2}`)
	w.lands("etl")
	w.mainHas("sales.rejects", "quarantine_reasons", "sql(not bad)", "sql(not bad)")
	side := w.Table("sales.rejects").Main().Rows()
	for _, r := range side {
		delete(r, "quarantine_reasons")
		delete(r, "quarantine_branch")
		delete(r, "quarantined_at")
	}
	if got, want := asJSON(orders.Main().Rows()), asJSON([]laketest.Row{written[1], written[3]}); got != want {
		t.Errorf("main has  %s\nwant %s", got, want)
	}
	if got, want := asJSON(side), asJSON([]laketest.Row{written[0], written[2]}); got != want {
		t.Errorf("the side table has %s\nwant %s", got, want)
	}
}

func TestQuarantineHeedsDeleteFiles(t *testing.T) {
	for name, kind := range map[string]struct {
		version int
		remove  func(laketest.Ref, int)
	}{
		"positions":  {2, func(r laketest.Ref, id int) { r.DeletePositions(laketest.Where("id", id)) }},
		"equalities": {2, func(r laketest.Ref, id int) { r.DeleteEqual([]laketest.Row{{"id": id}}) }},
		"vectors":    {3, func(r laketest.Ref, id int) { r.DeleteVectors(laketest.Where("id", id)) }},
		"compaction": {1, func(r laketest.Ref, id int) { r.Delete(laketest.Where("id", id)); r.Compact(laketest.All) }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			orders := w.Create("sales.orders", "id long, qty int", laketest.Version(kind.version))
			orders.Main().Append(row{1, nil})
			w.configure(quarantined(`{not_null: [qty]}`))
			etl := orders.Branch("etl").As("etl")
			etl.Append(row{2, 5}, row{3, nil}, row{4, nil}, row{5, 5})
			kind.remove(etl, 3)
			kind.remove(etl, 5)
			etl.Append(row{5, 6}, row{1, nil})
			w.quarantine("etl")
			w.lands("etl")
			w.mainHas("sales.orders", "id qty", "1 null", "2 5", "5 6")
			w.mainHas("sales.rejects", "id", "1", "4")
		})
	}
}

func TestWhichTwinStaysDoesNotDependOnTheOrderOfFiles(t *testing.T) {
	w := newWorld(t)
	orders := w.Create("sales.orders", "id long, shop string", laketest.PartitionBy("shop"))
	w.configure(quarantined(`{unique: [id]}`))
	path := filepath.Join(t.TempDir(), "orders.csv")
	must(t, os.WriteFile(path, []byte("id,shop\n1,f\n1,e\n2,f\n2,d\n3,c\n3,d\n4,b\n4,c\n5,a\n5,b\n6,e\n6,d\n"), 0o600))
	_, err := w.open().Import(t.Context(), []string{path}, engine.ImportOptions{Table: orders.Name, Branch: "etl"})
	must(t, err)
	w.quarantine("etl")
	holds(t, w.query("etl", "SELECT string_agg(shop, '' ORDER BY id) FROM sales.orders"), "edcbad")
}

func TestAJobThatOverwritesItsLoadDoesNotSetRowsAsideTwice(t *testing.T) {
	w := newWorld(t)
	orders := w.Create("sales.orders", "id long, qty int")
	w.configure(quarantined(`{not_null: [qty]}`))
	etl := orders.Branch("etl").As("etl")
	etl.Append(row{1, 5}, row{2, nil}, row{9, 5})
	etl.Delete(laketest.Where("id", 9))
	w.quarantine("etl")
	etl.Append(row{3, nil})
	w.quarantine("etl")
	etl.Overwrite(laketest.All, row{1, 5}, row{2, nil}, row{3, nil})
	w.quarantineRefused("etl", "could be set aside twice")
}

func TestQuarantineNeverDeletesARowOfMain(t *testing.T) {
	w := newWorld(t)
	orders := w.Create("sales.orders", "id long, qty int")
	orders.Main().Append(row{1, 5}, row{2, 5})
	orders.Branch("spoils").As("etl").Overwrite(laketest.All, row{1, nil}, row{2, 5})
	orders.Branch("mends").As("etl").Overwrite(laketest.All, row{1, 6}, row{2, 5}, row{2, 5}, row{3, nil})
	orders.Branch("merges").As("etl").DeletePositions(laketest.Where("id", 1), row{1, 7}, row{4, nil})
	config := quarantined(`{not_null: [qty]}, {unique: [id]}`)
	w.configure(config)
	w.quarantineRefused("mends", "has no `key`")

	w.configure(config + "    key: [id]\n    routine: {max_changed: 1}\n")
	w.quarantineRefused("spoils", "would delete 1 row of main")
	w.quarantine("merges")
	if got := orders.Branch("merges").Ints("qty"); !slices.Equal(got, []int{5, 7}) {
		t.Errorf("the merge is left with the quantities %d, want 5 and 7", got)
	}
	w.quarantine("mends")
	w.lands("mends")
	w.mainHas("sales.orders", "id qty", "1 6", "2 5")
	w.mainHas("sales.rejects", "id qty", "2 5", "3 null")
}

func TestQuarantineTakesOrphansAlong(t *testing.T) {
	w := newWorld(t)
	orders, lines := w.Create("sales.orders", "id long, qty int, follows long"), w.Create("sales.lines", "line long, id long")
	orders.Main().Append(row{1, 5, nil})
	orders.Branch("etl").As("etl").Append(row{2, nil, 1}, row{3, 5, 2}, row{4, 5, 3}, row{5, 5, 1})
	lines.Branch("etl").As("etl").Append(row{10, 1}, row{40, 4}, row{50, 5})
	config := quarantined(`{not_null: [qty]}, {references: {column: follows, table: sales.orders, to: id}}`) +
		"  sales.lines:\n    expect: [{references: {column: id, table: sales.orders, to: id}}]\n"
	w.configure(config)
	w.quarantineRefused("etl", "1 row of sales.lines fail references(id: sales.orders.id)", "give sales.lines a `quarantine`")
	w.configure(config + "    quarantine: {table: aside.lines, max: 33%}\n")
	w.quarantineRefused("etl", "1 of the 3 rows brought to sales.lines", "max of 33%")

	w.configure(config + "    quarantine: {table: aside.lines, max: 1}\n")
	w.quarantine("etl")
	w.lands("etl")
	w.mainHas("sales.orders", "id", "1", "5")
	w.mainHas("sales.rejects", "id", "2", "3", "4")
	w.mainHas("sales.lines", "line", "10", "50")
	w.mainHas("aside.lines", "line quarantine_reasons", "40 references(id: sales.orders.id)")
}

func TestQuarantineLeavesWhatItCannotMend(t *testing.T) {
	w := newWorld(t)
	orders := w.Create("sales.orders", "id long, qty int")
	orders.Main().Append(row{1, nil}, row{1, 5})
	orders.Branch("etl").As("etl").Append(row{2, nil}, row{3, 5}, row{3, 6})
	config := quarantined(`{not_null: [qty], scope: table}, {unique: [id], scope: table}, {row_count: {min_added: 5}}`)
	w.configure(config + "gates: {expectations: warn}\n")
	if result := w.quarantine("etl"); len(result.Tables)+len(result.StillBlocking) > 0 {
		t.Errorf("a gate that only warns gave %s", asJSON(result))
	}
	w.configure(config)
	lacks(t, findings(t, w.audit("etl"), "expectations/row_count")[0].Next, "quarantine")
	result := w.quarantine("etl")
	if result.Tables[0].Rows != 2 {
		t.Errorf("got %s, want 2 rows moved", asJSON(result))
	}
	judged(t, w.audit("etl"), engine.Blocked, "expectations/not_null", "expectations/row_count", "expectations/unique")

	t.Log("With `mostly`, the whole table says whether an added row blocks.")
	orders.Branch("more").As("etl").Append(row{4, nil})
	w.Create("sales.lines", "id long").Branch("more").Append(row{nil})
	config = quarantined(`{not_null: [qty], scope: table, mostly: 33%}`) + "  sales.lines: {expect: [{not_null: id}]}\n"
	w.configure(config)
	holds(t, asJSON(w.quarantine("more")), `"tables":[]`, `"still_blocking":["not_null(id) fails on 1 of the 1 rows judged in sales.lines`)
	w.configure(strings.Replace(config, "33%", "34%", 1))
	holds(t, asJSON(w.quarantine("more")), `"rows":1`)
}

func TestTheSideTableFollowsItsSource(t *testing.T) {
	w := newWorld(t)
	orders := w.Create("sales.orders", "id int, qty int, was string, at struct<x: int>, email string '[PII]'")
	w.configure(quarantined(`{not_null: [qty]}`) + "    columns: {email: {mask: on_read}}\n")
	for i, branch := range []string{"first", "rival"} {
		orders.Branch(branch).As("etl").Append(row{i, nil, "old", laketest.Row{"x": 1}, "ann@example.com"})
		w.quarantine(branch)
	}
	w.lands("first")
	// Both branches create the side table.
	w.refuses("rival", "wapgate quarantine rival")
	w.quarantine("rival")
	w.lands("rival")

	orders.WidenColumn("id", "long")
	orders.RenameColumn("was", "now")
	orders.RenameColumn("at.x", "y")
	orders.Branch("third").As("etl").Staging("added string").Append(row{1 << 40, nil, "new", laketest.Row{"y": 2}, nil, "staged"})
	w.quarantine("third")
	if columns := w.Table("sales.rejects").Load().Schema().NumFields(); columns != 8 {
		t.Errorf("main's side table has %d columns before the publish, want 8", columns)
	}
	w.lands("third")
	w.mainHas("sales.rejects", "id was now at added email",
		"0 old null map[x:1 y:<nil>] null ann@example.com", "1 old null map[x:1 y:<nil>] null ann@example.com",
		"1099511627776 null new map[x:<nil> y:2] staged null")
	lacks(t, w.query("", "FROM sales.rejects"), "ann@")
}

func TestMendedRowsAreImportedAgain(t *testing.T) {
	w := newWorld(t)
	w.Create("sales.orders", "id long, qty int")
	w.configure(quarantined(`{not_null: [qty]}`))
	e := w.open()
	load := func(branch, content string) func(context.Context) error {
		return func(ctx context.Context) error {
			path := filepath.Join(t.TempDir(), "orders.csv")
			must(t, os.WriteFile(path, []byte(content), 0o600))
			_, err := e.Import(ctx, []string{path}, engine.ImportOptions{Table: "sales.orders", Branch: branch})
			return err
		}
	}
	run := func(branch, content string) {
		t.Helper()
		r, err := e.Run(t.Context(), branch, engine.RunOptions{Quarantine: true, Resume: true}, load(branch, content))
		must(t, err)
		judged(t, r, engine.Pass)
	}
	// Neither a file that lost some rows, nor one that lost all, is taken twice.
	must(t, load("monday", "id,qty\n1,5\n2,\n")(t.Context()))
	must(t, load("monday", "id,qty\n3,\n")(t.Context()))
	w.quarantine("monday")
	run("monday", "id,qty\n3,\n")
	run("tuesday", "id,qty\n1,5\n2,\n")
	w.mainHas("sales.rejects", "id", "2", "3")

	run("mended", "id,qty,quarantine_reasons,quarantine_branch,quarantined_at\n2,7,not_null(qty),monday,2024-03-01 00:00:00+00\n4,,,,\n")
	w.mainHas("sales.orders", "id qty", "1 5", "2 7")
	w.mainHas("sales.rejects", "id quarantine_branch", "2 monday", "3 monday", "4 mended")
	if columns := w.Table("sales.orders").Load().Schema().NumFields(); columns != 2 {
		t.Errorf("sales.orders has %d columns, want its own 2", columns)
	}
}

func TestAResumedJobThatStartsOverIsNoticedAfterAQuarantine(t *testing.T) {
	w := newWorld(t)
	orders := w.Create("sales.orders", "id long, qty int")
	orders.Main().Append(row{1, 5})
	w.configure(quarantined(`{not_null: [qty]}`))
	job := func(context.Context) error {
		orders.Branch("etl").As("etl").Append(row{2, 5}, row{3, nil})
		return nil
	}
	must(t, job(t.Context()))
	w.quarantine("etl")
	_, err := w.open().Run(t.Context(), "etl", engine.RunOptions{Quarantine: true, Resume: true}, job)
	holds(t, fmt.Sprint(err), "wrote again what etl had kept")
}

func TestQuarantineReadsNoFileOfMainThatItNeedNot(t *testing.T) {
	w := newWorld(t)
	orders := w.Create("sales.orders", "id long, qty int, day date")
	orders.Main().Append(row{1, 5, "2024-03-01"})
	old := w.Files(".parquet")
	orders.Main().Append(row{10, 5, nil})
	orders.Branch("etl").As("etl").Append(row{10, 5, nil}, row{11, nil, nil}, row{12, 5, nil}, row{12, 5, nil})
	w.configure(quarantined(`{not_null: [qty], scope: table}, {unique: [id], scope: table}, {row_count: {min: 1}},
      {fresh: {column: day, within: 1d}}, {between: {column: id, min: 0}, scope: table, mostly: 99%}`))
	must(t, os.Remove(old[0]))
	if result := w.quarantine("etl"); result.Tables[0].Rows != 3 {
		t.Errorf("got %s, want 3 rows moved", asJSON(result))
	}
}
