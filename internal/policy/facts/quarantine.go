package facts

import "github.com/wapgate/wapgate/internal/report"

// Quarantine holds the facts of the quarantine gate.
type Quarantine struct {
	Tables []*SetAside `json:"tables" jsonschema:"The tables whose side table the branch changes, sorted by the side table's name."`
	// Unmeasured names the measure, if any, that failed with the rows put back. No gate rests on that.
	Unmeasured string `json:"-"`
}

// SetAside describes the rows that a branch adds to a side table, whoever wrote them.
type SetAside struct {
	Table     string          `json:"table" jsonschema:"The table that has the key quarantine."`
	SideTable string          `json:"side_table" jsonschema:"Its side table."`
	Rows      int64           `json:"rows" jsonschema:"The real rows added to the side table."`
	Brought   int64           `json:"brought" jsonschema:"Those, and the rows added to the table itself."`
	Max       Share           `json:"max" jsonschema:"The limit, and the rows in its unit."`
	Reasons   []report.Reason `json:"reasons" jsonschema:"The rows by the check that they failed, the most frequent first."`
	Restored  bool            `json:"restored" jsonschema:"Whether the branch is proved to be an exact rollback, which only brings back rows that main once had."`
	Place     Place           `json:"place" jsonschema:"Where the config has the key."`
}
