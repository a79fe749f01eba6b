package measure

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// formula evaluates expressions over rows of named figures. It does arithmetic itself,
// exactly, because DuckDB divides decimals as floats. The rest it leaves to
// DuckDB, which is given each figure in its own type, and all rows at once.
type formula struct {
	session *Session
	// rows all have the same names.
	rows []figures
}

// figures are keyed by name, in lower case.
type figures map[string]plan.Value

func (row figures) secret() bool {
	for _, v := range row {
		if v.Secret {
			return true
		}
	}
	return false
}

// only returns the formula for some of its rows, given by number.
func (f formula) only(rows []int) formula {
	return formula{f.session, lists.Map(rows, func(row int) figures { return f.rows[row] })}
}

// everyRow returns the numbers of all rows.
func (f formula) everyRow() []int {
	rows := make([]int, len(f.rows))
	for i := range rows {
		rows[i] = i
	}
	return rows
}

// derivation is an expression that is bound, and checked for inputs of some types.
type derivation struct {
	tree    sql.Expr
	sqlType string
}

// Derive evaluates SQL in which the names of figures stand for their values, once for each row.
// A name has the same Type in every row, and the results have theirs.
func (s *Session) Derive(ctx context.Context, text string, rows []map[string]plan.Value) ([]plan.Value, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	f, types := formula{s, make([]figures, len(rows))}, map[string]string{}
	for i, row := range rows {
		f.rows[i] = make(figures, len(row))
		for name, v := range row {
			name = strings.ToLower(name)
			f.rows[i][name], types[name] = v, v.Type
		}
	}
	d, err := s.derivationOf(ctx, text, types)
	if err != nil {
		return nil, err
	}
	values, err := f.eval(ctx, d.tree)
	for i := range values {
		values[i].Type, values[i].Secret = d.sqlType, f.rows[i].secret()
	}
	return values, err
}

func (s *Session) derivationOf(ctx context.Context, text string, types map[string]string) (derivation, error) {
	key := digest(text, types)
	if d, ok := s.derivations[key]; ok {
		return d, nil
	}
	expr, err := sql.ParseExpr(ctx, s.DB, text)
	if err != nil {
		return derivation{}, err
	}
	b, err := s.bind(ctx, sql.Select(expr), false, slices.Collect(maps.Keys(types))...)
	if err != nil {
		return derivation{}, err
	}
	d, nulls := derivation{tree: b.tree.(*sql.SelectQuery).List[0]}, formula{s, []figures{{}}}
	for name, sqlType := range types {
		nulls.rows[0][name] = plan.Value{Type: sqlType}
	}
	err = nulls.selecting(ctx, []sql.Expr{d.tree}, func(query string) error {
		columns, err := s.DB.Describe(ctx, query)
		if err == nil {
			d.sqlType = columns[0].Type
		}
		return err
	})
	if err == nil {
		s.derivations[key] = d
	}
	return d, err
}

// eval returns the value of expr in each row. Its Type is for the caller to set.
func (f formula) eval(ctx context.Context, expr sql.Expr) ([]plan.Value, error) {
	if len(f.rows) == 0 {
		return nil, nil
	}
	if values, ok := f.leaf(expr); ok {
		return values, nil
	}
	work := f.operate
	if sql.Is[*sql.CaseExpr](expr) {
		work = f.choose
	}
	values := make([]plan.Value, len(f.rows))
	left, err := work(ctx, expr, values)
	if err == nil {
		err = f.delegate(ctx, expr, left, values)
	}
	if err != nil {
		return nil, err
	}
	return values, nil
}

// operate fills in the values that apply can work out, and returns the rows that are left to DuckDB.
func (f formula) operate(ctx context.Context, expr sql.Expr, values []plan.Value) (left []int, err error) {
	open := f.everyRow()
	name, operands := operation(expr)
	if name == "" {
		return open, nil
	}
	args := make([][]plan.Value, len(f.rows))
	for i, operand := range operands {
		given, err := f.only(open).eval(ctx, operand)
		if err != nil {
			return nil, err
		}
		var stillOpen []int
		for at, row := range open {
			switch v := given[at]; {
			case !isNumberOrNull(v):
				left = append(left, row)
			case name == "coalesce" && (!v.Null() || i == len(operands)-1):
				values[row] = v
			default:
				args[row], stillOpen = append(args[row], v), append(stillOpen, row)
			}
		}
		open = stillOpen
	}
	for _, row := range open {
		var ok bool
		if values[row], ok = apply(name, expr, args[row]); !ok {
			left = append(left, row)
		}
	}
	return left, nil
}

func isNumberOrNull(v plan.Value) bool { return v.Text == nil || v.Float }

func (f formula) leaf(n sql.Expr) ([]plan.Value, bool) {
	if column, ok := n.(*sql.ColumnRef); ok && len(column.Parts) == 1 {
		name := strings.ToLower(column.Parts[0])
		_, ok := f.rows[0][name]
		return lists.Map(f.rows, func(row figures) plan.Value { return row[name] }), ok
	}
	if v, ok := constant(n); ok {
		return slices.Repeat([]plan.Value{v}, len(f.rows)), true
	}
	return nil, false
}

// constant reads a null or a number.
func constant(n sql.Expr) (plan.Value, bool) {
	c, ok := n.(*sql.Constant)
	if !ok {
		return plan.Value{}, false
	}
	number := c.Value.Number()
	switch {
	case number == nil:
		return plan.Value{}, c.Value.IsNull
	case c.Value.Type.ID == "DOUBLE":
		return plan.Value{Rat: number, Scale: -1}, true
	}
	return plan.Value{Rat: number, Scale: plan.ScaleOf(c.Value.Type.Name())}, true
}

// choose is operate for a CASE. A branch is worked out only for the rows that take it.
func (f formula) choose(ctx context.Context, expr sql.Expr, values []plan.Value) (left []int, err error) {
	take := func(branch sql.Expr, rows []int) error {
		given, err := f.only(rows).eval(ctx, branch)
		for at, v := range given {
			values[rows[at]] = v
			if !isNumberOrNull(v) {
				// The other branches may make a number of it.
				left = append(left, rows[at])
			}
		}
		return err
	}
	n, open := expr.(*sql.CaseExpr), f.everyRow()
	for _, branch := range n.Branches {
		conditions, err := f.only(open).eval(ctx, branch.When)
		if err != nil {
			return nil, err
		}
		var chosen, stillOpen []int
		for at, holds := range conditions {
			switch {
			case holds.Null() || holds.Text != nil && *holds.Text == "false":
				stillOpen = append(stillOpen, open[at])
			case holds.Text != nil && *holds.Text == "true":
				chosen = append(chosen, open[at])
			default:
				left = append(left, open[at])
			}
		}
		if err := take(branch.Then, chosen); err != nil {
			return nil, err
		}
		open = stillOpen
	}
	err = take(n.Else, open)
	return left, err
}
