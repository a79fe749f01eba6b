package evaluators

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/policy/facts"
)

// gatherTables gathers what all gates share: each table's change, and who reads it.
func gatherTables(_ context.Context, s *subject, in *facts.Input) error {
	added, removed := map[*table]*counts{}, map[*table]*counts{}
	for _, t := range s.tables {
		if err := t.checkColumns(s.Config.Tables[t.Name]); err != nil {
			return err
		}
		if len(t.Added) > 0 {
			added[t] = askCounts(&s.sheet, plan.Measure{Name: "the rows added to " + t.Name, Table: t.Name, Rows: plan.Gained, Values: []string{allRows}})
		}
		if len(t.Removed) > 0 {
			removed[t] = askCounts(&s.sheet, plan.Measure{Name: "the rows removed from " + t.Name, Table: t.Name, Rows: plan.Lost, Values: []string{allRows}})
		}
	}
	// By then the tables include those that the other evaluators' SQL reads.
	s.then(func() {
		in.Tables, in.Downstream = map[string]*facts.Table{}, s.consumers()
		for _, t := range s.tables {
			in.Tables[t.Name] = t.facts(added[t].of(allRows), removed[t].of(allRows))
		}
	})
	return nil
}

// checkColumns refuses a misspelt column, whose tags would protect nothing. A
// name that the table once had is fine, since tags follow a renamed column.
func (t *table) checkColumns(own config.Table) error {
	for _, name := range slices.Sorted(maps.Keys(own.Columns)) {
		if _, err := t.field(name); err != nil && !t.everHad(name) {
			return fmt.Errorf("%s: %w", own.Columns[name].Place, err)
		}
	}
	return nil
}

func (t *table) everHad(column string) bool {
	return slices.ContainsFunc(t.Table.Metadata().Schemas(), func(schema *iceberg.Schema) bool { return hasField(schema, column) })
}

func (t *table) facts(rowsAdded, rowsRemoved int64) *facts.Table {
	f := &facts.Table{
		Name: t.Name, UUID: t.UUID, Owner: t.rules.Owner, FastForward: t.FastForward, Changed: t.Changed(),
		BaseSnapshot: snapshotID(t.Base), HeadSnapshot: snapshotID(t.Head), RowsAdded: rowsAdded, RowsRemoved: rowsRemoved,
	}
	f.FilesAdded, f.BytesAdded = filesOnlyIn(t.Added, t.Removed)
	f.FilesRemoved, _ = filesOnlyIn(t.Removed, t.Added)
	for _, c := range t.NextSchema().Fields() {
		f.Columns = append(f.Columns, facts.Column{Name: c.Name, Type: c.Type.String(), Required: c.Required, Tags: t.tagsWithin(c)})
	}
	for _, c := range t.Commits {
		f.Commits = append(f.Commits, facts.Commit{
			Snapshot: strconv.FormatInt(c.Snapshot, 10), Time: c.Time.UTC().Format(time.RFC3339Nano), Author: c.Author, Operation: c.Operation,
		})
	}
	return f
}

// consumers returns those that read a changed table.
func (s *subject) consumers() map[string]facts.Consumer {
	consumers := map[string]facts.Consumer{}
	for name, c := range s.Config.Downstream {
		for _, t := range s.tables {
			if t.Changed() && s.reads(name, t.isOrHolds) {
				consumers[name] = facts.Consumer{Owner: c.Owner, Critical: c.Critical, Tables: append(consumers[name].Tables, t.Name)}
			}
		}
	}
	return consumers
}

// isOrHolds reports whether a consumer's dependency is the table or one of its columns.
func (t *table) isOrHolds(dependency string) bool {
	return strings.HasPrefix(strings.ToLower(dependency)+".", strings.ToLower(t.Name)+".")
}

// reads reports whether a consumer has a matching dependency, directly or through other consumers.
func (s *subject) reads(consumer string, match func(dependency string) bool) bool {
	seen := map[string]bool{}
	var visit func(string) bool
	visit = func(name string) bool {
		if seen[name] {
			return false
		}
		seen[name] = true
		return slices.ContainsFunc(s.Config.Downstream[name].DependsOn, func(d string) bool { return match(d) || visit(d) })
	}
	return visit(consumer)
}

func snapshotID(side lake.Side) *string {
	if side.Snapshot == nil {
		return nil
	}
	return new(strconv.FormatInt(side.Snapshot.SnapshotID, 10))
}

func filesOnlyIn(units, others []lake.Unit) (files int, bytes int64) {
	for _, u := range lake.OnlyIn(units, others) {
		files, bytes = files+1, bytes+u.Data.FileSizeBytes()
	}
	return files, bytes
}

func (t *table) tagsWithin(column iceberg.NestedField) (tags []string) {
	for _, id := range t.restricted.Within(column) {
		tags = append(tags, t.restricted[id].Tags...)
	}
	return slices.Compact(slices.Sorted(slices.Values(tags)))
}
