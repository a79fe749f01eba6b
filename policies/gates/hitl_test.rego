package wapgate.gates.hitl_test

import data.wapgate.gates.hitl

on_table(owner, facts) := object.union(
	{"action": "publish", "tables": {"a.b": {"name": "a.b", "owner": owner, "changed": true}}},
	facts,
)

losing(loss) := {"hitl": {"losses": [object.union(
	{"table": "a.b", "keyed": true, "changed": 0, "deleted": 0, "routine": null},
	loss,
)]}}

routine(more) := object.union({"outside": 0, "max_changed": null, "max_deleted": null}, more)

percent(amount) := {"max_changed": {"amount": amount, "limit": 5, "percent": true}}

test_an_append_passes if {
	count(hitl.approve) + count(hitl.deny) == 0 with input as on_table("finance", {})
}

test_the_owner_signs[text] if {
	some text, facts in {
		"deletes or changes 1 row of a.b": losing({"keyed": false, "deleted": 1}),
		"changes 123,456 rows of a.b": losing({"changed": 123456}),
		"deletes 1,200 rows of a.b.": losing({"deleted": 1200}),
		"deletes 1 row of a.b and changes 2 rows": losing({"deleted": 1, "changed": 2}),
		"Outside the table's routine: 1 row": losing({"changed": 2, "routine": routine({"outside": 1})}),
		"past the routine's max_changed of 5%": losing({"changed": 6, "routine": routine(percent(5.01))}),
		"sets no max_deleted": losing({"deleted": 1, "routine": routine(percent(0))}),
		"a.b.c is dropped": {"schema": {"changes": [{"kind": "dropped", "table": "a.b", "column": "c"}]}},
		"a.b.c is replaced": {"schema": {"changes": [{"table": "a.b", "column": "c", "to": "int", "replaced": true}]}},
		"rolls back a publish": {"action": "rollback"},
	}

	some finding in hitl.approve with input as on_table("finance", facts)
	finding.role == "finance"
	contains(finding.message, text)
}

test_a_routine_change_wakes_nobody[name] if {
	some name, loss in {
		"at its limit": {"changed": 5, "routine": routine(percent(5))},
		"with only a where": {"deleted": 9, "routine": routine({})},
	}

	count(hitl.approve) + count(hitl.deny) == 0 with input as on_table("", losing(loss))
}

test_with_no_owner_it_is_denied if {
	some finding in hitl.deny with input as on_table("", losing({"deleted": 1}))
	contains(finding.next, "Name an `owner` for a.b")
}
