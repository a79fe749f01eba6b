package tablemeta_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/tablemeta"
	"github.com/wapgate/wapgate/internal/test/metatest"
)

// Each of these leaves a table as it is in Java's TableMetadata.Builder.
func TestWhatDoesNothingInJavaDoesNothing(t *testing.T) {
	for _, updates := range []string{
		`{"action": "remove-snapshot-ref", "ref-name": "absent"}`,
		`{"action": "set-snapshot-ref", "ref-name": "b", "type": "branch", "snapshot-id": 10},
			{"action": "remove-snapshot-ref", "ref-name": "b"}, {"action": "remove-snapshot-ref", "ref-name": "b"}`,
		`{"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": 10}`,
		`{"action": "remove-snapshots", "snapshot-ids": [99]}`,
		`{"action": "remove-snapshots", "snapshot-ids": []}`,
		`{"action": "remove-properties", "removals": ["absent", "format-version"]}`,
		`{"action": "set-properties", "updates": {}}`,
		`{"action": "remove-statistics", "snapshot-id": 99}`,
		`{"action": "remove-partition-statistics", "snapshot-id": 99}`,
		`{"action": "remove-schemas", "schema-ids": [99]}`,
		`{"action": "remove-partition-specs", "spec-ids": [99]}`,
		`{"action": "remove-encryption-key", "key-id": "absent"}`,
		`{"action": "upgrade-format-version", "format-version": 2}`,
		`{"action": "assign-uuid", "uuid": "9c12d441-03fe-4693-9a96-a0705ddf69c1"}`,
		`{"action": "set-location", "location": "/lake/t"}`,
		`{"action": "add-schema", "schema": {"type": "struct", "schema-id": 7, "fields": [` + fields + `]}}, {"action": "set-current-schema", "schema-id": 0}`,
		`{"action": "add-spec", "spec": {"spec-id": 0, "fields": []}}, {"action": "set-default-spec", "spec-id": 0}`,
		`{"action": "add-sort-order", "sort-order": {"order-id": 0, "fields": []}}, {"action": "set-default-sort-order", "sort-order-id": 0}`,
	} {
		after, err := tablemeta.Apply(must(tablemeta.Parse(plain(2))), must(parseUpdates(updates)), "/lake/t/last.metadata.json")
		if err != nil {
			t.Errorf("%s: %v", updates, err)
			continue
		}
		metatest.Kept(t, plain(2), must(after.MarshalJSON()))
	}
}

// DuckDB sends this for a column that one transaction adds and partitions by.
func TestASpecMayNameAColumnOfASchemaThatBecomesCurrentLater(t *testing.T) {
	const unset = `{"action": "add-schema", "schema": {"type": "struct", "schema-id": 1, "fields": [` + fields + `, {"id": 10, "name": "d", "type": "int", "required": false}]}},
		{"action": "add-spec", "spec": {"spec-id": 1, "fields": [{"source-id": 10, "field-id": 1000, "name": "d", "transform": "identity"}]}},
		{"action": "set-default-spec", "spec-id": 1}`
	d := must(tablemeta.Parse(applyJSON(plain(2), unset+`, {"action": "set-current-schema", "schema-id": 1}`)))
	if spec := d.PartitionSpec(); d.CurrentSchema().ID != 1 || spec.NumFields() != 1 {
		t.Errorf("the table has the schema %d and the spec %v", d.CurrentSchema().ID, spec)
	}
	if _, err := tablemeta.Try(must(tablemeta.Parse(plain(2))), must(parseUpdates(unset)), ""); err == nil {
		t.Error("the table is partitioned by a column that it does not have")
	}
}

func addSnapshotAt(id int64, at time.Time) table.Update {
	return table.NewAddSnapshotUpdate(&table.Snapshot{SnapshotID: id, SequenceNumber: id, TimestampMs: at.UnixMilli(), ManifestList: "/lake/t/n.avro"})
}

func TestALongTransactionLandsWithItsLogsInOrder(t *testing.T) {
	begun := time.Now().Add(-time.Hour)
	// Since the transaction began, somebody has made a branch.
	text := apply(apply(plain(2), addSnapshotAt(11, begun), setRef("main", 11)), setRef("b", 11))
	for name, updates := range map[string][]table.Update{
		"an append":              {addSnapshotAt(13, begun), setRef("main", 13)},
		"after a rollback":       {setRef("main", 10), addSnapshotAt(13, begun), setRef("main", 13)},
		"after a newer snapshot": {addSnapshot(12), setRef("main", 12), addSnapshotAt(13, begun), setRef("main", 13)},
		"with a tag":             {addSnapshotAt(13, begun), setRef("main", 10), setRef("c", 13), setRef("main", 13)},
	} {
		base := must(tablemeta.Parse(text))
		after, err := tablemeta.Apply(base, updates, "/lake/t/last.metadata.json")
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		if s := after.CurrentSnapshot(); s.SnapshotID != 13 || s.TimestampMs != begun.UnixMilli() {
			t.Errorf("%s: main is at %v", name, s)
		}
		log := slices.Collect(after.SnapshotLogs())
		if len(log) != 3 || log[2].SnapshotID != 13 || log[2].TimestampMs < base.LastUpdatedMillis() || log[2].TimestampMs > after.LastUpdatedMillis() {
			t.Errorf("%s: the log is %v, between updates at %d and %d", name, log, base.LastUpdatedMillis(), after.LastUpdatedMillis())
		}
	}
	faulty := []table.Update{addSnapshot(12), addSnapshotAt(13, begun), setRef("main", 14)}
	if _, err := tablemeta.Try(must(tablemeta.Parse(text)), faulty, ""); err == nil || !strings.Contains(err.Error(), "unknown snapshot 14") {
		t.Errorf("a ref to no snapshot gave %v", err)
	}
}
