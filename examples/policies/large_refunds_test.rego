package wapgate.gates.large_refunds_test

import data.wapgate.gates.large_refunds

refunding(amount) := {"params": {"limit": 500}, "queries": {"refunds": [{"order_id": 7, "amount": amount}]}}

test_a_refund_at_the_limit_passes if {
	count(large_refunds.approve) == 0 with input as refunding(500)
}

test_a_larger_refund_needs_finance if {
	some finding in large_refunds.approve with input as refunding(500.01)
	[finding.role, finding.subject] == ["finance", 7]
}
