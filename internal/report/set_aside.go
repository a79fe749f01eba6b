package report

// SetAside counts the rows that a branch adds to a table's side table.
type SetAside struct {
	Table     string `json:"table"`
	SideTable string `json:"side_table"`
	Rows      int64  `json:"rows"`
	// Brought counts them with the rows that it adds to the table itself.
	Brought int64 `json:"brought"`
	// Reasons come with the most frequent first. A row that failed several checks counts under each.
	Reasons []Reason `json:"reasons"`
}

// Reason counts the rows that were set aside for one check.
type Reason struct {
	// Check is empty for the rows that name no check of the config.
	Check string `json:"check" jsonschema:"The name of the check that they failed; empty for those that name no check of the config."`
	Rows  int64  `json:"rows" jsonschema:"How many rows."`
}

// Forgone is what the rows that were set aside would have added to a KPI: its figure with them, less that on the branch.
type Forgone struct {
	// Delta is "NaN", "Infinity" or "-Infinity" if the rows would make the figure that.
	// It is nil if it is Withheld, or if only the branch's figure isn't finite.
	Delta *string `json:"delta"`
	// DeltaPct is the delta over the magnitude of the branch's figure, in percent.
	DeltaPct *string `json:"delta_pct,omitempty"`
	// Withheld reports that the delta could give one restricted cell away.
	Withheld bool `json:"withheld,omitempty"`
}
