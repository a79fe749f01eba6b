package tablemeta

import (
	"slices"

	"github.com/apache/iceberg-go/table"
)

// asMeant turns an engine's updates into ones that iceberg-go applies as the engine
// means them. What does nothing in Java's catalogs does nothing. base is nil for a new table.
func asMeant(base table.Metadata, updates []table.Update) []table.Update {
	updates = slices.Clone(SchemaFirst(updates))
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

// SchemaFirst makes a new schema current as soon as it is added. DuckDB does
// that last, after a partition spec that may name one of the new columns.
func SchemaFirst(updates []table.Update) []table.Update {
	set := slices.IndexFunc(updates, func(u table.Update) bool { return u.Action() == table.UpdateSetCurrentSchema })
	for added, update := range slices.Backward(updates[:max(set, 0)]) {
		if update.Action() == table.UpdateAddSchema {
			return slices.Concat(updates[:added+1], updates[set:set+1], updates[added+1:set], updates[set+1:])
		}
	}
	return updates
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
