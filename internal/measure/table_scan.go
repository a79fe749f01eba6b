package measure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/support/panics"
)

// A batch is one statement. Its bounds keep memory, and copies of remote files, small.
const (
	batchFiles = 1000
	batchBytes = 512 << 20
)

// parallelParts is how many statements of a small scan are planned side by side.
const parallelParts = 2

// tableScan reads some of a table's units, each once, for all the queries that need it.
type tableScan struct {
	key    string
	first  *sharedQuery
	target *target
	units  []lake.Unit
	needs  map[string][]*pendingTotal
	groups groupsMet
}

func (e *execution) scanFor(q *sharedQuery, t *target, others string) *tableScan {
	for _, ts := range e.scans {
		if ts.key == q.scanKey+others {
			return ts
		}
	}
	ts := &tableScan{key: q.scanKey + others, first: q, target: t, needs: map[string][]*pendingTotal{}, groups: groupsMet{}}
	e.scans = append(e.scans, ts)
	return ts
}

func (ts *tableScan) add(u lake.Unit, pending *pendingTotal) {
	needs := ts.needs[u.Key]
	if needs == nil {
		ts.units = append(ts.units, u)
	}
	if !slices.ContainsFunc(needs, func(other *pendingTotal) bool { return other.query == pending.query }) {
		ts.needs[u.Key] = append(needs, pending)
	}
}

// runScans runs the small scans side by side, since most of their time goes on
// planning or on waiting for a store. DuckDB spreads a large one over all cores itself.
func (e *execution) runScans(ctx context.Context) error {
	var small, large []*tableScan
	for _, ts := range e.scans {
		if ts.small() {
			small = append(small, ts)
		} else {
			large = append(large, ts)
		}
	}
	err := panics.Each(len(small), parallelTables, func(i int) error { return small[i].run(ctx, e.Session, func(string, int64, int64) {}) })
	for _, ts := range large {
		if err == nil {
			err = ts.run(ctx, e.Session, e.Progress)
		}
	}
	return err
}

// small reports that a scan reads a few changed files of one table. Such a scan
// writes only to its own queries' indexes, and closes no file that another may be reading.
func (ts *tableScan) small() bool {
	changed := changedFiles(ts.first.driver)
	if slices.ContainsFunc(ts.units, func(u lake.Unit) bool { return !changed[u.Data.FilePath()] }) {
		return false
	}
	return len(ts.first.relations) == 1 && bytesOf(ts.units) < batchBytes/parallelTables && len(ts.units) < batchFiles/parallelTables
}

func (ts *tableScan) run(ctx context.Context, s *Session, progress func(string, int64, int64)) error {
	sameQueries := func(a, b lake.Unit) bool {
		return slices.EqualFunc(ts.needs[a.Key], ts.needs[b.Key], func(x, y *pendingTotal) bool { return x.query == y.query })
	}
	label, total := "Reading "+ts.first.driver.Name, int64(len(ts.units))
	parallel := 1
	if ts.small() {
		parallel = parallelParts
	}
	for todo := ts.units; len(todo) > 0; {
		progress(label, total-int64(len(todo)), total)
		var batch, rest []lake.Unit
		var bytes int64
		for _, u := range todo {
			if len(batch) < batchFiles && bytes < batchBytes && sameQueries(todo[0], u) {
				batch, bytes = append(batch, u), bytes+u.Data.FileSizeBytes()
			} else {
				rest = append(rest, u)
			}
		}
		if err := ts.read(ctx, s, batch, parallel); err != nil {
			return err
		}
		todo = rest
	}
	progress(label, total, total)
	return nil
}

// read runs one statement over some units, or for very many measures several. The files are fetched once for all.
func (ts *tableScan) read(ctx context.Context, s *Session, units []lake.Unit, parallel int) error {
	totals := ts.needs[units[0].Key]
	statements := inStatements(lists.Map(totals, func(pending *pendingTotal) *sharedQuery { return pending.query }), lake.Rows(units))
	results := make([][][]partial.Result, len(statements))
	err := panics.Each(len(statements), parallel, func(at int) (err error) {
		if results[at], err = s.computePartials(ctx, statements[at], ts.target, units); err != nil {
			return s.blame(ctx, err, statements[at], ts.target, units)
		}
		return nil
	})
	if err != nil {
		return err
	}
	partials := slices.Concat(results...)
	for n, pending := range totals {
		if err := ts.groups.add(pending.query, partials[n]); err != nil {
			return err
		}
		for i, u := range units {
			pending.ix.units[pending.unitKey(u)] = partials[n][i]
		}
	}
	return s.forget(ts.first.driver, units)
}

// forget closes the files of some units. The changed files stay open, since the rows' own checks come next.
func (s *Session) forget(t *Table, units []lake.Unit) error {
	changed := changedFiles(t)
	return s.DB.Forget(slices.DeleteFunc(scan.DataFiles(units), func(f iceberg.DataFile) bool { return changed[f.FilePath()] }))
}

// blame finds the file or the measure that made a shared query fail.
func (s *Session) blame(ctx context.Context, cause error, queries []*sharedQuery, t *target, units []lake.Unit) error {
	if ctx.Err() != nil || errors.Is(cause, errManyGroups) {
		return cause // Too many groups come with their measure's name.
	}
	var trees []sql.Node
	var owners []string
	for _, q := range queries {
		trees, owners = append(trees, q.trees()...), append(owners, q.owners...)
	}
	shared := fmt.Errorf("%s: %w", strings.Join(owners, ", "), cause)
	if errors.Is(cause, scan.ErrLimit) {
		return shared // To find out which of them it was, each would have to reach the limit again.
	}
	if driver := queries[0].driver; driver != nil {
		if err := s.findDamage(ctx, driver, units, columnsRead(driver, trees...)); err != nil {
			return fmt.Errorf("%s: %w", driver.Name, err)
		}
	}
	for _, q := range queries {
		for _, owner := range q.owners {
			alone := *q
			alone.aggregates = slices.DeleteFunc(slices.Clone(q.aggregates), func(agg *aggregate) bool { return agg.owner != owner })
			alone.aggregates = append(alone.aggregates, &aggregate{kind: partial.Count{}})
			alone.groupings = slices.DeleteFunc(slices.Clone(q.groupings), func(g Grouping) bool { return g.Owner != owner })
			if _, err := s.computePartials(ctx, []*sharedQuery{&alone}, t, units); err != nil {
				return fmt.Errorf("%s: %w", owner, err)
			}
		}
	}
	return shared
}

// findDamage halves the units until it has one that can't be read.
func (s *Session) findDamage(ctx context.Context, t *Table, units []lake.Unit, columns []iceberg.NestedField) error {
	rows, err := s.DB.Relation(ctx, t.Source(), units, columns)
	if err != nil {
		return err
	}
	err = s.DB.Text(ctx, scan.Statement{SQL: "SELECT max(hash(r)) FROM (" + rows + ") AS r", Secret: true}, func([]*string) error { return nil })
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case errors.Is(err, scan.ErrLimit) || errors.Is(err, scan.ErrMemory):
		return nil
	case len(units) == 1:
		// DuckDB's own words may quote any column's bytes.
		return fmt.Errorf("read %s: it is damaged, or its values don't fit the table's types", units[0].Data.FilePath())
	}
	if err := s.findDamage(ctx, t, units[:len(units)/2], columns); err != nil {
		return err
	}
	return s.findDamage(ctx, t, units[len(units)/2:], columns)
}
