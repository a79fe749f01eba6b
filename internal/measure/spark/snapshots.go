package spark

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// part is some rows of a snapshot in the catalog, which is all that Spark can be pinned to.
type part struct {
	// snapshot is nil for no rows.
	snapshot *table.Snapshot
	// files, if set, are the only data files to read or, with except, those to leave out.
	files  []string
	except bool
}

// Readable returns an error unless Spark can read the table's head.
func Readable(ctx context.Context, t *lake.TableChange) error {
	_, err := headOf(ctx, t)
	return err
}

// headOf returns the parts that make up a table's head. One that is replayed on a moved
// main is no snapshot: it is main, with the files that the branch changed as the branch has them.
func headOf(ctx context.Context, t *lake.TableChange) ([]part, error) {
	if len(t.Added)+len(t.Removed) == 0 && (len(t.Commits) == 0 || !t.FastForward) {
		return []part{{snapshot: t.Base.Snapshot}}, nil
	}
	tip := tipOf(t)
	if t.FastForward && tip != nil {
		return []part{{snapshot: tip}}, nil
	}
	change := unitChange{t.Added, t.Removed}
	switch fits, _, err := change.leads(ctx, t, t.Base.Snapshot, tip); {
	case err != nil:
		return nil, err
	case !fits:
		return nil, fmt.Errorf("the head of %s is in no snapshot that Spark can read; run `wapgate rebase` first, or use --engine duckdb", t.Name)
	}
	return []part{{snapshot: t.Base.Snapshot, files: change.files(), except: true}, {snapshot: tip, files: change.files()}}, nil
}

// tipOf returns the branch's snapshot before any replay, or nil if the catalog lacks it.
func tipOf(t *lake.TableChange) *table.Snapshot {
	switch {
	case t.FastForward && t.Head.Snapshot != nil:
		return t.Table.SnapshotByID(t.Head.Snapshot.SnapshotID)
	case len(t.Commits) > 0:
		return t.Table.SnapshotByID(t.Commits[len(t.Commits)-1].Snapshot)
	}
	return nil
}

// unitChange is the units that one state of a table has and another lacks, and the reverse.
type unitChange struct{ added, removed []lake.Unit }

func (c unitChange) files() []string {
	paths := lists.Map(slices.Concat(c.added, c.removed), func(u lake.Unit) string { return u.Data.FilePath() })
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

func (c unitChange) equals(other unitChange) bool {
	same := func(a, b []lake.Unit) bool {
		return slices.Equal(slices.Sorted(slices.Values(lake.Keys(a))), slices.Sorted(slices.Values(lake.Keys(b))))
	}
	return same(c.added, other.added) && same(c.removed, other.removed)
}

// leads reports whether two snapshots differ in the change's files by just that
// change, and whether it is alone: they differ in no other file.
func (c unitChange) leads(ctx context.Context, t *lake.TableChange, from, to *table.Snapshot) (fits, alone bool, err error) {
	if to == nil {
		return false, false, nil
	}
	between, err := t.Between(ctx, from, to)
	if err != nil {
		return false, false, err
	}
	files := c.files()
	within := func(units []lake.Unit) []lake.Unit {
		return slices.DeleteFunc(slices.Clone(units), func(u lake.Unit) bool {
			_, found := slices.BinarySearch(files, u.Data.FilePath())
			return !found
		})
	}
	return c.equals(unitChange{within(between.Added), within(between.Removed)}), c.equals(unitChange{between.Added, between.Removed}), nil
}

// sidesOf returns two parts whose rows differ as a comparison's sets of units do.
func sidesOf(ctx context.Context, c measure.Comparison) (plus, minus part, err error) {
	t := c.Table.TableChange
	type step struct {
		unitChange
		from, to *table.Snapshot
	}
	steps := []step{{unitChange{t.Added, t.Removed}, t.Base.Snapshot, tipOf(t)}}
	for _, commit := range t.Commits {
		if s := t.Table.SnapshotByID(commit.Snapshot); s != nil {
			steps = append(steps, step{unitChange{commit.Added, commit.Removed}, t.ParentOf(s), s})
		}
	}
	for _, s := range steps {
		forward := s.equals(unitChange{c.Plus, c.Minus})
		if !forward && !s.equals(unitChange{c.Minus, c.Plus}) {
			continue
		}
		fits, alone, err := s.leads(ctx, t, s.from, s.to)
		if err != nil {
			return plus, minus, err
		}
		if !fits {
			continue
		}
		files := s.files()
		if alone && lake.Rows(s.removed)*2 > t.Base.Rows() {
			files = nil // The few other files cancel out, and a rebuild's own may be too many to name.
		}
		after, before := part{snapshot: s.to, files: files}, part{snapshot: s.from, files: files}
		if forward {
			return after, before, nil
		}
		return before, after, nil
	}
	return plus, minus, measure.Declined{Reason: "they are in no snapshot that Spark can read"}
}
