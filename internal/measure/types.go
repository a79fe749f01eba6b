package measure

import (
	"context"
	"errors"
	"fmt"

	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/support/panics"
)

// findTypes has DuckDB check measures on empty tables, and notes the types of
// their keys, values and aggregates. Those of one FROM clause go in one query, or a few.
func (e *execution) findTypes(ctx context.Context, measures []*compiledMeasure) error {
	var batches [][]*compiledMeasure
	latest := map[string]int{}
	for _, c := range measures {
		key := digest(sql.Encode(c.from), lists.Map(c.relations, relation.name))
		if c.needsKeys() {
			key = digest(key, sql.Encode(sql.Select(c.by...)))
		}
		at, ok := latest[key]
		if !ok || len(batches[at]) == describedAtOnce {
			at, batches = len(batches), append(batches, nil)
			latest[key] = at
		}
		batches[at] = append(batches[at], c)
	}
	return panics.Each(len(batches), parallelTables, func(i int) error {
		if len(batches[i]) > 1 && e.describe(ctx, batches[i]) == nil {
			return nil
		}
		// One at a time, an error has an owner.
		for _, c := range batches[i] {
			if err := e.describe(ctx, []*compiledMeasure{c}); err != nil {
				return fmt.Errorf("%s: %w", c.Name, err)
			}
		}
		return nil
	})
}

// describedAtOnce bounds a query's measures, since DuckDB's planning grows faster than they do.
const describedAtOnce = 128

// needsKeys reports that a measure can be checked only with its own GROUP BY: a subquery or a window may name a key.
func (c *compiledMeasure) needsKeys() bool { return sql.Contains(sql.ReadsOtherRows, c.tree) }

func (e *execution) describe(ctx context.Context, measures []*compiledMeasure) error {
	// Each expression is listed once, with all the places that wait for its type.
	var list []sql.Expr
	var keys []string
	waiting := map[string][]*string{}
	typesOf := func(exprs []sql.Expr, as func(sql.Expr) sql.Expr) []string {
		types := make([]string, len(exprs))
		for i, n := range exprs {
			key := sql.Encode(as(n))
			if waiting[key] == nil {
				list, keys = append(list, as(n)), append(keys, key)
			}
			waiting[key] = append(waiting[key], &types[i])
		}
		return types
	}
	itself := func(n sql.Expr) sql.Expr { return n }
	anyOne := func(n sql.Expr) sql.Expr { return sql.Call("first", n) }
	argument := func(n sql.Expr) sql.Expr {
		if call := sql.AsAggregate(n); call != nil && firstArgument(call) != nil {
			return anyOne(firstArgument(call))
		}
		return sql.Call("count_star")
	}
	secondArgument := func(n sql.Expr) sql.Expr {
		if call := sql.AsAggregate(n); call != nil && statistics[call.Name].args == 2 && len(call.Args) == 2 {
			return anyOne(call.Args[1])
		}
		return sql.Call("count_star")
	}
	for _, c := range measures {
		c.secondArgTypes = typesOf(c.calls, secondArgument)
		c.valueTypes, c.resultTypes = typesOf(c.values, itself), typesOf(c.calls, itself)
		c.argTypes, c.keyTypes = typesOf(c.calls, argument), typesOf(c.by, anyOne)
	}
	first := measures[0]
	query := first.from.Selecting(list...)
	if len(measures) == 1 || first.needsKeys() {
		query = query.GroupedBy(first.by...)
	}
	columns, err := e.columnsOf(ctx, query, first.relations)
	if err != nil {
		return err
	}
	if len(columns) != len(list) {
		return errors.New("the SQL gives several columns, and must give one")
	}
	for i, key := range keys {
		for _, place := range waiting[key] {
			*place = columns[i].Type
		}
	}
	return nil
}

// columnsOf has DuckDB check a bound query on empty tables.
func (s *Session) columnsOf(ctx context.Context, tree sql.Query, relations []relation) ([]scan.Column, error) {
	query, err := s.DB.PrintQuery(ctx, tree)
	if err != nil {
		return nil, err
	}
	return s.DB.Describe(ctx, overEmptyTables(relations, query))
}

// overEmptyTables puts a statement beneath relations that have no rows.
func overEmptyTables(relations []relation, query string) string {
	empty := make([]string, len(relations))
	for i, r := range relations {
		columns := r.table.Head.Schema.Fields()
		empty[i] = pick(scan.Empty(columns), columns, unmasked)
	}
	return with(relations, empty, query)
}
