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
	// Reset moves a branch that exists, dropping its commits.
	Reset bool
	// Extend leaves alone the tables that have or had the branch.
	Extend bool
}

// CreateBranch creates a branch on every governed table. It copies no data.
func (l *Lake) CreateBranch(ctx context.Context, b NewBranch) error {
	if err := CheckBranchName(b.Name); err != nil {
		return err
	}
	b.From = cmp.Or(b.From, table.MainBranch)
	return l.commitAll(ctx, b.From, func(tables []named) ([]table.TableCommit, error) {
		if len(tables) > 0 && b.From != table.MainBranch && !slices.ContainsFunc(tables, func(t named) bool { return startOf(t.Metadata(), b.From) != nil }) {
			var refs []string
			for _, t := range tables {
				for name := range t.Metadata().Refs() {
					refs = append(refs, name)
				}
			}
			return nil, fmt.Errorf("no governed table has a branch, tag or snapshot %q; the nearest names are %s", b.From, nearest(b.From, append(refs, table.MainBranch)))
		}
		if b.Reset && b.From != b.Name {
			if err := l.abandonAll(ctx, tables, b.Name); err != nil {
				return nil, err
			}
		}
		if tables = slices.DeleteFunc(tables, func(t named) bool { return hiddenFrom(t.Metadata(), b.From) }); len(tables) == 0 {
			return nil, ErrNoTables
		}
		tables = slices.DeleteFunc(tables, func(t named) bool {
			tip, _ := tipOf(t.Metadata(), b.Name)
			return b.Extend && (tip != nil || t.Properties()[recordPrefix+b.Name] != "")
		})
		return each(tables, func(t named) (table.TableCommit, error) { return l.createCommit(ctx, t, b) })
	})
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

func (l *Lake) createCommit(ctx context.Context, t named, b NewBranch) (table.TableCommit, error) {
	meta, now := t.Metadata(), l.Now().UTC().Truncate(time.Second)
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
	record := branchRecord{Author: b.Author, Created: now, From: b.From}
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
	if b.Lifetime > 0 {
		// Engines count a ref's age from its snapshot's time, and must not drop it early.
		record.Expires = now.Add(b.Lifetime)
		maxAge = max(record.Expires.UnixMilli()-start.TimestampMs, b.Lifetime.Milliseconds())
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
func (l *Lake) NoteJob(ctx context.Context, before Branch, author, job string) error {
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

// DeleteBranch deletes a branch from every governed table, if its heads are
// still those that b lists, and drops the tables that only it has. Its files go when their snapshots expire.
func (l *Lake) DeleteBranch(ctx context.Context, b Branch) error {
	if b.Name == table.MainBranch {
		return CheckBranchName(b.Name)
	}
	var seen []named
	err := l.commitAll(ctx, b.Name, func(tables []named) ([]table.TableCommit, error) {
		var commits []table.TableCommit
		seen = tables
		for _, t := range tables {
			var head *int64
			switch ref, ok := Ref(t.Metadata(), b.Name); {
			case ok && ref.SnapshotRefType == table.TagRef:
				continue
			case ok && ref.SnapshotID != b.Head(t.name).Snapshot:
				return nil, &ConflictError{Table: t.name, Reason: fmt.Sprintf("branch %q has just gained a commit, and was kept; look at it before deleting it", b.Name)}
			case ok:
				head = &ref.SnapshotID
			}
			if commit := deleteCommit(t, b.Name, head); len(commit.Updates) > 0 {
				commits = append(commits, commit)
			}
		}
		return commits, nil
	})
	if err != nil {
		return err
	}
	return l.abandonAll(ctx, seen, b.Name)
}

func deleteCommit(t named, branch string, head *int64) table.TableCommit {
	commit := commitAt(t.name, t.Metadata(), branch, head)
	if head != nil {
		commit.Updates = append(commit.Updates, table.NewRemoveSnapshotRefUpdate(branch))
	}
	if _, ok := t.Properties()[recordPrefix+branch]; ok {
		commit.Updates = append(commit.Updates, table.NewRemovePropertiesUpdate([]string{recordPrefix + branch}))
	}
	return commit
}
