package spark

import (
	"context"
	"fmt"
	"strings"

	"github.com/wapgate/wapgate/internal/measure"
)

// Compare implements measure.Cluster.
func (c *Cluster) Compare(ctx context.Context, request measure.Comparison) error {
	plus, minus, err := sidesOf(ctx, request)
	if err != nil {
		return err
	}
	t := &translation{ctx: ctx, Cluster: c}
	columns := request.Table.Head.Schema.Fields()
	signed := func(side part, sign string) string {
		return t.union(request.Table, []part{side}, func(p projection) []string { return append(p.encodeAll(columns), sign+" AS sign") })
	}
	query := fmt.Sprintf("SELECT %s, sum(sign) AS surplus FROM (%s UNION ALL %s) GROUP BY %[1]s HAVING sum(sign) <> 0",
		columnNames(len(columns)), signed(plus, "1"), signed(minus, "-1"))
	if t.err != nil {
		return t.err
	}
	return c.fetch(ctx, fetch{query: query, decoded: append(decodeAll(columns), "surplus"), into: request.Into, maxRows: request.MaxRows})
}

// columnNames lists the names of the first n columns that cross.
func columnNames(n int) string {
	names := make([]string, n)
	for i := range names {
		names[i] = columnName(i)
	}
	return strings.Join(names, ", ")
}
