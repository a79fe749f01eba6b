package kpi

import (
	"context"
	"slices"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/sql"
)

// Blended names the KPIs whose totals are made of many rows, as sums, counts, means and
// spreads are. Another's total may be one row's cell: that of max(salary) is.
func Blended(ctx context.Context, parser sql.Parser, kpis map[string]config.KPI) ([]string, error) {
	defined, err := Define(ctx, parser, kpis)
	if err != nil {
		return nil, err
	}
	picking := map[*Definition]bool{}
	for _, d := range defined {
		if d.Expr != "" {
			continue
		}
		if picking[d], err = d.mayPickACell(ctx, parser); err != nil {
			return nil, err
		}
	}
	var names []string
	for _, d := range defined {
		if !slices.ContainsFunc(d.Leaves(), func(leaf *Definition) bool { return picking[leaf] }) {
			names = append(names, d.Name)
		}
	}
	return names, nil
}

func (d *Definition) mayPickACell(ctx context.Context, parser sql.Parser) (bool, error) {
	expr, err := sql.ParseExpr(ctx, parser, d.SQL)
	if err != nil || picks(expr) {
		return true, err
	}
	if d.From == "" {
		return false, nil
	}
	from, err := sql.ParseFrom(ctx, parser, d.From)
	if err != nil {
		return true, err
	}
	// A sum over one picked row is that row's cell.
	for query := range sql.All[*sql.SelectQuery](from.From) {
		limited := slices.ContainsFunc(query.Modifiers, func(m sql.Modifier) bool { return sql.Is[*sql.Limit](m) })
		ungrouped := len(query.GroupBy) == 0 && query.Grouping == sql.GroupAsListed
		picked := slices.ContainsFunc(query.List, func(e sql.Expr) bool { return sql.Contains(sql.IsAggregate, e) && picks(e) })
		if limited || ungrouped && picked {
			return true, nil
		}
	}
	return false, nil
}

// picks reports that a column reaches an expression's value by any way but an aggregate that blends.
func picks(expr sql.Expr) (found bool) {
	sql.Walk(expr, func(n sql.Node) bool {
		if call := sql.AsAggregate(n); call != nil && blends(call.Function()) {
			return false
		}
		if query, ok := n.(*sql.SelectQuery); ok {
			found = found || slices.ContainsFunc(query.List, picks)
			return false
		}
		found = found || sql.Is[*sql.ColumnRef](n) || sql.Is[*sql.Star](n)
		return true
	})
	return found
}

func blends(f sql.Function) bool {
	return !f.PicksOne && (f.Merges || f.Secrecy != sql.Reveals || f.Meaning == sql.GeometricMean || f.Meaning == sql.WeightedMean)
}
