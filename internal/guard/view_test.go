package guard_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/guard/rest"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// view is the lake as an engine sees it that asks for a branch.
func (w *world) view(branch string) *laketest.Lake {
	w.t.Helper()
	return w.Through(map[string]string{"type": "rest", "uri": w.url, "token": "etl", "warehouse": "branch:" + branch})
}

func below(branch string) string { return "/branch-" + hex.EncodeToString([]byte(branch)) }

// updateOn commits bare updates to the orders, through a branch's view.
func (w *world) updateOn(branch string, updates ...table.Update) answer {
	w.t.Helper()
	return w.commitOn(branch, table.TableCommit{Identifier: lake.Ident("sales.orders"), Updates: updates})
}

func (w *world) commitOn(branch string, commit table.TableCommit) answer {
	w.t.Helper()
	return w.send("etl", "POST", below(branch)+"/namespaces/"+commit.Identifier[0]+"/tables/"+commit.Identifier[1], w.wire(commit))
}

// appending is the commit of an engine that has loaded a table and written rows.
func (w *world) appending(tbl *laketest.Table, rows ...any) table.TableCommit {
	w.t.Helper()
	workspace, err := lake.Open(w.t.Context(), tbl.Name, tbl.Load(), "main")
	w.ok(err)
	commit, err := workspace.Commit(w.t.Context(), lake.Write{Add: tbl.Main().WriteFiles(rows...)})
	w.ok(err)
	return commit
}

func (w *world) sign(branch string) {
	w.t.Helper()
	for _, key := range w.keys {
		_, err := w.engine.Approve(w.t.Context(), branch, key, engine.ApproveOptions{})
		w.ok(err)
	}
}

// publish publishes a branch, with signatures if it needs them.
func (w *world) publish(branch string) *engine.Report {
	w.t.Helper()
	r, err := w.engine.Publish(w.t.Context(), branch, engine.PublishOptions{Rebase: true})
	w.ok(err)
	if r.Verdict == engine.NeedsApproval {
		w.sign(branch)
		r, err = w.engine.Publish(w.t.Context(), branch, engine.PublishOptions{Rebase: true})
		w.ok(err)
	}
	if r.Verdict != engine.Pass {
		w.t.Fatalf("%s was not published: %+v", branch, r.Gates)
	}
	return r
}

func (w *world) rollBack(published *engine.Report) error {
	w.t.Helper()
	r, err := w.engine.Rollback(w.t.Context(), *published.Block, engine.PublishOptions{})
	if err == nil {
		w.publish(r.Branch)
	}
	return err
}

func (w *world) wantTable(tbl *laketest.Table, columns string, ids ...int) {
	w.t.Helper()
	var got []string
	for _, f := range tbl.Load().Schema().Fields() {
		got = append(got, f.Name+" "+f.Type.String())
	}
	if got := strings.Join(got, ", "); got != columns {
		w.t.Fatalf("%s has the columns %q, want %q", tbl.Name, got, columns)
	}
	if tbl.Load().CurrentSnapshot() == nil && len(ids) == 0 {
		return
	}
	if got := tbl.Main().Ints("id"); !slices.Equal(got, ids) {
		w.t.Fatalf("%s holds %v, want %v", tbl.Name, got, ids)
	}
}

func (w *world) wantError(err error, words ...string) {
	w.t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			w.t.Fatalf("got the error %v, want one with %q", err, word)
		}
	}
}

func overBothKinds(t *testing.T, test func(*world)) {
	t.Parallel()
	t.Run("SQL", func(t *testing.T) { test(newWorld(t)) })
	t.Run("REST", func(t *testing.T) {
		t.Parallel()
		w := emptyWorld(t)
		w.fill()
		w.behindREST(func(h http.Handler) http.Handler { return h })
		test(w)
	})
}

func TestAnEngineStatesItsMaskKeyThroughTheGuard(t *testing.T) {
	w, id := newWorld(t), "wgk1_0123456789abcdef"
	w.view("b").Table("sales.orders").Main().With(lake.KeyMaskKey, id).With(lake.KeyReloaded, "true").Append([]any{3, 5, "new"})
	if summary := w.orders.Load().SnapshotByName("b").Summary.Properties; summary[lake.KeyMaskKey] != id || summary[lake.KeyReloaded] != "" {
		t.Errorf("the commit's summary is %v", summary)
	}
}

func TestEveryKindOfChangeWaitsOnTheBranchAndLandsInOneBlock(t *testing.T) {
	overBothKinds(t, func(w *world) {
		view := w.view("etl/2026")
		orders := view.Table("sales.orders")
		orders.AddColumns("channel string")
		orders.RenameColumn("note", "remark")
		orders.Repartition("bucket[4](id)")
		orders.Apply(table.NewSetPropertiesUpdate(iceberg.Properties{"comment": "all orders"}))
		orders.Main().Append([]any{3, 5, "new", "web"})
		view.Create("sales.returns", "id long not null, day date", laketest.PartitionBy("day")).Main().Append([]any{7, "2026-01-02"})

		const staged = "id long, amount long, remark string, channel string"
		w.wantTable(orders, staged, 1, 2, 3)
		w.wantTable(view.Table("sales.returns"), "id long, day date", 7)
		w.wantTable(w.orders, columns, 1, 2)
		w.wantTable(w.Table("sales.returns"), "")
		w.wantTable(w.view("other").Table("sales.orders"), columns, 1, 2)
		if main := w.orders.Load(); !main.Spec().IsUnpartitioned() || main.Properties()["comment"] != "" {
			w.t.Fatalf("main has the spec %v and the properties %v", main.Spec(), main.Properties())
		}
		w.send("etl", "GET", below("other")+"/namespaces/sales/tables/returns", nil).is(404, "NoSuchTableException")
		if listed := w.send("etl", "GET", below("other")+"/namespaces/sales/tables", nil).is(200, "orders"); strings.Contains(listed.body, "returns") {
			w.t.Errorf("another branch lists the new table: %s", listed.body)
		}

		r := w.publish("etl/2026")
		w.wantTable(w.orders, staged, 1, 2, 3)
		w.wantTable(w.Table("sales.returns"), "id long, day date", 7)
		for _, name := range []string{"sales.orders", "sales.returns"} {
			if w.Table(name).Load().Spec().IsUnpartitioned() {
				w.t.Errorf("%s is not partitioned", name)
			}
		}
		if notes := strings.Join(r.Notes, "\n"); !strings.Contains(notes, "the partitioning; the properties comment") || !strings.Contains(notes, "creates sales.returns") {
			w.t.Errorf("the report's notes are %q", notes)
		}
		if findings := fmt.Sprint(r.Gates); !strings.Contains(findings, "The partitioning of") || strings.Contains(findings, "see this already") {
			w.t.Errorf("the findings are %s", findings)
		}
		if w.orders.Load().Properties()["comment"] != "all orders" || !slices.Equal(r.Authors, []string{"etl"}) || len(w.wantBlocks(1)[0].Tables) != 2 {
			w.t.Errorf("main has the properties %v, by %v", w.orders.Load().Properties(), r.Authors)
		}

		w.ok(w.rollBack(r))
		w.wantTable(w.orders, columns, 1, 2)
		w.wantTable(w.Table("sales.returns"), "id long, day date")
		if main := w.orders.Load(); !main.Spec().IsUnpartitioned() || main.Properties()["comment"] != "" {
			w.t.Errorf("after the rollback main has the spec %v and the properties %v", main.Spec(), main.Properties())
		}
		w.wantBlocks(2)
	})
}

func TestAReplacedTableIsPublishedAndRolledBackInEveryFormat(t *testing.T) {
	for version := 1; version <= 3; version++ {
		t.Run("", func(t *testing.T) {
			w := newWorld(t)
			stock := w.Create("sales.stock", "id long, price double, shelf string", laketest.Version(version))
			stock.Main().Append([]any{1, 9.99, "a"})
			before := stock.Main().Append([]any{2, 5.0, "b"})
			seen := w.view("rebuild").Table("sales.stock")
			seen.Replace("aisle int, price long, id long", []any{4, 10, 1}, []any{4, 5, 3})
			w.wantTable(seen, "aisle int, price long, id long", 1, 3)
			w.wantTable(stock, "id long, price double, shelf string", 1, 2)

			r := w.publish("rebuild")
			w.wantTable(stock, "aisle int, price long, id long", 1, 3)
			history, complete := lake.History(stock.Load(), &before, stock.Main().Head())
			if !complete || history[0].Summary.Operation != table.OpDelete || history[0].Summary.Properties["deleted-records"] != "2" {
				t.Errorf("a reader of main's changes is not told of the rows that went: %v", history)
			}
			w.ok(w.rollBack(r))
			w.wantTable(stock, "id long, price double, shelf string", 1, 2)
			if got := stock.Main().Column("price"); !slices.Contains(got, "9.99") {
				t.Errorf("the prices are %v", got)
			}
		})
	}
}

func TestRoundingAColumnByReplacingItsTypeIsAChange(t *testing.T) {
	w := emptyWorld(t)
	w.fill()
	w.url = w.serve(w.Config("tables: {sales.*: {owner: finance}}\nkpis: {rate: {table: sales.rates, sql: sum(rate)}}\npeople: {cfo: {key: cfo.pub, roles: [executive, finance]}, coo: {key: coo.pub, roles: [executive]}}"),
		func(h http.Handler) http.Handler { return h })
	w.Create("sales.rates", "id long, rate double").Main().Append([]any{1, 0.625}, []any{2, 0.625})
	w.view("b").Table("sales.rates").Replace("id long, rate long", []any{1, 1}, []any{2, 1})
	r, err := w.engine.Audit(t.Context(), "b", engine.AuditOptions{})
	w.ok(err)
	if k := r.KPIs[0]; r.Verdict != engine.NeedsApproval || *k.Baseline != "1.25" || *k.Branch != "2" {
		t.Errorf("the verdict is %s, and the KPI goes from %s to %s", r.Verdict, *k.Baseline, *k.Branch)
	}
}

func TestAColumnMayBecomeAnyTypeIfItsOwnerSigns(t *testing.T) {
	for _, c := range []struct {
		from, to string
		old, now any
	}{
		{"string", "long", "n/a", 7},
		{"long", "string", 7, "7 EUR"},
		{"string", "date", "soon", "2026-01-02"},
		{"string", "list<string>", "a", []string{"a"}},
		{"struct<a int>", "int", map[string]any{"a": 1}, 1},
		{"long", "int", 7, 7},
	} {
		t.Run(c.from+" to "+c.to, func(t *testing.T) {
			w := newWorld(t)
			stock := w.Create("sales.stock", "id long, v "+c.from)
			stock.Main().Append([]any{1, c.old})
			before := stock.Main().Column("v")
			w.view("b").Table("sales.stock").Replace("id long, v "+c.to, []any{1, c.now})
			r, err := w.engine.Audit(t.Context(), "b", engine.AuditOptions{})
			w.ok(err)
			if r.Verdict != engine.NeedsApproval || !strings.Contains(fmt.Sprint(r.Gates), "column_replaced") {
				t.Fatalf("the verdict is %s: %v", r.Verdict, r.Gates)
			}
			w.ok(w.rollBack(w.publish("b")))
			if got := stock.Main().Column("v"); !slices.Equal(got, before) {
				t.Errorf("after the rollback the column holds %v, want %v", got, before)
			}
		})
	}
}

func TestAColumnIsNotDroppedFromUnderAnotherBranchsSpec(t *testing.T) {
	w := newWorld(t)
	w.view("drops").Table("sales.orders").DropColumn("note")
	w.view("partitions").Table("sales.orders").Repartition("note")
	_, err := w.engine.Audit(t.Context(), "drops", engine.AuditOptions{})
	w.wantError(err, "drops the column of note, by which another has since partitioned")
}

func TestWhatWasWrittenForAnotherSchemaNeverLandsOnAReplacedTable(t *testing.T) {
	testenv.Sweep(t)
	w := newWorld(t)
	stock := w.Create("sales.stock", "id long, price double", laketest.PartitionBy("id"))
	stock.Main().Append([]any{1, 9.5})
	w.view("late").Table("sales.stock").Main().Append([]any{2, 1.5})
	w.view("outrun").Table("sales.stock").Replace("id long, price boolean", []any{1, true})
	stock.Main().Append([]any{3, 2.5})
	_, err := w.engine.Publish(t.Context(), "outrun", engine.PublishOptions{Rebase: true})
	w.wantError(err, "replaces the table, and main has since gained rows")

	w.view("rebuild").Table("sales.stock").Replace("id long, price string", []any{1, "9.5"})
	rebuilt := w.publish("rebuild")
	_, err = w.engine.Publish(t.Context(), "late", engine.PublishOptions{Rebase: true})
	w.wantError(err, "change the column price from double to string")
	w.send("etl", "GET", below("late")+"/namespaces/sales/tables/stock", nil).is(400, "from double to string")

	w.view("next").Table("sales.stock").Main().Append([]any{4, "free"})
	next := w.publish("next")
	w.wantError(w.rollBack(rebuilt), "later commits wrote rows", "roll back the later publish first")
	w.ok(w.rollBack(next))
	w.ok(w.rollBack(rebuilt))
	w.wantTable(stock, "id long, price double", 1, 3)
}

func TestARollbackKeepsAColumnThatWasOnlyAdded(t *testing.T) {
	w := newWorld(t)
	orders := w.view("b").Table("sales.orders")
	orders.AddColumns("channel string")
	orders.Main().Append([]any{3, 1, "", "web"})
	r := w.publish("b")
	w.orders.Main().Append([]any{4, 1, "", "shop"})
	w.ok(w.rollBack(r))
	w.wantTable(w.orders, columns+", channel string", 1, 2, 4)
}

func TestATableThatTheBranchHasNotWrittenFollowsMain(t *testing.T) {
	w := newWorld(t)
	first := w.orders.Main().Head()
	_, err := w.engine.CreateBranch(t.Context(), "b", engine.BranchOptions{})
	w.ok(err)
	w.orders.Tag("before", first)
	_, err = w.engine.CreateBranch(t.Context(), "pinned", engine.BranchOptions{From: "before"})
	w.ok(err)
	w.orders.Main().Append([]any{3, 1})
	seen := w.view("b").Table("sales.orders")
	w.wantTable(seen, columns, 1, 2, 3)
	w.wantTable(w.view("pinned").Table("sales.orders"), columns, 1, 2)

	seen.Main().Append([]any{4, 1})
	w.orders.Main().Append([]any{5, 1})
	w.orders.AddColumns("late string")
	w.wantTable(seen, columns+", late string", 1, 2, 3, 4)
	log := slices.Collect(seen.Load().Metadata().SnapshotLogs())
	if len(log) != 4 || log[3].SnapshotID != w.orders.Branch("b").Head() {
		t.Errorf("the view's history is %v", log)
	}
	w.publish("b")
	w.orders.Main().Append([]any{6, 1})
	w.wantTable(seen, columns+", late string", 1, 2, 3, 4, 5, 6)
}

func TestBothSidesAddAColumn(t *testing.T) {
	w := newWorld(t)
	seen := w.view("b").Table("sales.orders")
	seen.AddColumns("ours string")
	w.orders.AddColumns("theirs string")
	seen.Main().Append([]any{3, 1, "", "t", "o"})
	w.wantTable(seen, columns+", theirs string, ours string", 1, 2, 3)
	w.publish("b")
	w.wantTable(w.orders, columns+", theirs string, ours string", 1, 2, 3)

	w.view("c").Table("sales.orders").AddColumns("same string")
	w.orders.AddColumns("same long")
	w.send("etl", "GET", below("c")+"/namespaces/sales/tables/orders", nil).is(400, "the branch c is in conflict", "another column of that name")
	w.updateOn("c", table.NewSetPropertiesUpdate(iceberg.Properties{"a": "b"})).is(400, "write the branch again")
}

func TestOnlyACommitToTheSameBranchMakesAnEngineTryAgain(t *testing.T) {
	overBothKinds(t, func(w *world) {
		ours, theirs := w.view("ours").Table("sales.orders"), w.view("theirs").Table("sales.orders")
		stale := w.appending(ours, []any{99, 1})
		ours.Main().Append([]any{3, 1})
		w.commitOn("ours", stale).is(409, "CommitFailedException")

		slow := w.appending(ours, []any{4, 1})
		theirs.Main().Append([]any{5, 1})
		// The replayed row must come after this delete, which main made later than its file was written.
		w.orders.Main().DeleteEqual([]laketest.Row{{"id": 4}})
		w.commitOn("ours", slow).is(200)
		w.wantTable(ours, columns, 1, 2, 3, 4)
		w.wantTable(theirs, columns, 1, 2, 5)
		w.publish("ours")
		w.wantTable(w.orders, columns, 1, 2, 3, 4)
	})
}

func TestACommitWhoseIDsAnotherBranchTookIsToldToTryAgain(t *testing.T) {
	w := newWorld(t)
	lineage := w.Create("sales.lineage", columns, laketest.Version(3))
	rowIDs := w.appending(w.view("ours").Table(lineage.Name), []any{1, 1})
	w.view("theirs").Table(lineage.Name).Main().Append([]any{2, 1})
	w.commitOn("ours", rowIDs).is(409, "row id")

	fields := w.orders.Load().Schema().Fields()
	w.view("theirs").Table("sales.orders").AddColumns("theirs string")
	added := append(slices.Clone(fields), iceberg.NestedField{ID: 4, Name: "ours", Type: iceberg.PrimitiveTypes.String})
	w.updateOn("ours", table.NewAddSchemaUpdate(iceberg.NewSchema(1, added...)), table.NewSetCurrentSchemaUpdate(-1)).is(409, "field id 4")
}

// DuckDB numbers a new schema after the current one, refuses if it sees that id, and makes it current by number.
func TestAnEngineNumbersItsSchemaAsIfNoOtherBranchHadOne(t *testing.T) {
	overBothKinds(t, func(w *world) {
		w.view("theirs").Table("sales.orders").AddColumns("theirs string")
		ours := w.view("ours").Table("sales.orders")
		if seen := ours.Load().Metadata().Schemas(); len(seen) != 1 {
			w.t.Errorf("the view has the schemas %v", seen)
		}
		w.updateOn("ours", table.NewAddSchemaUpdate(iceberg.NewSchema(1, ours.Load().Schema().Fields()[:2]...)), table.NewSetCurrentSchemaUpdate(1)).is(200)
		w.wantTable(ours, "id long, amount long", 1, 2)
		w.wantTable(w.view("theirs").Table("sales.orders"), columns+", theirs string", 1, 2)
	})
}

func TestATransactionStaysOnTheBranchWholeOrNotAtAll(t *testing.T) {
	overBothKinds(t, func(w *world) {
		view := w.view("b")
		orders, clicks := view.Table("sales.orders"), view.Table("sales.clicks")
		transact := func(commits ...table.TableCommit) error {
			return view.Catalog.(catalog.TransactionalCatalog).CommitTransaction(w.t.Context(), commits)
		}
		stale := w.appending(orders, []any{99, 1})
		w.ok(transact(w.appending(clicks, []any{1, 1}), w.appending(orders, []any{3, 1})))
		if err := transact(w.appending(clicks, []any{99, 1}), stale); !errors.Is(err, table.ErrCommitFailed) {
			w.t.Fatalf("got %v", err)
		}
		w.wantTable(orders, columns, 1, 2, 3)
		w.wantTable(clicks, columns, 1)
		w.wantTable(w.Table("sales.clicks"), columns)
	})
}

// droppingParts is a catalog that answers success to a transaction, and commits only its first table.
func (w *world) droppingParts(next http.Handler) http.Handler {
	return http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/transactions/commit") {
			var body rest.Transaction
			w.ok(json.NewDecoder(r.Body).Decode(&body))
			for _, dropped := range body.Commits[1:] {
				w.Table(strings.Join(dropped.Identifier.Ident(), ".")).Apply(table.NewSetPropertiesUpdate(iceberg.Properties{"another": "commit"}))
			}
			text, err := json.Marshal(rest.Transaction{Commits: body.Commits[:1]})
			w.ok(err)
			r.Body = io.NopCloser(bytes.NewReader(text))
		}
		next.ServeHTTP(reply, r)
	})
}

func TestThePartOfATransactionThatACatalogDropsIsSentAgain(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t)
	w.fill()
	w.behindREST(w.droppingParts)
	view := w.view("b")
	orders, clicks := view.Table("sales.orders"), view.Table("sales.clicks")
	commits := []table.TableCommit{w.appending(clicks, []any{1, 1}), w.appending(orders, []any{3, 1})}
	w.ok(view.Catalog.(catalog.TransactionalCatalog).CommitTransaction(t.Context(), commits))
	w.wantTable(clicks, columns, 1)
	w.wantTable(orders, columns, 1, 2, 3)

	_, err := w.engine.CreateBranch(t.Context(), "b", engine.BranchOptions{Reset: true})
	w.ok(err)
	w.wantTable(clicks, columns)
	w.wantTable(orders, columns, 1, 2)
}

func TestAnEngineMaySetTheBranchBackButNotPastItsStart(t *testing.T) {
	w := newWorld(t)
	start, seen := w.orders.Main().Head(), w.view("b").Table("sales.orders")
	kept := seen.Main().Append([]any{3, 1})
	seen.AddColumns("channel string")
	seen.Main().Append([]any{4, 1})
	w.updateOn("b", setMain(kept)).is(200)
	w.wantTable(seen, columns+", channel string", 1, 2, 3)
	w.updateOn("b", setMain(*w.orders.Load().SnapshotByID(start).ParentSnapshotID)).is(403, "wapgate rollback")
	w.updateOn("b", setMain(w.view("c").Table("sales.orders").Main().Append([]any{9, 1}))).is(403, "not one of its commits")
}

func TestWhatWouldReachMainIsRefusedWithWhatToDo(t *testing.T) {
	w := newWorld(t)
	seen := w.view("b").Table("sales.orders")
	seen.AddColumns("channel string")
	head, before := seen.Main().Head(), w.orders.Load()
	byChannel, err := iceberg.NewPartitionSpecOpts(iceberg.AddPartitionFieldByName("channel", "channel", iceberg.IdentityTransform{}, seen.Load().Schema(), nil))
	w.ok(err)
	retyped := seen.Load().Schema().Fields()
	retyped[2].Type = iceberg.PrimitiveTypes.Int64
	for advice, updates := range map[string][]table.Update{
		"expire snapshots":          {table.NewRemoveSnapshotsUpdate([]int64{*before.CurrentSnapshot().ParentSnapshotID}, false)},
		"may use its statistics":    {table.NewRemoveStatisticsUpdate(before.CurrentSnapshot().SnapshotID)},
		"no branches or tags":       {table.NewSetSnapshotRefUpdate("other", head, table.BranchRef, 0, 0, 0)},
		"share the table's locat":   {table.NewSetLocationUpdate("file:///elsewhere")},
		"share the table's format":  {table.NewUpgradeFormatVersionUpdate(3)},
		"is wapgate's own":          {table.NewSetPropertiesUpdate(iceberg.Properties{"wapgate.intent": "x"})},
		"publish the column first":  {table.NewAddPartitionSpecUpdate(&byChannel, false), table.NewSetDefaultSpecUpdate(-1)},
		"rows must be written agai": {table.NewAddSchemaUpdate(iceberg.NewSchema(0, retyped...)), table.NewSetCurrentSchemaUpdate(-1)},
	} {
		w.updateOn("b", updates...).is(403, advice)
	}
	orders := map[string]any{"namespace": []string{"sales"}, "name": "orders"}
	w.send("cfo", "DELETE", below("b")+"/namespaces/sales/tables/orders?purgeRequested=true", nil).is(403, "CREATE OR REPLACE")
	w.send("etl", "DELETE", below("b")+"/namespaces/sales/tables/absent", nil).is(404)
	w.send("etl", "DELETE", below("b")+"/namespaces/scratch/tables/absent", nil).is(404)
	w.send("cfo", "POST", below("b")+"/tables/rename", map[string]any{"source": orders, "destination": orders}).is(403, "on_table_exists: replace")
	w.send("cfo", "POST", below("b")+"/namespaces/sales/register", map[string]any{"name": "copy", "metadata-location": before.MetadataLocation()}).is(403)
	w.send("cfo", "DELETE", below("b")+"/namespaces/scratch", nil).is(403)
	w.commitOn("b", w.appending(w.Table("scratch.tmp"), []any{1, 1})).is(403, "does not govern scratch.tmp")
	if now := w.orders.Load(); now.MetadataLocation() != before.MetadataLocation() || w.Table("scratch.tmp").Load().CurrentSnapshot() != nil {
		t.Error("a refused request changed a table")
	}
}

func TestAStagingThatAWriterMadeUpChangesNothingThatIsGuarded(t *testing.T) {
	w := newWorld(t)
	for fault, staging := range map[string]string{
		"is wapgate's own": `{"version": 2, "properties": {"wapgate.intent": {"after": "x"}}}`,
		"can't be read that way": `{"version": 2, "replaces": true, "fields": [{"before": {"id": 3, "name": "note", "type": "string", "required": false},
			"after": {"id": 3, "name": "note", "type": "long", "required": false}}]}`,
		"no longer has the partition spec": `{"version": 2, "spec": {"before": 0, "after": 7}}`,
	} {
		branch := strings.Fields(fault)[0]
		w.orders.Branch(branch).With("wapgate.staged-schema", staging).Append([]any{3, 1})
		_, err := w.engine.Publish(t.Context(), branch, engine.PublishOptions{})
		w.wantError(err, fault)
	}
}

func TestOnlyAWarehouseThatNamesABranchGetsAView(t *testing.T) {
	w := newWorld(t)
	config := func(warehouse string) answer {
		return w.send("etl", "GET", "/config?warehouse="+url.QueryEscape(warehouse), nil)
	}
	for _, name := range []string{"", "main", "a b", "wapgate/last", "-x", "wap.id=1", "\xff"} {
		config("branch:"+name).is(400, "names no branch")
		w.send("etl", "GET", below(name)+"/namespaces", nil).is(400, "names no branch")
	}
	w.send("etl", "GET", "/branch-etl/namespaces", nil).is(400, "not a prefix that this catalog gave")
	if plain := config("analytics").is(200); strings.Contains(plain.body, `"prefix"`) {
		t.Errorf("another warehouse got %s", plain.body)
	}
	const odd = "été/50%+a&b?#"
	w.view(odd).Table("sales.orders").Main().Append([]any{3, 1})
	if got := w.orders.Branch(odd).Ints("id"); !slices.Equal(got, []int{1, 2, 3}) {
		t.Errorf("the branch holds %v", got)
	}
	w.orders.Tag("v1", w.orders.Main().Head())
	w.send("etl", "GET", below("v1")+"/namespaces/sales/tables/orders", nil).is(400, "is a tag")
}
