package scan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/iceberg-go"
)

// noID marks a field of a file that carries no field id.
const noID = -1

// layout is a Parquet file's schema. DuckDB reads files of one layout together;
// given a mix, it would cast them all to the types of the first.
type layout struct {
	signature    string
	fields       []fileField
	columnOfLeaf []int
}

type fieldKind int

const (
	primitiveField fieldKind = iota
	structField
	listField
	mapField
)

// fileField is a field as a file stores it. A list has one child, and a map two.
type fileField struct {
	name     string
	id       int
	kind     fieldKind
	children []fileField
	// stored is the physical and logical type of a primitive.
	stored string
	// zoned marks a timestamp that DuckDB reads as TIMESTAMPTZ, and bare marks
	// bytes with no logical type.
	zoned, bare bool
}

func layoutOf(s *schema.Schema) *layout {
	l := &layout{fields: fieldOf(s.Root()).children}
	l.signature = fmt.Sprint(l.fields)
	for column, f := range l.fields {
		for range f.leaves() {
			l.columnOfLeaf = append(l.columnOfLeaf, column)
		}
	}
	return l
}

func (f fileField) leaves() int {
	if f.kind == primitiveField {
		return 1
	}
	n := 0
	for _, child := range f.children {
		n += child.leaves()
	}
	return n
}

func fieldOf(n schema.Node) fileField {
	f := fileField{name: n.Name(), id: max(int(n.FieldID()), noID)}
	group, ok := n.(*schema.GroupNode)
	if !ok {
		physical := n.(*schema.PrimitiveNode).PhysicalType()
		f.stored = physical.String() + " " + n.LogicalType().String()
		f.bare = physical == parquet.Types.ByteArray && n.LogicalType().IsNone()
		if ts, ok := n.LogicalType().(interface{ IsAdjustedToUTC() bool }); ok {
			f.zoned = ts.IsAdjustedToUTC()
		}
		return f
	}
	f.kind = structField
	for i := range group.NumFields() {
		f.children = append(f.children, fieldOf(group.Field(i)))
	}
	if len(f.children) != 1 {
		return f
	}
	// Lists and maps hide a repeated group, except in the oldest list encodings.
	switch repeated := f.children[0]; n.ConvertedType() {
	case schema.ConvertedTypes.List:
		f.kind = listField
		if len(repeated.children) == 1 && repeated.name != "array" && !strings.HasSuffix(repeated.name, "_tuple") {
			f.children = repeated.children
		}
	case schema.ConvertedTypes.Map, schema.ConvertedTypes.MapKeyValue:
		if len(repeated.children) == 2 {
			f.kind, f.children = mapField, repeated.children
		}
	}
	return f
}

func hasIDs(fields []fileField) bool {
	return slices.ContainsFunc(fields, func(f fileField) bool { return f.id != noID || hasIDs(f.children) })
}

// withMapping gives ids to the fields of a file that has none.
func withMapping(fields []fileField, mapping []iceberg.MappedField) []fileField {
	out := slices.Clone(fields)
	for i := range out {
		f := &out[i]
		at := slices.IndexFunc(mapping, func(m iceberg.MappedField) bool { return slices.Contains(m.Names, f.name) })
		if at < 0 {
			continue
		}
		if mapping[at].FieldID != nil {
			f.id = *mapping[at].FieldID
		}
		children := slices.Clone(f.children)
		switch f.kind {
		case listField:
			children[0].name = "element"
		case mapField:
			children[0].name, children[1].name = "key", "value"
		}
		f.children = withMapping(children, mapping[at].Fields)
	}
	return out
}
