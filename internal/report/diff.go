package report

// The kinds of row in a Diff.
const (
	Deleted = "deleted"
	Changed = "changed"
	Added   = "added"
)

// DiffKinds lists the kinds of row, in the order in which they are shown.
var DiffKinds = []string{Deleted, Changed, Added}

// Diff is a page of the real rows by which a branch differs from main. Its JSON is a public format.
type Diff struct {
	Branch string      `json:"branch"`
	Tables []TableDiff `json:"tables"`
	// ChangedTables names each table that the branch changes, whether or not Tables has it.
	ChangedTables []string `json:"changed_tables"`
	// SchemaChanges are those of all such tables.
	SchemaChanges []ColumnChange `json:"schema_changes,omitempty"`
	// Offset is how many rows of each kind come before those that are shown.
	Offset int64 `json:"offset"`
	// Version is the same for two pages only if they are cut from the same rows.
	Version string `json:"version"`
	// Conflicts reports that the branch can't be replayed on main, so it is compared as it stands.
	Conflicts bool `json:"conflicts,omitempty"`
	// Rollback reports that the branch undoes a publish.
	Rollback bool `json:"rollback,omitempty"`
	// Leases are the actor's leases that unmasked columns. The ledger has recorded their use.
	Leases []string `json:"leases,omitempty"`
	Scan   Scan     `json:"scan"`
}

// TableDiff is one table's part of a Diff. If the table has a key, a removed row
// and an added one that share it are one changed row.
type TableDiff struct {
	Name        string   `json:"name"`
	Key         []string `json:"key,omitempty"`
	RowsAdded   int64    `json:"rows_added"`
	RowsRemoved int64    `json:"rows_removed"`
	RowsChanged int64    `json:"rows_changed"`
	// Uncounted marks a preview. Its rows are the true first ones, but its counts cover only the rows compared so far.
	Uncounted bool `json:"uncounted,omitempty"`
	// Columns counts the changed rows in which each column differs.
	Columns map[string]int64 `json:"columns,omitempty"`
	// RepeatedKeys reports that several removed rows, or several added ones, share a key.
	// Which of them is paired with which is then a guess.
	RepeatedKeys bool `json:"repeated_keys,omitempty"`
	// Masked names the columns that hold a restricted field, and that no lease has opened.
	Masked []string `json:"masked,omitempty"`
	// Ignored lists the columns in which some or all differences are no change.
	Ignored []IgnoredColumn `json:"ignored,omitempty"`
	Added   Sample          `json:"added"`
	Removed Sample          `json:"removed"`
	// Changed has one row for each changed cell of ChangedRows: the key, `column`, `before` and `after`.
	Changed     *Sample      `json:"changed,omitempty"`
	ChangedRows []ChangedRow `json:"changed_rows,omitempty"`
}

// Count counts the table's rows of one kind.
func (t *TableDiff) Count(kind string) int64 {
	return map[string]int64{Deleted: t.RowsRemoved, Changed: t.RowsChanged, Added: t.RowsAdded}[kind]
}

// Shown counts those of them that are on this page.
func (t *TableDiff) Shown(kind string) int64 {
	return int64(map[string]int{Deleted: len(t.Removed.Rows), Changed: len(t.ChangedRows), Added: len(t.Added.Rows)}[kind])
}

// ChangedRow is a row as main has it and as the branch does. Both have the columns of the table's Added.
type ChangedRow struct {
	Key []*string `json:"key"`
	// Columns names those that differ, the masked ones too.
	Columns []string  `json:"columns"`
	Before  []*string `json:"before"`
	After   []*string `json:"after"`
}

// IgnoredColumn is a column that is volatile or, if Tolerance is set, one that may differ by that fraction.
type IgnoredColumn struct {
	Column    string  `json:"column"`
	Tolerance float64 `json:"tolerance,omitempty"`
}

// ColumnChange is a change that a branch makes to a table's columns.
type ColumnChange struct {
	Table string `json:"table"`
	// Column is its name on main, if main has it, with dots for a nested field.
	Column string `json:"column"`
	// Kind is added, dropped, renamed or retyped. To is the new name or type.
	Kind string `json:"kind"`
	To   string `json:"to,omitempty"`
}
