package lake

import (
	"slices"
	"strings"
)

// A side table has its source's columns, and these.
const (
	// ColumnReasons holds the names of the checks that a row failed, sorted, with ReasonSeparator between them.
	ColumnReasons = "quarantine_reasons"
	ColumnBranch  = "quarantine_branch"
	ColumnTime    = "quarantined_at"

	ReasonSeparator = "\n"
)

// Reason spells a check's name for ColumnReasons. The name of a check in SQL may span lines.
func Reason(check string) string { return strings.ReplaceAll(check, ReasonSeparator, " ") }

// IsSideColumn reports that a name is that of one of a side table's own columns.
func IsSideColumn(name string) bool {
	return slices.ContainsFunc([]string{ColumnReasons, ColumnBranch, ColumnTime}, func(own string) bool { return strings.EqualFold(own, name) })
}
