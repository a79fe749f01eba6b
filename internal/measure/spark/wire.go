package spark

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
)

// Whole rows cross from Spark to DuckDB in a form that Spark can group by, and in which it
// holds no two cells equal that DuckDB tells apart. A map is the list of its entries, in
// order. A struct's fields are named by place, and so are the columns.

// leafForm is how the cells of a type that isn't nested cross.
type leafForm struct {
	// sparkType is the type that crosses, and encode is Spark's SQL that makes it of a cell.
	sparkType, encode string
	// decode is DuckDB's SQL that undoes encode, up to a cast.
	decode string
	// key is DuckDB's SQL that makes of a cell what Spark joins on.
	key string
}

func plainForm(sparkType string) leafForm {
	return leafForm{sparkType, cast("%s", sparkType), "%s", "%s"}
}

// timeForm is a count of microseconds, of which the largest is DuckDB's infinity.
func timeForm(fromMicros string) leafForm {
	return leafForm{
		sparkType: bigint, encode: "unix_micros(CAST(%s AS TIMESTAMP))",
		decode: fmt.Sprintf("CASE %%[1]s WHEN %d THEN 'infinity' WHEN -%[1]d THEN '-infinity' ELSE %s(%%[1]s) END", int64(math.MaxInt64), fromMicros),
		key:    fmt.Sprintf("CASE %%[1]s WHEN 'infinity' THEN %d WHEN '-infinity' THEN -%[1]d ELSE epoch_us(%%[1]s) END", int64(math.MaxInt64)),
	}
}

// floatForm is text, since Spark would group -0.0 under 0.0 and lose its sign.
var floatForm = leafForm{"STRING", cast(cast("%s", double), "STRING"), cast("%s", double), cast("%s", double)}

var leafForms = map[string]leafForm{
	"boolean": plainForm(boolean), "int": plainForm(bigint), "long": plainForm(bigint), "float": floatForm, "double": floatForm,
	"string": plainForm("STRING"), "binary": plainForm("BINARY"), "date": plainForm(date),
	"uuid":      {"STRING", cast("%s", "STRING"), "%s", cast("%s", varchar)},
	"timestamp": timeForm("make_timestamp"), "timestamptz": timeForm("make_timestamptz"),
}

// formOf returns false for a nested type, and for one that doesn't cross.
func formOf(t iceberg.Type) (leafForm, bool) {
	switch t.(type) {
	case iceberg.DecimalType:
		sqlType, _ := scan.SQLType(t)
		return plainForm(sqlType), true
	case iceberg.FixedType:
		return plainForm("BINARY"), true
	}
	form, ok := leafForms[t.Type()]
	return form, ok
}

func columnName(i int) string { return fmt.Sprint("c", i) }

// encodeAll returns a select list for some of the head's columns as they cross.
func (p projection) encodeAll(columns []iceberg.NestedField) []string {
	// Spark may fail to load a table for a column that it doesn't read.
	for _, f := range slices.Concat(mask.Fields(p.table.Head.Schema), mask.Fields(iceberg.NewSchema(0, p.recorded()...))) {
		nested, isNested := f.Type.(iceberg.NestedType)
		if _, crosses := formOf(f.Type); !crosses && (!isNested || len(nested.Fields()) == 0) {
			p.refuse("the column %s of %s, of type %s,", f.Path, p.table.Name, f.Type)
			return nil
		}
	}
	selected := make([]string, len(columns))
	for i, c := range columns {
		selected[i] = p.encodeField(c, p.recorded(), "", 0) + " AS " + columnName(i)
	}
	return selected
}

// encodeField finds want among the recorded fields of parent.
func (p projection) encodeField(want iceberg.NestedField, recorded []iceberg.NestedField, parent string, depth int) string {
	if at := slices.IndexFunc(recorded, func(f iceberg.NestedField) bool { return f.ID == want.ID }); at >= 0 {
		return p.encode(want.Type, recorded[at].Type, parent+ident(recorded[at].Name), depth)
	}
	p.checkAbsent(want)
	if want.InitialDefault == nil {
		return cast("NULL", crossingType(want.Type))
	}
	if sparkType(sqlTypeOf(want.Type)) == "" {
		return p.refuse("the default of the column %s of %s", want.Name, p.table.Name).sql
	}
	return p.encode(want.Type, want.Type, p.field(want, nil, ""), depth)
}

func (p projection) encode(want, have iceberg.Type, cell string, depth int) string {
	nested, isNested := want.(iceberg.NestedType)
	if !isNested {
		form, _ := formOf(want)
		return fmt.Sprintf(form.encode, cell)
	}
	if want.Type() != have.Type() {
		return p.refuse("a %s of %s that has become a %s", have.Type(), p.table.Name, want.Type()).sql
	}
	fields, recorded, item := nested.Fields(), have.(iceberg.NestedType).Fields(), fmt.Sprint("x", depth)
	members := func(parent string) string {
		var parts []string
		for i, f := range fields {
			parts = append(parts, literal(columnName(i)), p.encodeField(f, recorded, parent+".", depth+1))
		}
		return call("named_struct", parts...)
	}
	switch want.(type) {
	case *iceberg.ListType:
		return call("transform", cell, item+" -> "+p.encode(fields[0].Type, recorded[0].Type, item, depth+1))
	case *iceberg.MapType:
		return call("transform", call("map_entries", cell), item+" -> "+members(item))
	}
	return "CASE WHEN " + cell + " IS NOT NULL THEN " + members(cell) + " END"
}

// crossingType is Spark's name for the type of what encode gives.
func crossingType(t iceberg.Type) string {
	nested, isNested := t.(iceberg.NestedType)
	if !isNested {
		form, _ := formOf(t)
		return form.sparkType
	}
	if list, ok := t.(*iceberg.ListType); ok {
		return "ARRAY<" + crossingType(list.Element) + ">"
	}
	var members []string
	for i, f := range nested.Fields() {
		members = append(members, columnName(i)+": "+crossingType(f.Type))
	}
	structType := "STRUCT<" + strings.Join(members, ", ") + ">"
	if _, isMap := t.(*iceberg.MapType); isMap {
		return "ARRAY<" + structType + ">"
	}
	return structType
}

// decodeAll returns DuckDB's select list that undoes encodeAll.
func decodeAll(columns []iceberg.NestedField) []string {
	selected := make([]string, len(columns))
	for i, c := range columns {
		selected[i] = decode(c.Type, columnName(i), 0)
	}
	return selected
}

func decode(t iceberg.Type, cell string, depth int) string {
	nested, isNested := t.(iceberg.NestedType)
	if !isNested {
		form, _ := formOf(t)
		return cast(fmt.Sprintf(form.decode, cell), sqlTypeOf(t))
	}
	item := fmt.Sprint("x", depth)
	members := func(parent string) string {
		var parts []string
		for i, f := range nested.Fields() {
			parts = append(parts, sql.Literal(f.Name)+": "+decode(f.Type, fmt.Sprintf("struct_extract_at(%s, %d)", parent, i+1), depth+1))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	switch t := t.(type) {
	case *iceberg.ListType:
		return call("list_transform", cell, "lambda "+item+": "+decode(t.Element, item, depth+1))
	case *iceberg.MapType:
		return call("map_from_entries", call("list_transform", cell, "lambda "+item+": "+members(item)))
	}
	return "CASE WHEN " + cell + " IS NOT NULL THEN " + members(cell) + " END"
}

// sqlTypeOf names a type as DuckDB prints it.
func sqlTypeOf(t iceberg.Type) string {
	typ, _ := scan.SQLType(t)
	return strings.Replace(typ, "TIMESTAMPTZ", zoned, 1)
}
