package lake

import (
	"cmp"
	"context"
	"fmt"

	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// inverse returns the staging that takes a shape back. Properties that have changed again stay, and so does the name mapping.
func (st staging) inverse(now shape) staging {
	back := staging{
		Identifiers: st.Identifiers.inverse(), Spec: st.Spec.inverse(), SortOrder: st.SortOrder.inverse(),
		Order: map[int]swap[[]int]{}, Properties: map[string]swap[*string]{},
	}
	for _, e := range slices.Backward(st.Fields) {
		back.Fields = append(back.Fields, fieldEdit{Parent: e.Parent, Before: e.After, After: e.Before})
	}
	for parent, order := range st.Order {
		back.Order[parent] = *order.inverse()
	}
	for key, value := range st.Properties {
		if key != table.DefaultNameMappingKey && samePointee(valueOf(now.properties, key), value.After) {
			back.Properties[key] = *value.inverse()
		}
	}
	if back.Spec != nil && now.spec != st.Spec.After {
		back.Spec = nil
	}
	if back.SortOrder != nil && now.sortOrder != st.SortOrder.After {
		back.SortOrder = nil
	}
	return back
}

// onlyExtends reports that all a staging does to the schema is to add optional columns, or widen or relax them.
func (st staging) onlyExtends() bool {
	return len(st.Order) == 0 && st.Identifiers == nil && !slices.ContainsFunc(st.Fields, func(e fieldEdit) bool { return !e.extends() })
}

// shapeBefore returns main's shape less what the commits after base, up to head, staged. Columns that they only
// added or widened stay, since later commits may have used them. A table that they created stays as it is.
func (c *TableChange) shapeBefore(base, head *table.Snapshot) (_ shape, err error) {
	current := shapeOf(c.Table.Metadata())
	history, _ := History(c.Table, IDOf(base), orZero(IDOf(head)))
	stagings := make([]staging, len(history))
	for i, s := range history {
		if stagings[i], err = stagingOf(s.SnapshotID, summaryOf(&s)); err != nil || stagings[i].Creates {
			return current, err
		}
	}
	keepsSchema := !slices.ContainsFunc(stagings, func(st staging) bool { return !st.onlyExtends() })
	before := current
	for _, st := range slices.Backward(stagings) {
		back := st.inverse(before)
		if keepsSchema {
			back.Fields = nil
		}
		if before, err = back.apply(before); err != nil {
			return current, err
		}
	}
	return before, nil
}

// undoShape returns the staging for the rollback of a publish, and the schema that the table will then have.
func (c *TableChange) undoShape(ctx context.Context, base, head *table.Snapshot) (staging, *iceberg.Schema, error) {
	meta := c.Table.Metadata()
	current := shapeOf(meta)
	before, err := c.shapeBefore(base, head)
	if err != nil {
		return staging{}, nil, err
	}
	if written := RecordedSchema(meta, base); written != nil && unreadable(written, before.schema) != "" {
		return staging{}, nil, &ConflictError{Reason: fmt.Sprintf("the rows to restore were written before a commit came to %s, and engines could not read them; %s", unreadable(written, before.schema), undoRemedy)}
	}
	st := stagingBetween(current, before)
	st.Replaces = Drops(current.schema, before.schema) != "" || unreadable(current.schema, before.schema) != ""
	if !st.Replaces {
		return st, before.schema, nil
	}
	published, errPublished := c.reader.view(ctx, head)
	main, errMain := c.reader.view(ctx, c.Base.Snapshot)
	if err := cmp.Or(errPublished, errMain); err != nil {
		return st, nil, err
	}
	later, _, err := diff(ctx, published, main)
	if err == nil && len(later) > 0 {
		err = &ConflictError{Other: orZero(IDOf(c.Base.Snapshot)), Reason: "the publish changed the columns, and later commits wrote rows that the earlier schema would not hold; " + undoRemedy}
	}
	return st, before.schema, err
}
