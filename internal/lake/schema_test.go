package lake_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
)

func wantColumns(t *testing.T, what string, schema *iceberg.Schema, want string) {
	t.Helper()
	names, err := iceberg.IndexNameByID(schema)
	if got := strings.Join(slices.Sorted(maps.Values(names)), " "); err != nil || got != want {
		t.Fatalf("%s: got %q, %v, want %q", what, got, err, want)
	}
}

func TestStagedColumnIsUnseenUntilThePublish(t *testing.T) {
	w := newWorld(t)
	w.main.Append(on("mon", 1))
	w.b.Staging("note string '[PII]'").Append(`{"id": 2, "note": "x"}`)
	w.b.Staging("tags list<string>").Append(`{"id": 3, "note": "y"}`)
	wantColumns(t, "main before", w.orders.Load().Schema(), "day id")
	c := w.resolve("b")
	wantColumns(t, "base", c.Base.Schema, "day id")
	wantColumns(t, "head", c.Head.Schema, "day id note tags tags.element")
	w.publish("b")
	if got := w.main.Column("note"); !slices.Equal(got, []string{"null", "x", "y"}) || w.orders.Load().Schema().Field(2).Doc != "[PII]" {
		t.Errorf("got %v in %v", got, w.orders.Load().Schema())
	}
	if w.resolve("b").Changed() {
		t.Error("the published branch still has a change")
	}
}

func TestStagedColumnAndAnotherEnginesBothLand(t *testing.T) {
	w := newWorld(t)
	w.main.Append(on("mon", 1))
	w.b.Staging("ours string").Append(`{"id": 2, "ours": "x"}`)
	w.orders.AddColumns("theirs int")
	w.main.Append(`{"id": 3, "theirs": 7}`)
	w.rebase("b")
	w.publish("b")
	if ours, theirs := w.main.Column("ours"), w.main.Column("theirs"); !slices.Equal(ours, []string{"null", "null", "x"}) || !slices.Equal(theirs, []string{"7", "null", "null"}) {
		t.Errorf("got %v and %v", ours, theirs)
	}
}

func TestStagedColumnClashes(t *testing.T) {
	w := newWorld(t)
	w.b.Staging("note string").Append(on("mon", 1))
	w.orders.AddColumns("Note int")
	w.conflict("b", "sales.orders", `"note"`, "another column of that name")
}

// stage commits nothing but a change to the branch's schema.
func (w *world) stage(change func(fields []iceberg.NestedField) []iceberg.NestedField) {
	w.t.Helper()
	workspace, err := lake.Open(w.t.Context(), w.orders.Name, w.orders.Load(), "b")
	w.ok(err)
	commit, err := workspace.Commit(w.t.Context(), lake.Write{Schema: iceberg.NewSchema(0, change(workspace.Schema.Fields())...)})
	w.ok(err)
	w.Commit(commit)
}

func TestStagedEditsMergeByFieldID(t *testing.T) {
	w := newWorld(t)
	w.orders.AddColumns("n int, address struct<city string>")
	w.stage(func(fields []iceberg.NestedField) []iceberg.NestedField {
		fields[2].Type = iceberg.PrimitiveTypes.Int64
		address := fields[3].Type.(*iceberg.StructType)
		address.FieldList = append(address.FieldList, iceberg.NestedField{ID: 6, Name: "zip", Type: iceberg.PrimitiveTypes.String})
		return slices.Delete(fields, 1, 2)
	})
	w.orders.RenameColumn("n", "quantity")
	w.orders.RenameColumn("address", "home")
	head := w.resolve("b").Head.Schema
	wantColumns(t, "head", head, "home home.city home.zip id quantity")
	if typ, _ := head.FindTypeByName("quantity"); typ != iceberg.PrimitiveTypes.Int64 {
		t.Errorf("quantity is %v", typ)
	}
	w.orders.DropColumn("home")
	w.conflict("b", `"zip"`, "dropped the column that holds it")
}

func TestStagedRenameClashesWithAnother(t *testing.T) {
	w := newWorld(t)
	w.stage(func(fields []iceberg.NestedField) []iceberg.NestedField { fields[1].Name = "date"; return fields })
	w.orders.RenameColumn("day", "weekday")
	w.conflict("b", "changed it in another way")
}

func TestNewerStoredFormatsAreRefused(t *testing.T) {
	w := newWorld(t)
	w.b.With("wapgate.staged-schema", `{"version": 3}`).Append(on("mon", 1))
	_, err := w.lake.Resolve(t.Context(), "b")
	wantError(t, err, "version 3", "upgrade")
}
