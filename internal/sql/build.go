package sql

import (
	"encoding/json"
	"math/big"
	"strconv"
)

// Column builds a reference to a column.
func Column(parts ...string) *ColumnRef { return &ColumnRef{Parts: parts} }

// Call builds a call of a function, or of an operator by its symbol.
func Call(name string, args ...Expr) *FunctionCall {
	return &FunctionCall{Name: name, Args: args, IsOperator: len(name) == 1}
}

// Cast builds a cast to a type that has no parameters, by its ID.
func Cast(arg Expr, typeID string) *CastExpr { return &CastExpr{Arg: arg, To: Type{ID: typeID}} }

// CastToDecimal builds a cast to DECIMAL(width, scale).
func CastToDecimal(arg Expr, width, scale int) *CastExpr {
	details := map[string]any{"type": "DECIMAL_TYPE_INFO", "alias": "", "extension_info": nil, "width": width, "scale": scale}
	return &CastExpr{Arg: arg, To: Type{ID: "DECIMAL", Details: details}}
}

// Text builds a string constant.
func Text(s string) *Constant { return &Constant{Value: Value{Type: Type{ID: "VARCHAR"}, Data: s}} }

// Null builds a NULL.
func Null() *Constant { return &Constant{Value: Value{Type: Type{ID: "NULL"}, IsNull: true}} }

// Number builds a BIGINT constant or, if the value is none, the nearest DOUBLE.
func Number(value *big.Rat) *Constant {
	id, text := "BIGINT", value.RatString()
	if !value.IsInt() || !value.Num().IsInt64() {
		nearest, _ := value.Float64()
		id, text = "DOUBLE", strconv.FormatFloat(nearest, 'e', -1, 64)
	}
	return &Constant{Value: Value{Type: Type{ID: id}, Data: json.Number(text)}}
}

// OrderOf builds a key of an ORDER BY, in the default order.
func OrderOf(e Expr) Order { return Order{Expr: e, Direction: "ORDER_DEFAULT", Nulls: "ORDER_DEFAULT"} }

// Select builds a query with no FROM clause.
func Select(list ...Expr) *SelectQuery {
	return &SelectQuery{List: list, From: &NoTable{}, Grouping: GroupAsListed}
}

// With builds an item of a WITH clause.
func With(name string, query Query) CTE {
	return CTE{Name: name, Query: query, Materialized: "CTE_MATERIALIZE_DEFAULT"}
}

// As returns a shallow copy of an expression with another alias.
func As(e Expr, alias string) Expr {
	e = shallowCopy(e)
	e.Base().Alias = alias
	return e
}

// Filtered returns a shallow copy of the call with another FILTER, which may be nil.
func (c FunctionCall) Filtered(filter Expr) *FunctionCall {
	c.Filter = filter
	return &c
}

// Selecting returns a shallow copy of the query with another select list.
func (q SelectQuery) Selecting(list ...Expr) *SelectQuery {
	q.List = list
	return &q
}

// GroupedBy returns a shallow copy of the query with another GROUP BY clause, or with none.
func (q SelectQuery) GroupedBy(keys ...Expr) *SelectQuery {
	q.GroupBy, q.GroupSets = keys, nil
	if len(keys) > 0 {
		set := make([]int, len(keys))
		for i := range set {
			set[i] = i
		}
		q.GroupSets = [][]int{set}
	}
	return &q
}
