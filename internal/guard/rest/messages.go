package rest

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/lake/tablemeta"
)

// TableID is a table's identifier in a body.
type TableID struct {
	Namespace []string `json:"namespace"`
	Name      string   `json:"name"`
}

// IDOf is the inverse of TableID.Ident.
func IDOf(ident table.Identifier) TableID { return TableID{ident[:len(ident)-1], ident[len(ident)-1]} }

// Ident joins the namespace and the name.
func (id TableID) Ident() table.Identifier { return append(slices.Clone(id.Namespace), id.Name) }

// Commit is a commit to one table. Its parts stay as they were sent, so that an
// update that iceberg-go does not know can still be passed on.
type Commit struct {
	Identifier   TableID           `json:"identifier"`
	Requirements []json.RawMessage `json:"requirements"`
	Updates      []json.RawMessage `json:"updates"`
}

// Parse reads the requirements and updates.
func (c Commit) Parse() (table.TableCommit, error) {
	var parsed struct {
		Requirements table.Requirements `json:"requirements"`
		Updates      tablemeta.Updates  `json:"updates"`
	}
	if err := tablemeta.Convert(c, &parsed); err != nil {
		return table.TableCommit{}, BadRequest("the commit cannot be read: %v", err)
	}
	return table.TableCommit{Identifier: c.Identifier.Ident(), Requirements: parsed.Requirements, Updates: parsed.Updates}, nil
}

// CommitOf is the inverse of Commit.Parse.
func CommitOf(commit table.TableCommit) (Commit, error) {
	var c Commit
	// The protocol wants empty lists, not nulls.
	err := tablemeta.Convert(map[string]any{
		"identifier":   IDOf(commit.Identifier),
		"requirements": append([]table.Requirement{}, commit.Requirements...),
		"updates":      tablemeta.Updates(commit.Updates),
	}, &c)
	return c, err
}

// Transaction is the body of CommitTransaction.
type Transaction struct {
	Commits []Commit `json:"table-changes"`
}

// Rename is the body of RenameTable.
type Rename struct {
	Source      TableID `json:"source"`
	Destination TableID `json:"destination"`
}

// Register is the body of RegisterTable.
type Register struct {
	Name      string `json:"name"`
	Location  string `json:"metadata-location"`
	Overwrite bool   `json:"overwrite,omitempty"`
}

// Read loads the table that is to be registered under ident.
func (r Register) Read(ctx context.Context, cat catalog.Catalog, ident table.Identifier) (*table.Table, error) {
	t, err := catalogs.ReadAt(ctx, cat, ident, r.Location)
	if err != nil {
		// A parser's message could quote a file that is no table's.
		return nil, BadRequest("there is no table metadata that wapgate can read at %s", r.Location)
	}
	return t, nil
}

// NewTable is the body of CreateTable.
type NewTable struct {
	Name       string                        `json:"name"`
	Location   string                        `json:"location"`
	Schema     json.RawMessage               `json:"schema"`
	Spec       *iceberg.UnboundPartitionSpec `json:"partition-spec"`
	Order      *table.UnboundSortOrder       `json:"write-order"`
	Stage      bool                          `json:"stage-create"`
	Properties iceberg.Properties            `json:"properties"`
}

// PartitionSpec is the one that the request asks for, or else none.
func (t NewTable) PartitionSpec() *iceberg.PartitionSpec {
	if t.Spec == nil {
		return iceberg.UnpartitionedSpec
	}
	return &t.Spec.PartitionSpec
}

// SortOrder is the one that the request asks for, or else none.
func (t NewTable) SortOrder() table.SortOrder {
	if t.Order == nil {
		return table.UnsortedSortOrder
	}
	return t.Order.SortOrder
}

// Loaded is the answer to a load, a create or a commit. A staged table has no location.
type Loaded struct {
	Location string         `json:"metadata-location,omitempty"`
	Metadata table.Metadata `json:"metadata"`
}

// settings is the answer to Config.
type settings struct {
	Defaults  map[string]string `json:"defaults"`
	Overrides map[string]string `json:"overrides"`
	Endpoints []Endpoint        `json:"endpoints,omitempty"`
}
