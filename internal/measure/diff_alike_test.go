package measure

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/measure/alike"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

// reading is a row of readingColumns. Its floats are text, so that rows compare with ==, and "" is null.
type reading struct {
	// kind picks the cells of the columns that have no leeway.
	kind, stamp int
	x, y        string
}

const readingColumns = "id int, l list<double>, stamp int, x double, s struct<y float, stamp int, note string>"

var (
	readingKinds = []laketest.Row{{}, {"id": 0}, {"id": 1, "l": []any{}}, {"id": 1, "l": []any{nil}}, {"id": 1, "l": []any{"NaN"}}}
	// All are exact as floats. At an eighth, 16 is just near 14 and 18, and 14 isn't near 16.
	readingFloats = []string{"", "0", "NaN", "+Inf", "-Inf", "-16", "-18", "14", "15", "16", "16", "17", "18", "20"}
)

func floatOf(text string) (x float64) {
	_, _ = fmt.Sscan(text, &x)
	return x
}

func (r reading) row(minusZero bool) any {
	cell := func(text string) any {
		switch {
		case text == "":
			return nil
		case text == "0" && minusZero:
			return math.Copysign(0, -1)
		case text == "NaN" || math.IsInf(floatOf(text), 0):
			return text
		}
		return floatOf(text)
	}
	row := maps.Clone(readingKinds[r.kind])
	row["x"], row["s"] = cell(r.x), laketest.Row{"y": cell(r.y), "stamp": r.stamp, "note": "n"}
	if r.stamp > 0 {
		row["stamp"] = r.stamp
	}
	return row
}

// unpairedReadings is the plain reference: equal rows pair first, and then as many others as can.
func unpairedReadings(before, after []reading, same func(old, fresh reading) bool) (lost, gained int) {
	before, after = slices.Clone(before), slices.Clone(after)
	before = slices.DeleteFunc(before, func(old reading) bool {
		at := slices.Index(after, old)
		if at >= 0 {
			after = slices.Delete(after, at, at+1)
		}
		return at >= 0
	})
	partner := map[int]int{}
	var place func(old int, tried map[int]bool) bool
	place = func(old int, tried map[int]bool) bool {
		for i, fresh := range after {
			if tried[i] || !same(before[old], fresh) {
				continue
			}
			tried[i] = true
			if other, taken := partner[i]; !taken || place(other, tried) {
				partner[i] = old
				return true
			}
		}
		return false
	}
	for old := range before {
		place(old, map[int]bool{})
	}
	return len(before) - len(partner), len(after) - len(partner)
}

func randomReadings(r *rand.Rand) (before, after []reading) {
	anyFloat := func() string { return readingFloats[r.IntN(len(readingFloats))] }
	for range 150 {
		row := reading{kind: r.IntN(len(readingKinds)), stamp: r.IntN(3), x: anyFloat(), y: anyFloat()}
		before = append(before, slices.Repeat([]reading{row}, 1+r.IntN(3))...)
		for range r.IntN(4) {
			switch r.IntN(4) {
			case 0:
				row.x = anyFloat()
			case 1:
				row.y = anyFloat()
			case 2:
				row.stamp = r.IntN(5)
			}
			after = append(after, row)
		}
	}
	return before, after
}

func withRule(t *Table, columns map[string]config.Column) *Table {
	return &Table{TableChange: t.TableChange, Alike: must(alike.Of(t.Name, config.Table{Columns: columns}, t.Head.Schema, t.Head.Schema))}
}

func TestTheRowsGainedAndLostAreThoseWithNoPartner(t *testing.T) {
	t.Parallel()
	volatile, eighth := config.Column{Volatile: new(true)}, config.Column{Tolerance: new(config.Tolerance(0.125))}
	near := func(old, fresh string) bool {
		return old == fresh || old != "" && fresh != "" && !math.IsInf(floatOf(old), 0) && math.Abs(floatOf(fresh)-floatOf(old))*8 <= math.Abs(floatOf(old))
	}
	rules := []struct {
		columns map[string]config.Column
		same    func(a, b reading) bool
	}{
		{map[string]config.Column{"stamp": volatile, "s.stamp": volatile}, func(a, b reading) bool { return a.x == b.x && a.y == b.y }},
		{map[string]config.Column{"stamp": volatile, "s": volatile, "s.y": eighth}, func(a, b reading) bool { return a.x == b.x }},
		{map[string]config.Column{"x": eighth}, func(a, b reading) bool { return a.stamp == b.stamp && near(a.x, b.x) && a.y == b.y }},
		{map[string]config.Column{"stamp": volatile, "s.stamp": volatile, "x": eighth, "s.y": eighth}, func(a, b reading) bool { return near(a.x, b.x) && near(a.y, b.y) }},
	}
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			ctx, r, l := t.Context(), rand.New(rand.NewPCG(seed, 0)), laketest.New(t)
			before, after := randomReadings(r)
			rows := func(readings []reading) (rows []any) {
				for _, each := range readings {
					rows = append(rows, each.row(r.IntN(2) == 0))
				}
				return rows
			}
			tbl := l.Create("a.t", readingColumns, laketest.PartitionBy([][]string{nil, {"stamp"}}[seed%2]...))
			tbl.Main().Append(rows(before)...)
			tbl.Branch("b").Cut().Overwrite(laketest.All, rows(after)...)
			s, plain, _ := changeOf(t, l, scan.Options{})
			for i, rule := range rules {
				table := withRule(plain, rule.columns)
				of := func(v view) string {
					return "SELECT " + table.columnList() + " FROM (" + must(s.rows(ctx, relation{table, v}, &target{view: headView}, nil, nil)) + ")"
				}
				wantLost, wantGained := unpairedReadings(before, after, func(a, b reading) bool { return a.kind == b.kind && rule.same(a, b) })
				if lost, gained := len(rowTexts(t, s, of(lostView))), len(rowTexts(t, s, of(gainedView))); lost != wantLost || gained != wantGained {
					t.Errorf("rule %d: %d rows are lost and %d gained, want %d and %d", i, lost, gained, wantLost, wantGained)
				}
				if made := rowTexts(t, s, fmt.Sprintf("(%s EXCEPT ALL %s) UNION ALL (%s EXCEPT ALL %s)", of(lostView), of(removedView), of(gainedView), of(addedView))); len(made) > 0 {
					t.Errorf("rule %d: these rows are neither added nor removed: %v", i, made)
				}
				differs := "false"
				for _, c := range table.Head.Schema.Fields() {
					differs += " OR " + table.Alike.Differs(c, "r."+c.Name, "a."+c.Name)
				}
				wantAlike := 0
				for _, old := range before {
					for _, fresh := range after {
						if old.kind == fresh.kind && rule.same(old, fresh) {
							wantAlike++
						}
					}
				}
				side := func(v view) string {
					return must(s.rows(ctx, relation{table, v}, &target{view: headView}, table.Head.Schema.Fields(), nil))
				}
				got := rowTexts(t, s, fmt.Sprintf("SELECT count_if(NOT (%s)) AS n FROM (%s) AS r, (%s) AS a", differs, side(baseView), side(headView)))
				if want := fmt.Sprintf("{'n': %d}", wantAlike); got[0] != want {
					t.Errorf("rule %d: by Differs, the pairs that are alike number %s, want %s", i, got[0], want)
				}
			}
		})
	}
}

// BenchmarkRestamped compares a table with its rebuild, in which every row has a new stamp and a float
// that is off in its last digits. The case "exact" has no rule, and is what the others build on.
func BenchmarkRestamped(b *testing.B) {
	volatile := config.Column{Volatile: new(true)}
	for _, size := range []int{40_000, 400_000} {
		l := laketest.New(b)
		tbl := l.Create("a.t", numberedColumns+", stamp long, score double")
		load := func(stamp int) []laketest.Row {
			rows := numberedRows(0, size)
			for i, row := range rows {
				row["stamp"], row["score"] = stamp, float64(i)/7*(1+float64(stamp)*1e-14)
			}
			return rows
		}
		tbl.Main().Append(load(1))
		tbl.Branch("b").Cut().Overwrite(laketest.All, load(2))
		for name, columns := range map[string]map[string]config.Column{
			"exact":     nil,
			"volatile":  {"stamp": volatile, "score": volatile},
			"tolerance": {"stamp": volatile, "score": {Tolerance: new(config.Tolerance(1e-9))}},
		} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				s, table, _ := changeOf(b, l, scan.Options{})
				for b.Loop() {
					clear(s.diffs)
					must(s.rows(b.Context(), relation{withRule(table, columns), gainedView}, &target{view: headView}, nil, nil))
				}
			})
		}
	}
}
