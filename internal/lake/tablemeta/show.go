package tablemeta

import (
	"encoding/json"
	"errors"

	"github.com/apache/iceberg-go/table"
)

// Show returns metadata as updates would leave it, but with a given snapshot log,
// and no later than it was. It is for an engine to read, and is never stored.
func Show(base table.Metadata, updates []table.Update, log []table.SnapshotLogEntry) (*Document, error) {
	d, ok := base.(*Document)
	if !ok {
		return nil, errors.New("the table's metadata was not read from its text")
	}
	if len(updates) == 0 {
		return d, nil
	}
	d, err := Apply(d, updates, "")
	if err != nil {
		return nil, err
	}
	file, err := parseObject(d.text)
	if err != nil {
		return nil, err
	}
	updated := base.LastUpdatedMillis()
	if len(log) > 0 {
		updated = max(updated, log[len(log)-1].TimestampMs)
	}
	for name, value := range map[string]any{"snapshot-log": append([]table.SnapshotLogEntry{}, log...), "last-updated-ms": updated} {
		text, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		file.set(name, text)
	}
	return Parse(file.text())
}
