package lake

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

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
func (c *TableChange) stage(steps []step) error {
	meta := c.Table.Metadata()
	next, err := stagedShape(meta, steps)
	if err != nil {
		return err
	}
	if !stagingBetween(shapeOf(meta), next).empty() {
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
	if misread := Misreads(c.Base.Schema, next.schema); misread != "" && !c.Replaces && c.Base.Snapshot != nil {
		return &ConflictError{Reason: fmt.Sprintf("the branch would %s, and main's rows can't be read that way; write it again with CREATE OR REPLACE", misread)}
	}
	for _, st := range steps {
		if written := RecordedSchema(meta, st.source); !c.FastForward && written != nil && len(st.Added) > 0 {
			if retyped := retypes(written, next.schema); retyped != "" {
				return &ConflictError{Reason: fmt.Sprintf("commit %d was written before a publish came to %s; write the branch again from today's main", st.Snapshot, retyped)}
			}
		}
	}
	return nil
}

// replaces reports that a commit starts the table afresh, or is a rollback that takes it back to an earlier schema.
func (st step) replaces() bool {
	staged, err := stagingOf(st.Snapshot, st.Summary)
	emptied := !slices.ContainsFunc(st.after.groups, func(g *Group) bool { return g.Files != 0 })
	return err == nil && staged.Replaces && (emptied || st.Summary[KeyRollback] != "")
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
