package initialize

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/sql/analyze"
	"github.com/wapgate/wapgate/internal/support/lists"
)

const (
	// A column is a closed set if it has at most mostValues, each on rowsPerValue rows on average.
	mostValues   = 12
	rowsPerValue = 5
)

// label matches a value that is a code or a few words, and not somebody's free text.
const label = `[\pL\pN][\pL\pN _./&+-]*`

func (t *profiledTable) expect(format string, args ...any) {
	t.checks = append(t.checks, fmt.Sprintf(format, args...))
}

func names(columns []*column) []string {
	return lists.Map(columns, func(c *column) string { return c.Name })
}

func (t *profiledTable) proposeChecks(ctx context.Context) error {
	if t.Rows == 0 {
		return nil
	}
	full := slices.DeleteFunc(slices.Clone(t.columns), func(c *column) bool { return c.Required || c.cells < t.Rows })
	if len(full) > 0 {
		t.expect("not_null: %s", list(names(full)))
	}
	// The bounds are round numbers, since the least and greatest values are cells.
	for _, c := range t.open() {
		switch {
		case c.cells == 0 || c.negative > 0:
		case c.is(analyze.Share) && c.overOne == 0:
			t.expect("between: {column: %s, min: 0, max: 1}", scalar(c.Name))
		case c.is(analyze.Amount), c.is(analyze.Factor):
			t.expect("between: {column: %s, min: 0}", scalar(c.Name))
		}
	}
	return t.proposeSets(ctx)
}

// proposeSets lists the values of the columns that hold a few labels.
func (t *profiledTable) proposeSets(ctx context.Context) error {
	few := slices.DeleteFunc(t.open(), func(c *column) bool {
		return !c.text() || c.suspect() || c.distinct > 2*mostValues || c.cells < 2*rowsPerValue
	})
	if len(few) == 0 {
		return nil
	}
	var aggregates []string
	for _, c := range few {
		// A comma is in no label, and ? stands for any value that isn't one.
		aggregates = append(aggregates, fmt.Sprintf("string_agg(DISTINCT CASE WHEN length(%s) <= 32 AND regexp_full_match(%[1]s, %[2]s) THEN %[1]s WHEN %[1]s IS NOT NULL THEN '?' END, ',')",
			c.sql, sql.Literal(label)))
	}
	result, err := t.session.Query(ctx, plan.Query{Name: "profile " + t.Name, SQL: "SELECT " + strings.Join(aggregates, ", ") + " FROM " + t.from()})
	if err != nil {
		return err
	}
	for i, c := range few {
		values := slices.Sorted(strings.SplitSeq(*result.Rows[0][i].Text, ","))
		if n := len(values); n >= 2 && n <= mostValues && int64(n*rowsPerValue) <= c.cells && !slices.Contains(values, "?") {
			t.expect("in_set: {column: %s, values: %s}", scalar(c.Name), list(values))
		}
	}
	return nil
}
