package lake

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// KeyAuthor is the property of a snapshot's summary that names its author.
const KeyAuthor = "wapgate.author"

// KeyImport marks a commit of `wapgate import`, and holds its receipt.
const KeyImport = "wapgate.import"

// KeyRollback marks a commit that undoes a publish, and holds the snapshot that it undoes.
const KeyRollback = "wapgate.rollback-of"

const (
	// keyStart marks the empty snapshot that gives a branch of an empty table something to point at.
	keyStart = "wapgate.branch-start"
	// keyOrigin is the snapshot that a commit was before any rebase.
	keyOrigin = "wapgate.origin-snapshot-id"
	// keySchema holds the change of schema, partitioning or properties that a commit stages.
	keySchema = "wapgate.staged-schema"
	// keyWrittenAs is the sequence number that a commit's files have, if its snapshot got a later one.
	keyWrittenAs = "wapgate.written-as-sequence-number"
	// keySource keeps Java's snapshot expiry from deleting a replayed commit's files.
	keySource       = "source-snapshot-id"
	keyWapID        = "wap.id"
	keyPublishedWap = "published-wap-id"
)

// byWapgate reports that wapgate, or a job that follows its conventions, made a commit.
func byWapgate(s *table.Snapshot) bool {
	for key := range summaryOf(s) {
		if strings.HasPrefix(key, ownProperty) {
			return true
		}
	}
	return false
}

func summaryOf(s *table.Snapshot) iceberg.Properties {
	if s == nil || s.Summary == nil {
		return nil
	}
	return s.Summary.Properties
}

func operationOf(s *table.Snapshot) table.Operation {
	if s.Summary == nil || s.Summary.Operation == "" {
		return table.OpOverwrite
	}
	return s.Summary.Operation
}

// writtenAs is the sequence number of the files that a commit wrote afresh.
func writtenAs(s *table.Snapshot) int64 {
	if n, err := strconv.ParseInt(summaryOf(s)[keyWrittenAs], 10, 64); err == nil {
		return n
	}
	return s.SequenceNumber
}

// originOf names a commit in a way that rebases and cherry-picks keep.
func originOf(s *table.Snapshot) string {
	summary := summaryOf(s)
	return cmp.Or(summary[keyOrigin], summary[keySource], strconv.FormatInt(s.SnapshotID, 10))
}

func originsOf(snapshots []*table.Snapshot) map[string]bool {
	origins := make(map[string]bool, len(snapshots))
	for _, s := range snapshots {
		origins[originOf(s)] = true
	}
	return origins
}

// replayedSummary is the summary of a commit's copy, less the totals, which depend on its parent.
func replayedSummary(source *table.Snapshot, author string) iceberg.Properties {
	props := iceberg.Properties{}
	maps.Copy(props, summaryOf(source))
	maps.DeleteFunc(props, func(key, _ string) bool {
		return strings.HasPrefix(key, "total-") || strings.HasPrefix(key, "manifests-") || key == keyWrittenAs
	})
	props[keyOrigin] = originOf(source)
	props[keySource] = strconv.FormatInt(source.SnapshotID, 10)
	if author != "" {
		props[KeyAuthor] = author
	}
	if id, ok := props[keyWapID]; ok {
		props[keyPublishedWap] = id
		delete(props, keyWapID)
	}
	return props
}

// counters are the summary's standard figures. Engines plan with the totals.
func counters(parent *table.Snapshot, added, removed []*file) iceberg.Properties {
	plus, minus := tally(added), tally(removed)
	props := iceberg.Properties{}
	for _, name := range []string{"data-files", "records", "files-size", "delete-files", "position-deletes", "equality-deletes"} {
		gone := "removed-"
		if name == "data-files" || name == "records" {
			gone = "deleted-"
		}
		if plus[name] > 0 {
			props["added-"+name] = strconv.FormatInt(plus[name], 10)
		}
		if minus[name] > 0 {
			props[gone+name] = strconv.FormatInt(minus[name], 10)
		}
		before, err := strconv.ParseInt(summaryOf(parent)["total-"+name], 10, 64)
		if total := before + plus[name] - minus[name]; (parent == nil || err == nil) && total >= 0 {
			props["total-"+name] = strconv.FormatInt(total, 10)
		}
	}
	return props
}

func tally(files []*file) map[string]int64 {
	n := map[string]int64{}
	for _, f := range files {
		size := f.FileSizeBytes()
		if blob := f.ContentSizeInBytes(); blob != nil {
			size = *blob
		}
		n["files-size"] += size
		switch f.ContentType() {
		case iceberg.EntryContentData:
			n["data-files"]++
			n["records"] += f.Count()
		case iceberg.EntryContentPosDeletes:
			n["delete-files"]++
			n["position-deletes"] += f.Count()
		case iceberg.EntryContentEqDeletes:
			n["delete-files"]++
			n["equality-deletes"] += f.Count()
		}
	}
	return n
}
