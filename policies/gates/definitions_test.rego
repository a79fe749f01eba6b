package wapgate.gates.definitions_test

import data.wapgate.gates.definitions

finance := {"role": "finance", "count": 1}

redefined := {"kind": "kpi", "subject": "revenue", "setting": "", "action": "changed", "text": "It is redefined."}

setting(action) := {"kind": "gate", "subject": "definitions", "setting": "approvers", "action": action, "text": "Set."}

asked(changes, approvers) := {[finding.rule, finding.subject, finding.role, finding.count] |
	some finding in definitions.approve with input as {"definitions": {"changes": changes, "approvers": approvers}}
}

test_a_change_needs_each_of_the_approvers if {
	asked([redefined], [finance, {"role": "executive", "count": 2}]) == {
		["kpi_changed", "revenue", "finance", 1],
		["kpi_changed", "revenue", "executive", 2],
	}
}

test_no_change_needs_nobody if asked([], [finance]) == set()

test_switching_the_gate_on_needs_nobody if asked([setting("added")], [finance]) == set()

test_switching_the_gate_off_needs_its_approvers if {
	asked([setting("removed")], [finance]) == {["gate_removed", "definitions approvers", "finance", 1]}
}
