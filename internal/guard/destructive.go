package guard

import (
	"fmt"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// ownersDeed names a change that loses or reinterprets what a table holds without touching a file, or returns "".
func ownersDeed(before, after table.Metadata) string {
	if before.Location() != after.Location() {
		return "move it"
	}
	old, errOld := iceberg.IndexByID(before.CurrentSchema())
	now, errNow := iceberg.IndexByID(after.CurrentSchema())
	if errOld != nil || errNow != nil {
		return "give it a schema that wapgate cannot read"
	}
	for _, id := range slices.Sorted(maps.Keys(old)) {
		column, _ := before.CurrentSchema().FindColumnName(id)
		switch field, kept := now[id]; {
		case !kept:
			return "drop the column " + column
		case !widens(old[id].Type, field.Type):
			return fmt.Sprintf("change the column %s from %s to %s", column, old[id].Type, field.Type)
		case field.Required && !old[id].Required:
			return fmt.Sprintf("make the column %s required", column)
		case fmt.Sprint(field.InitialDefault) != fmt.Sprint(old[id].InitialDefault):
			return "change what old rows read in the column " + column
		}
	}
	remapped := mappedNames(after.NameMapping(), "")
	for name, id := range mappedNames(before.NameMapping(), "") {
		if to, kept := remapped[name]; !kept || to != id {
			return "change its name mapping"
		}
	}
	return ""
}

// widens reports that every value of one type reads the same as the other. Nested fields are judged on their own.
func widens(from, to iceberg.Type) bool {
	switch from := from.(type) {
	case iceberg.NestedType:
		return from.Type() == to.Type()
	case iceberg.DecimalType:
		wider, ok := to.(iceberg.DecimalType)
		return ok && wider.Scale() == from.Scale() && wider.Precision() >= from.Precision()
	}
	promotions := map[string]string{"int": "long", "float": "double"}
	return from.Equals(to) || promotions[from.Type()] == to.Type()
}

// mappedNames flattens a name mapping, which decides how files without field ids are read.
func mappedNames(mapping iceberg.NameMapping, parent string) map[string]int {
	ids := map[string]int{}
	for _, field := range mapping {
		if field.FieldID == nil {
			continue
		}
		for _, name := range field.Names {
			ids[parent+name] = *field.FieldID
		}
		maps.Copy(ids, mappedNames(field.Fields, fmt.Sprint(*field.FieldID, ":")))
	}
	return ids
}
