package wapgate.gates.change_freeze_test

import data.wapgate.gates.change_freeze

windows := [{"name": "audit", "start": "2030-01-01T00:00:00Z", "end": "2030-01-02T00:00:00Z", "tables": ["sales.*"]}]

test_freeze[name] if {
	some name, [action, table, now, denials] in {
		"the first instant is frozen": ["publish", "sales.orders", "2030-01-01T00:00:00Z", 1],
		"the end is not": ["publish", "sales.orders", "2030-01-02T00:00:00Z", 0],
		"other tables are free": ["publish", "ops.stock", "2030-01-01T12:00:00Z", 0],
		"a rollback is let through": ["rollback", "sales.orders", "2030-01-01T12:00:00Z", 0],
	}
	change := {"action": action, "now": now, "tables": {table: {"name": table, "changed": true}}}

	count(change_freeze.deny) == denials with input as change with data.freeze.windows as windows
}
