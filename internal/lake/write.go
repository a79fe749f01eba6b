package lake

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// Workspace is a table as a writer to one branch sees it.
type Workspace struct {
	// Side is the branch's own snapshot, or main's if the table does not have the
	// branch yet. Its schema includes what the branch has staged.
	Side
	change *TableChange
}

// Write is one commit to a branch.
type Write struct {
	Author string
	// Operation defaults to the one that Add and Remove amount to.
	Operation table.Operation
	Summary   map[string]string
	// Add and Remove hold data files and delete files. Removing a data file
	// removes the deletes that name it alone.
	Add, Remove []iceberg.DataFile
	// Schema, if set, is staged: the branch is read with it, and it becomes the
	// table's at the publish. New fields take ids above the table's last column id.
	Schema *iceberg.Schema
}

// Open prepares to write to a branch of a table, which need not have it yet.
func Open(ctx context.Context, name string, tbl *table.Table, branch string) (_ *Workspace, err error) {
	defer func() { err = onTable(name, err) }()
	meta := tbl.Metadata()
	if branch != table.MainBranch {
		if err := CheckBranchName(branch); err != nil {
			return nil, err
		}
	}
	p, err := positionOf(meta, branch)
	if err != nil {
		return nil, err
	}
	c, err := unchanged(ctx, name, tbl, cmp.Or(p.tip, meta.CurrentSnapshot()))
	if err != nil {
		return nil, err
	}
	staged, _, err := stagedShape(meta, p.unpublished)
	if err != nil {
		return nil, err
	}
	c.branch, c.tip, c.Head.Schema = branch, p.tip, staged.schema
	return &Workspace{Side: c.Head, change: c}, nil
}

// OpenOnMain is Open for a write that builds on today's main, in place of all that the branch has.
func OpenOnMain(ctx context.Context, name string, tbl *table.Table, branch string) (*Workspace, error) {
	w, err := Open(ctx, name, tbl, table.MainBranch)
	if err != nil {
		return nil, err
	}
	w.change.branch = branch
	w.change.tip, err = tipOf(tbl.Metadata(), branch)
	return w, onTable(name, err)
}

// Commit stores the manifests of a write, and returns the commit that puts it on
// the branch. That asserts the branch's head, and changes nothing that readers of
// main see. If the catalog refuses it, load the table and Open it again.
func (w *Workspace) Commit(ctx context.Context, write Write) (_ table.TableCommit, err error) {
	defer func() { err = onTable(w.change.Name, err) }()
	c, meta := w.change, w.change.Table.Metadata()
	commit := c.branchCommit()
	e, err := w.edit(ctx, write)
	if err != nil {
		return commit, err
	}
	schema := w.Schema
	if write.Schema != nil && !write.Schema.Equals(schema) {
		st := staging{Fields: diffFields(0, schema.Fields(), write.Schema.Fields()), Creates: IsPlaceholder(meta) && schema.NumFields() == 0}
		if schema, err = st.applyToSchema(schema); err != nil {
			return commit, err
		}
		if err := st.addTo(e.summary); err != nil {
			return commit, err
		}
	}
	// Adding the schema without making it current reserves its field ids.
	if e.schemaID, commit.Updates, err = register(meta, schema); err != nil {
		return commit, err
	}
	if len(commit.Updates) > 0 {
		commit.Requirements = append(commit.Requirements,
			table.AssertLastAssignedFieldID(meta.LastColumnID()), table.AssertCurrentSchemaID(meta.CurrentSchema().ID))
	}
	d, err := c.newDraft(w.Snapshot)
	if err != nil {
		return commit, err
	}
	absent, err := d.add(ctx, e)
	if err != nil {
		return commit, err
	}
	if len(absent) > 0 {
		return commit, &ConflictError{Reason: fmt.Sprintf("branch %q no longer holds %s, which this write replaces; run it again", c.branch, absent[0].FilePath())}
	}
	commit.Updates = append(append(commit.Updates, d.updates()...), moveBranch(meta, c.branch, d.last().SnapshotID))
	return commit, d.store(ctx)
}

func (w *Workspace) edit(ctx context.Context, write Write) (edit, error) {
	e := edit{operation: write.Operation, summary: iceberg.Properties{}}
	maps.Copy(e.summary, write.Summary)
	if write.Author != "" {
		e.summary[KeyAuthor] = write.Author
	}
	for _, df := range write.Add {
		e.add = append(e.add, newFile(df, inherit))
	}
	paths, ids := map[string]bool{}, map[string]bool{}
	for _, df := range write.Remove {
		f := newFile(df, inherit)
		e.remove, paths[f.FilePath()], ids[f.id] = append(e.remove, f), true, true
	}
	if len(e.remove) > 0 {
		v, err := w.change.reader.view(ctx, w.Snapshot)
		if err != nil {
			return e, err
		}
		deletes, err := w.change.reader.filesOf(ctx, slices.DeleteFunc(slices.Clone(v.manifests), (*manifest).isData))
		if err != nil {
			return e, err
		}
		e.remove = append(e.remove, slices.DeleteFunc(deletes, func(d *file) bool { return ids[d.id] || !paths[target(d)] })...)
	}
	if e.operation == "" {
		e.operation = operationFor(e.add, e.remove)
	}
	return e, nil
}

func operationFor(added, removed []*file) table.Operation {
	n := tally(added)
	switch {
	case len(removed) == 0 && n["delete-files"] == 0:
		return table.OpAppend
	case n["data-files"] == 0 && tally(removed)["delete-files"] <= n["delete-files"]:
		return table.OpDelete
	}
	return table.OpOverwrite
}
