package lake

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
)

// pathColumn is the field id of file_path in a position delete file.
const pathColumn = 2147483546

// deleteIndex finds the candidates for a data file among one manifest's deletes.
type deleteIndex struct {
	byPath, byPartition map[string][]*deleteFile
	global              []*deleteFile
}

// deleteFile is a delete with its statistics, which iceberg-go copies on every call.
type deleteFile struct {
	*file
	stats
}

type stats struct {
	lower, upper map[int][]byte
	nulls        map[int]int64
}

func statsOf(f iceberg.DataFile) stats {
	return stats{f.LowerBoundValues(), f.UpperBoundValues(), f.NullValueCounts()}
}

// target is the one data file that a position delete names, or "" if it may name several.
func target(f iceberg.DataFile) string {
	if f.ContentType() != iceberg.EntryContentPosDeletes {
		return ""
	}
	if path := f.ReferencedDataFile(); path != nil {
		return *path
	}
	if lower := f.LowerBoundValues()[pathColumn]; bytes.Equal(lower, f.UpperBoundValues()[pathColumn]) {
		return string(lower)
	}
	return ""
}

func isVector(f iceberg.DataFile) bool { return f.FileFormat() == iceberg.PuffinFile }

func (r *reader) deleteIndex(ctx context.Context, m *manifest) (*deleteIndex, error) {
	return m.index.get(func() (*deleteIndex, error) {
		files, err := r.files(ctx, m)
		if err != nil {
			return nil, err
		}
		index := &deleteIndex{byPath: map[string][]*deleteFile{}, byPartition: map[string][]*deleteFile{}}
		for _, f := range files {
			switch path := target(f); {
			case path != "":
				index.byPath[path] = append(index.byPath[path], &deleteFile{file: f})
			case isVector(f):
				return nil, fmt.Errorf("the deletion vector in %s names no data file", f.FilePath())
			case f.ContentType() == iceberg.EntryContentEqDeletes && r.global[f.SpecID()]:
				index.global = append(index.global, &deleteFile{f, statsOf(f)})
			default:
				index.byPartition[f.partition] = append(index.byPartition[f.partition], &deleteFile{f, statsOf(f)})
			}
		}
		return index, nil
	})
}

// mayReach reports, from the manifest list alone, whether any of a manifest's
// deletes could apply to any of another's data files.
func (r *reader) mayReach(deletes, data *manifest) bool {
	if deletes.SequenceNum() < data.minSeq {
		return false
	}
	spec := data.PartitionSpecID()
	return deletes.PartitionSpecID() != spec || summariesMayOverlap(r.specs[spec], deletes.summaries, data.summaries)
}

// unitOf gives a data file the deletes that apply to it, by the rules of the Iceberg specification.
func unitOf(data *file, indexes []*deleteIndex, columns map[int]iceberg.Type) (Unit, error) {
	var vectors, positions, equalities []*file
	var dataStats *stats
	for _, index := range indexes {
		for _, d := range slices.Concat(index.byPath[data.FilePath()], index.byPartition[data.partition], index.global) {
			switch {
			case d.seq < data.seq:
			case isVector(d):
				vectors = append(vectors, d.file)
			case d.ContentType() == iceberg.EntryContentPosDeletes:
				if d.mayName(data.FilePath()) {
					positions = append(positions, d.file)
				}
			case d.seq > data.seq:
				if dataStats == nil {
					dataStats = new(statsOf(data))
				}
				if d.mayMatch(*dataStats, columns) {
					equalities = append(equalities, d.file)
				}
			}
		}
	}
	if len(vectors) > 1 {
		return Unit{}, fmt.Errorf("data file %s has %d deletion vectors, and may have one at most", data.FilePath(), len(vectors))
	}
	if len(vectors) == 1 {
		positions = vectors // a vector holds all the earlier position deletes
	}
	deletes := slices.Concat(positions, equalities)
	slices.SortFunc(deletes, func(a, b *file) int { return strings.Compare(a.id, b.id) })
	deletes = slices.CompactFunc(deletes, func(a, b *file) bool { return a.id == b.id })

	unit, ids := Unit{Data: data.DataFile}, []string{data.id}
	for _, d := range deletes {
		unit.Deletes, ids = append(unit.Deletes, d.DataFile), append(ids, d.id)
	}
	unit.Key = digest(ids...)
	return unit, nil
}

func (d *deleteFile) mayName(path string) bool {
	text := iceberg.PrimitiveTypes.String
	return !below(text, []byte(path), d.lower[pathColumn]) && !below(text, d.upper[pathColumn], []byte(path))
}

// mayMatch reports whether an equality delete's keys could be in a data file.
func (d *deleteFile) mayMatch(data stats, columns map[int]iceberg.Type) bool {
	for _, id := range d.EqualityFieldIDs() {
		if d.mayHoldNull(id) && data.mayHoldNull(id) {
			continue
		}
		if below(columns[id], d.upper[id], data.lower[id]) || below(columns[id], data.upper[id], d.lower[id]) {
			return false
		}
	}
	return true
}

func (s stats) mayHoldNull(column int) bool {
	n, known := s.nulls[column]
	return !known || n > 0
}
