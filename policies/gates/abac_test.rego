package wapgate.gates.abac_test

import data.wapgate.gates.abac

plain := {"table": "crm.people", "column": "contact.email", "tags": ["pii"], "author": "etl", "cells": 1}

lease := {"id": "L1", "to": "etl", "tag": "pii", "table": "", "column": "", "expires": "noon", "state": "active"}

writing(cells, leases) := {"actor": "ci", "abac": {"plain": [cells]}, "leases": leases}

test_a_plain_cell_is_denied if {
	some finding in abac.deny with input as writing(plain, [])
	contains(finding.message, "write 1 plain cell to it. No lease allows that.")
}

test_a_lease_that_covers_the_cells_is_named[name] if {
	some name, scope in {
		"every table": {},
		"the table": {"table": "crm.people"},
		"the struct": {"column": "Contact"},
	}
	change := writing(plain, [object.union(lease, scope)])

	count(abac.deny) == 0 with input as change
	some finding in abac.warn with input as change
	finding.lease == "L1"
}

test_a_faulty_lease_is_explained[reason] if {
	some reason, fault in {
		"is for another person": {"to": "cfo"},
		"is for another table": {"table": "crm.other"},
		"is for another column": {"column": "cont"},
		"expired at noon": {"state": "expired"},
		"was revoked": {"state": "revoked"},
		"is not signed by `security`": {"state": "unauthorized"},
		"No lease allows that": {"tag": "sox"},
	}

	some finding in abac.deny with input as writing(plain, [object.union(lease, fault)])
	contains(finding.message, reason)
}

test_a_lease_knows_an_address_in_any_case if {
	cells := object.union(plain, {"author": "Analyst@Example.com"})
	count(abac.deny) == 0 with input as writing(cells, [object.union(lease, {"to": "analyst@example.com"})])
	count(abac.deny) == 1 with input as writing(plain, [object.union(lease, {"to": "ETL"})])
}

test_each_tag_needs_its_own_lease if {
	found := abac.deny with input as writing(object.union(plain, {"tags": ["pii", "sox"]}), [lease])
	{finding.subject | some finding in found} == {"crm.people.contact.email sox etl"}
}

test_cells_with_no_author_take_the_actors_lease if {
	anonymous := object.union(plain, {"author": ""})

	count(abac.deny) == 1 with input as writing(anonymous, [lease])
	count(abac.deny) == 0 with input as writing(anonymous, [object.union(lease, {"to": "ci"})])
}

test_untagged_data[name] if {
	some name, [kind, cells, candidates, matches, expected] in {
		"a column of addresses is denied": ["email", 100, 100, 100, [1, 0]],
		"a few addresses in notes warn": ["email", 100, 2, 2, [0, 1]],
		"valid cards are denied": ["card", 100, 100, 100, [1, 0]],
		"order numbers that pass by chance are let be": ["card", 100, 100, 10, [0, 0]],
		"one lucky number only warns": ["card", 1, 1, 1, [0, 1]],
	}
	suspect := {"table": "a.b", "column": "c", "kind": kind, "cells": cells, "candidates": candidates, "matches": matches}

	[count(abac.deny), count(abac.warn)] == expected with input.abac.suspects as [suspect]
}

test_removing_a_tag_needs_security if {
	some finding in abac.approve with input.abac.tags_removed as [{"table": "a.b", "column": "c", "tag": "pii"}]
	[finding.role, finding.message] == ["security", "a.b.c is no longer tagged pii."]
}

column := {
	"table": "crm.people", "column": "email", "before": ["A"], "after": ["A"], "added": [],
	"quarantine": false, "retired": false, "named": "", "left_behind": [], "unfamiliar": null,
}

adding(key, source, standing, retired_by) := [{
	"key": key, "source": source,
	"standing": standing, "retired_by": retired_by,
}]

test_mask_keys[name] if {
	rotated := {"named": "B", "retired": true}
	some name, [changes, want] in {
		"the column's key": [{"added": adding("A", "summary", "in_force", 0)}, set()],
		"no statement": [{"added": adding("A", "none", "in_force", 0)}, set()],
		"another key": [{"added": adding("B", "run", "other", 0), "after": ["A", "B"]}, {"deny other_mask_key"}],
		"not the lake's": [{"added": adding("C", "run", "other", 0), "named": "A"}, {"deny other_mask_key"}],
		"a second key": [{"added": adding("B", "run", "new", 0), "before": [], "after": ["B"]}, {"warn new_mask_key"}],
		"unusual": [{"unfamiliar": {"tokens": 60, "loads": 2, "expected": 10}}, {"warn unfamiliar_tokens"}],
		"a few new people": [{"unfamiliar": {"tokens": 60, "loads": 4, "expected": 9}}, set()],
		"a short history": [{"unfamiliar": {"tokens": 60, "loads": 1, "expected": 60}}, set()],
		"retired": [object.union(rotated, {"added": adding("A", "summary", "retired", 2)}), {"deny retired_mask_key"}],
		"presumed retired": [object.union(rotated, {"added": adding("A", "none", "retired", 2)}), {"deny retired_mask_key"}],
		"in grace": [object.union(rotated, {"added": adding("A", "run", "in_grace", 2)}), {"warn not_rewritten"}],
		"starts to mix": [object.union(rotated, {"after": ["A", "B"]}), {"approve mixed_mask_keys"}],
		"set aside": [object.union(rotated, {"after": ["A", "B"], "quarantine": true}), set()],
		"set aside before": [object.union(rotated, {"quarantine": true}), set()],
		"still mixed": [object.union(rotated, {"before": ["A", "B"], "after": ["A", "B"]}), {"warn mixed_mask_keys"}],
		"alone": [{"named": "B", "after": ["B"], "left_behind": ["crm.visits.email"]}, {"approve tokens_left_behind"}],
		"unstated": [{"named": "A", "added": adding("A", "none", "in_force", 0)}, {"approve unstated_mask_key"}],
		"restored": [
			object.union(rotated, {"before": ["B"], "added": adding("A", "rollback", "retired", 2)}),
			{"approve retired_tokens_restored"},
		],
	}
	tokens := {"abac": {"tokens": [object.union(column, changes)]}}
	kinds := {"deny": abac.deny, "approve": abac.approve, "warn": abac.warn} with input as tokens
	want == {sprintf("%s %s", [kind, finding.rule]) | some kind, findings in kinds; some finding in findings}
}
