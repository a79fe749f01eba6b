package evaluators

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/trust/maskkey"
)

func init() { registry["abac"] = gatherABAC }

// gatherABAC counts the plain cells of restricted columns, and what looks like
// personal data in the others. It judges the rows that each commit added, not the
// head's: a fast-forward puts every commit in main's history.
func gatherABAC(ctx context.Context, s *subject, in *facts.Input) error {
	trace := &keyTrace{subject: s}
	for _, t := range s.tables {
		if !t.audited() {
			continue
		}
		if err := findRemovedTags(t, &in.ABAC); err != nil {
			return err
		}
		if err := checkNothingHidden(t); err != nil {
			return err
		}
		if err := trace.follow(ctx, t, screenCells(s, t, &in.ABAC)); err != nil {
			return err
		}
	}
	s.thenTry(func() (err error) {
		in.ABAC.Tokens, err = trace.describe(ctx)
		return err
	})
	return nil
}

// checkNothingHidden refuses commits that wrote a restricted column which the branch goes on
// to drop. Their files would reach main, and are read only with the head's columns.
func checkNothingHidden(t *table) error {
	meta := t.Table.Metadata()
	for _, c := range t.Commits {
		written := lake.RecordedSchema(meta, meta.SnapshotByID(c.Snapshot))
		if written == nil || len(c.Added) == 0 {
			continue
		}
		restricted, err := mask.WithHistory(t.rules, meta.Schemas(), written)
		if err != nil {
			return fmt.Errorf("%s: %w", t.Name, err)
		}
		for _, f := range mask.Fields(written) {
			column, covered := restricted.Covering(f)
			if covered && !column.OnRead && t.StagesDrop(f.ID) {
				return fmt.Errorf("%s: commit %d wrote the restricted column %s, which the branch then drops, so its cells can't be checked; write the branch again, and drop the column first",
					t.Name, c.Snapshot, f.Path)
			}
		}
	}
	return nil
}

func findRemovedTags(t *table, out *facts.ABAC) error {
	now, err := mask.WithHistory(t.rules, t.Table.Metadata().Schemas(), t.Head.Schema)
	if err != nil {
		return fmt.Errorf("%s: %w", t.Name, err)
	}
	for _, f := range mask.Fields(t.Head.Schema) {
		kept, _ := now.Covering(f)
		for _, tag := range t.restricted[f.ID].Tags {
			if !slices.Contains(kept.Tags, tag) {
				out.TagsRemoved = append(out.TagsRemoved, facts.RemovedTag{Table: t.Name, Column: f.Path, Tag: tag})
			}
		}
	}
	return nil
}

// screenCells counts the plain cells of the fields that must hold tokens, and
// finds the untagged fields that call for a closer look. It returns each commit's counts, with those of its tokens.
func screenCells(s *subject, t *table, out *facts.ABAC) []*counts {
	var stored, untagged []mask.Field
	var plain, screens []string
	for _, f := range mask.Fields(t.Head.Schema) {
		if _, nested := f.Type.(iceberg.NestedType); nested {
			continue
		}
		_, text := f.Type.(iceberg.StringType)
		switch c, restricted := t.restricted.Covering(f); {
		case restricted && !c.OnRead:
			stored, plain = append(stored, f), append(plain, plainCells(c, f))
		case !restricted && text && !t.notSensitive(f):
			untagged, screens = append(untagged, f), append(screens, f.Screen())
		}
	}
	commits := askCommits(s, t, slices.Concat(plain, screens, lists.Map(maskkey.Fields(t.Head.Schema, t.restricted), tokenCells)))
	s.then(func() {
		for _, f := range stored {
			out.Plain = append(out.Plain, plainByAuthor(t, f, commits)...)
		}
		findSuspects(s, t, slices.DeleteFunc(untagged, func(f mask.Field) bool { return total(commits, f.Screen()) == 0 }), out)
	})
	return commits
}

func findSuspects(s *subject, t *table, fields []mask.Field, out *facts.ABAC) {
	var values []string
	for _, f := range fields {
		for _, d := range f.Detect() {
			values = append(values, d.Cells, d.Candidates, d.Matches)
		}
	}
	commits := askCommits(s, t, slices.Compact(slices.Sorted(slices.Values(values))))
	s.then(func() {
		for _, f := range fields {
			for _, d := range f.Detect() {
				if matches := total(commits, d.Matches); matches > 0 {
					out.Suspects = append(out.Suspects, facts.Suspect{
						Table: t.Name, Column: f.Path, Kind: d.Kind, Cells: total(commits, d.Cells), Candidates: total(commits, d.Candidates), Matches: matches,
					})
				}
			}
		}
	})
}

// askCommits measures the rows that each commit added.
func askCommits(s *subject, t *table, values []string) []*counts {
	results := make([]*counts, len(t.Commits))
	for i, c := range t.Commits {
		if len(values) > 0 && len(c.Added) > 0 {
			results[i] = askCounts(&s.sheet, plan.Measure{Name: "the abac gate on " + t.Name, Table: t.Name, Rows: plan.Committed, Commit: c.Snapshot, Values: values})
		}
	}
	return results
}

func total(commits []*counts, value string) (sum int64) {
	for _, commit := range commits {
		sum += commit.of(value)
	}
	return sum
}

func plainCells(c mask.Column, f mask.Field) string {
	return "sum(" + f.Count(func(cell string) string { return c.Plain(f.Type, cell) }) + ")"
}

func (t *table) notSensitive(f mask.Field) bool {
	// A quarantine fills these with names of checks and branches, which may look like an address or a card number.
	if t.rules.SideOf != "" && lake.IsSideColumn(f.Path) && lake.HoldsOnlyMoves(t.Name, t.Commits) {
		return true
	}
	for name, rule := range t.rules.Columns {
		if named, err := t.field(name); err == nil && rule.NotSensitive {
			if named.ID == f.ID || slices.ContainsFunc(f.Parents, func(p iceberg.NestedField) bool { return p.ID == named.ID }) {
				return true
			}
		}
	}
	return false
}

func plainByAuthor(t *table, f mask.Field, commits []*counts) []facts.PlainCells {
	c, _ := t.restricted.Covering(f)
	plain := plainCells(c, f)
	var byAuthor []facts.PlainCells
	for i, commit := range t.Commits {
		cells := commits[i].of(plain)
		if cells == 0 {
			continue
		}
		at := slices.IndexFunc(byAuthor, func(p facts.PlainCells) bool { return p.Author == commit.Author })
		if at < 0 {
			at, byAuthor = len(byAuthor), append(byAuthor, facts.PlainCells{Table: t.Name, Column: f.Path, Tags: c.Tags, Author: commit.Author})
		}
		byAuthor[at].Cells += cells
		byAuthor[at].Commits = append(byAuthor[at].Commits, strconv.FormatInt(commit.Snapshot, 10))
	}
	return byAuthor
}
