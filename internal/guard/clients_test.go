package guard_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/lake/tablemeta"
)

const idSchema = `{"type":"struct","schema-id":0,"fields":[{"id":1,"name":"id","required":false,"type":"long"}]}`

func (w *world) get(path, header, value string) answer {
	w.t.Helper()
	request, err := http.NewRequestWithContext(w.t.Context(), "GET", w.url+"/v1"+path, nil)
	w.ok(err)
	request.Header.Set("Authorization", "Bearer etl")
	request.Header.Set(header, value)
	return w.do(request)
}

func TestNamesAsEachClientSpellsThem(t *testing.T) {
	onBothCatalogs(t, func(w *world) {
		for _, name := range []string{"a b", "a+b", "a%2Bb", "50%", "Zürich 1"} {
			w.send("etl", "POST", "/namespaces", map[string]any{"namespace": []string{name}}).is(200)
			w.send("etl", "POST", "/namespaces", map[string]any{"namespace": []string{name, "below"}}).is(200)
			w.send("etl", "POST", "/namespaces/scratch/tables", []byte(`{"name":"`+name+`","properties":{"is":"`+name+`"},"schema":`+idSchema+`}`)).is(200)
		}
		const java, pyIceberg, icebergGo = "Apache-HttpClient/5.5", "PyIceberg/0.12.0", "GoIceberg/0.7.0"
		for _, c := range []struct{ client, sent, name string }{
			{java, "a+b", "a b"}, {java, "a%2Bb", "a+b"}, {java, "a%252Bb", "a%2Bb"}, {java, "50%25", "50%"}, {java, "Z%C3%BCrich+1", "Zürich 1"},
			{pyIceberg, "a%20b", "a b"}, {icebergGo, "a+b", "a+b"}, {icebergGo, "a%20b", "a b"},
		} {
			w.get("/namespaces/"+c.sent, "User-Agent", c.client).is(200, `["`+c.name+`"]`)
			for _, prefix := range []string{"", below("b")} {
				w.get(prefix+"/namespaces/scratch/tables/"+c.sent, "User-Agent", c.client).is(200, `"is":"`+c.name+`"`)
			}
		}
		for sent, name := range map[string]string{
			"a+b": "a b", "a%2Bb": "a+b", "a%252Bb": "a%2Bb", "50%25": "50%",
			// PyIceberg escapes a parent twice.
			"a%2520b": "a b", "50%2525": "50%", "Z%25C3%25BCrich%25201": "Zürich 1",
		} {
			w.send("etl", "GET", "/namespaces?parent="+sent, nil).is(200, `[["`+name+`","below"]]`)
		}
	})
}

func TestAGovernedTableIsGuardedUnderEachSpelling(t *testing.T) {
	onBothCatalogs(t, func(w *world) {
		for name, sent := range map[string]string{"sales.a b": "a+b", "sales.a+b": "a%2Bb"} {
			w.Create(name, columns)
			w.send("etl", "POST", "/namespaces/sales/tables/"+sent, w.wire(w.inserting(name, "main", []any{1, 1}))).is(200)
			w.mainHolds(name, 1)
			w.send("etl", "DELETE", "/namespaces/sales/tables/"+sent, nil).is(403, "only the owner of "+name)
		}
		w.wantBlocks(2)
	})
}

func TestCreateThatSetsTheCurrentSchemaLast(t *testing.T) {
	onBothCatalogs(t, func(w *world) {
		for _, namespace := range []string{"sales", "scratch"} {
			// This is the order of DuckDB's updates.
			commit := `{"requirements":[{"type":"assert-create"}],"updates":[
				{"action":"assign-uuid","uuid":"` + uuid.NewString() + `"}, {"action":"upgrade-format-version","format-version":2},
				{"action":"add-schema","schema":` + idSchema + `},
				{"action":"add-spec","spec":{"spec-id":0,"fields":[{"source-id":1,"field-id":1000,"name":"id","transform":"identity"}]}},
				{"action":"set-default-spec","spec-id":0},
				{"action":"add-sort-order","sort-order":{"order-id":0,"fields":[]}}, {"action":"set-default-sort-order","sort-order-id":0},
				{"action":"set-location","location":"` + w.Props["warehouse"] + `/` + namespace + `-made"},
				{"action":"set-current-schema","schema-id":0}]}`
			w.send("etl", "POST", "/namespaces/"+namespace+"/tables/made", []byte(commit)).is(200, `"transform":"identity"`)
		}
	})
}

func TestAStagedCreateHasAFolderForItsManifests(t *testing.T) {
	onBothCatalogs(t, func(w *world) {
		for name, prefix := range map[string]string{"direct": "", "viewed": below("b")} {
			w.send("etl", "POST", prefix+"/namespaces/sales/tables", []byte(`{"name":"`+name+`","stage-create":true,"schema":`+idSchema+`}`)).is(200)
			_, err := os.Stat(filepath.Join(strings.TrimPrefix(w.Props["warehouse"], "file://"), "sales.db", name, "metadata"))
			w.ok(err)
		}
	})
}

func TestRemovingAnAbsentRefDoesNothing(t *testing.T) {
	onBothCatalogs(t, func(w *world) {
		w.update("etl", table.NewRemoveSnapshotRefUpdate("absent"), table.NewRemoveSnapshotRefUpdate("wapgate/absent")).is(200)
		// Java's CREATE OR REPLACE removes main, which an empty table does not have.
		w.Create("sales.refunds", columns)
		for _, name := range []string{"sales.refunds", "scratch.tmp"} {
			commit := w.inserting(name, "main", []any{7, 1})
			commit.Updates = append([]table.Update{table.NewRemoveSnapshotRefUpdate("main")}, commit.Updates...)
			w.commit("etl", commit).is(200)
			w.mainHolds(name, 7)
		}
		w.wantBlocks(1)
	})
}

// anHourOld backdates a commit's snapshots.
func (w *world) anHourOld(commit table.TableCommit) table.TableCommit {
	w.t.Helper()
	for i, update := range commit.Updates {
		u, err := tablemeta.Inspect(update)
		w.ok(err)
		if u.Snapshot != nil {
			u.Snapshot.TimestampMs -= time.Hour.Milliseconds()
			commit.Updates[i] = table.NewAddSnapshotUpdate(u.Snapshot)
		}
	}
	return commit
}

func TestALongTransactionLandsAfterSomebodyMadeABranch(t *testing.T) {
	onBothCatalogs(t, func(w *world) {
		for id, branch := range []string{"main", "slow"} {
			commit := w.anHourOld(w.inserting(orders, branch, []any{3 + id, 1}))
			w.orders.Branch("beside-" + branch).Cut()
			w.commit("etl", commit).is(200)
		}
		w.mainHolds(orders, 1, 2, 3)
		w.wantBlocks(1)

		viewed := w.view("viewed").Table(orders)
		commit := w.anHourOld(w.appending(viewed, []any{5, 1}))
		w.orders.Branch("beside-viewed").Cut()
		w.commitOn("viewed", commit).is(200)
		w.publish("viewed")
		w.mainHolds(orders, 1, 2, 3, 5)
	})
}

func TestExpiryUnderTheTablesOwnAgeForRefs(t *testing.T) {
	const last = "wapgate/last"
	onBothCatalogs(t, func(w *world) {
		lastTag := func() table.SnapshotRef {
			ref, _ := lake.Ref(w.orders.Load().Metadata(), last)
			return ref
		}
		lastsOn := func(snapshot int64) {
			w.t.Helper()
			const century = 100 * 365 * 24 * time.Hour
			if ref := lastTag(); ref.SnapshotID != snapshot || ref.MaxRefAgeMs == nil || *ref.MaxRefAgeMs < century.Milliseconds() {
				w.t.Errorf("%s is %+v, want it to last on %d", last, ref, snapshot)
			}
		}
		setAge := func(age string) {
			w.update("etl", table.NewSetPropertiesUpdate(iceberg.Properties{"history.expire.max-ref-age-ms": age})).is(200)
		}
		// The first release gave the tag no age, so Java's expiry goes by the table's.
		old := *w.orders.Load().CurrentSnapshot().ParentSnapshotID
		w.orders.Apply(table.NewSetSnapshotRefUpdate(last, old, table.TagRef, 0, 0, 0))
		expiry := table.TableCommit{
			Identifier: lake.Ident(orders),
			Updates:    []table.Update{table.NewRemoveSnapshotRefUpdate(last), table.NewRemoveSnapshotsUpdate([]int64{old}, false)},
		}
		w.commit("etl", expiry).is(403, last)
		setAge("3600000")
		w.commit("etl", expiry).is(403, last)
		setAge("1")
		w.commit("etl", expiry).is(200)
		if w.orders.Load().SnapshotByID(old) != nil {
			w.t.Error("the snapshot did not expire")
		}
		lastsOn(w.orders.Main().Head())
		w.update("etl", table.NewRemoveSnapshotRefUpdate(last)).is(403, last)

		w.commit("etl", w.inserting(orders, "main", []any{3, 1})).is(200)
		lastsOn(w.orders.Main().Head())
	})
}
