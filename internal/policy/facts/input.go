// Package facts is the input of the Rego gates. Its JSON is a public format, and
// the input's JSON Schema and reference are generated from these types.
package facts

import (
	"encoding/json"

	"github.com/wapgate/wapgate/internal/report"
)

// Version is the version of the input's JSON.
const Version = 1

// Number is an exact decimal, which reaches Rego as a number.
type Number = json.Number

// The values of [Input.Action].
const (
	ActionPublish  = "publish"
	ActionRollback = "rollback"
)

// Input is everything that a gate may read.
type Input struct {
	Version    int                         `json:"version" jsonschema:"The version of this format."`
	Branch     string                      `json:"branch" jsonschema:"The branch's name."`
	Action     string                      `json:"action" jsonschema:"What the change is: publish or rollback."`
	Actor      string                      `json:"actor" jsonschema:"Who acts; empty if unknown."`
	Now        string                      `json:"now" jsonschema:"The wall clock, in RFC 3339 and UTC."`
	Tables     map[string]*Table           `json:"tables" jsonschema:"The tables that have the branch or that the audit read, by name."`
	KPIs       map[string]*KPI             `json:"kpis" jsonschema:"The KPIs, by name."`
	Queries    map[string][]map[string]any `json:"queries" jsonschema:"The masked rows of the queries that this gate declares, by name."`
	People     map[string]Person           `json:"people" jsonschema:"The people of the config, by name."`
	Leases     []Lease                     `json:"leases" jsonschema:"Every lease on record, valid or not."`
	Downstream map[string]Consumer         `json:"downstream" jsonschema:"The consumers that read a changed table, by name."`
	// ExpectedTables comes from a flag, so it is no part of the digest.
	ExpectedTables []string `json:"expected_tables" jsonschema:"The tables that --expect-table named."`
	// ExactKPIs is KPIs with nothing withheld, or nil if nothing is. It is judged, and never shown.
	ExactKPIs map[string]*KPI `json:"-"`

	Gates
}

// Table is a table's entry in the input.
type Table struct {
	Name         string   `json:"name" jsonschema:"The table's name."`
	UUID         string   `json:"uuid" jsonschema:"The table's Iceberg UUID."`
	Owner        string   `json:"owner" jsonschema:"The role that signs destructive changes; empty if none is named."`
	BaseSnapshot *string  `json:"base_snapshot" jsonschema:"Main's snapshot id; null if the table is empty."`
	HeadSnapshot *string  `json:"head_snapshot" jsonschema:"The branch's snapshot id."`
	FastForward  bool     `json:"fast_forward" jsonschema:"False if main has moved, so that the figures are those of a replay."`
	Changed      bool     `json:"changed" jsonschema:"Whether publishing would move main or the schema."`
	RowsAdded    int64    `json:"rows_added" jsonschema:"Real rows added, without those that differ from a removed row only within volatile and tolerance."`
	RowsRemoved  int64    `json:"rows_removed" jsonschema:"Real rows removed, likewise."`
	FilesAdded   int      `json:"files_added" jsonschema:"Data files that are new."`
	FilesRemoved int      `json:"files_removed" jsonschema:"Data files that are gone."`
	BytesAdded   int64    `json:"bytes_added" jsonschema:"The size of the new data files."`
	Columns      []Column `json:"columns" jsonschema:"The head's columns."`
	Commits      []Commit `json:"commits" jsonschema:"The branch's own commits, oldest first."`
	// Stamp is the one column in which the branch changes all of main's rows, if that may be a load's stamp.
	Stamp string `json:"-"`
}

// Column is a column of a table's head.
type Column struct {
	Name     string   `json:"name" jsonschema:"The column's name."`
	Type     string   `json:"type" jsonschema:"Its Iceberg type."`
	Required bool     `json:"required" jsonschema:"Whether it can't be null."`
	Tags     []string `json:"tags" jsonschema:"Its tags and those of the fields inside it, in lower case."`
}

// Commit is a snapshot of the branch.
type Commit struct {
	Snapshot  string `json:"snapshot" jsonschema:"The snapshot's id."`
	Time      string `json:"time" jsonschema:"When it was committed, in RFC 3339 and UTC."`
	Author    string `json:"author" jsonschema:"Who claims to have written it; empty if unknown."`
	Operation string `json:"operation" jsonschema:"What its summary calls it, which proves nothing."`
}

// Person is someone who can sign.
type Person struct {
	Roles []string `json:"roles" jsonschema:"The person's roles."`
}

// Lease is a grant of access to restricted columns.
type Lease struct {
	ID      string `json:"id" jsonschema:"The lease's id."`
	To      string `json:"to" jsonschema:"Who holds it."`
	Tag     string `json:"tag" jsonschema:"The tag that it opens, in lower case."`
	Table   string `json:"table" jsonschema:"The one table that it opens; empty for all."`
	Column  string `json:"column" jsonschema:"The one column that it opens; empty for all."`
	Expires string `json:"expires" jsonschema:"When it ends, in RFC 3339 and UTC."`
	State   string `json:"state" jsonschema:"One of active, expired, revoked and unauthorized (not signed by security)."`
}

// Consumer is a downstream reader.
type Consumer struct {
	Owner    string   `json:"owner" jsonschema:"The role that owns it."`
	Critical bool     `json:"critical" jsonschema:"Whether the config calls it critical."`
	Tables   []string `json:"tables" jsonschema:"The changed tables that it reads, directly or not."`
}

// Place is a line of the config.
type Place = report.Place

// Sample is a few masked rows, as text.
type Sample = report.Sample
