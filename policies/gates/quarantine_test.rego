package wapgate.gates.quarantine_test

import data.wapgate.gates.quarantine

set_aside(changes) := {"quarantine": {"tables": [object.union(
	{
		"table": "sales.orders", "side_table": "sales.rejected", "rows": 3, "brought": 200, "restored": false,
		"max": {"amount": 1.5, "limit": 1, "percent": true}, "place": {"file": "wapgate.yaml", "line": 4},
	},
	changes,
)]}}

test_a_share_past_the_limit_blocks if {
	some finding in quarantine.deny with input as set_aside({})
	endswith(finding.message, "sales.orders are set aside: 3 of the 200 that the branch brought, where 1% may be.")
}

test_a_count_past_the_limit_blocks if {
	some finding in quarantine.deny with input as set_aside({"max": {"amount": 3, "limit": 2, "percent": false}})
	endswith(finding.message, "where 2 may be.")
}

test_the_limit_itself_passes if {
	count(quarantine.deny) == 0 with input as set_aside({"max": {"limit": 1.5}})
}

test_rows_that_a_rollback_restores_pass if {
	count(quarantine.deny) == 0 with input as set_aside({"restored": true})
}
