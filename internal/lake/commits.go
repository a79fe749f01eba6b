package lake

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/support/option"
)

func (c *TableChange) hasRef() bool { return c.tip != nil && !IsStaged(c.branch) }

// commitAt starts a commit that holds only if a ref is at a snapshot, or for nil is absent.
func commitAt(name string, meta table.Metadata, ref string, snapshot *int64) table.TableCommit {
	return table.TableCommit{Identifier: Ident(name), Requirements: []table.Requirement{
		table.AssertTableUUID(meta.TableUUID()), table.AssertRefSnapshotID(ref, snapshot),
	}}
}

// branchCommit starts a commit that holds only if the branch is where it was resolved.
func (c *TableChange) branchCommit() table.TableCommit {
	return commitAt(c.Name, c.Table.Metadata(), c.branch, IDOf(c.tip))
}

// PublishCommit returns the commit that moves main to the audited head, if the
// table, main and the schema are still the audited ones. For an unchanged table
// it holds those assertions and no update. A change that needs a rebase gives a
// *ConflictError.
func (c *TableChange) PublishCommit() (table.TableCommit, error) {
	meta := c.Table.Metadata()
	commit := commitAt(c.Name, meta, table.MainBranch, IDOf(c.Base.Snapshot))
	commit.Requirements = append(commit.Requirements, table.AssertCurrentSchemaID(c.Base.Schema.ID))
	if c.proposal != nil {
		commit.Requirements, commit.Updates = append(commit.Requirements, c.proposal.Requirements...), slices.Clone(c.proposal.Updates)
		return commit, nil
	}
	if !c.Changed() {
		return commit, nil
	}
	if !c.FastForward {
		conflict := &ConflictError{Table: c.Name, Other: orZero(IDOf(c.Base.Snapshot)), Reason: "main has moved since the branch left it"}
		return commit, option.Errorf("%w; publish with %s, or run `wapgate rebase` first", conflict, option.Rebase)
	}
	if c.next != nil {
		requirements, updates, err := c.next.commitTo(meta)
		if err != nil {
			return commit, err
		}
		commit.Requirements, commit.Updates = append(commit.Requirements, requirements...), updates
	}
	if IsPlaceholder(meta) {
		// Whoever deletes the branch goes on to drop the table.
		commit.Requirements = append(commit.Requirements, table.AssertRefSnapshotID(c.branch, IDOf(c.tip)))
		commit.Updates = append(commit.Updates, table.NewRemovePropertiesUpdate([]string{KeyPlaceholder}))
	}
	if c.Head.Snapshot == nil {
		return commit, nil
	}
	head := c.Head.Snapshot.SnapshotID
	if c.pending {
		commit.Updates = append(commit.Updates, c.replayed.updates()...)
		if c.hasRef() {
			commit.Requirements = append(commit.Requirements, table.AssertRefSnapshotID(c.branch, IDOf(c.tip)))
			commit.Updates = append(commit.Updates, moveBranch(meta, c.branch, head))
		}
	}
	commit.Updates = append(commit.Updates, moveBranch(meta, table.MainBranch, head))
	return commit, nil
}

// Rebased stores the replayed manifests, and returns the same change as a
// fast-forward to a snapshot that the catalog does not have yet. Its
// PublishCommit rebases and publishes at once, which leaves a stream no gap
// between the two. Any other snapshot added to the table first takes its
// sequence number, and the catalog then refuses the commit: resolve again.
func (c *TableChange) Rebased(ctx context.Context) (*TableChange, error) {
	if c.replayed == nil || c.pending {
		return c, nil
	}
	if err := c.replayed.store(ctx); err != nil {
		return nil, onTable(c.Name, err)
	}
	rebased := *c
	rebased.FastForward, rebased.pending, rebased.Head.Snapshot = true, true, c.replayed.last()
	return &rebased, nil
}

// RebaseCommit stores the replayed manifests, and returns the commit that moves
// the branch, and only the branch, onto today's main. It reports false if the
// branch is there already.
func (c *TableChange) RebaseCommit(ctx context.Context) (table.TableCommit, bool, error) {
	if c.FastForward {
		return table.TableCommit{}, false, nil
	}
	if !c.hasRef() {
		return table.TableCommit{}, false, option.Errorf("table %s: a staged snapshot has no branch to move; publish it with %s", c.Name, option.Rebase)
	}
	commit, head := c.branchCommit(), c.Base.Snapshot
	if c.replayed != nil {
		if err := c.replayed.store(ctx); err != nil {
			return commit, false, onTable(c.Name, err)
		}
		commit.Updates, head = c.replayed.updates(), c.replayed.last()
	}
	commit.Updates = append(commit.Updates, moveBranch(c.Table.Metadata(), c.branch, head.SnapshotID))
	return commit, true, nil
}
