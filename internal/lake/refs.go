package lake

import (
	"fmt"
	"strings"

	"github.com/apache/iceberg-go/table"
)

// wapPrefix makes a branch name stand for the snapshots staged under a spark.wap.id.
const wapPrefix = "wap.id="

// WapBranch is the name under which Resolve finds the snapshots that Spark
// staged with spark.wap.id.
func WapBranch(id string) string { return wapPrefix + id }

// IsStaged reports that a name is one that WapBranch gives, and so no ref.
func IsStaged(branch string) bool { return strings.HasPrefix(branch, wapPrefix) }

// Ref finds a table's branch or tag.
func Ref(meta table.Metadata, name string) (table.SnapshotRef, bool) {
	for n, ref := range meta.Refs() {
		if n == name {
			return ref, true
		}
	}
	return table.SnapshotRef{}, false
}

// tipOf returns a branch's snapshot, or nil if the table has no such branch.
func tipOf(meta table.Metadata, branch string) (*table.Snapshot, error) {
	if id, ok := strings.CutPrefix(branch, wapPrefix); ok {
		return stagedSnapshot(meta, id)
	}
	ref, _ := Ref(meta, branch)
	return tipAt(meta, branch, ref)
}

// tipAt is tipOf for a branch whose ref is at hand, or is zero.
func tipAt(meta table.Metadata, branch string, ref table.SnapshotRef) (*table.Snapshot, error) {
	if ref.SnapshotRefType != table.BranchRef {
		return nil, nil
	}
	tip := meta.SnapshotByID(ref.SnapshotID)
	if tip == nil {
		return nil, fmt.Errorf("branch %q points at snapshot %d, which the table no longer has", branch, ref.SnapshotID)
	}
	return tip, nil
}

func stagedSnapshot(meta table.Metadata, wapID string) (*table.Snapshot, error) {
	var found *table.Snapshot
	for _, s := range meta.Snapshots() {
		if wapID == "" || summaryOf(&s)[keyWapID] != wapID {
			continue
		}
		if found != nil {
			return nil, fmt.Errorf("snapshots %d and %d both have wap.id %q; give each write its own id, or use spark.wap.branch",
				found.SnapshotID, s.SnapshotID, wapID)
		}
		found = &s
	}
	return found, nil
}

// moveBranch points a branch at a snapshot. The update replaces the whole ref,
// so the retention settings are passed back in.
func moveBranch(meta table.Metadata, branch string, snapshot int64) table.Update {
	ref, _ := Ref(meta, branch)
	return table.NewSetSnapshotRefUpdate(branch, snapshot, table.BranchRef,
		orZero(ref.MaxRefAgeMs), orZero(ref.MaxSnapshotAgeMs), orZero(ref.MinSnapshotsToKeep))
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// IDOf returns a snapshot's id, or nil if there is no snapshot.
func IDOf(s *table.Snapshot) *int64 {
	if s == nil {
		return nil
	}
	return &s.SnapshotID
}
