package catalogs

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
)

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
