package lake

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// view is the content of one snapshot.
type view struct {
	// manifests are those that hold a live file.
	manifests []*manifest
	groups    []*Group
}

// view reads a snapshot's manifest list, and no manifest. A nil snapshot is an empty table.
func (r *reader) view(ctx context.Context, s *table.Snapshot) (*view, error) {
	if s == nil {
		return &view{}, nil
	}
	return intern(r, r.views, s.SnapshotID, func() *lazy[*view] { return &lazy[*view]{} }).get(func() (*view, error) {
		manifests, err := r.list(ctx, s)
		if err != nil {
			return nil, err
		}
		return r.viewOf(ctx, manifests)
	})
}

// viewBefore rebuilds the content of a snapshot's expired parent, from the
// entries that the snapshot marked as added and as deleted.
func (r *reader) viewBefore(ctx context.Context, s *table.Snapshot) (*view, error) {
	manifests, err := r.list(ctx, s)
	if err != nil {
		return nil, err
	}
	for i, m := range manifests {
		if m.SnapshotID() != s.SnapshotID {
			continue
		}
		files, err := r.entries(ctx, m, func(e iceberg.ManifestEntry) bool {
			if e.SnapshotID() == s.SnapshotID {
				return e.Status() != iceberg.EntryStatusADDED
			}
			return isLive(e)
		})
		if err != nil {
			return nil, err
		}
		manifests[i] = &manifest{
			ManifestFile: iceberg.NewManifestFile(m.Version(), m.FilePath(), m.Length(), m.PartitionSpecID(), m.SnapshotID()).
				Content(m.ManifestContent()).SequenceNum(m.SequenceNum(), 0).ExistingFiles(int32(len(files))).Build(),
			id: "before " + m.id, summaries: m.summaries, files: lazy[[]*file]{done: true, value: files},
		}
	}
	return r.viewOf(ctx, manifests)
}

func (r *reader) viewOf(ctx context.Context, manifests []*manifest) (*view, error) {
	v := &view{manifests: slices.DeleteFunc(manifests, func(m *manifest) bool { return m.counted() && m.liveFiles() == 0 })}
	deletes := slices.DeleteFunc(slices.Clone(v.manifests), (*manifest).isData)
	slices.SortFunc(deletes, func(a, b *manifest) int { return strings.Compare(a.id, b.id) })
	for _, m := range v.manifests {
		if !m.isData() {
			continue
		}
		group, err := r.group(ctx, m, deletes)
		if err != nil {
			return nil, err
		}
		v.groups = append(v.groups, group)
	}
	return v, nil
}

// group names a data manifest's units by the manifests that determine them.
func (r *reader) group(ctx context.Context, data *manifest, deletes []*manifest) (*Group, error) {
	var reaching []*manifest
	ids := []string{data.id}
	for _, d := range deletes {
		if r.mayReach(d, data) {
			reaching, ids = append(reaching, d), append(ids, d.id)
		}
	}
	count, rows := data.liveFiles(), data.AddedRows()+data.ExistingRows()
	if !data.counted() {
		files, err := r.files(ctx, data)
		if err != nil {
			return nil, err
		}
		count, rows = len(files), tally(files)["records"]
	}
	key := digest(ids...)
	return intern(r, r.groups, key, func() *Group {
		var units lazy[[]Unit]
		return &Group{Key: key, Files: count, Rows: rows, Sequence: data.SequenceNum(), Units: func(ctx context.Context) ([]Unit, error) {
			return units.get(func() ([]Unit, error) { return r.units(ctx, data, reaching) })
		}}
	}), nil
}

func (r *reader) units(ctx context.Context, data *manifest, deletes []*manifest) ([]Unit, error) {
	files, err := r.files(ctx, data)
	if err != nil {
		return nil, err
	}
	indexes, err := each(deletes, func(m *manifest) (*deleteIndex, error) { return r.deleteIndex(ctx, m) })
	if err != nil {
		return nil, err
	}
	units := make([]Unit, len(files))
	for i, f := range files {
		if units[i], err = unitOf(f, indexes, r.columns); err != nil {
			return nil, err
		}
	}
	return units, nil
}

// Units lists every unit of the side, which reads all of its manifests.
func (s Side) Units(ctx context.Context) ([]Unit, error) { return unitsOf(ctx, s.Groups) }

// Rows counts the side's rows as its manifest list does, whatever their deletes.
func (s Side) Rows() (rows int64) {
	for _, g := range s.Groups {
		rows += g.Rows
	}
	return rows
}

// Files counts the side's data files.
func (s Side) Files() (files int) {
	for _, g := range s.Groups {
		files += g.Files
	}
	return files
}

func unitsOf(ctx context.Context, groups []*Group) ([]Unit, error) {
	byGroup, err := each(groups, func(g *Group) ([]Unit, error) { return g.Units(ctx) })
	return slices.Concat(byGroup...), err
}

// without is the multiset difference of a and b.
func without[T any, K comparable](a, b []T, key func(T) K) []T {
	left := make(map[K]int, len(b))
	for _, item := range b {
		left[key(item)]++
	}
	var rest []T
	for _, item := range a {
		if k := key(item); left[k] > 0 {
			left[k]--
		} else {
			rest = append(rest, item)
		}
	}
	return rest
}

func groupKey(g *Group) string      { return g.Key }
func unitKey(u Unit) string         { return u.Key }
func manifestID(m *manifest) string { return m.id }

// diff returns the units only in head and those only in base, sorted by key. It
// lists no group that they share.
func diff(ctx context.Context, base, head *view) (added, removed []Unit, err error) {
	sides, err := each([][]*Group{without(head.groups, base.groups, groupKey), without(base.groups, head.groups, groupKey)},
		func(groups []*Group) ([]Unit, error) { return unitsOf(ctx, groups) })
	if err != nil {
		return nil, nil, err
	}
	after, before := sides[0], sides[1]
	added, removed = without(after, before, unitKey), without(before, after, unitKey)
	for _, units := range [][]Unit{added, removed} {
		slices.SortFunc(units, func(a, b Unit) int { return strings.Compare(a.Key, b.Key) })
	}
	return added, removed, nil
}

func (r *reader) filesOf(ctx context.Context, manifests []*manifest) ([]*file, error) {
	lists, err := each(manifests, func(m *manifest) ([]*file, error) { return r.files(ctx, m) })
	return slices.Concat(lists...), err
}

// fileDiff returns the data and delete files only in head and those only in base.
func (r *reader) fileDiff(ctx context.Context, base, head *view) (added, removed []*file, err error) {
	after, err := r.filesOf(ctx, without(head.manifests, base.manifests, manifestID))
	if err != nil {
		return nil, nil, err
	}
	before, err := r.filesOf(ctx, without(base.manifests, head.manifests, manifestID))
	if err != nil {
		return nil, nil, err
	}
	type listing struct {
		id  string
		seq int64
	}
	key := func(f *file) listing { return listing{f.id, f.seq} }
	return without(after, before, key), without(before, after, key), nil
}

// checkNewDeletes refuses a new delete that names a live data file of another
// partition. The specification ignores it and Java applies it, so no one answer
// is what readers will see.
func (r *reader) checkNewDeletes(ctx context.Context, base, head *view) error {
	fresh := slices.DeleteFunc(without(head.manifests, base.manifests, manifestID), (*manifest).isData)
	deletes, err := r.filesOf(ctx, fresh)
	if err != nil {
		return err
	}
	unmatched := map[string]*file{}
	for _, d := range deletes {
		if path := target(d); path != "" && d.entry.Status() == iceberg.EntryStatusADDED {
			unmatched[path] = d
		}
	}
	// The manifests in reach are read already. The others are opened only for a delete that hit nothing.
	for _, inReach := range []bool{true, false} {
		for _, m := range head.manifests {
			if len(unmatched) == 0 {
				return nil
			}
			if !m.isData() || inReach != slices.ContainsFunc(fresh, func(d *manifest) bool { return r.mayReach(d, m) }) {
				continue
			}
			files, err := r.files(ctx, m)
			if err != nil {
				return err
			}
			for _, f := range files {
				if d := unmatched[f.FilePath()]; d != nil && !inReach && d.seq >= f.seq {
					return fmt.Errorf("delete file %s is filed under another partition than the data file that it names, and engines disagree on what that means; write the delete again", d.FilePath())
				}
				delete(unmatched, f.FilePath())
			}
		}
	}
	return nil
}
