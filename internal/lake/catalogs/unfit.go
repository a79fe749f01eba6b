package catalogs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/catalog"
)

const nessieReason = "Nessie shows one snapshot of each table and refuses every Iceberg ref but main, so wapgate has no branch to audit " +
	"and no history to verify. Register the tables in a catalog that has Iceberg's branches"

// unfitTypes says why some of the types that Java knows cannot be used.
var unfitTypes = map[string]string{
	"nessie": nessieReason,
	"hadoop": "a Hadoop catalog commits by renaming a file, which wapgate doesn't do, and which isn't atomic on an object store. " +
		"Register the tables in an SQL or REST catalog, and point their writers at that",
}

// javaTypes gives the type of each class that catalog-impl may name.
var javaTypes = map[string]string{
	"org.apache.iceberg.nessie.NessieCatalog": "nessie",
	"org.apache.iceberg.hadoop.HadoopCatalog": "hadoop",
}

func unsupportedType(kind string) error {
	if reason, ok := unfitTypes[kind]; ok {
		return fmt.Errorf("catalog type %q cannot work: %s", kind, reason)
	}
	return fmt.Errorf("catalog type %q is not supported: use sql, rest, glue or hive", kind)
}

// Fitness is what a catalog's own answers say about using wapgate on it. Each field is a reason, or empty.
type Fitness struct {
	// Unfit is set if nothing can be audited or published.
	Unfit string
	// ReadOnly is set if nothing can be committed.
	ReadOnly string
	// Doubt is set if the vendor's documentation names a limit that only a commit would prove.
	Doubt string
}

// FitnessOf sends no request.
func FitnessOf(cat catalog.Catalog) (f Fitness) {
	c, ok := cat.(*REST)
	if !ok {
		return f
	}
	if c.storage.props["nessie.is-nessie-catalog"] == "true" {
		f.Unfit = "this server is Nessie. " + nessieReason
	}
	if len(c.endpoints) > 0 && !slices.Contains(c.endpoints, "POST /v1/{prefix}/namespaces/{namespace}/tables/{table}") {
		f.ReadOnly = "the server lists no endpoint that commits to a table, so wapgate can audit here, but cannot branch, import or publish"
	}
	if strings.Contains(c.storage.props["uri"], "/unity-catalog/iceberg") {
		f.Doubt = "this looks like Unity Catalog, for which Databricks documents that Iceberg's branches and tags are not supported. " +
			"wapgate needs branches: try `wapgate branch create` on a table that doesn't matter"
	}
	return f
}
