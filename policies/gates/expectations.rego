# METADATA
# title: Expectations
# description: The rows meet the checks in each table's `expect` list.
package wapgate.gates.expectations

deny contains finding if {
	some check in input.expectations.checks
	some finding in findings(check)
	severity(check) == "deny"
}

warn contains finding if {
	some check in input.expectations.checks
	some finding in findings(check)
	severity(check) == "warn"
}

# A check that could not be measured is never only a warning.
severity(check) := "deny" if {
	check.missing != ""
} else := check.severity

findings(check) := [object.union(about, problem) |
	about := {
		"rule": check.kind,
		"table": check.table,
		"subject": sprintf("%s %s", [check.table, check.name]),
		"place": check.place,
	}
	problem := problem_with(check)
]

problem_with(check) := problem if {
	check.missing != ""
	problem := {
		"message": sprintf("%s on %s can't be checked: the column %s is gone.", [check.name, check.table, check.missing]),
		"next": "Bring the column back, or change the check.",
	}
} else := problem if {
	check.failing_pct > check.allowed_pct
	problem := object.union(
		{
			"message": sprintf("%s fails on %d of the %d rows judged in %s%s.", [
				check.name, check.failing, check.rows, check.table,
				allowance(check),
			]),
			"magnitude": check.failing,
			"next": "Fix the rows at their source and write the branch again.",
		},
		{"sample": check.sample | check.sample != null},
	)
} else := problem if {
	check.bound != null
	out_of(check.bound)
	problem := {
		"message": sprintf("%s fails in %s: %s.", [check.name, check.table, check.bound.text]),
		"next": "Check that the load is complete, and that it is the right one.",
	}
}

allowance(check) := sprintf(", where %v%% may", [check.allowed_pct]) if {
	check.allowed_pct > 0
} else := ""

out_of(bound) if bound.amount == null

out_of(bound) if {
	bound.min != null
	bound.amount < bound.min
}

out_of(bound) if {
	bound.max != null
	bound.amount > bound.max
}
