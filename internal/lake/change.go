// Package lake turns Iceberg refs into changes, and changes into commits.
package lake

import (
	"context"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/support/lists"
)

// Change is what publishing a branch would do, pinned to snapshots.
type Change struct {
	Branch string
	// Tables holds every governed table, sorted by name. One without the
	// branch has main on both sides.
	Tables []*TableChange
	// Ungoverned names the tables of governed namespaces that have the branch
	// but are not governed.
	Ungoverned []string
}

// TableChange is one table's part of a change.
type TableChange struct {
	Name string
	UUID string
	// Table is the metadata that the change was resolved from.
	Table       *table.Table
	IO          iceio.IO
	NameMapping iceberg.NameMapping

	HasBranch bool
	// Unwritten reports that wapgate cut the branch from main, and that it is still there.
	Unwritten bool
	// FastForward reports that main is an ancestor of the head. If not, Head
	// holds the branch's own change replayed on main.
	FastForward bool
	Base, Head  Side
	// Added are the units only in Head, and Removed those only in Base, both
	// sorted by key. A data file whose deletes changed is in both. A file that
	// a snapshot lists twice is read twice, so a key may repeat.
	Added, Removed []Unit
	// Commits are the branch's own, oldest first.
	Commits []Commit
	// Replaces reports that the head's schema is meant for none of the base's rows, as after CREATE OR REPLACE.
	Replaces bool

	// next is the shape that a publish gives the table, if the branch stages one.
	next   *shape
	branch string
	reader *reader
	// tip is the branch's snapshot as the catalog has it, or nil.
	tip *table.Snapshot
	// beganEmpty says that an engine wrote the branch's first commit to an empty table, which main is not.
	beganEmpty bool
	// replayed holds the snapshots that put Commits on main, and pending says
	// that Head.Snapshot is the last of them.
	replayed *draft
	pending  bool
	// proposal is the engine's request that the change stands for, if any.
	proposal *table.TableCommit
}

// Ident is the table's identifier in the catalog.
func (c *TableChange) Ident() table.Identifier { return Ident(c.Name) }

// Changed reports that publishing would move main or the schema. A branch that
// is merely behind main changes nothing.
func (c *TableChange) Changed() bool {
	return len(c.Commits) > 0 || !c.Base.Schema.Equals(c.Head.Schema)
}

// NeedsRebase reports that the table has a change that is not a fast-forward.
func (c *TableChange) NeedsRebase() bool { return c.Changed() && !c.FastForward }

// Table finds a table's part of the change, or returns nil.
func (c *Change) Table(name string) *TableChange {
	for _, t := range c.Tables {
		if t.Name == name {
			return t
		}
	}
	return nil
}

// Side is a table as it is at base or head.
type Side struct {
	// Snapshot is the ref's snapshot, or nil if the table has none.
	Snapshot *table.Snapshot
	Schema   *iceberg.Schema
	// Groups hold each live unit of the side exactly once.
	Groups []*Group
}

// Group is a set of units that can be named without being listed, as a rule
// those of one data manifest.
type Group struct {
	// Key determines the units: groups with equal keys have equal units, on
	// either side and in any later audit. Equal units may have other keys.
	Key string
	// Files and Rows come from the manifest list; Rows ignores deletes.
	Files int
	Rows  int64
	// Sequence is higher for a manifest that was written later, in tables that number them.
	Sequence int64
	// Units lists the group, reading its manifest on the first call only. It is
	// safe for concurrent use.
	Units func(context.Context) ([]Unit, error)
}

// Unit is a data file with the deletes that apply to it.
type Unit struct {
	// Key determines the unit's rows. It is a hex digest of the data file and
	// the deletes, and holds no sequence number, so a rebase keeps it.
	Key  string
	Data iceberg.DataFile
	// Deletes are position deletes, deletion vectors and equality deletes.
	Deletes []iceberg.DataFile
}

// Keys returns the units' keys, in the units' order.
func Keys(units []Unit) []string {
	return lists.Map(units, unitKey)
}

// Rows counts the rows of the units' data files, whatever their deletes.
func Rows(units []Unit) (rows int64) {
	for _, u := range units {
		rows += u.Data.Count()
	}
	return rows
}

// Without returns the units, less one for each of the others that has its key.
func Without(units, others []Unit) []Unit { return without(units, others, unitKey) }

// OnlyIn returns the units whose data file none of the others has. One whose deletes changed is in both.
func OnlyIn(units, others []Unit) []Unit {
	elsewhere := dataPaths(others)
	return slices.DeleteFunc(slices.Clone(units), func(u Unit) bool { return elsewhere[u.Data.FilePath()] })
}

// sameFiles returns the units that OnlyIn leaves out.
func sameFiles(units, others []Unit) []Unit {
	elsewhere := dataPaths(others)
	return slices.DeleteFunc(slices.Clone(units), func(u Unit) bool { return !elsewhere[u.Data.FilePath()] })
}

func dataPaths(units []Unit) map[string]bool {
	paths := make(map[string]bool, len(units))
	for _, u := range units {
		paths[u.Data.FilePath()] = true
	}
	return paths
}

// Commit is one snapshot of a branch.
type Commit struct {
	Snapshot int64
	Time     time.Time
	// Author is a claim, and empty if unknown.
	Author string
	// Operation is what the snapshot's summary says, which proves nothing.
	Operation string
	// Summary holds the summary's other properties, which are claims too.
	Summary map[string]string
	// JobMaskKey is the id of the mask key that the job which wrote it was run with, if that was noted.
	JobMaskKey string
	// Added and Removed compare the snapshot with its parent.
	Added, Removed []Unit
}
