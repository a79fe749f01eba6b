package measure

import (
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/sql"
)

// A product of two numbers has twice their digits, so DuckDB would round it or overflow.
// Here its sum is written as several sums of pieces that lose nothing.

// term is one such sum. Times its weight, it is a part of the whole.
type term struct {
	*aggregate
	weight *big.Rat
	// place is the aggregate's number in its query.
	place int
}

// factor is a number in SQL.
type factor struct {
	expr    sql.Expr
	sqlType string
}

const (
	// A product of two numbers of smallDigits fits in 64 bits.
	smallDigits = 9
	// Products of summableDigits can be added up in 128 bits, over any file's rows.
	summableDigits = 30
	// halfBits is where larger numbers are cut in two.
	halfBits = 48
)

func (f factor) scale() int { return plan.ScaleOf(f.sqlType) }

// typeDigits is the most digits that its exact type has.
func (f factor) typeDigits() int {
	t, _ := plan.ExactTypeOf(f.sqlType)
	return len(strings.TrimLeft(strings.Replace(t.Most.FloatString(t.Scale), ".", "", 1), "0"))
}

// digits is the most digits that a value has. Arithmetic may outgrow its type, since it is widened.
func (f factor) digits() int {
	if sql.Contains(func(n sql.Node) bool { return isArithmetic(n, widestOperators) }, f.expr) {
		return summableDigits
	}
	return f.typeDigits()
}

// isNarrow reports an exact type of at most 64 bits. Other numbers are taken as doubles, as DuckDB takes them all.
func (f factor) isNarrow() bool {
	const bigintDigits = 19
	return plan.IsExact(f.sqlType) && f.typeDigits() <= bigintDigits && f.scale() < smallDigits
}

func (f factor) asDouble() factor {
	if f.sqlType == "DOUBLE" {
		return f
	}
	return factor{sql.Cast(f.expr, "DOUBLE"), "DOUBLE"}
}

// sumOfProduct returns the terms of the sum of one factor, or of the product of two. All are narrow, or all doubles.
func sumOfProduct(factors []factor) []term {
	x, one := factors[0], big.NewRat(1, 1)
	switch {
	case len(factors) == 1:
		sum, _ := mergeableAggregates(sql.Call("sum", x.expr), x.sqlType)
		return []term{{aggregate: sum, weight: one}}
	case x.sqlType != "DOUBLE":
		return exactProducts(x, factors[1])
	}
	var terms []term
	for _, piece := range floatProduct(x.expr, factors[1].expr) {
		terms = append(terms, term{aggregate: &aggregate{kind: partial.FloatSum{Wide: true}, arg: piece, sqlType: "DOUBLE"}, weight: one})
	}
	return terms
}

// floatProduct returns the rounded product of two doubles, and what rounding took from it. This is Dekker's
// method: each factor is cut into halves of 26 bits, whose products are exact.
func floatProduct(x, y sql.Expr) []sql.Expr {
	halves := func(n sql.Expr) (high, low sql.Expr) {
		shifted := sql.Call("*", n, sql.Cast(sql.Text(strconv.Itoa(1<<27+1)), "DOUBLE"))
		high = sql.Call("-", shifted, sql.Call("-", shifted, n))
		return high, sql.Call("-", n, high)
	}
	xHigh, xLow := halves(x)
	yHigh, yLow := halves(y)
	rounded := sql.Call("*", x, y)
	lost := sql.Call("-", sql.Call("*", xHigh, yHigh), rounded)
	for _, pair := range [][]sql.Expr{{xHigh, yLow}, {xLow, yHigh}, {xLow, yLow}} {
		lost = sql.Call("+", lost, sql.Call("*", pair...))
	}
	return []sql.Expr{rounded, lost}
}

// exactProducts multiplies in 64 bits on the rows where both factors are small. The other rows,
// which are rare, take 128 bits, and have sums of their own.
func exactProducts(x, y factor) []term {
	scale := x.scale() + y.scale()
	small := allOf(x.isSmall(), y.isSmall())
	var product sql.Expr = sql.Call("*", x.in64Bits(x.expr), y.in64Bits(y.expr))
	if small != nil {
		product = when(small, product)
	}
	terms := []term{{aggregate: &aggregate{kind: partial.Sum{Scale: scale}, arg: product, sqlType: "DECIMAL(18," + strconv.Itoa(scale) + ")"}, weight: big.NewRat(1, 1)}}
	if small == nil {
		return terms
	}
	// The nth piece counts in units of 2^(n*halfBits) of the product's last digit.
	pieces := []sql.Expr{sql.Call("*", x.units(), y.units())}
	if x.digits()+y.digits() > summableDigits {
		xHigh, xLow := x.halves()
		yHigh, yLow := y.halves()
		pieces = []sql.Expr{sql.Call("*", xLow, yLow), sql.Call("+", sql.Call("*", xHigh, yLow), sql.Call("*", xLow, yHigh)), sql.Call("*", xHigh, yHigh)}
	}
	large := &sql.Operator{Op: sql.Not, Args: []sql.Expr{small}}
	for n, piece := range pieces {
		weight := new(big.Rat).SetFrac(new(big.Int).Lsh(big.NewInt(1), uint(n)*halfBits), powerOfTen(scale))
		terms = append(terms, term{aggregate: &aggregate{kind: partial.Sum{}, arg: when(large, piece), sqlType: "HUGEINT"}, weight: weight})
	}
	return terms
}

// in64Bits casts a number to the 64-bit type that has the factor's scale.
func (f factor) in64Bits(n sql.Expr) sql.Expr { return sql.CastToDecimal(n, 2*smallDigits, f.scale()) }

// isSmall returns the condition that a value has at most smallDigits, or nil if all have.
func (f factor) isSmall() sql.Expr {
	if f.digits() <= smallDigits {
		return nil
	}
	most := strings.Repeat("9", smallDigits-f.scale()) + "." + strings.Repeat("9", f.scale())
	bound := func(text string) sql.Expr {
		if f.scale() == 0 {
			// Beside a decimal, a BIGINT would be compared in 128 bits.
			return sql.Cast(sql.Text(strings.TrimSuffix(text, ".")), "INTEGER")
		}
		return f.in64Bits(sql.Text(text))
	}
	return &sql.Between{Arg: f.expr, Lower: bound("-" + most), Upper: bound(most)}
}

// units returns the factor's digits as an integer.
func (f factor) units() sql.Expr {
	return sql.Cast(sql.Call("*", f.expr, hugeint(powerOfTen(f.scale()))), "HUGEINT")
}

func (f factor) halves() (high, low sql.Expr) {
	base := hugeint(big.NewInt(1 << halfBits))
	return sql.Call("divide", f.units(), base), sql.Call("%", f.units(), base)
}

func hugeint(n *big.Int) sql.Expr { return sql.Cast(sql.Text(n.String()), "HUGEINT") }

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func when(condition, then sql.Expr) sql.Expr {
	return &sql.CaseExpr{Branches: []sql.Branch{{When: condition, Then: then}}, Else: sql.Null()}
}

func isNotNull(n sql.Expr) sql.Expr { return &sql.Operator{Op: sql.IsNotNull, Args: []sql.Expr{n}} }

// allOf joins the conditions that aren't nil with AND. With none, it is nil.
func allOf(conditions ...sql.Expr) sql.Expr {
	conditions = slices.CompactFunc(slices.DeleteFunc(conditions, func(c sql.Expr) bool { return c == nil }), sql.Same)
	switch len(conditions) {
	case 0:
		return nil
	case 1:
		return conditions[0]
	}
	return &sql.Conjunction{Op: sql.And, Args: conditions}
}
