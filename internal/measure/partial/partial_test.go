package partial

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wapgate/wapgate/internal/measure/plan"
)

const rounds = 150

// model describes a kind in terms of plain values of type T, with none of the package's code.
type model[T any] struct {
	kind Kind
	draw func(*rand.Rand) T
	// cells are what DuckDB gives for the kind's columns over some values.
	cells func([]T) []plan.Value
	// figure is the right answer over some values, as shown prints it.
	figure func([]T) string
}

func TestKindsMergeExactlyInAnySplitAndOrder(t *testing.T) {
	const timestamp = "TIMESTAMP"
	for name, check := range map[string]func(*testing.T){
		"count":         counts.check,
		"sum":           decimalSums.check,
		"float sum":     floatSums.check,
		"wide sum":      wideSums.check,
		"min of floats": extremes(Extreme{Type: "DOUBLE"}, anyFloat, nanLast, floatCell).check,
		"max of floats": extremes(Extreme{Type: "DOUBLE", Greatest: true}, anyFloat, nanLast, floatCell).check,
		"min decimal":   extremes(Extreme{Type: "DECIMAL(38,2)"}, anyCents, (*big.Int).Cmp, decimalCell).check,
		"max decimal":   extremes(Extreme{Type: "DECIMAL(38,2)", Greatest: true}, anyCents, (*big.Int).Cmp, decimalCell).check,
		"min of text":   extremes(Extreme{Type: "VARCHAR"}, anyText, strings.Compare, textCell).check,
		"max of text":   extremes(Extreme{Type: "VARCHAR", Greatest: true}, anyText, strings.Compare, textCell).check,
		"min of times":  extremes(Extreme{Type: timestamp}, anyTime, cmp.Compare, timeCells).check,
		"max of times":  extremes(Extreme{Type: timestamp, Greatest: true}, anyTime, cmp.Compare, timeCells).check,
	} {
		t.Run(name, check)
	}
}

func (m model[T]) values(r *rand.Rand) []T {
	values := make([]T, r.IntN(1+r.IntN(12)))
	for i := range values {
		values[i] = m.draw(r)
	}
	return values
}

func (m model[T]) state(values []T) State { return m.kind.FromCells(m.cells(values)) }

func (m model[T]) merge(states ...State) State { return m.kind.Merge(states) }

func (m model[T]) check(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	if got, want := shown(m.kind.Value(m.merge())), m.figure(nil); got != want {
		t.Errorf("over no rows it is %s, want %s", got, want)
	}
	for range rounds {
		x, y, z := m.values(r), m.values(r), m.values(r)
		a, b, c := m.state(x), m.state(y), m.state(z)
		all := slices.Concat(x, y, z)
		r.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		var pieces []State
		for piece := range slices.Chunk(all, 1+r.IntN(4)) {
			pieces = append(pieces, m.state(piece))
		}
		for law, sides := range map[string][2]State{
			"identity":      {m.merge(a, ""), a},
			"commutativity": {m.merge(a, b), m.merge(b, a)},
			"associativity": {m.merge(m.merge(a, b), c), m.merge(a, m.merge(b, c))},
			"one split":     {m.merge(a, b, c), m.state(all)},
			"another split": {m.merge(append(pieces, m.state(nil))...), m.state(all)},
		} {
			if sides[0] != sides[1] {
				t.Fatalf("%s fails on %v, %v and %v: %q", law, x, y, z, sides)
			}
		}
		if got, want := shown(m.kind.Value(m.merge(pieces...))), m.figure(all); got != want {
			t.Fatalf("over %v it is %s, want %s", all, got, want)
		}
	}
}

// Sums have inverses, so rows can be taken back out with no trace. A float accumulator fails this.
func TestNegatedRowsSubtract(t *testing.T) {
	finite := floatSums
	finite.draw = finiteFloat
	subtracts(t, finite, func(f float64) float64 { return -f })
	subtracts(t, decimalSums, func(n *big.Int) *big.Int { return new(big.Int).Neg(n) })
}

func subtracts[T any](t *testing.T, m model[T], negate func(T) T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range rounds {
		kept, removed := append(m.values(r), m.draw(r)), m.values(r)
		var negated []T
		for _, v := range removed {
			negated = append(negated, negate(v))
		}
		if got, want := m.merge(m.state(slices.Concat(kept, removed)), m.state(negated)), m.state(kept); got != want {
			t.Fatalf("%v, with and then without %v, is %s, want %s", kept, removed, got, want)
		}
	}
}

func TestGroupsMergeAsTheirRowsWould(t *testing.T) {
	type row struct {
		label *string
		cents *big.Int
	}
	kinds, r := Kinds{counts.kind, decimalSums.kind}, rand.New(rand.NewPCG(5, 6))
	resultOf := func(rows []row, keyOf func(*string) string) Result {
		groups, result := map[string][]*big.Int{}, Result{}
		for _, row := range rows {
			groups[keyOf(row.label)] = append(groups[keyOf(row.label)], row.cents)
		}
		for key, cents := range groups {
			result[key] = []State{counts.state(cents), decimalSums.state(cents)}
		}
		return result
	}
	byLabel := func(label *string) string { return Key(0, []*string{label}) }
	byNullness := func(label *string) string { return fmt.Sprint(label == nil) }
	for range rounds {
		rows := make([]row, 1+r.IntN(30))
		for i := range rows {
			rows[i].cents = anyCents(r)
			if label := anyText(r); r.IntN(5) > 0 {
				rows[i].label = &label
			}
		}
		cut := r.IntN(len(rows))
		whole := resultOf(rows, byLabel)
		merged := kinds.Merge(resultOf(rows[cut:], byLabel), nil, resultOf(rows[:cut], byLabel))
		if !reflect.DeepEqual(merged, whole) {
			t.Fatalf("merged to %q, want %q", merged, whole)
		}
		if got, want := kinds.Overall(whole), resultOf(rows, func(*string) string { return "" })[""]; !slices.Equal(got, want) {
			t.Fatalf("overall it is %q, want %q", got, want)
		}
		coarser := kinds.Regroup(whole, 0, func(labels []*string) string { return byNullness(labels[0]) })
		if want := resultOf(rows, byNullness); !maps.EqualFunc(coarser, want, slices.Equal) {
			t.Fatalf("regrouped to %q, want %q", coarser, want)
		}
	}
}

func TestKeysReadBack(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for grouping := range rounds {
		var labels []*string
		for range r.IntN(4) {
			label := anyText(r)
			labels = append(labels, []*string{&label, &label, nil}[r.IntN(3)])
		}
		if number, got := ParseKey(Key(grouping, labels)); number != grouping || !reflect.DeepEqual(got, labels) {
			t.Fatalf("%q doesn't read back", Key(grouping, labels))
		}
	}
}

func TestOpaqueFloatsLoseTheDigitsThatThreadsMove(t *testing.T) {
	kind := Opaque{Type: "DOUBLE"}
	state := kind.Merge([]State{"", kind.FromCells(floatCell(0.30000000000000004))})
	if got := shown(kind.Value(state)); got != "3/10" {
		t.Errorf("got %s", got)
	}
}

func shown(v plan.Value) string {
	switch {
	case v.Rat != nil:
		return v.Rat.RatString()
	case v.Text != nil:
		return strconv.Quote(*v.Text)
	}
	return "null"
}

var counts = model[*big.Int]{
	kind:   Count{},
	draw:   anyCents,
	cells:  func(values []*big.Int) []plan.Value { return []plan.Value{{Rat: big.NewRat(int64(len(values)), 1)}} },
	figure: func(values []*big.Int) string { return strconv.Itoa(len(values)) },
}

var decimalSums = model[*big.Int]{
	kind:   Sum{Scale: 2},
	draw:   anyCents,
	cells:  sumOfCents,
	figure: func(values []*big.Int) string { return shown(sumOfCents(values)[0]) },
}

func sumOfCents(values []*big.Int) []plan.Value {
	if len(values) == 0 {
		return []plan.Value{{}}
	}
	sum := new(big.Int)
	for _, v := range values {
		sum.Add(sum, v)
	}
	return decimalCell(sum)
}

var floatSums = model[float64]{kind: FloatSum{}, draw: anyFloat, cells: limbCells(3, 0x1p-72, 0x1p62), figure: exactFloatSum}

var wideSums = model[float64]{kind: FloatSum{Wide: true}, draw: anyFloat, cells: limbCells(6, 0x1p-196, 0x1p124), figure: exactFloatSum}

// limbCells does in Go what FloatSum's SQL does.
func limbCells(limbs int, least, limit float64) func([]float64) []plan.Value {
	return func(values []float64) []plan.Value {
		cells := make([]plan.Value, limbs+1)
		var unfit []string
		for _, f := range values {
			if size := math.Abs(f); !(size < limit) || size < least && f != 0 {
				unfit = append(unfit, strconv.FormatFloat(f, 'g', -1, 64))
				continue
			}
			f *= 0x1p62 / limit
			for i := range limbs {
				whole, fraction := math.Modf(f)
				cells[i].Rat = new(big.Rat).Add(cmp.Or(cells[i].Rat, new(big.Rat)), big.NewRat(int64(whole), 1))
				f = fraction * 0x1p62
			}
		}
		if unfit != nil {
			cells[limbs] = textCell(strings.Join(unfit, " "))[0]
		}
		return cells
	}
}

// exactFloatSum adds in a binary float so wide that no sum of doubles rounds.
func exactFloatSum(values []float64) string {
	sum, notFinite := new(big.Float).SetPrec(2200), 0.0
	for _, f := range values {
		if math.IsNaN(f) || math.IsInf(f, 0) {
			notFinite += f
		} else {
			sum.Add(sum, big.NewFloat(f))
		}
	}
	switch {
	case len(values) == 0:
		return "null"
	case notFinite != 0:
		return shown(plan.FromFloat(notFinite))
	}
	rounded, _ := new(big.Rat).SetString(sum.Text('e', 14))
	return rounded.RatString()
}

func extremes[T any](kind Extreme, draw func(*rand.Rand) T, compare func(a, b T) int, cellsOf func(T) []plan.Value) model[T] {
	cells := func(values []T) []plan.Value {
		switch {
		case len(values) == 0:
			return make([]plan.Value, len(kind.Columns("x")))
		case kind.Greatest:
			return cellsOf(slices.MaxFunc(values, compare))
		}
		return cellsOf(slices.MinFunc(values, compare))
	}
	return model[T]{kind, draw, cells, func(values []T) string { return shown(cells(values)[0]) }}
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func anyCents(r *rand.Rand) *big.Int {
	return new(big.Int).Mul(big.NewInt(r.Int64()>>r.IntN(64)), big.NewInt(oneOf[int64](r, 1, -1, 1e17+1, -1e17-3)))
}

func decimalCell(cents *big.Int) []plan.Value {
	return []plan.Value{{Rat: new(big.Rat).SetFrac(cents, big.NewInt(100)), Scale: 2}}
}

func finiteFloat(r *rand.Rand) float64 {
	size := oneOf(r, r.Float64(), float64(r.IntN(1000))/100, math.Ldexp(r.Float64(), r.IntN(160)-90), math.Ldexp(r.Float64(), r.IntN(2090)-1070),
		oneOf(r, 0, 0x1p62, 0x1p-72, math.MaxFloat64, math.SmallestNonzeroFloat64))
	return size * oneOf(r, 1.0, -1.0)
}

func anyFloat(r *rand.Rand) float64 {
	if r.IntN(20) == 0 {
		return oneOf(r, math.NaN(), math.Inf(1), math.Inf(-1))
	}
	return finiteFloat(r)
}

// nanLast is DuckDB's order of floats.
func nanLast(a, b float64) int {
	if math.IsNaN(a) || math.IsNaN(b) {
		return cmp.Compare(b, a)
	}
	return cmp.Compare(a, b)
}

func floatCell(f float64) []plan.Value { return []plan.Value{plan.FromFloat(f)} }

func anyText(r *rand.Rand) (text string) {
	for range r.IntN(3) {
		text += oneOf(r, "a", "Z", "|", " ", `"`, "null", "é", "9", "10", "\n")
	}
	return text
}

func textCell(text string) []plan.Value { return []plan.Value{{Text: &text}} }

// anyTime gives microseconds, from years before Christ to years of six digits. The two ends are the infinities.
func anyTime(r *rand.Rand) int64 {
	return oneOf(r, r.Int64()>>r.IntN(30), r.Int64N(1e15), r.Int64N(1e15), math.MaxInt64) * oneOf[int64](r, 1, -1)
}

func timeCells(micros int64) []plan.Value {
	return append(textCell(time.UnixMicro(micros).UTC().Format(time.RFC3339Nano)), plan.Value{Rat: big.NewRat(micros, 1)})
}
