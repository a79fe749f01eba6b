package ingest

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"

	"github.com/wapgate/wapgate/internal/ingest/source"
	"github.com/wapgate/wapgate/internal/lake"
)

// create makes the table, with nothing on main.
func (im *importer) create(ctx context.Context) error {
	spec, err := im.partitionSpec()
	if err != nil {
		return err
	}
	if err := im.rehearse(ctx); err != nil {
		return err
	}
	cat, ident := im.lake.Catalog(), lake.Ident(im.Table)
	namespace := catalog.NamespaceFromIdent(ident)
	if exists, _ := cat.CheckNamespaceExists(ctx, namespace); !exists {
		// Another job may create it first. If it is still missing, creating the table says so.
		err = cat.CreateNamespace(ctx, namespace, nil)
	}
	created, failed := cat.CreateTable(ctx, ident, im.schema, catalog.WithPartitionSpec(&spec))
	if failed != nil {
		if exists, _ := cat.CheckTableExists(ctx, ident); exists {
			if _, err := im.open(ctx); errors.Is(err, catalog.ErrNoSuchTable) {
				return fmt.Errorf("%v; publish or delete that branch first", err)
			}
			return fmt.Errorf("%w: %w", errStale, failed)
		}
		return fmt.Errorf("creating %s: %w", im.Table, errors.Join(failed, err))
	}
	im.created = created
	if im.target, err = im.open(ctx); err != nil {
		return err
	}
	// The catalog numbers the fields its own way, in the same order.
	if typeName(&iceberg.StructType{FieldList: im.target.Schema.Fields()}) != typeName(&iceberg.StructType{FieldList: im.schema.Fields()}) {
		return errStale
	}
	im.schema, im.result.Created = im.target.Schema, true
	return nil
}

// rehearse converts every cell without writing, so that a bad one makes no
// table at all: not every catalog lets one be withdrawn.
// Large delimited files skip this when the survey has shown that all cells fit.
func (im *importer) rehearse(ctx context.Context) error {
	const large = 32 << 20
	var size int64
	proven := len(im.Types) == 0
	for _, in := range im.taken() {
		size, proven = size+in.Size, proven && in.layout.Format == source.CSV
	}
	im.root.walk(func(c *column) {
		all, _ := c.sum()
		_, zoned := c.Type.(iceberg.TimestampTzType)
		proven = proven && (!c.tokenized || len(im.MaskKey) > 0) && !zoned && !all.finerThanMicros
	})
	if proven && size > large {
		return nil
	}
	return im.dryRun(ctx, func() error { return nil })
}
