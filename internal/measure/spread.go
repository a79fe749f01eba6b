package measure

import (
	"fmt"
	"math"
	"math/big"

	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
)

// spread is a variance, a covariance or a regression, as a formula over sums that merge.
// The sums are exact, so the formula's subtraction loses no digits.
type spread struct {
	name string
	statistic
	// terms holds what adds up to each moment that the statistic needs.
	terms [momentCount][]term
}

// moment is a sum over the rows where no argument is null. A call's arguments are (y) or (y, x).
type moment int

const (
	rowCount moment = iota
	sumY
	sumX
	sumYY
	sumXX
	sumXY
	momentCount
)

// statistic is one of DuckDB's functions. Its figure is asked for only if there are rows.
type statistic struct {
	args   int
	needs  []moment
	figure func(m *moments) plan.Value
}

var (
	ofY     = []moment{sumY, sumYY}
	ofX     = []moment{sumX, sumXX}
	ofPairs = []moment{sumY, sumX, sumXY}
	ofLine  = []moment{sumY, sumX, sumXX, sumXY}
	ofAll   = []moment{sumY, sumX, sumYY, sumXX, sumXY}

	sampleVariance  = statistic{1, ofY, func(m *moments) plan.Value { return m.perFreeRow(m.squares(sumY, sumYY)) }}
	sampleDeviation = statistic{1, ofY, func(m *moments) plan.Value { return root(sampleVariance.figure(m)) }}
)

var statistics = map[string]statistic{
	"var_samp": sampleVariance, "variance": sampleVariance, "stddev_samp": sampleDeviation, "stddev": sampleDeviation,

	"var_pop":        {1, ofY, func(m *moments) plan.Value { return m.perRow(m.squares(sumY, sumYY)) }},
	"stddev_pop":     {1, ofY, func(m *moments) plan.Value { return root(m.perRow(m.squares(sumY, sumYY))) }},
	"sem":            {1, ofY, func(m *moments) plan.Value { return root(m.perRow(m.perRow(m.finite(m.centred(sumY, sumY, sumYY))))) }},
	"covar_pop":      {2, ofPairs, func(m *moments) plan.Value { return m.perRow(m.products()) }},
	"covar_samp":     {2, ofPairs, func(m *moments) plan.Value { return m.perFreeRow(m.products()) }},
	"corr":           {2, ofAll, (*moments).correlation},
	"regr_count":     {2, nil, nil},
	"regr_avgy":      {2, []moment{sumY}, func(m *moments) plan.Value { return m.perRow(m.sums[sumY]) }},
	"regr_avgx":      {2, []moment{sumX}, func(m *moments) plan.Value { return m.perRow(m.sums[sumX]) }},
	"regr_syy":       {2, ofY, func(m *moments) plan.Value { return m.squares(sumY, sumYY) }},
	"regr_sxx":       {2, ofX, func(m *moments) plan.Value { return m.squares(sumX, sumXX) }},
	"regr_sxy":       {2, ofPairs, (*moments).products},
	"regr_slope":     {2, ofLine, (*moments).slope},
	"regr_intercept": {2, ofLine, (*moments).intercept},
	"regr_r2":        {2, ofAll, (*moments).determination},
}

// spreadOf returns nil unless one of a measure's calls is a statistic of numbers.
func (c *compiledMeasure) spreadOf(at int) *spread {
	call := sql.AsAggregate(c.calls[at])
	if call == nil || call.Distinct || sql.Contains(sql.ReadsOtherRows, call) {
		return nil
	}
	s := &spread{name: call.Name, statistic: statistics[call.Name]}
	if s.args == 0 || len(call.Args) != s.args || !plan.IsNumber(c.argTypes[at]) {
		return nil
	}
	y := factor{call.Args[0], c.argTypes[at]}
	x, filter := y, call.Filter
	if s.args == 2 {
		x = factor{call.Args[1], c.secondArgTypes[at]}
		filter = allOf(filter, isNotNull(y.expr), isNotNull(x.expr))
	}
	if !plan.IsNumber(x.sqlType) {
		return nil
	}
	s.terms[rowCount] = []term{{aggregate: &aggregate{kind: partial.Count{}, arg: y.expr, filter: filter}, weight: big.NewRat(1, 1)}}
	if !x.isNarrow() || !y.isNarrow() {
		x, y = x.asDouble(), y.asDouble()
	}
	for _, m := range s.needs {
		s.terms[m] = sumOfProduct([momentCount][]factor{sumY: {y}, sumX: {x}, sumYY: {y, y}, sumXX: {x, x}, sumXY: {x, y}}[m])
		for _, t := range s.terms[m] {
			t.filter = filter
		}
	}
	return s
}

// addTo has a query compute the sums, and returns the operand that they make.
func (s *spread) addTo(q *sharedQuery, owner string) operand {
	for _, terms := range s.terms {
		for i := range terms {
			terms[i].place = q.addAggregate(terms[i].aggregate, owner)
		}
	}
	return operand{query: q, divisor: -1, spread: s}
}

// value works the statistic out from the states of one group.
func (s *spread) value(states []partial.State) (plan.Value, error) {
	var m moments
	for at, terms := range s.terms {
		m.sums[at] = plan.Value{Rat: new(big.Rat)}
		for _, t := range terms {
			switch sum := partial.Total(states[t.place]); {
			case m.sums[at].NonFinite():
				// A product has overflowed, so what it was rounded by is NaN.
			case sum.NonFinite():
				m.sums[at] = sum
			case sum.Rat != nil:
				m.sums[at].Rat.Add(m.sums[at].Rat, sum.Rat.Mul(sum.Rat, t.weight))
			}
		}
	}
	if s.figure == nil {
		return m.sums[rowCount], nil
	}
	if m.sums[rowCount].Int() == 0 {
		return plan.Value{}, nil
	}
	v := s.figure(&m)
	if m.outOfRange {
		return plan.Value{}, fmt.Errorf("%w: %s met a value that is NaN, infinite or too large to square", scan.ErrOverflow, s.name)
	}
	if v.Null() {
		return v, nil
	}
	return plan.FromFloat(v.Float64()).Significant(partial.StatisticDigits), nil
}

// moments holds the sums of one group that has rows.
type moments struct {
	sums [momentCount]plan.Value
	// outOfRange reports that a figure needed a variance which is not finite. DuckDB refuses those.
	outOfRange bool
}

func over(x, y plan.Value) plan.Value  { return arithmetic("/", x, y) }
func times(x, y plan.Value) plan.Value { return arithmetic("*", x, y) }
func whole(n int64) plan.Value         { return plan.Value{Rat: big.NewRat(n, 1)} }
func isZero(v plan.Value) bool         { return v.Float64() == 0 }

func root(v plan.Value) plan.Value {
	if v.Null() {
		return v
	}
	return plan.FromFloat(math.Sqrt(v.Float64()))
}

func (m *moments) perRow(v plan.Value) plan.Value { return over(v, m.sums[rowCount]) }

// perFreeRow divides by one row fewer, as the statistics of a sample do.
func (m *moments) perFreeRow(v plan.Value) plan.Value {
	if m.sums[rowCount].Int() == 1 {
		return plan.Value{}
	}
	return over(v, whole(m.sums[rowCount].Int()-1))
}

// centred returns the sum of the products of two arguments' distances from their means.
func (m *moments) centred(first, second, product moment) plan.Value {
	a, b, ab := m.sums[first], m.sums[second], m.sums[product]
	switch {
	case a.NonFinite() || b.NonFinite():
		return plan.FromFloat(math.NaN())
	case m.sums[rowCount].Int() == 1:
		return whole(0)
	case ab.NonFinite():
		return ab
	}
	expected := new(big.Rat).Mul(a.Rat, b.Rat)
	expected.Quo(expected, m.sums[rowCount].Rat)
	return plan.Value{Rat: new(big.Rat).Sub(ab.Rat, expected)}
}

// finite checks a sum of squares. One is below zero only if its squares were too small for a double.
func (m *moments) finite(v plan.Value) plan.Value {
	f := v.Float64()
	m.outOfRange = m.outOfRange || math.IsNaN(f) || math.IsInf(f, 0)
	if f <= 0 {
		return whole(0)
	}
	return v
}

// squares is centred for one argument. For one row it is 0, whatever the value.
func (m *moments) squares(sum, squared moment) plan.Value {
	if m.sums[rowCount].Int() == 1 {
		return whole(0)
	}
	return m.finite(m.centred(sum, sum, squared))
}

func (m *moments) products() plan.Value { return m.centred(sumX, sumY, sumXY) }

func (m *moments) slope() plan.Value { return m.productsOver(m.squares(sumX, sumXX)) }

// productsOver is NaN if an argument doesn't vary.
func (m *moments) productsOver(squares plan.Value) plan.Value {
	if isZero(squares) {
		return plan.FromFloat(math.NaN())
	}
	return over(m.products(), squares)
}

func (m *moments) intercept() plan.Value {
	slope := m.slope()
	if slope.NonFinite() {
		return plan.Value{}
	}
	return m.perRow(arithmetic("-", m.sums[sumY], times(slope, m.sums[sumX])))
}

func (m *moments) correlation() plan.Value {
	size := root(times(m.slope(), m.productsOver(m.squares(sumY, sumYY))))
	return plan.FromFloat(math.Copysign(size.Float64(), m.products().Float64()))
}

func (m *moments) determination() plan.Value {
	switch {
	case isZero(m.squares(sumX, sumXX)):
		return plan.Value{}
	case isZero(m.squares(sumY, sumYY)):
		return whole(1)
	}
	return times(m.correlation(), m.correlation())
}
