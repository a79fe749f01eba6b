package partial

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// additive is what counts and sums share. Their state is a fraction, or NaN or an infinity.
type additive struct{}

func (additive) FromCells(cells []plan.Value) State {
	return total{finite: cells[0].Rat}.state()
}

func (additive) FromText(figure string) State { return State(figure) }

func (additive) Merge(states []State) State { return totalOf(states...).state() }

// Count counts the values that aren't null.
type Count struct{ additive }

func (Count) Name() string { return "count" }

func (Count) Columns(arg string) []string { return []string{"count(" + arg + ")"} }

func (Count) Value(state State) plan.Value {
	return plan.Value{Rat: totalOf(cmp.Or(state, "0")).finite}
}

// Sum adds integers or decimals.
type Sum struct {
	additive
	// Scale is the number of decimals of their type.
	Scale int
}

func (Sum) Name() string { return "sum" }

func (Sum) Columns(arg string) []string { return []string{"sum(" + arg + ")"} }

func (s Sum) Value(state State) plan.Value {
	if state == "" {
		return plan.Value{}
	}
	return plan.Value{Rat: totalOf(state).finite, Scale: s.Scale}
}

// FloatSum adds floats exactly. A value is cut into three 62-bit integers, its limbs, which
// DuckDB sums as HUGEINT. The few values that those can't hold (huge, tiny or not finite)
// come back one by one, in digits that read back as the same double.
type FloatSum struct {
	additive
	// Wide doubles the limbs, so that they hold the products of ordinary values. The states are the same.
	Wide bool
}

// How a value is cut, in numbers that DuckDB and Spark both read.
const (
	Limbs     = 3
	limbBits  = 62
	LimbScale = "4611686018427387904e0"
	// Below 2^-72, a double has bits past the third limb.
	LimbFloor = "2.117582368135751e-22"
)

func (FloatSum) Name() string { return "sum" }

// limbs returns how many limbs a value has before its point, and after it.
func (f FloatSum) limbs() (whole, fraction int) {
	if f.Wide {
		return 2, 2 * (Limbs - 1)
	}
	return 1, Limbs - 1
}

// Columns is the three steps below in one. A statement with many sums takes them one at a time,
// since DuckDB plans and computes each copy of an expression.
func (f FloatSum) Columns(arg string) []string { return f.Totals(f.Pieces(arg, f.Fitting(arg))) }

// Fitting returns the SQL of a value if the limbs can hold it, and of null otherwise.
func (f FloatSum) Fitting(arg string) string {
	const fractionBits = 52
	whole, fraction := f.limbs()
	least, most := math.Ldexp(1, fractionBits-fraction*limbBits), math.Nextafter(math.Ldexp(1, whole*limbBits), 0)
	return fmt.Sprintf("CASE WHEN abs(%s) BETWEEN %s AND %s THEN %[1]s WHEN %[1]s = 0e0 THEN %[1]s END", "CAST("+arg+" AS DOUBLE)", double(least), double(most))
}

// Pieces returns the SQL of each limb, and then of the value's text if it doesn't fit.
func (f FloatSum) Pieces(arg, fitting string) []string {
	shifted := func(limbs int) string {
		if limbs == 0 {
			return fitting
		}
		return "(" + fitting + " * " + double(math.Ldexp(1, limbs*limbBits)) + ")"
	}
	whole, fraction := f.limbs()
	pieces := []string{"CAST(trunc(" + shifted(1-whole) + ") AS BIGINT)"}
	for limbs := 1 - whole; limbs < fraction; limbs++ {
		pieces = append(pieces, fmt.Sprintf("CAST(trunc((%s - trunc(%[1]s)) * %s) AS BIGINT)", shifted(limbs), LimbScale))
	}
	return append(pieces, "CASE WHEN "+fitting+" IS NULL THEN CAST(CAST("+arg+" AS DOUBLE) AS VARCHAR) END")
}

// Totals returns the aggregates of the pieces.
func (FloatSum) Totals(pieces []string) []string {
	last := len(pieces) - 1
	return append(lists.Map(pieces[:last], func(limb string) string { return "sum(" + limb + ")" }), "string_agg("+pieces[last]+", ' ')")
}

func double(f float64) string { return strconv.FormatFloat(f, 'e', -1, 64) }

func (f FloatSum) FromCells(cells []plan.Value) State {
	var sum total
	whole, fraction := f.limbs()
	if !cells[0].Null() {
		n := new(big.Int)
		for _, limb := range cells[:whole+fraction] {
			n.Lsh(n, limbBits).Add(n, limb.Rat.Num())
		}
		sum.add(new(big.Rat).SetFrac(n, new(big.Int).Lsh(big.NewInt(1), uint(fraction)*limbBits)))
	}
	if unfit := cells[whole+fraction].Text; unfit != nil {
		for text := range strings.FieldsSeq(*unfit) {
			sum.addFloat(text)
		}
	}
	return sum.state()
}

func (FloatSum) Value(state State) plan.Value {
	sum := Total(state)
	if sum.Rat == nil {
		return sum
	}
	// The last digits of the exact sum are those of binary noise: 0.1 + 0.2 is 0.3.
	return plan.Value{Rat: sum.Rat, Scale: -1, Float: true}.Significant(plan.FloatDigits)
}

// Total returns the state of a count or a sum with all its digits. It is null if nothing was added.
func Total(state State) plan.Value {
	sum := totalOf(state)
	if sum.notFinite != 0 {
		return plan.FromFloat(sum.notFinite)
	}
	return plan.Value{Rat: sum.finite}
}

// total is a sum under way.
type total struct {
	// finite is nil until a finite value is added.
	finite *big.Rat
	// notFinite is 0, or the sum of the other values.
	notFinite float64
}

func totalOf(states ...State) (t total) {
	for _, state := range states {
		if r, ok := new(big.Rat).SetString(string(state)); ok {
			t.add(r)
		} else if state != "" {
			t.addFloat(string(state))
		}
	}
	return t
}

// add takes r over.
func (t *total) add(r *big.Rat) {
	if t.finite != nil {
		r.Add(r, t.finite)
	}
	t.finite = r
}

func (t *total) addFloat(text string) {
	f := plan.Value{Text: &text}.Float64()
	if r := new(big.Rat).SetFloat64(f); r != nil {
		t.add(r)
	} else {
		t.notFinite += f
	}
}

func (t total) state() State {
	switch {
	case t.notFinite != 0:
		return State(*plan.FromFloat(t.notFinite).Text)
	case t.finite == nil:
		return ""
	}
	return State(t.finite.RatString())
}
