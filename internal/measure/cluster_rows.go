package measure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
)

// The cluster holds the table, and DuckDB the change. The cluster judges no row: it only
// leaves out those that can't matter. DuckDB runs the SQL that it always does on the rest.

// A rewrite is slight if it is within slightBytes, and is at most one in slightShare of the
// table's rows. The cluster would scan two whole snapshots for it.
const (
	slightBytes = 64 << 20
	slightShare = 10
)

// mostDiffering rows are always fetched. More are, unless they are most of those compared.
const mostDiffering = 1_000_000

// Declined is the error of a cluster that can't give what DuckDB would.
type Declined struct{ Reason string }

func (d Declined) Error() string { return d.Reason + "; use --engine duckdb" }

// Comparison asks for each row whose number differs between two sets of a table's units.
// Rows that DuckDB holds equal, such as those with 0.0 and -0.0, may be kept apart.
type Comparison struct {
	Table       *Table
	Plus, Minus []lake.Unit
	// MaxRows bounds the result; more is Declined.
	MaxRows int64
	// Into takes the head's columns, and then the row's number in Plus less that in Minus.
	Into Destination
}

// Destination is a table of DuckDB's that takes a cluster's rows.
type Destination struct {
	Name string
	// Secret reports that restricted cells are read, which errors must not quote.
	Secret bool
}

// Search asks for the rows of a table's head that meet all of some conditions. More may be given.
type Search struct {
	Table   *Table
	Columns []iceberg.NestedField
	// Among, if set, keeps the rows that hold a key of any of these sets.
	Among []KeySet
	// Twins, if set, keeps the rows that equal another in these fields.
	Twins      []mask.Field
	NullsEqual bool
	// Orphans, if set, keeps the rows that have no parent.
	Orphans *Reference
	Into    Destination
}

// KeySet is the values that are looked for in a field. Keys is DuckDB's SQL, with one column.
type KeySet struct {
	Field mask.Field
	Keys  scan.Statement
	Nulls bool
}

// Reference says that each value of a field, but for null, must be in a field of a parent's head.
type Reference struct {
	From, To mask.Field
	Parent   *Table
}

// compare is diff, on the cluster if there is one.
func (s *Session) compare(ctx context.Context, t *Table, set rowSet) (string, error) {
	units := slices.Concat(set.plus, set.minus)
	if s.Cluster == nil || isSlight(t, units) {
		return s.diff(ctx, t, set)
	}
	columns := t.Head.Schema.Fields()
	into, err := s.destination(ctx, t, columns, "CAST(0 AS BIGINT) AS "+surplusColumn)
	if err != nil {
		return "", err
	}
	s.Progress("Waiting for the cluster to compare the rows of "+t.Name, 0, 0)
	err = s.Cluster.Compare(ctx, Comparison{Table: t, Plus: set.plus, Minus: set.minus, MaxRows: max(mostDiffering, lake.Rows(units)/2), Into: into})
	if s.declines(err, "the comparison of the rows of "+t.Name) {
		return s.diff(ctx, t, set)
	}
	if err == nil {
		err = s.checkBalance(ctx, set, into)
	}
	if err != nil {
		return "", fmt.Errorf("compare its rows: %w", err)
	}
	// DuckDB has the last word on which rows are equal.
	return s.keepSurplus(ctx, t, []string{"FROM " + into.Name})
}

// checkBalance holds a cluster's comparison to the files' counts of rows. With deletes, those say nothing.
func (s *Session) checkBalance(ctx context.Context, set rowSet, found Destination) error {
	if slices.ContainsFunc(slices.Concat(set.plus, set.minus), func(u lake.Unit) bool { return len(u.Deletes) > 0 }) {
		return nil
	}
	balance := scan.Statement{SQL: fmt.Sprintf("SELECT CAST(coalesce(sum(%s), 0) AS BIGINT) FROM %s", surplusColumn, found.Name)}
	return s.DB.Rows(ctx, balance, scan.Limit{}, func(row scan.Row) error {
		if row.Int(0) != lake.Rows(set.plus)-lake.Rows(set.minus) {
			return errors.New("the rows that the cluster found don't add up to the counts in the manifests; look for a row filter on it, or a file that was changed")
		}
		return nil
	})
}

// localEngine names DuckDB in the cache. What it makes of a cluster's rows is kept apart.
func (s *Session) localEngine() string {
	if s.Cluster != nil {
		return "duckdb on a cluster's rows"
	}
	return "duckdb"
}

func isSlight(t *Table, units []lake.Unit) bool {
	return bytesOf(units) <= slightBytes && lake.Rows(units)*slightShare <= t.Base.Rows()
}

// declines reports whether the cluster has left some work to DuckDB, and notes why.
func (s *Session) declines(err error, work string) bool {
	declined, ok := errors.AsType[Declined](err)
	if ok {
		s.noteFullScan(work, "DuckDB read the files, since "+declined.Reason)
	}
	return ok
}

// destination makes an empty table with some of t's columns, and any others that are given as SQL.
func (s *Session) destination(ctx context.Context, t *Table, columns []iceberg.NestedField, others ...string) (Destination, error) {
	none, err := s.DB.Relation(ctx, t.Source(), nil, columns)
	if err != nil {
		return Destination{}, err
	}
	selected := strings.Join(append([]string{"*"}, others...), ", ")
	name, err := s.DB.Keep(ctx, scan.Statement{SQL: "SELECT " + selected + " FROM (" + pick(none, columns, unmasked) + ")"})
	return Destination{Name: name, Secret: t.secret(columns)}, err
}

// queryRows gives the rows of one query's relations.
type queryRows struct {
	*Session
	query plan.Query
	bound binding
	// found holds what search gave for each head.
	found map[*Table]string
}

func (s *Session) rowsOf(q plan.Query, b binding) queryRows {
	return queryRows{Session: s, query: q, bound: b, found: map[*Table]string{}}
}

// of is Session.neededRows. Of a head in which the query looks keys up, the cluster finds the rows that it needs.
func (q queryRows) of(ctx context.Context, r relation, near *keyRanges) (string, error) {
	if q.Cluster != nil && r.view == headView {
		if found, err := q.onCluster(ctx, r.table, near); found != "" || err != nil {
			return found, err
		}
	}
	return q.neededRows(ctx, q.query, r, columnsRead(r.table, q.bound.tree), near)
}

// onCluster returns a query for the rows that are needed of a head, or "" if DuckDB is to read them.
func (q queryRows) onCluster(ctx context.Context, t *Table, near *keyRanges) (string, error) {
	if found, asked := q.found[t]; asked {
		return found, nil
	}
	found, err := q.search(ctx, t, near)
	if q.declines(err, q.query.Name) {
		found = ""
	} else if err != nil {
		return "", err
	}
	q.found[t] = found
	return found, nil
}

func (q queryRows) search(ctx context.Context, t *Table, near *keyRanges) (string, error) {
	columns := columnsRead(t, q.bound.tree)
	if orphans := q.query.Orphans; orphans != nil && orphans.Parent == t.Name && orphans.Table != t.Name {
		child, err := q.Table(ctx, orphans.Table)
		if err != nil {
			return "", err
		}
		if found, err := q.onCluster(ctx, child, nil); found == "" {
			return "", err
		}
		// The child is down to its orphans, and no row is their parent.
		return scan.Empty(columns), nil
	}
	if onlyNew, err := q.onlyNewFilesNear(ctx, t, near); onlyNew || err != nil {
		return "", err
	}
	search, err := q.searchFor(ctx, q.query, t)
	if err != nil {
		return "", err
	}
	if search.Among == nil && search.Twins == nil && search.Orphans == nil {
		return "", Declined{"the cluster runs no custom SQL, and matches no keys of different types"}
	}
	search.Columns = columns
	if search.Into, err = q.destination(ctx, t, columns); err != nil {
		return "", err
	}
	q.Progress("Waiting for the cluster to look up keys in "+t.Name, 0, 0)
	return "FROM " + search.Into.Name, q.Cluster.Search(ctx, search)
}

// onlyNewFilesNear reports that bounds leave no file to read but those of an append.
func (s *Session) onlyNewFilesNear(ctx context.Context, t *Table, near *keyRanges) (bool, error) {
	if near == nil {
		return false, nil
	}
	units, err := s.unitsNear(ctx, t, &t.Head, near)
	if len(t.Removed) == 0 {
		units = lake.OnlyIn(units, t.Added)
	}
	return len(units) == 0, err
}

// searchFor spells out what a query says of the rows that it needs of a head.
func (s *Session) searchFor(ctx context.Context, q plan.Query, t *Table) (Search, error) {
	search := Search{Table: t}
	for _, near := range nearsOf(q, relation{t, headView}) {
		set, err := s.keySet(ctx, t, near)
		if err != nil {
			return search, err
		}
		search.Among = append(search.Among, set)
	}
	if twins := q.Twins; twins != nil && twins.Table == t.Name {
		search.NullsEqual = twins.NullsEqual
		for _, name := range twins.Columns {
			f, err := t.field(name)
			if err != nil {
				return search, err
			}
			search.Twins = append(search.Twins, f)
		}
	}
	if orphans := q.Orphans; orphans != nil && orphans.Table == t.Name {
		parent, err := s.Table(ctx, orphans.Parent)
		if err != nil {
			return search, err
		}
		from, fromErr := t.field(orphans.Column)
		to, toErr := parent.field(orphans.To)
		search.Orphans = &Reference{From: from, To: to, Parent: parent}
		return search, errors.Join(fromErr, toErr)
	}
	return search, nil
}

func (s *Session) keySet(ctx context.Context, t *Table, near plan.Near) (set KeySet, err error) {
	set.Nulls = near.Nulls
	if set.Field, err = t.field(near.Column); err != nil {
		return set, err
	}
	err = s.withKeys(ctx, near, func(keys scan.Statement) error {
		set.Keys = keys
		return nil
	})
	return set, err
}
