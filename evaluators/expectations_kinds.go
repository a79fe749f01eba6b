package evaluators

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/sql"
)

// A kind measures one kind of expectation. The Rego knows no kinds: it judges a
// check by its failing rows, or by its bound.
type kind struct {
	// plan asks for what the check needs, and makes it due, unless it doesn't bear on this change.
	plan func(*check, context.Context) error
	// details tells apart the checks that one expectation makes. Findings' ids depend on it.
	details func(config.Expectation) []string
}

// kinds has an entry for each of config.ExpectationKinds.
var kinds = map[string]kind{
	"not_null": {(*check).planNotNull, func(x config.Expectation) []string { return x.NotNull }},
	"unique": {inheriting((*check).planUnique), func(x config.Expectation) []string {
		if x.NullsEqual {
			return one("%s: nulls equal", sortedText(x.Unique))
		}
		return one("%s", sortedText(x.Unique))
	}},
	"in_set": {(*check).planInSet, func(x config.Expectation) []string {
		return one("%s: %s", x.InSet.Column, sortedText(x.InSet.Values))
	}},
	"between": {(*check).planBetween, func(x config.Expectation) []string {
		return one("%s: %s", x.Between.Column, rangeText(x.Between.Min, x.Between.Max))
	}},
	"matches": {(*check).planMatches, func(x config.Expectation) []string {
		return one("%s: %s", x.Matches.Column, x.Matches.Pattern)
	}},
	"references": {inheriting((*check).planReferences), func(x config.Expectation) []string {
		return one("%s: %s.%s", x.References.Column, x.References.Table, cmp.Or(x.References.To, x.References.Column))
	}},
	"fresh": {(*check).planFresh, func(x config.Expectation) []string {
		return one("%s: %s", x.Fresh.Column, durationText(seconds(x.Fresh.Within)))
	}},
	"row_count": {(*check).planRowCount, func(x config.Expectation) []string { return slices.Collect(maps.Keys(rowBounds(x.RowCount))) }},
	"sql":       {(*check).planSQL, func(x config.Expectation) []string { return []string{x.SQL} }},
}

func one(format string, args ...any) []string { return []string{fmt.Sprintf(format, args...)} }

func sortedText(values []string) string {
	return strings.Join(slices.Sorted(slices.Values(values)), ", ")
}

func rangeText[T any](low, high *T) string {
	switch {
	case low == nil:
		return fmt.Sprint("at most ", *high)
	case high == nil:
		return fmt.Sprint("at least ", *low)
	}
	return fmt.Sprint(*low, " to ", *high)
}

// planCells measures a check on one column, given what writes the SQL condition of a cell that fails.
func (c *check) planCells(ctx context.Context, column string, fails func(cell string, column iceberg.Type) string) error {
	cell, err := c.column(c.table, column)
	if err != nil {
		return err
	}
	f, _ := c.table.field(column) // c.column has found it.
	return c.planRows(ctx, fails(cell, f.Type))
}

func (c *check) planNotNull(ctx context.Context) error {
	return c.planCells(ctx, c.detail, func(cell string, _ iceberg.Type) string { return cell + " IS NULL" })
}

func (c *check) planMatches(ctx context.Context) error {
	return c.planCells(ctx, c.rule.Matches.Column, func(cell string, _ iceberg.Type) string {
		return "NOT regexp_matches(CAST(" + cell + " AS VARCHAR), " + sql.Literal(c.rule.Matches.Pattern) + ")"
	})
}

func (c *check) planSQL(ctx context.Context) error {
	if _, err := sql.ParseExpr(ctx, c.subject.parser, c.rule.SQL); err != nil {
		return err
	}
	return c.planRows(ctx, "NOT "+sql.Enclose(c.rule.SQL))
}
