package guard_test

import "testing"

// Trino chooses a new table's folder by it.
func TestANamespaceSaysWhereItsTablesGo(t *testing.T) {
	onBothCatalogs(t, func(w *world) {
		w.send("etl", "GET", "/namespaces/sales", nil).is(200, `"location":"`+w.Props["warehouse"]+`/sales.db"`)

		w.send("etl", "POST", "/namespaces", []byte(`{"namespace":["placed"],"properties":{"location":"s3://other/placed"}}`)).is(200)
		w.send("etl", "GET", "/namespaces/placed", nil).is(200, `"location":"s3://other/placed"`)
		w.send("etl", "GET", "/namespaces/absent", nil).is(404, "NoSuchNamespaceException")
	})
}
