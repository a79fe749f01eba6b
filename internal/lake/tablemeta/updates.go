package tablemeta

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// payloads names the member of an update that it adds to one of the table's lists.
var payloads = map[string]string{
	table.UpdateAddSchema:              "schema",
	table.UpdateAddSpec:                "spec",
	table.UpdateAddSortOrder:           "sort-order",
	table.UpdateAddSnapshot:            "snapshot",
	table.UpdateSetStatistics:          "statistics",
	table.UpdateSetPartitionStatistics: "partition-statistics",
	table.UpdateAddEncryptionKey:       "encryption-key",
}

// Fields are those of an update that matter to wapgate.
type Fields struct {
	Action   string          `json:"action"`
	Ref      string          `json:"ref-name"`
	Snapshot *table.Snapshot `json:"snapshot"`
	// SnapshotID is the snapshot that a ref or statistics are of.
	SnapshotID int64 `json:"snapshot-id"`
	Version    int   `json:"format-version"`
}

// Inspect looks inside an update. iceberg-go's types for them are not exported, but their JSON is the protocol's.
func Inspect(update table.Update) (fields Fields, err error) {
	err = Convert(update, &fields)
	return fields, err
}

// Convert reads the JSON of one value into another.
func Convert(from, to any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}

// written is an update together with the text of its payload.
type written struct {
	table.Update
	payload json.RawMessage
}

func (w written) MarshalJSON() ([]byte, error) {
	update, err := objectOf(w.Update)
	if err != nil {
		return nil, err
	}
	update.set(payloads[w.Action()], w.payload)
	return update.text(), nil
}

func objectOf(value any) (*object, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return parseObject(text)
}

// modelPayload returns the model's JSON for what an update adds.
func modelPayload(update table.Update) (json.RawMessage, error) {
	if w, ok := update.(written); ok {
		update = w.Update
	}
	o, err := objectOf(update)
	if err != nil {
		return nil, err
	}
	return o.values[payloads[update.Action()]], nil
}

// write gives an update that was made in Go the text that other engines can read.
func write(update table.Update) (written, error) {
	if w, ok := update.(written); ok {
		return w, nil
	}
	payload, err := modelPayload(update)
	if err != nil {
		return written{}, err
	}
	return forJava(update, payload)
}

// forJava mends the two spellings of iceberg-go that Java refuses.
func forJava(update table.Update, payload json.RawMessage) (_ written, err error) {
	switch update.Action() {
	case table.UpdateAddSchema:
		payload, err = editTree(payload, func(schema tree) { replaceNumbers(schema, number.withPoint) })
	case table.UpdateSetStatistics:
		payload, err = editTree(payload, func(file tree) { dropNulls(file) })
	}
	return written{update, payload}, err
}

// dropNulls undoes the nulls that the model writes in a statistics file's entry, and reports whether there were any.
func dropNulls(file tree) (found bool) {
	isNil := func(t tree, name string) bool {
		value, present := t[name]
		found = found || present && value == nil
		return present && value == nil
	}
	if isNil(file, "blob-metadata") {
		file["blob-metadata"] = []any{}
	}
	for _, element := range elements(file["blob-metadata"]) {
		blob, _ := element.(tree)
		if isNil(blob, "properties") {
			delete(blob, "properties")
		}
		if isNil(blob, "fields") {
			blob["fields"] = []any{}
		}
	}
	return found
}

// Updates are a commit's updates, which survive a trip through JSON.
type Updates []table.Update

// Portable returns the updates in a form whose JSON is exact, for a REST catalog.
func Portable(updates []table.Update) ([]table.Update, error) {
	portable := make([]table.Update, len(updates))
	for i, update := range updates {
		portable[i] = update
		if payloads[update.Action()] == "" {
			continue
		}
		var err error
		if portable[i], err = write(update); err != nil {
			return nil, fmt.Errorf("%s: %w", update.Action(), err)
		}
	}
	return portable, nil
}

// MarshalJSON writes the protocol's list of updates.
func (u Updates) MarshalJSON() ([]byte, error) {
	portable, err := Portable(u)
	if err != nil {
		return nil, err
	}
	return json.Marshal(portable)
}

// UnmarshalJSON keeps the text of each schema, snapshot and the like that is
// added. It refuses a text that another parser could read in another way.
func (u *Updates) UnmarshalJSON(text []byte) error {
	var updates table.Updates
	var members []map[string]json.RawMessage
	if err := json.Unmarshal(text, &updates); err != nil {
		return err
	}
	if err := json.Unmarshal(text, &members); err != nil {
		return err
	}
	for i, update := range updates {
		name := payloads[update.Action()]
		if name == "" {
			continue
		}
		var err error
		if updates[i], err = withText(update, members[i][name]); err != nil {
			return fmt.Errorf("the %s of %s: %w", name, update.Action(), err)
		}
	}
	*u = Updates(updates)
	return nil
}

func withText(update table.Update, payload json.RawMessage) (table.Update, error) {
	understood, err := modelPayload(update)
	if err != nil {
		return nil, err
	}
	w := written{Update: update}
	if w.payload, err = (edit{text: payload, before: understood, after: understood, untried: true}).apply(); err != nil {
		return nil, err
	}
	// The model may have taken a part of the payload from a twin of that member.
	var again table.Updates
	if err := Convert([]written{w}, &again); err != nil {
		return nil, err
	}
	if reread, err := modelPayload(again[0]); err != nil || !bytes.Equal(reread, understood) {
		return nil, fmt.Errorf("%w: it can be read in two ways", iceberg.ErrInvalidArgument)
	}
	if update.Action() == table.UpdateAddSchema {
		schema, err := ParseSchema(w.payload)
		if err != nil {
			return nil, err
		}
		update = table.NewAddSchemaUpdate(schema)
	}
	return forJava(update, w.payload)
}

// SchemaOf returns a copy of the schema that an update adds, with its defaults exact.
func SchemaOf(addSchema table.Update) (*iceberg.Schema, error) {
	w, err := write(addSchema)
	if err != nil {
		return nil, err
	}
	return ParseSchema(w.payload)
}

// Amend returns changed, with all that the update which it was made from held and the model does not know.
func Amend(original, changed table.Update) (table.Update, error) {
	return derive(original, changed, "")
}

func derive(original, changed table.Update, pairBy string) (table.Update, error) {
	from, err := write(original)
	if err != nil {
		return nil, err
	}
	before, err := write(from.Update)
	if err != nil {
		return nil, err
	}
	to, err := write(changed)
	if err != nil {
		return nil, err
	}
	payload, err := edit{text: from.payload, before: before.payload, after: to.payload, pairBy: pairBy}.apply()
	if err != nil {
		return nil, err
	}
	return forJava(to.Update, payload)
}

// AddSchema is the update that adds a successor to the table's current schema.
// Each field that stays keeps what the model does not know of it.
func AddSchema(metadata table.Metadata, schema *iceberg.Schema) (table.Update, error) {
	update := table.NewAddSchemaUpdate(schema)
	d, ok := metadata.(*Document)
	if !ok {
		return update, nil
	}
	texts, err := d.schemaTexts()
	if err != nil {
		return nil, err
	}
	current := d.CurrentSchema()
	return derive(written{table.NewAddSchemaUpdate(current), texts[current.ID]}, update, "id")
}
