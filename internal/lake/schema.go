package lake

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/tablemeta"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// fieldEdit adds a field (no Before), drops it (no After) or alters it. The
// fields of a struct that stays have edits of their own.
type fieldEdit struct {
	// Parent is the id of the enclosing field, list element or map value, or 0.
	Parent int                  `json:"parent,omitempty"`
	Before *iceberg.NestedField `json:"before,omitempty"`
	After  *iceberg.NestedField `json:"after,omitempty"`
}

// UnmarshalJSON reads the fields' defaults exactly.
func (e *fieldEdit) UnmarshalJSON(text []byte) (err error) {
	var raw struct {
		Parent        int
		Before, After json.RawMessage
	}
	if err := json.Unmarshal(text, &raw); err != nil {
		return err
	}
	e.Parent = raw.Parent
	if e.Before, err = tablemeta.ParseField(raw.Before); err != nil {
		return err
	}
	e.After, err = tablemeta.ParseField(raw.After)
	return err
}

// Children lists what a nested type holds, in the shape of fields.
func Children(t iceberg.Type) []iceberg.NestedField {
	if nested, ok := t.(iceberg.NestedType); ok {
		return nested.Fields()
	}
	return nil
}

// WithChildren returns a struct, list or map like t that holds these fields. Any other type stays as it is.
func WithChildren(t iceberg.Type, fields []iceberg.NestedField) iceberg.Type {
	switch t.(type) {
	case *iceberg.StructType:
		return &iceberg.StructType{FieldList: fields}
	case *iceberg.ListType:
		return &iceberg.ListType{ElementID: fields[0].ID, Element: fields[0].Type, ElementRequired: fields[0].Required}
	case *iceberg.MapType:
		return &iceberg.MapType{KeyID: fields[0].ID, KeyType: fields[0].Type, ValueID: fields[1].ID, ValueType: fields[1].Type, ValueRequired: fields[1].Required}
	}
	return t
}

// shallow strips a field of its children, which are compared on their own.
func shallow(f iceberg.NestedField) *iceberg.NestedField {
	if _, ok := f.Type.(iceberg.NestedType); ok {
		f.Type = &iceberg.StructType{FieldList: []iceberg.NestedField{}}
	}
	return &f
}

func indexOfField(fields []iceberg.NestedField, id int) int {
	return slices.IndexFunc(fields, func(f iceberg.NestedField) bool { return f.ID == id })
}

// sameKind reports that two fields of one id differ only in what an edit can alter.
func sameKind(a, b iceberg.NestedField) bool {
	_, nestedA := a.Type.(iceberg.NestedType)
	_, nestedB := b.Type.(iceberg.NestedType)
	_, isStruct := a.Type.(*iceberg.StructType)
	if (nestedA || nestedB) && (a.Type.Type() != b.Type.Type() || !isStruct && !slices.Equal(fieldIDs(Children(a.Type)), fieldIDs(Children(b.Type)))) {
		return false
	}
	return reflect.DeepEqual(a.InitialDefault, b.InitialDefault)
}

func fieldIDs(fields []iceberg.NestedField) []int {
	return lists.Map(fields, func(f iceberg.NestedField) int { return f.ID })
}

// counterpart finds what a field is among other fields, or returns nil.
func counterpart(field iceberg.NestedField, others []iceberg.NestedField) *iceberg.NestedField {
	if i := indexOfField(others, field.ID); i >= 0 && sameKind(field, others[i]) {
		return &others[i]
	}
	return nil
}

func diffFields(parent int, before, after []iceberg.NestedField) []fieldEdit {
	var edits []fieldEdit
	for _, old := range before {
		if counterpart(old, after) == nil {
			edits = append(edits, fieldEdit{Parent: parent, Before: &old})
		}
	}
	for _, field := range after {
		old := counterpart(field, before)
		if old == nil {
			edits = append(edits, fieldEdit{Parent: parent, After: &field})
			continue
		}
		if !shallow(*old).Equals(*shallow(field)) {
			edits = append(edits, fieldEdit{Parent: parent, Before: shallow(*old), After: shallow(field)})
		}
		edits = append(edits, diffFields(field.ID, Children(old.Type), Children(field.Type))...)
	}
	return edits
}

// diffOrder records the structs whose order the edits alone would not give, in either direction.
func diffOrder(parent int, before, after []iceberg.NestedField, order map[int]swap[[]int]) {
	for i, old := range before {
		kept := counterpart(old, after)
		if kept == nil || indexOfField(after, old.ID) != i {
			order[parent] = swap[[]int]{fieldIDs(before), fieldIDs(after)}
		}
		if kept != nil {
			diffOrder(old.ID, Children(old.Type), Children(kept.Type), order)
		}
	}
}

// reorder sorts each struct as a staging has it. Fields that main has gained since come last.
func reorder(parent int, fields []iceberg.NestedField, order map[int]swap[[]int]) []iceberg.NestedField {
	fields = lists.Map(fields, func(f iceberg.NestedField) iceberg.NestedField {
		f.Type = WithChildren(f.Type, reorder(f.ID, Children(f.Type), order))
		return f
	})
	place := func(f iceberg.NestedField) int {
		if at := slices.Index(order[parent].After, f.ID); at >= 0 {
			return at
		}
		return math.MaxInt
	}
	slices.SortStableFunc(fields, func(a, b iceberg.NestedField) int { return cmp.Compare(place(a), place(b)) })
	return fields
}

func (st staging) applyToSchema(schema *iceberg.Schema) (*iceberg.Schema, error) {
	byParent := map[int][]fieldEdit{}
	for _, e := range st.Fields {
		byParent[e.Parent] = append(byParent[e.Parent], e)
	}
	fields, err := editFields(0, schema.Fields(), byParent)
	if err != nil {
		return nil, err
	}
	for _, parent := range slices.Sorted(maps.Keys(byParent)) {
		for _, e := range byParent[parent] {
			if e.After != nil {
				return nil, schemaClash(e.After.Name, "dropped the column that holds it")
			}
		}
	}
	identifiers := schema.IdentifierFieldIDs
	if st.Identifiers != nil {
		identifiers = st.Identifiers.After
	}
	next := iceberg.NewSchemaWithIdentifiers(schema.ID, append([]int{}, identifiers...), reorder(0, fields, st.Order)...)
	for _, id := range identifiers {
		if field, found := next.FindFieldByID(id); !found || !field.Required {
			return nil, mustRewrite("a column that identifies the table's rows would be dropped or optional")
		}
	}
	return next, nil
}

// editFields applies the edits under one parent and all below it, taking them out of byParent.
func editFields(parent int, fields []iceberg.NestedField, byParent map[int][]fieldEdit) (_ []iceberg.NestedField, err error) {
	fields = slices.Clone(fields)
	edits := byParent[parent]
	delete(byParent, parent)
	for _, e := range edits {
		if fields, err = e.apply(fields); err != nil {
			return nil, err
		}
	}
	for i, field := range fields {
		staged := slices.ContainsFunc(edits, func(e fieldEdit) bool { return e.After != nil && e.After.ID == field.ID })
		if staged && slices.ContainsFunc(fields, func(f iceberg.NestedField) bool { return f.ID != field.ID && strings.EqualFold(f.Name, field.Name) }) {
			return nil, schemaClash(field.Name, "gained another column of that name")
		}
		if _, nested := field.Type.(iceberg.NestedType); !nested {
			continue
		}
		old := Children(field.Type)
		inner, err := editFields(field.ID, old, byParent)
		if err != nil {
			return nil, err
		}
		if _, isStruct := field.Type.(*iceberg.StructType); !isStruct && len(inner) != len(old) {
			return nil, fmt.Errorf("the staged schema adds to or drops from the list or map %q itself", field.Name)
		}
		fields[i].Type = WithChildren(field.Type, inner)
	}
	return fields, nil
}

func (e fieldEdit) apply(fields []iceberg.NestedField) ([]iceberg.NestedField, error) {
	switch {
	case e.After == nil:
		return slices.DeleteFunc(fields, func(f iceberg.NestedField) bool { return e.Before != nil && f.ID == e.Before.ID }), nil
	case e.Before == nil && indexOfField(fields, e.After.ID) >= 0:
		return fields, nil // a branch that shares this commit was published first
	case e.Before == nil:
		return append(fields, *e.After), nil
	}
	i := indexOfField(fields, e.After.ID)
	if i < 0 {
		return nil, schemaClash(e.After.Name, "dropped it")
	}
	f, before, after := &fields[i], e.Before, e.After
	agreed := merge(&f.Name, before.Name, after.Name) && merge(&f.Doc, before.Doc, after.Doc) &&
		merge(&f.Required, before.Required, after.Required) && merge(&f.Type, before.Type, after.Type) &&
		merge(&f.WriteDefault, before.WriteDefault, after.WriteDefault)
	if !agreed {
		return nil, schemaClash(after.Name, "changed it in another way")
	}
	return fields, nil
}

// merge is a three-way merge of one attribute. It fails if both sides changed it differently.
func merge[T any](current *T, before, after T) bool {
	if reflect.DeepEqual(before, after) || reflect.DeepEqual(*current, after) {
		return true
	}
	if !reflect.DeepEqual(*current, before) {
		return false
	}
	*current = after
	return true
}

func schemaClash(column, what string) error {
	return mustRewrite("the branch stages column %q, and the table has since %s", column, what)
}

// schemaID returns the id that a schema has in the table, or else will get.
func schemaID(meta table.Metadata, schema *iceberg.Schema) (id int, isNew bool) {
	return idAmong(meta.Schemas(), schema)
}

func idAmong(schemas []*iceberg.Schema, schema *iceberg.Schema) (id int, isNew bool) {
	for _, known := range schemas {
		if known.Equals(schema) {
			return known.ID, false
		}
		id = max(id, known.ID+1)
	}
	return id, true
}

// register returns a schema's id, and the update that adds it if it is new.
func register(meta table.Metadata, schema *iceberg.Schema) (int, []table.Update, error) {
	id, isNew := schemaID(meta, schema)
	if !isNew {
		return id, nil, nil
	}
	add, err := tablemeta.AddSchema(meta, iceberg.NewSchemaWithIdentifiers(id, schema.IdentifierFieldIDs, schema.Fields()...))
	return id, []table.Update{add}, err
}

// RecordedSchema returns the schema that a snapshot was written with, or nil.
func RecordedSchema(meta table.Metadata, s *table.Snapshot) *iceberg.Schema {
	if s == nil || s.SchemaID == nil {
		return nil
	}
	for _, schema := range meta.Schemas() {
		if schema.ID == *s.SchemaID {
			return schema
		}
	}
	return nil
}
