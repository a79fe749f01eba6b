package measure

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/mask/token"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
)

const (
	// recentLoads is how many of main's loads are searched for a token. A manifest stands for a load.
	recentLoads = 20
	// The search may read as much as that many loads like this one, or else this much.
	recentFiles = 64
	recentRows  = 1_000_000
)

// Repeats counts a load's distinct tokens, and those of them that older rows hold too.
type Repeats struct{ Tokens, Known int64 }

// RepeatedTokens looks for the tokens that some commits add to a field in the files that the change
// removes, and in main's newest. If it finds none, earlier gives the same counts for the loads that it
// searched, newest first, but for the oldest. The field must be in no list or map.
func (s *Session) RepeatedTokens(ctx context.Context, t *Table, f mask.Field, commits []lake.Commit) (added Repeats, earlier []Repeats, err error) {
	// As a rule the last load settles it.
	for _, loads := range []int{1, recentLoads} {
		recent, err := newestLoads(ctx, t, loads)
		if err != nil {
			return added, nil, err
		}
		counted, err := s.countRepeats(ctx, t, f, commits, recent)
		if err != nil {
			return added, nil, fmt.Errorf("the tokens of %s.%s: %w", t.Name, f.Path, err)
		}
		added, earlier = counted[0], counted[1:max(1, len(recent))]
		if added.Known > 0 || added.Tokens == 0 {
			return added, nil, nil
		}
	}
	return added, earlier, nil
}

// newestLoads lists the files of up to n of main's loads, newest first, as far as the change's size allows.
func newestLoads(ctx context.Context, t *Table, n int) (loads [][]lake.Unit, _ error) {
	files, rows := max(recentFiles, recentLoads*len(t.Added)), max(recentRows, recentLoads*lake.Rows(t.Added))
	groups := slices.DeleteFunc(newestFirst(t.Base.Groups), func(g *lake.Group) bool { return g.Rows == 0 })
	for _, g := range groups[:min(n, len(groups))] {
		units, err := g.Units(ctx)
		if err != nil {
			return nil, err
		}
		var load []lake.Unit
		for _, u := range slices.Backward(units) {
			if files > 0 && u.Data.Count() <= rows {
				load, files, rows = append(load, u), files-1, rows-u.Data.Count()
			}
		}
		if len(load) > 0 {
			loads = append(loads, load)
		}
		if len(load) < len(units) {
			break
		}
	}
	return loads, nil
}

// countRepeats returns the counts of the commits' real rows, and then those of each load.
func (s *Session) countRepeats(ctx context.Context, t *Table, f mask.Field, commits []lake.Commit, loads [][]lake.Unit) ([]Repeats, error) {
	// Loads are numbered by age, from 1.
	const removedRows, addedRows = -1, 0
	sets := map[int][]rowSet{removedRows: {{plus: t.Removed}}}
	for _, c := range commits {
		sets[addedRows] = append(sets[addedRows], rowSet{c.Added, c.Removed})
	}
	for i, units := range loads {
		sets[i+1] = []rowSet{{plus: units}}
	}
	var parts []string
	for age := removedRows; age <= len(loads); age++ {
		for _, set := range sets[age] {
			rows, err := s.rows(ctx, relation{t, headView}, &target{table: t, rows: set}, []iceberg.NestedField{f.Top()}, nil)
			if err != nil {
				return nil, err
			}
			parts = append(parts, fmt.Sprintf("SELECT %d AS age, %s AS token FROM (%s)", age, f.Value(""), rows))
		}
	}
	query := fmt.Sprintf(`SELECT age, count(*), count(*) FILTER (WHERE oldest > age OR age = %d AND holders > 1) FROM (
		SELECT age, max(age) OVER same AS oldest, count(*) OVER same AS holders
		FROM (SELECT DISTINCT age, token FROM (%s) WHERE starts_with(token, %s)) WINDOW same AS (PARTITION BY token)
	) WHERE age >= %[1]d GROUP BY age`, addedRows, strings.Join(parts, " UNION ALL "), sql.Literal(token.Prefix))
	counted := make([]Repeats, 1+len(loads))
	return counted, s.DB.Rows(ctx, scan.Statement{SQL: query, Secret: true}, scan.Limit{}, func(row scan.Row) error {
		counted[row.Int(0)] = Repeats{Tokens: row.Int(1), Known: row.Int(2)}
		return nil
	})
}
