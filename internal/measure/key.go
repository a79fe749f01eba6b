package measure

import (
	"encoding/json"

	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// cacheVersion is the version of the cache's and the sealed baseline's format.
// It is part of every key, so entries of another version are simply not found.
// Raise it when a key's encoding, a partial's state, or the way that a file is read, changes.
const cacheVersion = 2

// keyFields is a piece of a cache's key, hashed as JSON. Its names are spelled out, so that no Go
// name reaches a key. SQL in it is in DuckDB's own JSON, and columns and name mappings in Iceberg's.
type keyFields map[string]any

// shapeKey names an index. Another version of DuckDB may read or print a value differently.
func shapeKey(shape keyFields) string {
	return digest(keyFields{"version": cacheVersion, "duckdb": scan.Version(), "shape": shape})
}

// shape holds all that determines the query's results, apart from the units read.
func (q *sharedQuery) shape(engine, timeZone string) keyFields {
	var groupings, tables []keyFields
	for _, g := range q.groupings {
		var keys []json.RawMessage
		for _, key := range g.Keys {
			keys = append(keys, treeJSON(key))
		}
		groupings = append(groupings, keyFields{"keys": keys})
	}
	for _, r := range q.relations {
		tables = append(tables, keyFields{
			"uuid": r.table.UUID, "drives": r.table == q.driver, "name_mapping": r.table.NameMapping, "columns": columnsRead(r.table, q.trees()...),
		})
	}
	return keyFields{
		"engine": engine, "time_zone": timeZone, "secret": q.secret(),
		"from": treeJSON(q.from), "tables": tables, "aggregates": lists.Map(q.aggregates, (*aggregate).shape), "groupings": groupings,
	}
}

func (agg *aggregate) shape() keyFields {
	shape := keyFields{"kind": agg.kind.Name(), "argument": treeJSON(agg.arg), "filter": treeJSON(agg.filter), "type": agg.sqlType}
	// A wide sum has the same states, but a join's tally holds its columns, and those differ.
	if floats, ok := agg.kind.(partial.FloatSum); ok && floats.Wide {
		shape["wide"] = true
	}
	return shape
}

func treeJSON(tree sql.Node) json.RawMessage { return json.RawMessage(sql.Encode(tree)) }

// digest names plain data: strings, numbers and lists of them.
func digest(values ...any) string { return checksum(encode(values)) }
