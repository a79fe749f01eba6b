package guard_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

func (w *world) wantInCatalog(name string, want bool) {
	w.t.Helper()
	if exists, _ := w.Catalog.CheckTableExists(w.t.Context(), lake.Ident(name)); exists != want {
		w.t.Fatalf("the real catalog has %s: %v, want %v", name, exists, want)
	}
}

func TestTwoBranchesCreateTheSameTableAndTheFirstPublishWins(t *testing.T) {
	overBothKinds(t, func(w *world) {
		first, second := w.view("first").Create("sales.new", "id long, a string"), w.view("second").Create("sales.new", "id int")
		first.Main().Append([]any{1, "x"})
		second.Main().Append([]any{2})
		w.wantTable(first, "id long, a string", 1)
		w.wantTable(second, "id int", 2)
		w.send("etl", "POST", below("first")+"/namespaces/sales/tables", map[string]any{"name": "new", "schema": first.Load().Schema()}).is(409, "AlreadyExistsException")

		w.publish("second")
		_, err := w.engine.Publish(w.t.Context(), "first", engine.PublishOptions{Rebase: true})
		if !engine.IsConflict(err) {
			w.t.Errorf("got %v", err)
		}
		_, err = w.engine.DeleteBranch(w.t.Context(), "first")
		w.ok(err)
		w.wantTable(w.Table("sales.new"), "id int", 2)
		w.wantBlocks(1)
	})
}

func TestAPartitionedTableIsCreatedByOneBranchAtATime(t *testing.T) {
	w := newWorld(t)
	created := w.view("first").Create("sales.new", "id long, day date", laketest.PartitionBy("id", "day")).Load()
	if spec := created.Spec(); spec.Field(0).FieldID != 1000 || spec.Field(1).FieldID != 1001 {
		t.Errorf("the spec is %v", spec)
	}
	schema := created.Schema()
	w.send("etl", "POST", below("second")+"/namespaces/sales/tables", map[string]any{"name": "new", "schema": schema}).is(403, "the branch first is creating")
}

func TestANewTableGoesWithItsLastBranch(t *testing.T) {
	overBothKinds(t, func(w *world) {
		dropped, deleted := w.view("dropped").Create("sales.tmp", "id long"), w.view("deleted").Create("sales.tmp", "id long")
		deleted.Main().Append([]any{1})
		dropped.Drop()
		w.send("etl", "HEAD", below("dropped")+"/namespaces/sales/tables/tmp", nil).is(404)
		w.wantTable(deleted, "id long", 1)
		_, err := w.engine.DeleteBranch(w.t.Context(), "deleted")
		w.ok(err)
		w.wantInCatalog("sales.tmp", false)

		w.view("reset").Create("sales.tmp", "id long")
		_, err = w.engine.CreateBranch(w.t.Context(), "reset", engine.BranchOptions{Reset: true})
		w.ok(err)
		w.wantInCatalog("sales.tmp", false)
	})
}

func TestAnotherBranchsNewTableIsInNobodysWay(t *testing.T) {
	w := newWorld(t)
	w.view("waiting").Create("sales.new", "id long").Main().Append([]any{1})
	r, err := w.engine.Run(t.Context(), "daily", engine.RunOptions{}, func(context.Context) error {
		w.view("daily").Table("sales.orders").Main().Append([]any{3, 1})
		return nil
	})
	w.ok(err)
	if r.Verdict != engine.Pass || len(r.Warnings) > 0 {
		t.Errorf("the verdict is %s, with %v", r.Verdict, r.Warnings)
	}
	w.commit("etl", w.inserting("sales.orders", "main", []any{4, 1})).is(200)
	w.send("cfo", "DELETE", "/namespaces/sales/tables/new", nil).is(404, "created on the branch waiting")
	w.wantBlocks(2)
	w.publish("waiting")
	w.wantTable(w.Table("sales.new"), "id long", 1)
}

func TestANewTableThatIsNotGovernedMustBeGoneBeforeThePublish(t *testing.T) {
	w := emptyWorld(t)
	w.fill()
	w.url = w.serve(w.Config("tables: {sales.orders: {}}"), func(h http.Handler) http.Handler { return h })
	view := w.view("b")
	scratch := view.Create("sales.orders__tmp", "id long")
	scratch.Main().Append([]any{1})
	view.Table("sales.orders").Main().Append([]any{3, 1})
	w.commitOn("b", w.appending(w.Table("sales.clicks"), []any{1, 1})).is(403, "does not govern sales.clicks")
	_, err := w.engine.Publish(t.Context(), "b", engine.PublishOptions{})
	w.wantError(err, "creates sales.orders__tmp", "add it under `tables`")
	scratch.Drop()
	w.publish("b")
	w.wantInCatalog("sales.orders__tmp", false)
}

func TestARefusedCreateLeavesNoPlaceholder(t *testing.T) {
	w := newWorld(t)
	schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64})
	for status, body := range map[int]map[string]any{
		400: {"name": "new"},
		403: {"name": "new", "schema": schema, "properties": map[string]string{"wapgate.intent": "x"}},
		200: {"name": "new", "schema": schema, "stage-create": true},
	} {
		w.send("etl", "POST", below("b")+"/namespaces/sales/tables", body).is(status)
		w.wantInCatalog("sales.new", false)
	}
}

// Pipelines on several branches create and drop one temporary table. What a create was told it has, it keeps.
func TestADropNeverTakesAnotherBranchsTable(t *testing.T) {
	w := newWorld(t)
	schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64})
	var pipelines sync.WaitGroup
	for i := range 3 {
		tables := below(fmt.Sprint("b", i)) + "/namespaces/sales/tables"
		pipelines.Go(func() {
			for range 15 {
				created := w.send("etl", "POST", tables, map[string]any{"name": "tmp", "schema": schema})
				if created.status == http.StatusConflict {
					continue
				}
				set := w.wire(table.TableCommit{Identifier: lake.Ident("sales.tmp"), Updates: []table.Update{table.NewSetPropertiesUpdate(iceberg.Properties{"a": "b"})}})
				written, dropped := w.send("etl", "POST", tables+"/tmp", set), w.send("etl", "DELETE", tables+"/tmp", nil)
				if created.status != http.StatusOK || written.status != http.StatusOK || dropped.status != http.StatusNoContent {
					t.Errorf("create: %d %.200s; write: %d %.200s; drop: %d %s", created.status, created.body, written.status, written.body, dropped.status, dropped.body)
					return
				}
			}
		})
	}
	pipelines.Wait()
}
