package publish

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
)

const (
	tagPrefix   = lake.ReservedPrefix
	fenceSuffix = "/void"
	// LastTag follows each publish and never expires. Given a table with a single
	// ref, Java's snapshot expiry deletes files that a rollback or rebase reused.
	LastTag = tagPrefix + "last"
	// anchorTag holds an empty snapshot off main's history. Newer versions of Java
	// delete those same files unless the table has one, so it is never removed.
	anchorTag = tagPrefix + "anchor"
	// LandedProperty stands in for the head tag on a table with no snapshot to tag, or that is to have no tags.
	LandedProperty = "wapgate.intent"
	// witnessLife is the least age at which a head tag or a fence expires.
	witnessLife = 24 * time.Hour
)

func baseTag(id string) string  { return tagPrefix + id + lake.BaseTagSuffix }
func headTag(id string) string  { return tagPrefix + id + lake.HeadTagSuffix }
func fenceTag(id string) string { return tagPrefix + id + fenceSuffix }

// SetLastTag sets LastTag, with an age of its own so that the table's default does not expire it.
func SetLastTag(snapshot int64) table.Update {
	return table.NewSetSnapshotRefUpdate(LastTag, snapshot, table.TagRef, lake.LastingRefAge, 0, 0)
}

func isFence(tag string) bool { return strings.HasSuffix(tag, fenceSuffix) }

// addTags makes a step land at most once and never after its fence, leave a
// witness, keep what a rollback needs, and clear away tags that have had their day.
func (p *Publisher) addTags(s *step, in *intent, metadata table.Metadata) {
	id, now := in.id(), in.Block.Time
	s.Requirements = append(s.Requirements, table.AssertRefSnapshotID(headTag(id), nil), table.AssertRefSnapshotID(fenceTag(id), nil))
	if s.After == nil || p.TaggedPublishes == 0 {
		s.Updates = append(s.Updates, table.NewSetPropertiesUpdate(iceberg.Properties{LandedProperty: id}))
	}
	if s.After == nil {
		return
	}
	if p.TaggedPublishes > 0 {
		s.Updates = append(s.Updates,
			tagFor(metadata, headTag(id), *s.After, now, max(p.RollbackWindow, witnessLife)),
			SetLastTag(*s.After))
		if s.Before != nil && *s.Before != *s.After && p.RollbackWindow > 0 && !in.Block.Erasure {
			s.Updates = append(s.Updates, tagFor(metadata, baseTag(id), *s.Before, now, p.RollbackWindow))
		}
	}
	p.clearTags(s, in, metadata)
}

// clearTags removes the tags that have expired, or that too many publishes have followed.
func (p *Publisher) clearTags(s *step, in *intent, metadata table.Metadata) {
	now, erasure := in.Block.Time, in.Block.Erasure
	tags := ownTags(metadata)
	kept := newestPublishes(metadata, tags, p.TaggedPublishes-1)
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		ref := tags[name]
		switch expired := hasExpired(metadata, ref, now); {
		case name == anchorTag, name == LastTag && p.TaggedPublishes > 0:
		case !expired && isFence(name):
			// A fence must stand, but need not hold on to erased rows.
			if erasure {
				s.Updates = append(s.Updates, tagFor(metadata, name, *s.After, now, witnessLife))
			}
		case !expired && !erasure && kept[path.Dir(name)]:
		default:
			// Some catalogs call removing an absent ref an error; asserted, it is a plain conflict.
			s.Requirements = append(s.Requirements, table.AssertRefSnapshotID(name, &ref.SnapshotID))
			s.Updates = append(s.Updates, table.NewRemoveSnapshotRefUpdate(name))
		}
	}
}

func ownTags(metadata table.Metadata) map[string]table.SnapshotRef {
	tags := maps.Collect(metadata.Refs())
	maps.DeleteFunc(tags, func(name string, ref table.SnapshotRef) bool {
		return !strings.HasPrefix(name, tagPrefix) || ref.SnapshotRefType != table.TagRef
	})
	return tags
}

// newestPublishes returns the common start, wapgate/ID, of the tags of each of the n newest publishes.
func newestPublishes(metadata table.Metadata, tags map[string]table.SnapshotRef, n int) map[string]bool {
	// Ids tell the time only to the second, and by each publisher's own clock. A
	// catalog may list snapshots in any order, and format 1 has no sequence numbers.
	snapshots := slices.SortedStableFunc(slices.Values(metadata.Snapshots()), func(a, b table.Snapshot) int {
		return cmp.Or(cmp.Compare(a.SequenceNumber, b.SequenceNumber), cmp.Compare(a.TimestampMs, b.TimestampMs))
	})
	position := map[int64]int{}
	for i, s := range snapshots {
		position[s.SnapshotID] = i
	}
	heads := slices.DeleteFunc(slices.Collect(maps.Keys(tags)), func(name string) bool { return !strings.HasSuffix(name, lake.HeadTagSuffix) })
	slices.SortFunc(heads, func(a, b string) int {
		return cmp.Or(position[tags[b].SnapshotID]-position[tags[a].SnapshotID], strings.Compare(b, a))
	})
	newest := map[string]bool{}
	for _, name := range heads[:max(0, min(n, len(heads)))] {
		newest[path.Dir(name)] = true
	}
	return newest
}

// Witness names what a publish has left on a table, or is "" if there is no sign of one.
func Witness(metadata table.Metadata) string {
	switch {
	case metadata.SnapshotByName(LastTag) != nil:
		return "the tag " + LastTag
	case metadata.Properties()[LandedProperty] != "":
		return "the property " + LandedProperty
	}
	return ""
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
