package measure

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/plan"
)

// queriesFor compiles the totals and the segments of count KPIs. A # in their SQL is the KPI's number.
func queriesFor(t *testing.T, count int, value string, by ...string) []*sharedQuery {
	side := lake.Side{Schema: iceberg.NewSchema(0,
		iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64},
		iceberg.NestedField{ID: 2, Name: "weight", Type: iceberg.PrimitiveTypes.Float64})}
	orders := &Table{TableChange: &lake.TableChange{Name: "sales.orders", Base: side, Head: side}}
	s := sessionWithoutTables(t)
	s.Table = func(context.Context, string) (*Table, error) { return orders, nil }
	var requests plan.Sheet
	for n := range count {
		numbered := func(sql string) []string { return []string{strings.ReplaceAll(sql, "#", fmt.Sprint(n))} }
		requests.Measure(plan.Measure{Table: orders.Name, Values: numbered(value)})
		for _, key := range by {
			requests.Measure(plan.Measure{Table: orders.Name, Values: numbered(value), By: numbered(key)})
		}
	}
	e := &execution{Session: s, queries: map[string]*sharedQuery{}}
	must(e.compile(t.Context(), requests.Measures))
	return e.order
}

func TestAnOrdinaryConfigTakesOneStatement(t *testing.T) {
	if queries := queriesFor(t, 30, "avg(weight) FILTER (id > #)", "id % 2", "id % 3", "id % 5"); len(queries) != 1 {
		t.Errorf("it has %d queries", len(queries))
	}
}

func TestEachGroupingComputesFewAggregatesOfOthers(t *testing.T) {
	const kpis, floatColumns = 100, 4
	statements := inStatements(queriesFor(t, kpis, "sum(weight * #)", "id + #"), 1_000_000)
	cells := 0
	for _, queries := range statements {
		columns, groupings := 0, 0
		for _, q := range queries {
			columns, groupings = columns+width(q.aggregates), groupings+len(q.groupings)
		}
		cells += columns * max(groupings, 1)
	}
	if cells > 5*kpis*floatColumns || len(statements) > kpis/4 {
		t.Errorf("%d statements aggregate %d cells of each row, for %d that are needed", len(statements), cells, kpis*floatColumns)
	}
}

func TestAFloatIsCutOnceForAllItsFilters(t *testing.T) {
	statements := inStatements(queriesFor(t, 100, "sum(weight) FILTER (id > #)"), 6)
	if len(statements) != 2 {
		t.Fatalf("400 columns take %d statements, want 2", len(statements))
	}
	a := &aggregation{named: map[string]string{}}
	a.add(statements[0][0])
	if text := a.sql("rows", "unit"); strings.Count(text, "trunc(") != 3+2 {
		t.Errorf("want the three limbs' SQL once in %s", text)
	}
}
