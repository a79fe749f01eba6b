package guard

import (
	"strconv"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/publish"
)

// hasExpired reports whether an engine's snapshot expiry would drop a ref. One
// that has no age of its own takes the table's.
func (c call) hasExpired(metadata table.Metadata, ref table.SnapshotRef) bool {
	s := metadata.SnapshotByID(ref.SnapshotID)
	if s == nil {
		return true
	}
	life, err := strconv.ParseInt(metadata.Properties()[table.MaxRefAgeMsKey], 10, 64)
	if ref.MaxRefAgeMs != nil {
		life, err = *ref.MaxRefAgeMs, nil
	}
	return err == nil && c.Now().UnixMilli()-s.TimestampMs > life
}

// keepLastTag returns the updates that set wapgate/last again after expiry has dropped
// it. Without it, that same expiry could delete files that main still holds. It goes
// to main's head, because the engine may delete the files of the snapshot that it had.
func keepLastTag(before, after table.Metadata) []table.Update {
	_, had := lake.Ref(before, publish.LastTag)
	_, has := lake.Ref(after, publish.LastTag)
	head := after.CurrentSnapshot()
	if !had || has || head == nil {
		return nil
	}
	return []table.Update{publish.SetLastTag(head.SnapshotID)}
}
