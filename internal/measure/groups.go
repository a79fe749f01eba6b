package measure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/scan"
)

// maxGroups bounds the segments or periods of one measure, on one side.
const maxGroups = 100_000

const (
	// probedRows of a query that reads over twice as many are searched for groups first.
	// That refuses `by: [id]` before DuckDB has built a group for each row.
	probedRows = 500_000
	// manyResults is how many rows an aggregation may give before its groups are counted.
	// With many files, a few groups rightly give as many.
	manyResults = 500_000
)

var errManyGroups = fmt.Errorf("it has more than %d groups; group by something coarser", maxGroups)

// mostGroups is how many groups of one grouping a query may meet. One statement may
// read the rows of all its targets at once, and each of those may have maxGroups.
func (q *sharedQuery) mostGroups() int { return maxGroups * max(len(q.targets), 1) }

// groupedQuery is an aggregation of some queries that is ready to run.
type groupedQuery struct {
	queries     []*sharedQuery
	definitions []string
	statement   scan.Statement
	// units are the driver's units that it reads, or nil for whole tables.
	units []lake.Unit
}

// runGrouped runs an aggregation, and refuses one with too many groups before it has them all.
func (s *Session) runGrouped(ctx context.Context, grouped groupedQuery, yield func(scan.Row) error) error {
	if !slices.ContainsFunc(grouped.queries, func(q *sharedQuery) bool { return len(q.groupings) > 0 }) {
		return s.DB.Rows(ctx, grouped.statement, scan.Limit{}, yield)
	}
	if grouped.worthSampling() {
		if err := s.countGroups(ctx, grouped, fmt.Sprintf(" LIMIT %d", probedRows)); err != nil {
			return err
		}
	}
	errMany := errors.New("the aggregation gives many rows")
	err := s.DB.Rows(ctx, grouped.statement, scan.Limit{Rows: scan.Bound{Max: manyResults, Over: errMany}}, yield)
	if !errors.Is(err, errMany) {
		return err
	}
	if err := s.countGroups(ctx, grouped, ""); err != nil {
		return err
	}
	return s.DB.Rows(ctx, grouped.statement, scan.Limit{}, yield)
}

// worthSampling reports that a sample costs little beside the query. That of a join would build the whole of its other side.
func (g groupedQuery) worthSampling() bool {
	return lake.Rows(g.units) > 2*probedRows && len(g.queries[0].relations) == 1
}

// countGroups fails if a grouping has too many groups in the query's rows, or in those within a LIMIT clause.
func (s *Session) countGroups(ctx context.Context, grouped groupedQuery, limit string) error {
	for _, q := range grouped.queries {
		for _, g := range q.groupings {
			err := s.widening(ctx, q.from.Selecting(asKeys(g.Keys)...), func(rows string) error {
				query := "SELECT 0 FROM (SELECT DISTINCT * FROM (SELECT * FROM (" + rows + ")" + limit + "))"
				most := scan.Limit{Rows: scan.Bound{Max: int64(q.mostGroups()), Over: errManyGroups}}
				statement := scan.Statement{SQL: with(grouped.queries[0].relations, grouped.definitions, query), Secret: grouped.statement.Secret}
				return s.DB.Rows(ctx, statement, most, func(scan.Row) error { return nil })
			})
			if errors.Is(err, errManyGroups) {
				return fmt.Errorf("%s: %w", g.Owner, errManyGroups)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

// groupsMet holds the groups that a scan has met in each grouping, since each of its batches may be within the limit.
type groupsMet map[*Grouping]map[string]bool

func (met groupsMet) add(q *sharedQuery, partials []partial.Result) error {
	if len(q.groupings) == 0 {
		return nil
	}
	for _, p := range partials {
		for key := range p {
			number, _, _ := strings.Cut(key, " ")
			at, _ := partial.ParseKey(number)
			g := &q.groupings[at]
			if met[g] == nil {
				met[g] = map[string]bool{}
			}
			met[g][key] = true
			if len(met[g]) > q.mostGroups() {
				return fmt.Errorf("%s: %w", g.Owner, errManyGroups)
			}
		}
	}
	return nil
}
