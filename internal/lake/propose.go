package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/lake/tablemeta"
)

// Try returns a table as a commit would leave it, and commits nothing. The error
// wraps table.ErrCommitFailed if the commit was made for an older table.
func Try(tbl *table.Table, commit table.TableCommit) (*table.Table, error) {
	if err := catalogs.Outdated(tbl.Metadata(), commit); err != nil {
		return nil, fmt.Errorf("%w: %w", table.ErrCommitFailed, err)
	}
	meta, err := tablemeta.Try(tbl.Metadata(), commit.Updates, tbl.MetadataLocation())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", catalogs.ErrRejected, err)
	}
	return table.New(tbl.Identifier(), meta, tbl.MetadataLocation(), tbl.FS, nil), nil
}

// Propose returns the change that an engine's uncommitted commits would make to
// main. Publishing it sends those very commits, so it is a fast-forward whatever
// they do. Commits that name no author are put down to the creator of a branch
// that holds them, or else to author.
func (l *Lake) Propose(ctx context.Context, author string, commits []table.TableCommit) (*Change, error) {
	// A job may create the governed tables one by one. What needs a missing one fails in the audit.
	change, err := l.existing().ResolveMain(ctx)
	if err != nil {
		return nil, err
	}
	var branches []string
	for i, commit := range commits {
		name := strings.Join(commit.Identifier, ".")
		c := change.Table(name)
		if c == nil {
			return nil, fmt.Errorf("%w: table %s is gone", table.ErrCommitFailed, name)
		}
		after, err := Try(c.Table, commit)
		if err != nil {
			return nil, onTable(name, err)
		}
		p, err := proposed(ctx, name, after, c.Base.Snapshot, author)
		if err != nil {
			return nil, onTable(name, err)
		}
		if err := checkNothingStaged(p); err != nil {
			return nil, onTable(name, err)
		}
		p.Base.Schema, p.proposal = c.Base.Schema, &commit
		p.readBothSides()
		*c = *p
		if at := branchesAt(c); i == 0 {
			branches = at
		} else {
			branches = slices.DeleteFunc(branches, func(b string) bool { return !slices.Contains(at, b) })
		}
	}
	// An engine that fast-forwards main to a branch publishes that branch, with its approvals.
	if len(branches) == 1 {
		change.Branch = branches[0]
	}
	return change, nil
}

// checkNothingStaged refuses commits whose staged schema the request leaves behind.
// Once they are on main nothing would apply it, and their new columns would be lost.
func checkNothingStaged(c *TableChange) error {
	meta := c.Table.Metadata()
	var steps []step
	for _, commit := range c.Commits {
		if c.Base.Snapshot == nil || IsAncestor(meta, c.Base.Snapshot.SnapshotID, commit.Snapshot) {
			steps = append(steps, step{Commit: commit})
		}
	}
	_, changes, err := stagedShape(meta, steps)
	if err == nil && changes {
		err = errors.New("the branch stages a schema change, which this commit would lose; publish it with `wapgate publish BRANCH`")
	}
	return err
}

// branchesAt names the branches, other than main, that are at a change's new head.
func branchesAt(c *TableChange) []string {
	var names []string
	for name, ref := range c.Table.Metadata().Refs() {
		if len(c.Commits) > 0 && name != table.MainBranch && ref.SnapshotRefType == table.BranchRef && SameID(&ref.SnapshotID, IDOf(c.Head.Snapshot)) {
			names = append(names, name)
		}
	}
	return names
}

// Arrival returns the change in which a table takes a governed name, as a first
// load of all that its main holds. It can be audited, but not published.
func (l *Lake) Arrival(ctx context.Context, author, name string, tbl *table.Table) (*Change, error) {
	names, err := l.NamesSoFar(ctx)
	if err != nil {
		return nil, err
	}
	// The arriving table's old name may be governed too, and is about to be free.
	old := strings.Join(tbl.Identifier(), ".")
	change, err := New(l.cat, slices.DeleteFunc(names, func(n string) bool { return n == name || n == old })).existing().ResolveMain(ctx)
	if err != nil {
		return nil, err
	}
	c, err := proposed(ctx, name, tbl, nil, author)
	if err != nil {
		return nil, onTable(name, err)
	}
	change.Tables = append(change.Tables, c)
	slices.SortFunc(change.Tables, func(a, b *TableChange) int { return strings.Compare(a.Name, b.Name) })
	return change, nil
}

func proposed(ctx context.Context, name string, after *table.Table, base *table.Snapshot, author string) (*TableChange, error) {
	c, err := between(ctx, name, after, base, after.CurrentSnapshot())
	if err != nil {
		return nil, err
	}
	c.FastForward = true
	for _, branch := range slices.Sorted(slices.Values(branchesAt(c))) {
		record, err := recordOf(after.Metadata(), branch)
		if err != nil {
			return nil, err
		}
		// A branch that was cut at this head wrote none of it.
		if record.Author != "" && record.Start != c.Head.Snapshot.SnapshotID {
			author = record.Author
			break
		}
	}
	for i := range c.Commits {
		c.Commits[i].Author = cmp.Or(c.Commits[i].Author, author)
	}
	return c, nil
}
