package spark_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/measure/spark"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

// changedRows returns a table's real added and removed rows as sorted lines, each
// with its sign first, and last the hash by which samples are picked.
func changedRows(t *testing.T, s *measure.Session, table string) []string {
	t.Helper()
	rows, err := s.Printed(t.Context(), plan.Query{Name: table, Raw: true, SQL: fmt.Sprintf(
		"SELECT '+', *, hash(r) FROM added.%s AS r UNION ALL SELECT '-', *, hash(r) FROM removed.%[1]s AS r", table)}, scan.Limit{})
	check(t, err)
	var lines []string
	for _, row := range rows.Rows {
		lines = append(lines, line(row...))
	}
	slices.Sort(lines)
	return lines
}

// wantChangedRows takes the sign and the id of each table's changed rows. Spark finds them first, while DuckDB has opened no file.
func (e engines) wantChangedRows(want map[string]string) {
	e.t.Helper()
	got := map[string][]string{}
	for table := range want {
		got[table] = changedRows(e.t, e.spark, table)
	}
	if files, _ := e.spark.DB.Stats(); files > 0 {
		e.t.Errorf("DuckDB opened %d files: %v", files, e.spark.FullScans())
	}
	for table, lines := range got {
		var ids []string
		for _, text := range lines {
			ids = append(ids, strings.Join(strings.Fields(text)[:2], ""))
		}
		if strings.Join(ids, " ") != want[table] {
			e.t.Errorf("%s: the changed rows are %v, want %s", table, ids, want[table])
		}
		if local := changedRows(e.t, e.duckdb, table); !slices.Equal(lines, local) {
			e.t.Errorf("%s\n Spark: %s\nDuckDB: %s", table, strings.Join(lines, "\n"), strings.Join(local, "\n"))
		}
	}
}

func (s servers) equalRows(t *testing.T) {
	l := laketest.New(t)
	rows := l.Create("x.t", "id int, x double, f float, s string, d decimal(38,10), b boolean, day date, ts timestamp, tz timestamptz, u uuid, bytes binary, "+
		`"odd. name" long, place struct<n: int, x: double>, xs list<double>, m map<string, list<struct<at: timestamp>>>`)
	const full = `"x": 0.1, "f": 0.1, "s": "it's 😀", "d": "1234567890123456789012345678.0123456789", "b": true, "day": "1500-02-28", "ts": "1500-03-10T02:30:00.000001",
		"tz": "2024-11-03T05:30:00Z", "u": "f47ac10b-58cc-4372-a567-0e02b2c3d479", "bytes": "AP8=", "odd. name": 9000000000000000001, "place": {"n": 1, "x": "-Inf"},
		"xs": [1e-320, null, 2e23], "m": [{"key": "k", "value": [{"at": "2024-03-10T02:30:00"}, null, {}]}, {"key": "j", "value": null}]`
	var before, after []any
	for id, pair := range [][2]string{
		// These are equal.
		10: {full, full},
		11: {`"s": null`, `"s": null`},
		12: {`"x": "NaN", "xs": ["NaN"]`, `"x": "NaN", "xs": ["NaN"]`},
		13: {`"x": 0.0, "f": -0.0`, `"x": -0.0, "f": 0.0`},
		14: {`"place": {"x": 0.0}, "xs": [0.0]`, `"place": {"x": -0.0}, "xs": [-0.0]`},
		// These are not.
		20: {`"s": null`, full},
		21: {`"s": null`, `"s": ""`},
		22: {`"s": "a", "ts": 9223372036854775807, "tz": -9223372036854775807`, `"s": "a ", "ts": 9223372036854775807, "tz": -9223372036854775807`},
		23: {`"place": null`, `"place": {}`},
		24: {`"xs": null`, `"xs": []`},
		25: {`"xs": []`, `"xs": [null]`},
		26: {`"m": null`, `"m": []`},
		27: {`"m": [{"key": "a", "value": []}, {"key": "b", "value": []}]`, `"m": [{"key": "b", "value": []}, {"key": "a", "value": []}]`},
		28: {`"x": 0.30000000000000004`, `"x": 0.3`},
		29: {`"x": "NaN"`, `"x": -0.0`},
	} {
		if pair[0] != "" {
			before, after = append(before, fmt.Sprintf(`{"id": %d, %s}`, id, pair[0])), append(after, fmt.Sprintf(`{"id": %d, %s}`, id, pair[1]))
		}
	}
	rows.Main().Append(append(before, `{"id": 30} {"id": 31} {"id": 31}`)...)
	rows.Branch("etl").Overwrite(laketest.All, append(after, `{"id": 30} {"id": 30} {"id": 30} {"id": 31}`)...)

	usual := *spark.PageBytes
	*spark.PageBytes = 1500
	t.Cleanup(func() { *spark.PageBytes = usual })
	s.engines(t, l, "America/New_York").wantChangedRows(map[string]string{
		"x.t": "+20 +21 +22 +23 +24 +25 +26 +27 +28 +29 +30 +30 -20 -21 -22 -23 -24 -25 -26 -27 -28 -29 -31",
	})
}

// manyRows has Spark rebuild a table twice on a branch. The rows that differ come back in several batches.
func (s servers) manyRows(t *testing.T) {
	l := laketest.New(t)
	rows := l.Create("x.t", "id long, tags list<string>, m map<long, struct<x: double>>")
	writer, err := spark.Connect(t.Context(), s.spark, jdbcSettings(l.Dir+"/catalog.db", l.Props["warehouse"]))
	check(t, err)
	defer writer.Close()
	write := func(into string, every int) {
		check(t, writer.Exec(t.Context(), fmt.Sprintf("INSERT OVERWRITE default.%s SELECT id, CASE WHEN id %% 5 > 0 THEN array_repeat(string(id), int(id %% 3)) END, "+
			"map(id, named_struct('x', CASE WHEN id %% %d > 0 THEN id / 7 END)) FROM range(1, 24001)", into, every)))
	}
	write("x.t", 2)
	rows.Branch("etl").Cut()
	write("x.t.branch_etl", 4)
	write("x.t.branch_etl", 3)

	e := s.engines(t, l, "UTC")
	commit := l.Resolve("etl", "x.t").Table("x.t").Commits[0].Snapshot
	got := changedRows(t, e.spark, "x.t")
	first, err := e.figures(e.spark, plan.Measure{Table: "x.t", Rows: plan.Committed, Commit: commit, Values: []string{"count(*)", "count(m[id].x)"}})
	check(t, err)
	if files, _ := e.spark.DB.Stats(); files > 0 || len(got) != 24000 || first[0] != `[]["6000 6000"]` {
		t.Errorf("DuckDB opened %d files, %d rows differ, and the first commit adds %s", files, len(got), first[0])
	}
	if !slices.Equal(got, changedRows(t, e.duckdb, "x.t")) {
		t.Error("the engines find different rows")
	}
}

// threeFiles makes a table whose main has the ids 1 to 6, two in each file.
func threeFiles(l *laketest.Lake, name string, options ...laketest.Option) *laketest.Table {
	rows := l.Create(name, "id int, n int", options...)
	for id := 1; id < 6; id += 2 {
		rows.Main().Append([]any{id, 0}, []any{id + 1, 0})
	}
	return rows
}

func bump(row laketest.Row) { row["n"] = row.Int("n") + 1 }

func (s servers) rewrites(t *testing.T) {
	l := laketest.New(t)
	deletes := threeFiles(l, "x.deletes")
	deletes.Main().DeletePositions(laketest.Where("id", 1))
	deletes.Branch("etl").DeletePositions(laketest.Where("id", 2, 3), []any{3, 0})
	deletes.Branch("etl").DeleteEqual([]laketest.Row{{"id": 5}}, []any{5, 1})
	threeFiles(l, "x.vectors", laketest.Version(3)).Branch("etl").DeleteVectors(laketest.Where("id", 4))

	evolved := l.Create("x.evolved", "id int, a int, f float, kin list<struct<name: string>>", laketest.Version(3))
	evolved.Main().Append(`{"id": 1, "a": 1, "f": 0.1, "kin": [{"name": "x"}]} {"id": 2, "a": 2, "f": 0.1} {"id": 3, "a": 3}`)
	evolved.RenameColumn("a", "b")
	evolved.Alter("kin", func(f *iceberg.NestedField) {
		list := *f.Type.(*iceberg.ListType)
		fields := slices.Clone(list.Element.(*iceberg.StructType).FieldList)
		fields[0].Name = "label"
		list.Element = &iceberg.StructType{FieldList: fields}
		f.Type = &list
	})
	evolved.WidenColumn("f", "double")
	evolved.AddColumns("a int, late long")
	evolved.Alter("late", func(f *iceberg.NestedField) { f.InitialDefault = int64(7) })
	evolved.Branch("etl").Staging("staged map<string, struct<at: timestamp>>").Overwrite(laketest.All,
		`{"id": 1, "b": 1, "f": 0.10000000149011612, "kin": [{"label": "x"}], "late": 7} {"id": 2, "b": 2, "f": 0.1, "late": 7} {"id": 3, "b": 3, "late": 7, "staged": []}`)

	replayed := threeFiles(l, "x.replayed", laketest.PartitionBy("truncate[3](id)"))
	replayed.Branch("etl").Update(laketest.Where("id", 1), bump)
	replayed.Main().Update(laketest.Where("id", 3), bump)
	replayed.Main().Append([]any{7, 0})

	e := s.engines(t, l, "UTC")
	e.wantChangedRows(map[string]string{"x.deletes": "+5 -2 -5", "x.vectors": "-4", "x.evolved": "+2 +3 -2 -3", "x.replayed": "+1 -1"})
	got, err := e.figures(e.spark, plan.Measure{Table: "x.replayed", Values: []string{"count(*)", "sum(id * n)"}})
	check(t, err)
	if want := `["7 3"]["7 4"]`; got[0] != want {
		t.Errorf("the replayed totals are %s, want %s", got[0], want)
	}
}

func (c *counting) Compare(ctx context.Context, request measure.Comparison) error {
	c.calls++
	return c.Cluster.Compare(ctx, request)
}

func (s servers) comparisonsLeftToDuckDB(t *testing.T) {
	l := laketest.New(t)
	threeFiles(l, "x.appended").Branch("etl").Append([]any{7, 0})
	slight := threeFiles(l, "x.slight")
	slight.Main().Append(slices.Repeat([]any{[]any{9, 0}}, 50)...)
	slight.Branch("etl").Update(laketest.Where("id", 1), bump)
	clock := l.Create("x.clock", "id int, n int, at time")
	clock.Main().Append([]any{1, 0}, []any{2, 0})
	clock.Branch("etl").Update(laketest.Where("id", 1), bump)

	e := s.engines(t, l, "UTC")
	cluster := &counting{Cluster: e.spark.Cluster}
	e.spark.Cluster = cluster
	if appended, updated := changedRows(t, e.spark, "x.appended"), changedRows(t, e.spark, "x.slight"); len(appended) != 1 || len(updated) != 2 || cluster.calls > 0 {
		t.Errorf("the cluster was asked %d times, for %q and %q", cluster.calls, appended, updated)
	}
	if got := changedRows(t, e.spark, "x.clock"); len(got) != 2 {
		t.Errorf("the changed rows are %q, want two", got)
	}
	wantText(t, fmt.Sprint(e.spark.FullScans()), "DuckDB read the files", "the column at of x.clock, of type time")
}

func TestAReplayThatNoSnapshotHoldsIsRefused(t *testing.T) {
	l := laketest.New(t)
	rows := threeFiles(l, "x.t")
	rows.Branch("etl").Append([]any{7, 0})
	rows.Branch("etl").Append([]any{8, 0})
	rows.Main().Append([]any{9, 0})
	change := l.Resolve("etl", "x.t").Table("x.t")
	check(t, spark.Readable(t.Context(), change))

	change.Commits = change.Commits[:1]
	wantText(t, fmt.Sprint(spark.Readable(t.Context(), change)), "x.t", "wapgate rebase")
}

// losing is a cluster that finds no changed row, as one with a row filter might.
type losing struct{ measure.Cluster }

func (losing) Compare(context.Context, measure.Comparison) error { return nil }

func TestAComparisonThatDoesNotAddUpIsAnError(t *testing.T) {
	l := laketest.New(t)
	threeFiles(l, "x.t").Branch("etl").Delete(laketest.Where("id", 1))
	table := &measure.Table{TableChange: l.Resolve("etl", "x.t").Table("x.t")}
	db, err := scan.Open(t.Context(), scan.Options{})
	check(t, err)
	defer func() { check(t, db.Close()) }()
	s := measure.NewSession(measure.Options{DB: db, Cluster: losing{}, Table: func(context.Context, string) (*measure.Table, error) { return table, nil }})
	_, err = s.Query(t.Context(), plan.Query{Name: "the rows removed", SQL: "SELECT count(*) FROM removed.x.t"})
	wantText(t, fmt.Sprint(err), "x.t", "don't add up")
}

func (s servers) failedComparison(t *testing.T) {
	l := laketest.New(t)
	rows := l.Create("x.t", "id int, n int, card string '[PII]'")
	rows.Main().Append([]any{1, 0, "4111111111111111"})
	onMain := l.Files(".parquet")
	rows.Branch("etl").Update(laketest.All, bump)
	check(t, os.Truncate(onMain[0], 100))

	e := s.engines(t, l, "UTC")
	_, err := e.figures(e.spark, plan.Measure{Name: "the rows added", Table: "x.t", Rows: plan.Added, Values: []string{"count(*)"}})
	wantText(t, fmt.Sprint(err), "x.t", "in Spark", "withheld")
}
