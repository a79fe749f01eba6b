package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/support/backoff"
)

// A table that a branch creates is a placeholder until the publish: a real table
// with no column and no row, on which the branch stages both. So it lands in the
// same transaction as the others. Several branches may share one, as they do a
// pipeline's temporary table, and the first to be published wins.
//
// A catalog drops a table whatever it holds. So a placeholder is first condemned,
// in a commit that takes a field id and holds only if nobody else has taken one.
// Every branch that joins takes field ids, under the same condition.

// KeyPlaceholder is the property that marks a placeholder. The publish removes it.
const KeyPlaceholder = ownProperty + "placeholder"

// keyCondemned is the property of a placeholder that is about to be dropped.
const keyCondemned = ownProperty + "dropping"

// dropTime is how long whoever condemned a placeholder may take to drop it.
const dropTime = time.Minute

// IsPlaceholder reports that a table only holds a name for the branches that create it.
func IsPlaceholder(meta table.Metadata) bool {
	return meta.Properties()[KeyPlaceholder] != "" && meta.CurrentSnapshot() == nil && meta.CurrentSchema().NumFields() == 0
}

// hiddenFrom reports that a table does not exist for a branch, or for main.
func hiddenFrom(meta table.Metadata, branch string) bool {
	_, has := Ref(meta, branch)
	return !has && IsPlaceholder(meta)
}

// otherBranches lists a table's branches but one, sorted.
func otherBranches(meta table.Metadata, branch string) (names []string) {
	for name, ref := range meta.Refs() {
		if name != branch && ref.SnapshotRefType == table.BranchRef {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func notYet(name string, meta table.Metadata) error {
	if creators := otherBranches(meta, ""); len(creators) > 0 {
		return fmt.Errorf("%s: %w on main yet; it is created on the branch %s", name, catalog.ErrNoSuchTable, format.List(creators, 3))
	}
	return fmt.Errorf("%s: %w on main; the catalog has only a placeholder for it, which no branch uses", name, catalog.ErrNoSuchTable)
}

// sharedPlaceholder keeps a table from being published with the spec of another branch, whose columns it lacks.
func sharedPlaceholder(meta table.Metadata, branch string) error {
	return unstageable("the branch %s is creating a table of that name too, and one of the two is partitioned; publish or delete that branch first",
		format.List(otherBranches(meta, branch), 3))
}

// Hidden returns those of some tables that do not exist for a branch. One that can't be loaded does exist.
func (l *Lake) Hidden(ctx context.Context, names []string, branch string) map[string]bool {
	hidden := map[string]bool{}
	found, _ := each(names, func(name string) (bool, error) {
		tbl, err := l.load(ctx, name)
		return err == nil && hiddenFrom(tbl.Metadata(), branch), nil
	})
	for i, name := range names {
		hidden[name] = found[i]
	}
	return hidden
}

// Placeholder returns the placeholder on which a branch may create a table, or nil if the name is free.
func (l *Lake) Placeholder(ctx context.Context, name, branch string) (*table.Table, error) {
	for attempt := 0; ; attempt++ {
		tbl, err := l.load(ctx, name)
		if errors.Is(err, catalog.ErrNoSuchTable) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		meta := tbl.Metadata()
		partitioned := slices.ContainsFunc(meta.PartitionSpecs(), func(spec iceberg.PartitionSpec) bool { return !spec.IsUnpartitioned() })
		condemned := meta.Properties()[keyCondemned] != ""
		switch {
		case !hiddenFrom(meta, branch):
			return nil, fmt.Errorf("%w: %s", catalog.ErrTableAlreadyExists, name)
		case !condemned && !partitioned:
			return tbl, nil
		case len(otherBranches(meta, branch)) > 0:
			return nil, onTable(name, sharedPlaceholder(meta, branch))
		case attempt > backoff.Retries:
			return nil, fmt.Errorf("%w: another branch's table %s is being dropped; try again in a minute", table.ErrCommitFailed, name)
		case !condemned || l.Now().Sub(time.UnixMilli(meta.LastUpdatedMillis())) > dropTime:
			err = l.Abandon(ctx, name, branch)
		default:
			err = backoff.Sleep(ctx, backoff.Delay(attempt))
		}
		if err != nil {
			return nil, err
		}
	}
}

// LoadOrReserve is LoadOn, but if the branch has no such table it returns a placeholder, which it makes if the name is free.
func (l *Lake) LoadOrReserve(ctx context.Context, name, branch string, formatVersion int) (*table.Table, error) {
	find := func() (*table.Table, error) {
		tbl, err := l.Placeholder(ctx, name, branch)
		if errors.Is(err, catalog.ErrTableAlreadyExists) {
			return l.LoadOn(ctx, name, branch)
		}
		return tbl, err
	}
	if tbl, err := find(); tbl != nil || err != nil {
		return tbl, err
	}
	// Another job may make either first, and then that one serves.
	var errNamespace error
	namespace := Ident(namespaceOf(name))
	if _, err := l.list(ctx, namespaceOf(name)); errors.Is(err, catalog.ErrNoSuchNamespace) {
		errNamespace = l.cat.CreateNamespace(ctx, namespace, nil)
	}
	properties := iceberg.Properties{KeyPlaceholder: "true", table.PropertyFormatVersion: strconv.Itoa(formatVersion)}
	_, errTable := l.cat.CreateTable(ctx, Ident(name), iceberg.NewSchema(0), catalog.WithProperties(properties))
	tbl, err := find()
	if tbl == nil && err == nil {
		err = fmt.Errorf("create %s: %w", name, cmp.Or(errors.Join(errTable, errNamespace), errors.New("it was dropped at once; try again")))
	}
	return tbl, err
}

// Abandon takes a branch off a placeholder, and drops that unless another branch needs it. Any other table is left alone.
func (l *Lake) Abandon(ctx context.Context, name, branch string) error {
	for attempt := 0; ; attempt++ {
		tbl, err := l.load(ctx, name)
		if errors.Is(err, catalog.ErrNoSuchTable) || err == nil && !IsPlaceholder(tbl.Metadata()) {
			return nil
		} else if err != nil {
			return err
		}
		meta := tbl.Metadata()
		commit := newBranchIndex(named{name, tbl}).deleteCommit(branch)
		last := len(otherBranches(meta, branch)) == 0
		if last {
			taken := iceberg.NewSchema(0, iceberg.NestedField{ID: meta.LastColumnID() + 1, Name: "dropping", Type: iceberg.PrimitiveTypes.Bool})
			commit.Requirements = append(commit.Requirements, table.AssertCurrentSchemaID(meta.CurrentSchema().ID), table.AssertLastAssignedFieldID(meta.LastColumnID()))
			commit.Updates = append(commit.Updates, table.NewAddSchemaUpdate(taken), table.NewSetPropertiesUpdate(iceberg.Properties{keyCondemned: "true"}))
		}
		if len(commit.Updates) > 0 {
			_, err = l.send(ctx, []table.TableCommit{commit})
		}
		switch {
		case errors.Is(err, table.ErrCommitFailed) && attempt < backoff.Retries:
			continue
		case err != nil || !last:
			return err
		}
		dropping, cancel := context.WithTimeout(context.WithoutCancel(ctx), dropTime/2)
		err = l.cat.DropTable(dropping, Ident(name))
		cancel()
		if errors.Is(err, catalog.ErrNoSuchTable) {
			return nil
		}
		return onTable(name, err)
	}
}

// abandonAll takes a branch off the placeholders among some tables.
func (l *Lake) abandonAll(ctx context.Context, tables []named, branch string) error {
	for _, t := range tables {
		if IsPlaceholder(t.Metadata()) && !hiddenFrom(t.Metadata(), branch) {
			if err := l.Abandon(ctx, t.name, branch); err != nil {
				return err
			}
		}
	}
	return nil
}

// seenBy leaves out the tables that do not exist for a branch. One that the config names must exist.
func (l *Lake) seenBy(tables []named, branch string) (seen []named, _ error) {
	for _, t := range tables {
		switch {
		case !hiddenFrom(t.Metadata(), branch):
			seen = append(seen, t)
		case l.mustExist(t.name):
			return nil, notYet(t.name, t.Metadata())
		}
	}
	return seen, nil
}
