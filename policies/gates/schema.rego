# METADATA
# title: Schema drift
# description: Columns and partitioning change only in ways that break no KPI and no consumer.
package wapgate.gates.schema

deny contains finding(change) if {
	some change in input.schema.changes
	blocks(change)
}

# Consumers can be told and moved, so their break is the owner's call. A dropped
# column needs the owner anyway, through the hitl gate.
approve contains object.union(finding(change), {"role": owner(change), "count": 1}) if {
	some change in input.schema.changes
	needs_owner(change)
}

warn contains finding(change) if {
	some change in input.schema.changes
	not blocks(change)
	not needs_owner(change)
	not grows_side_table(change)
}

# A side table follows its source, whose change is reported.
grows_side_table(change) if {
	change.kind in {"added", "retyped"}
	not change.replaced
	some aside in input.quarantine.tables
	aside.side_table == change.table
}

blocks(change) if count(change.broken) > 0

# Main's rows have no value for it.
blocks(change) if {
	change.kind == "added"
	change.required
}

blocks(change) if {
	owners_call(change)
	owner(change) == ""
}

needs_owner(change) if {
	owners_call(change)
	not blocks(change)
}

owners_call(change) if breaks_readers(change)

# Later branches could change the column's cells unseen.
owners_call(change) if change.loosened

breaks_readers(change) if {
	change.kind == "renamed"
	count(change.consumers) > 0
}

# The audit reads main by the branch's names, so it can't show what this does to the KPI.
breaks_readers(change) if {
	change.kind == "renamed"
	count(change.rebound) > 0
}

# A column that is mostly null on main may well be null in a whole load.
breaks_readers(change) if {
	change.kind == "gone_null"
	change.null_pct < 1
	change.rows >= 10
	count(change.kpis) + count(change.consumers) > 0
}

owner(change) := input.tables[change.table].owner

finding(change) := {
	"rule": change.kind,
	"table": change.table,
	"subject": name(change),
	"message": concat(" ", [sentence |
		some sentence in [what(change), visible(change), leeway(change), effect(change), consumers(change)]
		sentence != ""
	]),
	"next": advice(change),
}

name(change) := trim_suffix(sprintf("%s.%s", [change.table, change.column]), ".")

what(change) := sprintf(templates[change.kind], arguments(change))

templates := {
	"added": "The %s column %s (%s) is added.",
	"dropped": "The column %s is dropped.",
	"renamed": "The column %s is renamed from %s to %s.",
	"retyped": "The column %s is retyped from %s to %s.",
	"relaxed": "The column %s is relaxed: it may now be null.",
	"tightened": "The column %s is now required.",
	"partitioning": "The partitioning of %s changes from %s to %s.",
	"gone_null": "The column %s has gone null: in all %d added rows, against %v%% of main's.",
}

arguments(change) := [{true: "required", false: "optional"}[change.required], name(change), change.to] if {
	change.kind == "added"
} else := [name(change), change.rows, round(change.null_pct)] if {
	change.kind == "gone_null"
} else := [name(change), change.from, change.to] if {
	change.to != ""
} else := [name(change)]

visible(change) := "Readers of main see this already: a schema belongs to the table, not to a branch." if {
	change.live
} else := ""

leeway(change) := "Under that name, the config lets its cells differ without counting as changed." if {
	change.loosened
} else := ""

effect(change) := sprintf("It breaks these KPIs: %s.", [concat(", ", change.broken)]) if {
	count(change.broken) > 0
} else := sprintf("These KPIs now read another column, and the report can't show their move: %s.", [names]) if {
	count(change.rebound) > 0
	names := concat(", ", change.rebound)
} else := sprintf("KPIs that read it: %s. They are measured in a common type, and may move otherwise.", [names]) if {
	change.replaced
	count(change.kpis) > 0
	names := concat(", ", change.kpis)
} else := sprintf("KPIs that read it: %s.", [concat(", ", change.kpis)]) if {
	count(change.kpis) > 0
} else := ""

consumers(change) := sprintf("Consumers that it may break: %s.", [concat(", ", change.consumers)]) if {
	count(change.consumers) > 0
} else := ""

advice(change) := "Undo the change, or update the KPIs in the config." if {
	count(change.broken) > 0
} else := sprintf("Fix it, or name an `owner` for %s who can approve it.", [change.table]) if {
	owners_call(change)
	owner(change) == ""
} else := sprintf("If that is meant, have the owner, `%s`, run `wapgate approve`.", [owner(change)]) if {
	owners_call(change)
} else := "Make the column optional, or give it a default." if {
	blocks(change)
} else := "Check that it is meant, and tell the table's readers."
