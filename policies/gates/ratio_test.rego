package wapgate.gates.ratio_test

import data.wapgate.gates.ratio

_mean := {
	"kpi": "margin",
	"mistake": "mean",
	"evidence": "declared",
	"table": "sales.orders",
	"column": "margin_pct",
	"written": "avg(margin_pct)",
	"rewrite": "sum(margin) / sum(revenue)",
	"value_text": "30%",
	"right_text": "46%",
	"place": {"file": "wapgate.yaml", "line": 12},
}

_column := {
	"table": "sales.orders",
	"column": "margin_pct",
	"ratio": "margin / revenue",
	"rows": 5,
	"wrong": 0,
	"missing": 0,
	"stored": "",
	"expected": "",
	"lost": "",
	"place": {"file": "wapgate.yaml", "line": 7},
}

_judged(facts) := {"deny": denied, "warn": warned} if {
	denied := [entry | some entry in ratio.deny with input.ratio as facts]
	warned := [entry | some entry in ratio.warn with input.ratio as facts]
}

_misuse(changes) := _judged({"misuses": [object.union(_mean, changes)], "stored": []})

_stored(changes) := _judged({"misuses": [], "stored": [object.union(_column, changes)]})

test_a_ratio_that_lost_a_part_is_denied if {
	[finding] := _stored({"rows": 0, "lost": "margin"}).deny
	finding.message == "sales.orders.margin_pct can't be checked against margin / revenue: the column margin is gone"
}

test_sound_rows_pass if _stored({}) == {"deny": [], "warn": []}

test_mean_of_a_declared_ratio_is_blocked_with_the_rewrite_and_both_values if {
	[entry] := _misuse({}).deny
	entry.rule == "mean_of_ratios"
	entry.place.line == 12
	entry.message == concat("", [
		"KPI margin: avg(margin_pct) averages the ratio margin_pct and gives 30%; ",
		"sum(margin) / sum(revenue) gives 46%",
	])
}

test_rewrite_is_given_without_values if {
	[entry] := _misuse({"evidence": "additive", "column": "", "mistake": "sum", "right_text": ""}).deny
	endswith(entry.message, "sums ratios; write sum(margin) / sum(revenue)")
	contains(entry.next, "additive: false")
}

test_wrong_weight_is_blocked if _misuse({"mistake": "weight"}).deny[0].rule == "wrong_weight"

test_added_ratios_are_blocked if {
	[entry] := _misuse({"mistake": "addition", "evidence": "additive", "column": ""}).deny
	contains(entry.message, "different denominators")
}

test_mean_of_an_unclear_quotient_is_blocked if count(_misuse({"evidence": "presumed"}).deny) == 1

test_sum_of_an_unclear_quotient_only_warns if {
	result := _misuse({"evidence": "presumed", "mistake": "sum"})
	result.deny == []
	contains(result.warn[0].message, "what may be ratios")
}

test_lookalike_only_warns if {
	result := _misuse({"evidence": "named", "rewrite": ""})
	result.deny == []
	result.warn[0].rule == "looks_like_ratio"
	endswith(result.warn[0].message, "looks like a ratio's")
	contains(result.warn[0].next, "additive: true")
}

test_wrong_stored_ratio_is_blocked if {
	[entry] := _stored({"wrong": 1, "stored": "0.60", "expected": "0.46"}).deny
	entry.subject == "sales.orders.margin_pct"
	endswith(entry.message, "on 1 of 5 added rows; one holds 0.60 where it should hold 0.46")
}

test_restricted_stored_ratio_shows_no_cell if endswith(_stored({"wrong": 2}).deny[0].message, "2 of 5 added rows")

test_null_stored_ratio_warns if {
	result := _stored({"missing": 3})
	result.deny == []
	result.warn[0].rule == "missing_ratio"
}
