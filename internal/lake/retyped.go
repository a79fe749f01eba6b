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
// in a type that holds both sides' values, and its files' bounds are not used.
func (c *TableChange) readBothSides() {
	var retyped []int
	var common func(fields []iceberg.NestedField) []iceberg.NestedField
	common = func(fields []iceberg.NestedField) []iceberg.NestedField {
		return lists.Map(fields, func(f iceberg.NestedField) iceberg.NestedField {
			if inner := children(f.Type); inner != nil {
				f.Type = WithChildren(f.Type, common(inner))
			} else if old, kept := c.Base.Schema.FindTypeByID(f.ID); kept && !widens(old, f.Type) {
				f.Type, retyped = holdingBoth(old, f.Type), append(retyped, f.ID)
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

	unbound := func(units []Unit) []Unit {
		return lists.Map(units, func(u Unit) Unit {
			u.Data = unbounded{u.Data, retyped}
			return u
		})
	}
	c.Added, c.Removed = unbound(c.Added), unbound(c.Removed)
	for i := range c.Commits {
		c.Commits[i].Added, c.Commits[i].Removed = unbound(c.Commits[i].Added), unbound(c.Commits[i].Removed)
	}
	for _, side := range []*Side{&c.Base, &c.Head} {
		side.Groups = lists.Map(side.Groups, func(g *Group) *Group {
			copied := *g
			copied.Units = func(ctx context.Context) ([]Unit, error) {
				units, err := g.Units(ctx)
				return unbound(units), err
			}
			return &copied
		})
	}
}

// holdingBoth returns a type to which the values of two convert without loss, or fail to convert.
func holdingBoth(old, now iceberg.Type) iceberg.Type {
	const mostDigits, placesInText = 38, 9
	oldPlaces, oldExact := places(old)
	newPlaces, newExact := places(now)
	floating := func(t iceberg.Type) bool { return t.Type() == "float" || t.Type() == "double" }
	instant := func(t iceberg.Type) bool { return strings.HasPrefix(t.Type(), "timestamp") }
	text := old.Type() == "string"
	switch {
	case widens(now, old), instant(old) && (now.Type() == "date" || instant(now) && strings.HasSuffix(old.Type(), "_ns")):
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

// unbounded is a data file without the bounds of some columns.
type unbounded struct {
	iceberg.DataFile
	columns []int
}

func (u unbounded) LowerBoundValues() map[int][]byte { return u.without(u.DataFile.LowerBoundValues()) }
func (u unbounded) UpperBoundValues() map[int][]byte { return u.without(u.DataFile.UpperBoundValues()) }

func (u unbounded) without(bounds map[int][]byte) map[int][]byte {
	bounds = maps.Clone(bounds)
	maps.DeleteFunc(bounds, func(column int, _ []byte) bool { return slices.Contains(u.columns, column) })
	return bounds
}
