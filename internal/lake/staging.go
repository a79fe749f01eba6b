package lake

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/support/lists"
)

// stagingVersion is 1 for a staging that holds only fields.
const stagingVersion = 2

// ownProperty begins the table properties and summary keys that are wapgate's.
const ownProperty = "wapgate."

// staging is a change of shape that waits for the publish. It is kept in the
// summary of a commit, so the snapshot id pins it and a rebase carries it along.
type staging struct {
	Version int         `json:"version"`
	Fields  []fieldEdit `json:"fields"`
	// Order holds the field ids of each struct, by its own id, that did more than gain fields at its end.
	Order       map[int]swap[[]int]      `json:"order,omitempty"`
	Identifiers *swap[[]int]             `json:"identifiers,omitempty"`
	Spec        *swap[int]               `json:"spec,omitempty"`
	SortOrder   *swap[int]               `json:"sort_order,omitempty"`
	Properties  map[string]swap[*string] `json:"properties,omitempty"`
	// LastSpec, if a column is dropped, is the table's highest spec id at that time.
	LastSpec *int `json:"last_spec,omitempty"`
	// Creates says that the table is new. Replaces says that the schema is
	// meant for none of the rows that main has or may gain.
	Creates  bool `json:"creates,omitempty"`
	Replaces bool `json:"replaces,omitempty"`
}

// swap is a value before and after a change.
type swap[T any] struct {
	Before T `json:"before"`
	After  T `json:"after"`
}

func (s *swap[T]) inverse() *swap[T] {
	if s == nil {
		return nil
	}
	return &swap[T]{s.After, s.Before}
}

func swapOf(before, after int) *swap[int] {
	if before == after {
		return nil
	}
	return &swap[int]{before, after}
}

// stagingBetween returns the staging that leads from one shape to another.
func stagingBetween(before, after shape) staging {
	st := staging{
		Fields: diffFields(0, before.schema.Fields(), after.schema.Fields()), Order: map[int]swap[[]int]{}, Properties: map[string]swap[*string]{},
		Spec: swapOf(before.spec, after.spec), SortOrder: swapOf(before.sortOrder, after.sortOrder),
	}
	diffOrder(0, before.schema.Fields(), after.schema.Fields(), st.Order)
	if old, now := before.schema.IdentifierFieldIDs, after.schema.IdentifierFieldIDs; !slices.Equal(old, now) {
		st.Identifiers = &swap[[]int]{old, now}
	}
	for _, properties := range []iceberg.Properties{before.properties, after.properties} {
		for key := range properties {
			if old, now := valueOf(before.properties, key), valueOf(after.properties, key); !samePointee(old, now) {
				st.Properties[key] = swap[*string]{old, now}
			}
		}
	}
	return st
}

func valueOf(properties iceberg.Properties, key string) *string {
	if value, ok := properties[key]; ok {
		return &value
	}
	return nil
}

func (st staging) onlyFields() bool {
	return len(st.Order)+len(st.Properties) == 0 && st.Identifiers == nil && st.Spec == nil && st.SortOrder == nil && st.LastSpec == nil && !st.Creates && !st.Replaces
}

func (st staging) empty() bool { return len(st.Fields) == 0 && st.onlyFields() }

// addTo stores the staging in a commit's summary, in the earliest version that holds it.
func (st staging) addTo(summary iceberg.Properties) error {
	if st.empty() {
		return nil
	}
	st.Version = stagingVersion
	if st.onlyFields() {
		st.Version = 1
	}
	text, err := json.Marshal(st)
	summary[keySchema] = string(text)
	return err
}

// stagingOf reads what a commit stages, which may be nothing.
func stagingOf(snapshot int64, summary map[string]string) (st staging, _ error) {
	text, ok := summary[keySchema]
	if !ok {
		return st, nil
	}
	err := json.Unmarshal([]byte(text), &st)
	if st.Version > stagingVersion {
		return st, fmt.Errorf("commit %d stages a schema in version %d, and this wapgate reads up to %d; upgrade it", snapshot, st.Version, stagingVersion)
	}
	if err != nil {
		return st, fmt.Errorf("the schema that commit %d stages is damaged: %w", snapshot, err)
	}
	return st, nil
}

// stagedShape applies what commits staged to the table's shape, and reports whether that changes it.
// Its schema has the id that it has in the table, or will get.
func stagedShape(meta table.Metadata, steps []step) (next shape, changes bool, _ error) {
	current := shapeOf(meta)
	next = current
	for _, step := range steps {
		st, err := stagingOf(step.Snapshot, step.Summary)
		if err == nil && !st.empty() {
			next, err = st.apply(next)
		}
		if err == nil && st.LastSpec != nil {
			err = checkLaterSpecs(meta, *st.LastSpec, next.schema)
		}
		if err != nil {
			return next, false, err
		}
	}
	if next.schema.Equals(current.schema) {
		next.schema = current.schema
	} else {
		next.schema.ID, _ = schemaID(meta, next.schema)
	}
	if next.equals(current) {
		return next, false, nil
	}
	return next, true, next.check(meta, meta.NameMapping())
}

func lastSpecID(meta table.Metadata) int {
	return slices.Max(lists.Map(meta.PartitionSpecs(), func(spec iceberg.PartitionSpec) int { return spec.ID() }))
}

// checkLaterSpecs refuses to drop a column of a spec that the engine could not know of. With one, older Java writers fail on the table.
func checkLaterSpecs(meta table.Metadata, known int, after *iceberg.Schema) error {
	for _, spec := range meta.PartitionSpecs() {
		if lacking := lacksSource(spec, after); spec.ID() > known && lacking != "" && lacksSource(spec, meta.CurrentSchema()) == "" {
			return mustRewrite("the branch drops the column of %s, by which another has since partitioned the table", lacking)
		}
	}
	return nil
}

// apply merges the staging into a shape, which main may have changed since.
func (st staging) apply(s shape) (_ shape, err error) {
	if st.Creates && s.schema.NumFields() > 0 {
		return s, mustRewrite("the branch creates this table, and main has since gained one of that name")
	}
	if s.schema, err = st.applyToSchema(s.schema); err != nil {
		return s, err
	}
	if st.Spec != nil && !merge(&s.spec, st.Spec.Before, st.Spec.After) {
		return s, mustRewrite("the branch changes the partitioning, and main's has since changed in another way")
	}
	if st.SortOrder != nil && !merge(&s.sortOrder, st.SortOrder.Before, st.SortOrder.After) {
		return s, mustRewrite("the branch changes the sort order, and main's has since changed in another way")
	}
	properties := iceberg.Properties{}
	maps.Copy(properties, s.properties)
	for key, value := range st.Properties {
		switch {
		case strings.HasPrefix(key, ownProperty):
			return s, unstageable("the property %s is wapgate's own", key)
		case key == table.DefaultNameMappingKey && !samePointee(valueOf(properties, key), value.Before) && !samePointee(valueOf(properties, key), value.After):
			return s, mustRewrite("the branch changes the name mapping, and main's has since changed in another way")
		case value.After == nil:
			delete(properties, key)
		default:
			properties[key] = *value.After
		}
	}
	s.properties = properties
	return s, nil
}
