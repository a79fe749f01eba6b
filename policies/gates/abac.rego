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
