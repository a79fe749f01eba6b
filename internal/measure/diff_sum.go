package measure

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/support/lists"
)

const surplusColumn = scan.SurplusColumn

// mergeSurplus is keepSurplus over some tables, which it drops, and some queries.
func (s *Session) mergeSurplus(ctx context.Context, t *Table, tables, queries []string) (string, error) {
	name, err := s.keepSurplus(ctx, t, append(queries, selectEach(tables)...))
	if err != nil {
		return "", err
	}
	return name, s.DB.Drop(ctx, tables...)
}

func selectEach(tables []string) []string {
	return lists.Map(tables, func(name string) string { return "FROM " + name })
}

// keepSurplus sums the surplus of each row over some queries, and keeps those that don't come to 0.
func (s *Session) keepSurplus(ctx context.Context, t *Table, queries []string) (string, error) {
	return s.sumSurplus(ctx, t, strings.Join(queries, " UNION ALL "), 0)
}

// DuckDB spills a grouping to disk, but can still run out of memory on one that is many times
// its limit. Such rows are split by splitBits of their hash, up to maxSplits times over.
const (
	splitBits = 4
	maxSplits = 3
)

func (s *Session) sumSurplus(ctx context.Context, t *Table, rows string, splits int) (string, error) {
	name, err := s.DB.Keep(ctx, t.Statement(fmt.Sprintf(
		"SELECT %s, CAST(sum(r.%s) AS BIGINT) AS %[2]s FROM (%s) AS r GROUP BY %[1]s HAVING sum(r.%[2]s) <> 0", t.columnList(), surplusColumn, rows)))
	if errors.Is(err, scan.ErrMemory) && splits < maxSplits {
		return s.sumInParts(ctx, t, rows, splits)
	}
	return name, err
}

// sumInParts is sumSurplus, a part at a time. Equal rows have equal hashes, so they share a part.
func (s *Session) sumInParts(ctx context.Context, t *Table, rows string, splits int) (string, error) {
	// DuckDB groups by the same hash, so a part must not be picked by that hash's own bits.
	part := fmt.Sprintf("(hash(hash(%s)) >> %d) %% %d", t.columnList(), splits*splitBits, 1<<splitBits)
	var tables []string
	err := s.DB.Spread(ctx, t.Statement(rows), part, func(rows string) error {
		name, err := s.sumSurplus(ctx, t, rows, splits+1)
		tables = append(tables, name)
		return err
	})
	if err != nil {
		return "", err
	}
	none := fmt.Sprintf("SELECT %s, CAST(0 AS BIGINT) AS %s FROM (%s)", t.columnList(), surplusColumn, scan.Empty(t.Head.Schema.Fields()))
	name, err := s.DB.Keep(ctx, t.Statement(strings.Join(append([]string{none}, selectEach(tables)...), " UNION ALL ")))
	if err != nil {
		return "", err
	}
	return name, s.DB.Drop(ctx, tables...)
}
