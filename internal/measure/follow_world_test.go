package measure

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

type blobsInMemory struct{ sync.Map }

func (b *blobsInMemory) Get(_ context.Context, key string) ([]byte, error) {
	if data, ok := b.Load(key); ok {
		return data.([]byte), nil
	}
	return nil, os.ErrNotExist
}

func (b *blobsInMemory) Put(_ context.Context, key string, data []byte) error {
	b.Store(key, data)
	return nil
}

func (b *blobsInMemory) Delete(_ context.Context, key string) error {
	b.Map.Delete(key)
	return nil
}

// shop is a lake with a local cache and a sealed baseline.
type shop struct {
	*laketest.Lake
	t             *testing.T
	tables        []string
	restricted    map[string]mask.Columns
	local, sealed *blobsInMemory
}

func newShop(t *testing.T, tables ...string) *shop {
	return &shop{Lake: laketest.New(t), t: t, tables: tables, local: &blobsInMemory{}, sealed: &blobsInMemory{}}
}

func (s *shop) warm() Cache { return Cache{Local: s.local} }

// freshRunner has only the baseline.
func (s *shop) freshRunner() Cache {
	return Cache{
		Sealed: s.sealed, Verify: func(_, _ []byte) error { return nil },
		Sign: func(context.Context, []byte) ([]byte, error) { return []byte("signed"), nil },
	}
}

// audited is a session that has run.
type audited struct {
	*Session
	results []*plan.Result
}

// measure runs measures on a branch. The caller closes the DB.
func (s *shop) measure(branch string, cache Cache, measures ...plan.Measure) audited {
	s.t.Helper()
	tables := map[string]*Table{}
	for _, change := range s.Resolve(branch, s.tables...).Tables {
		tables[change.Name] = &Table{TableChange: change, Restricted: s.restricted[change.Name]}
	}
	db := must(scan.Open(s.t.Context(), scan.Options{Folders: []string{s.Dir}}))
	s.t.Cleanup(func() { _ = db.Close() })
	m := audited{Session: NewSession(Options{
		DB: db, TimeZone: "UTC", Cache: cache, Table: func(_ context.Context, name string) (*Table, error) { return tables[name], nil },
	})}
	var sheet plan.Sheet
	for _, measure := range measures {
		measure.Name = fmt.Sprint(measure.Values, measure.By, " from ", measure.From)
		m.results = append(m.results, sheet.Measure(measure))
	}
	if err := m.Run(s.t.Context(), &sheet); err != nil {
		s.t.Fatal(err)
	}
	return m
}

func (m audited) filesRead() int {
	files, _ := m.DB.Stats()
	return files
}

func (m audited) reasons() string { return fmt.Sprint(m.FullScans()) }

// groupLines writes a side's groups, with numbers to some digits.
func groupLines(rows []plan.Row, digits int) []string {
	return slices.Sorted(slices.Values(lists.Map(rows, func(row plan.Row) string {
		cells := lists.Map(row.Key, func(label *string) string { return shown(plan.Value{Text: label}) })
		for _, v := range row.Values {
			if v.Rat != nil && math.Abs(v.Float64()) < 1e-9 {
				cells = append(cells, "0")
			} else if v.Rat != nil {
				cells = append(cells, v.Significant(digits).Rat.RatString())
			} else {
				cells = append(cells, shown(v))
			}
		}
		return strings.Join(cells, "|")
	})))
}

// plain has DuckDB compute a measure in one query, over a whole side. Only ties and rounding need its input in order.
func (m audited) plain(t *testing.T, measure plan.Measure, side string) []plan.Row {
	t.Helper()
	ctx := t.Context()
	measure.From = strings.ReplaceAll(measure.From, "shop.", side+"shop.")
	tree := must(measure.Parse(ctx, m.DB))
	for i := range measure.By {
		tree.List[i] = sql.Cast(tree.List[i], "VARCHAR")
	}
	tree = inOrder(tree.GroupedBy(must(measure.Parse(ctx, m.DB)).GroupBy...))
	for i := range tree.List {
		tree.List[i] = sql.As(tree.List[i], fmt.Sprint("column ", i))
	}
	table := must(m.Query(ctx, plan.Query{Name: "plain", Raw: true, SQL: must(m.DB.PrintQuery(ctx, tree))}))
	return lists.Map(table.Rows, func(cells []plan.Value) plan.Row {
		return plan.Row{Key: lists.Map(cells[:len(measure.By)], plan.Value.Display), Values: cells[len(measure.By):]}
	})
}

// agreesWithDuckDB allows for the digits that DuckDB's floats lose.
func (m audited) agreesWithDuckDB(t *testing.T, measures []plan.Measure) {
	t.Helper()
	const digits = 10
	for i, measure := range measures {
		for side, rows := range map[string][]plan.Row{"base.": m.results[i].Base, "": m.results[i].Head} {
			if got, want := groupLines(rows, digits), groupLines(m.plain(t, measure, side), digits); !slices.Equal(got, want) {
				t.Errorf("%s%v by %v from %s:\n got %q\nwant %q", side, measure.Values, measure.By, measure.From, got, want)
			}
		}
	}
}

func (m audited) agreesWith(t *testing.T, how string, other audited, measures []plan.Measure) {
	t.Helper()
	const digits = 60
	for i, measure := range measures {
		got := [][]string{groupLines(m.results[i].Base, digits), groupLines(m.results[i].Head, digits)}
		want := [][]string{groupLines(other.results[i].Base, digits), groupLines(other.results[i].Head, digits)}
		if !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%s, %v by %v from %s:\n got %q\nwant %q", how, measure.Values, measure.By, measure.From, got, want)
		}
	}
}

func of(from, value string, by ...string) plan.Measure {
	return plan.Measure{From: from, Values: []string{value}, By: by}
}

// narrowWindows makes quantiles pool and sample a few dozen values. The test can't be parallel.
func narrowWindows(t *testing.T) {
	usual := valueWindow
	t.Cleanup(func() { valueWindow = usual })
	valueWindow.rows, valueWindow.whole, valueWindow.near, valueWindow.sample = 4, 6, 1, 20
}
