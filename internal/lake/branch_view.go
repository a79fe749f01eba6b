package lake

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/tablemeta"
)

// position is where a branch stands on one table.
type position struct {
	record branchRecord
	// tip is the branch's snapshot, or nil if the table lacks the branch.
	tip *table.Snapshot
	fork
	// related says that the branch and main share a snapshot.
	related bool
	// unpublished are the branch's own commits of which main has no copy. They hold only their summaries.
	unpublished []step
}

// positionOf reads no manifest.
func positionOf(meta table.Metadata, branch string) (p position, err error) {
	if ref, ok := Ref(meta, branch); ok && ref.SnapshotRefType == table.TagRef {
		return p, fmt.Errorf("%q is a tag, and only a branch can be written to", branch)
	}
	if p.record, err = recordOf(meta, branch); err != nil {
		return p, err
	}
	if p.tip, err = tipOf(meta, branch); err != nil || p.tip == nil {
		return p, err
	}
	p.fork, p.related = split(meta, meta.CurrentSnapshot(), p.tip)
	if p.record.unwritten(p.tip) {
		return p, nil
	}
	for _, s := range p.own {
		if summaryOf(s)[keyStart] == "" {
			p.unpublished = append(p.unpublished, summarized(s))
		}
	}
	p.unpublished = withoutLanded(p.unpublished, p.theirs)
	return p, nil
}

func summarized(s *table.Snapshot) step {
	return step{source: s, Commit: Commit{Snapshot: s.SnapshotID, Summary: summaryOf(s)}}
}

// followsMain reports that the branch has nothing of its own on the table: no commit, and no other start than main.
func (p position) followsMain() bool {
	return len(p.unpublished) == 0 && (p.tip == nil || p.record.From == table.MainBranch || p.record.Start != p.tip.SnapshotID)
}

// BranchView is a table as an engine sees it that takes a branch for main.
//
// It keeps every snapshot and spec of the real table. So the spec ids that the engine
// puts in its manifests are free there too, and it takes no other branch's file for an orphan.
type BranchView struct {
	Metadata *tablemeta.Document

	real   table.Metadata
	branch string
	position
}

// View shows a branch of a table as its main. A table that the branch hasn't written is as main has it.
func (l *Lake) View(name string, meta table.Metadata, branch string) (_ *BranchView, err error) {
	defer func() { err = onTable(name, err) }()
	v := &BranchView{real: meta, branch: branch}
	if v.position, err = positionOf(meta, branch); err != nil {
		return nil, err
	}
	if err := v.record.checkWhole(branch, v.tip, l.Now()); err != nil {
		return nil, err
	}
	if len(v.unpublished) > 0 && !v.related && v.own[0].ParentSnapshotID != nil && meta.CurrentSnapshot() != nil {
		return nil, untraceable(v.own[0])
	}
	staged, _, err := stagedShape(meta, v.unpublished)
	if err != nil {
		return nil, err
	}
	if err := checkNoStagingExpired(meta, v.unpublished, staged); err != nil {
		return nil, err
	}
	if written := RecordedSchema(meta, v.tip); written != nil && !v.followsMain() && retypes(written, staged.schema) != "" {
		return nil, outdated(v.tip.SnapshotID, retypes(written, staged.schema))
	}
	_, updates, err := staged.withoutOwnProperties().commitTo(meta)
	if err != nil {
		return nil, err
	}
	// Java asserts every branch that it sees when it changes a schema.
	for other, ref := range meta.Refs() {
		if other != table.MainBranch && (ref.SnapshotRefType == table.BranchRef || strings.HasPrefix(other, ReservedPrefix)) {
			updates = append(updates, table.NewRemoveSnapshotRefUpdate(other))
		}
	}
	log := slices.Collect(meta.SnapshotLogs())
	if !v.followsMain() {
		updates, log = append(updates, moveBranch(meta, table.MainBranch, v.tip.SnapshotID)), v.history(log)
	}
	v.Metadata, err = tablemeta.Show(meta, updates, log)
	return v, err
}

// Exists reports whether the branch has the table: main has it, or the branch created it.
func (v *BranchView) Exists() bool { return !IsPlaceholder(v.real) || len(v.unpublished) > 0 }

// Shown is the metadata to give the engine. It lacks the later schemas of other
// branches, since DuckDB numbers a new schema after the current one.
func (v *BranchView) Shown() (*tablemeta.Document, error) {
	written := map[int]bool{}
	for _, s := range lineage(v.Metadata, v.Metadata.CurrentSnapshot()) {
		written[orZero(s.SchemaID)] = true
	}
	var others []int
	for _, schema := range v.Metadata.Schemas() {
		if schema.ID > v.Metadata.CurrentSchema().ID && !written[schema.ID] {
			others = append(others, schema.ID)
		}
	}
	shown, err := v.Metadata.WithoutSchemas(others)
	if err != nil || !IsPlaceholder(v.real) {
		return shown, err
	}
	// The branch may drop this table, and Spark's PURGE would then delete the files of all who share it.
	noPurge := table.NewSetPropertiesUpdate(iceberg.Properties{"gc.enabled": "false"})
	return tablemeta.Show(shown, []table.Update{noPurge}, slices.Collect(shown.SnapshotLogs()))
}

// history is main's snapshot log up to where the branch left it, and then the branch's commits.
func (v *BranchView) history(log []table.SnapshotLogEntry) []table.SnapshotLogEntry {
	shared := ancestorIDs(lineage(v.real, v.tip))
	for len(log) > 0 && !shared[log[len(log)-1].SnapshotID] {
		log = log[:len(log)-1]
	}
	commits := v.own
	if len(commits) == 0 && (len(log) == 0 || log[len(log)-1].SnapshotID != v.tip.SnapshotID) {
		commits = []*table.Snapshot{v.tip}
	}
	for _, s := range commits {
		at := s.TimestampMs
		if len(log) > 0 {
			at = max(at, log[len(log)-1].TimestampMs)
		}
		log = append(log, table.SnapshotLogEntry{SnapshotID: s.SnapshotID, TimestampMs: at})
	}
	return log
}
