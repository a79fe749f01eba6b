package measure

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
)

func sessionWithoutTables(t *testing.T) *Session {
	db := must(scan.Open(t.Context(), scan.Options{}))
	t.Cleanup(func() { db.Close() })
	return NewSession(Options{DB: db})
}

// duckDBs returns DuckDB's own answer for an expression over a query's one row.
func duckDBs(t *testing.T, s *Session, expr, row string) (v plan.Value, err error) {
	sql := fmt.Sprintf("SELECT CAST(v AS VARCHAR), typeof(v) FROM (SELECT %s AS v FROM (%s))", expr, row)
	err = s.DB.Text(t.Context(), scan.Statement{SQL: sql}, func(cells []*string) error {
		v = plan.ParseValue(cells[0], *cells[1])
		v.Type = *cells[1]
		return nil
	})
	return v, err
}

func derive(t *testing.T, s *Session, expr string, figures map[string]plan.Value) (plan.Value, error) {
	values, err := s.Derive(t.Context(), expr, []map[string]plan.Value{figures})
	if err != nil {
		return plan.Value{}, err
	}
	return values[0], nil
}

func shown(v plan.Value) string {
	if v.Null() {
		return "null"
	}
	return *v.Display()
}

// sameNumber wants every digit of an integer or a decimal, and those of a float that mean something.
func sameNumber(got, want plan.Value) bool {
	switch {
	case got.Rat == nil || want.Rat == nil:
		return shown(got) == shown(want)
	case want.Float:
		return math.Abs(got.Float64()-want.Float64()) <= 1e-14*math.Abs(want.Float64())
	}
	return got.Rat.Cmp(want.Rat) == 0
}

// grammar makes random expressions. Each ? of a form is another expression.
type grammar struct {
	// figures are SQL for the inputs a, b, c and so on.
	figures, constants, forms []string
}

func (g grammar) expression(random *rand.Rand, names []string, depth int) string {
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	switch {
	case depth > 0 && random.IntN(5) > 0:
		return "(" + regexp.MustCompile(`\?`).ReplaceAllStringFunc(pick(g.forms), func(string) string { return g.expression(random, names, depth-1) }) + ")"
	case random.IntN(4) == 0:
		return pick(g.constants)
	}
	return pick(names)
}

// The evaluator keeps digits that DuckDB drops: those past a double's, and past a
// decimal's 38th. So the grammars keep to numbers that both hold, and divide by 3 only last.
// Nor do they negate an unsigned integer, which wraps round in DuckDB.
func TestFormulasGiveDuckDBsAnswer(t *testing.T) {
	common := []string{
		"? + ?", "? - ?", "? * ?", "- ?", "abs(?)", "greatest(?, ?)", "least(?, ?, ?)", "coalesce(?, ?)", "ifnull(?, ?)", "nullif(?, ?)",
		"round(?)", "round(?, -1)", "sign(?)", "CASE WHEN ? < ? THEN ? ELSE ? END", "CASE WHEN ? = ? THEN ? END", "CASE WHEN ? THEN ? ELSE '7' END",
		"CASE WHEN ? >= ? OR ? IS NULL THEN ? ELSE ? END", "CASE WHEN ? IS DISTINCT FROM ? THEN 1 ELSE 0 END",
		"TRY_CAST(? AS TINYINT)", "TRY_CAST(? AS INTEGER)", "CAST(? AS BIGINT)",
	}
	for name, g := range map[string]grammar{
		"integers": {
			figures:   []string{"3::BIGINT", "-7::HUGEINT", "9007199254740993::HUGEINT", "2147483648::BIGINT", "0::BIGINT", "NULL::HUGEINT", "25::INTEGER"},
			constants: []string{"0", "2", "100", "36893488147419103233"},
			forms:     append([]string{"? // ?", "? // 2", "? % ?", "TRY_CAST(? AS BIGINT)", "CAST(? AS HUGEINT)", "CAST(TRY_CAST(? AS UBIGINT) AS HUGEINT)"}, common...),
		},
		"decimals": {
			figures:   []string{"2.50::DECIMAL(9,2)", "-0.125::DECIMAL(9,3)", "90071992547409.93::DECIMAL(20,2)", "3::DECIMAL(9,0)", "5::BIGINT", "NULL::DECIMAL(9,2)"},
			constants: []string{"0", "0.5", "1.005", "12345678901234567890.5"},
			forms:     append([]string{"round(?, 1)", "floor(? + 0.0)", "TRY_CAST(? AS DECIMAL(4,1))", "TRY_CAST(? AS DECIMAL(18,4))"}, common...),
		},
		"doubles": {
			figures:   []string{"2.5::DOUBLE", "-0.25::DOUBLE", "3::BIGINT", "1.50::DECIMAL(38,2)", "3::DECIMAL(9,0)", "NULL::DOUBLE", "'NaN'::DOUBLE", "'inf'::DOUBLE"},
			constants: []string{"0", "2", "0.5", "4e0"},
			forms:     append([]string{"? / 4", "? / 0", "? // 2", "? % 2", "ceil(?)", "CAST(? AS DOUBLE)", "TRY_CAST(? AS DECIMAL(6,4)) + 0e0"}, common...),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, random := sessionWithoutTables(t), rand.New(rand.NewPCG(1, uint64(len(g.forms))))
			var names, columns []string
			figures := map[string]plan.Value{}
			for i, sql := range g.figures {
				name := string(rune('a' + i))
				names, columns = append(names, name), append(columns, sql+" AS "+name)
				figures[name] = must(duckDBs(t, s, sql, "SELECT 1"))
			}
			const pairs = 300
			compared := 0
			// check reports whether both gave a figure.
			check := func(expr, row string, inputs map[string]plan.Value) (plan.Value, bool) {
				want, err := duckDBs(t, s, expr, row)
				if err != nil {
					return want, false
				}
				compared++
				got, err := derive(t, s, expr, inputs)
				if err != nil || !sameNumber(got, want) {
					t.Errorf("%s FROM (%s)\nis %s, %v; want %s", expr, row, shown(got), err, shown(want))
				}
				return got, err == nil
			}
			for range pairs {
				row, first := "SELECT "+strings.Join(columns, ", "), g.expression(random, names, 2)
				k, ok := check(first, row, figures)
				if !ok {
					continue
				}
				// One derived KPI is the input of another, with the type that DuckDB gave it.
				inputs := maps.Clone(figures)
				inputs["k"] = k
				second := g.expression(random, append([]string{"k", "k", "k", "k"}, names...), 2)
				if name == "doubles" {
					second += " / 3"
				}
				check(second, "SELECT *, "+first+" AS k FROM ("+row+")", inputs)
			}
			if compared < pairs*3/2 {
				t.Errorf("DuckDB answered only %d of %d expressions", compared, 2*pairs)
			}
		})
	}
}

func TestFormulasPastDuckDBsTypes(t *testing.T) {
	s, figures := sessionWithoutTables(t), map[string]plan.Value{}
	for name, sql := range map[string]string{"c": "4294967296::BIGINT", "d": "3000000000::DECIMAL(38,10)", "x": "1e308::DOUBLE"} {
		figures[name] = must(duckDBs(t, s, sql, "SELECT 1"))
	}
	figures["square"] = must(derive(t, s, "c * c + 1", figures))
	for expr, want := range map[string]string{
		"greatest(c * c + 1, 0)":          "18446744073709551617",
		"-CAST(c AS UBIGINT)":             "-4294967296",
		"square // 1":                     "18446744073709551617",
		"TRY_CAST(c * c AS BIGINT)":       "null",
		"TRY_CAST(x AS FLOAT)":            "null",
		"sqrt(d * d)":                     "3000000000",
		"round(d * d * d * d)":            "81000000000000000000000000000000000000",
		"coalesce(0.00000000001, d)":      "0.00000000001",
		"x * 10":                          "Infinity",
		"coalesce(c, CAST(c AS INT))":     "4294967296",
		"CAST(201 / 200 AS DECIMAL(3,2))": "1.01",
	} {
		if got, err := derive(t, s, expr, figures); err != nil || shown(got) != want {
			t.Errorf("%s is %s, %v; want %s", expr, shown(got), err, want)
		}
	}
	for _, expr := range []string{"CAST(c AS INTEGER)", "CAST(d AS DECIMAL(9,2))"} {
		if got, err := derive(t, s, expr, figures); err == nil || errors.Is(err, scan.ErrOverflow) || !strings.Contains(err.Error(), "Conversion") {
			t.Errorf("%s is %s, %v; want DuckDB's refusal", expr, shown(got), err)
		}
	}
}

// A row's figure is the same whichever rows it is worked out with, though some outgrow their type or DuckDB's digits.
func TestFormulasGiveEachRowItsOwnFigure(t *testing.T) {
	s := sessionWithoutTables(t)
	var rows []map[string]plan.Value
	for _, row := range [][2]string{{"2.5", "3"}, {"NULL", "0"}, {"-4", "NULL"}, {"3000000000", "7"}, {"0.0000000001", "36893488147419103233"}, {"9", "-2"}} {
		d, n := must(duckDBs(t, s, row[0]+"::DECIMAL(38,10)", "SELECT 1")), must(duckDBs(t, s, row[1]+"::HUGEINT", "SELECT 1"))
		n.Type = "BIGINT"
		rows = append(rows, map[string]plan.Value{"d": d, "n": n})
	}
	for _, expr := range []string{
		"greatest(d, n, 0)", "floor(d * d)", "n // 2", "coalesce(n // 0, d, sign(n))",
		"CASE WHEN n > 0 THEN ln(n) WHEN d IS NULL OR n = 0 THEN '1' ELSE ceil(d) END",
	} {
		for i, got := range must(s.Derive(t.Context(), expr, rows)) {
			if alone := must(derive(t, s, expr, rows[i])); shown(got) != shown(alone) {
				t.Errorf("%s is %s in row %d, and %s for that row alone", expr, shown(got), i, shown(alone))
			}
		}
	}
	if _, err := s.Derive(t.Context(), "ln(n)", rows); err == nil || !strings.Contains(err.Error(), "logarithm of zero") {
		t.Errorf("got %v, want the error of the first row that has one", err)
	}
}

func TestAFormulaTakesOneStatementForAllGroups(t *testing.T) {
	f := formula{session: sessionWithoutTables(t)}
	for n := range int64(1000) {
		f.rows = append(f.rows, figures{"n": {Rat: big.NewRat(n, 1), Type: "BIGINT"}})
	}
	// Each figure is the hash of the statement that gave it.
	expr := must(sql.ParseExpr(t.Context(), f.session.DB, "CASE WHEN n % 2 = 0 THEN hash(current_query()) ELSE greatest(hash(current_query(), 1), 0) END"))
	statements := map[string]bool{}
	for _, v := range must(f.eval(t.Context(), expr)) {
		statements[shown(v)] = true
	}
	if len(statements) != 2 {
		t.Errorf("%d statements gave the figures, want one for each branch", len(statements))
	}
}
