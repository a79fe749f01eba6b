package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/support/lists"
)

// Amendment says how to write a branch's own commits again. The copies stand where the
// originals stood, so an append stays one, and main's history never holds what was left out.
type Amendment struct {
	// From is the first commit to copy. All after it are copied too.
	From int64
	// Files holds, by a data file's path, the files that take its place, if any. They
	// must be of its partition, and hold no row that a delete file takes from it.
	Files map[string][]iceberg.DataFile
	// Summary, if set, may edit the summary of each commit's copy.
	Summary func(original Commit, summary iceberg.Properties) error
}

// Amended is a branch with some of its commits written again. Nothing of it is stored yet.
type Amended struct {
	change *TableChange
	draft  *draft
}

// Amend drafts an amendment to a branch, which the table must have.
func Amend(ctx context.Context, name string, tbl *table.Table, branch string, a Amendment) (_ *Amended, err error) {
	defer func() { err = onTable(name, err) }()
	p, err := positionOf(tbl.Metadata(), branch)
	if err != nil {
		return nil, err
	}
	from := slices.IndexFunc(p.own, func(s *table.Snapshot) bool { return s.SnapshotID == a.From })
	if from < 0 {
		return nil, &ConflictError{Reason: fmt.Sprintf("commit %d is no longer one of the branch's own; try again", a.From)}
	}
	c, err := unchanged(ctx, name, tbl, tbl.CurrentSnapshot())
	if err != nil {
		return nil, err
	}
	c.branch, c.tip = branch, p.tip
	steps, err := c.steps(ctx, p.fork, p.record)
	if err != nil {
		return nil, err
	}
	steps = steps[slices.IndexFunc(steps, func(st step) bool { return st.Snapshot == a.From }):]
	parent := tbl.SnapshotByID(orZero(steps[0].source.ParentSnapshotID))
	if parent == nil && len(steps[0].before.manifests) > 0 {
		return nil, fmt.Errorf("the snapshot that the branch started from has expired, so its commits can't be written again; run `wapgate rebase %s` first", branch)
	}
	d, err := c.newDraft(parent)
	if err != nil {
		return nil, err
	}
	for i, st := range steps {
		e := edit{operation: operationOf(st.source), summary: replayedSummary(st.source, st.Author), schemaID: *cmp.Or(st.source.SchemaID, &c.Base.Schema.ID)}
		if err := e.repeat(ctx, c.reader, st, d.renumbering(steps[:i+1])); err != nil {
			return nil, err
		}
		if err := a.applyTo(&e, st.Commit); err != nil {
			return nil, err
		}
		if _, err := d.add(ctx, e); err != nil {
			return nil, err
		}
	}
	return &Amended{c, d}, a.prove(ctx, steps[len(steps)-1].after, d)
}

func (a Amendment) applyTo(e *edit, original Commit) error {
	replaced := func(f *file) bool {
		_, named := a.Files[cmp.Or(target(f), f.FilePath())]
		return named
	}
	if slices.ContainsFunc(slices.Concat(e.add, e.remove), replaced) {
		// The writer's counts no longer hold, and the draft makes its own.
		maps.DeleteFunc(e.summary, func(key, _ string) bool {
			return slices.ContainsFunc([]string{"added-", "deleted-", "removed-", "partitions.", "changed-partition-"}, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		})
		// Engines take a `replace` to have changed no row.
		if e.operation == table.OpReplace {
			e.operation = table.OpOverwrite
		}
	}
	for _, files := range []*[]*file{&e.add, &e.remove} {
		var amended []*file
		for _, f := range *files {
			if !replaced(f) {
				amended = append(amended, f)
			}
			for _, successor := range a.Files[f.FilePath()] {
				amended = append(amended, newFile(successor, f.seq))
			}
		}
		*files = amended
	}
	if a.Summary == nil {
		return nil
	}
	return a.Summary(original, e.summary)
}

// prove makes sure that the draft differs from the branch's head in the amended files, and in nothing else.
func (a Amendment) prove(ctx context.Context, head *view, d *draft) error {
	result, err := d.reader.view(ctx, d.last())
	if err != nil {
		return err
	}
	gained, lost, err := diff(ctx, head, result)
	if err != nil {
		return err
	}
	var successors []string
	for _, files := range a.Files {
		for _, f := range files {
			successors = append(successors, f.FilePath())
		}
	}
	if !hasFiles(gained, successors) || !hasFiles(lost, slices.Collect(maps.Keys(a.Files))) {
		return errors.New("the branch's commits can't be written again without changing other rows; write the branch again from today's main")
	}
	return nil
}

// hasFiles reports that the units' data files are exactly those at some paths.
func hasFiles(units []Unit, paths []string) bool {
	held := lists.Map(units, func(u Unit) string { return u.Data.FilePath() })
	return slices.Equal(slices.Sorted(slices.Values(held)), slices.Sorted(slices.Values(paths)))
}

func (a *Amended) commit() table.TableCommit {
	commit := a.change.branchCommit()
	commit.Updates = append(a.draft.updates(), moveBranch(a.change.Table.Metadata(), a.change.branch, a.draft.last().SnapshotID))
	return commit
}

// Commit stores the manifests, and returns the commit that moves the branch, if it is still where it was.
func (a *Amended) Commit(ctx context.Context) (table.TableCommit, error) {
	return a.commit(), onTable(a.change.Name, a.draft.store(ctx))
}

// ResolveAmended is ResolveTable for a branch as an amendment would leave it.
func (l *Lake) ResolveAmended(ctx context.Context, a *Amended) (_ *TableChange, err error) {
	defer func() { err = onTable(a.change.Name, err) }()
	tbl, err := Try(a.change.Table, a.commit())
	if err != nil {
		return nil, err
	}
	c, err := unchanged(ctx, a.change.Name, tbl, tbl.CurrentSnapshot())
	if err != nil {
		return nil, err
	}
	c.branch, c.reader.unwritten = a.change.branch, maps.Clone(a.draft.reader.unwritten)
	return c, l.follow(ctx, c)
}

// OwnCommits returns a branch's commits of which main has no copy, oldest first. They hold only their summaries.
func OwnCommits(meta table.Metadata, branch string) ([]Commit, error) {
	p, err := positionOf(meta, branch)
	return lists.Map(p.unpublished, func(st step) Commit { return st.Commit }), err
}

// FirstAdded returns the units that a commit added before any rows were set aside from
// it. If that commit or its parent has expired, they are those that it adds now.
func (c *TableChange) FirstAdded(ctx context.Context, commit Commit) ([]Unit, error) {
	id, _ := strconv.ParseInt(commit.Summary[keyOrigin], 10, 64)
	original := c.Table.SnapshotByID(id)
	if original == nil || !InMove(commit.Summary) {
		return commit.Added, nil
	}
	parent := c.Table.SnapshotByID(orZero(original.ParentSnapshotID))
	if parent == nil && original.ParentSnapshotID != nil {
		return commit.Added, nil
	}
	before, err := c.reader.view(ctx, parent)
	if err != nil {
		return nil, err
	}
	st, err := c.reader.step(ctx, before, original, "")
	return st.Added, err
}
