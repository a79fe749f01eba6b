package measure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
)

// keys returns what an opaque query groups by.
func (q *sharedQuery) keys() []sql.Expr {
	if len(q.groupings) == 0 {
		return nil
	}
	return q.groupings[0].Keys
}

// computeOpaque computes a query whose aggregates don't merge, over all of a target's rows. DuckDB has them as they were written, but for quantiles.
func (s *Session) computeOpaque(ctx context.Context, q *sharedQuery, t *target) (result partial.Result, err error) {
	if plain, ok := q.values.(*quantile); ok {
		return plain.compute(ctx, s, q, t)
	}
	keys := q.keys()
	list := slices.Clone(keys)
	var cells []string
	for i := range keys {
		cells = append(cells, fmt.Sprintf("CAST(#%d AS VARCHAR)", i+1))
	}
	for _, agg := range q.aggregates {
		list = append(list, agg.arg)
		cells = append(cells, plan.Cell(fmt.Sprintf("#%d", len(list)), agg.sqlType))
	}
	tree := inOrder(q.from.Selecting(list...).GroupedBy(keys...))
	definitions, secret, err := s.define(ctx, q, tree, t, nil)
	if err != nil {
		return nil, err
	}
	err = s.widening(ctx, tree, func(rows string) error {
		result = partial.Result{}
		query := with(q.relations, definitions, "SELECT "+strings.Join(cells, ", ")+" FROM ("+rows+")")
		return s.DB.Rows(ctx, scan.Statement{SQL: query, Secret: secret}, scan.Limit{}, func(row scan.Row) error {
			values := row.Values()
			key, states := groupKey(0, values[:len(keys)]), make([]partial.State, len(q.aggregates))
			for i, agg := range q.aggregates {
				states[i] = agg.kind.FromCells(values[len(keys)+i:][:1])
			}
			if result[key] != nil && !slices.Equal(result[key], states) {
				return errors.New("the SQL gives a figure for each row, and must give one for them all")
			}
			result[key] = states
			return nil
		})
	})
	return result, err
}
