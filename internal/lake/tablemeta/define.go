package tablemeta

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// LastAdded stands, in an update, for the schema, spec or sort order that the commit added last.
const LastAdded = -1

// Blank returns the updates that define a table with no column.
func Blank() []table.Update {
	return using(table.NewAddSchemaUpdate(iceberg.NewSchema(0)), iceberg.NewPartitionSpecID(0), table.UnsortedSortOrder)
}

func using(addSchema table.Update, spec iceberg.PartitionSpec, order table.SortOrder) []table.Update {
	return []table.Update{
		addSchema, table.NewSetCurrentSchemaUpdate(LastAdded),
		table.NewAddPartitionSpecUpdate(&spec, false), table.NewSetDefaultSpecUpdate(LastAdded),
		table.NewAddSortOrderUpdate(&order), table.NewSetDefaultSortOrderUpdate(LastAdded),
	}
}

// Defining returns the updates that give a blank table, which never had a partition field, a schema, a spec
// and a sort order. It numbers the fields afresh, above lastID.
func Defining(text json.RawMessage, spec *iceberg.PartitionSpec, order table.SortOrder, lastID int) ([]table.Update, error) {
	if text == nil {
		return nil, errors.New("the request has no schema")
	}
	schema, err := ParseSchema(text)
	if err != nil {
		return nil, err
	}
	// This refuses what no table could have.
	const newestFormat = "3"
	if _, err := table.NewMetadata(schema, spec, order, "unused", iceberg.Properties{table.PropertyFormatVersion: newestFormat}); err != nil {
		return nil, err
	}
	fresh, err := iceberg.AssignFreshSchemaIDs(schema, func() int {
		lastID++
		return lastID
	})
	if err != nil {
		return nil, err
	}
	var partitioning []iceberg.PartitionOption
	for i, field := range spec.Fields() {
		column, found := schema.FindColumnName(field.SourceID())
		if !found {
			return nil, fmt.Errorf("the partition field %s has no column", field.Name)
		}
		partitioning = append(partitioning, iceberg.AddPartitionFieldByName(column, field.Name, field.Transform, fresh, new(iceberg.PartitionDataIDStart+i)))
	}
	freshSpec, errSpec := iceberg.NewPartitionSpecOpts(partitioning...)
	freshOrder, errOrder := table.AssignFreshSortOrderIDs(order, schema, fresh)
	addSchema, errSchema := renumbered(text, fresh)
	if err := errors.Join(errSpec, errOrder, errSchema); err != nil {
		return nil, err
	}
	return using(addSchema, freshSpec, freshOrder), nil
}

// renumbered is the update that adds a schema, which was made from text by giving its fields other ids.
func renumbered(text json.RawMessage, schema *iceberg.Schema) (table.Update, error) {
	// withText compares the text with the model's own reading, which is not exact.
	understood := new(iceberg.Schema)
	if err := json.Unmarshal(text, understood); err != nil {
		return nil, err
	}
	sent, err := withText(table.NewAddSchemaUpdate(understood), text)
	if err != nil {
		return nil, err
	}
	return derive(sent, table.NewAddSchemaUpdate(schema), "name")
}
