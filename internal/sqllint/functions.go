package sqllint

// The tree doesn't say what kind of function a name is, so these lists do. A
// name that is missing counts as an unknown function, which Exposure refuses.

func isSum(name string) bool {
	switch name {
	case "sum", "fsum", "kahan_sum", "sumkahan", "sum_no_overflow":
		return true
	}
	return false
}

func isMean(name string) bool { return name == "avg" || name == "mean" || name == "favg" }

func isCount(name string) bool {
	return name == "count" || name == "count_star" || name == "approx_count_distinct"
}

func isTransform(name string) bool {
	switch name {
	case "list_transform", "array_transform", "list_apply", "array_apply", "apply":
		return true
	}
	return false
}

func takesLambda(name string) bool {
	switch name {
	case "list_filter", "array_filter", "filter", "list_reduce", "array_reduce", "reduce":
		return true
	}
	return isTransform(name)
}

// isKeywordValue knows the functions that are called without brackets.
func isKeywordValue(name string) bool {
	switch name {
	case "current_date", "current_time", "current_timestamp", "localtime", "localtimestamp",
		"current_catalog", "current_schema", "current_role", "current_user", "session_user", "user":
		return true
	}
	return false
}

func isNumericType(id string) bool {
	switch id {
	case "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT",
		"UHUGEINT", "DECIMAL", "FLOAT", "DOUBLE":
		return true
	}
	return false
}
