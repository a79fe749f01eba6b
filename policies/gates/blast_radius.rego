# METADATA
# title: Blast radius
# description: A KPI that moves past one of its limits needs its approvers, who are two executives by default.
package wapgate.gates.blast_radius

approve contains held(kpi, "max_change", kpi.name, kpi, message) if {
	some kpi in input.kpis
	past(kpi, kpi, kpi.max_change)
	message := sprintf("%s moves %s, past its limit of %s.", [kpi.name, kpi.text, limit_words(kpi, kpi.max_change)])
}

# On a big table a whole bad day hardly moves the total, so parts have limits too.
approve contains held(kpi, "max_segment_change", subject, segment, message) if {
	some kpi in input.kpis
	some segment in kpi.segments
	kind(segment) != "new"
	past(kpi, segment, kpi.max_segment_change)
	subject := segment_name(kpi, segment)
	message := sprintf("%s moves %s, past the segment limit of %v%%.", [subject, segment.text, kpi.max_segment_change])
}

approve contains held(kpi, "new_segment", segment_name(kpi, segment), segment, new_words(kpi, segment)) if {
	some kpi in input.kpis
	some segment in kpi.segments
	kind(segment) == "new"
	past(kpi, segment, null)
}

approve contains held(kpi, "period", subject, period.vs_median, message) if {
	some kpi in input.kpis
	some period in kpi.periods
	past(kpi, period.vs_median, kpi.max_period_change)
	subject := sprintf("%s for %s", [kpi.name, period.start])
	message := departure(subject, period.vs_median, kpi.max_period_change)
}

# A period that is past its own limit needs no finding for each of its segments.
approve contains held(kpi, "period_segment", subject, segment, departure(subject, segment, null)) if {
	some kpi in input.kpis
	some period in kpi.periods
	some segment in period.segments
	past(kpi, segment, null)
	not past(kpi, period.vs_median, kpi.max_period_change)
	subject := sprintf("%s for %s", [segment_name(kpi, segment), period.start])
}

approve contains held(kpi, "restatement", subject, period, message) if {
	some kpi in input.kpis
	some period in restated(kpi)
	restatement_standing(kpi, period) == "past"
	subject := sprintf("%s for %s", [kpi.name, period.start])
	message := sprintf(
		"%s is a closed period, and is restated %s%s.",
		[subject, period.text, period_limit_words(period, kpi.max_period_change)],
	)
}

approve contains held(kpi, "drift", kpi.name, drift(kpi), message) if {
	some kpi in input.kpis
	drift_standing(kpi) == "past"
	message := sprintf(
		"%s has drifted %v%% over this branch and the %d publishes before it, past its limit of %v%%.",
		[kpi.name, round(kpi.drift.pct * 10) / 10, kpi.drift.publishes, kpi.drift.max_change],
	)
}

deny contains about(kpi, "not_finite", message, next) if {
	some kpi in input.kpis
	not kpi.finite
	touched(kpi)
	message := sprintf("%s is not a finite number on the branch: it moves %s.", [kpi.name, kpi.text])
	next := "Look for NaN or infinite cells in the branch's rows, or for a division by zero in the KPI."
}

deny contains finding if {
	some name in input.expected_tables
	not input.tables[name].changed
	finding := {
		"rule": "expect_table",
		"table": name,
		"subject": name,
		"message": sprintf("The branch was expected to change %s, and doesn't.", [name]),
		"next": "Check that the job wrote this table to the branch and not to main; `wapgate verify` lists commits on main.",
	}
}

warn contains finding if {
	some kpi in input.kpis
	periods := [period | some period in restated(kpi); restatement_standing(kpi, period) != "past"]
	some subject, message in restatements(kpi, periods)
	finding := {
		"rule": "restatement",
		"kpi": kpi.name,
		"subject": subject,
		"message": message,
		"next": "Tell whoever has reported the earlier figure.",
	}
}

warn contains object.union(about(kpi, "new_segment", new_words(kpi, segment), next), {"subject": subject}) if {
	some kpi in input.kpis
	kpi.new_segments == "warn"
	not kpi.first_load
	some segment in kpi.segments
	kind(segment) == "new"
	not small(kpi, segment)
	subject := segment_name(kpi, segment)
	next := "Check that it isn't a known segment under another spelling."
}

warn contains about(kpi, "learning", message, next) if {
	some kpi in input.kpis
	message := sprintf(
		"%s is still learning its period limit, so that can't apply: main has %d of the %d periods that it takes.",
		[kpi.name, kpi.learning.history, kpi.learning.needs],
	)
	next := "Check the figure yourself: it is history from now on."
}

warn contains about(kpi, "first_load", message, next) if {
	some kpi in input.kpis
	kpi.first_load
	limited(kpi)
	touched(kpi)
	message := sprintf("%s has no baseline, because this is a first load, so its limit can't apply.", [kpi.name])
	next := "Check the figure yourself: it is the baseline from now on."
}

warn contains about(kpi, "not_finite", message, next) if {
	some kpi in input.kpis
	not kpi.finite
	not touched(kpi)
	message := sprintf("%s is not a finite number on main. The branch changes none of its tables.", [kpi.name])
	next := "Look for NaN or infinite cells in main's rows, or for a division by zero in the KPI."
}

warn contains about(kpi, "no_figure", message, next) if {
	some kpi in input.kpis
	not has_baseline(kpi)
	kpi.branch == null
	not kpi.branch_withheld
	kpi.finite
	not kpi.first_load
	limited(kpi)
	touched(kpi)
	message := sprintf("%s has no figure on main or on the branch, so it has no move to limit.", [kpi.name])
	next := "A sum of no rows is null, and so is arithmetic on it. Check the filters, or write coalesce(sum(...), 0)."
}

warn contains finding if {
	some table in input.tables
	table.changed
	not table.name in guarded
	finding := {
		"rule": "unguarded",
		"table": table.name,
		"subject": table.name,
		"message": sprintf("%s is unguarded: the branch changes it, and no KPI with a limit reads it.", [table.name]),
		"next": "Give one of its KPIs a `max_change`.",
	}
}

guarded contains name if {
	some kpi in input.kpis
	limited(kpi)
	some name in kpi.tables
}

guarded contains watched.table if some watched in input.anomaly.tables

guarded contains aside.side_table if some aside in input.quarantine.tables

touched(kpi) if {
	some name in kpi.tables
	input.tables[name].changed
}

limited(kpi) if {
	some key in {
		"max_change", "max_rise", "max_fall", "max_segment_change", "max_restatement", "learned",
		"max_period_change", "max_period_rise", "max_period_fall", "max_period_segment_change",
	}
	kpi[key] != null
}

restated(kpi) := [period |
	some period in kpi.periods
	is_restated(period)
]

is_restated(period) if {
	period.closed
	period.moved
}

# A backfill touches many periods, and one finding says enough.
restatements(kpi, periods) := {kpi.name: message} if {
	count(periods) > 3
	message := sprintf(
		"%s is restated in %d closed periods, from %s to %s.",
		[kpi.name, count(periods), periods[0].start, periods[count(periods) - 1].start],
	)
} else := {subject: sprintf("%s is a closed period, and is restated %s.", [subject, period.text]) |
	some period in periods
	subject := sprintf("%s for %s", [kpi.name, period.start])
}

# Where each move stands against its limit. Every display reads this, even if the gate only warns or is off.
standings[kpi.name] := {
	"total": standing(kpi, kpi, kpi.max_change),
	"segments": [standing(kpi, segment, kpi.max_segment_change) | some segment in kpi.segments],
	"medians": [standing(kpi, period.vs_median, kpi.max_period_change) | some period in kpi.periods],
	"restatements": [restatement_standing(kpi, period) | some period in kpi.periods],
	"period_segments": [segment_standings(kpi, period) | some period in kpi.periods],
	"drift": drift_standing(kpi),
} if {
	some kpi in input.kpis
}

segment_standings(kpi, period) := [standing(kpi, segment, null) | some segment in period.segments]

# The limit is the KPI's for such moves, which a move's own replaces.
standing(kpi, move, limit) := "" if {
	not is_limited(move, limit)
} else := "past" if {
	past(kpi, move, limit)
} else := "small" if {
	outside(kpi, move, limit)
} else := "exempt" if {
	exempt(kpi, move)
} else := "near" if {
	move.moved
	near(move, limit)
} else := "inside"

# A period that main lacks is set against the median instead.
restatement_standing(kpi, period) := standing(kpi, period, kpi.max_period_change) if {
	is_restated(period)
	has_baseline(period)
} else := ""

drift_standing(kpi) := standing(kpi, drift(kpi), kpi.drift.max_change) if {
	kpi.drift != null
} else := ""

# Drift has the percentage of several moves, and the delta of this one.
drift(kpi) := object.union(
	object.filter(kpi, withheld_flags | {"delta", "under_min_change"}),
	{"moved": true, "delta_pct": kpi.drift.pct},
)

has_baseline(move) if move.baseline != null

has_baseline(move) if move.baseline_withheld

default kind(_) := ""

kind(move) := move.limit.kind

percent(move, limit) := object.get(move, ["limit", "percent"], limit)

is_limited(move, limit) if not null in [move, limit]

is_limited(move, _) if move.limit

exempt(kpi, _) if kpi.first_load

exempt(_, move) if kind(move) in {"new", "learning"}

exempt(_, move) if {
	kind(move) != "learned"
	move.delta_pct == null
}

past(kpi, move, limit) if {
	outside(kpi, move, limit)
	not small(kpi, move)
}

outside(kpi, move, limit) if {
	is_limited(move, limit)
	move.moved
	not kpi.first_load
	beyond(kpi, move, percent(move, limit))
}

# A figure that leaves zero has no percentage, and is past any limit.
beyond(_, move, limit) if {
	limit != null
	move.delta_pct == null
}

beyond(_, move, limit) if {
	limit != null
	move.delta_pct != null
	size(move) > limit
}

beyond(kpi, move, _) if {
	kind(move) == "new"
	kpi.new_segments == "approve"
}

# A figure that isn't finite has no score, and is in no range.
beyond(_, move, _) if {
	kind(move) == "learned"
	move.limit.score == null
}

beyond(_, move, _) if {
	kind(move) == "learned"
	move.limit.score != null
	abs(move.limit.score) > 1
}

near(move, limit) if {
	kind(move) != "learned"
	size(move) * 5 >= percent(move, limit) * 4
}

near(move, _) if {
	kind(move) == "learned"
	abs(move.limit.score) * 5 >= 4
}

small(_, move) if move.under_min_change

small(kpi, move) if {
	move.delta != null
	kpi.min_change > to_number(trim_prefix(json.marshal(move.delta), "-"))
}

# abs() would round to binary, and could move a figure across its limit.
#
# These take the move and not its percentage. OPA remembers each call by its arguments, and
# hashes a number by its whole part, so many percentages would take quadratic time.
size(move) := to_number(trim_prefix(json.marshal(move.delta_pct), "-"))

about(kpi, rule, message, next) := {
	"rule": rule,
	"kpi": kpi.name,
	"subject": kpi.name,
	"message": message,
	"next": next,
}

segment_name(kpi, segment) := sprintf("%s by %s = %s", [kpi.name, segment.by, json.marshal(segment.value)])

new_words(kpi, segment) := sprintf("%s is a new segment, with %s.", [segment_name(kpi, segment), segment.limit.figure])

limit_words(move, limit) := sprintf("%v%% for a %s", [move.limit.percent, kind(move)]) if {
	kind(move) in {"rise", "fall"}
} else := sprintf("%v%%", [percent(move, limit)])

period_limit_words(move, limit) := sprintf("; %s", [move.limit.usual]) if {
	kind(move) == "learned"
} else := sprintf(", past the %s limit of %s", [kind(move), limit_words(move, limit)]) if {
	kind(move) in {"restatement", "segment"}
} else := sprintf(", past the period limit of %s", [limit_words(move, limit)])

departure(subject, move, limit) := sprintf("%s is %s; %s.", [subject, move.limit.figure, move.limit.usual]) if {
	kind(move) == "learned"
} else := sprintf("%s departs from the trailing median, %s%s.", [subject, move.text, period_limit_words(move, limit)])

held(kpi, rule, subject, move, message) := object.union_n([
	{
		"rule": rule,
		"kpi": kpi.name,
		"subject": subject,
		"message": message,
		"next": how_to_release(approvers(kpi, rule)),
	},
	approvers(kpi, rule),
	magnitude(move),
	{"chart": chart | chart := move.limit.chart},
])

approvers(kpi, rule) := kpi.period_approvers if {
	rule in {"period", "period_segment", "restatement"}
} else := object.get(kpi, "approvers", two_executives)

two_executives := {"role": "executive", "count": 2}

how_to_release(signers) := sprintf(
	"Fix the rows or, if the move is real, have %s run `wapgate approve`.",
	[who(signers)],
)

who(signers) := "two executives" if {
	signers == two_executives
} else := sprintf("someone with the role `%s`", [signers.role]) if {
	signers.count == 1
} else := sprintf("%d people with the role `%s`", [signers.count, signers.role])

magnitude(move) := {} if {
	move.delta_pct == null
} else := {"magnitude": move.delta_pct, "withheld": true} if {
	some flag in withheld_flags
	move[flag]
} else := {"magnitude": move.delta_pct}

withheld_flags := {"baseline_withheld", "branch_withheld"}
