package lake

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/support/backoff"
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

// pin loads the governed tables as they were at one moment. Catalogs load one
// table at a time, so a single pass could see half of another's transaction.
func (l *Lake) pin(ctx context.Context, branch string) ([]named, error) {
	const maxPasses = 30
	var passes [][]named
	for n := range maxPasses {
		pass, err := l.loadAll(ctx)
		if err != nil || len(pass) <= 1 {
			return pass, err
		}
		passes = append(passes[max(len(passes)-2, 0):], pass)
		if n >= 1 && len(moved(branch, passes[len(passes)-2:])) == 0 {
			return pass, nil
		}
		// A stream may never let two passes agree. If all the other tables stood
		// still around its middle reading, that reading fits them.
		if n >= 2 && len(moved(branch, passes)) == 1 {
			return passes[1], nil
		}
		if n >= 3 {
			if err := backoff.Sleep(ctx, rand.N(time.Duration(n)*5*time.Millisecond)); err != nil {
				return nil, err
			}
		}
	}
	return nil, &ConflictError{
		Table:  strings.Join(moved(branch, passes), ", "),
		Reason: fmt.Sprintf("these tables kept moving over %d readings, so no one moment could be pinned; try again", maxPasses),
	}
}

// moved names the tables whose refs or schema are not the same in every pass.
func moved(branch string, passes [][]named) []string {
	type reading struct {
		name, uuid string
		main, tip  int64
		schema     int
	}
	seen := map[reading]int{}
	for _, pass := range passes {
		for _, t := range pass {
			meta := t.Metadata()
			tip, _ := tipOf(meta, branch) // resolving reports it
			seen[reading{t.name, meta.TableUUID().String(), orZero(IDOf(meta.CurrentSnapshot())), orZero(IDOf(tip)), meta.CurrentSchema().ID}]++
		}
	}
	var names []string
	for r, n := range seen {
		if n < len(passes) {
			names = append(names, r.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func bySpark(s table.Snapshot) bool {
	summary := summaryOf(&s)
	return summary["spark.app.id"] != "" || summary["engine-name"] == "spark"
}

// noBranch explains why no governed table has a branch.
func noBranch(branch string, tables []named, ungoverned []string) error {
	var branches, wapIDs, tagged, unprepared []string
	for _, t := range tables {
		for name, ref := range t.Metadata().Refs() {
			switch {
			case ref.SnapshotRefType == table.TagRef && name == branch:
				tagged = append(tagged, t.name)
			case ref.SnapshotRefType == table.BranchRef && name != table.MainBranch:
				branches = append(branches, name)
			}
		}
		for _, s := range t.Metadata().Snapshots() {
			if id := summaryOf(&s)[keyWapID]; id != "" {
				wapIDs = append(wapIDs, id)
			}
		}
		sparkWrites := IsStaged(branch) || slices.ContainsFunc(t.Metadata().Snapshots(), bySpark)
		if sparkWrites && !strings.EqualFold(t.Properties()["write.wap.enabled"], "true") {
			unprepared = append(unprepared, t.name)
		}
	}
	var hints []string
	if len(tagged) > 0 {
		hints = append(hints, fmt.Sprintf("it is a tag on %s, and only a branch can be audited", strings.Join(tagged, ", ")))
	}
	if len(ungoverned) > 0 {
		hints = append(hints, fmt.Sprintf("it is on %s, which the config does not govern", strings.Join(ungoverned, ", ")))
	}
	setting := "spark.wap.branch"
	switch id, isWap := strings.CutPrefix(branch, wapPrefix); {
	case isWap:
		setting = "spark.wap.id"
		if len(wapIDs) > 0 {
			hints = append(hints, "the nearest ids are "+nearest(id, wapIDs))
		}
	case len(branches) > 0:
		hints = append(hints, "the nearest branches are "+nearest(branch, branches))
	default:
		hints = append(hints, "there is no branch but main")
	}
	if len(unprepared) > 0 && len(tagged)+len(ungoverned) == 0 {
		hints = append(hints, fmt.Sprintf("if a Spark job set %s, it wrote to main, because the table property write.wap.enabled is not true on %s", setting, format.List(unprepared, 3)))
	}
	return fmt.Errorf("%w %q; %s", ErrNoBranch, branch, strings.Join(hints, "; "))
}
