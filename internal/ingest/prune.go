package ingest

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
)

// prune drops the units whose column bounds show that no row can match, so
// that replacing one day doesn't open every file of the table. In any doubt it
// keeps them: bounds may prune, and never decide.
func (f *filter) prune(ctx context.Context, schema *iceberg.Schema, units []lake.Unit) []lake.Unit {
	b := &bounder{ctx: ctx, db: f.db, schema: schema}
	condition := b.possible(f.tree)
	if len(b.fields) == 0 || len(units) == 0 {
		return units
	}
	names, rows := []string{"unit"}, make([]string, len(units))
	for i := range b.fields {
		names = append(names, bound("lower", i), bound("upper", i))
	}
	for i, unit := range units {
		row := []string{strconv.Itoa(i)}
		for _, field := range b.fields {
			lower, upper := lake.Bounds(unit.Data, field)
			row = append(row, boundValue(lower, field), boundValue(upper, field))
		}
		rows[i] = "(" + strings.Join(row, ", ") + ")"
	}
	query := fmt.Sprintf("SELECT unit FROM (VALUES %s) AS bounds(%s) WHERE %s IS NOT FALSE ORDER BY bounds.unit",
		strings.Join(rows, ", "), strings.Join(names, ", "), condition)
	var kept []lake.Unit
	if err := f.db.Rows(ctx, scan.Statement{SQL: query}, scan.Limit{}, func(row scan.Row) error {
		kept = append(kept, units[row.Value(0).Int()])
		return nil
	}); err != nil {
		return units
	}
	return kept
}

func bound(side string, i int) string { return fmt.Sprintf("%s_%d", side, i) }

func boundValue(data []byte, field iceberg.NestedField) string {
	if data != nil {
		if literal, err := iceberg.LiteralFromBytes(field.Type, data); err == nil {
			if constant, err := scan.Constant(literal.Any(), field.Type); err == nil {
				return constant
			}
		}
	}
	sqlType, _ := scan.SQLType(field.Type)
	return "NULL::" + sqlType
}

// bounder turns a condition on rows into one on their bounds, which is false
// only if the first holds for no row between them.
type bounder struct {
	ctx    context.Context
	db     *scan.DB
	schema *iceberg.Schema
	fields []iceberg.NestedField
}

func (b *bounder) possible(condition sql.Expr) string {
	var parts []string
	joint := " OR "
	switch e := condition.(type) {
	case *sql.Between:
		return b.between(e.Arg, e.Lower, e.Upper)
	case *sql.Comparison:
		return b.comparison(e)
	case *sql.Conjunction:
		if e.Op == sql.And {
			joint = " AND "
		}
		for _, arg := range e.Args {
			parts = append(parts, b.possible(arg))
		}
	case *sql.Operator:
		if e.Op != sql.In {
			return "true"
		}
		for _, item := range e.Args[1:] {
			parts = append(parts, b.between(e.Args[0], item, item))
		}
	default:
		return "true"
	}
	return "(" + strings.Join(parts, joint) + ")"
}

func (b *bounder) comparison(e *sql.Comparison) string {
	switch e.Op {
	case sql.Equal:
		return b.between(e.Left, e.Right, e.Right)
	case sql.Greater:
		return b.compare(e.Left, "upper", ">", e.Right)
	case sql.GreaterOrEqual:
		return b.compare(e.Left, "upper", ">=", e.Right)
	case sql.Less:
		return b.compare(e.Left, "lower", "<", e.Right)
	case sql.LessOrEqual:
		return b.compare(e.Left, "lower", "<=", e.Right)
	}
	return "true"
}

func (b *bounder) between(term, low, high sql.Expr) string {
	return "(" + b.compare(term, "upper", ">=", low) + " AND " + b.compare(term, "lower", "<=", high) + ")"
}

// compare handles a column, or a timestamp cast to a date, against a constant.
func (b *bounder) compare(term sql.Expr, side, operator string, constant sql.Expr) string {
	cast := ""
	if e, ok := term.(*sql.CastExpr); ok && e.To.ID == "DATE" {
		term, cast = e.Arg, "::DATE"
	}
	column, ok := term.(*sql.ColumnRef)
	if !ok || len(column.Parts) != 1 || !isConstant(constant) {
		return "true"
	}
	field, ok := b.schema.FindFieldByNameCaseInsensitive(column.Parts[0])
	if !ok || !keepsOrder(field.Type, cast != "", constant) {
		return "true"
	}
	value, err := sql.PrintExpr(b.ctx, b.db, constant)
	if err != nil {
		return "true"
	}
	i := slices.IndexFunc(b.fields, func(known iceberg.NestedField) bool { return known.ID == field.ID })
	if i < 0 {
		i, b.fields = len(b.fields), append(b.fields, field)
	}
	return fmt.Sprintf("(%s%s %s %s)", bound(side, i), cast, operator, value)
}

func isConstant(e sql.Expr) bool {
	if cast, ok := e.(*sql.CastExpr); ok {
		return isConstant(cast.Arg)
	}
	return sql.Is[*sql.Constant](e)
}

// keepsOrder leaves out floats, whose bounds ignore NaN, and text compared as anything but text.
func keepsOrder(t iceberg.Type, cast bool, constant sql.Expr) bool {
	switch t.(type) {
	case iceberg.StringType:
		literal, ok := constant.(*sql.Constant)
		return !cast && ok && literal.Value.Type.ID == "VARCHAR"
	case iceberg.Float32Type, iceberg.Float64Type:
		return false
	}
	return familyOf(t) == temporal || familyOf(t) == numeric && !cast
}
