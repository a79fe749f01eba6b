package ingest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/ingest/datafile"
	"github.com/wapgate/wapgate/internal/ingest/setting"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/support/option"
)

const receiptVersion = 1

// receipt records an import in its commit, so that a rerun knows of it.
type receipt struct {
	Version int `json:"version"`
	// ID starts the names of the data files that hold the imported rows.
	ID string `json:"id"`
	// Files holds the 128-bit XXH3 of each file's content, decompressed, in hex.
	Files     []string `json:"files"`
	Overwrite bool     `json:"overwrite,omitempty"`
	// Rewrote reports that the commit also moved older rows into new files.
	Rewrote bool `json:"rewrote,omitempty"`
}

func receiptOf(s *table.Snapshot) (*receipt, error) {
	if s.Summary == nil || s.Summary.Properties[lake.KeyImport] == "" {
		return nil, nil
	}
	var r receipt
	err := json.Unmarshal([]byte(s.Summary.Properties[lake.KeyImport]), &r)
	switch {
	case r.Version > receiptVersion:
		return nil, option.Errorf("snapshot %d has an import record of version %d, and this wapgate reads up to version %d; upgrade it, or pass %s",
			s.SnapshotID, r.Version, receiptVersion, setting.Force)
	case err != nil:
		return nil, option.Errorf("snapshot %d has a damaged import record (%w), so a repeat can't be told; pass %s to import anyway", s.SnapshotID, err, setting.Force)
	}
	return &r, nil
}

// skipRepeats leaves out the files whose rows are there already. An overwrite
// gives the same table however often it runs, so only its own repeats are skipped.
func (im *importer) skipRepeats(ctx context.Context) error {
	var before map[string]string
	if im.target != nil && !im.Force && !im.Overwrite {
		var err error
		if before, err = im.imported(ctx, im.target); err != nil {
			return err
		}
	}
	first := map[string]*input{}
	for _, in := range im.inputs {
		switch twin, where := first[in.digest], before[in.digest]; {
		case im.Force || in.rows == 0:
		case where != "":
			in.skipped = "imported already, " + where
		case twin != nil:
			in.skipped = "the same content as " + twin.Name
		default:
			first[in.digest] = in
		}
		im.result.Files = append(im.result.Files, ImportedFile{in.Name, in.rows, in.skipped})
	}
	return nil
}

// imported finds which of the inputs the branch holds already, or main has
// gained since the branch left it, and says where.
func (im *importer) imported(ctx context.Context, t *target) (map[string]string, error) {
	wanted, found := map[string]bool{}, map[string]string{}
	for _, in := range im.inputs {
		wanted[in.digest] = true
	}
	seen := map[int64]bool{}
	for _, ref := range []string{im.Branch, table.MainBranch} {
		head := t.table.SnapshotByName(ref)
		if head == nil {
			continue
		}
		history, _ := lake.History(t.table, nil, head.SnapshotID)
		var live []lake.Unit
		rewritten := false
		// undone holds the commits whose rollback stands. That took their rows out of whichever files held them by then.
		undone := map[string]bool{}
		for _, s := range slices.Backward(history) {
			if seen[s.SnapshotID] {
				break
			}
			seen[s.SnapshotID] = true
			r, err := receiptOf(&s)
			if err != nil {
				return nil, err
			}
			isUndone := undone[strconv.FormatInt(s.SnapshotID, 10)]
			if !isUndone && s.Summary != nil {
				undone[s.Summary.Properties[lake.KeyRollback]] = true
			}
			if r != nil && slices.ContainsFunc(r.Files, func(digest string) bool { return wanted[digest] }) {
				moved := rewritten && !isUndone
				if live == nil && !moved {
					if live, err = im.liveUnits(ctx, t, ref); err != nil {
						return nil, err
					}
				}
				// Its rows are surely gone only if its files are, and nothing since could have moved them.
				if moved || im.allSetAside(t, &s) || slices.ContainsFunc(live, func(u lake.Unit) bool { return datafile.Wrote(r.ID, u.Data.FilePath()) }) {
					for _, digest := range r.Files {
						found[digest] = whereImported(&s, ref)
					}
				}
			}
			rewritten = rewritten || mayMoveRows(&s, r)
		}
	}
	return found, nil
}

func whereImported(s *table.Snapshot, ref string) string {
	where := fmt.Sprintf("in snapshot %d of %s", s.SnapshotID, ref)
	if lake.InMove(s.Summary.Properties) {
		where += "; the rows that were set aside can be imported from the side table"
	}
	return where
}

// allSetAside reports one of the branch's own commits whose rows have all gone to the side table, where a second import would double them.
func (im *importer) allSetAside(t *target, s *table.Snapshot) bool {
	if !lake.InMove(s.Summary.Properties) || s.Summary.Properties["added-data-files"] != "" {
		return false
	}
	own, _ := lake.OwnCommits(t.table.Metadata(), im.Branch) // Opening the table has read them.
	return slices.ContainsFunc(own, func(c lake.Commit) bool { return c.Snapshot == s.SnapshotID })
}

func (im *importer) liveUnits(ctx context.Context, t *target, ref string) ([]lake.Unit, error) {
	w, err := lake.Open(ctx, im.Table, t.table, ref)
	if err != nil {
		return nil, err
	}
	return w.Units(ctx)
}

// mayMoveRows reports a commit that may have copied rows from old files to new ones.
func mayMoveRows(s *table.Snapshot, r *receipt) bool {
	switch {
	case r != nil:
		return r.Rewrote
	case s.Summary == nil:
		return true
	case s.Summary.Properties[lake.KeyRollback] != "", s.Summary.Operation == table.OpAppend:
		return false
	}
	added := s.Summary.Properties["added-data-files"]
	counted := s.Summary.Properties["total-data-files"] != ""
	return added != "" && added != "0" || !counted && s.Summary.Operation != table.OpDelete
}
