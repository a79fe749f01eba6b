# METADATA
# title: No changes during a freeze
# description: The calendar is freeze/data.yaml. Rollbacks are let through.
package wapgate.gates.change_freeze

deny contains finding if {
	input.action != "rollback"

	now := time.parse_rfc3339_ns(input.now)
	some window in data.freeze.windows
	time.parse_rfc3339_ns(window.start) <= now
	now < time.parse_rfc3339_ns(window.end)

	some table in input.tables
	table.changed
	some pattern in window.tables
	glob.match(pattern, ["."], table.name)

	finding := {
		"rule": "frozen",
		"table": table.name,
		"subject": window.name,
		"message": sprintf("%s is frozen for %s, until %s.", [table.name, window.name, window.end]),
		"next": "Publish after the freeze, or ask the table's owner for a waiver.",
	}
}
