# METADATA
# title: Rows set aside
# description: A branch sets aside no more of a table's rows than its `quarantine` allows.
package wapgate.gates.quarantine

deny contains finding if {
	some aside in input.quarantine.tables
	aside.max.amount > aside.max.limit
	not aside.restored
	finding := {
		"rule": "max",
		"table": aside.table,
		"subject": aside.table,
		"place": aside.place,
		"magnitude": aside.rows,
		"message": sprintf("Too many rows of %s are set aside: %d of the %d that the branch brought%s.", [
			aside.table, aside.rows, aside.brought,
			against(aside.max),
		]),
		"next": "So many bad rows point to a fault in the load. Fix it at its source, and write the branch again.",
	}
}

against(share) := sprintf(", where %v%% may be", [share.limit]) if {
	share.percent
} else := sprintf(", where %v may be", [share.limit])
