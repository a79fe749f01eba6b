package lake

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/support/lists"
)

// readBothSides finishes a change. Both sides are read with the head's schema, and a
// replaced table may have any new type under an old field id. Were main's 9.99 read as
// the head's integer, the rounding would pass for no change. So such a column is read
// in a type that holds both sides' values, if there is one, and its files' bounds are not used.
func (c *TableChange) readBothSides() {
	var retyped []int
	var common func(fields []iceberg.NestedField) []iceberg.NestedField
	common = func(fields []iceberg.NestedField) []iceberg.NestedField {
		return lists.Map(fields, func(f iceberg.NestedField) iceberg.NestedField {
			old, kept := c.Base.Schema.FindTypeByID(f.ID)
			switch inner := children(f.Type); {
			case kept && !Widens(old, f.Type):
				f.Type, retyped = holdingBoth(old, f.Type), append(retyped, f.ID)
			case inner != nil:
				f.Type = WithChildren(f.Type, common(inner))
			}
			return f
		})
	}
	head := c.Head.Schema
	fields := common(head.Fields())
	if len(retyped) == 0 {
		return
	}
	if c.next == nil {
		c.next = new(shapeOf(c.Table.Metadata()))
	}
	c.Head.Schema = iceberg.NewSchemaWithIdentifiers(head.ID, head.IdentifierFieldIDs, fields...)

	mark := func(units []Unit, outgoing bool) []Unit {
		return lists.Map(units, func(u Unit) Unit {
			u.Data = retypedFile{u.Data, retyped, outgoing}
			return u
		})
	}
	c.Added, c.Removed = mark(c.Added, false), mark(c.Removed, true)
	for i := range c.Commits {
		c.Commits[i].Added, c.Commits[i].Removed = mark(c.Commits[i].Added, len(sameFiles(c.Commits[i].Added, c.Added)) == 0), mark(c.Commits[i].Removed, true)
	}
	for _, side := range []*Side{&c.Base, &c.Head} {
		side.Groups = lists.Map(side.Groups, func(g *Group) *Group {
			marked := *g
			marked.Units = func(ctx context.Context) ([]Unit, error) {
				units, err := g.Units(ctx)
				return mark(units, side == &c.Base && !slices.ContainsFunc(c.Head.Groups, func(h *Group) bool { return h.Key == g.Key })), err
			}
			return &marked
		})
	}
}

// holdingBoth returns a type to which the values of two convert without loss, or not at all.
func holdingBoth(old, now iceberg.Type) iceberg.Type {
	const mostDigits, placesInText = 38, 9
	oldPlaces, oldExact := places(old)
	newPlaces, newExact := places(now)
	floating := func(t iceberg.Type) bool { return t.Type() == "float" || t.Type() == "double" }
	instant := func(t iceberg.Type) bool { return strings.HasPrefix(t.Type(), "timestamp") }
	text := old.Type() == "string"
	switch {
	case children(old) != nil || children(now) != nil:
		return now
	case Widens(now, old), instant(old) && (now.Type() == "date" || instant(now) && strings.HasSuffix(old.Type(), "_ns")):
		return old
	case oldExact && newExact:
		return iceberg.DecimalTypeOf(mostDigits, max(oldPlaces, newPlaces))
	case text && newExact && now.Type() != "boolean":
		return iceberg.DecimalTypeOf(mostDigits, max(placesInText, newPlaces))
	case floating(old) && newExact, floating(now) && (oldExact || text):
		return iceberg.PrimitiveTypes.Float64
	case text && now.Type() == "date":
		return iceberg.PrimitiveTypes.Timestamp
	case text, instant(now) && (instant(old) || old.Type() == "date"):
		return now
	}
	return iceberg.PrimitiveTypes.String
}

// places returns the decimal places of a type of exact numbers.
func places(t iceberg.Type) (_ int, exact bool) {
	if decimal, ok := t.(iceberg.DecimalType); ok {
		return decimal.Scale(), true
	}
	return 0, slices.Contains([]string{"boolean", "int", "long"}, t.Type())
}

// retypedFile is a data file of a table in which some columns get a new type. It has no bounds for them.
type retypedFile struct {
	iceberg.DataFile
	columns []int
	// outgoing says that the file is only in the base.
	outgoing bool
}

// HasOldType reports that a file leaves the table, and holds a column in the type that the change
// replaces. A value of it that has no equal in the new type is null. The gate `hitl` asks the owner.
func HasOldType(file iceberg.DataFile, column int) bool {
	f, ok := file.(retypedFile)
	return ok && f.outgoing && slices.Contains(f.columns, column)
}

func (f retypedFile) LowerBoundValues() map[int][]byte {
	return f.without(f.DataFile.LowerBoundValues())
}
func (f retypedFile) UpperBoundValues() map[int][]byte {
	return f.without(f.DataFile.UpperBoundValues())
}

func (f retypedFile) without(bounds map[int][]byte) map[int][]byte {
	bounds = maps.Clone(bounds)
	maps.DeleteFunc(bounds, func(column int, _ []byte) bool { return slices.Contains(f.columns, column) })
	return bounds
}
