package lake

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/support/lists"
)

// DeleteBranch is DeleteBranches for one branch, and then DropUngoverned.
func (l *Lake) DeleteBranch(ctx context.Context, b Branch) error {
	kept, err := l.DeleteBranches(ctx, []Branch{b})
	if err != nil {
		return err
	}
	if conflict := kept[b.Name]; conflict != nil {
		return conflict
	}
	return l.DropUngoverned(ctx, []string{b.Name})
}

// DeleteBranches deletes branches with one commit to each governed table that has any of them, and drops
// the governed tables that only they have. Their files go when their snapshots expire.
//
// It removes no ref but those that the branches list: each commit asserts them. Kept has the branches that have moved since.
func (l *Lake) DeleteBranches(ctx context.Context, branches []Branch) (kept map[string]*ConflictError, _ error) {
	if slices.ContainsFunc(branches, func(b Branch) bool { return b.Name == table.MainBranch }) {
		return nil, CheckBranchName(table.MainBranch)
	}
	kept, placeholders := map[string]*ConflictError{}, map[string]bool{}
	err := l.MoveBranches(ctx, func() (commits []table.TableCommit, _ error) {
		loaded, err := l.existing().loadAll(ctx)
		if err != nil {
			return nil, err
		}
		tables := lists.Map(loaded, newBranchIndex)
		var going []string
		for _, b := range branches {
			if conflict := b.movedOn(tables); conflict != nil {
				kept[b.Name] = conflict
			} else if kept[b.Name] == nil {
				going = append(going, b.Name)
			}
		}
		for _, t := range tables {
			if commit := t.deleteCommit(going...); len(commit.Updates) > 0 {
				commits = append(commits, commit)
				placeholders[t.name] = IsPlaceholder(t.Metadata())
			}
		}
		return commits, nil
	})
	if err != nil {
		return nil, err
	}
	for name, isPlaceholder := range placeholders {
		if !isPlaceholder {
			continue
		}
		// It names no branch, so one that has joined since is left as it is.
		if err := l.Abandon(ctx, name, ""); err != nil {
			return nil, err
		}
	}
	return kept, nil
}

// movedOn returns a conflict if a table's ref is not as the branch lists it. A ref that is gone is none.
func (b *Branch) movedOn(tables []branchIndex) *ConflictError {
	var conflict *ConflictError
	var gone []string
	for _, t := range tables {
		listed, ref := b.Head(t.name), t.refs[b.Name]
		record, _ := recordIn(t.properties, b.Name) // A damaged one has failed the listing.
		switch {
		case ref.SnapshotRefType != table.BranchRef:
			if listed.Table != "" {
				gone = append(gone, t.name)
			}
		case ref.SnapshotID != listed.Snapshot:
			conflict = &ConflictError{Table: t.name, Reason: fmt.Sprintf("branch %q has just gained a commit, and was kept; look at it before deleting it", b.Name)}
		case !listed.Unwritten && record.unwritten(&table.Snapshot{SnapshotID: ref.SnapshotID}):
			conflict = &ConflictError{Table: t.name, Reason: fmt.Sprintf("branch %q has just been created again, and was kept", b.Name)}
		}
	}
	// Without transactions, some tables may have taken their commits before this one refused.
	if conflict != nil && len(gone) > 0 {
		conflict.Reason += ". It is gone from " + strings.Join(gone, ", ") + " already"
	}
	return conflict
}

// deleteCommit removes the branches' refs and records, if the refs stay where they are. A tag of such a name is left alone.
func (x branchIndex) deleteCommit(branches ...string) table.TableCommit {
	commit := table.TableCommit{Identifier: Ident(x.name), Requirements: []table.Requirement{table.AssertTableUUID(x.Metadata().TableUUID())}}
	var records []string
	for _, name := range branches {
		ref, hasRef := x.refs[name]
		_, hasRecord := x.properties[recordPrefix+name]
		switch {
		case ref.SnapshotRefType == table.TagRef:
			continue
		case hasRef:
			commit.Requirements = append(commit.Requirements, table.AssertRefSnapshotID(name, &ref.SnapshotID))
			commit.Updates = append(commit.Updates, table.NewRemoveSnapshotRefUpdate(name))
		case hasRecord:
			commit.Requirements = append(commit.Requirements, table.AssertRefSnapshotID(name, nil))
		}
		if hasRecord {
			records = append(records, recordPrefix+name)
		}
	}
	if len(records) > 0 {
		commit.Updates = append(commit.Updates, table.NewRemovePropertiesUpdate(records))
	}
	return commit
}

// DropUngoverned takes branches off the tables that they created beside the governed ones, whatever those hold.
func (l *Lake) DropUngoverned(ctx context.Context, branches []string) error {
	placeholders := l.neighbours(ctx, IsPlaceholder)
	for _, branch := range branches {
		if err := l.abandonAll(ctx, placeholders, branch); err != nil {
			return err
		}
	}
	return nil
}
