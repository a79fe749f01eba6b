package lake

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go/table"
)

// lineage lists a snapshot and the ancestors that the table still has, newest first.
func lineage(meta table.Metadata, s *table.Snapshot) []table.Snapshot {
	if s == nil {
		return nil
	}
	return table.AncestorsOf(s.SnapshotID, meta.SnapshotByID)
}

// ancestorIDs holds the ids of a lineage, and that of the expired parent at which it ends.
func ancestorIDs(chain []table.Snapshot) map[int64]bool {
	ids := map[int64]bool{}
	for _, s := range chain {
		ids[s.SnapshotID] = true
		if s.ParentSnapshotID != nil {
			ids[*s.ParentSnapshotID] = true
		}
	}
	return ids
}

// IsAncestor reports that the table's metadata proves ancestor to be the
// snapshot `of`, or one of its ancestors.
func IsAncestor(meta table.Metadata, ancestor, of int64) bool {
	return ancestor == of || ancestorIDs(lineage(meta, meta.SnapshotByID(of)))[ancestor]
}

// History lists the snapshots after from up to and including to, oldest first. A
// nil from is the empty table. If it is not complete, from is no ancestor or
// snapshots have expired, and the list holds all that is left of to's lineage.
func History(tbl *table.Table, from *int64, to int64) (snapshots []table.Snapshot, complete bool) {
	if from != nil && *from == to {
		return nil, true
	}
	for _, s := range lineage(tbl.Metadata(), tbl.SnapshotByID(to)) {
		snapshots = append(snapshots, s)
		if complete = SameID(s.ParentSnapshotID, from); complete {
			break
		}
	}
	slices.Reverse(snapshots)
	return snapshots, complete
}

// Spans reports that a snapshot comes after from, and is to or one of its ancestors.
func Spans(tbl *table.Table, from, to *int64, snapshot int64) bool {
	for id, left := to, mostCommitsSpanned; id != nil && !SameID(id, from) && left > 0; left-- {
		s := tbl.SnapshotByID(*id)
		if *id == snapshot || s == nil {
			return *id == snapshot
		}
		id = s.ParentSnapshotID
	}
	return false
}

// mostCommitsSpanned ends the walk in damaged metadata, where a snapshot may be its own ancestor.
const mostCommitsSpanned = 100_000

// SameID compares two snapshot ids, where nil is no snapshot.
func SameID(a, b *int64) bool { return samePointee(a, b) }

func samePointee[T comparable](a, b *T) bool {
	return (a == nil) == (b == nil) && orZero(a) == orZero(b)
}

// fork is where a branch left main.
type fork struct {
	// own are the branch's snapshots since, and theirs main's, both oldest first.
	own, theirs []*table.Snapshot
	// at is the last snapshot that they share, which may have expired, or nil.
	at *int64
}

// split divides two lineages at their last common snapshot, and reports whether they have one.
func split(meta table.Metadata, main, tip *table.Snapshot) (fork, bool) {
	return newTrunk(meta, main).split(tip)
}

// trunk is main's lineage, read once for any number of branches.
type trunk struct {
	meta table.Metadata
	// snapshots are oldest first.
	snapshots []*table.Snapshot
	// through counts the snapshots up to and including an id. It is 0 for the expired parent at which they end.
	through map[int64]int
}

func newTrunk(meta table.Metadata, main *table.Snapshot) trunk {
	chain := lineage(meta, main)
	t := trunk{meta: meta, through: make(map[int64]int, len(chain)+1)}
	if len(chain) > 0 && chain[len(chain)-1].ParentSnapshotID != nil {
		t.through[*chain[len(chain)-1].ParentSnapshotID] = 0
	}
	for i := range slices.Backward(chain) {
		t.snapshots = append(t.snapshots, &chain[i])
		t.through[chain[i].SnapshotID] = len(t.snapshots)
	}
	return t
}

// split reads only the branch's own snapshots. The forks of one trunk share their theirs.
func (t trunk) split(tip *table.Snapshot) (fork, bool) {
	f := fork{theirs: t.snapshots}
	// Damaged metadata may make a snapshot its own ancestor.
	seen := map[int64]bool{}
	for id := &tip.SnapshotID; id != nil && !seen[*id]; {
		if shared, onMain := t.through[*id]; onMain {
			f.at, f.theirs = id, t.snapshots[shared:]
			break
		}
		s := t.meta.SnapshotByID(*id)
		if s == nil {
			break
		}
		seen[*id] = true
		f.own, id = append(f.own, s), s.ParentSnapshotID
	}
	slices.Reverse(f.own)
	return f, f.at != nil
}

// findFork finds the branch's own commits, or says why that would be a guess.
func (c *TableChange) findFork(ctx context.Context, record branchRecord) (fork, error) {
	meta, main := c.Table.Metadata(), c.Base.Snapshot
	f, related := split(meta, main, c.tip)
	if !related && main != nil {
		if record.unwritten(c.tip) {
			return fork{at: &c.tip.SnapshotID, theirs: f.theirs}, nil
		}
		isRoot, err := c.reader.isRoot(ctx, f.own[0])
		if err != nil {
			return f, err
		}
		if !isRoot {
			return f, untraceable(f.own[0])
		}
	}
	if undone := onceOnMain(meta, f.own); undone != nil {
		return f, &ConflictError{Table: c.Name, Other: undone.SnapshotID, Reason: "the branch holds a commit that main was rolled back past, and publishing would bring it back; " + rewriteRemedy}
	}
	return f, nil
}

func untraceable(oldest *table.Snapshot) error {
	return mustRewrite("snapshots have expired, so the branch's snapshot %d cannot be traced to main, and its own change cannot be told from main's", oldest.SnapshotID)
}

// onceOnMain returns the first of a branch's own snapshots that main's log shows it once held.
func onceOnMain(meta table.Metadata, own []*table.Snapshot) *table.Snapshot {
	if len(own) == 0 {
		return nil
	}
	held := map[int64]bool{}
	for entry := range meta.SnapshotLogs() {
		for id := &entry.SnapshotID; id != nil && !held[*id]; {
			held[*id] = true
			s := meta.SnapshotByID(*id)
			if s == nil {
				break
			}
			id = s.ParentSnapshotID
		}
	}
	for _, s := range own {
		if held[s.SnapshotID] {
			return s
		}
	}
	return nil
}

// isRoot proves that a snapshot was written to an empty table. Having no parent
// is not enough: PyIceberg clears the parent id when the parent expires.
func (r *reader) isRoot(ctx context.Context, s *table.Snapshot) (bool, error) {
	if s.ParentSnapshotID != nil {
		return false, nil
	}
	manifests, err := r.list(ctx, s)
	if err != nil {
		return false, err
	}
	if len(manifests) == 0 && summaryOf(s)[keyStart] != "" {
		return true, nil
	}
	for _, m := range manifests {
		if m.SnapshotID() != s.SnapshotID || m.ExistingDataFiles() != 0 || m.DeletedDataFiles() != 0 {
			return false, nil
		}
	}
	// An expired parent leaves a gap in the sequence numbers.
	earlier := map[int64]bool{}
	for _, other := range r.meta.Snapshots() {
		if other.SequenceNumber > 0 && other.SequenceNumber < s.SequenceNumber {
			earlier[other.SequenceNumber] = true
		}
	}
	return int64(len(earlier)) >= s.SequenceNumber-1, nil
}
