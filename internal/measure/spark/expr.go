package spark

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// translation rebuilds one request in Spark's SQL. It keeps the first error, and
// what it returns after that means nothing.
type translation struct {
	*Cluster
	ctx     context.Context
	request measure.Totals
	// owner is the measure whose SQL is at hand, if any.
	owner string
	types map[string]string
	err   error
}

func (t *translation) fail(err error) {
	if t.err != nil || err == nil {
		return
	}
	t.err = err
	if t.owner != "" {
		t.err = fmt.Errorf("%s: %w", t.owner, err)
	}
}

func (t *translation) refuse(format string, args ...any) value {
	t.fail(measure.Declined{Reason: fmt.Sprintf(format, args...) + " doesn't carry over to Spark"})
	return value{}
}

// scope is the query in which expressions find their columns.
type scope struct {
	*translation
	query *sql.SelectQuery
}

// typeOf returns DuckDB's type for an expression, or "" if it has none in this scope.
func (s scope) typeOf(n sql.Expr) string {
	query := sql.Select(sql.As(n, ""))
	query.From = s.query.From
	if sql.Contains(sql.IsAggregate, n) {
		query = query.GroupedBy(s.groupKeys()...)
	}
	key := sql.Encode(query)
	typ, ok := s.types[key]
	if !ok && s.err == nil {
		typ, _ = s.request.TypeOf(s.ctx, query) // The caller says what is wrong.
		s.fail(context.Cause(s.ctx))
		s.types[key] = typ
	}
	return typ
}

// isConstant reports whether DuckDB can work an expression out for Spark. Its value would lose a collation.
func isConstant(tree sql.Expr) bool {
	return sql.IsFixed(tree) && !sql.Contains(sql.Is[*sql.Collate], tree)
}

// duckSQL prints an expression for DuckDB.
func (t *translation) duckSQL(n sql.Expr) string {
	text, err := sql.PrintExpr(t.ctx, t.db, n)
	t.fail(err)
	return "(" + text + ")"
}

// fixed returns the text of an argument that must be the same on every row.
func (s scope) fixed(function string, n sql.Expr) string {
	if isConstant(n) {
		if text := s.evaluate(s.duckSQL(n))[0]; text != nil {
			return *text
		}
	}
	return s.refuse("%s with an argument that is not a constant", function).sql
}

// fixedCount is fixed, for a whole number of at least least.
func (s scope) fixedCount(function string, n sql.Expr, least int) int {
	count, err := strconv.ParseInt(s.fixed(function, n), 10, 32)
	if err != nil || int(count) < least {
		s.refuse("%s with an argument below %d", function, least)
	}
	return int(count)
}

// as translates an expression and converts it to a type.
func (s scope) as(n sql.Expr, typ string) string {
	if isConstant(n) && sparkType(typ) != "" {
		return s.constant(s.duckSQL(n), typ)
	}
	return s.convert(s.value(n), typ)
}

// value translates an expression.
func (s scope) value(n sql.Expr) value {
	if sql.Contains(sql.Is[*sql.Subquery], n) {
		return s.refuse("a subquery outside FROM")
	}
	if sql.Contains(sql.Is[*sql.WindowCall], n) {
		return s.refuse("a window function")
	}
	typ := s.typeOf(n)
	switch {
	case s.err != nil:
		return value{}
	case typ == "":
		return s.refuse("%s, which names something outside its own FROM clause,", s.duckSQL(n))
	case sparkType(typ) == "":
		return s.refuse("%s, of type %s,", s.duckSQL(n), typ)
	case isConstant(n):
		return value{s.as(n, typ), typ}
	}
	return value{s.convert(s.build(n, typ), typ), typ}
}

func (s scope) build(n sql.Expr, typ string) value {
	if code, ok := s.reference(n); ok {
		return value{code, typ}
	}
	switch n := n.(type) {
	case *sql.FunctionCall:
		return s.function(n, typ)
	case *sql.CastExpr:
		if n.Try {
			return s.refuse("TRY_CAST")
		}
		return value{cast(s.as(n.Arg, typ), sparkType(typ)), typ}
	case *sql.CaseExpr:
		code := "CASE"
		for _, branch := range n.Branches {
			code += " WHEN " + s.as(branch.When, boolean) + " THEN " + s.as(branch.Then, typ)
		}
		return value{code + " ELSE " + s.as(n.Else, typ) + " END", typ}
	case *sql.Conjunction:
		return condition(strings.Join(s.all(n.Args, boolean), " "+operators[n.Op]+" "))
	case *sql.Between:
		operands := s.alike(n.Arg, n.Lower, n.Upper)
		return condition(operands[0], ">=", operands[1], "AND", operands[0], "<=", operands[2])
	case *sql.Comparison:
		if symbol, ok := operators[n.Op]; ok {
			operands := s.alike(n.Left, n.Right)
			return condition(operands[0], symbol, operands[1])
		}
	case *sql.Operator:
		switch n.Op {
		case sql.Coalesce:
			return value{call("coalesce", s.all(n.Args, typ)...), typ}
		case sql.Not:
			return condition("NOT", s.as(n.Args[0], boolean))
		case sql.IsNull, sql.IsNotNull:
			return condition(s.presence(n.Args[0]), operators[n.Op])
		case sql.In, sql.NotIn:
			operands := s.alike(n.Args...)
			return condition(operands[0], operators[n.Op], call("", operands[1:]...))
		}
	}
	return s.refuse("%s", s.duckSQL(n))
}

var operators = map[sql.Op]string{
	sql.And: "AND", sql.Or: "OR", sql.IsNull: "IS NULL", sql.IsNotNull: "IS NOT NULL", sql.In: "IN", sql.NotIn: "NOT IN",
	sql.Equal: "=", sql.NotEqual: "<>", sql.Less: "<", sql.LessOrEqual: "<=", sql.Greater: ">", sql.GreaterOrEqual: ">=",
	sql.DistinctFrom: "IS DISTINCT FROM", sql.NotDistinctFrom: "IS NOT DISTINCT FROM",
}

func condition(parts ...string) value { return value{"(" + strings.Join(parts, " ") + ")", boolean} }

func call(name string, args ...string) string { return name + "(" + strings.Join(args, ", ") + ")" }

// reference translates a column, or a field of a struct column.
func (s scope) reference(n sql.Expr) (string, bool) {
	var structAndField []sql.Expr
	switch n := n.(type) {
	case *sql.ColumnRef:
		return ident(n.Parts...), true
	case *sql.Operator:
		if n.Op == sql.StructExtract {
			structAndField = n.Args
		}
	case *sql.FunctionCall:
		if n.Function().Meaning == sql.GivesField {
			structAndField = n.Args
		}
	}
	if len(structAndField) != 2 || !strings.HasPrefix(s.typeOf(structAndField[0]), "STRUCT") {
		return "", false
	}
	parent, ok := s.reference(structAndField[0])
	return parent + "." + ident(s.fixed("struct_extract", structAndField[1])), ok
}

// presence translates an expression of which it only matters whether it is null.
// That is known of a column of any type.
func (s scope) presence(n sql.Expr) string {
	if code, ok := s.reference(n); ok && s.typeOf(n) != "" {
		return code
	}
	return s.value(n).sql
}

func (s scope) all(nodes []sql.Expr, typ string) []string {
	return lists.Map(nodes, func(n sql.Expr) string { return s.as(n, typ) })
}

// alike translates expressions to the one type in which DuckDB compares them.
func (s scope) alike(nodes ...sql.Expr) []string {
	typ := s.typeOf(&sql.Operator{Op: sql.Coalesce, Args: nodes})
	var types []string
	for _, n := range nodes {
		own := s.typeOf(n)
		if own == "" {
			s.value(n) // It says what is wrong.
		}
		types = append(types, own)
		if plan.IsExact(typ) && plan.IsExact(own) && plan.ScaleOf(own) > plan.ScaleOf(typ) {
			typ = wide(plan.ScaleOf(own))
		}
	}
	if sparkType(typ) == "" {
		s.refuse("comparing %s", strings.Join(types, " with "))
	}
	return s.all(nodes, typ)
}
