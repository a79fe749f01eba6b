package tablemeta

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// New makes the metadata of an empty table, and numbers its fields afresh.
// text is what the schema was parsed from, or nil.
func New(schema *iceberg.Schema, text json.RawMessage, spec *iceberg.PartitionSpec, order table.SortOrder, location string, props iceberg.Properties) (*Document, error) {
	model, err := table.NewMetadata(schema, spec, order, location, props)
	if err != nil {
		return nil, err
	}
	var addSchema table.Update = table.NewAddSchemaUpdate(model.CurrentSchema())
	if text != nil {
		if addSchema, err = renumbered(text, model.CurrentSchema()); err != nil {
			return nil, err
		}
	}
	return first(model, []table.Update{
		addSchema, table.NewAddPartitionSpecUpdate(new(model.PartitionSpec()), true), table.NewAddSortOrderUpdate(new(model.SortOrder())),
	})
}

// Build makes metadata from nothing but the updates that end a staged create.
// iceberg-go's catalogs start from a blank table, which takes the ids that the engine's files use.
func Build(updates []table.Update) (*Document, error) {
	asked := Fields{Version: table.DefaultFormatVersion}
	if i := slices.IndexFunc(updates, func(u table.Update) bool { return u.Action() == upgrade }); i >= 0 {
		if err := Convert(updates[i], &asked); err != nil {
			return nil, err
		}
	}
	builder, err := table.NewMetadataBuilder(asked.Version)
	if err != nil {
		return nil, err
	}
	for _, update := range asMeant(nil, updates) {
		if err := update.Apply(builder); err != nil {
			return nil, err
		}
	}
	model, err := builder.Build()
	if err != nil {
		return nil, err
	}
	return first(model, updates)
}

// first writes a table's first file. The entries of its lists come from the updates.
func first(model table.Metadata, updates []table.Update) (*Document, error) {
	file, err := objectOf(model)
	if err != nil {
		return nil, err
	}
	for _, m := range members {
		if m.addedBy == "" || isNull(file.values[m.name]) {
			continue
		}
		text, err := m.rewrite(nil, nil, m.value(model), updates)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.name, err)
		}
		file.set(m.name, text)
	}
	if err := mirrorLists(file, nil, model); err != nil {
		return nil, err
	}
	return readBack(file, model)
}
