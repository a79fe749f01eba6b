// Package report holds the result of an audit. Its JSON is a public format.
package report

// Version is the version of the report's JSON.
const Version = 1

// Status is a report's verdict, or one gate's part in it.
type Status string

// A verdict is never Warn or Off.
const (
	Pass          Status = "pass"
	Warn          Status = "warn"
	NeedsApproval Status = "needs_approval"
	Blocked       Status = "blocked"
	Off           Status = "off"
)

// Report says what a branch would do and whether it may be published.
type Report struct {
	Version int    `json:"version"`
	Branch  string `json:"branch"`
	Verdict Status `json:"verdict"`
	// Digest identifies this audit: the same on any machine, for any actor.
	Digest string `json:"digest"`
	// ChangeDigest identifies the branch's own change, and survives a rebase.
	ChangeDigest string     `json:"change_digest"`
	Tables       []Table    `json:"tables"`
	KPIs         []KPI      `json:"kpis"`
	Gates        []Gate     `json:"gates"`
	Downstream   []Consumer `json:"downstream,omitempty"`
	// SetAside has an entry for each side table that gains rows.
	SetAside []SetAside `json:"set_aside,omitempty"`
	// DefinitionChanges say how the config's KPIs, limits and gates differ from those that were last sealed.
	DefinitionChanges []DefinitionChange `json:"definition_changes,omitempty"`
	// Against is set by `eval --against`.
	Against *Comparison `json:"against,omitempty"`
	// Authors are the known authors of the branch's commits.
	Authors   []string   `json:"authors,omitempty"`
	Approvals []Approval `json:"approvals,omitempty"`
	// SharesKeyWith maps a name to another of the same signer. It is only for saying who must sign, and isn't stored.
	SharesKeyWith map[string]string `json:"-"`
	// Leases are the ids of the leases that this audit relied on.
	Leases []string `json:"leases,omitempty"`
	// Warnings belong to no gate, and Notes are not warnings. Neither moves the verdict.
	Warnings []string `json:"warnings,omitempty"`
	Notes    []string `json:"notes,omitempty"`
	Scan     Scan     `json:"scan"`
	// Block is the ledger block that a publish sealed.
	Block *int64 `json:"block,omitempty"`
	// Undoes is the block that this one rolled back, if it is a rollback.
	Undoes int64 `json:"undoes,omitempty"`
	// ExactUndoOf is the block that the branch was proved to undo, with nothing left out and nothing added.
	ExactUndoOf int64 `json:"exact_undo_of,omitempty"`
	// RestoredAuthors wrote the change that such a branch brings back, if the block is a rollback.
	RestoredAuthors []string `json:"restored_authors,omitempty"`
	// BranchState is set in the audit of a branch that changes nothing because it was published.
	BranchState *BranchState `json:"branch_state,omitempty"`
	// Erased marks a kept record: what an erasure leaves of a block's report. Removed names the parts that the report had and it lacks.
	Erased  bool     `json:"erased,omitempty"`
	Removed []string `json:"removed,omitempty"`
}

// Table is a table that has the branch, or that the audit read.
type Table struct {
	Name         string  `json:"name"`
	UUID         string  `json:"uuid"`
	BaseSnapshot *string `json:"base_snapshot"`
	HeadSnapshot *string `json:"head_snapshot"`
	FastForward  bool    `json:"fast_forward"`
	// Changed reports that publishing would move main or the schema.
	Changed      bool  `json:"changed"`
	RowsAdded    int64 `json:"rows_added"`
	RowsRemoved  int64 `json:"rows_removed"`
	FilesAdded   int   `json:"files_added"`
	FilesRemoved int   `json:"files_removed"`
	// RowsChanged counts the removed rows whose key an added row has. Both of those counts
	// include them. It is nil if the table has no key, or loses no row.
	RowsChanged *int64 `json:"rows_changed,omitempty"`
	// Place is where the config governs the table.
	Place *Place `json:"place,omitempty"`
}

// Consumer is a downstream reader of changed tables.
type Consumer struct {
	Name     string   `json:"name"`
	Owner    string   `json:"owner,omitempty"`
	Critical bool     `json:"critical"`
	Tables   []string `json:"tables"`
}

// Scan counts the distinct data and delete files that this run opened.
type Scan struct {
	FilesRead int   `json:"files_read"`
	BytesRead int64 `json:"bytes_read"`
	// FullScans names the measures that had to read whole tables, and why.
	FullScans []FullScan `json:"full_scans,omitempty"`
}

// FullScan is a measure whose cost followed the table and not the change.
type FullScan struct {
	Measure string `json:"measure"`
	Reason  string `json:"reason"`
}

// Place is a line of the config or of a policy. File is relative to the config's folder.
type Place struct {
	File string `json:"file" jsonschema:"The file, relative to the config's folder."`
	Line int    `json:"line" jsonschema:"The line, from 1."`
}
