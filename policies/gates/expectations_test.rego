package wapgate.gates.expectations_test

import data.wapgate.gates.expectations

checking(more) := {"expectations": {"checks": [object.union_n([
	{"table": "a.b", "kind": "not_null", "name": "not_null(c)", "severity": "deny", "missing": ""},
	{"rows": 200, "failing": 0, "failing_pct": 0, "allowed_pct": 0, "bound": null, "sample": null},
	{"place": {"file": "wapgate.yaml", "line": 7}},
	more,
])]}}

bound(amount, least, most) := {"bound": {"amount": amount, "min": least, "max": most, "text": "so many"}}

test_denials_and_warnings[name] if {
	some name, [check, expected] in {
		"no failing row passes": [{}, [0, 0]],
		"one is denied": [{"failing": 1, "failing_pct": 0.5}, [1, 0]],
		"or warned of": [{"failing": 1, "failing_pct": 0.5, "severity": "warn"}, [0, 1]],
		"or allowed by mostly": [{"failing": 1, "failing_pct": 0.5, "allowed_pct": 0.5}, [0, 0]],
		"a missing column is never only a warning": [{"missing": "c", "severity": "warn"}, [1, 0]],
		"an amount on its bounds passes": [bound(5, 5, 5), [0, 0]],
		"one under is denied": [bound(4, 5, null), [1, 0]],
		"one over is denied": [bound(6, null, 5), [1, 0]],
		"no amount is denied": [bound(null, null, 5), [1, 0]],
	}

	[count(expectations.deny), count(expectations.warn)] == expected with input as checking(check)
}

test_a_finding_has_its_counts_place_and_sample if {
	sample := {"columns": ["c"], "rows": [[null]]}
	check := {"failing": 4, "failing_pct": 2, "allowed_pct": 1, "sample": sample}

	some finding in expectations.deny with input as checking(check)
	finding.message == "not_null(c) fails on 4 of the 200 rows judged in a.b, where 1% may."
	[finding.magnitude, finding.place.line, finding.sample] == [4, 7, sample]
}
