package guard

import (
	"cmp"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
)

// ownersDeed names a change that loses or reinterprets what a table holds without touching a file, or returns "".
func ownersDeed(before, after table.Metadata) string {
	if before.Location() != after.Location() {
		return "move it"
	}
	if deed := cmp.Or(lake.Drops(before.CurrentSchema(), after.CurrentSchema()), lake.Misreads(before.CurrentSchema(), after.CurrentSchema())); deed != "" {
		return deed
	}
	if !lake.KeepsMapping(before.NameMapping(), after.NameMapping()) {
		return "change its name mapping"
	}
	return ""
}
