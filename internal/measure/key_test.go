package measure

import (
	"context"
	"testing"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
)

// If this fails, caches and sealed baselines go cold. That is right for a new DuckDB: put in
// the new keys. For a change of wapgate's own, also raise cacheVersion if it has been released.
func TestCacheKeysArePinned(t *testing.T) {
	id := 1
	side := lake.Side{
		Schema: iceberg.NewSchema(0,
			iceberg.NestedField{ID: 1, Name: "amount", Type: iceberg.DecimalTypeOf(9, 2)},
			iceberg.NestedField{ID: 2, Name: "country", Type: iceberg.PrimitiveTypes.String}),
		Groups: []*lake.Group{{Key: "manifest"}},
	}
	orders := &Table{TableChange: &lake.TableChange{
		Name: "sales.orders", UUID: "uuid", Base: side, Head: side, Added: []lake.Unit{{Key: "file"}},
		NameMapping: iceberg.NameMapping{{FieldID: &id, Names: []string{"amount"}}},
	}}
	db := must(scan.Open(t.Context(), scan.Options{}))
	defer db.Close()
	s := NewSession(Options{DB: db, TimeZone: "UTC", Table: func(context.Context, string) (*Table, error) { return orders, nil }})
	var requests plan.Sheet
	requests.Measure(plan.Measure{Table: "sales.orders", Values: []string{"sum(amount) FILTER (WHERE amount > 0)"}, By: []string{"country"}})
	e := &execution{Session: s, queries: map[string]*sharedQuery{}}
	q := must(e.compile(t.Context(), requests.Measures))[0].merged

	// The trees are left out here, to keep the rest readable. The first key below covers them.
	bare := *q
	bare.from, bare.groupings, bare.aggregates = nil, []Grouping{{}}, q.aggregates[:1]
	const shape = `{"aggregates":[{"argument":null,"filter":null,"kind":"count","type":""}],"engine":"duckdb","from":null,"groupings":[{"keys":null}],"secret":false,` +
		`"tables":[{"columns":[],"drives":true,"name_mapping":[{"names":["amount"],"field-id":1}],"uuid":"uuid"}],"time_zone":"UTC"}`
	if got := string(encode(bare.shape("duckdb", "UTC"))); got != shape {
		t.Errorf("the shape is encoded as\n%s, want\n%s", got, shape)
	}
	if got, want := shapeKey(keyFields{}), checksum([]byte(`[{"duckdb":"`+shown(printed(t, s, "SELECT version()")[0][0])+`","shape":{},"version":2}]`)); got != want {
		t.Errorf("an empty shape's key is %s, want %s", got, want)
	}

	head := &target{view: headView}
	total := &pendingTotal{query: q, others: q.othersKey(head)}
	for name, key := range map[string][2]string{
		"shape":      {s.index(t.Context(), q, "duckdb").shape, "91daa7fdd1b93c7b757f5010b8383e91eea59d33797fdfe73d3370e4ff03a17f"},
		"bounds":     {s.groupBoundsOf(t.Context(), orders, side.Schema.Field(1)).ix.shape, "3ce7abb5347b744143fb5bbb56d7dbd3a3533b9963360097a82c3820ef687361"},
		"head":       {storedName(q.dataKey(head)), "26fd5f34f60698b10c41e20ca1e37f2297282dc3e3f036fac265ca7c8fc8cd60"},
		"added rows": {storedName(q.dataKey(&target{view: addedView, table: orders, rows: rowSet{plus: orders.Added}})), "1da838da56a95f8af10cc998022b2edeeca2ec1e80bc08d75211c9c835e27409"},
		"group":      {storedName(total.groupKey(side.Groups[0])), "904572ad067008ddcc82d7679b60c0c9120e7671b769c21961a5399b6b1c5d4c"},
		"unit":       {storedName(total.unitKey(orders.Added[0])), "9b62452bcf88a86dd79fce4056b25f317f0e224b044b200093f52510b8a87fb0"},
	} {
		if key[0] != key[1] {
			t.Errorf("the key of the %s is %s, want %s", name, key[0], key[1])
		}
	}
}
