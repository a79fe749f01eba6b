package measure

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
)

// pairsOf writes "1 2, 3 NULL" as a FROM clause with the columns y and x, of two types.
func pairsOf(rows, yType, xType string) string {
	var values []string
	for row := range strings.SplitSeq(rows, ", ") {
		y, x, _ := strings.Cut(row, " ")
		values = append(values, strings.ReplaceAll(fmt.Sprintf("('%s'::%s, '%s'::%s)", y, yType, x, xType), "'NULL'", "NULL"))
	}
	return "(VALUES " + strings.Join(values, ", ") + ") AS t(y, x)"
}

func measured(t *testing.T, s *Session, from string, calls ...string) ([]plan.Value, error) {
	var requests plan.Sheet
	result := requests.Measure(plan.Measure{Name: "KPI", From: from, Values: calls, Rows: plan.Head})
	if err := s.Run(t.Context(), &requests); err != nil {
		return nil, err
	}
	return result.Head[0].Values, nil
}

func TestStatisticsGiveDuckDBsAnswer(t *testing.T) {
	const ordinary = "1 2, 4 9, -5 3, NULL 7, 8 NULL, 6 -1"
	for _, c := range []struct{ rows, y, x, filter string }{
		{ordinary, "TINYINT", "INTEGER", ""},
		{ordinary, "BIGINT", "DECIMAL(15,2)", "FILTER (x < 9)"},
		{ordinary, "HUGEINT", "DECIMAL(38,20)", "FILTER (y <> 4)"},
		{"0.1 2.25, 0.7 -3.5, 19.99 4, NULL 1", "FLOAT", "DECIMAL(9,2)", ""},
		{"0.1 1e-30, 3e20 -3.5e-31, 1e40 4e-30", "DOUBLE", "DOUBLE", ""},
		{"9223372036854775807 0.01, -9223372036854775808 9999999999999999.99, 9223372036854775807 -7654321098765432.10, 5 3", "BIGINT", "DECIMAL(18,2)", ""},
		{"999999999 9999999.99, 1000000000 10000000, -1000000000 -9999999999999.99, -999999999 0.01", "INTEGER", "DECIMAL(15,2)", ""},
		{"NULL 1", "INTEGER", "INTEGER", ""},
		{"1 2", "INTEGER", "INTEGER", ""},
		{"1 0.1, 4 0.1, 9 0.1", "DOUBLE", "DOUBLE", ""},
		{"1 2, 1 3", "INTEGER", "INTEGER", ""},
		{"1 nan, 2 3", "DOUBLE", "DOUBLE", ""},
		{"nan 1, 2 3", "DOUBLE", "DOUBLE", ""},
		{"nan 1, 2 3, 4 4", "DOUBLE", "DOUBLE", "FILTER (x > 1)"},
		{"nan nan", "DOUBLE", "DOUBLE", ""},
		{"inf 1, 2 3", "DOUBLE", "DOUBLE", ""},
		{"1 nan, 1 1", "DOUBLE", "DOUBLE", ""},
		{"1e200 1e200, -1e200 3", "DOUBLE", "DOUBLE", ""},
		{"1e-200 1e-200, 3e-200 4e-200", "DOUBLE", "DOUBLE", ""},
	} {
		t.Run(c.rows+" as "+c.y, func(t *testing.T) {
			t.Parallel()
			s, from := sessionWithoutTables(t), pairsOf(c.rows, c.y, c.x)
			var calls []string
			var want []plan.Value
			for name, statistic := range statistics {
				call := name + []string{"(y) ", "(y, x) "}[statistic.args-1] + c.filter
				if v, err := duckDBs(t, s, call, "FROM "+from); err == nil {
					calls, want = append(calls, call), append(want, v)
				} else if _, err := measured(t, s, from, call); !errors.Is(err, scan.ErrOverflow) || !strings.Contains(err.Error(), "KPI: a number is out of range: "+name) {
					t.Errorf("%s gives the error %v, and DuckDB finds it out of range", call, err)
				}
			}
			for i, got := range must(measured(t, s, from, calls...)) {
				near := got.Rat != nil && math.Abs(got.Float64()-want[i].Float64()) <= 1e-11*math.Abs(got.Float64())
				if !near && shown(got) != shown(want[i]) || got.Type != want[i].Type {
					t.Errorf("%s is the %s %s, want the %s %s", calls[i], got.Type, shown(got), want[i].Type, shown(want[i]))
				}
			}
			if scans := fmt.Sprint(s.FullScans()); strings.Contains(scans, "merged") {
				t.Errorf("some were left to DuckDB: %s", scans)
			}
		})
	}
}

// Three values that are one step apart have the square of the step as their variance. Sums of rounded squares would lose it.
func TestVariancesKeepTheirDigitsFarFromZero(t *testing.T) {
	s := sessionWithoutTables(t)
	for _, c := range []struct{ rows, sqlType, call, want string }{
		{"9223372036854775805 0, 9223372036854775806 0, 9223372036854775807 0", "BIGINT", "var_samp(y)", "1"},
		{"-9999999999999.97 0, -9999999999999.98 0, -9999999999999.99 0", "DECIMAL(15,2)", "var_samp(y)", "0.0001"},
		{"1000000000000000.125 0, 1000000000000000.25 0, 1000000000000000.375 0", "DOUBLE", "stddev(y)", "0.125"},
		{"0.1 0, 0.1 0, 0.1 0", "DOUBLE", "stddev(y)", "0"},
		{"2000000001 2000000000, 2000000002 2000000000, 2000000003 2000000000", "INTEGER", "stddev(y * x * 1000)", "2000000000000"},
		{"1 0, 2 0, 3 0, 3 0", "INTEGER", "var_samp(DISTINCT y)", "1"},
	} {
		if got, err := measured(t, s, pairsOf(c.rows, c.sqlType, c.sqlType), c.call); err != nil || shown(got[0]) != c.want {
			t.Errorf("%s of %s is %s, %v; want %s", c.call, c.rows, lines([][]plan.Value{got}), err, c.want)
		}
	}
}
