package ingest

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/wapgate/wapgate/internal/ingest/datafile"
	"github.com/wapgate/wapgate/internal/ingest/source"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// joined joins n parts with commas.
func joined(n int, part func(i int) string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = part(i)
	}
	return strings.Join(parts, ",")
}

// allocated returns all the bytes that f allocates, which is more than it ever holds.
func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestOneLongJSONLineTakesLittleMemory(t *testing.T) {
	testenv.Sweep(t)
	s := newSite(t, "a list<int>")
	path := s.file("a.jsonl", `{"a":[`+strings.Repeat("1,", 4_000_000)+"2]}\n")
	if bytes := allocated(func() { s.load(Options{}, path) }); bytes > 700e6 {
		t.Errorf("allocated %d MB", bytes/1e6)
	}
}

func TestLongListsAndObjectsArriveWhole(t *testing.T) {
	s := newSite(t, "a list<struct<n long, tags list<string>>>, m map<string, long>, s struct<x long>")
	list := "[" + joined(20_000, func(i int) string { return fmt.Sprintf(`{"n":%d,"tags":["t%[1]d"]}`, i) }) + "]"
	s.load(Options{}, s.file("a.jsonl", `{"a":`+list+`,"m":{"k":1},"s":{"x":2}}`+"\n"))
	items := joined(20_000, func(i int) string { return fmt.Sprintf("map[n:%d tags:[t%[1]d]]", i) })
	s.wantRows("[" + strings.ReplaceAll(items, ",", " ") + "]|[map[key:k value:1]]|map[x:2]")
}

func TestShortRowsOfAWideTableAreConvertedInBatches(t *testing.T) {
	testenv.Sweep(t)
	columns := joined(1000, func(i int) string { return fmt.Sprintf("c%d int", i) })
	lines := func(format string) string {
		return strings.ReplaceAll(joined(4100, func(i int) string { return fmt.Sprintf(format, i) }), ",", "\n") + "\n"
	}
	for name, c := range map[string]struct{ good, bad, place string }{
		"a.jsonl": {lines(`{"c0":%d}`), `{"c0":9999999999}`, "line 4101"},
		"a.csv":   {"c0\n" + lines("%d"), "9999999999", "line 4102"},
	} {
		s := newSite(t, columns)
		s.refuses(Options{}, []string{s.file(name, c.good+c.bad)}, c.place)
		s.load(Options{}, s.file(name, c.good))
		if rows := s.rowsWritten(); rows != 4100 {
			t.Errorf("%s: %d rows were written", name, rows)
		}
	}
}

func TestNoBatchHasManyMoreCellsThanTheBound(t *testing.T) {
	s := newSite(t, "id int, rare "+wideStruct)
	path := s.file("a.csv", "id\n"+strings.Repeat("2\n", 4000))
	im := &importer{Options: Options{Table: ordersTable, Branch: branch}, lake: s.lake}
	files, err := im.Finder.Find(t.Context(), path)
	if err == nil {
		im.target, err = im.open(t.Context())
	}
	if err := cmp.Or(err, im.read(t.Context(), files), im.plan()); err != nil {
		t.Fatal(err)
	}
	schema, _ := datafile.ArrowSchema(im.schema)
	var sizes []int64
	err = im.pass(t.Context(), "", im.inputs, func(in *input, block source.Block, _ func() error) error {
		return im.convert(in, block, schema, func(batch arrow.RecordBatch) error { sizes = append(sizes, batch.NumRows()); return nil })
	})
	// Two million cells are 1,535 rows of 1,303.
	if want := []int64{1535, 1535, 930}; err != nil || !slices.Equal(sizes, want) {
		t.Errorf("the batches have %v rows, want %v: %v", sizes, want, err)
	}
}

// rowsWritten counts the rows of the files that the branch adds.
func (s *site) rowsWritten() (rows int64) {
	for _, u := range s.Resolve(branch, ordersTable).Table(ordersTable).Added {
		rows += u.Data.Count()
	}
	return rows
}

// wideStruct is a type whose null is 1,301 cells.
var wideStruct = "struct<" + joined(1300, func(i int) string { return fmt.Sprintf("k%d boolean", i) }) + ">"

func TestRowsThatTogetherLeaveOutManyFieldsAreImported(t *testing.T) {
	s := newSite(t, "events list<"+wideStruct+">")
	s.load(Options{}, s.file("a.jsonl", strings.Repeat(`{"events":[{"k1":true}`+strings.Repeat(",null", 100)+"]}\n", 160)))
	if rows := s.rowsWritten(); rows != 160 {
		t.Errorf("%d rows were written", rows)
	}
}

func TestOverwriteKeepsRowsThatHaveManyNulls(t *testing.T) {
	testenv.Sweep(t)
	s := newSite(t, "id int, rare "+wideStruct)
	s.load(Options{}, s.file("a.csv", "id\n1\n"+strings.Repeat("2\n", 16_000)))
	s.load(Options{Overwrite: true, Where: "id = 1"}, s.file("b.csv", "id\n1\n1\n"))
	if rows := s.rowsWritten(); rows != 16_002 {
		t.Errorf("the branch has %d rows", rows)
	}
}

func TestJSONThatWouldMultiplyIsRefused(t *testing.T) {
	keys := func(n int, value string) string {
		return "{" + joined(n, func(i int) string { return fmt.Sprintf(`"k%d":%s`, i, value) }) + "}"
	}
	for want, line := range map[string]string{
		"over 50000 different keys at all depths": keys(300, keys(300, "1")),
		"over the limit of 20000000 such nulls":   `{"a":[` + keys(1000, "1") + strings.Repeat(",{}", 1_000_000) + "]}",
	} {
		s := newSite(t, "")
		s.refuses(Options{Create: true}, []string{s.file("a.jsonl", line)}, want, "--type COLUMN=string")
	}
}
