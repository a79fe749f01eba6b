package wapgate.gates.late_data_test

import data.wapgate.gates.late_data

late_by(days) := {
	"params": {"warn_days": 3, "deny_days": 30},
	"queries": {"arrivals": [{"days_late": days, "orders": 5}]},
}

test_rows_within_the_grace_pass if {
	[count(late_data.warn), count(late_data.deny)] == [0, 0] with input as late_by(3)
}

test_late_rows_warn if {
	[count(late_data.warn), count(late_data.deny)] == [1, 0] with input as late_by(4)
}

test_very_late_rows_are_denied if {
	[count(late_data.warn), count(late_data.deny)] == [0, 1] with input as late_by(31)
}
