package lake

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/tablemeta"
)

// shape is what a table is besides its rows. Iceberg has one for all branches.
type shape struct {
	schema          *iceberg.Schema
	spec, sortOrder int
	properties      iceberg.Properties
}

func shapeOf(meta table.Metadata) shape {
	return shape{meta.CurrentSchema(), meta.DefaultPartitionSpec(), meta.DefaultSortOrder(), meta.Properties()}
}

func (s shape) equals(other shape) bool { return stagingBetween(s, other).empty() }

func (s shape) withoutOwnProperties() shape {
	s.properties = maps.Clone(s.properties)
	maps.DeleteFunc(s.properties, func(key, _ string) bool { return strings.HasPrefix(key, ownProperty) })
	return s
}

// check refuses a shape that would leave the table unreadable, or change what its files read as.
// meta has its spec and sort order, and mapped is main's name mapping.
func (s shape) check(meta table.Metadata, mapped iceberg.NameMapping) error {
	mapping, err := s.nameMapping()
	if err != nil {
		return err
	}
	if !KeepsMapping(mapped, mapping) {
		return unstageable("%s may only gain names, since it decides what main's files read as", table.DefaultNameMappingKey)
	}
	spec := meta.PartitionSpecByID(s.spec)
	at := slices.IndexFunc(meta.SortOrders(), func(order table.SortOrder) bool { return order.OrderID() == s.sortOrder })
	if spec == nil || at < 0 && s.sortOrder != table.UnsortedSortOrderID {
		return mustRewrite("the table no longer has the partition spec or sort order that the branch stages")
	}
	if lacking := lacksSource(*spec, s.schema); lacking != "" {
		return mustRewrite("the table would be partitioned by %s, whose column is dropped", lacking)
	}
	if at >= 0 && meta.SortOrders()[at].CheckCompatibility(s.schema) != nil {
		return mustRewrite("the table would be sorted by a column that is dropped")
	}
	return nil
}

// lacksSource names a partition field whose column is not in a schema, or returns "".
func lacksSource(spec iceberg.PartitionSpec, schema *iceberg.Schema) string {
	for _, field := range spec.Fields() {
		_, void := field.Transform.(iceberg.VoidTransform)
		if _, found := schema.FindFieldByID(field.SourceID()); !found && !void {
			return field.Name
		}
	}
	return ""
}

func (s shape) nameMapping() (mapping iceberg.NameMapping, _ error) {
	if text, ok := s.properties[table.DefaultNameMappingKey]; ok {
		if err := json.Unmarshal([]byte(text), &mapping); err != nil {
			return nil, fmt.Errorf("the property %s is damaged: %w", table.DefaultNameMappingKey, err)
		}
	}
	return mapping, nil
}

// commitTo returns what gives a table this shape, if its own is still the one that meta has.
func (s shape) commitTo(meta table.Metadata) (requirements []table.Requirement, updates []table.Update, _ error) {
	current := shapeOf(meta)
	st := stagingBetween(current, s)
	if !s.schema.Equals(current.schema) {
		id, add, err := register(meta, s.schema)
		if err != nil {
			return nil, nil, err
		}
		if len(add) > 0 {
			id = tablemeta.LastAdded // whatever id the catalog gives it
		}
		updates = append(add, table.NewSetCurrentSchemaUpdate(id))
	}
	// A column that is dropped must not have become one that main is partitioned or sorted by.
	if len(updates) > 0 || st.Spec != nil || st.SortOrder != nil {
		requirements = []table.Requirement{table.AssertDefaultSpecID(current.spec), table.AssertDefaultSortOrderID(current.sortOrder)}
	}
	if last := meta.LastPartitionSpecID(); last != nil && Drops(current.schema, s.schema) != "" {
		requirements = append(requirements, table.AssertLastAssignedPartitionID(*last))
	}
	if st.Spec != nil {
		updates = append(updates, table.NewSetDefaultSpecUpdate(s.spec))
	}
	if st.SortOrder != nil {
		updates = append(updates, table.NewSetDefaultSortOrderUpdate(s.sortOrder))
	}
	set, removed := iceberg.Properties{}, []string{}
	for _, key := range slices.Sorted(maps.Keys(st.Properties)) {
		if value := st.Properties[key].After; value != nil {
			set[key] = *value
		} else {
			removed = append(removed, key)
		}
	}
	if len(set) > 0 {
		updates = append(updates, table.NewSetPropertiesUpdate(set))
	}
	if len(removed) > 0 {
		updates = append(updates, table.NewRemovePropertiesUpdate(removed))
	}
	return requirements, updates, nil
}
