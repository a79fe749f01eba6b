package tablemeta

import (
	"slices"

	"github.com/apache/iceberg-go/table"
)

// asMeant turns an engine's updates into ones that iceberg-go applies as the engine
// means them. What does nothing in Java's catalogs does nothing. base is nil for a new table.
func asMeant(base table.Metadata, updates []table.Update) []table.Update {
	updates = SchemaFirst(updates)
	for i, update := range updates {
		switch update.Action() {
		case table.UpdateRemoveSnapshotRef:
			updates[i] = refRemoval{update}
		case table.UpdateRemoveProperties:
			updates[i] = propertyRemoval{update, base}
		}
	}
	return updates
}

// SchemaFirst makes a new schema current before the specs and sort orders that follow it,
// if the commit sets the current schema later. They are bound to it, and DuckDB names it last.
func SchemaFirst(updates []table.Update) []table.Update {
	setsSchema := func(u table.Update) bool { return u.Action() == table.UpdateSetCurrentSchema }
	var ordered []table.Update
	waiting := false
	for i, update := range updates {
		switch update.Action() {
		case table.UpdateAddSchema:
			waiting = slices.ContainsFunc(updates[i:], setsSchema)
		case table.UpdateSetCurrentSchema:
			waiting = false
		case table.UpdateAddSpec, table.UpdateAddSortOrder:
			if waiting {
				ordered, waiting = append(ordered, table.NewSetCurrentSchemaUpdate(LastAdded)), false
			}
		}
		ordered = append(ordered, update)
	}
	return ordered
}

// refRemoval removes a ref if there is one. Java replaces a table by removing main, even if it has no snapshot yet.
type refRemoval struct{ table.Update }

func (r refRemoval) Apply(builder *table.MetadataBuilder) error {
	_ = r.Update.Apply(builder) // it fails only if there is no such ref
	return nil
}

// propertyRemoval passes over a reserved name, such as format-version, that the table has no property of.
type propertyRemoval struct {
	table.Update
	base table.Metadata
}

func (r propertyRemoval) Apply(builder *table.MetadataBuilder) error {
	var asked struct {
		Removals []string `json:"removals"`
	}
	if err := Convert(r.Update, &asked); err != nil {
		return err
	}
	return builder.RemoveProperties(slices.DeleteFunc(asked.Removals, func(name string) bool {
		return slices.Contains(table.ReservedProperties[:], name) && (r.base == nil || r.base.Properties()[name] == "")
	}))
}
