package lake

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/report/format"
)

// NextSchema is the schema that a publish gives the table. It is the head's,
// unless a column has a new type that can't hold all values of its old one.
func (c *TableChange) NextSchema() *iceberg.Schema {
	if c.next != nil {
		return c.next.schema
	}
	return c.Head.Schema
}

// stage gives the head the shape that a branch's commits stage, and proves that the table's files can be read with it.
func (c *TableChange) stage(ctx context.Context, f fork, steps []step) error {
	meta := c.Table.Metadata()
	next, changes, err := stagedShape(meta, steps)
	if err != nil {
		return err
	}
	if err := checkNoStagingExpired(meta, steps, next); err != nil {
		return err
	}
	if changes {
		c.next, c.Head.Schema = &next, next.schema
		if c.NameMapping, err = next.nameMapping(); err != nil {
			return err
		}
	}
	for i, st := range slices.Backward(steps) {
		if st.replaces() {
			c.Replaces, steps = true, steps[i:]
			break
		}
	}
	if err := c.checkMainsFiles(ctx, steps); err != nil {
		return err
	}
	mainWasReplaced := slices.ContainsFunc(f.theirs, func(s *table.Snapshot) bool {
		st, _ := stagingOf(s.SnapshotID, summaryOf(s))
		return st.Replaces
	})
	for _, st := range steps {
		written := RecordedSchema(meta, st.source)
		if written == nil || len(st.Added) == 0 {
			continue
		}
		// A change that an engine made on main itself is for the gate `schema` to judge, unless no reader could follow it.
		var deed string
		switch {
		case mainWasReplaced:
			deed = cmp.Or(unreadable(written, next.schema), Drops(written, next.schema))
		case c.next != nil:
			deed = unreadable(written, next.schema)
		case !c.FastForward:
			deed = retypes(written, next.schema)
		}
		if deed != "" {
			return outdated(st.Snapshot, deed)
		}
	}
	return nil
}

func outdated(snapshot int64, deed string) error {
	return mustRewrite("commit %d was written before another came to %s", snapshot, deed)
}

// checkMainsFiles refuses a schema that main's files can't be read with, unless the branch replaces them all.
func (c *TableChange) checkMainsFiles(ctx context.Context, sinceReplaced []step) error {
	deed := Misreads(c.Base.Schema, c.Head.Schema)
	if deed == "" || c.Base.Snapshot == nil {
		return nil
	}
	if c.Replaces {
		files, err := c.Base.Units(ctx)
		if err != nil || !slices.ContainsFunc(sinceReplaced, func(st step) bool { return len(sameFiles(st.Added, files)) > 0 }) {
			return err
		}
	}
	return &ConflictError{Reason: fmt.Sprintf("the branch would %s, and main's rows can't be read that way; write it again with CREATE OR REPLACE", deed)}
}

// checkNoStagingExpired refuses a branch of an empty table that was written with columns which none of its
// remaining commits stages. On any other table, the gap that an expired commit leaves cuts the branch off from main.
func checkNoStagingExpired(meta table.Metadata, steps []step, next shape) error {
	if len(steps) == 0 || meta.CurrentSnapshot() != nil {
		return nil
	}
	first := steps[0]
	st, _ := stagingOf(first.Snapshot, first.Summary)
	lost := IsPlaceholder(meta) && !st.Creates
	if written := RecordedSchema(meta, steps[len(steps)-1].source); written != nil && written.ID > meta.CurrentSchema().ID {
		lost = lost || Drops(written, next.schema) != ""
	}
	if lost {
		return untraceable(first.source)
	}
	return nil
}

// replaces reports that a commit starts the table afresh, or is a rollback that takes it back to an earlier schema.
func (st step) replaces() bool {
	staged, err := stagingOf(st.Snapshot, st.Summary)
	emptied := !slices.ContainsFunc(st.after.groups, func(g *Group) bool { return g.Files != 0 })
	return err == nil && staged.Replaces && (emptied || st.Summary[KeyRollback] != "")
}

// StagesDrop reports that the head lacks a field because one of the branch's own commits drops it.
func (c *TableChange) StagesDrop(id int) bool {
	if _, kept := c.Head.Schema.FindFieldByID(id); kept {
		return false
	}
	return slices.ContainsFunc(c.Commits, func(commit Commit) bool {
		st, _ := stagingOf(commit.Snapshot, commit.Summary)
		return slices.ContainsFunc(st.Fields, func(e fieldEdit) bool {
			if e.After != nil || e.Before == nil {
				return false
			}
			_, within := iceberg.NewSchema(0, *e.Before).FindFieldByID(id)
			return within
		})
	})
}

// Stages reports that a commit changes the table's schema, partitioning or properties.
func (c Commit) Stages() bool { return c.Summary[keySchema] != "" }

// Stagings returns what the branch's commits stage, oldest first, as their summaries have it.
func (c *TableChange) Stagings() (texts []string) {
	for _, commit := range c.Commits {
		if commit.Stages() {
			texts = append(texts, commit.Summary[keySchema])
		}
	}
	return texts
}

// AlsoSets says what a publish changes besides rows and columns, or returns "". It gives no property's value, which may be a secret.
func (c *TableChange) AlsoSets() string {
	if c.next == nil {
		return ""
	}
	var parts []string
	st := stagingBetween(shapeOf(c.Table.Metadata()), *c.next)
	if st.Spec != nil {
		parts = append(parts, "the partitioning")
	}
	if st.SortOrder != nil {
		parts = append(parts, "the sort order")
	}
	if len(st.Properties) > 0 {
		parts = append(parts, "the properties "+format.List(slices.Sorted(maps.Keys(st.Properties)), 10))
	}
	return strings.Join(parts, "; ")
}
