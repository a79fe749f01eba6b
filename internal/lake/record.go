package lake

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// recordPrefix and a branch's name make the table property that holds its
// record. An Iceberg ref has no room for one.
const recordPrefix = ownProperty + "branch."

const recordVersion = 1

// branchRecord is what wapgate knows of a branch that it created.
type branchRecord struct {
	Version int       `json:"version"`
	Author  string    `json:"author,omitempty"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
	// From is the ref or snapshot that the branch was cut from, and Start the snapshot that this gave.
	From  string `json:"from,omitempty"`
	Start int64  `json:"start,string"`
	// SomeTables says that the branch was not created on every table, so Author also stands for the tables that have no record.
	SomeTables bool `json:"some_tables,omitempty"`
	// Jobs holds, for each command that ran to its end on the branch, the origin of the head that it left.
	Jobs map[string]string `json:"jobs,omitempty"`
	// MaskKeys holds, for the id of each mask key that such a command had, the origins of its commits.
	MaskKeys map[string][]string `json:"mask_keys,omitempty"`
}

// recordOf returns a branch's record, which is zero if it has none.
func recordOf(meta table.Metadata, branch string) (branchRecord, error) {
	return recordIn(meta.Properties(), branch)
}

func recordIn(properties iceberg.Properties, branch string) (branchRecord, error) {
	var record branchRecord
	text, ok := properties[recordPrefix+branch]
	if !ok {
		return record, nil
	}
	err := json.Unmarshal([]byte(text), &record)
	if record.Version > recordVersion {
		return record, fmt.Errorf("table property %s%s has version %d, and this wapgate reads up to %d; upgrade it", recordPrefix, branch, record.Version, recordVersion)
	}
	if err != nil {
		return record, fmt.Errorf("table property %s%s is damaged; unset it: %w", recordPrefix, branch, err)
	}
	return record, nil
}

// checkWhole refuses a branch that has expired, and has lost this table to an engine's snapshot expiry.
func (r branchRecord) checkWhole(branch string, tip *table.Snapshot, now time.Time) error {
	if tip != nil || r.Expires.IsZero() || !now.After(r.Expires) {
		return nil
	}
	return fmt.Errorf("branch %q expired at %s and is gone from this table, so what is left of it is not whole; run `wapgate branch delete %[1]s`",
		branch, r.Expires.Format(time.RFC3339))
}

// unwritten reports that a branch is still at the snapshot of main that it was cut from.
func (r branchRecord) unwritten(tip *table.Snapshot) bool {
	return r.From == table.MainBranch && r.Start == tip.SnapshotID
}

// update stores the record.
func (r branchRecord) update(branch string) (table.Update, error) {
	r.Version = recordVersion
	text, err := json.Marshal(r)
	return table.NewSetPropertiesUpdate(iceberg.Properties{recordPrefix + branch: string(text)}), err
}

// authorOf is the author that a commit names, or else the branch's creator.
func (r branchRecord) authorOf(s *table.Snapshot) string {
	return cmp.Or(summaryOf(s)[KeyAuthor], r.Author)
}
