# METADATA
# title: Destructive changes
# description: Deleting or changing rows, dropping or replacing a column and rolling back need the table's owner.
package wapgate.gates.hitl

approve contains object.union(change, ask) if {
	some change in destructive
	owner := input.tables[change.table].owner
	owner != ""
	ask := {
		"role": owner,
		"count": 1,
		"next": sprintf("See `wapgate diff`. If that is meant, have the owner, `%s`, run `wapgate approve`.", [owner]),
	}
}

deny contains object.union(change, refusal) if {
	some change in destructive
	input.tables[change.table].owner == ""
	refusal := {
		"message": sprintf("%s That needs the table's owner, and it has none.", [change.message]),
		"next": sprintf("Name an `owner` for %s in the config.", [change.table]),
	}
}

destructive contains object.union(change, sample) if {
	some loss in input.hitl.losses
	not routine(loss)
	sample := {"sample": loss.sample | loss.sample != null}
	change := {
		"rule": "rows_removed",
		"table": loss.table,
		"subject": loss.table,
		"magnitude": loss.changed + loss.deleted,
		"message": concat(" ", array.concat([summary(loss)], sort(breaches(loss)))),
	}
}

destructive contains change if {
	some dropped in input.schema.changes
	dropped.kind == "dropped"
	change := {
		"rule": "column_dropped",
		"table": dropped.table,
		"subject": sprintf("%s.%s", [dropped.table, dropped.column]),
		"message": sprintf("The column %s.%s is dropped.", [dropped.table, dropped.column]),
	}
}

destructive contains change if {
	some retyped in input.schema.changes
	retyped.replaced
	column := sprintf("%s.%s", [retyped.table, retyped.column])
	change := {
		"rule": "column_replaced",
		"table": retyped.table,
		"subject": column,
		"message": sprintf("The column %s is replaced by one of type %s.", [column, retyped.to]),
	}
}

destructive contains change if {
	input.action == "rollback"
	some table in input.tables
	table.changed
	change := {
		"rule": "rollback",
		"table": table.name,
		"subject": table.name,
		"message": sprintf("The branch rolls back a publish on %s.", [table.name]),
	}
}

routine(loss) if {
	loss.routine != null
	count(breaches(loss)) == 0
}

breaches(loss) := set() if loss.routine == null

breaches(loss) := outside | over if {
	loss.routine != null
	outside := {sprintf("Outside the table's routine: %s.", [rows(n)]) | n := loss.routine.outside; n > 0}
	over := {text |
		some name, amount in {"max_changed": loss.changed, "max_deleted": loss.deleted}
		text := excess(name, amount, loss.routine)
	}
}

excess(name, _, limits) := sprintf("That is past the routine's %s of %v%s.", [name, share.limit, unit]) if {
	share := limits[name]
	share != null
	share.amount > share.limit
	unit := {true: "%", false: ""}[share.percent]
}

# A routine that limits one kind of loss doesn't allow the other by its silence.
excess(name, amount, limits) := sprintf("The routine sets no %s, so it allows none.", [name]) if {
	limits[name] == null
	amount > 0
	{limits.max_changed, limits.max_deleted} != {null}
}

summary(loss) := sprintf("The branch deletes or changes %s of %s.", [rows(loss.deleted), loss.table]) if {
	not loss.keyed
} else := sprintf("The branch deletes %s of %s.", [rows(loss.deleted), loss.table]) if {
	loss.changed == 0
} else := sprintf("The branch changes %s of %s.", [rows(loss.changed), loss.table]) if {
	loss.deleted == 0
} else := sprintf("The branch deletes %s of %s and changes %s.", [rows(loss.deleted), loss.table, rows(loss.changed)])

rows(1) := "1 row"

rows(n) := sprintf("%s rows", [grouped(sprintf("%d", [n]))]) if n != 1

grouped(digits) := trim_prefix(strings.reverse(regex.replace(strings.reverse(digits), `\d{3}`, "$0,")), ",")
