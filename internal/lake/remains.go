package lake

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"
)

// Remains are the units that hold, in one snapshot, the rows which a publish appended and no others.
// Removing them undoes that publish, even if they are not the files that it wrote.
type Remains struct {
	Snapshot *table.Snapshot
	Units    []Unit
	// Reshapes reports that the undo also takes back something that the publish staged, and so needs its snapshots.
	Reshapes bool
}

// Appended returns what a publish added, or nil if it also removed something.
func (c *TableChange) Appended(ctx context.Context, undo Undo) (*Remains, error) {
	base, head, err := undo.snapshotsIn(c.Table)
	if err != nil {
		return nil, err
	}
	back, err := c.reader.stepBack(ctx, base, head)
	if err != nil || len(back.Added) > 0 {
		return nil, err
	}
	before, err := c.shapeBefore(base, head)
	reshapes := err != nil || !stagingBetween(shapeOf(c.Table.Metadata()), before).empty()
	return &Remains{Snapshot: head, Units: back.Removed, Reshapes: reshapes}, nil
}

// BaseHolds reports that the change's base has all the units, with the same deletes.
func (c *TableChange) BaseHolds(ctx context.Context, r *Remains) (bool, error) {
	then, err := c.reader.view(ctx, r.Snapshot)
	if err != nil {
		return false, err
	}
	_, gone, err := diff(ctx, then, &view{groups: c.Base.Groups})
	return len(Without(r.Units, gone)) == len(r.Units), err
}

// Listing returns all the units of a snapshot, by sequence number and then by path.
// Blocks name units by their places in it, so its order must never change.
func (c *TableChange) Listing(ctx context.Context, s *table.Snapshot) ([]Unit, error) {
	v, err := c.reader.view(ctx, s)
	if err != nil {
		return nil, err
	}
	files, err := c.reader.filesOf(ctx, v.manifests)
	if err != nil {
		return nil, err
	}
	sequence := map[string]int64{}
	for _, f := range files {
		sequence[f.FilePath()] = max(sequence[f.FilePath()], f.seq)
	}
	units, err := unitsOf(ctx, v.groups)
	slices.SortStableFunc(units, func(a, b Unit) int {
		pathA, pathB := a.Data.FilePath(), b.Data.FilePath()
		return cmp.Or(cmp.Compare(sequence[pathA], sequence[pathB]), strings.Compare(pathA, pathB))
	})
	return units, err
}

// takeAway describes the commit that would remove the remains from their snapshot,
// with the delete files that name only them. Its draft is never stored.
func (c *TableChange) takeAway(ctx context.Context, r *Remains) (step, error) {
	before, err := c.reader.view(ctx, r.Snapshot)
	if err != nil {
		return step{}, err
	}
	files, err := c.reader.filesOf(ctx, before.manifests)
	if err != nil {
		return step{}, err
	}
	wanted := map[string]int{}
	for _, u := range r.Units {
		wanted[u.Data.FilePath()]++
	}
	e := edit{operation: table.OpDelete, schemaID: c.Base.Schema.ID}
	for _, f := range files {
		if _, namesOne := wanted[target(f)]; namesOne {
			e.remove = append(e.remove, f)
		} else if f.isData() && wanted[f.FilePath()] > 0 {
			wanted[f.FilePath()]--
			e.remove = append(e.remove, f)
		}
	}
	d, err := c.newDraft(r.Snapshot)
	if err != nil {
		return step{}, err
	}
	if _, err := d.add(ctx, e); err != nil {
		return step{}, err
	}
	return c.reader.step(ctx, before, d.last(), "")
}
