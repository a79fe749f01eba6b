package catalogs

import (
	"context"
	"errors"
	"iter"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
)

// Offline stands where no catalog was opened, and refuses every call.
type Offline struct{}

// ErrOffline is its answer.
var ErrOffline = errors.New("this needs the catalog, but the engine was opened with Offline")

func (Offline) CatalogType() catalog.Type { return "offline" }

func (Offline) LoadTable(context.Context, table.Identifier) (*table.Table, error) {
	return nil, ErrOffline
}

func (Offline) CreateTable(context.Context, table.Identifier, *iceberg.Schema, ...catalog.CreateTableOpt) (*table.Table, error) {
	return nil, ErrOffline
}

func (Offline) CommitTable(context.Context, table.Identifier, []table.Requirement, []table.Update) (table.Metadata, string, error) {
	return nil, "", ErrOffline
}

func (Offline) RenameTable(context.Context, table.Identifier, table.Identifier) (*table.Table, error) {
	return nil, ErrOffline
}

func (Offline) DropTable(context.Context, table.Identifier) error { return ErrOffline }

func (Offline) CheckTableExists(context.Context, table.Identifier) (bool, error) {
	return false, ErrOffline
}

func (Offline) ListTables(context.Context, table.Identifier) iter.Seq2[table.Identifier, error] {
	return func(yield func(table.Identifier, error) bool) { yield(nil, ErrOffline) }
}

func (Offline) ListNamespaces(context.Context, table.Identifier) ([]table.Identifier, error) {
	return nil, ErrOffline
}

func (Offline) CreateNamespace(context.Context, table.Identifier, iceberg.Properties) error {
	return ErrOffline
}

func (Offline) DropNamespace(context.Context, table.Identifier) error { return ErrOffline }

func (Offline) CheckNamespaceExists(context.Context, table.Identifier) (bool, error) {
	return false, ErrOffline
}

func (Offline) LoadNamespaceProperties(context.Context, table.Identifier) (iceberg.Properties, error) {
	return nil, ErrOffline
}

func (Offline) UpdateNamespaceProperties(context.Context, table.Identifier, []string, iceberg.Properties) (catalog.PropertiesUpdateSummary, error) {
	return catalog.PropertiesUpdateSummary{}, ErrOffline
}
