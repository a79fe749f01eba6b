package engines

import (
	_ "embed"
	"testing"

	"github.com/wapgate/wapgate/internal/test/consoletest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

//go:embed testdata/pyiceberg_steps.py
var pyIcebergSteps string

// pyIcebergOn points a console at a catalog. Its statements are Python.
func pyIcebergOn(t *testing.T, console *consoletest.Console, properties map[string]string) session {
	t.Helper()
	s := session(console.Run)
	s.must(t, pyIcebergSteps)
	s.must(t, "connect("+asJSON(t, properties)+")")
	return s
}

func pyIceberg(t *testing.T) engine {
	console := consoletest.PyIceberg(t)
	return engine{
		connect:   func(t *testing.T, a address) session { return pyIcebergOn(t, console, a.properties()) },
		selectAll: "rows = select_all(%q)",
		dialect: map[string][]string{
			"append":      {`append("sales.orders", (5, "north", 10))`},
			"transaction": nil,
			"add column": {`from pyiceberg.types import StringType`,
				`catalog.load_table("sales.orders").update_schema().add_column("note", StringType()).commit()`},
			"fill column":  {`append("sales.orders", (7, "north", 10, "late"))`},
			"partition":    {`catalog.load_table("sales.items").update_spec().add_identity("region").commit()`},
			"append again": {`append("sales.items", (8, "north", 1), (9, "south", 2))`},
			"create": {`catalog.create_table("sales.refunds", pa.schema([("id", pa.int64()), ("amount", pa.int64())]))`,
				`append("sales.refunds", (3, 20))`},
			"create as": {`large = catalog.load_table("sales.orders").scan("amount >= 300", ("id", "amount")).to_arrow()`,
				`with catalog.create_table_transaction("sales.large", large.schema) as creation: creation.append(large)`},
			"large append": {`append("sales.orders", (10, "north", 5000))`},
			"merge":        {`catalog.load_table("sales.orders").upsert(batch("sales.orders", (1, "north", 900), (11, "south", 50)), ["id"])`},
			"delete":       {`catalog.load_table("sales.orders").delete("id = 2")`},
			"drop column":  {`catalog.load_table("sales.orders").update_schema().delete_column("region").commit()`},
			"replace":      nil,
		},
	}
}

func TestPyIcebergWritesABranchOverTheSQLCatalog(t *testing.T) {
	t.Parallel()
	story(overSQL(t), pyIceberg(t))
}

func TestSlowPyIcebergWritesABranchOverTheRESTServer(t *testing.T) {
	testenv.Slow(t)
	story(overREST(t), pyIceberg(t))
}
