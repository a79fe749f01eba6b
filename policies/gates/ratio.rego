# METADATA
# title: Ratios are quotients of sums
# description: >-
#   A KPI must divide the sum of a ratio's numerator by the sum of its
#   denominator, and never sum or average the ratios of rows or groups. A column
#   that is declared a ratio must equal its parts on each added row.
package wapgate.gates.ratio

deny contains _misuse(m) if {
	some m in input.ratio.misuses
	_proven(m)
}

deny contains _stored(s, "stored_ratio", message, _recompute(s)) if {
	some s in input.ratio.stored
	s.wrong > 0
	message := sprintf(
		"%s.%s isn't %s on %d of %d added rows%s",
		[s.table, s.column, s.ratio, s.wrong, s.rows, _example(s)],
	)
}

deny contains _stored(s, "lost_part", message, "Bring the column back, or change the declaration.") if {
	some s in input.ratio.stored
	s.lost != ""
	message := sprintf("%s.%s can't be checked against %s: the column %s is gone", [s.table, s.column, s.ratio, s.lost])
}

warn contains _misuse(m) if {
	some m in input.ratio.misuses
	not _proven(m)
}

warn contains _stored(s, "missing_ratio", message, "Fill the column in the job that writes the table.") if {
	some s in input.ratio.stored
	s.missing > 0
	message := sprintf(
		"%s.%s is null on %d of %d added rows where %s has a value",
		[s.table, s.column, s.missing, s.rows, s.ratio],
	)
}

_proven(m) if m.evidence in {"declared", "additive"}

# A sum of quotients may be a sum of converted amounts. Their mean seldom is.
_proven(m) if {
	m.evidence == "presumed"
	m.mistake != "sum"
}

_misuse(m) := {
	"rule": _rule(m),
	"subject": m.kpi,
	"kpi": m.kpi,
	"table": m.table,
	"place": m.place,
	"message": sprintf("KPI %s: %s %s%s", [m.kpi, m.written, _fault(m), _remedy(m)]),
	"next": _next(m),
}

_rule(m) := "looks_like_ratio" if m.evidence == "named"

_rule(m) := _mistakes[m.mistake].rule if m.evidence != "named"

_mistakes := {
	"sum": {"rule": "sum_of_ratios", "verb": "sums"},
	"mean": {"rule": "mean_of_ratios", "verb": "averages"},
	"weight": {"rule": "wrong_weight", "verb": "gives the wrong weights to"},
	"addition": {"rule": "added_ratios", "verb": "adds"},
}

_fault(m) := sprintf("%s %s", [_mistakes[m.mistake].verb, _object(m)])

_object(m) := sprintf("%s, whose name looks like a ratio's", [m.column]) if {
	m.evidence == "named"
} else := "what may be ratios" if {
	not _proven(m)
} else := "ratios that have different denominators" if {
	m.mistake == "addition"
} else := sprintf("the ratio %s", [m.column]) if {
	m.column != ""
} else := "ratios"

_remedy(m) := "" if {
	m.rewrite == ""
} else := sprintf("; write %s", [m.rewrite]) if {
	"" in {m.value_text, m.right_text}
} else := sprintf(" and gives %s; %s gives %s", [m.value_text, m.rewrite, m.right_text])

_next(m) := sprintf(
	"Declare %s with `ratio: numerator / denominator`, or with `additive: true` if it can be summed.",
	[m.column],
) if {
	m.evidence == "named"
} else := "Divide the sum of the numerators by the sum of the denominators." if {
	m.evidence in {"declared", "guessed"}
} else := concat(" ", [
	"Divide the sum of the numerators by the sum of the denominators.",
	"If the divisor is a rate or a factor, mark its column `additive: false`.",
])

_stored(s, rule, message, next) := {
	"rule": rule,
	"subject": sprintf("%s.%s", [s.table, s.column]),
	"table": s.table,
	"place": s.place,
	"message": message,
	"next": next,
}

_example(s) := sprintf("; one holds %s where it should hold %s", [s.stored, s.expected]) if s.stored != ""

_example(s) := "" if s.stored == ""

_recompute(s) := sprintf(
	"Compute %s after any rollup, from the summed parts. If the job rounds it, declare `ratio: round(%s, N)`.",
	[s.column, s.ratio],
)
