package analyze_test

// The tests of package sql that need DuckDB are here, where it is linked already.

import (
	"encoding/json"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
)

var wideSQL = []string{
	`SELECT 1, -2147483649, 1.50, .1, 1e3, 1.5e-300, 170141183460469231731687303715884105727, 340282366920938463463374607431768211455,
		-1234567890123456789012345678.9012345678, 'it''s <é>', '', NULL, TRUE, x'41', b'01', e'a\n', DATE '2020-01-01', INTERVAL 3 DAY,
		INTERVAL '1 hour', [1, a], ARRAY[b], {'k': c}, MAP {1: d}, (e, f), DEFAULT`,
	`SELECT $first, $second, (SELECT $third), #1`,
	`SELECT a::DECIMAL(4,0), TRY_CAST(b AS INT[]), c::INT[3], d::STRUCT(x INT, class TEXT), e::MAP(TEXT, INT), f::ENUM('a'), g::mood(1),
		h::UNION(n INT), i::JSON, j::TIMESTAMPTZ, k::TIMESTAMP(3), l COLLATE nocase, m AT TIME ZONE 'UTC', n::GEOMETRY, o::VARIANT`,
	`SELECT a = b, a IS DISTINCT FROM c, d NOT BETWEEN e AND f, g IN (h, 1), NOT i OR j AND k IS NULL, coalesce(l, m), try(n), o[p], o[q:r:s],
		(t).u, v.w.x, y LIKE z ESCAPE '!', CASE a WHEN b THEN c END, if(d, e, f), a -> b, a ->> '$.c', -a, a!, extract(year FROM b), f(x := y)`,
	`SELECT count(*), sum(DISTINCT a) FILTER (b > (SELECT max(c) FROM u)), list(d ORDER BY e DESC NULLS FIRST), sum(f) EXPORT_STATE,
		percentile_cont(0.5) WITHIN GROUP (ORDER BY g), grouping(h) FROM t GROUP BY CUBE (h, i), ROLLUP (j), GROUPING SETS ((k), ()) HAVING min(l) > 0`,
	`SELECT lag(a, b, c IGNORE NULLS) OVER w, row_number() OVER (), list(DISTINCT d ORDER BY e) FILTER (f) OVER (PARTITION BY g ORDER BY h
		ROWS BETWEEN i PRECEDING AND j FOLLOWING EXCLUDE TIES) FROM t WINDOW w AS (ORDER BY k) QUALIFY rank() OVER (ORDER BY l) = 1`,
	`SELECT list_transform(a, x -> x + b), list_reduce(c, lambda x, y: x + y + d), [x FOR x IN e IF x > f]`,
	`SELECT * EXCLUDE (a, t.b) REPLACE (c + 1 AS d) RENAME (e AS f), t.*, COLUMNS('x'), COLUMNS(n -> n LIKE g), coalesce(*COLUMNS(*)), * LIKE 'a%' FROM t`,
	`SELECT EXISTS (FROM t), a IN (SELECT b FROM u), c > ALL (SELECT d FROM v), e = ANY (f), ARRAY(SELECT g FROM w ORDER BY h)`,
	`WITH a(x) AS (FROM t), b AS MATERIALIZED (FROM a), c AS NOT MATERIALIZED (FROM u) FROM b, c`,
	`WITH RECURSIVE r(n, m) USING KEY (n) AS (SELECT a, b FROM t UNION ALL SELECT n + 1, m FROM r) FROM r`,
	`FROM t UNION FROM u UNION ALL FROM v UNION ALL BY NAME (FROM w EXCEPT FROM x INTERSECT ALL FROM y) ORDER BY a LIMIT b OFFSET c`,
	`SELECT DISTINCT ON (a) b FROM t GROUP BY ALL ORDER BY ALL LIMIT 10% OFFSET c`,
	`FROM c.s.t AS x(a) JOIN u USING (b) LEFT JOIN v ON d = e NATURAL FULL JOIN w ASOF JOIN y ON f >= g POSITIONAL JOIN z
		SEMI JOIN p ON h ANTI JOIN q ON i CROSS JOIN r, LATERAL (SELECT j) l(k)`,
	`FROM range(a) r(n), unnest(b) WITH ORDINALITY, (VALUES (c, 1), (d, 2)) v(x, y), 'file.csv'`,
	`FROM t AT (VERSION => a) TABLESAMPLE 5 ROWS USING SAMPLE 10% (bernoulli, 7)`,
	`FROM t PIVOT (sum(a) AS s, count(*) FOR b IN (1, 'x' AS y, NULL, true) c IN mood GROUP BY d) p(e)`,
	`PIVOT t ON a || b IN ('x') USING max(c)`,
	`FROM t UNPIVOT INCLUDE NULLS ((a, b) FOR c IN ((d, e) AS f, (g, h)))`,
	`UNPIVOT t ON COLUMNS(* EXCLUDE a), b + 1 INTO NAME n VALUE v`,
	`DESCRIBE SELECT a FROM t`, `SUMMARIZE t`, `SHOW TABLES`, `SHOW TABLES FROM c.s`,
}

// ask returns the first column of a query's rows.
func ask(t *testing.T, db *scan.DB, query string) (cells []string) {
	t.Helper()
	err := db.Text(t.Context(), scan.Statement{SQL: query}, func(row []*string) error {
		cells = append(cells, *row[0])
		return nil
	})
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return cells
}

// decodeJSON keeps numbers as text.
func decodeJSON(t *testing.T, text string) (data any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&data); err != nil {
		t.Fatal(err)
	}
	return data
}

// readJSON drops what only says where something stood.
// It also lists the columns and tables that are named anywhere in the JSON.
func readJSON(t *testing.T, text string) (data any, names []string) {
	t.Helper()
	data = decodeJSON(t, text)
	var walk func(any)
	walk = func(v any) {
		items, _ := v.([]any)
		if o, ok := v.(map[string]any); ok {
			delete(o, "query_location")
			delete(o, "named_param_map")
			if parts, ok := o["column_names"].([]any); ok {
				names = append(names, "column "+parts[0].(string))
			} else if o["type"] == "BASE_TABLE" {
				names = append(names, "table "+o["table_name"].(string))
			}
			items = slices.Collect(maps.Values(o))
		}
		for _, item := range items {
			walk(item)
		}
	}
	walk(data)
	slices.Sort(names)
	return data, names
}

func namesIn(tree sql.Node) (names []string) {
	for column := range sql.All[*sql.ColumnRef](tree) {
		names = append(names, "column "+column.Parts[0])
	}
	for table := range sql.All[*sql.NamedTable](tree) {
		names = append(names, "table "+table.Name)
	}
	slices.Sort(names)
	return names
}

func TestTreeHoldsAllThatDuckDBParsed(t *testing.T) {
	db := open(t)
	for _, statement := range append(tpchQueries(t), wideSQL...) {
		serialized := "json_serialize_sql(" + sql.Literal(statement) + ")"
		given := ask(t, db, "SELECT CAST("+serialized+" -> '$.statements[0].node' AS VARCHAR)")[0]
		tree, err := sql.FromJSON[sql.Query](decodeJSON(t, given))
		if err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
		want, names := readJSON(t, given)
		if got, _ := readJSON(t, sql.Encode(sql.Clone(tree))); !reflect.DeepEqual(got, want) {
			t.Errorf("%s\nencodes to %v\nwant %v", statement, got, want)
		}
		if walked := namesIn(tree); !slices.Equal(walked, names) {
			t.Errorf("%s\nWalk reaches %q\nwant %q", statement, walked, names)
		}
		own := ask(t, db, "SELECT json_deserialize_sql("+serialized+")")[0]
		if printed, err := db.PrintQuery(t.Context(), tree); err != nil || printed != own {
			t.Errorf("%s\nprints as %s, %v\nwant %s", statement, printed, err, own)
		}
	}
}

func TestNumbersAreReadExactly(t *testing.T) {
	db := open(t)
	for _, written := range []string{
		"0", "-2147483649", "9007199254740993", "1.50", "-0.001", "1.5e-300", "170141183460469231731687303715884105727",
		"-170141183460469231731687303715884105727", "340282366920938463463374607431768211455", "-1234567890123456789012345678.9012345678",
	} {
		expr, err := sql.ParseExpr(t.Context(), db, written)
		if err != nil {
			t.Fatal(err)
		}
		want, _ := new(big.Rat).SetString(written)
		if got := expr.(*sql.Constant).Value.Number(); got.Cmp(want) != 0 {
			t.Errorf("%s is read as %s", written, got)
		}
	}
}

// aggregatesIn lists DuckDB's aggregates and windows, and the macros that call one on their caller's rows.
func aggregatesIn(t *testing.T, db *scan.DB) []string {
	names := ask(t, db, "SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'")
	for _, macro := range ask(t, db, "SELECT function_name || ' ' || macro_definition FROM duckdb_functions() WHERE function_type = 'macro'") {
		name, definition, _ := strings.Cut(macro, " ")
		body, err := sql.ParseExpr(t.Context(), db, definition)
		if err != nil {
			t.Fatalf("%s: %v", macro, err)
		}
		sql.Walk(body, func(n sql.Node) bool {
			if sql.IsAggregate(n) {
				names = append(names, name)
			}
			return !sql.Is[sql.Query](n)
		})
	}
	return names
}

func TestFunctionTableAgreesWithDuckDB(t *testing.T) {
	db := open(t)
	aggregates := aggregatesIn(t, db)
	for _, name := range aggregates {
		if sql.Functions[name].Kind == sql.Scalar {
			t.Errorf("%s aggregates, and needs a row that says so", name)
		}
	}
	// DuckDB's binder knows unlist, and its shell adds getenv.
	known := append(ask(t, db, "SELECT function_name FROM duckdb_functions()"), "unlist", "getenv")
	for name, f := range sql.Functions {
		switch {
		case f.Keyword:
			ask(t, db, "SELECT CAST("+name+" AS VARCHAR)")
		case !slices.Contains(known, name):
			t.Errorf("DuckDB has no function %s", name)
		case f.Kind != sql.Scalar && !slices.Contains(aggregates, name):
			t.Errorf("%s doesn't aggregate", name)
		}
	}
}
