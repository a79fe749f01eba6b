package publish

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

const (
	tagPrefix = "wapgate/"
	// lastTag follows each publish and never expires. Given a table with a single
	// ref, Java's snapshot expiry deletes files that a rollback or rebase reused.
	lastTag = tagPrefix + "last"
	// anchorTag holds an empty snapshot off main's history. Newer versions of Java
	// delete those same files unless the table has one, so it is never removed.
	anchorTag = tagPrefix + "anchor"
	// landedProperty stands in for the head tag on a table with no snapshot to tag.
	landedProperty = "wapgate.intent"
	// witnessLife is the least time for which a head tag or a fence is kept.
	witnessLife = 24 * time.Hour
)

func baseTag(id string) string  { return tagPrefix + id + "/base" }
func headTag(id string) string  { return tagPrefix + id + "/head" }
func fenceTag(id string) string { return tagPrefix + id + "/void" }

// addTags makes a step land at most once and never after its fence, leave a
// witness, keep what a rollback needs, and clear away tags that have had their day.
func (p *Publisher) addTags(s *step, in *intent, metadata table.Metadata) {
	id, now := in.id(), in.Block.Time
	s.Requirements = append(s.Requirements, table.AssertRefSnapshotID(headTag(id), nil), table.AssertRefSnapshotID(fenceTag(id), nil))
	if s.After == nil {
		s.Updates = append(s.Updates, table.NewSetPropertiesUpdate(iceberg.Properties{landedProperty: id}))
		return
	}
	s.Updates = append(s.Updates,
		tagFor(metadata, headTag(id), *s.After, now, max(p.RollbackWindow, witnessLife)),
		table.NewSetSnapshotRefUpdate(lastTag, *s.After, table.TagRef, 0, 0, 0))
	if s.Before != nil && *s.Before != *s.After && p.RollbackWindow > 0 && !in.Block.Erasure {
		s.Updates = append(s.Updates, tagFor(metadata, baseTag(id), *s.Before, now, p.RollbackWindow))
	}

	refs := maps.Collect(metadata.Refs())
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		ref := refs[name]
		if !strings.HasPrefix(name, tagPrefix) || name == lastTag || name == anchorTag || ref.SnapshotRefType != table.TagRef {
			continue
		}
		switch expired := hasExpired(metadata, ref, now); {
		case !expired && !in.Block.Erasure:
		case !expired && strings.HasSuffix(name, "/void"):
			// A fence must stand, but need not hold on to erased rows.
			s.Updates = append(s.Updates, tagFor(metadata, name, *s.After, now, witnessLife))
		default:
			// Some catalogs call removing an absent ref an error; asserted, it is a plain conflict.
			s.Requirements = append(s.Requirements, table.AssertRefSnapshotID(name, &ref.SnapshotID))
			s.Updates = append(s.Updates, table.NewRemoveSnapshotRefUpdate(name))
		}
	}
}

// tagFor sets a tag that lives for life from now. Iceberg counts a ref's age
// from its snapshot's commit, not from when the ref was set.
func tagFor(metadata table.Metadata, name string, snapshot int64, now time.Time, life time.Duration) table.Update {
	age := int64(0)
	if s := metadata.SnapshotByID(snapshot); s != nil {
		age = max(0, now.UnixMilli()-s.TimestampMs)
	}
	return table.NewSetSnapshotRefUpdate(name, snapshot, table.TagRef, age+life.Milliseconds(), 0, 0)
}

func hasExpired(metadata table.Metadata, ref table.SnapshotRef, now time.Time) bool {
	s := metadata.SnapshotByID(ref.SnapshotID)
	return s != nil && ref.MaxRefAgeMs != nil && now.UnixMilli()-s.TimestampMs > *ref.MaxRefAgeMs
}

// descends reports whether ancestor is in the history of a snapshot, or is that snapshot.
func descends(metadata table.Metadata, s *table.Snapshot, ancestor int64) bool {
	for s != nil && s.SnapshotID != ancestor {
		if s.ParentSnapshotID == nil {
			return false
		}
		if *s.ParentSnapshotID == ancestor {
			return true
		}
		s = metadata.SnapshotByID(*s.ParentSnapshotID)
	}
	return s != nil
}
