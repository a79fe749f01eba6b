package catalogs

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/support/panics"
)

// metastore is Glue or Hive, which commit one table at a time.
type metastore struct {
	props   map[string]string
	storage *storage
	// pointers loads and commits. iceberg-go's client does the rest.
	pointers Pointers
	// shared is Glue's client. Hive's takes one call at a time and never
	// reconnects, so there each call has its own.
	shared catalog.Catalog
}

// hiveTimeout bounds a call, a commit's wait for its lock included.
const hiveTimeout = 3 * time.Minute

func openMetastore(ctx context.Context, props map[string]string) (_ catalog.Catalog, err error) {
	m := &metastore{props: props, storage: newStorage(props)}
	connect, ok := linked[m.CatalogType()]
	if !ok {
		return nil, fmt.Errorf("support for %s catalogs is not linked in: %s", m.CatalogType(), linkHint)
	}
	if m.pointers, err = connect(ctx, props); err != nil {
		return nil, fmt.Errorf("open the %s catalog: %w", m.CatalogType(), err)
	}
	if sharer, ok := m.pointers.(Sharer); ok {
		m.shared = sharer.Shared()
	} else if err := m.do(ctx, func(catalog.Catalog) error { return nil }); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *metastore) connect(ctx context.Context) (catalog.Catalog, error) {
	cat, err := catalog.Load(ctx, m.props["name"], m.props)
	if err != nil {
		return nil, fmt.Errorf("open the %s catalog: %w", m.CatalogType(), err)
	}
	return cat, nil
}

// call runs f with iceberg-go's client.
func call[T any](ctx context.Context, m *metastore, f func(catalog.Catalog) (T, error)) (T, error) {
	return bounded(ctx, m, func() (none T, _ error) {
		if m.shared != nil {
			return f(m.shared)
		}
		cat, err := m.connect(ctx)
		if err != nil {
			return none, err
		}
		defer func() { _ = Close(cat) }() // the answer stands
		return f(cat)
	})
}

// bounded runs f. A call to Hive cannot be interrupted, so one that outlasts its context is left behind.
func bounded[T any](ctx context.Context, m *metastore, f func() (T, error)) (T, error) {
	if m.CatalogType() != catalog.Hive {
		return f()
	}
	ctx, cancel := context.WithTimeoutCause(ctx, hiveTimeout, fmt.Errorf("the metastore at %s did not answer within %v", m.props["uri"], hiveTimeout))
	defer cancel()
	return panics.Until(ctx, f)
}

func (m *metastore) do(ctx context.Context, f func(catalog.Catalog) error) error {
	_, err := call(ctx, m, func(c catalog.Catalog) (any, error) { return nil, f(c) })
	return err
}

// onEntry runs a call to m.pointers about one table.
func onEntry[T any](ctx context.Context, m *metastore, ident table.Identifier, f func() (T, error)) (none T, _ error) {
	if len(ident) != 2 {
		return none, fmt.Errorf("%w: %s; a table in %s is named database.table", catalog.ErrNoSuchTable, dotted(ident), m.CatalogType())
	}
	return bounded(ctx, m, f)
}

func (m *metastore) CatalogType() catalog.Type { return catalog.Type(m.props["type"]) }

func (m *metastore) Close() error { return Close(m.shared) }

func (m *metastore) LoadTable(ctx context.Context, ident table.Identifier) (*table.Table, error) {
	return m.storage.load(ctx, m, ident, func() (string, error) {
		return onEntry(ctx, m, ident, func() (string, error) { return m.pointers.Locate(ctx, ident[0], ident[1]) })
	})
}

func (m *metastore) CreateTable(ctx context.Context, ident table.Identifier, schema *iceberg.Schema, opts ...catalog.CreateTableOpt) (*table.Table, error) {
	return createTable(ctx, m, ident, schema, opts)
}

func (m *metastore) RenameTable(ctx context.Context, from, to table.Identifier) (*table.Table, error) {
	if _, err := call(ctx, m, func(c catalog.Catalog) (*table.Table, error) { return c.RenameTable(ctx, from, to) }); err != nil {
		return nil, err
	}
	return m.LoadTable(ctx, to)
}

func (m *metastore) CommitTable(ctx context.Context, ident table.Identifier, requirements []table.Requirement, updates []table.Update) (table.Metadata, string, error) {
	if Creates(requirements) {
		return createStaged(ctx, m, ident, updates)
	}
	commit := table.TableCommit{Identifier: ident, Requirements: requirements, Updates: updates}
	d, err := onEntry(ctx, m, ident, func() (d *draft, _ error) {
		err := m.pointers.Swap(ctx, ident[0], ident[1], func(location string) (_ Move, err error) {
			if d, err = m.storage.draft(ctx, commit, location); err != nil {
				return Move{}, err
			}
			return d.Move, nil
		})
		return d, err
	})
	if err != nil && d != nil {
		err = m.outcome(ctx, d, err)
	}
	if err != nil {
		return nil, "", err
	}
	m.storage.landed(d, func(string) bool { return false }) // A metastore has no cheap way to tell.
	return d.After, d.To, nil
}

// outcome judges a swap that reported a failure. A client repeats a request whose
// answer was lost, and is then told of a conflict with itself. So the table decides,
// and the draft's file is never discarded.
func (m *metastore) outcome(ctx context.Context, d *draft, failure error) error {
	t, err := m.LoadTable(ctx, d.ident)
	if err != nil {
		// It wraps neither error, since neither proves that nothing changed.
		return fmt.Errorf("%v; whether the commit landed is unknown: %v", failure, err)
	}
	isDraft := func(entry table.MetadataLogEntry) bool { return entry.MetadataFile == d.To }
	if t.MetadataLocation() == d.To || slices.ContainsFunc(slices.Collect(t.Metadata().PreviousFiles()), isDraft) {
		return nil
	}
	return failure
}

func (m *metastore) ListTables(ctx context.Context, namespace table.Identifier) iter.Seq2[table.Identifier, error] {
	return func(yield func(table.Identifier, error) bool) {
		idents, err := call(ctx, m, func(c catalog.Catalog) (idents []table.Identifier, _ error) {
			for ident, err := range c.ListTables(ctx, namespace) {
				if err != nil {
					return nil, err
				}
				idents = append(idents, ident)
			}
			return idents, nil
		})
		if err != nil {
			yield(nil, err)
		}
		for _, ident := range idents {
			if !yield(ident, nil) {
				return
			}
		}
	}
}

func (m *metastore) ListNamespaces(ctx context.Context, parent table.Identifier) ([]table.Identifier, error) {
	return call(ctx, m, func(c catalog.Catalog) ([]table.Identifier, error) { return c.ListNamespaces(ctx, parent) })
}

func (m *metastore) CheckTableExists(ctx context.Context, ident table.Identifier) (bool, error) {
	return call(ctx, m, func(c catalog.Catalog) (bool, error) { return c.CheckTableExists(ctx, ident) })
}

func (m *metastore) CheckNamespaceExists(ctx context.Context, namespace table.Identifier) (bool, error) {
	return call(ctx, m, func(c catalog.Catalog) (bool, error) { return c.CheckNamespaceExists(ctx, namespace) })
}

func (m *metastore) CreateNamespace(ctx context.Context, namespace table.Identifier, props iceberg.Properties) error {
	return m.do(ctx, func(c catalog.Catalog) error { return c.CreateNamespace(ctx, namespace, props) })
}

func (m *metastore) DropNamespace(ctx context.Context, namespace table.Identifier) error {
	return m.do(ctx, func(c catalog.Catalog) error { return c.DropNamespace(ctx, namespace) })
}

func (m *metastore) LoadNamespaceProperties(ctx context.Context, namespace table.Identifier) (iceberg.Properties, error) {
	return call(ctx, m, func(c catalog.Catalog) (iceberg.Properties, error) { return c.LoadNamespaceProperties(ctx, namespace) })
}

func (m *metastore) UpdateNamespaceProperties(ctx context.Context, namespace table.Identifier, removals []string, updates iceberg.Properties) (catalog.PropertiesUpdateSummary, error) {
	return call(ctx, m, func(c catalog.Catalog) (catalog.PropertiesUpdateSummary, error) {
		return c.UpdateNamespaceProperties(ctx, namespace, removals, updates)
	})
}

func (m *metastore) DropTable(ctx context.Context, ident table.Identifier) error {
	return m.do(ctx, func(c catalog.Catalog) error { return c.DropTable(ctx, ident) })
}
