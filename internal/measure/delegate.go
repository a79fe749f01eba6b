package measure

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// delegatedAtOnce bounds the rows that one statement holds.
const delegatedAtOnce = 2048

// delegate has DuckDB fill in the values of some rows. Those whose figures have the same types go in one statement.
func (f formula) delegate(ctx context.Context, expr sql.Expr, rows []int, values []plan.Value) error {
	if len(rows) == 0 {
		return nil
	}
	alike := map[string][]int{}
	names := f.names(expr)
	for _, row := range rows {
		var types strings.Builder
		for _, name := range names {
			_, sqlType := typedLiteral(f.rows[row][name])
			types.WriteString(sqlType + " ")
		}
		alike[types.String()] = append(alike[types.String()], row)
	}
	for _, types := range slices.Sorted(maps.Keys(alike)) {
		for batch := range slices.Chunk(alike[types], delegatedAtOnce) {
			answers, err := f.only(batch).recall(ctx, expr)
			if err != nil {
				return err
			}
			for at, row := range batch {
				values[row] = answers[at]
			}
		}
	}
	return nil
}

// names returns those of the figures that an expression may read.
func (f formula) names(expr sql.Node) []string {
	read := map[string]bool{}
	for column := range sql.All[*sql.ColumnRef](expr) {
		for _, part := range column.Parts {
			read[strings.ToLower(part)] = true
		}
	}
	all := sql.Contains(func(n sql.Node) bool { return sql.Is[*sql.Star](n) || sql.Is[*sql.PositionalRef](n) }, expr)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.rows[0])), func(name string) bool { return !all && !read[name] })
}

// recall is ask, unless the session has the answer.
func (f formula) recall(ctx context.Context, expr sql.Expr) ([]plan.Value, error) {
	key := digest(sql.Encode(expr), len(f.rows), f.columns(expr, false))
	if values, known := f.session.answers[key]; known {
		return values, nil
	}
	values, err := f.ask(ctx, expr)
	if err == nil {
		f.session.answers[key] = values
	}
	return values, err
}

// ask returns DuckDB's value for each row. If that fails it halves them, so that one row's trouble moves no other's figure.
func (f formula) ask(ctx context.Context, expr sql.Expr) (values []plan.Value, err error) {
	secret := slices.ContainsFunc(f.rows, figures.secret)
	err = f.selecting(ctx, []sql.Expr{sql.Cast(expr, "VARCHAR"), sql.Call("typeof", expr)}, func(query string) error {
		values = nil
		return f.session.DB.Text(ctx, scan.Statement{SQL: query, Secret: secret}, func(row []*string) error {
			values = append(values, plan.ParseValue(row[0], *row[1]))
			return nil
		})
	})
	switch {
	case err == nil && len(values) == len(f.rows):
		return values, nil
	case err == nil && len(f.rows) == 1:
		// An unnest gave several values, of which the last stands, or none, which is null.
		var last plan.Value
		if len(values) > 0 {
			last = values[len(values)-1]
		}
		return []plan.Value{last}, nil
	case len(f.rows) == 1 || errors.Is(err, scan.ErrLimit):
		return nil, err
	}
	half := len(f.rows) / 2
	if values, err = (formula{f.session, f.rows[:half]}).ask(ctx, expr); err != nil {
		return nil, err
	}
	rest, err := formula{f.session, f.rows[half:]}.ask(ctx, expr)
	return append(values, rest...), err
}

// selecting runs a select list over the rows. Products of decimals soon outgrow
// DuckDB's 38 digits; if it fails on a lone row, it is given them as doubles.
func (f formula) selecting(ctx context.Context, list []sql.Expr, run func(query string) error) error {
	attempt := func(decimalsAsDoubles bool) error {
		tree := sql.Select(list...)
		return f.session.widening(ctx, tree, func(query string) error {
			return run(query + " FROM (SELECT " + f.columns(tree, decimalsAsDoubles) + ")")
		})
	}
	err := attempt(false)
	if err != nil && len(f.rows) == 1 && attempt(true) == nil {
		return nil
	}
	return err
}

// columns returns a select list that gives the rows, with the figures that an expression may read.
func (f formula) columns(expr sql.Node, decimalsAsDoubles bool) string {
	columns := lists.Map(f.names(expr), func(name string) string { return f.column(name, decimalsAsDoubles) + " AS " + sql.Ident(name) })
	first := "NULL"
	if len(columns) == 0 {
		first = fmt.Sprintf("unnest(range(%d))", len(f.rows))
	}
	return strings.Join(append([]string{first}, columns...), ", ")
}

// column returns SQL that gives a name's figure in each row.
func (f formula) column(name string, decimalsAsDoubles bool) string {
	literals := make([]string, len(f.rows))
	var sqlType string
	for i, row := range f.rows {
		v := row[name]
		if decimalsAsDoubles && strings.HasPrefix(v.Type, "DECIMAL") {
			v.Type = "DOUBLE"
		}
		literals[i], sqlType = typedLiteral(v)
	}
	if len(literals) == 1 {
		return "CAST(" + literals[0] + " AS " + sqlType + ")"
	}
	return "CAST(unnest([" + strings.Join(literals, ", ") + "]) AS " + sqlType + ")"
}

// typedLiteral writes a figure as a SQL string, and gives its type, or a wider one if it has outgrown that.
func typedLiteral(v plan.Value) (literal, sqlType string) {
	switch {
	case v.Null():
		return "NULL", v.Type
	case !isNumberOrNull(v):
		return sql.Literal(*v.Text), v.Type
	}
	if own, exact := plan.ExactTypeOf(v.Type); exact && v.Rat != nil {
		wider := "HUGEINT"
		if strings.HasPrefix(v.Type, "DECIMAL") {
			wider = fmt.Sprintf("DECIMAL(38,%d)", own.Scale)
		}
		for _, sqlType := range []string{v.Type, wider} {
			if t, _ := plan.ExactTypeOf(sqlType); t.Holds(v.Rat) {
				return sql.Literal(v.Rat.FloatString(t.Scale)), sqlType
			}
		}
	}
	if v.Type != "FLOAT" || !fitsFloat(v) {
		v.Type = "DOUBLE"
	}
	return sql.Literal(strconv.FormatFloat(v.Float64(), 'g', -1, 64)), v.Type
}
