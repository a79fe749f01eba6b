package measure

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

// alikeColumns has the name pos, and others that the comparison's own SQL uses.
const alikeColumns = `part int, pos long, p0 string, m0 string, f double, s struct<a int, b string>, l list<double>, m map<string, int>,
	at timestamptz, amount decimal(20,2), id uuid`

// alikeCells holds a few cells for each column, which a hash or a careless comparison could confuse.
var alikeCells = map[string][]any{
	"part":   {nil, 0, 1, 2},
	"pos":    {nil, 0, 1, 1 << 32},
	"p0":     {nil, "", "a", "a long text, held out of line"},
	"m0":     {nil, "", "a", "a long text, held out of lime"},
	"f":      {nil, 0.0, math.Copysign(0, -1), math.NaN(), math.Inf(1)},
	"s":      {nil, laketest.Row{"a": nil, "b": nil}, laketest.Row{"a": 0, "b": nil}, laketest.Row{"a": nil, "b": ""}},
	"l":      {nil, []any{}, []any{nil}, []any{"NaN"}, []any{1, 2}, []any{2, 1}},
	"m":      {nil, []any{}, []laketest.Row{{"key": "k", "value": nil}}, []laketest.Row{{"key": "k", "value": 0}}},
	"at":     {nil, "2024-03-01T10:00:00Z", "2024-03-01T10:00:00.000001Z"},
	"amount": {nil, "0.00", "0.01"},
	"id":     {nil, "00000000-0000-0000-0000-000000000001", "ffffffff-ffff-ffff-ffff-ffffffffffff"},
}

// withCells returns a row with n random cells changed.
func withCells(r *rand.Rand, row laketest.Row, n int) laketest.Row {
	row = maps.Clone(row)
	columns := slices.Sorted(maps.Keys(alikeCells))
	for range n {
		column := columns[r.IntN(len(columns))]
		row[column] = alikeCells[column][r.IntN(len(alikeCells[column]))]
	}
	return row
}

// writeFiles writes rows in order, to files of a random size.
func writeFiles(r *rand.Rand, ref laketest.Ref, rows []laketest.Row) (files []iceberg.DataFile) {
	for some := range slices.Chunk(rows, 30+r.IntN(len(rows))) {
		files = append(files, ref.WriteFiles(some)...)
	}
	return files
}

// randomRewrite loads a table, and rebuilds most of it on the branch b.
func randomRewrite(r *rand.Rand, l *laketest.Lake) {
	specs := [][]string{nil, nil, {"part"}, {"bucket[2](pos)"}}
	tbl := l.Create("a.t", alikeColumns, laketest.PartitionBy(specs[r.IntN(len(specs))]...), laketest.Property("write.parquet.row-group-limit", "16"))
	// Few changed cells make many copies.
	variety := []int{1, 3, 12, 12}[r.IntN(4)]
	var old, rebuilt []laketest.Row
	for range 100 {
		row := withCells(r, laketest.Row{}, variety)
		old = append(old, row)
		switch r.IntN(16) {
		case 0:
		case 1:
			rebuilt = append(rebuilt, row, row)
		case 2, 3:
			rebuilt = append(rebuilt, withCells(r, row, 1))
		default:
			rebuilt = append(rebuilt, row)
		}
	}
	if r.IntN(3) == 0 {
		r.Shuffle(len(rebuilt), func(i, j int) { rebuilt[i], rebuilt[j] = rebuilt[j], rebuilt[i] })
	}
	files := writeFiles(r, tbl.Main(), old)
	tbl.Main().CommitFiles(files, nil)
	if r.IntN(2) == 0 {
		tbl.Main().DeletePositions(laketest.Where("p0", "a"))
	}
	if r.IntN(3) == 0 {
		tbl.Repartition("m0")
	}
	b := tbl.Branch("b").Cut()
	b.CommitFiles(writeFiles(r, b, rebuilt), files[r.IntN(2):])
	if r.IntN(2) == 0 {
		b.DeletePositions(laketest.Where("p0", ""))
	}
}

func changeOf(t testing.TB, l *laketest.Lake, opts scan.Options) (*Session, *Table, rowSet) {
	table := &Table{TableChange: l.Resolve("b", "a.t").Table("a.t")}
	opts.Folders = []string{l.Dir}
	db := must(scan.Open(t.Context(), opts))
	t.Cleanup(func() { _ = db.Close() })
	return NewSession(Options{DB: db}), table, rowSet{table.Added, table.Removed}
}

func rowTexts(t testing.TB, s *Session, query string) (rows []string) {
	t.Helper()
	err := s.DB.Text(t.Context(), scan.Statement{SQL: "SELECT CAST(r AS VARCHAR) FROM (" + query + ") AS r ORDER BY 1"}, func(row []*string) error {
		rows = append(rows, *row[0])
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestADiffIsExceptAllHoweverItIsSplit(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			ctx, r, l := t.Context(), rand.New(rand.NewPCG(seed, 0)), laketest.New(t)
			randomRewrite(r, l)
			s, table, set := changeOf(t, l, scan.Options{})
			columns := table.columnList()
			cellsOf := func(units []lake.Unit) string {
				rows := must(s.DB.Relation(ctx, table.Source(), units, table.Head.Schema.Fields()))
				return must(s.DB.Keep(ctx, scan.Statement{SQL: "SELECT " + columns + " FROM (" + rows + ")"}))
			}
			plus, minus := cellsOf(set.plus), cellsOf(set.minus)
			want := must(s.DB.Keep(ctx, scan.Statement{SQL: fmt.Sprintf(
				"SELECT *, count(*) FROM (FROM %s EXCEPT ALL FROM %s) GROUP BY ALL UNION ALL SELECT *, -count(*) FROM (FROM %[2]s EXCEPT ALL FROM %[1]s) GROUP BY ALL", plus, minus)}))
			if len(rowTexts(t, s, "FROM "+want)) == 0 {
				t.Fatal("the rewrite changed nothing")
			}
			ways := map[string]string{
				"in one join": must((&comparison{Session: s, table: table, least: 1, window: 1000}).run(ctx, set)),
				"in windows":  must((&comparison{Session: s, table: table, least: 1, window: 15 + r.Int64N(30)}).run(ctx, set)),
			}
			if seed%4 == 0 {
				ways["with no join"] = must(s.diff(ctx, table, set))
				ways["in parts"] = must(s.sumInParts(ctx, table, fmt.Sprintf("SELECT *, 1 AS %s FROM %s UNION ALL SELECT *, -1 FROM %s", surplusColumn, plus, minus), 0))
			}
			for way, got := range ways {
				if wrong := rowTexts(t, s, fmt.Sprintf("(FROM %s EXCEPT ALL FROM %s) UNION ALL (FROM %[2]s EXCEPT ALL FROM %[1]s)", got, want)); len(wrong) > 0 {
					t.Errorf("%s, these rows are wrong or missing:\n%s", way, strings.Join(wrong, "\n"))
				}
			}
		})
	}
}

// numberedRows returns the rows whose ids are from one number up to another.
func numberedRows(from, to int) (rows []laketest.Row) {
	for id := from; id < to; id++ {
		rows = append(rows, laketest.Row{"note": fmt.Sprint("note ", id*7919%1000), "id": id, "amount": id % 97})
	}
	return rows
}

const numberedColumns = "note string, id long, amount long"

// The rebuild has other files, committed in another order, and every tenth row is gone, so that rows drift by more than a window.
func TestWindowsFollowRowsThatDrift(t *testing.T) {
	l := laketest.New(t)
	tbl := l.Create("a.t", numberedColumns, laketest.Property("write.parquet.row-group-limit", "64"))
	old := slices.Concat(tbl.Main().WriteFiles(numberedRows(0, 1000)), tbl.Main().WriteFiles(numberedRows(1000, 3000)))
	tbl.Main().CommitFiles(old, nil)
	b := tbl.Branch("b").Cut()
	var rebuilt []iceberg.DataFile
	for _, from := range []int{1500, 0, 2250, 750} {
		rebuilt = append(rebuilt, b.WriteFiles(slices.DeleteFunc(numberedRows(from, from+750), func(r laketest.Row) bool { return r.Int("id")%10 == 0 }))...)
	}
	b.CommitFiles(rebuilt, old)

	s, table, set := changeOf(t, l, scan.Options{})
	ch := &chunk{plus: scan.Whole(set.plus), minus: scan.Whole(set.minus)}
	if err := (&comparison{Session: s, table: table, least: 1, window: 250}).cancel(t.Context(), ch); err != nil {
		t.Fatal(err)
	}
	left := int64(len(rowTexts(t, s, strings.Join(selectEach(ch.tables), " UNION ALL ")))) + ch.plus.Len() + ch.minus.Len()
	if left < 300 || left > 5700/4 {
		t.Errorf("the joins left %d of 5,700 rows, of which 300 differ", left)
	}
}

func TestAJoinStopsAtManyCopies(t *testing.T) {
	l := laketest.New(t)
	tbl := l.Create("a.t", "id long")
	copies := slices.Repeat([]laketest.Row{{"id": 1}}, 1000)
	tbl.Main().Append(copies)
	tbl.Branch("b").Cut().Overwrite(laketest.All, copies[3:])

	s, table, set := changeOf(t, l, scan.Options{})
	_, err := s.DB.Cancel(t.Context(), table.Source(), scan.Whole(set.plus), scan.Whole(set.minus), table.Head.Schema.Fields(), true)
	if !errors.Is(err, scan.ErrManyCopies) {
		t.Errorf("the join ended with %v", err)
	}
	kept := must((&comparison{Session: s, table: table, least: 1, window: 1000}).run(t.Context(), set))
	if got := rowTexts(t, s, "SELECT id, "+surplusColumn+" AS n FROM "+kept); !slices.Equal(got, []string{"{'id': 1, 'n': -3}"}) {
		t.Errorf("got %v", got)
	}
}

func TestAFootersBoundsHideNoCell(t *testing.T) {
	const usual, changed = 7_777_777, 7_777_777 + 256
	l := laketest.New(t)
	tbl := l.Create("a.t", "id long, amount long")
	tbl.Main().Append([]any{1, usual}, []any{2, usual})
	tbl.Branch("b").Cut().Overwrite(laketest.All, []any{1, usual}, []any{2, changed})
	s, table, set := changeOf(t, l, scan.Options{})

	path := strings.TrimPrefix(set.plus[0].Data.FilePath(), "file://")
	file := must(os.ReadFile(path))
	footer := file[len(file)-8-int(binary.LittleEndian.Uint32(file[len(file)-8:])):]
	stored := func(n uint64) []byte { return binary.LittleEndian.AppendUint64(nil, n) }
	if !bytes.Contains(footer, stored(changed)) {
		t.Fatal("the footer has no bounds")
	}
	copy(footer, bytes.ReplaceAll(footer, stored(changed), stored(usual)))
	if err := os.WriteFile(path, file, 0o600); err != nil {
		t.Fatal(err)
	}

	if got := rowTexts(t, s, "SELECT amount FROM "+must(s.diff(t.Context(), table, set))); !slices.Equal(got, []string{"{'amount': 7777777}", "{'amount': 7778033}"}) {
		t.Errorf("the rows that differ are %v", got)
	}
	rows := must(s.DB.Relation(t.Context(), table.Source(), set.plus, table.Head.Schema.Fields()))
	if got := rowTexts(t, s, "SELECT count_if(amount > 7777777) AS n FROM ("+rows+")"); got[0] != "{'n': 1}" {
		t.Errorf("a check counts %v", got)
	}
}

func TestWindowsAreSizedByAnyMemoryLimit(t *testing.T) {
	for limit, want := range map[string]int64{"200MiB": 200 << 20, "2GiB": 2 << 30, "-1": 1e15} {
		db := must(scan.Open(t.Context(), scan.Options{MemoryLimit: limit}))
		if got, err := db.Memory(t.Context()); got != want || err != nil {
			t.Errorf("%s is %d, %v", limit, got, err)
		}
		_ = db.Close()
	}
}

// BenchmarkDiff compares a table of 400,000 rows with its rebuild, in which 1% of them changed.
func BenchmarkDiff(b *testing.B) {
	for _, layout := range []string{"in order", "shuffled", "in copies"} {
		b.Run(layout, func(b *testing.B) {
			l := laketest.New(b)
			tbl := l.Create("a.t", numberedColumns)
			rows := numberedRows(0, 400_000)
			if layout == "in copies" {
				rows = slices.Repeat(rows[:4000], 100)
			}
			tbl.Main().Append(rows)
			for i := 0; i < len(rows); i += 100 {
				rows[i] = laketest.Row{"note": "changed", "id": i}
			}
			if layout == "shuffled" {
				rand.New(rand.NewPCG(1, 0)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
			}
			tbl.Branch("b").Cut().Overwrite(laketest.All, rows)
			s, table, set := changeOf(b, l, scan.Options{})
			for b.Loop() {
				must(s.diff(b.Context(), table, set))
			}
		})
	}
}
