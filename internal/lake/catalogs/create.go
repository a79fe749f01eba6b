package catalogs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/tablemeta"
)

// NamespaceLocation is the folder of a namespace's new tables: the one in its
// properties, or else one in the catalog's warehouse. It is empty if there is neither.
func NamespaceLocation(cat catalog.Catalog, namespace table.Identifier, props iceberg.Properties) string {
	warehouse := storageOf(cat).props["warehouse"]
	if props["location"] != "" || warehouse == "" {
		return props["location"]
	}
	return strings.TrimSuffix(warehouse, "/") + "/" + dotted(namespace) + ".db"
}

// NewLocation chooses a new table's folder as the catalog's other clients do, unless one was asked for.
func NewLocation(ctx context.Context, cat catalog.Catalog, ident table.Identifier, asked string) (string, error) {
	namespace, name := catalog.NamespaceFromIdent(ident), catalog.TableNameFromIdent(ident)
	props, err := cat.LoadNamespaceProperties(ctx, namespace)
	switch folder := NamespaceLocation(cat, namespace, props); {
	case err != nil:
		return "", err
	case asked != "":
		return strings.TrimSuffix(asked, "/"), nil
	case folder != "":
		return strings.TrimSuffix(folder, "/") + "/" + name, nil
	}
	return "", fmt.Errorf("%w: there is no place for the new table %s: set catalog.warehouse", iceberg.ErrInvalidArgument, dotted(ident))
}

func createTable(ctx context.Context, cat catalog.Catalog, ident table.Identifier, schema *iceberg.Schema, opts []catalog.CreateTableOpt) (*table.Table, error) {
	if err := catalog.ValidateTableIdentifier(ident); err != nil {
		return nil, err
	}
	var cfg catalog.CreateTableCfg
	for _, opt := range opts {
		opt(&cfg)
	}
	if exists, _ := cat.CheckTableExists(ctx, ident); exists {
		return nil, fmt.Errorf("%w: %s", catalog.ErrTableAlreadyExists, dotted(ident))
	}
	location, err := NewLocation(ctx, cat, ident, cfg.Location)
	if err != nil {
		return nil, err
	}
	metadata, err := tablemeta.New(schema, nil, cfg.PartitionSpec, cfg.SortOrder, location, cfg.Properties)
	if err != nil {
		return nil, err
	}
	if _, err := CreateFrom(ctx, cat, ident, metadata); err != nil {
		return nil, err
	}
	return cat.LoadTable(ctx, ident)
}

// Creates reports that a commit with these requirements ends a staged create.
func Creates(requirements []table.Requirement) bool {
	return slices.ContainsFunc(requirements, func(r table.Requirement) bool { return r.GetType() == table.AssertCreate().GetType() })
}

// createStaged is the commit that ends a staged create.
func createStaged(ctx context.Context, cat catalog.Catalog, ident table.Identifier, updates []table.Update) (table.Metadata, string, error) {
	metadata, err := tablemeta.Build(updates)
	if err != nil {
		return nil, "", fmt.Errorf("%w: table %s cannot be created: %w", ErrRejected, dotted(ident), err)
	}
	location, err := CreateFrom(ctx, cat, ident, metadata)
	if errors.Is(err, catalog.ErrTableAlreadyExists) {
		err = fmt.Errorf("%w: %w", table.ErrCommitFailed, err)
	}
	if err != nil {
		return nil, "", err
	}
	return metadata, location, nil
}

// CreateFrom makes a table of exactly this metadata, and returns its file's location.
// CreateTable would assign new field and spec ids, which files already written do not have.
func CreateFrom(ctx context.Context, cat catalog.Catalog, ident table.Identifier, metadata *tablemeta.Document) (string, error) {
	d := &draft{Move: Move{After: metadata}, ident: ident}
	if err := storageOf(cat).write(ctx, d, 0); err != nil {
		return "", fmt.Errorf("%w: %w", ErrRejected, err)
	}
	return d.To, Register(ctx, cat, ident, d.To)
}
