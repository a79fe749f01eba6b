package lake

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/support/lists"
)

// readBothSides finishes a change. Both sides are read with the head's schema, and a
// replaced table may have any new type under an old field id. Were main's 9.99 read as
// the head's integer, the rounding would pass for no change. So such a column is read
// in a type that holds both sides' values, if there is one, and its files' bounds are not used.
func (c *TableChange) readBothSides() {
	head := c.Head.Schema
	fields, retyped := holdingBothIn(c.Base.Schema, head.Fields())
	if len(retyped) == 0 {
		return
	}
	if c.next == nil {
		c.next = new(shapeOf(c.Table.Metadata()))
	}
	c.Head.Schema = iceberg.NewSchemaWithIdentifiers(head.ID, head.IdentifierFieldIDs, fields...)

	outgoing := map[string]bool{}
	for _, u := range c.Removed {
		outgoing[u.Key] = true
	}
	for _, commit := range c.Commits {
		for _, u := range commit.Removed {
			outgoing[u.Key] = true
		}
	}
	for _, u := range c.Added {
		delete(outgoing, u.Key)
	}
	c.markRetyped(retyped, func(u Unit) bool { return outgoing[u.Key] })
}

// readOldTypes finishes a past change, which is read with today's schema though the table may have been replaced since.
func (c *TableChange) readOldTypes() {
	var retyped []int
	for _, s := range []*table.Snapshot{c.Base.Snapshot, c.Head.Snapshot} {
		if written := RecordedSchema(c.Table.Metadata(), s); written != nil {
			_, ids := holdingBothIn(written, c.Head.Schema.Fields())
			retyped = append(retyped, ids...)
		}
	}
	if len(retyped) > 0 {
		c.markRetyped(retyped, func(Unit) bool { return true })
	}
}

// markRetyped tells the readers of a change's files that some columns have another type on one side.
func (c *TableChange) markRetyped(columns []int, outgoing func(Unit) bool) {
	mark := func(units []Unit) []Unit {
		return lists.Map(units, func(u Unit) Unit {
			u.Data = retypedFile{u.Data, columns, outgoing(u)}
			return u
		})
	}
	c.Added, c.Removed = mark(c.Added), mark(c.Removed)
	for i := range c.Commits {
		c.Commits[i].Added, c.Commits[i].Removed = mark(c.Commits[i].Added), mark(c.Commits[i].Removed)
	}
	for _, side := range []*Side{&c.Base, &c.Head} {
		side.Groups = lists.Map(side.Groups, func(g *Group) *Group {
			marked := *g
			marked.Units = func(ctx context.Context) ([]Unit, error) {
				units, err := g.Units(ctx)
				return mark(units), err
			}
			return &marked
		})
	}
}

// holdingBothIn gives each field whose type an older schema doesn't just widen to a type that holds both, and returns their ids.
func holdingBothIn(older *iceberg.Schema, fields []iceberg.NestedField) (_ []iceberg.NestedField, retyped []int) {
	fields = lists.Map(fields, func(f iceberg.NestedField) iceberg.NestedField {
		old, kept := older.FindTypeByID(f.ID)
		if kept && !Widens(old, f.Type) {
			f.Type, retyped = holdingBoth(old, f.Type), append(retyped, f.ID)
			return f
		}
		inner, ids := holdingBothIn(older, Children(f.Type))
		f.Type, retyped = WithChildren(f.Type, inner), append(retyped, ids...)
		return f
	})
	return fields, retyped
}

// holdingBoth returns a type to which the values of two convert. Where no closer one does, that is text.
func holdingBoth(old, now iceberg.Type) iceberg.Type {
	const mostDigits = 38
	oldPlaces, oldExact := places(old)
	newPlaces, newExact := places(now)
	floating := func(t iceberg.Type) bool { return t.Type() == "float" || t.Type() == "double" }
	instant := func(t iceberg.Type) bool { return strings.HasPrefix(t.Type(), "timestamp") }
	switch {
	case Children(old) != nil || Children(now) != nil:
		return now
	case Widens(now, old), instant(old) && (now.Type() == "date" || instant(now) && strings.HasSuffix(old.Type(), "_ns")):
		return old
	case oldExact && newExact:
		return iceberg.DecimalTypeOf(mostDigits, max(oldPlaces, newPlaces))
	case floating(old) && newExact, floating(now) && oldExact:
		return iceberg.PrimitiveTypes.Float64
	case instant(now) && (instant(old) || old.Type() == "date"):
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
