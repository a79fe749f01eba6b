package measure

import (
	"slices"
	"testing"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestRankedQuantilesAreDuckDBsOwn(t *testing.T) {
	testenv.Sweep(t)
	t.Parallel()
	// Groups of every size up to 40, and larger ones, with ties and nulls.
	const from = `(
		SELECT nullif(g, 2) AS g, CASE WHEN g > 0 THEN nullif((hash(g, i) % 1000)::INT - 500, 7) END AS x
		FROM range(50) AS a(g), range(1000) AS b(i) WHERE i < greatest(1, g, (g - 40) * 97))`
	var measures []plan.Measure
	for _, value := range []string{
		"median(x)", "median(x // 200)", "median(x) FILTER (WHERE x % 3 = 0)", "median(x * 0.01)", "median(CAST(x * 0.01 AS DECIMAL(30,2)))",
		"median(CASE WHEN x > 400 THEN 'nan'::DOUBLE ELSE x / 7 END)", "median(x::VARCHAR)", "median(x::HUGEINT)", "median(DATE '2024-01-01' + x)",
		"quantile_cont(x, 0.9)", "quantile_cont(x / 7, 0.99995)", "quantile_cont(x * 0.01, 0.95)", "quantile_cont(x, 0)", "quantile_cont(x, 1)", "quantile_cont(x, 7e-1)",
		"quantile_cont(TIMESTAMP '2024-01-01' + to_seconds(x), 0.3)", "quantile_cont((x / 7)::FLOAT, 0.3)", "percentile_cont(0.1) WITHIN GROUP (ORDER BY x)",
		"quantile(x, 0.5)", "quantile_disc(x, 0.07)", "quantile_disc(x, 7e-2)", "quantile_disc(x, 0.95)", "quantile_disc(x, 0)", "quantile_disc(x, 1.0)",
		// These are left to DuckDB.
		"median(DISTINCT x)", "quantile_cont(x, -0.1)", "percentile_disc(0.1) WITHIN GROUP (ORDER BY x DESC)",
	} {
		m := of(from, value, "g")
		m.Rows = plan.Head
		measures = append(measures, m)
	}
	s := newShop(t, sales)
	s.Create(sales, "id int").Branch("b").Append([]any{1})
	got := s.measure("b", Cache{}, measures...)
	for i, m := range measures {
		const digits = 12
		if got, want := groupLines(got.results[i].Head, digits), groupLines(got.plain(t, m, ""), digits); len(want) != 50 || !slices.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", m.Values, got, want)
		}
	}
}
