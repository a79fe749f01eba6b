package guard

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/guard/rest"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/lake/tablemeta"
	"github.com/wapgate/wapgate/internal/publish"
)

// review is what a commit to a governed table turned out to be.
type review struct {
	// commit names its author, and asserts what the review relied on.
	commit table.TableCommit
	// gated says that it changes what readers of main see.
	gated bool
	// branchless says that it could not have been written to a branch instead.
	branchless bool
}

// review tries a commit out on the table as it is, and judges it by what it
// does, whichever updates it takes to do that.
func (c call) review(ctx context.Context, name string, commit table.TableCommit) (review, error) {
	stored, err := c.Lake.Load(ctx, name)
	if err != nil {
		return review{}, err
	}
	commit, nearMain, err := c.stamp(commit, stored.Metadata())
	if err != nil {
		return review{}, err
	}
	tried, err := lake.Try(stored, commit)
	if err != nil {
		return review{}, err
	}
	before, after := stored.Metadata(), tried.Metadata()
	if err := c.checkReserved(name, before, after); err != nil {
		return review{}, err
	}
	commit.Updates = append(commit.Updates, keepLastTag(before, after)...)
	moved, replaced := moveOf(before, after)
	deed := ownersDeed(before, after)
	if replaced {
		deed = "replace it or roll it back"
	}
	if deed != "" {
		if err := c.needOwner(name, deed); err != nil {
			return review{}, err
		}
	}
	reshaped := !before.CurrentSchema().Equals(after.CurrentSchema())
	rules, _ := c.Config.Table(name)
	r := review{commit: commit, gated: reshaped || replaced || moved && rules.DirectWrites != "allow", branchless: replaced || reshaped && !moved}

	// The same updates could do something else to a table that has changed since.
	r.commit.Requirements = append(r.commit.Requirements, table.AssertTableUUID(before.TableUUID()))
	if nearMain {
		r.commit.Requirements = append(r.commit.Requirements,
			table.AssertRefSnapshotID(table.MainBranch, lake.IDOf(before.CurrentSnapshot())), table.AssertCurrentSchemaID(before.CurrentSchema().ID))
	}
	return r, nil
}

// stamp makes the actor the author of a commit's new snapshots. It also reports
// whether any update is of a kind that can affect main. A new table has no metadata.
func (c call) stamp(commit table.TableCommit, metadata table.Metadata) (_ table.TableCommit, nearMain bool, _ error) {
	commit.Updates = slices.Clone(commit.Updates)
	for i, update := range commit.Updates {
		u, err := tablemeta.Inspect(update)
		if err != nil {
			return commit, false, err
		}
		switch u.Action {
		case table.UpdateSetCurrentSchema, table.UpdateRemoveSnapshots, table.UpdateRemoveSchemas:
			nearMain = true
		case table.UpdateSetSnapshotRef, table.UpdateRemoveSnapshotRef:
			nearMain = nearMain || u.Ref == table.MainBranch || strings.HasPrefix(u.Ref, lake.ReservedPrefix)
			if u.Action == table.UpdateSetSnapshotRef && strings.HasPrefix(u.Ref, lake.ReservedPrefix) {
				return commit, false, reserved("the ref " + u.Ref)
			}
			// Removing an absent ref does nothing, unless a publisher sets it meanwhile.
			if strings.HasPrefix(u.Ref, lake.ReservedPrefix) && metadata != nil && metadata.SnapshotByName(u.Ref) == nil {
				commit.Requirements = append(slices.Clip(commit.Requirements), table.AssertRefSnapshotID(u.Ref, nil))
			}
		case table.UpdateAddSnapshot:
			if metadata != nil && metadata.SnapshotByID(u.Snapshot.SnapshotID) != nil {
				return commit, false, fmt.Errorf("%w: the table has a snapshot %d already", table.ErrCommitFailed, u.Snapshot.SnapshotID)
			}
			if c.actor == "" {
				continue
			}
			if commit.Updates[i], err = tablemeta.Amend(update, table.NewAddSnapshotUpdate(authored(u.Snapshot, c.actor))); err != nil {
				return commit, false, err
			}
		}
	}
	return commit, nearMain, nil
}

func authored(s *table.Snapshot, author string) *table.Snapshot {
	if s.Summary == nil {
		s.Summary = &table.Summary{Operation: table.OpOverwrite}
	}
	if s.Summary.Properties == nil {
		s.Summary.Properties = iceberg.Properties{}
	}
	s.Summary.Properties[lake.KeyAuthor] = author
	return s
}

func reserved(what string) error {
	return rest.Forbidden("wapgate: %s belongs to wapgate's publishes and rollbacks; `wapgate publish` itself needs the real catalog, not the guarded one", what)
}

// checkReserved protects what publishing, settling and rolling back rely on.
func (c call) checkReserved(name string, before, after table.Metadata) error {
	if before.TableUUID() != after.TableUUID() {
		return rest.Forbidden("wapgate: the UUID of %s may not change", name)
	}
	if before.Properties()[publish.LandedProperty] != after.Properties()[publish.LandedProperty] {
		return reserved("the property " + publish.LandedProperty)
	}
	kept := maps.Collect(after.Refs())
	if main, ok := kept[table.MainBranch]; ok && main.SnapshotRefType != table.BranchRef {
		return rest.BadRequest("main must be a branch")
	}
	for ref, tag := range before.Refs() {
		if _, stays := kept[ref]; !stays && strings.HasPrefix(ref, lake.ReservedPrefix) && !c.hasExpired(before, tag) {
			return reserved("the tag " + ref)
		}
	}
	return nil
}

// moveOf reports whether main moved, and whether it lost its history in doing so.
func moveOf(before, after table.Metadata) (moved, replaced bool) {
	from, to := lake.IDOf(before.CurrentSnapshot()), lake.IDOf(after.CurrentSnapshot())
	switch {
	case from == nil:
		return to != nil, false
	case to == nil:
		return true, true
	}
	return *from != *to, !lake.IsAncestor(after, *from, *to)
}
