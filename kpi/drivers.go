package kpi

import (
	"cmp"
	"context"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/sql/analyze"
)

// mostSegments bounds the segments named as a move's drivers.
const mostSegments = 5

// The drivers of a KPI are the segments and rows that explain a move past a limit.
// They are for the reader: no gate sees them, so failing to find them fails nothing.

// askDrivingRows asks for the changed rows that add most to the move, if rows have a share in it.
func (k *impact) askDrivingRows(ctx context.Context, src *Source) {
	t, effect := k.rowEffect(ctx, src)
	if effect == "" {
		return
	}
	const column = `"(effect)"`
	changed := fmt.Sprintf(`(SELECT 'added' AS "(row)", %s AS %s, %s FROM added.%s UNION ALL SELECT 'removed', -%[1]s, %[3]s FROM removed.%[4]s)`,
		effect, column, tellingFirst(t, k.Reads), sql.TableIdent(t.Name))
	toward := "abs(" + column + ")"
	if k.total.moved && k.total.delta.Rat != nil {
		toward = fmt.Sprintf("%s * (%d)", column, k.total.delta.Rat.Sign())
	}
	k.drivingRows = src.Sheet.Query(plan.Query{Name: "the rows behind " + k.String(), Shown: true,
		SQL: fmt.Sprintf("SELECT * FROM %s AS r WHERE %s > 0 ORDER BY %[2]s DESC, r LIMIT %d", changed, toward, plan.SampleRows)})
}

// tellingFirst lists a table's columns with its key first, and then those that a
// KPI reads, since a narrow screen shows only the first few.
func tellingFirst(t Table, usage analyze.Usage) string {
	var ranks [3][]string
	for _, f := range t.Head.Schema.Fields() {
		rank := 2
		if slices.ContainsFunc(t.Key, func(name string) bool { return strings.EqualFold(name, f.Name) }) {
			rank = 0
		} else if slices.ContainsFunc(usage.Columns, func(c analyze.Column) bool { return c.Table == t.Name && c.RootID == f.ID }) {
			rank = 1
		}
		ranks[rank] = append(ranks[rank], sql.Ident(f.Name))
	}
	return strings.Join(slices.Concat(ranks[:]...), ", ")
}

// rowEffect returns SQL for what one row adds to a KPI's first sum or count: its
// numerator, if it is a ratio. It returns "" if rows have no such share.
func (k *impact) rowEffect(ctx context.Context, src *Source) (Table, string) {
	for _, leaf := range k.Leaves() {
		if leaf.Table == "" {
			continue
		}
		t, err := src.Table(ctx, leaf.Table)
		if err != nil || !t.Changed() {
			continue
		}
		expr, err := sql.ParseExpr(ctx, src.Parser, leaf.SQL)
		if err != nil {
			continue
		}
		// Ranking rows by a restricted column would give its cells away.
		for _, c := range leaf.Reads.Columns {
			if slices.ContainsFunc(t.Head.Schema.Fields(), func(f iceberg.NestedField) bool { return f.ID == c.RootID && t.Restricted.AnyWithin(f) }) {
				return Table{}, ""
			}
		}
		return t, effectOf(ctx, src.Parser, expr)
	}
	return Table{}, ""
}

func effectOf(ctx context.Context, parser sql.Parser, expr sql.Expr) string {
	var call *sql.FunctionCall
	sql.Walk(expr, func(n sql.Node) bool {
		call = cmp.Or(call, sql.AsAggregate(n))
		return call == nil
	})
	show := func(e sql.Expr) string {
		text, _ := sql.PrintExpr(ctx, parser, e) // The query is optional, and fails in turn.
		return sql.Enclose(text)
	}
	var effect string
	switch {
	case call == nil, call.Distinct:
		return ""
	case call.Name == "count_star":
		effect = "1"
	case call.Name == "sum", call.Name == "avg":
		effect = show(call.Args[0])
	default:
		return ""
	}
	if call.Filter != nil {
		effect = "CASE WHEN " + show(call.Filter) + " THEN " + effect + " END"
	}
	return "(" + effect + ")"
}

func (k *impact) drivers() *report.Drivers {
	r := &report.Drivers{Rows: k.drivingRows.Sample()}
	for _, b := range k.bySegment {
		r.Segments = append(r.Segments, segmentsOf(largest(b.figures))...)
	}
	if r.Rows == nil && r.Segments == nil {
		return nil
	}
	return r
}

// largest returns the fewest segments that make up four fifths of all movement.
// Those with a withheld figure are left out, since their rank would tell of it.
func largest(segments []figure) []figure {
	size := func(f figure) *big.Rat { return new(big.Rat).Abs(f.delta.Rat) }
	moved := slices.DeleteFunc(slices.Clone(segments), func(f figure) bool { return !f.moved || f.delta.Rat == nil || f.withheld.any() })
	slices.SortStableFunc(moved, func(a, b figure) int { return size(b).Cmp(size(a)) })
	rest := new(big.Rat)
	for _, f := range moved {
		rest.Add(rest, size(f))
	}
	rest.Mul(rest, big.NewRat(4, 5))
	for i, f := range moved {
		if rest.Sub(rest, size(f)); rest.Sign() <= 0 || i+1 == mostSegments {
			return moved[:i+1]
		}
	}
	return nil
}
