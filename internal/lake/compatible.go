package lake

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
)

// firstChange describes the first field of one schema, by id, of which describe has something to say. now is nil for a field that the other lacks.
func firstChange(from, to *iceberg.Schema, describe func(column string, old iceberg.NestedField, now *iceberg.NestedField) string) string {
	old, errOld := iceberg.IndexByID(from)
	now, errNow := iceberg.IndexByID(to)
	if errOld != nil || errNow != nil {
		return "give it a schema that wapgate cannot read"
	}
	for _, id := range slices.Sorted(maps.Keys(old)) {
		column, _ := from.FindColumnName(id)
		var kept *iceberg.NestedField
		if field, ok := now[id]; ok {
			kept = &field
		}
		if change := describe(column, old[id], kept); change != "" {
			return change
		}
	}
	return ""
}

// Drops names, as a deed, a column that one schema has and the next lacks, or returns "".
func Drops(from, to *iceberg.Schema) string {
	return firstChange(from, to, func(column string, _ iceberg.NestedField, now *iceberg.NestedField) string {
		if now == nil {
			return "drop the column " + column
		}
		return ""
	})
}

// retypes names, as a deed, a change of type that Iceberg's readers can't apply to old files, or returns "".
func retypes(from, to *iceberg.Schema) string { return firstChange(from, to, retypesField) }

func retypesField(column string, old iceberg.NestedField, now *iceberg.NestedField) string {
	if now != nil && !Widens(old.Type, now.Type) {
		return fmt.Sprintf("change the column %s from %s to %s", column, old.Type, now.Type)
	}
	return ""
}

// Misreads names, as a deed, why files that were written with one schema may not read the same with the next, or returns "".
func Misreads(from, to *iceberg.Schema) string { return firstChange(from, to, misreadsField) }

func misreadsField(column string, old iceberg.NestedField, now *iceberg.NestedField) string {
	switch retyped := retypesField(column, old, now); {
	case now == nil || retyped != "":
		return retyped
	case now.Required && !old.Required:
		return fmt.Sprintf("make the column %s required", column)
	case fmt.Sprint(now.InitialDefault) != fmt.Sprint(old.InitialDefault):
		return "change what old rows read in the column " + column
	}
	return ""
}

// addsRequired reports a new field for which old files have no value.
func (e fieldEdit) addsRequired() bool {
	return e.Before == nil && e.After.Required && e.After.InitialDefault == nil
}

// extends reports that an edit adds an optional field, or widens or relaxes one.
func (e fieldEdit) extends() bool {
	switch {
	case e.After == nil:
		return false
	case e.Before == nil:
		return !e.addsRequired()
	}
	return e.Before.Name == e.After.Name && misreadsField(e.After.Name, *e.Before, e.After) == ""
}

// requires names, as a deed, a column that files of one schema lack and the next schema demands, or returns "".
func requires(from, to *iceberg.Schema) string {
	for _, e := range diffFields(0, from.Fields(), to.Fields()) {
		if e.addsRequired() {
			return "add the required column " + e.After.Name
		}
	}
	return ""
}

// unreadable names, as a deed, why engines may fail on files of one schema once the table has the next, or returns "".
func unreadable(from, to *iceberg.Schema) string {
	return cmp.Or(Misreads(from, to), requires(from, to))
}

// Widens reports that every value of one type reads the same as the other. Nested fields are judged on their own.
func Widens(from, to iceberg.Type) bool {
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

// KeepsMapping reports that a name mapping, which decides how files without field ids are read, has at most gained names.
func KeepsMapping(before, after iceberg.NameMapping) bool {
	remapped := mappedNames(after, "")
	for name, id := range mappedNames(before, "") {
		if to, kept := remapped[name]; !kept || to != id {
			return false
		}
	}
	return true
}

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
