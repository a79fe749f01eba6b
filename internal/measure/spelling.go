package measure

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// Partials merge by the text of their keys, but keys that DuckDB holds equal can
// be spelled in several ways: 0.0 and -0.0, 1 day and 24:00:00, or US and us under
// a collation. Partials keep such spellings apart, so that no order of rows picks
// one. Once all are known, DuckDB says which are equal, and their groups are merged.

// hasSpellings reports whether equal values of one of a measure's keys can differ as text.
func (c *compiledMeasure) hasSpellings(key int) bool {
	if c.keyTypes[key] == "VARCHAR" {
		return sql.Contains(sql.Is[*sql.Collate], c.by[key], c.from.From)
	}
	return slices.ContainsFunc([]string{"DOUBLE", "FLOAT", "INTERVAL"}, func(name string) bool { return strings.Contains(c.keyTypes[key], name) })
}

// spellingOf returns a key as text with no collation.
func spellingOf(key sql.Expr) sql.Expr {
	return sql.Call("decode", sql.Call("encode", sql.Cast(key, "VARCHAR")))
}

// findLabels gives each group one spelling, on both sides and in all measures of a breakdown.
func (s *Session) findLabels(ctx context.Context, measures []*compiledMeasure) error {
	type keyOfBreakdown struct {
		breakdown, sqlType string
		key                int
	}
	type keyOfMeasure struct {
		*compiledMeasure
		key       int
		spellings map[string]bool
	}
	seen := map[keyOfBreakdown]map[string]bool{}
	var keys []keyOfMeasure
	for i, c := range measures {
		c.labels = make([]map[string]string, len(c.by))
		for key := range c.by {
			if !c.hasSpellings(key) {
				continue
			}
			shared := keyOfBreakdown{cmp.Or(c.Breakdown, strconv.Itoa(i)), c.keyTypes[key], key}
			if seen[shared] == nil {
				seen[shared] = map[string]bool{}
			}
			c.collectSpellings(key, seen[shared])
			keys = append(keys, keyOfMeasure{c, key, seen[shared]})
		}
	}
	for _, k := range keys {
		var err error
		if k.labels[k.key], err = s.labelsOf(ctx, k.compiledMeasure, k.key, k.spellings); err != nil {
			return fmt.Errorf("%s: %w", k.Name, err)
		}
	}
	return nil
}

func (c *compiledMeasure) collectSpellings(key int, into map[string]bool) {
	for _, side := range [][]*target{c.base, c.head} {
		if side == nil {
			continue
		}
		for _, group := range side[0].result.Keys(c.grouping) {
			if _, values := partial.ParseKey(group); values[key] != nil {
				into[*values[key]] = true
			}
		}
	}
}

// labelsOf maps each spelling of a key to the shortest, and then the least, that equals it.
func (s *Session) labelsOf(ctx context.Context, c *compiledMeasure, key int, seen map[string]bool) (map[string]string, error) {
	if len(seen) == 0 {
		return nil, nil
	}
	spellings := slices.SortedFunc(maps.Keys(seen), func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b)) })
	own, err := s.DB.PrintQuery(ctx, c.from.Selecting(c.by[key]))
	if err != nil {
		return nil, err
	}
	// The key itself, over no rows, lends the union its collation and its type, which SQL may have no name for.
	query := fmt.Sprintf(`WITH own(k) AS (FROM (%s) LIMIT 0)
		SELECT unnest(list(i)), min(i) FROM (
		SELECT k, 0 AS i FROM own UNION ALL
		SELECT cast_to_type(unnest([%s]), (FROM own)), unnest(range(%d))) GROUP BY k`,
		overEmptyTables(c.relations, own), strings.Join(lists.Map(spellings, sql.Literal), ", "), len(spellings))
	labels := make(map[string]string, len(spellings))
	err = s.DB.Rows(ctx, scan.Statement{SQL: query}, scan.Limit{}, func(row scan.Row) error {
		spelling, label := row.Value(0).Int(), row.Value(1).Int()
		labels[spellings[spelling]] = spellings[label]
		return nil
	})
	return labels, err
}

// labelled returns one grouping of a query's partial as grouping 0, with the groups that have the same labels merged.
func (c *compiledMeasure) labelled(q *sharedQuery, p partial.Result, grouping int) partial.Result {
	return c.kindsIn(q).Regroup(p, grouping, func(values []*string) string {
		for key, spelling := range values {
			if spelling == nil {
				continue
			}
			if label, ok := c.labels[key][*spelling]; ok {
				values[key] = &label
			}
		}
		return partial.Key(0, values)
	})
}
