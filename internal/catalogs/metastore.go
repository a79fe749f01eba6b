package catalogs

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
)

// metastore is Glue or Hive, which commit one table at a time.
type metastore struct {
	catalog.Catalog
	storage *storage
	// calls is nil unless the client, as Hive's does, has one connection that
	// takes one call at a time.
	calls *sync.Mutex
}

func openMetastore(ctx context.Context, props map[string]string) (catalog.Catalog, error) {
	cat, err := catalog.Load(ctx, props["name"], props)
	if errors.Is(err, catalog.ErrCatalogNotFound) {
		return nil, fmt.Errorf("support for %s catalogs is not linked in: %s", props["type"], linkHint)
	}
	if err != nil {
		return nil, fmt.Errorf("open the %s catalog: %w", props["type"], err)
	}
	m := &metastore{Catalog: cat, storage: newStorage(props)}
	if cat.CatalogType() == catalog.Hive {
		m.calls = new(sync.Mutex)
	}
	return m, nil
}

func (m *metastore) lock() (unlock func()) {
	if m.calls == nil {
		return func() {}
	}
	m.calls.Lock()
	return m.calls.Unlock
}

func (m *metastore) Close() error { return Close(m.Catalog) }

func (m *metastore) LoadTable(ctx context.Context, ident table.Identifier) (*table.Table, error) {
	defer m.lock()()
	t, err := m.Catalog.LoadTable(ctx, ident)
	if err != nil {
		return nil, err
	}
	return m.storage.attach(t, m), nil
}

func (m *metastore) CreateTable(ctx context.Context, ident table.Identifier, schema *iceberg.Schema, opts ...catalog.CreateTableOpt) (*table.Table, error) {
	defer m.lock()()
	t, err := m.Catalog.CreateTable(ctx, ident, schema, opts...)
	if err != nil {
		return nil, err
	}
	return m.storage.attach(t, m), nil
}

func (m *metastore) CommitTable(ctx context.Context, ident table.Identifier, requirements []table.Requirement, updates []table.Update) (table.Metadata, string, error) {
	defer m.lock()()
	metadata, location, err := m.Catalog.CommitTable(ctx, ident, requirements, updates)
	// These clients check requirements themselves, and give a failure no type.
	if err != nil && strings.HasPrefix(strings.ToLower(err.Error()), "requirement failed") {
		err = fmt.Errorf("%w: table %s: %w", table.ErrCommitFailed, dotted(ident), err)
	}
	return metadata, location, err
}

func (m *metastore) ListTables(ctx context.Context, namespace table.Identifier) iter.Seq2[table.Identifier, error] {
	return func(yield func(table.Identifier, error) bool) {
		// The list is read whole first, since the caller may load tables as it goes.
		var idents []table.Identifier
		var failure error
		unlock := m.lock()
		for ident, err := range m.Catalog.ListTables(ctx, namespace) {
			if failure = err; err != nil {
				break
			}
			idents = append(idents, ident)
		}
		unlock()
		if failure != nil {
			yield(nil, failure)
			return
		}
		for _, ident := range idents {
			if !yield(ident, nil) {
				return
			}
		}
	}
}

func (m *metastore) ListNamespaces(ctx context.Context, parent table.Identifier) ([]table.Identifier, error) {
	defer m.lock()()
	return m.Catalog.ListNamespaces(ctx, parent)
}

func (m *metastore) CheckTableExists(ctx context.Context, ident table.Identifier) (bool, error) {
	defer m.lock()()
	return m.Catalog.CheckTableExists(ctx, ident)
}

func (m *metastore) CheckNamespaceExists(ctx context.Context, namespace table.Identifier) (bool, error) {
	defer m.lock()()
	return m.Catalog.CheckNamespaceExists(ctx, namespace)
}

func (m *metastore) CreateNamespace(ctx context.Context, namespace table.Identifier, props iceberg.Properties) error {
	defer m.lock()()
	return m.Catalog.CreateNamespace(ctx, namespace, props)
}

func (m *metastore) DropNamespace(ctx context.Context, namespace table.Identifier) error {
	defer m.lock()()
	return m.Catalog.DropNamespace(ctx, namespace)
}

func (m *metastore) LoadNamespaceProperties(ctx context.Context, namespace table.Identifier) (iceberg.Properties, error) {
	defer m.lock()()
	return m.Catalog.LoadNamespaceProperties(ctx, namespace)
}

func (m *metastore) UpdateNamespaceProperties(ctx context.Context, namespace table.Identifier, removals []string, updates iceberg.Properties) (catalog.PropertiesUpdateSummary, error) {
	defer m.lock()()
	return m.Catalog.UpdateNamespaceProperties(ctx, namespace, removals, updates)
}

func (m *metastore) DropTable(ctx context.Context, ident table.Identifier) error {
	defer m.lock()()
	return m.Catalog.DropTable(ctx, ident)
}

func (m *metastore) RenameTable(ctx context.Context, from, to table.Identifier) (*table.Table, error) {
	defer m.lock()()
	return m.Catalog.RenameTable(ctx, from, to)
}
