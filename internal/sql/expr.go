package sql

// Expr is an expression.
type Expr interface {
	Node
	Base() *ExprBase
}

// ExprBase is what every expression has.
type ExprBase struct {
	node
	Alias string `sql:"alias"`
}

// Base implements Expr.
func (b *ExprBase) Base() *ExprBase { return b }

// ColumnRef is a dotted name: a column, a field of one, or a table's whole row.
type ColumnRef struct {
	ExprBase `sql:"class=COLUMN_REF,type=COLUMN_REF"`
	Parts    []string `sql:"column_names"`
}

// Constant is a number, a string or NULL. TRUE, dates and intervals are casts or calls.
type Constant struct {
	ExprBase `sql:"class=CONSTANT,type=VALUE_CONSTANT"`
	Value    Value `sql:"value"`
}

// FunctionCall calls a scalar or an aggregate function, or an operator such as + or LIKE by its symbol.
type FunctionCall struct {
	ExprBase    `sql:"class=FUNCTION,type=FUNCTION,order_bys.type=ORDER_MODIFIER"`
	Catalog     string  `sql:"catalog"`
	Schema      string  `sql:"schema"`
	Name        string  `sql:"function_name"`
	Args        []Expr  `sql:"children"`
	Filter      Expr    `sql:"filter"`
	OrderBy     []Order `sql:"order_bys.orders"`
	Distinct    bool    `sql:"distinct"`
	IsOperator  bool    `sql:"is_operator"`
	ExportState bool    `sql:"export_state"`
}

// WindowCall is a call with OVER.
type WindowCall struct {
	ExprBase    `sql:"class=WINDOW"`
	Kind        string  `sql:"type"`
	Catalog     string  `sql:"catalog"`
	Schema      string  `sql:"schema"`
	Name        string  `sql:"function_name"`
	Args        []Expr  `sql:"children"`
	Offset      Expr    `sql:"offset_expr"`
	Default     Expr    `sql:"default_expr"`
	ArgOrder    []Order `sql:"arg_orders"`
	Filter      Expr    `sql:"filter_expr"`
	PartitionBy []Expr  `sql:"partitions"`
	OrderBy     []Order `sql:"orders"`
	StartKind   string  `sql:"start"`
	Start       Expr    `sql:"start_expr"`
	EndKind     string  `sql:"end"`
	End         Expr    `sql:"end_expr"`
	Exclude     string  `sql:"exclude_clause"`
	Distinct    bool    `sql:"distinct"`
	IgnoreNulls bool    `sql:"ignore_nulls"`
}

// CastExpr is CAST, TRY_CAST or ::.
type CastExpr struct {
	ExprBase `sql:"class=CAST,type=OPERATOR_CAST"`
	Arg      Expr `sql:"child"`
	To       Type `sql:"cast_type"`
	Try      bool `sql:"try_cast"`
}

// CaseExpr is CASE or if(). The parser gives one with no ELSE a NULL there.
type CaseExpr struct {
	ExprBase `sql:"class=CASE,type=CASE_EXPR"`
	Branches []Branch `sql:"case_checks"`
	Else     Expr     `sql:"else_expr"`
}

// Branch is one WHEN of a CASE.
type Branch struct {
	When Expr `sql:"when_expr"`
	Then Expr `sql:"then_expr"`
}

// Op is DuckDB's name for what a Comparison, a Conjunction or an Operator does.
type Op string

// The operations of a Comparison.
const (
	Equal           Op = "COMPARE_EQUAL"
	NotEqual        Op = "COMPARE_NOTEQUAL"
	Less            Op = "COMPARE_LESSTHAN"
	LessOrEqual     Op = "COMPARE_LESSTHANOREQUALTO"
	Greater         Op = "COMPARE_GREATERTHAN"
	GreaterOrEqual  Op = "COMPARE_GREATERTHANOREQUALTO"
	DistinctFrom    Op = "COMPARE_DISTINCT_FROM"
	NotDistinctFrom Op = "COMPARE_NOT_DISTINCT_FROM"
)

// The operations of a Conjunction.
const (
	And Op = "CONJUNCTION_AND"
	Or  Op = "CONJUNCTION_OR"
)

// Some operations of an Operator. Slices, GROUPING and *COLUMNS() are others.
const (
	Not              Op = "OPERATOR_NOT"
	IsNull           Op = "OPERATOR_IS_NULL"
	IsNotNull        Op = "OPERATOR_IS_NOT_NULL"
	In               Op = "COMPARE_IN"
	NotIn            Op = "COMPARE_NOT_IN"
	Coalesce         Op = "OPERATOR_COALESCE"
	Try              Op = "OPERATOR_TRY"
	ArrayConstructor Op = "ARRAY_CONSTRUCTOR"
	ArrayExtract     Op = "ARRAY_EXTRACT"
	StructExtract    Op = "STRUCT_EXTRACT"
)

// Comparison compares two values.
type Comparison struct {
	ExprBase `sql:"class=COMPARISON"`
	Op       Op   `sql:"type"`
	Left     Expr `sql:"left"`
	Right    Expr `sql:"right"`
}

// Conjunction is AND or OR.
type Conjunction struct {
	ExprBase `sql:"class=CONJUNCTION"`
	Op       Op     `sql:"type"`
	Args     []Expr `sql:"children"`
}

// Operator is an operation that is built into the grammar, and is no function.
type Operator struct {
	ExprBase `sql:"class=OPERATOR"`
	Op       Op     `sql:"type"`
	Args     []Expr `sql:"children"`
}

// Between is BETWEEN. NOT BETWEEN is a Not around it.
type Between struct {
	ExprBase `sql:"class=BETWEEN,type=COMPARE_BETWEEN"`
	Arg      Expr `sql:"input"`
	Lower    Expr `sql:"lower"`
	Upper    Expr `sql:"upper"`
}

// Collate is COLLATE.
type Collate struct {
	ExprBase  `sql:"class=COLLATE,type=COLLATE"`
	Arg       Expr   `sql:"child"`
	Collation string `sql:"collation"`
}

// Lambda is a function's lambda or, where no function takes one, the JSON operator ->.
type Lambda struct {
	ExprBase `sql:"class=LAMBDA,type=LAMBDA"`
	// Params is one ColumnRef, or a call of row with several.
	Params Expr   `sql:"lhs"`
	Body   Expr   `sql:"expr"`
	Syntax string `sql:"syntax_type,optional"`
}

// Star is *, table.* or COLUMNS(...).
type Star struct {
	ExprBase         `sql:"class=STAR,type=STAR"`
	Table            string            `sql:"relation_name"`
	IsColumns        bool              `sql:"columns"`
	Pattern          Expr              `sql:"expr"`
	Exclude          []string          `sql:"exclude_list"`
	QualifiedExclude []QualifiedColumn `sql:"qualified_exclude_list"`
	Replace          []Replacement     `sql:"replace_list"`
	Rename           []Renaming        `sql:"rename_list"`
}

// QualifiedColumn is a column that a star's EXCLUDE or RENAME names.
type QualifiedColumn struct {
	Catalog string `sql:"catalog"`
	Schema  string `sql:"schema"`
	Table   string `sql:"table"`
	Column  string `sql:"column"`
}

// Replacement is an item of a star's REPLACE.
type Replacement struct {
	Column string `sql:"key"`
	With   Expr   `sql:"value"`
}

// Renaming is an item of a star's RENAME.
type Renaming struct {
	From QualifiedColumn `sql:"key"`
	To   string          `sql:"value"`
}

// Subquery is a query used as a value.
type Subquery struct {
	ExprBase `sql:"class=SUBQUERY,type=SUBQUERY"`
	// Kind is SCALAR, EXISTS or ANY, which is `Arg Op ANY (Query)` and also stands for IN.
	Kind  string `sql:"subquery_type"`
	Arg   Expr   `sql:"child"`
	Op    Op     `sql:"comparison_type"`
	Query Query  `sql:"subquery.node"`
}

// Parameter is ?, $1 or $name.
type Parameter struct {
	ExprBase `sql:"class=PARAMETER,type=VALUE_PARAMETER"`
	Name     string `sql:"identifier"`
}

// PositionalRef is a column by its number, as in #1.
type PositionalRef struct {
	ExprBase `sql:"class=POSITIONAL_REFERENCE,type=POSITIONAL_REFERENCE"`
	Index    int `sql:"index"`
}

// Default is the word DEFAULT, which parses in a SELECT but never runs.
type Default struct {
	ExprBase `sql:"class=DEFAULT,type=VALUE_DEFAULT"`
}

// NameOf returns an expression's alias, or the name of the column that it is, or "".
func NameOf(e Expr) string {
	if ref, ok := e.(*ColumnRef); ok && ref.Alias == "" {
		return ref.Parts[len(ref.Parts)-1]
	}
	return e.Base().Alias
}

// IsColumnsStar reports whether a node is COLUMNS(...).
func IsColumnsStar(n Node) bool {
	star, ok := n.(*Star)
	return ok && star.IsColumns
}

// ReadsOtherRows reports whether a node's value on one row can depend on other rows.
func ReadsOtherRows(n Node) bool { return Is[*Subquery](n) || Is[*WindowCall](n) }

// IsFixed reports whether an expression has one value, whatever the rows.
func IsFixed(e Expr) bool {
	return !Contains(func(n Node) bool {
		switch n := n.(type) {
		case *ColumnRef, *Star, *PositionalRef:
			return true
		case *FunctionCall:
			return IsAggregate(n) || n.Function().Meaning == Unnests
		}
		return ReadsOtherRows(n)
	}, e)
}
