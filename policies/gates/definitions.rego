# METADATA
# title: Changed definitions
# description: A KPI, a limit or a gate that differs from what was last sealed needs a signature.
package wapgate.gates.definitions

approve contains finding if {
	some change in input.definitions.changes
	not switches_this_on(change)
	some approvers in input.definitions.approvers
	finding := {
		"rule": sprintf("%s_%s", [change.kind, change.action]),
		"subject": trim_space(concat(" ", [change.subject, change.setting])),
		"message": change.text,
		"role": approvers.role,
		"count": approvers.count,
		"next": sprintf("If that is meant, have `%s` run `wapgate approve`.", [approvers.role]),
	}
}

switches_this_on(change) if {
	change.kind == "gate"
	change.subject == "definitions"
	change.setting == "approvers"
	change.action == "added"
}
