package tablemeta

import (
	"encoding/json"
	"errors"
	"slices"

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
	updated := base.LastUpdatedMillis()
	if len(log) > 0 {
		updated = max(updated, log[len(log)-1].TimestampMs)
	}
	return d.with(map[string]any{"snapshot-log": append([]table.SnapshotLogEntry{}, log...), "last-updated-ms": updated})
}

// with returns the document with other values for some members.
func (d *Document) with(members map[string]any) (*Document, error) {
	file, err := parseObject(d.text)
	if err != nil {
		return nil, err
	}
	for name, value := range members {
		text, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		file.set(name, text)
	}
	return Parse(file.text())
}

// WithoutSchemas returns the document less the schemas that have these ids, for an engine to read.
func (d *Document) WithoutSchemas(ids []int) (*Document, error) {
	if len(ids) == 0 {
		return d, nil
	}
	texts, err := d.schemaTexts()
	if err != nil {
		return nil, err
	}
	var kept []json.RawMessage
	for _, schema := range d.Schemas() {
		if !slices.Contains(ids, schema.ID) {
			kept = append(kept, texts[schema.ID])
		}
	}
	return d.with(map[string]any{"schemas": kept})
}

// AsNew returns the document as a new table's, for an engine to read: with no
// snapshot, and with only its current schema, under the id 0. DuckDB relies on that.
func (d *Document) AsNew() (*Document, error) {
	texts, err := d.schemaTexts()
	if err != nil {
		return nil, err
	}
	schema, err := parseObject(texts[d.CurrentSchema().ID])
	if err != nil {
		return nil, err
	}
	schema.set("schema-id", json.RawMessage("0"))
	none := []any{}
	members := map[string]any{"schemas": []json.RawMessage{schema.text()}, "current-schema-id": 0, "snapshots": none, "statistics": none, "partition-statistics": none}
	if d.Version() == 1 {
		members["schema"] = schema.text()
	}
	return d.with(members)
}
