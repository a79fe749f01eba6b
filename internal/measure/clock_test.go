package measure

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

// sessionOn opens a session on the branch b of some tables, with a DB of its own that counts its files.
func sessionOn(t *testing.T, l *laketest.Lake, opts Options, tables ...string) *Session {
	change := l.Resolve("b", tables...)
	opts.DB = must(scan.Open(t.Context(), scan.Options{TimeZone: opts.TimeZone, Folders: []string{l.Dir}}))
	t.Cleanup(func() { _ = opts.DB.Close() })
	found := map[string]*Table{}
	for _, name := range tables {
		found[name] = &Table{TableChange: change.Table(name)}
	}
	opts.Table = func(_ context.Context, name string) (*Table, error) { return found[name], nil }
	return NewSession(opts)
}

func measureAll(t *testing.T, s *Session, measures ...plan.Measure) (results []*plan.Result) {
	t.Helper()
	var sheet plan.Sheet
	for _, m := range measures {
		results = append(results, sheet.Measure(m))
	}
	if err := s.Run(t.Context(), &sheet); err != nil {
		t.Fatal(err)
	}
	return results
}

func linesOfRows(rows []plan.Row) (all []string) {
	for _, row := range rows {
		var cells []string
		for _, key := range row.Key {
			cells = append(cells, shown(plan.Value{Text: key}))
		}
		for _, v := range row.Values {
			cells = append(cells, shown(v))
		}
		all = append(all, strings.Join(cells, "|"))
	}
	slices.Sort(all)
	return all
}

// asOneQuery has DuckDB compute a measure as it is written, over all of a side's files.
func asOneQuery(t *testing.T, s *Session, m plan.Measure, view string) []string {
	var list []string
	for i, key := range m.By {
		list = append(list, fmt.Sprintf("CAST(%s AS VARCHAR) AS k%d", key, i))
	}
	for i, value := range m.Values {
		list = append(list, fmt.Sprintf("%s AS v%d", value, i))
	}
	query := "SELECT " + strings.Join(list, ", ") + " FROM " + strings.ReplaceAll(m.From, "shop.", view+"shop.") + " GROUP BY ALL"
	var rows []plan.Row
	for _, row := range must(s.Query(t.Context(), plan.Query{Name: m.Name, SQL: query})).Rows {
		rows = append(rows, plan.Row{Values: row})
	}
	return linesOfRows(rows)
}

var clockConditions = []string{
	"ts > now() - INTERVAL 3 DAY", "now() >= ts", "ts BETWEEN now() - INTERVAL 50 HOUR AND now()", "ts::DATE = current_date - 1",
	"wall >= now() - INTERVAL 26 HOUR", "wall < current_date", "wall::TIMESTAMPTZ <= now()", "ts::TIMESTAMP > localtimestamp - INTERVAL 1 DAY",
	"day >= current_date - 2", "day <> today()", "day < now()", "current_date - day < 4", "day NOT BETWEEN current_date - 4 AND current_date - 2",
	"now() - ts < INTERVAL 2 DAY", "date_diff('day', wall, now()) <= 2", "date_trunc('week', ts) = date_trunc('week', now())",
	"wall + INTERVAL 1 MONTH > now() + INTERVAL 28 DAY", "text >= strftime(now() - INTERVAL 2 DAY, '%Y-%m-%d')", "text::DATE > current_date - 2",
	"seconds > epoch(now()) - 200000", "hour(ts) < hour(now())", "ts > now() - n * INTERVAL 1 DAY", "n > 2", "ts IS NULL",
	"list_bool_or([ts > now() FOR ts IN [wall + INTERVAL 3 DAY]])", "(ts > now() - INTERVAL 2 DAY) IS NOT TRUE",
}

func clockCondition(random *rand.Rand) string {
	one := func() string { return clockConditions[random.IntN(len(clockConditions))] }
	return []string{one(), one(), one(), one() + " AND " + one(), one() + " OR " + one(), "NOT (" + one() + " AND " + one() + ")"}[random.IntN(6)]
}

func clockMeasure(random *rand.Rand) plan.Measure {
	condition := func() string { return clockCondition(random) }
	m := plan.Measure{From: []string{
		"shop.events", "shop.events", "shop.events WHERE " + condition(), "shop.kinds RIGHT JOIN shop.events AS e USING (kind) WHERE " + condition(),
		"(SELECT * FROM shop.events WHERE " + condition() + ")",
	}[random.IntN(5)]}
	m.By = [][]string{nil, nil, {"kind"}, {"day"}, {condition()}}[random.IntN(5)]
	for range 1 + random.IntN(2) {
		m.Values = append(m.Values, []string{
			"sum(n) FILTER (WHERE " + condition() + ")", "count(*) FILTER (WHERE " + condition() + ")", "count(*)", "max(ts) < now()",
			"sum(CASE WHEN " + condition() + " THEN n ELSE 1 END)", "count(DISTINCT CASE WHEN " + condition() + " THEN n END)",
			"median(n) FILTER (WHERE " + condition() + ")", "sum(current_date - day) FILTER (WHERE " + condition() + ")",
			"count(DISTINCT n) - count(DISTINCT n) FILTER (WHERE " + condition() + ")", "count(DISTINCT n)",
		}[random.IntN(10)])
	}
	m.Name = fmt.Sprint(m.Values, " FROM ", m.From, " BY ", m.By)
	return m
}

func eventsNear(random *rand.Rand, at time.Time) (rows []any) {
	hours, nulls := []int{1, 12, 100}[random.IntN(3)], []int{0, 0, 0, 2, 6}[random.IntN(5)]
	for range 1 + random.IntN(4) {
		ts := at.Add(time.Duration(random.IntN(2*hours)) * 30 * time.Minute)
		row := []any{ts.Format(time.RFC3339), ts.Format("2006-01-02T15:04:05"), ts.Format(time.DateOnly), ts.Format(time.RFC3339Nano), ts.Unix()}
		if random.IntN(6) < nulls {
			clear(row)
		}
		rows = append(rows, append(row, fmt.Sprint("k", at.Day()%5), random.IntN(6)))
	}
	return rows
}

func TestMeasuresWithTheClockGiveDuckDBsAnswer(t *testing.T) {
	for seed, zone := range []string{"UTC", "America/New_York", "Pacific/Kiritimati"} {
		t.Run(zone, func(t *testing.T) {
			t.Parallel()
			random, l := rand.New(rand.NewPCG(uint64(seed), 14)), laketest.New(t)
			// Some of the text's bounds are cut short, and in one lake a column has none.
			events := l.Create("shop.events", "ts timestamptz, wall timestamp, day date, text string, seconds long, kind string, n int",
				laketest.Property("write.metadata.metrics.column.wall", []string{"full", "full", "none"}[seed]))
			l.Create("shop.kinds", "kind string, label string").Main().Append([]any{"k1", "one"}, []any{"k2", "two"})
			// The clocks go back on 3 November.
			at := time.Date(2024, 10, 26, 0, 0, 0, 0, time.UTC)
			load := func(ref laketest.Ref) {
				at = at.Add(30 * time.Hour)
				ref.CommitFiles(slices.Concat(ref.WriteFiles(eventsNear(random, at)...), ref.WriteFiles(eventsNear(random, at.Add(-20*time.Hour))...)), nil)
			}
			for range 6 {
				load(events.Main())
			}
			var measures []plan.Measure
			for range 10 {
				measures = append(measures, clockMeasure(random))
			}
			cache := Cache{Local: Folder(t.TempDir())}
			for round := range 3 {
				branch := events.Branch("b").Set(events.Main().Head())
				if load(branch); round%2 == 1 {
					branch.DeletePositions(laketest.Where("n", round))
				}
				now := at.Add(time.Duration(random.IntN(144)-96) * 30 * time.Minute)
				s := sessionOn(t, l, Options{Now: now, TimeZone: zone, Cache: cache}, "shop.events", "shop.kinds")
				for i, r := range measureAll(t, s, measures...) {
					for view, rows := range map[string][]plan.Row{"base.": r.Base, "": r.Head} {
						if got, want := linesOfRows(rows), asOneQuery(t, s, measures[i], view); !slices.Equal(got, want) {
							t.Errorf("at %s, on %q, %s:\n got %q\nwant %q", now, view, measures[i].Name, got, want)
						}
					}
				}
				events.Main().Set(branch.Head())
			}
		})
	}
}

func TestTheClockCostsTheFilesThatItCrosses(t *testing.T) {
	const days = 16
	l, start := laketest.New(t), time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	events := l.Create("shop.events", "ts timestamptz, day date, kind string, n int")
	load := func(ref laketest.Ref, day int) int64 {
		at := start.AddDate(0, 0, day)
		row := func(hour time.Duration) any {
			return []any{at.Add(hour * time.Hour).Format(time.RFC3339), at.Format(time.DateOnly), fmt.Sprint("k", day%3), day}
		}
		return ref.Append(row(1), row(23))
	}
	for day := range days {
		load(events.Main(), day)
	}
	const week = "ts > now() - INTERVAL 7 DAY"
	// At noon, a week holds 8 files with the branch's. Each day one is new, one is cut, and one was cut the day before.
	cases := []struct {
		from, value, by string
		cold, warm      int
		fullScan        string
	}{
		{"shop.events", "sum(n) FILTER (WHERE " + week + ")", "", 8, 2, ""},
		{"shop.events", "sum(n) FILTER (WHERE " + week + ")", "kind", days + 1, 3, ""},
		{"shop.events", "count(*) FILTER (WHERE " + week + ") / count(*)", "", days + 1, 3, ""},
		{"shop.events", "sum(n) FILTER (WHERE ts <= now())", "", days + 1, 2, ""},
		{"shop.events", "max(ts) > now() - INTERVAL 1 DAY", "", days + 1, 1, ""},
		{"shop.events WHERE day >= current_date - 7", "sum(n)", "kind", 8, 1, ""},
		{"shop.events WHERE ts::DATE = current_date", "sum(n)", "", 1, 1, ""},
		{"shop.events WHERE now() - ts < INTERVAL 7 DAY", "avg(epoch(now() - ts))", "", 8, 8, ""},
		{"shop.events", "count(DISTINCT n) FILTER (WHERE " + week + ")", "", 8, 8, ""},
		{"shop.events", "count(DISTINCT CASE WHEN " + week + " THEN n END)", "kind", days + 1, 8, ""},
		{"(SELECT sum(n) AS n FROM shop.events WHERE " + week + " GROUP BY kind)", "max(n)", "", 8, 8, ""},
		{"shop.events", "sum(current_date - day)", "", days + 1, days + 2, "uses now() in a way"},
	}
	caches := make([]Cache, len(cases))
	audit := func(i, day int) *Session {
		c := cases[i]
		s := sessionOn(t, l, Options{Now: start.AddDate(0, 0, day).Add(12 * time.Hour), Cache: caches[i]}, "shop.events")
		m := plan.Measure{Name: "the KPI", From: c.from, Values: []string{c.value}, By: strings.Fields(c.by)}
		measureAll(t, s, m)
		want := map[int]int{days: c.cold, days + 1: c.warm}[day]
		if got, _ := s.DB.Stats(); got != want {
			t.Errorf("%v read %d files on day %d, want %d", m, got, day, want)
		}
		if got := fmt.Sprint(s.FullScans()); !strings.Contains(got, c.fullScan) || c.fullScan == "" && len(s.FullScans()) > 0 {
			t.Errorf("%v has the full scans %s, want %q", m, got, c.fullScan)
		}
		return s
	}
	published := load(events.Branch("b"), days)
	var first *Session
	for i := range cases {
		caches[i] = Cache{Local: Folder(t.TempDir())}
		first = audit(i, days)
	}
	events.Main().Set(published)
	load(events.Branch("b"), days+1)
	audit(len(cases)-1, days+1)

	// No other needs even the manifests of the days that are long out of the window.
	table := must(first.Table(t.Context(), "shop.events"))
	removed := 0
	for _, manifest := range must(table.Base.Snapshot.Manifests(table.IO)) {
		if manifest.SequenceNum() < days-10 {
			removed++
			must(0, os.Remove(strings.TrimPrefix(manifest.FilePath(), "file://")))
		}
	}
	if removed == 0 {
		t.Fatal("no manifest was old")
	}
	for i := range len(cases) - 1 {
		audit(i, days+1)
	}
}

func TestAnAggregateWithoutTheClockIsKeptBesideOneWithIt(t *testing.T) {
	l, cache := laketest.New(t), Cache{Local: Folder(t.TempDir())}
	events := l.Create("shop.events", "day date, n int")
	events.Main().Append([]any{"2020-01-01", 1})
	events.Branch("b").Append([]any{"2024-01-01", 2})
	share := plan.Measure{Name: "the share", Table: "shop.events", Values: []string{"count(DISTINCT n) FILTER (WHERE day > current_date - 7) / count(DISTINCT n)"}}
	for day, wantFiles := range []int{2, 1} {
		s := sessionOn(t, l, Options{Now: time.Date(2024, 1, 2+day, 0, 0, 0, 0, time.UTC), Cache: cache}, "shop.events")
		got := shown(measureAll(t, s, share)[0].Head[0].Values[0])
		if files, _ := s.DB.Stats(); got != "0.5" || files != wantFiles {
			t.Errorf("audit %d gives %s from %d files, want 0.5 from %d", day+1, got, files, wantFiles)
		}
	}
}

// In each case the condition fails at both of the file's bounds, and holds between them.
func TestBoundsDoNotSettleAConditionThatFlipsBack(t *testing.T) {
	for _, c := range []struct {
		zone, now, condition string
		cells                []string
	}{
		{"America/New_York", "2024-11-03T05:30:00Z", "ts::TIMESTAMP < localtimestamp", []string{"2024-11-03T05:50:00Z", "2024-11-03T06:10:00Z", "2024-11-03T06:55:00Z"}},
		{"UTC", "2023-02-28T12:00:00Z", "ts + INTERVAL 1 MONTH < now()", []string{"2023-01-28T23:00:00Z", "2023-01-30T01:00:00Z", "2023-01-31T23:00:00Z"}},
		{"UTC", "2024-01-01T12:00:00Z", "hour(ts) < hour(now())", []string{"2024-01-01T20:00:00Z", "2024-01-02T01:00:00Z", "2024-01-02T20:00:00Z"}},
		{"UTC", "2024-01-02T12:00:00Z", "ts = now()", []string{"2024-01-01T12:00:00Z", "2024-01-02T12:00:00Z", "2024-01-03T12:00:00Z"}},
	} {
		l := laketest.New(t)
		l.Create("shop.events", "ts timestamptz").Branch("b").Append([]any{c.cells[0]}, []any{c.cells[1]}, []any{c.cells[2]})
		s := sessionOn(t, l, Options{Now: must(time.Parse(time.RFC3339, c.now)), TimeZone: c.zone}, "shop.events")
		r := measureAll(t, s, plan.Measure{Name: c.condition, From: "shop.events WHERE " + c.condition, Values: []string{"count(*)"}})[0]
		if got := r.Head[0].Values[0].Int(); got != 1 {
			t.Errorf("%s holds on %d rows, want 1", c.condition, got)
		}
	}
}
