package ingest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/ingest/datafile"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

func TestCreatePartitionsAndRecordsStatistics(t *testing.T) {
	s := newSite(t, "")
	a := s.file("a.csv", "id,at,country\n34,2011-10-02 10:00,a/b\n34,2011-10-03 10:00,\n34,2011-10-02 23:59,a/b\n")
	o := Options{Create: true, PartitionBy: []string{"day(AT), country", "bucket(16, id)"}}
	s.refuses(Options{Create: true, PartitionBy: []string{"day(country)"}}, []string{a}, "country is string")
	s.refuses(Options{Create: true, PartitionBy: []string{"bucket(id)"}}, []string{a}, "bucket(N, COLUMN)")
	s.refuses(Options{}, []string{a}, "--create")
	s.load(o, a)
	var got []string
	for _, unit := range s.Resolve(branch, ordersTable).Table(ordersTable).Added {
		p := unit.Data.Partition()
		upper, _ := iceberg.LiteralFromBytes(iceberg.TimestampType{}, unit.Data.UpperBoundValues()[2])
		got = append(got, fmt.Sprint(p[1000], "|", p[1001], "|", p[1002], "|", unit.Data.Count(), "|", unit.Data.NullValueCounts()[3], "|", upper.Any()))
	}
	// Iceberg's spec gives 2017239379 as the hash of 34, which is 3 modulo 16.
	if slices.Sort(got); !slices.Equal(got, []string{"15249|a/b|3|2|0|1317599940000000", "15250|<nil>|3|1|1|1317636000000000"}) {
		t.Errorf("files: %q", got)
	}
	if s.Table(ordersTable).Load().CurrentSnapshot() != nil {
		t.Error("main has rows")
	}
	s.load(o, a)
	s.refuses(Options{Create: true, PartitionBy: []string{"id"}}, []string{a}, "exists already", "day(at)")
}

func TestTextOfFewValuesOrManyKeepsItsRowsBoundsAndNullCounts(t *testing.T) {
	s := newSite(t, "id long not null, few string, many string, none string, empty string not null")
	var text strings.Builder
	var want []string
	for i := range 12_000 {
		few, many := fmt.Sprintf("v%03d", i/2*7%1000), fmt.Sprintf("%05d%s", i, strings.Repeat("x", 90))
		cell := `"` + few + `"`
		if i%3 == 0 {
			few, cell = "null", "null"
		}
		fmt.Fprintf(&text, `{"id":%d,"few":%s,"many":%q,"none":null,"empty":""}`+"\n", i, cell, many)
		want = append(want, fmt.Sprintf("%d|%s|%s|null|", i, few, many))
	}
	s.load(Options{}, s.file("a.jsonl", text.String()))
	s.wantRows(want...)
	file := s.Resolve(branch, ordersTable).Table(ordersTable).Added[0].Data
	nulls := file.NullValueCounts()
	if got := fmt.Sprintf("%s %s %d %d %d", file.LowerBoundValues()[2], file.UpperBoundValues()[2], nulls[2], nulls[3], nulls[4]); got != "v000 v999 4000 0 12000" {
		t.Errorf("bounds and null counts: %s", got)
	}
}

func TestAnEmptyOrVeryLongValueNeverFallsOutsideTheBounds(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // One encoder would put both row groups in one file.
	for _, odd := range []string{"", strings.Repeat("z", 5000)} {
		s := newSite(t, "text string, at struct<city string>, filler string")
		line := func(text string) string {
			return fmt.Sprintf(`{"text":%q,"at":{"city":%[1]q},"filler":%q}`+"\n", text, strings.Repeat("x", 4000))
		}
		// The first row group has ordinary values alone.
		s.load(Options{}, s.file("a.jsonl", strings.Repeat(line("m"), 5000)+line(odd)))
		var exposed int64
		for _, unit := range s.Resolve(branch, ordersTable).Table(ordersTable).Added {
			lower, upper := unit.Data.LowerBoundValues(), unit.Data.UpperBoundValues()
			excludes := func(id int) bool { return string(lower[id]) > odd || upper[id] != nil && string(upper[id]) < odd }
			if city, _ := s.schema().FindFieldByName("at.city"); !excludes(1) && !excludes(city.ID) {
				exposed += unit.Data.Count()
			}
		}
		if exposed == 0 || exposed > 5000 {
			t.Errorf("a filter for a value of %d bytes would read %d rows", len(odd), exposed)
		}
	}
}

func TestOverwriteReplacesEveryRowHoweverOftenItRuns(t *testing.T) {
	s := newSite(t, "id long")
	main := s.Table(ordersTable).Main()
	main.Append([]any{1}, []any{2}, []any{3})
	main.DeletePositions(laketest.Where("id", 2))
	a := s.file("a.csv", "id\n9\n")
	for _, removed := range []int64{2, 1} {
		if result := s.load(Options{Overwrite: true}, a); result.RowsRemoved != removed {
			t.Errorf("removed %d rows, want %d", result.RowsRemoved, removed)
		}
		s.wantRows("9")
	}
	if got := main.Ints("id"); !slices.Equal(got, []int{1, 3}) {
		t.Errorf("main has %v", got)
	}
}

func TestOverwriteByFilterKeepsTheOtherRowsAsTheyAre(t *testing.T) {
	for _, version := range []int{2, 3} {
		s := newSite(t, "id long, day date, email string '[PII]', x float, tags map<string, int>", laketest.Version(version))
		main := s.Table(ordersTable).Main()
		main.Append([]any{1, "2024-01-01", "leased", 0.1, []laketest.Row{{"key": "a", "value": 1}}}, []any{2, "2024-01-02"}, []any{3, nil, ""}, []any{4, "2024-01-01"})
		main.Append([]any{5, "2024-01-02"})
		main.DeleteEqual([]laketest.Row{{"id": 4}})
		o := Options{Overwrite: true, Where: "day = '2024-01-02'"}
		a := s.file("a.csv", "id,day\n9,2024-01-02\n")
		for _, removed := range []int64{2, 1} {
			if result := s.load(o, a); result.RowsRemoved != removed {
				t.Errorf("removed %d rows, want %d", result.RowsRemoved, removed)
			}
			s.wantRows("1|2024-01-01|leased|0.1|[map[key:a value:1]]", "3|null||null|null", "9|2024-01-02|null|null|null")
		}
		s.refuses(o, []string{s.file("b.csv", "id,day\n8,2024-01-02\n7,\n")}, "doesn't match 1 of the 2 rows")
		for where, says := range map[string]string{"dya = 1": "dya", "id": "must be a condition", "email = 'x'": "restricted", "id IN (SELECT 1)": "one row", "id = ": "syntax"} {
			s.refuses(Options{Overwrite: true, Where: where}, []string{a}, "--where", says)
		}
	}
}

func TestOverwriteByFilterKeepsTheRowsOfTwoLoadsApart(t *testing.T) {
	s := newSite(t, "id long, day int")
	main := s.Table(ordersTable).Main()
	main.Append([]any{1, 1}, []any{2, 1})
	main.Append([]any{1, 2}, []any{3, 2})
	s.load(Options{Overwrite: true, Where: "id = 1"}, s.file("none.csv", "id,day\n"))
	s.wantRows("2|1", "3|2")
	if files := s.Files(".parquet"); len(files) != 4 {
		t.Errorf("want a new file for each of the two, got %v", files)
	}
}

func TestOverwriteByFilterKeepsCellsOfEveryType(t *testing.T) {
	const columns = "id int not null, b boolean, l long, f float, d double, small decimal(4,2), big decimal(38,9), day date, clock time, " +
		"wall timestamp, instant timestamptz, fine timestamp_ns, s string, u uuid, raw binary, code fixed[3], nothing unknown, " +
		"to struct<zip string not null, at struct<code fixed[3] not null, u uuid>>, lines list<struct<n long not null, tags list<string>>>, m map<string, long not null>"
	const full = `"b":true,"l":-9223372036854775808,"f":0.1,"d":NaN,"small":-1.25,"big":12345678901234567890.123456789,"day":"1969-12-31","clock":"23:59:59.999999",` +
		`"wall":"1900-01-01T00:00:00.000001","instant":"2024-01-31T10:00:00+01:00","fine":"2024-01-31T10:00:00.123456789","s":"",` +
		`"u":"f0000000-0000-0000-0000-000000000003","raw":"ab","code":"abc","to":{"zip":"1","at":{"code":"xyz","u":"00000000-0000-0000-0000-000000000004"}},` +
		`"lines":[{"n":1,"tags":["a",null]},null,{"n":2,"tags":[]}],"m":{"a":1,"b":2}`
	rows := `{"id":1}` + "\n" + `{"id":2,` + full + "}\n" + `{"id":3,"to":{"zip":"2"},"lines":[],"m":{}}` + "\n" + `{"id":4,` + full + "}\n"
	s := newSite(t, columns, laketest.Version(3))
	s.load(Options{}, s.file("a.jsonl", rows))
	want := s.rows()
	if result := s.load(Options{Overwrite: true, Where: "id = 4"}, s.file("b.jsonl", `{"id":4,`+full+"}")); result.RowsRemoved != 1 || len(want) != 4 {
		t.Errorf("removed %d rows of %d", result.RowsRemoved, len(want))
	}
	s.wantRows(want...)
}

func TestOverwriteByFilterKeepsTheRowsOfManyBatches(t *testing.T) {
	const count = 40_000
	s := newSite(t, "id long not null, s string, to struct<zip string not null>, tags list<long>")
	var rows strings.Builder
	for id := range count {
		if id%7 == 0 {
			fmt.Fprintf(&rows, `{"id":%d}`+"\n", id)
		} else {
			fmt.Fprintf(&rows, `{"id":%d,"s":"s%[1]d","to":{"zip":"z%[1]d"},"tags":[%[1]d,null]}`+"\n", id)
		}
	}
	s.load(Options{}, s.file("a.jsonl", rows.String()))
	want := s.rows()
	s.load(Options{Overwrite: true, Where: "id = 7"}, s.file("b.jsonl", `{"id":7}`))
	if got := s.rows(); len(want) != count || !slices.Equal(got, want) {
		t.Errorf("the %d rows are not the %d that there were", len(got), len(want))
	}
}

func TestANullInARequiredFieldIsNotWritten(t *testing.T) {
	s := newSite(t, "to struct<zip string not null>")
	optional := arrow.NewSchema([]arrow.Field{{Name: "to", Nullable: true, Type: arrow.StructOf(arrow.Field{Name: "zip", Nullable: true, Type: arrow.BinaryTypes.String})}}, nil)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, optional, strings.NewReader(`[{"to":null},{"to":{"zip":null}}]`))
	if err != nil {
		t.Fatal(err)
	}
	w, err := datafile.NewWriter(t.Context(), s.Table(ordersTable).Load(), s.schema())
	if err != nil {
		t.Fatal(err)
	}
	wantWords(t, fmt.Sprint(w.Write(t.Context(), batch)), "column to: zip is required")
}

func TestOverwriteByFilterOpensOnlyFilesThatCouldMatch(t *testing.T) {
	s := newSite(t, "at timestamp, shop string")
	s.load(Options{}, s.file("a.csv", "at,shop\n2024-01-01 10:00,a\n2024-01-01 23:59,b\n"))
	for _, path := range s.Files(".parquet") {
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
	}
	b := s.file("b.csv", "at,shop\n2024-01-02 10:00,c\n")
	for _, where := range []string{`"at"::DATE = '2024-01-02'`, `"at" >= DATE '2024-01-02' AND length(shop) = 1`, "shop IN ('c', 'd') OR shop > 'b'"} {
		s.load(Options{Overwrite: true, Where: where}, b)
	}
	if _, err := s.try(Options{Overwrite: true, Where: "shop >= 'b'"}, b); err == nil {
		t.Error("the missing file could match, yet it wasn't opened")
	}
}

// meddling is a catalog in which something happens around the first commit.
type meddling struct {
	catalog.Catalog
	before func()
	after  error
	drop   bool
}

func (m *meddling) CommitTable(ctx context.Context, id table.Identifier, needs []table.Requirement, updates []table.Update) (table.Metadata, string, error) {
	first := *m
	*m = meddling{Catalog: m.Catalog}
	if first.before != nil {
		first.before()
	}
	if first.drop {
		return nil, "", first.after
	}
	meta, location, err := m.Catalog.CommitTable(ctx, id, needs, updates)
	if first.after != nil {
		return nil, "", first.after
	}
	return meta, location, err
}

func (s *site) meddle(m meddling) {
	m.Catalog = s.Catalog
	s.lake = lake.New(&m, []string{"sales.*"})
}

func TestAnotherWritersCommitIsNeverLostNorAFileDoubled(t *testing.T) {
	s := newSite(t, "id long")
	tbl := s.Table(ordersTable)
	s.meddle(meddling{before: func() { tbl.Branch(branch).Append([]any{1}) }})
	s.load(Options{}, s.file("a.csv", "id\n2\n"))

	b := s.file("b.csv", "id\n3\n")
	s.meddle(meddling{before: func() { s.load(Options{}, b) }})
	wantWords(t, s.load(Options{}, b).Files[0].Skipped, "imported already")

	s.meddle(meddling{before: func() { tbl.Branch(branch).Append([]any{4}) }})
	var conflict *lake.ConflictError
	if _, err := s.try(Options{Overwrite: true}, b); !errors.As(err, &conflict) {
		t.Errorf("an overwrite raced a commit: %v", err)
	}
	s.wantRows("1", "2", "3", "4")

	s.meddle(meddling{before: func() { tbl.AddColumns("theirs string") }})
	s.load(Options{}, s.file("c.csv", "id,ours\n5,x\n"))
	s.publish(branch)
	s.wantRows("1|null|null", "2|null|null", "3|null|null", "4|null|null", "5|null|x")
}

func TestALostReplyIsSettledByReadingTheTable(t *testing.T) {
	s := newSite(t, "id long")
	for i, lost := range []error{errors.New("503"), table.ErrCommitFailed} {
		s.meddle(meddling{after: lost})
		s.load(Options{Force: true}, s.file("a.csv", fmt.Sprintf("id\n%d\n", i)))
	}
	s.meddle(meddling{after: errors.New("timeout"), drop: true})
	b := s.file("b.csv", "id\n2\n")
	if _, err := s.try(Options{}, b); !errors.Is(err, ErrUnsettled) || len(s.Files(".parquet")) != 3 {
		t.Errorf("a commit that may yet land must keep its file: %v", err)
	}
	s.load(Options{}, b)
	s.wantRows("0", "1", "2")
}

func TestAFileThatChangesBetweenThePassesIsRefused(t *testing.T) {
	s := newSite(t, "id long")
	b := s.file("b.csv", "id\n2\n")
	s.refuses(Options{Progress: func(stage string, _, _ int64) {
		if stage == "Writing" {
			s.file("b.csv", "id\n3\n")
		}
	}}, []string{s.file("a.csv", "id\n1\n"), b}, "b.csv: the file changed")
}

func TestStandardInputAndProgress(t *testing.T) {
	s := newSite(t, "id long")
	var stages []string
	o := Options{Progress: func(stage string, done, total int64) { stages = append(stages, fmt.Sprint(stage, done, total)) }}
	o.Finder.Stdin = strings.NewReader("id\n1\n")
	s.load(o, "-")
	s.wantRows("1")
	if !slices.Equal(stages, []string{"Reading5 5", "Writing5 5"}) {
		t.Errorf("progress: %q", stages)
	}
}
