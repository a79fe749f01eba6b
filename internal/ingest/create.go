package ingest

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"

	"github.com/wapgate/wapgate/internal/ingest/datafile"
	"github.com/wapgate/wapgate/internal/ingest/setting"
	"github.com/wapgate/wapgate/internal/ingest/source"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/support/option"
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
	schema, err := datafile.ArrowSchema(im.schema)
	if err != nil {
		return err
	}
	return im.pass(ctx, "Checking", im.taken(), func(in *input, block source.Block, awaitTurn func() error) error {
		return im.convert(in, block, schema, func(arrow.RecordBatch) error { return awaitTurn() })
	})
}

var (
	partitionTerm = regexp.MustCompile(`^(?i)(identity|year|month|day|hour|bucket|truncate)s?\s*\((?:\s*(\d+)\s*,)?(.+?)(?:,\s*(\d+)\s*)?\)$`)
	partitionList = regexp.MustCompile(`(?:\([^)]*\)|[^,(])+`)
)

func (im *importer) partitionSpec() (iceberg.PartitionSpec, error) {
	var fields []iceberg.PartitionOption
	for _, list := range im.PartitionBy {
		terms := partitionList.FindAllString(list, -1)
		if strings.Count(list, "(") != strings.Count(list, ")") {
			terms = []string{list}
		}
		for _, term := range terms {
			field, err := im.partitionField(strings.TrimSpace(term))
			if err != nil {
				return iceberg.PartitionSpec{}, option.Errorf("%s %s: %w", setting.PartitionBy, shellWord(term), err)
			}
			fields = append(fields, field)
		}
	}
	spec, err := iceberg.NewPartitionSpecOpts(fields...)
	if err != nil {
		return spec, option.Errorf("%s: %w", setting.PartitionBy, err)
	}
	return spec, nil
}

func (im *importer) partitionField(term string) (iceberg.PartitionOption, error) {
	const forms = "write COLUMN, year(COLUMN), month(COLUMN), day(COLUMN), hour(COLUMN), bucket(N, COLUMN) or truncate(N, COLUMN)"
	kind, name, width := "identity", term, ""
	if m := partitionTerm.FindStringSubmatch(term); m != nil {
		kind, name, width = strings.ToLower(m[1]), strings.TrimSpace(m[3]), m[2]+m[4]
	}
	at, _, _ := indexFields(im.schema.Fields()).find(name)
	n, _ := strconv.ParseInt(width, 10, 32)
	sized := kind == "bucket" || kind == "truncate"
	switch {
	case at == ambiguous && strings.Contains(name, "("), sized != (n > 0):
		return nil, errors.New(forms)
	case at == ambiguous:
		return nil, im.errNoColumn(name)
	}
	source, spelt := im.schema.Field(at), kind
	if sized {
		spelt = fmt.Sprintf("%s[%d]", kind, n)
	}
	transform, err := iceberg.ParseTransform(spelt)
	if err != nil {
		return nil, err
	}
	if _, nested := source.Type.(iceberg.NestedType); nested || !transform.CanTransform(source.Type) {
		return nil, option.Errorf("%s is %s, which has no %s; choose another column, or set its type with %s", source.Name, typeName(source.Type), kind, setting.Types)
	}
	fieldName := source.Name
	if kind != "identity" {
		fieldName += "_" + kind
	}
	return iceberg.AddPartitionFieldBySourceID(source.ID, fieldName, transform, im.schema, nil), nil
}

// checkPartitioning lets the command that created a table be run again, but
// not ask in vain for other partitions.
func (im *importer) checkPartitioning() error {
	if len(im.PartitionBy) == 0 {
		return nil
	}
	want, err := im.partitionSpec()
	if err != nil {
		return err
	}
	terms := func(spec iceberg.PartitionSpec) (out []string) {
		for _, field := range spec.Fields() {
			name, _ := im.schema.FindColumnName(field.SourceID())
			out = append(out, fmt.Sprintf("%s(%s)", field.Transform, name))
		}
		return out
	}
	if has := terms(im.target.table.Spec()); !slices.Equal(has, terms(want)) {
		return option.Errorf("%s exists already, with the partitioning [%s], which import doesn't change; leave out %s", im.Table, strings.Join(has, ", "), setting.PartitionBy)
	}
	return nil
}
