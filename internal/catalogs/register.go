package catalogs

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
)

// storageOf is the storage that a catalog's own properties open.
func storageOf(cat catalog.Catalog) *storage {
	switch c := cat.(type) {
	case *SQL:
		return c.storage
	case *REST:
		return c.storage
	case *metastore:
		return c.storage
	}
	return newStorage(nil)
}

// ReadAt reads a metadata file that the catalog need not point to.
func ReadAt(ctx context.Context, cat catalog.Catalog, ident table.Identifier, location string) (*table.Table, error) {
	t, err := table.NewFromLocation(ctx, ident, location, storageOf(cat).files(location), cat)
	if err != nil {
		return nil, fmt.Errorf("read the metadata at %s: %w", location, err)
	}
	return t, nil
}

// CreateFrom makes a table of exactly this metadata. CreateTable would assign
// new field and spec ids, which files already written do not have.
func CreateFrom(ctx context.Context, cat catalog.Catalog, ident table.Identifier, metadata table.Metadata) error {
	provider, err := Locations(metadata)
	d := &draft{metadata: metadata}
	if err == nil {
		d.to, err = provider.NewTableMetadataFileLocation(0)
	}
	if err == nil {
		d.fs, err = storageOf(cat).files(d.to)(ctx)
	}
	if err == nil {
		err = d.write()
	}
	if err != nil {
		d.discard()
		return fmt.Errorf("%w: write the metadata of table %s: %w", ErrRejected, dotted(ident), err)
	}
	return Register(ctx, cat, ident, d.to)
}

// Register gives a name that is free to an existing metadata file.
func Register(ctx context.Context, cat catalog.Catalog, ident table.Identifier, location string) error {
	if err := catalog.ValidateTableIdentifier(ident); err != nil {
		return err
	}
	namespace := catalog.NamespaceFromIdent(ident)
	if exists, err := cat.CheckNamespaceExists(ctx, namespace); err != nil {
		return err
	} else if !exists {
		return fmt.Errorf("%w: %s", catalog.ErrNoSuchNamespace, dotted(namespace))
	}
	switch c := cat.(type) {
	case *SQL:
		return c.register(ctx, ident, location)
	case *metastore:
		return c.do(ctx, func(client catalog.Catalog) error { return registerIn(ctx, client, ident, location) })
	}
	return registerIn(ctx, cat, ident, location)
}

func registerIn(ctx context.Context, cat catalog.Catalog, ident table.Identifier, location string) error {
	registrar, ok := cat.(interface {
		RegisterTable(context.Context, table.Identifier, string) (*table.Table, error)
	})
	if !ok {
		return fmt.Errorf("register a table in a %s catalog: %w", cat.CatalogType(), errors.ErrUnsupported)
	}
	_, err := registrar.RegisterTable(ctx, ident, location)
	return err
}

func (c *SQL) register(ctx context.Context, ident table.Identifier, location string) error {
	columns, values := "catalog_name, table_namespace, table_name, metadata_location", "$1, $2, $3, $4"
	if c.typed {
		columns, values = columns+", iceberg_type", values+", 'TABLE'"
	}
	insert := "INSERT INTO iceberg_tables (" + columns + ") VALUES (" + values + ") ON CONFLICT DO NOTHING"
	result, err := c.db.ExecContext(ctx, insert, append(c.key(ident), location)...)
	if err != nil {
		return fmt.Errorf("register table %s in %s: %w", dotted(ident), c.db.label, err)
	}
	added, err := result.RowsAffected()
	if err == nil && added == 0 {
		err = fmt.Errorf("%w: %s", catalog.ErrTableAlreadyExists, dotted(ident))
	}
	return err
}
