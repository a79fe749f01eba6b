package measure

import (
	"slices"
	"testing"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/sql"
)

// A new row of the function table that says it merges is held to DuckDB's answer here.
func TestMergeableAggregatesGiveDuckDBsAnswer(t *testing.T) {
	s := sessionWithoutTables(t)
	const from = "(VALUES (3, 1.5e0, true), (4, -0.25e0, false), (NULL, NULL, NULL), (0, 8e0, true), (9, 2e0, true)) AS t(n, x, b)"
	for name, f := range sql.Functions {
		if _, isStatistic := statistics[name]; isStatistic && !f.Merges {
			t.Errorf("the table doesn't say that %s merges", name)
		} else if isStatistic || !f.Merges {
			continue
		}
		if value, _ := mergeableAggregates(sql.Call(name, sql.Column("n")), "INTEGER"); value == nil {
			t.Fatalf("%s has no merge rule", name)
		}
		var calls []string
		var want []plan.Value
		for _, args := range []string{"()", "(n)", "(x)", "(b)", "(COLUMNS('n'))", "(COLUMNS('b'))", "(n) FILTER (x > 0)", "(b) FILTER (x > 0)"} {
			if v, err := duckDBs(t, s, name+args, "FROM "+from); err == nil {
				calls, want = append(calls, name+args), append(want, v)
			}
		}
		var requests plan.Sheet
		result := requests.Measure(plan.Measure{Name: name, From: from, Values: calls, Rows: plan.Head})
		if err := s.Run(t.Context(), &requests); err != nil || len(calls) == 0 {
			t.Fatalf("%s: %q: %v", name, calls, err)
		}
		if got := result.Head[0].Values; !slices.EqualFunc(got, want, sameNumber) {
			t.Errorf("%q\n got %s\nwant %s", calls, lines([][]plan.Value{got}), lines([][]plan.Value{want}))
		}
	}
}
