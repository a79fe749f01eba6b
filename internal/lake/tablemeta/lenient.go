package tablemeta

import (
	"slices"

	"github.com/apache/iceberg-go/table"
)

// asJava makes updates do nothing where they do nothing in Java's catalogs, which
// engines are written against. iceberg-go would refuse them.
// base is nil for a new table.
func asJava(base table.Metadata, updates []table.Update) []table.Update {
	updates = slices.Clone(updates)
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
