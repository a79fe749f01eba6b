package reader

import (
	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/report"
)

// SchemaChanges lists how publishing would change the columns that main has now.
// What is inside an added or dropped column goes with it.
func SchemaChanges(t *lake.TableChange) (changes []report.ColumnChange) {
	note := func(f mask.Field, kind, to string) {
		changes = append(changes, report.ColumnChange{Table: t.Name, Column: f.Path, Kind: kind, To: to})
	}
	base, next := t.Base.Schema, t.NextSchema()
	for _, old := range mask.Fields(base) {
		now, kept := next.FindFieldByID(old.ID)
		if !kept {
			if holdsParent(next, old) {
				note(old, "dropped", "")
			}
			continue
		}
		if now.Name != old.Name {
			note(old, "renamed", now.Name)
		}
		if typeName(now.Type) != typeName(old.Type) {
			note(old, "retyped", typeName(now.Type))
		}
	}
	for _, f := range mask.Fields(next) {
		if _, existed := base.FindFieldByID(f.ID); !existed && holdsParent(base, f) {
			note(f, "added", typeName(f.Type))
		}
	}
	return changes
}

func holdsParent(schema *iceberg.Schema, f mask.Field) bool {
	if len(f.Parents) == 0 {
		return true
	}
	_, found := schema.FindFieldByID(f.Parents[len(f.Parents)-1].ID)
	return found
}

// typeName leaves out what is inside a struct, a list or a map.
func typeName(t iceberg.Type) string {
	if _, nested := t.(iceberg.NestedType); nested {
		return t.Type()
	}
	return t.String()
}
