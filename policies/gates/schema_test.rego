package wapgate.gates.schema_test

import data.wapgate.gates.schema

changing(owner, more) := {
	"tables": {"a.b": {"owner": owner}},
	"schema": {"changes": [object.union_n([
		{"table": "a.b", "column": "c", "from": "", "to": "", "required": false, "live": false},
		{"rows": 0, "null_pct": null, "kpis": [], "broken": [], "consumers": []},
		more,
	])]},
}

renamed := {"kind": "renamed", "from": "c", "to": "d", "consumers": ["board"]}

gone_null := {"kind": "gone_null", "rows": 50, "null_pct": 0, "kpis": ["revenue"]}

test_each_change_lands_in_one_set[text] if {
	some text, [owner, change, expected] in {
		"The optional column a.b.c (int) is added": ["x", {"kind": "added", "to": "int"}, "warn"],
		"The required column": ["x", {"kind": "added", "to": "int", "required": true}, "deny"],
		"It breaks these KPIs: revenue": ["x", {"kind": "dropped", "broken": ["revenue"]}, "deny"],
		"Consumers that it may break: board": ["x", renamed, "approve"],
		"now read another column": ["x", object.union(renamed, {"consumers": [], "rebound": ["revenue"]}), "approve"],
		"may move otherwise": ["x", {"kind": "retyped", "to": "int", "replaced": true, "kpis": ["revenue"]}, "warn"],
		"without counting as changed": ["x", object.union(renamed, {"consumers": [], "loosened": true}), "approve"],
		"is renamed from c to d": ["", renamed, "deny"],
		"KPIs that read it: revenue": ["x", gone_null, "approve"],
		"against 90% of main's": ["x", object.union(gone_null, {"null_pct": 90}), "warn"],
		"Readers of main see this already": ["x", {"kind": "relaxed", "live": true}, "warn"],
		"The partitioning of a.b changes": ["x", {"kind": "partitioning", "column": "", "from": "p", "to": "q"}, "warn"],
	}

	sets := {"deny": schema.deny, "approve": schema.approve, "warn": schema.warn} with input as changing(owner, change)
	{name | some name, findings in sets; count(findings) > 0} == {expected}
	some finding in sets[expected]
	contains(finding.message, text)
}

test_a_consumers_break_is_the_owners_call if {
	some finding in schema.approve with input as changing("finance", renamed)
	[finding.role, finding.count] == ["finance", 1]
}
