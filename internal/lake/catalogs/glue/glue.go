// Package glue links in AWS Glue. It moves a table's pointer itself, because
// iceberg-go's commit builds the table's entry anew and loses most of it.
package glue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	iceglue "github.com/apache/iceberg-go/catalog/glue"
	"github.com/apache/iceberg-go/table"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/storage/amazon"
)

func init() { catalogs.Link(catalog.Glue, connect) }

type pointers struct {
	client      *glue.Client
	catalogID   *string
	skipArchive bool
	// library is iceberg-go's client, under the same login.
	library catalog.Catalog
}

func connect(ctx context.Context, given map[string]string) (catalogs.Pointers, error) {
	props := iceberg.Properties(given)
	cfg, err := amazon.Config(ctx, props, amazon.Glue)
	if err != nil {
		return nil, err
	}
	p := &pointers{skipArchive: props.GetBool(iceglue.SkipArchive, iceglue.SkipArchiveDefault)}
	if id, ok := props[iceglue.CatalogIdKey]; ok {
		p.catalogID = &id
	}
	if endpoint := props[iceglue.Endpoint]; endpoint != "" {
		cfg.BaseEndpoint = &endpoint
	}
	if text, ok := props[iceglue.MaxRetries]; ok {
		if cfg.RetryMaxAttempts, err = strconv.Atoi(text); err != nil {
			return nil, fmt.Errorf("%s must be a whole number", iceglue.MaxRetries)
		}
	}
	if mode, ok := props[iceglue.RetryMode]; ok {
		if cfg.RetryMode, err = aws.ParseRetryMode(mode); err != nil {
			return nil, fmt.Errorf("%s: %w", iceglue.RetryMode, err)
		}
	}
	p.client = glue.NewFromConfig(cfg)
	p.library, err = iceglue.NewCatalog(iceglue.WithAwsConfig(cfg), iceglue.WithAwsProperties(given))
	return p, err
}

// Shared implements catalogs.Sharer.
func (p *pointers) Shared() catalog.Catalog { return p.library }

func (p *pointers) entry(ctx context.Context, database, name string) (*types.Table, string, error) {
	answer, err := p.client.GetTable(ctx, &glue.GetTableInput{CatalogId: p.catalogID, DatabaseName: &database, Name: &name})
	if _, missing := errors.AsType[*types.EntityNotFoundException](err); missing || err == nil && answer.Table == nil {
		return nil, "", fmt.Errorf("%w: %s.%s", catalog.ErrNoSuchTable, database, name)
	}
	if err != nil {
		return nil, "", fmt.Errorf("look up table %s.%s in Glue: %w", database, name, err)
	}
	location, err := catalogs.PointerIn(answer.Table.Parameters, database, name)
	return answer.Table, location, err
}

func (p *pointers) Locate(ctx context.Context, database, name string) (string, error) {
	_, location, err := p.entry(ctx, database, name)
	return location, err
}

func (p *pointers) Swap(ctx context.Context, database, name string, next func(string) (catalogs.Move, error)) error {
	entry, location, err := p.entry(ctx, database, name)
	if err != nil {
		return err
	}
	if entry.VersionId == nil {
		return fmt.Errorf("%w: Glue gives table %s.%s no version, so a commit could overwrite another writer's", catalogs.ErrRejected, database, name)
	}
	move, err := next(location)
	if err != nil || move.To == move.From {
		return err
	}
	_, err = p.client.UpdateTable(ctx, &glue.UpdateTableInput{
		CatalogId: p.catalogID, DatabaseName: &database, TableInput: moved(entry, move), VersionId: entry.VersionId, SkipArchive: &p.skipArchive,
	})
	if _, lost := errors.AsType[*types.ConcurrentModificationException](err); lost {
		err = fmt.Errorf("%w: %w", table.ErrCommitFailed, err)
	}
	if err != nil {
		return fmt.Errorf("commit to table %s.%s in Glue: %w", database, name, err)
	}
	return nil
}

// moved is the entry after a move. An update replaces the whole entry, so all that Glue takes is sent back.
func moved(entry *types.Table, move catalogs.Move) *types.TableInput {
	storage := *cmp.Or(entry.StorageDescriptor, &types.StorageDescriptor{})
	if move.Before.Location() != move.After.Location() {
		storage.Location = new(move.After.Location())
	}
	if move.Reshapes() {
		storage.Columns = columns(move, storage.Columns)
	}
	input := &types.TableInput{
		Name: entry.Name, Description: entry.Description, Owner: entry.Owner, Retention: entry.Retention,
		LastAccessTime: entry.LastAccessTime, LastAnalyzedTime: entry.LastAnalyzedTime,
		TableType: entry.TableType, TargetTable: entry.TargetTable, PartitionKeys: entry.PartitionKeys,
		ViewOriginalText: entry.ViewOriginalText, ViewExpandedText: entry.ViewExpandedText,
		StorageDescriptor: &storage, Parameters: move.Parameters(entry.Parameters),
	}
	const comment = iceglue.PropsKeyDescription
	if now := move.After.Properties()[comment]; now != move.Before.Properties()[comment] {
		input.Description = &now
	}
	return input
}

// The parameters by which Iceberg's clients tie a column in Glue to a field.
const fieldID, fieldOptional, fieldCurrent = "iceberg.field.id", "iceberg.field.optional", "iceberg.field.current"

// columns lists the current schema. As in Java, names that have left it stay, marked as not current.
func columns(move catalogs.Move, old []types.Column) []types.Column {
	var all []types.Column
	before := move.Before.CurrentSchema()
	for _, field := range move.After.CurrentSchema().Fields() {
		id := strconv.Itoa(field.ID)
		var column types.Column
		if at := slices.IndexFunc(old, func(c types.Column) bool {
			return c.Parameters[fieldID] == id || c.Parameters[fieldID] == "" && aws.ToString(c.Name) == field.Name
		}); at >= 0 {
			column = old[at]
		}
		if was, _ := before.FindFieldByID(field.ID); was.Doc != field.Doc {
			column.Comment = &field.Doc
		}
		column.Name, column.Type = &field.Name, new(catalogs.HiveType(field.Type))
		column.Parameters = with(column.Parameters, map[string]string{fieldID: id, fieldOptional: strconv.FormatBool(!field.Required), fieldCurrent: "true"})
		all = append(all, column)
	}
	for _, column := range old {
		if !slices.ContainsFunc(all, func(c types.Column) bool { return strings.EqualFold(*c.Name, aws.ToString(column.Name)) }) {
			column.Parameters = with(column.Parameters, map[string]string{fieldCurrent: "false"})
			all = append(all, column)
		}
	}
	return all
}

func with(parameters, changes map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, parameters)
	maps.Copy(all, changes)
	return all
}
