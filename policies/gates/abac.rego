# METADATA
# title: Restricted data
# description: Restricted columns hold only tokens, and personal data stays in restricted columns.
package wapgate.gates.abac

deny contains finding if {
	some plain in input.abac.plain
	some tag in plain.tags
	count(active_leases(plain, tag)) == 0
	finding := {
		"rule": "plain_cells",
		"table": plain.table,
		"subject": trim_space(sprintf("%s.%s %s %s", [plain.table, plain.column, tag, plain.author])),
		"magnitude": plain.cells,
		"message": sprintf(
			"%s.%s is tagged %s, and the branch's commits write %d plain %s to it. %s",
			[plain.table, plain.column, tag, plain.cells, cells(plain.cells), why_no_lease(plain, tag)],
		),
		"next": concat(" ", [
			"Write tokens on a new branch (deleting the rows leaves them in history),",
			"set `mask: on_read`, or have `security` run `wapgate lease grant`.",
		]),
	}
}

deny contains untagged(suspect) if {
	some suspect in input.abac.suspects
	fills(suspect)
}

deny contains finding if {
	some column in input.abac.tokens
	some added in written(column)
	added.standing == "other"
	finding := object.union(about(column, "other_mask_key", added.key), {
		"message": sprintf(
			"%s gets tokens made under the mask key %s, which is not %s, so one person would count as two.",
			[name(column), added.key, expected_key(column)],
		),
		"next": "Write them on a new branch, under the right key. To replace the key, run `wapgate key rotate mask` first.",
	})
}

deny contains finding if {
	some column in input.abac.tokens
	some added in written(column)
	added.standing == "retired"
	finding := object.union(about(column, "retired_mask_key", added.key), {
		"message": retired_message(column, added),
		"next": "Write them on a new branch, under the new key. If the column still holds old tokens, load all of it again.",
	})
}

warn contains finding if {
	some plain in input.abac.plain
	some tag in plain.tags
	lease := min(active_leases(plain, tag))
	finding := {
		"rule": "leased_cells",
		"table": plain.table,
		"subject": trim_space(sprintf("%s.%s %s %s", [plain.table, plain.column, tag, plain.author])),
		"lease": lease,
		"message": sprintf(
			"%s writes %d plain %s to %s.%s under the lease %s.",
			[writer(plain), plain.cells, cells(plain.cells), plain.table, plain.column, lease],
		),
	}
}

warn contains untagged(suspect) if {
	some suspect in input.abac.suspects
	beyond_chance(suspect)
	not fills(suspect)
}

warn contains finding if {
	some column in input.abac.tokens
	some added in written(column)
	added.standing == "new"
	finding := object.union(about(column, "new_mask_key", added.key), {"message": sprintf(
		"%s gets tokens made under the mask key %s, which no other column has, so they join with none.",
		[name(column), added.key],
	)})
}

# If each token is known by its own chance, a load that should repeat 10 repeats none once in 20,000 times.
warn contains finding if {
	some column in input.abac.tokens
	column.unfamiliar.loads >= 2
	column.unfamiliar.expected >= 10
	finding := object.union(about(column, "unfamiliar_tokens", ""), {
		"message": sprintf(
			"None of the %d tokens added to %s is in main's last loads, where about %d would be usual. %s",
			[
				column.unfamiliar.tokens, name(column), column.unfamiliar.expected,
				"Either they are all new people, or they were made under another mask key.",
			],
		),
		"next": "Check the writer's mask key, and have it state the key's id.",
	})
}

warn contains object.union(mixed(column), {"next": "Import all of the table again, under the key in force."}) if {
	some column in counted
	count(column.after) > 1
	not starts_to_mix(column)
	not refused(column)
}

warn contains finding if {
	some column in counted
	column.retired
	count(column.after) == 1
	not refused(column)
	not restores(column)
	finding := object.union(about(column, "not_rewritten", ""), {
		"message": sprintf("%s still holds tokens under a retired mask key.", [name(column)]),
		"next": "Load all of the table again, under the new key.",
	})
}

approve contains for_security(mixed(column), "Load all of the table again on this branch") if {
	some column in counted
	count(column.after) > 1
	starts_to_mix(column)
	not refused(column)
}

approve contains for_security(finding, "Load those tables again on this branch too") if {
	some column in input.abac.tokens
	count(column.left_behind) > 0
	count(column.after) == 1
	not refused(column)
	finding := object.union(about(column, "tokens_left_behind", ""), {
		"magnitude": count(column.left_behind),
		"message": sprintf(
			"%s gets tokens under the new mask key, which won't join with the old ones in %s.",
			[name(column), concat(", ", column.left_behind)],
		),
	})
}

approve contains for_security(finding, "Have the writer state its key's id, on a new branch") if {
	some column in counted
	column.named != ""
	some added in column.added
	added.source == "none"
	not refused(column)
	finding := object.union(about(column, "unstated_mask_key", ""), {"message": sprintf(
		"%s gets tokens whose writer states no mask key, and nothing shows that they were made under the right one.",
		[name(column)],
	)})
}

approve contains for_security(finding, "Correct the rows under the new key instead") if {
	some column in input.abac.tokens
	restores(column)
	message := sprintf("The rollback brings tokens under a retired mask key back into %s.", [name(column)])
	finding := object.union(about(column, "retired_tokens_restored", ""), {"message": message})
}

approve contains finding if {
	some removed in input.abac.tags_removed
	finding := {
		"rule": "tag_removed",
		"table": removed.table,
		"subject": sprintf("%s.%s %s", [removed.table, removed.column, removed.tag]),
		"role": "security",
		"count": 1,
		"message": sprintf("%s.%s is no longer tagged %s.", [removed.table, removed.column, removed.tag]),
		"next": "Put the tag back, or have `security` run `wapgate approve`.",
	}
}

name(column) := sprintf("%s.%s", [column.table, column.column])

about(column, rule, key) := {
	"rule": rule,
	"table": column.table,
	"subject": trim_space(sprintf("%s %s", [name(column), key])),
}

for_security(finding, otherwise) := object.union(finding, {
	"role": "security",
	"count": 1,
	"next": sprintf("%s, or have `security` sign with `wapgate approve`.", [otherwise]),
})

written(column) := [added | some added in column.added; added.source != "rollback"]

refused(column) if {
	some added in written(column)
	added.standing in {"other", "retired"}
}

restores(column) if {
	some added in column.added
	added.source == "rollback"
	added.retired_by > 0
}

# Nobody counts people in a side table, and it has no source to be loaded from again.
counted contains column if {
	some column in input.abac.tokens
	not column.quarantine
}

starts_to_mix(column) if {
	some key in column.after
	not key in column.before
}

mixed(column) := object.union(about(column, "mixed_mask_keys", ""), {"message": sprintf(
	"%s mixes tokens under %d mask keys, so one person may count as two.",
	[name(column), count(column.after)],
)})

expected_key(column) := "the lake's" if {
	column.named != ""
} else := "that of its other tokens"

retired_message(column, added) := sprintf(
	"%s holds tokens under the mask key that block %d retired, and gets more whose writer states no other key.",
	[name(column), added.retired_by],
) if {
	added.source == "none"
} else := sprintf("%s gets tokens made under the mask key that block %d retired.", [name(column), added.retired_by])

# Cells with no known author are judged by the actor's leases.
writer(plain) := plain.author if plain.author != ""

writer(plain) := input.actor if plain.author == ""

default same_name(_, _) := false

same_name(a, b) if a == b

# An e-mail address is the same in any case. Comparing both ways keeps a Kelvin sign from passing for a k.
same_name(a, b) if {
	regex.match(`^[^@/: ]+@[^@/: ]+$`, a)
	lower(a) == lower(b)
	upper(a) == upper(b)
}

active_leases(plain, tag) := {lease.id |
	some lease in input.leases
	lease.tag == tag
	not fault(lease, plain)
}

fault(lease, plain) := sprintf("is for another person, %s", [lease.to]) if {
	not same_name(lease.to, writer(plain))
} else := sprintf("is for another table, %s", [lease.table]) if {
	not lease.table in {"", plain.table}
} else := sprintf("is for another column, %s", [lease.column]) if {
	lease.column != ""
	not startswith(lower(concat("", [plain.column, "."])), lower(concat("", [lease.column, "."])))
} else := sprintf("expired at %s", [lease.expires]) if {
	lease.state == "expired"
} else := "was revoked" if {
	lease.state == "revoked"
} else := "is not signed by `security`" if {
	lease.state != "active"
}

# The writer's own leases say most about what went wrong, and the newest say enough.
why_no_lease(plain, tag) := concat(" ", array.slice(reasons, 0, 3)) if {
	ranked := sort([[same_name(lease.to, writer(plain)), lease.expires, reason] |
		some lease in input.leases
		lease.tag == tag
		reason := sprintf("The lease %s %s.", [lease.id, fault(lease, plain)])
	])
	reasons := [entry[2] | some entry in array.reverse(ranked)]
	count(reasons) > 0
} else := "No lease allows that."

# One number in ten passes a check digit by chance, as order numbers do.
beyond_chance(suspect) if suspect.matches * 2 > suspect.candidates

fills(suspect) if {
	beyond_chance(suspect)
	suspect.matches * 2 >= suspect.cells
	suspect.matches >= {"email": 1, "card": 3, "ssn": 3}[suspect.kind]
}

untagged(suspect) := {
	"rule": "untagged_data",
	"table": suspect.table,
	"subject": sprintf("%s.%s %s", [suspect.table, suspect.column, suspect.kind]),
	"magnitude": suspect.matches,
	"message": sprintf("%s.%s has no tag, but holds %s in %d of its %d added %s.", [
		suspect.table, suspect.column,
		{"email": "e-mail addresses", "card": "card numbers", "ssn": "social security numbers"}[suspect.kind],
		suspect.matches, suspect.cells, cells(suspect.cells),
	]),
	"next": "Tag the column `pii` or, if the data isn't personal, set `not_sensitive: true` on it.",
}

cells(1) := "cell"

cells(n) := "cells" if n != 1
