package measure

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/sql"
)

// operation names what a node does, if apply knows it.
func operation(n sql.Expr) (name string, operands []sql.Expr) {
	switch n := n.(type) {
	case *sql.CastExpr:
		return "cast", []sql.Expr{n.Arg}
	case *sql.Comparison:
		return string(n.Op), []sql.Expr{n.Left, n.Right}
	case *sql.Operator:
		if n.Op == sql.Coalesce {
			return "coalesce", n.Args
		}
	case *sql.FunctionCall:
		if slices.Contains([]string{"+", "-", "*", "/", "abs", "round", "nullif", "greatest", "least"}, n.Name) {
			return n.Name, n.Args
		}
	}
	return "", nil
}

// apply does an operation on numbers and nulls, if it can.
func apply(name string, n sql.Expr, args []plan.Value) (plan.Value, bool) {
	if len(args) == 1 && (name == "+" || name == "-") {
		args = []plan.Value{{Rat: new(big.Rat)}, args[0]}
	}
	if len(name) == 1 {
		return arithmetic(name, args[0], args[1]), true
	}
	if givesNull(name, args) {
		return plan.Value{}, true
	}
	if len(args) == 0 || slices.ContainsFunc(args, func(v plan.Value) bool { return v.Rat == nil }) {
		return plan.Value{}, false
	}
	x := args[0]
	switch {
	case name == "cast":
		return cast(x, n.(*sql.CastExpr).To.Name())
	case name == "greatest" || name == "least":
		return extremeOf(n.(*sql.FunctionCall), args)
	case name == "abs" && len(args) == 1:
		x.Rat = new(big.Rat).Abs(x.Rat)
		return x, true
	case name == "round" && len(args) == 1:
		return round(x, 0), true
	case len(args) != 2:
		return plan.Value{}, false
	case name == "round":
		const mostDecimals = 38
		return round(x, int(max(-mostDecimals, min(args[1].Int(), mostDecimals)))), true
	}
	order := x.Rat.Cmp(args[1].Rat)
	if name == "nullif" {
		if order == 0 {
			x = plan.Value{}
		}
		return x, true
	}
	holds, known := map[sql.Op]bool{
		sql.Equal: order == 0, sql.NotEqual: order != 0,
		sql.Less: order < 0, sql.LessOrEqual: order <= 0,
		sql.Greater: order > 0, sql.GreaterOrEqual: order >= 0,
	}[sql.Op(name)]
	return plan.Value{Text: new(fmt.Sprint(holds))}, known
}

// givesNull reports whether nulls among its operands make an operation's result null.
func givesNull(name string, args []plan.Value) bool {
	switch sql.Op(name) {
	case sql.DistinctFrom, sql.NotDistinctFrom:
		return false
	case "greatest", "least":
		return !slices.ContainsFunc(args, func(v plan.Value) bool { return !v.Null() })
	case "nullif":
		return args[0].Null()
	}
	return slices.ContainsFunc(args, plan.Value.Null)
}

// extremeOf is greatest or least of finite numbers. Among doubles, it leaves to DuckDB the operands that DuckDB would round on the way.
func extremeOf(call *sql.FunctionCall, args []plan.Value) (plan.Value, bool) {
	best, scale, doubles, plain := args[0], 0, false, true
	for i, v := range args {
		if (v.Rat.Cmp(best.Rat) > 0) == (call.Name == "greatest") {
			best = v
		}
		scale, doubles = max(scale, v.Scale), doubles || v.Scale < 0
		plain = plain && v.Type != "FLOAT" && (sql.Is[*sql.ColumnRef](call.Args[i]) || sql.Is[*sql.Constant](call.Args[i]))
	}
	if doubles {
		return plan.FromFloat(best.Float64()), plain
	}
	return plan.Value{Rat: best.Rat, Scale: scale}, true
}

// cast casts a finite number that fits the type. DuckDB answers for one that
// doesn't: with an error or, for TRY_CAST, with null.
func cast(x plan.Value, sqlType string) (plan.Value, bool) {
	if plan.IsFloat(sqlType) {
		// People cast to a float to get a fractional quotient, not to lose digits.
		x.Scale = -1
		return x, sqlType == "DOUBLE" || fitsFloat(x)
	}
	to, exact := plan.ExactTypeOf(sqlType)
	// To an integer, DuckDB rounds halves by their type: a float's to even, a decimal's away from zero.
	half := x.Rat.Denom().Cmp(big.NewInt(2)) == 0
	if !exact || !strings.HasPrefix(sqlType, "DECIMAL") && (x.Scale < 0 || half) {
		return x, false
	}
	x = round(x, to.Scale)
	return x, to.Holds(x.Rat)
}

func fitsFloat(x plan.Value) bool { return x.Rat == nil || math.Abs(x.Float64()) <= math.MaxFloat32 }

// round rounds halves away from zero, as DuckDB does.
func round(x plan.Value, decimals int) plan.Value {
	unit, _ := new(big.Rat).SetString(fmt.Sprint("1e", decimals))
	r, _ := new(big.Rat).SetString(new(big.Rat).Mul(x.Rat, unit).FloatString(0))
	return plan.Value{Rat: r.Quo(r, unit), Scale: max(decimals, 0)}
}

func arithmetic(op string, x, y plan.Value) plan.Value {
	if x.Null() || y.Null() {
		return plan.Value{}
	}
	if x.Rat == nil || y.Rat == nil || op == "/" && y.Rat.Sign() == 0 {
		a, b := x.Float64(), y.Float64()
		return plan.FromFloat(map[string]float64{"+": a + b, "-": a - b, "*": a * b, "/": a / b}[op])
	}
	v := plan.Value{Rat: new(big.Rat), Scale: max(x.Scale, y.Scale), Float: x.Float || y.Float}
	switch op {
	case "+":
		v.Rat.Add(x.Rat, y.Rat)
	case "-":
		v.Rat.Sub(x.Rat, y.Rat)
	case "*":
		v.Rat.Mul(x.Rat, y.Rat)
		v.Scale = x.Scale + y.Scale
	default:
		v.Rat.Quo(x.Rat, y.Rat)
	}
	if op == "/" || x.Scale < 0 || y.Scale < 0 {
		v.Scale = -1
	}
	return bounded(v)
}

// bounded turns a figure that no type of DuckDB's comes near into a double, which
// may be infinite. Products of products would otherwise double in length with each step.
func bounded(v plan.Value) plan.Value {
	const mostBits, mostDecimals, doubleExponent = 4096, 1000, 1023
	above, below := v.Rat.Num().BitLen(), v.Rat.Denom().BitLen()
	if above-below > doubleExponent || above+below > mostBits || v.Scale > mostDecimals {
		return plan.FromFloat(v.Float64())
	}
	return v
}
