package guard_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

func (w *world) cannotPublish(branch string, words ...string) {
	w.t.Helper()
	_, err := w.engine.Publish(w.t.Context(), branch, engine.PublishOptions{Rebase: true})
	w.wantError(err, words...)
}

func changeSchema(name string, fields ...iceberg.NestedField) table.TableCommit {
	return table.TableCommit{Identifier: lake.Ident(name), Updates: []table.Update{
		table.NewAddSchemaUpdate(iceberg.NewSchema(0, fields...)), table.NewSetCurrentSchemaUpdate(-1),
	}}
}

func TestRowsFromBeforeAReplaceLandOnlyIfItsSchemaHoldsThem(t *testing.T) {
	for deed, columns := range map[string]string{
		"add the required column k":      "id long, price long, k long not null",
		"make the column price required": "id long, price long not null, k long",
		"drop the column price":          "id long, cost long, k long",
	} {
		t.Run(deed, func(t *testing.T) {
			w := newWorld(t)
			w.Create("sales.stock", "id long, price long").Main().Append([]any{1, 5}, []any{2, 5})
			w.view("late").Table("sales.stock").Main().Append([]any{3, nil})
			w.view("rebuild").Table("sales.stock").Replace(columns, []any{1, 5, 1})
			w.publish("rebuild")
			w.cannotPublish("late", deed)
		})
	}
}

func TestARollbackRestoresNoRowsThatTheTableCouldNotBeReadWith(t *testing.T) {
	testenv.Sweep(t)
	w := newWorld(t)
	stock := w.Create("sales.stock", "id long")
	stock.Main().Append([]any{1})
	stock.Branch("empties").Delete(laketest.All)
	emptied := w.publish("empties")
	w.view("rebuild").Table("sales.stock").Replace("id long, k long not null", []any{2, 1})
	w.publish("rebuild")
	w.wantError(w.rollBack(emptied), "add the required column k")
}

func TestAChangeThatTheBranchsOwnFilesWouldNotSurviveIsRefused(t *testing.T) {
	w := newWorld(t)
	created := w.view("b").Create("sales.new", "id long, day date", laketest.PartitionBy("day"))
	created.Main().Append([]any{1, "2026-01-02"})
	fields := created.Load().Schema().Fields()
	required := iceberg.NestedField{ID: 3, Name: "k", Type: iceberg.PrimitiveTypes.Int64, Required: true}
	w.commitOn("b", changeSchema("sales.new", fields[0], fields[1], required)).is(403, "add the required column k")

	fields[1].Type = iceberg.PrimitiveTypes.Timestamp
	replace := changeSchema("sales.new", fields...)
	replace.Updates = append(replace.Updates, table.NewRemoveSnapshotRefUpdate("main"))
	w.commitOn("b", replace).is(403, "partitioned by day")
}

func TestMainsFilesAreNotAddedAgainUnderAnotherType(t *testing.T) {
	w := newWorld(t)
	units, err := w.Resolve(w.cut("reader"), "sales.orders").Tables[0].Base.Units(t.Context())
	w.ok(err)
	seen := w.view("b").Table("sales.orders")
	seen.Replace("id long, amount long, note long")
	seen.Main().CommitFiles([]iceberg.DataFile{units[0].Data}, nil)
	w.cannotPublish("b", "main's rows can't be read that way")
}

func (w *world) cut(branch string) string {
	w.orders.Branch(branch).Cut()
	return branch
}

func TestABranchWhoseStagingHasExpiredIsNotPublishedWithoutIt(t *testing.T) {
	w := newWorld(t)
	created, empty := w.view("new").Create("sales.new", "id long"), w.view("empty").Table("sales.clicks")
	empty.AddColumns("extra string")
	for branch, seen := range map[string]*laketest.Table{"new": created, "empty": empty} {
		staging := seen.Main().Head()
		seen.Main().Append([]any{1})
		w.Table(seen.Name).Expire(staging)
		w.cannotPublish(branch, "snapshots have expired")
	}
}

func TestGivingAKPIsColumnNameToAnotherColumnNeedsTheOwner(t *testing.T) {
	w := newWorld(t)
	fields := w.orders.Load().Schema().Fields()
	fields[0].Name, fields[1].Name = "amount", "id"
	w.commitOn("b", changeSchema("sales.orders", fields...)).is(200)
	r, err := w.engine.Audit(t.Context(), "b", engine.AuditOptions{})
	w.ok(err)
	if r.Verdict != engine.NeedsApproval || !strings.Contains(fmt.Sprint(r.Gates), "can't show their move: revenue") {
		t.Errorf("the verdict is %s: %v", r.Verdict, r.Gates)
	}
}

func TestDroppingARestrictedColumnHidesNoPlainCells(t *testing.T) {
	w := newWorld(t)
	created := w.view("b").Create("sales.people", "id long, email string '[PII]'")
	created.Main().Append([]any{1, "someone@example.com"})
	created.DropColumn("email")
	w.cannotPublish("b", "wrote the restricted column email")
}

func TestBothSidesChangingTheNameMappingIsAConflict(t *testing.T) {
	w := newWorld(t)
	mapping := func(name string) table.Update {
		return table.NewSetPropertiesUpdate(iceberg.Properties{table.DefaultNameMappingKey: `[{"field-id": 1, "names": ["` + name + `"]}]`})
	}
	w.updateOn("b", mapping("id")).is(200)
	w.orders.Apply(mapping("key"))
	w.cannotPublish("b", "conflict", "name mapping")
	w.updateOn("c", mapping("id")).is(403, "may only gain names")
}

func TestOnlyWhatABranchCreatesIsAPlaceholder(t *testing.T) {
	w := newWorld(t)
	w.send("etl", "POST", "/namespaces/sales/tables", map[string]any{"name": "bare", "schema": iceberg.NewSchema(0)}).is(200)
	w.commit("etl", changeSchema("sales.bare", iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64})).is(200)

	created := w.view("b").Create("sales.new", "id long, at timestamp_ns", laketest.Version(3))
	if got := created.Load().Properties()["gc.enabled"]; got != "false" {
		t.Errorf("Spark may purge a placeholder: gc.enabled is %q", got)
	}
	_, err := w.engine.CreateBranch(t.Context(), "b", engine.BranchOptions{Reset: true, From: "typo"})
	w.wantError(err, "typo")
	w.publish("b")
	if properties := w.Table("sales.new").Load().Properties(); properties["gc.enabled"]+properties[lake.KeyPlaceholder] != "" {
		t.Errorf("the published table has the properties %v", properties)
	}
}

func TestABranchWithOnlyScratchCanBeDeleted(t *testing.T) {
	w := emptyWorld(t)
	w.fill()
	w.url = w.serve(w.Config("tables: {sales.orders: {}}"), func(h http.Handler) http.Handler { return h })
	w.view("b").Create("sales.tmp", "id long")
	_, err := w.engine.DeleteBranch(t.Context(), "b")
	w.ok(err)
	w.wantInCatalog("sales.tmp", false)
}

func TestTextThatBecomesANumberKeepsWhatToldItApart(t *testing.T) {
	w := emptyWorld(t)
	w.fill()
	w.url = w.serve(w.Config(strings.Replace(rules, "kpis:\n", "  sales.codes: {watch: true}\nkpis:\n  codes: {table: sales.codes, sql: count(DISTINCT code)}\n", 1)),
		func(h http.Handler) http.Handler { return h })
	codes := w.Create("sales.codes", "id long, code string")
	for id, code := range []string{"007", "07", "7", "n/a"} {
		codes.Main().Append([]any{id, code})
	}
	w.view("b").Table("sales.codes").Replace("id long, code long", []any{0, 7}, []any{1, 7}, []any{2, 7}, []any{3, 8})
	if k := w.publish("b").KPIs[0]; *k.Baseline != "4" || *k.Branch != "2" {
		t.Errorf("%s goes from %s to %s, want from 4 to 2", k.Name, *k.Baseline, *k.Branch)
	}
	w.view("next").Table("sales.codes").Main().Append([]any{4, 8})
	w.publish("next")
	w.view("comment").Table("sales.codes").Apply(table.NewSetPropertiesUpdate(iceberg.Properties{"comment": "codes"}))
	r, err := w.engine.Audit(t.Context(), "comment", engine.AuditOptions{})
	w.ok(err)
	if findings := fmt.Sprint(r.Gates); r.Verdict != engine.Pass || strings.Contains(findings, "empty") {
		t.Errorf("a change of a property is taken for a load: %s", findings)
	}
	_, err = w.engine.Backtest(t.Context(), engine.BacktestOptions{})
	w.ok(err)
}

func TestABranchInConflictIsShownWithItsOwnColumns(t *testing.T) {
	w := newWorld(t)
	stock := w.Create("sales.stock", "id long, price long")
	stock.Main().Append([]any{1, 9})
	w.view("b").Table("sales.stock").Replace("id long, price double, shelf string", []any{1, 9.49, "a"})
	stock.Main().Append([]any{2, 5})
	got, err := w.engine.Query(t.Context(), "SELECT price, shelf FROM sales.stock", "b")
	w.ok(err)
	if row := got.Rows.Rows[0]; *row[0] != "9.49" || *row[1] != "a" {
		t.Errorf("got %s and %s", *row[0], *row[1])
	}
}

func TestAResumedJobIsComparedInTheColumnsThatItStaged(t *testing.T) {
	w := newWorld(t)
	_, err := w.engine.Run(t.Context(), "b", engine.RunOptions{}, func(context.Context) error {
		w.view("b").Create("sales.new", "id long").Main().Append([]any{1})
		return errors.New("half done")
	})
	w.wantError(err, "half done")
	_, err = w.engine.Run(t.Context(), "b", engine.RunOptions{Resume: true}, func(context.Context) error {
		w.view("b").Table("sales.new").Main().Append([]any{2})
		return nil
	})
	w.ok(err)
	w.wantTable(w.Table("sales.new"), "id long", 1, 2)
}
