package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// ErrBranchExists is wrapped by the error for creating a branch that a table already has.
var ErrBranchExists = errors.New("already exists")

// ErrNotGoverned is wrapped by the error for creating a branch on a table that the config doesn't list.
var ErrNotGoverned = errors.New("not a governed table")

// ErrNoTables is the error for creating a branch before any governed table exists.
var ErrNoTables = errors.New("no governed table exists yet, so there is nothing to branch; `wapgate import --create` makes a table and its branch")

// ReservedPrefix begins the names of the refs that publishing keeps.
const ReservedPrefix = "wapgate/"

// These end the names of a publish's two tags: on the snapshot that main had before it, and on the one after.
const (
	BaseTagSuffix = "/base"
	HeadTagSuffix = "/head"
)

// CheckBranchName refuses a name that cannot be a branch to write to.
func CheckBranchName(name string) error {
	switch {
	case name == table.MainBranch:
		return errors.New("main is changed only by publishing; name another branch")
	case name == "":
		return errors.New("the branch's name is empty")
	case strings.HasPrefix(name, wapPrefix):
		return fmt.Errorf("branch names that begin with %q stand for staged snapshots; choose another", wapPrefix)
	case strings.HasPrefix(name, ReservedPrefix):
		return fmt.Errorf("names that begin with %q are kept for wapgate's own tags; choose another", ReservedPrefix)
	case strings.HasPrefix(name, "-") || strings.ContainsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }):
		return fmt.Errorf("branch name %q may not begin with a dash, nor hold spaces or control characters", name)
	}
	return nil
}

// NewBranch describes a branch to create.
type NewBranch struct {
	Name, Author string
	// From is a branch, a tag or a snapshot id, and main if empty. A table that
	// lacks it starts at main.
	From string
	// Lifetime, if not zero, is how long the branch is kept.
	Lifetime time.Duration
	// Tables are the governed tables to create it on, or all if there are none. One that doesn't exist
	// is passed over. If other tables have the branch, these join it.
	Tables []string
	// Reset moves a branch that exists, dropping its commits.
	Reset bool
	// Alone also deletes the branch from the tables that Tables leaves out.
	Alone bool
	// Extend leaves alone the tables that have or had the branch.
	Extend bool
}

func (b NewBranch) wants(t named) bool {
	return len(b.Tables) == 0 || slices.Contains(b.Tables, t.name)
}

// CheckGoverned refuses the first name that is not a governed table's. The table need not exist.
func (l *Lake) CheckGoverned(ctx context.Context, names []string) error {
	for _, name := range names {
		if !l.Governs(name) || strings.HasSuffix(name, ".*") {
			governed, _ := l.existing().Names(ctx) // They are only a hint.
			if len(governed) == 0 {
				governed = l.governed
			}
			return fmt.Errorf("%q is %w; the nearest are %s", name, ErrNotGoverned, nearest(name, governed))
		}
	}
	return nil
}

// CreateBranch creates a branch. It copies no data.
func (l *Lake) CreateBranch(ctx context.Context, b NewBranch) error {
	if err := CheckBranchName(b.Name); err != nil {
		return err
	}
	b.From = cmp.Or(b.From, table.MainBranch)
	return l.commitAll(ctx, b.From, func(tables []named) ([]table.TableCommit, error) {
		if err := checkStart(tables, b.From); err != nil {
			return nil, err
		}
		others := slices.DeleteFunc(slices.Clone(tables), b.wants)
		tables = slices.DeleteFunc(tables, func(t named) bool { return !b.wants(t) })
		record, commits, err := l.join(b, tables, others)
		if err != nil {
			return nil, err
		}
		if b.Reset && b.From != b.Name {
			dropped := tables
			if b.Alone || len(b.Tables) == 0 {
				dropped = slices.Concat(tables, others, l.ungoverned(ctx, b.Name))
			}
			if err := l.abandonAll(ctx, dropped, b.Name); err != nil {
				return nil, err
			}
		}
		tables = slices.DeleteFunc(tables, func(t named) bool { return hiddenFrom(t.Metadata(), b.From) })
		if len(tables)+len(commits) == 0 {
			return nil, ErrNoTables
		}
		tables = slices.DeleteFunc(tables, func(t named) bool {
			tip, _ := tipOf(t.Metadata(), b.Name)
			return b.Extend && (tip != nil || t.Properties()[recordPrefix+b.Name] != "")
		})
		created, err := each(tables, func(t named) (table.TableCommit, error) { return createCommit(ctx, t, b, record) })
		return append(commits, created...), err
	})
}

// checkStart refuses a starting point that no table has.
func checkStart(tables []named, from string) error {
	if len(tables) == 0 || from == table.MainBranch || slices.ContainsFunc(tables, func(t named) bool { return startOf(t.Metadata(), from) != nil }) {
		return nil
	}
	refs := []string{table.MainBranch}
	for _, t := range tables {
		for name := range t.Metadata().Refs() {
			refs = append(refs, name)
		}
	}
	return fmt.Errorf("no governed table has a branch, tag or snapshot %q; the nearest names are %s", from, nearest(from, refs))
}

// join returns the record for the tables that get the branch, and the commits for the others. Either
// the branch stays on those, and all have its expiry, or what is left of it there is cleared away.
func (l *Lake) join(b NewBranch, tables, others []named) (record branchRecord, commits []table.TableCommit, _ error) {
	record = branchRecord{Author: b.Author, Created: l.Now().UTC().Truncate(time.Second), From: b.From, SomeTables: len(b.Tables) > 0}
	if b.Lifetime > 0 {
		record.Expires = record.Created.Add(b.Lifetime)
	}
	rest, err := describe(b.Name, others)
	if err != nil {
		return record, nil, err
	}
	switch {
	case b.Extend:
		return record, nil, nil
	case b.Alone || len(rest.Heads) == 0:
		for _, t := range others {
			if commit := newBranchIndex(t).deleteCommit(b.Name); len(commit.Updates) > 0 && !IsPlaceholder(t.Metadata()) {
				commits = append(commits, commit)
			}
		}
		return record, commits, nil
	case rest.Expires.IsZero() && b.Lifetime > 0:
		return record, nil, fmt.Errorf("branch %q never expires on %s, and a table that joins it can't change that", b.Name, rest.Heads[0].Table)
	}
	record.Expires = rest.Expires
	return record, nil, checkStillWhole(tables, b.Name, l.Now())
}

// checkStillWhole keeps a table that an expired branch has lost from joining it again, as if nothing were missing.
func checkStillWhole(tables []named, branch string, now time.Time) error {
	for _, t := range tables {
		record, errRecord := recordOf(t.Metadata(), branch)
		tip, errTip := tipOf(t.Metadata(), branch)
		if err := cmp.Or(errRecord, errTip, record.checkWhole(branch, tip, now)); err != nil {
			return onTable(t.name, err)
		}
	}
	return nil
}

// startOf finds the snapshot that a ref's name or a snapshot's id stands for.
func startOf(meta table.Metadata, from string) *table.Snapshot {
	if ref, ok := Ref(meta, from); ok {
		return meta.SnapshotByID(ref.SnapshotID)
	}
	if id, err := strconv.ParseInt(from, 10, 64); err == nil {
		return meta.SnapshotByID(id)
	}
	return nil
}

func createCommit(ctx context.Context, t named, b NewBranch, record branchRecord) (table.TableCommit, error) {
	meta := t.Metadata()
	var old *int64
	if ref, ok := Ref(meta, b.Name); ok {
		if ref.SnapshotRefType == table.TagRef {
			return table.TableCommit{}, fmt.Errorf("%q is a tag on %s; choose another name", b.Name, t.name)
		}
		if !b.Reset {
			return table.TableCommit{}, fmt.Errorf("branch %q %w on %s", b.Name, ErrBranchExists, t.name)
		}
		old = &ref.SnapshotID
	}
	commit := commitAt(t.name, meta, b.Name, old)
	start := startOf(meta, b.From)
	if start == nil {
		start, record.From = meta.CurrentSnapshot(), table.MainBranch
	}
	if start == nil {
		empty, err := EmptySnapshot(ctx, t.name, t.Table)
		if err != nil {
			return commit, onTable(t.name, err)
		}
		start, commit.Updates = empty, []table.Update{table.NewAddSnapshotUpdate(empty)}
	}
	record.Start = start.SnapshotID
	var maxAge int64
	if !record.Expires.IsZero() {
		// Engines count a ref's age from its snapshot's time, and must not drop it early.
		maxAge = max(record.Expires.UnixMilli()-start.TimestampMs, record.Expires.Sub(record.Created).Milliseconds(), 1)
	}
	keep, err := record.update(b.Name)
	commit.Updates = append(commit.Updates, table.NewSetSnapshotRefUpdate(b.Name, start.SnapshotID, table.BranchRef, maxAge, 0, 0), keep)
	return commit, err
}

// EmptySnapshot stores a snapshot for a ref of an empty table to point at. The caller adds it to the table.
func EmptySnapshot(ctx context.Context, name string, tbl *table.Table) (*table.Snapshot, error) {
	c, err := unchanged(ctx, name, tbl, nil)
	if err != nil {
		return nil, err
	}
	d, err := c.storeEmpty(ctx, nil)
	if err != nil {
		return nil, err
	}
	return d.last(), nil
}

// storeEmpty stores a snapshot with no parent and no file. It is numbered to be
// committed after those of another draft, if there is one.
func (c *TableChange) storeEmpty(ctx context.Context, after *draft) (*draft, error) {
	d, err := c.newDraft(nil)
	if err != nil {
		return nil, err
	}
	if after != nil {
		d.lastSeq, d.nextRow = after.lastSeq, after.nextRow
	}
	if _, err := d.add(ctx, edit{operation: table.OpAppend, schemaID: c.Base.Schema.ID, summary: iceberg.Properties{keyStart: "true"}}); err != nil {
		return nil, err
	}
	return d, d.store(ctx)
}

// NoteJob records on a branch that a job has written all that it had to. Before
// is the branch as the job found it.
func (l *Lake) NoteJob(ctx context.Context, before Branch, author, job, maskKey string) error {
	return l.commitAll(ctx, before.Name, func(tables []named) ([]table.TableCommit, error) {
		var commits []table.TableCommit
		for _, t := range tables {
			record, errRecord := recordOf(t.Metadata(), before.Name)
			tip, errTip := tipOf(t.Metadata(), before.Name)
			if err := cmp.Or(errRecord, errTip); err != nil {
				return nil, onTable(t.name, err)
			}
			// A table that the job left alone needs no note, and no commit.
			if tip == nil || tip.SnapshotID == before.Head(t.name).Snapshot {
				continue
			}
			if record.Created.IsZero() {
				record.Author, record.Created = author, l.Now().UTC().Truncate(time.Second)
			}
			if record.Jobs == nil {
				record.Jobs = map[string]string{}
			}
			record.Jobs[job] = originOf(tip)
			if err := record.noteMaskKey(t.Metadata(), before.Name, before.Head(t.name).Snapshot, maskKey); err != nil {
				return nil, onTable(t.name, err)
			}
			keep, err := record.update(before.Name)
			if err != nil {
				return nil, err
			}
			commits = append(commits, table.TableCommit{Identifier: Ident(t.name), Updates: []table.Update{keep},
				Requirements: []table.Requirement{table.AssertTableUUID(t.Metadata().TableUUID())}})
		}
		return commits, nil
	})
}
