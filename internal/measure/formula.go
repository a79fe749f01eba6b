package measure

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/plan"
	"github.com/wapgate/wapgate/internal/scan"
)

// Formula evaluates an expression over named figures. It does arithmetic itself,
// exactly, because DuckDB divides decimals as floats; the rest it leaves to DuckDB.
type Formula struct {
	DB *scan.DB
	// Inputs are keyed by name, in lower case.
	Inputs map[string]Input
}

// Input is a figure, and the type that it has in DuckDB.
type Input struct {
	Value plan.Value
	Type  string
}

// Derive evaluates SQL in which the names of figures stand for their values.
func (s *Session) Derive(ctx context.Context, sql string, figures map[string]plan.Value) (plan.Value, error) {
	expr, err := plan.ParseExpr(ctx, s.DB, sql)
	if err != nil {
		return plan.Value{}, err
	}
	b, err := s.bind(ctx, expr, false)
	if err != nil {
		return plan.Value{}, err
	}
	f := Formula{DB: s.DB, Inputs: map[string]Input{}}
	for name, v := range figures {
		f.Inputs[strings.ToLower(name)] = Input{v, "DOUBLE"}
	}
	return f.Eval(ctx, b.tree)
}

// Eval returns the value of expr.
func (f Formula) Eval(ctx context.Context, expr plan.Node) (plan.Value, error) {
	if v, ok := f.leaf(expr); ok {
		return v, nil
	}
	if expr.Str("class") == "CASE" {
		return f.choose(ctx, expr)
	}
	name, operands := operation(expr)
	if name == "" {
		return f.delegate(ctx, expr)
	}
	args := make([]plan.Value, len(operands))
	for i, operand := range operands {
		var err error
		if args[i], err = f.Eval(ctx, operand); err != nil {
			return plan.Value{}, err
		}
		if args[i].Text != nil && !args[i].Float {
			return f.delegate(ctx, expr)
		}
	}
	if v, ok := apply(name, expr, args); ok {
		return v, nil
	}
	return f.delegate(ctx, expr)
}

func (f Formula) leaf(n plan.Node) (plan.Value, bool) {
	if names := n.Strings("column_names"); len(names) == 1 {
		in, ok := f.Inputs[strings.ToLower(names[0])]
		return in.Value, ok
	}
	if n.Str("class") != "CONSTANT" {
		return plan.Value{}, false
	}
	constant := n.Child("value")
	number, isNumber := constant["value"].(json.Number)
	r, ok := new(big.Rat).SetString(string(number))
	if !isNumber || !ok {
		return plan.Value{}, constant["is_null"] == true
	}
	if constant.Child("type").Str("id") == "DOUBLE" {
		return plan.Value{Rat: r, Scale: -1}, true
	}
	scale := typeScale(constant.Child("type"))
	return plan.Value{Rat: r.Quo(r, powerOfTen(scale)), Scale: scale}, true
}

func typeScale(sqlType plan.Node) int {
	number, _ := sqlType.Child("type_info")["scale"].(json.Number)
	scale, _ := number.Int64() // Only decimals have one.
	return int(scale)
}

// operation names what a node does, if apply knows it.
func operation(n plan.Node) (string, []plan.Node) {
	switch n.Str("class") {
	case "CAST":
		return "cast", []plan.Node{n.Child("child")}
	case "COMPARISON":
		return n.Str("type"), []plan.Node{n.Child("left"), n.Child("right")}
	}
	if n.Str("type") == "OPERATOR_COALESCE" {
		return "coalesce", n.List("children")
	}
	if name := n.Str("function_name"); slices.Contains([]string{"+", "-", "*", "/", "abs", "round", "nullif", "ifnull"}, name) {
		return name, n.List("children")
	}
	return "", nil
}

// apply does an operation on numbers and nulls, if it can.
func apply(name string, n plan.Node, args []plan.Value) (plan.Value, bool) {
	if name == "coalesce" || name == "ifnull" {
		if at := slices.IndexFunc(args, func(v plan.Value) bool { return !v.Null() }); at >= 0 {
			return args[at], true
		}
		return plan.Value{}, true
	}
	if len(args) == 1 && (name == "+" || name == "-") {
		args = []plan.Value{{Rat: new(big.Rat)}, args[0]}
	}
	if len(name) == 1 {
		return arithmetic(name, args[0], args[1]), true
	}
	if len(args) == 0 || slices.ContainsFunc(args, func(v plan.Value) bool { return v.Rat == nil }) {
		return plan.Value{}, false
	}
	x := args[0]
	switch {
	case name == "cast":
		return cast(x, n.Child("cast_type"))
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
	holds, known := map[string]bool{
		"COMPARE_EQUAL": order == 0, "COMPARE_NOTEQUAL": order != 0,
		"COMPARE_LESSTHAN": order < 0, "COMPARE_LESSTHANOREQUALTO": order <= 0,
		"COMPARE_GREATERTHAN": order > 0, "COMPARE_GREATERTHANOREQUALTO": order >= 0,
	}[name]
	return plan.Value{Text: new(fmt.Sprint(holds))}, known
}

func cast(x plan.Value, to plan.Node) (plan.Value, bool) {
	switch to.Str("id") {
	case "DOUBLE", "FLOAT":
		// People cast to a float to get a fractional quotient, not to lose digits.
		x.Scale = -1
		return x, true
	case "DECIMAL":
		return round(x, typeScale(to)), true
	case "INTEGER", "BIGINT", "HUGEINT":
		// DuckDB rounds the halves of a float, and so of a quotient, to even.
		return round(x, 0), x.Scale >= 0
	}
	return x, false
}

// round rounds halves away from zero, as DuckDB does.
func round(x plan.Value, decimals int) plan.Value {
	unit := powerOfTen(decimals)
	r, _ := new(big.Rat).SetString(new(big.Rat).Mul(x.Rat, unit).FloatString(0))
	return plan.Value{Rat: r.Quo(r, unit), Scale: max(decimals, 0)}
}

func powerOfTen(n int) *big.Rat {
	r, _ := new(big.Rat).SetString(fmt.Sprint("1e", n))
	return r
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
	return v
}

func (f Formula) choose(ctx context.Context, n plan.Node) (plan.Value, error) {
	for _, check := range n.List("case_checks") {
		holds, err := f.Eval(ctx, check.Child("when_expr"))
		if err != nil {
			return holds, err
		}
		if holds.Text != nil && *holds.Text == "true" || holds.Rat != nil && holds.Rat.Sign() != 0 {
			return f.Eval(ctx, check.Child("then_expr"))
		}
	}
	return f.Eval(ctx, n.Child("else_expr"))
}

func (f Formula) delegate(ctx context.Context, expr plan.Node) (plan.Value, error) {
	sql, err := f.DB.Print(ctx, plan.Select([]plan.Node{plan.Cast(expr, "VARCHAR"), plan.Call("typeof", expr)}, nil))
	if err != nil {
		return plan.Value{}, err
	}
	inputs := []string{"NULL"}
	for _, name := range slices.Sorted(maps.Keys(f.Inputs)) {
		in, literal := f.Inputs[name], "NULL"
		if text := in.Value.Display(); text != nil {
			literal = plan.Literal(*text)
		}
		inputs = append(inputs, "CAST("+literal+" AS "+in.Type+") AS "+plan.Ident(name))
	}
	var v plan.Value
	err = f.DB.Text(ctx, scan.Statement{SQL: sql + " FROM (SELECT " + strings.Join(inputs, ", ") + ")"}, func(row []*string) error {
		v = plan.ParseValue(row[0], *row[1])
		return nil
	})
	return v, err
}
