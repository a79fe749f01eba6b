package lake

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/support/lists"
)

// Branch is a branch across the governed tables.
type Branch struct {
	Name string
	// Authors are its creator and the known authors of its own commits, sorted.
	Authors []string
	// Created is when wapgate created it, or else the time of its first own
	// commit, or else of its head. Updated is the later of that and its last commit.
	Created, Updated time.Time
	// Expires is zero for a branch that is kept until it is deleted.
	Expires time.Time
	// Heads is sorted by table. It is empty if engines have dropped the branch
	// and only wapgate's record is left.
	Heads []Head
	// Ours reports that wapgate created it, or that one of its own commits has a summary of wapgate's.
	Ours bool
	// Jobs are those that NoteJob recorded, and Landed those of them whose commits main holds on some table.
	Jobs, Landed []string
}

// Head is a branch on one table.
type Head struct {
	Table, UUID string
	// Snapshot was written at Time.
	Snapshot int64
	Time     time.Time
	// Ahead counts the commits that main lacks, and Behind those that the branch lacks.
	Ahead, Behind int
	// Unwritten reports that wapgate cut the branch from main, and that it is still there.
	Unwritten bool
	// Untraced reports that the branch and main share no snapshot, as when those between them have expired.
	Untraced bool
	// UnlandedSince is the time of the first commit that main doesn't show, nor a copy of it. It is zero if there is none.
	UnlandedSince time.Time
}

// Landed reports that main shows every commit of the branch on this table.
func (h Head) Landed() bool { return h.UnlandedSince.IsZero() }

// AllLanded reports that main shows every commit of the branch on the governed tables.
func (b *Branch) AllLanded() bool {
	return !slices.ContainsFunc(b.Heads, func(h Head) bool { return !h.Landed() })
}

// Expired reports that the branch has outlived the time that it was given.
func (b *Branch) Expired(now time.Time) bool { return !b.Expires.IsZero() && now.After(b.Expires) }

// Head returns the branch on one table. It is zero if the table lacks the branch.
func (b *Branch) Head(name string) Head {
	if i := slices.IndexFunc(b.Heads, func(h Head) bool { return h.Table == name }); i >= 0 {
		return b.Heads[i]
	}
	return Head{}
}

// Branches lists the governed tables' branches other than main, sorted by name. It reads no manifest.
func (l *Lake) Branches(ctx context.Context) ([]Branch, error) {
	all, err := l.Overview(ctx)
	if err != nil {
		return nil, err
	}
	for _, b := range all.Branches {
		if err := all.Faults[b.Name]; err != nil {
			return nil, err
		}
	}
	return all.Branches, nil
}

// Overview is the branches and main, from one reading of the governed tables.
type Overview struct {
	// Branches are sorted by name. One that has an entry in Faults may be incomplete.
	Branches []Branch
	Faults   map[string]error
	// Mains are sorted by table.
	Mains []Main
}

// Main is what a branch is audited against on one table.
type Main struct {
	Table, UUID string
	// Snapshot is 0 if the table is empty.
	Snapshot int64
	Schema   int
}

// Overview is Branches for a caller that lists a damaged branch with the others.
func (l *Lake) Overview(ctx context.Context) (Overview, error) {
	tables, err := l.existing().loadAll(ctx)
	if err != nil {
		return Overview{}, err
	}
	all := Overview{Faults: map[string]error{}}
	branches := map[string]*Branch{}
	for _, t := range tables {
		index := newBranchIndex(t)
		for _, name := range index.names() {
			if branches[name] == nil {
				branches[name] = &Branch{Name: name}
			}
			if err := branches[name].include(index); err != nil && all.Faults[name] == nil {
				all.Faults[name] = onTable(t.name, err)
			}
		}
		meta := t.Metadata()
		all.Mains = append(all.Mains, Main{t.name, meta.TableUUID().String(), orZero(IDOf(meta.CurrentSnapshot())), meta.CurrentSchema().ID})
	}
	for _, name := range slices.Sorted(maps.Keys(branches)) {
		all.Branches = append(all.Branches, *branches[name])
	}
	return all, nil
}

// branchIndex holds what describing any branch of a table needs. iceberg-go copies
// refs, properties and snapshots whenever it is asked, so it is asked once.
type branchIndex struct {
	named
	refs       map[string]table.SnapshotRef
	properties iceberg.Properties
	main       func() trunk
	// landed holds the origins of main's commits.
	landed func() map[string]bool
}

func newBranchIndex(t named) branchIndex {
	meta := t.Metadata()
	index := branchIndex{named: t, refs: maps.Collect(meta.Refs()), properties: meta.Properties()}
	index.main = sync.OnceValue(func() trunk { return newTrunk(meta, meta.CurrentSnapshot()) })
	index.landed = sync.OnceValue(func() map[string]bool { return originsOf(index.main().snapshots) })
	return index
}

// names lists the branches, other than main, that have a ref or a record.
func (x branchIndex) names() (names []string) {
	for name, ref := range x.refs {
		if ref.SnapshotRefType == table.BranchRef && name != table.MainBranch {
			names = append(names, name)
		}
	}
	for key := range x.properties {
		if name, ok := strings.CutPrefix(key, recordPrefix); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (x branchIndex) tip(branch string) (*table.Snapshot, error) {
	if strings.HasPrefix(branch, wapPrefix) {
		return tipOf(x.Metadata(), branch)
	}
	return tipAt(x.Metadata(), branch, x.refs[branch])
}

// Branch describes one branch. The error wraps ErrNoBranch if there is none of that name.
func (l *Lake) Branch(ctx context.Context, name string) (Branch, error) {
	if name == table.MainBranch {
		return Branch{}, CheckBranchName(name)
	}
	tables, err := l.existing().loadAll(ctx)
	if err != nil {
		return Branch{}, err
	}
	b, err := describe(name, tables)
	if err == nil && b.Created.IsZero() {
		// All that the branch has may be a table of its own that is not governed.
		b, err = describe(name, slices.DeleteFunc(l.ungoverned(ctx, name), func(t named) bool { return !IsPlaceholder(t.Metadata()) }))
	}
	if err == nil && b.Created.IsZero() {
		return b, noBranch(name, tables, nil)
	}
	return b, err
}

// UnlandedOnUngoverned returns a test of whether a branch has a commit that main lacks, on
// a table beside the governed ones. As in an audit, a table that can't be read is passed over.
func (l *Lake) UnlandedOnUngoverned(ctx context.Context) func(branch string) bool {
	others := lists.Map(l.neighbours(ctx, func(table.Metadata) bool { return true }), newBranchIndex)
	return func(branch string) bool {
		return slices.ContainsFunc(others, func(t branchIndex) bool {
			b := Branch{Name: branch}
			return b.include(t) != nil || !b.Head(t.name).Landed()
		})
	}
}

func describe(name string, tables []named) (Branch, error) {
	b := Branch{Name: name}
	for _, t := range tables {
		if err := b.include(newBranchIndex(t)); err != nil {
			return b, onTable(t.name, err)
		}
	}
	return b, nil
}

// include adds what one table knows of the branch.
func (b *Branch) include(t branchIndex) error {
	record, errRecord := recordIn(t.properties, b.Name)
	tip, errTip := t.tip(b.Name)
	if err := cmp.Or(errRecord, errTip); err != nil {
		return err
	}
	b.note(record.Author, record.Created)
	b.Ours = b.Ours || !record.Created.IsZero()
	for job, head := range record.Jobs {
		b.Jobs = append(b.Jobs, job)
		if t.landed()[head] {
			b.Landed = append(b.Landed, job)
		}
	}
	if !record.Expires.IsZero() {
		b.Expires = record.Expires
	}
	if tip == nil {
		return nil
	}
	f, related := t.main().split(tip)
	head := Head{
		Table: t.name, UUID: t.Metadata().TableUUID().String(), Snapshot: tip.SnapshotID, Time: time.UnixMilli(tip.TimestampMs),
		Behind: len(f.theirs), Unwritten: record.unwritten(tip), Untraced: !related && len(f.theirs) > 0,
	}
	if first := t.firstUnlanded(f); first != nil && !head.Unwritten {
		head.UnlandedSince = time.UnixMilli(first.TimestampMs)
	}
	own := slices.DeleteFunc(f.own, func(s *table.Snapshot) bool { return summaryOf(s)[keyStart] != "" })
	head.Ahead = len(own)
	b.Heads = append(b.Heads, head)
	if len(own) == 0 && record.Created.IsZero() {
		b.note("", head.Time.UTC())
	}
	// A commit that has been published is no longer the branch's own, but it was still its last.
	if len(own) == 0 && !head.Unwritten && head.Time.After(b.Updated) {
		b.Updated = head.Time.UTC()
	}
	for _, s := range own {
		b.Ours = b.Ours || byWapgate(s)
		b.note(summaryOf(s)[KeyAuthor], time.UnixMilli(s.TimestampMs).UTC())
	}
	return nil
}

// firstUnlanded returns the first of a branch's own commits that main has gained no copy of, or nil.
func (x branchIndex) firstUnlanded(f fork) *table.Snapshot {
	for _, s := range f.own {
		// A summary is a claim, and only a snapshot without a parent can be a start.
		isStart := summaryOf(s)[keyStart] != "" && s.ParentSnapshotID == nil
		copied := x.landed()[originOf(s)] && originsOf(f.theirs)[originOf(s)]
		if !isStart && !copied {
			return s
		}
	}
	return nil
}

// note records that somebody, who may be unknown, worked on the branch at some time.
func (b *Branch) note(author string, at time.Time) {
	if i, found := slices.BinarySearch(b.Authors, author); author != "" && !found {
		b.Authors = slices.Insert(b.Authors, i, author)
	}
	if at.IsZero() {
		return
	}
	if b.Created.IsZero() || at.Before(b.Created) {
		b.Created = at
	}
	if at.After(b.Updated) {
		b.Updated = at
	}
}

// Mains returns main's snapshot on each governed table that has one.
func (l *Lake) Mains(ctx context.Context) (map[string]int64, error) {
	tables, err := l.existing().loadAll(ctx)
	mains := map[string]int64{}
	for _, t := range tables {
		if s := t.CurrentSnapshot(); s != nil {
			mains[t.name] = s.SnapshotID
		}
	}
	return mains, err
}
