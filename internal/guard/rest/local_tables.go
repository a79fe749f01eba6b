package rest

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/lake/tablemeta"
)

func (l *local) listTables(ctx context.Context, r Request) (any, error) {
	ids := []TableID{}
	for ident, err := range l.cat.ListTables(ctx, r.Namespace) {
		if err != nil {
			return nil, err
		}
		ids = append(ids, TableID{r.Namespace, ident[len(ident)-1]})
	}
	return map[string]any{"identifiers": ids}, nil
}

func (l *local) loadTable(ctx context.Context, r Request) (any, error) {
	t, err := l.cat.LoadTable(ctx, r.Ident())
	if err != nil {
		return nil, err
	}
	return Loaded{t.MetadataLocation(), t.Metadata()}, nil
}

func (l *local) tableExists(ctx context.Context, r Request) (any, error) {
	_, err := l.cat.LoadTable(ctx, r.Ident())
	return nil, err
}

func (l *local) createTable(ctx context.Context, r Request, body NewTable) (any, error) {
	r.Name = body.Name
	if err := CheckIdent(r.Ident()); err != nil {
		return nil, err
	}
	if body.Schema == nil {
		return nil, BadRequest("the request has no schema")
	}
	schema, err := tablemeta.ParseSchema(body.Schema)
	if err != nil {
		return nil, BadRequest("the schema cannot be read: %v", err)
	}
	if _, err := l.tableExists(ctx, r); err == nil {
		return nil, fmt.Errorf("%w: %s", catalog.ErrTableAlreadyExists, strings.Join(r.Ident(), "."))
	} else if !errors.Is(err, catalog.ErrNoSuchTable) {
		return nil, err
	}
	location, err := catalogs.NewLocation(ctx, l.cat, r.Ident(), body.Location)
	if err != nil {
		return nil, err
	}
	metadata, err := tablemeta.New(schema, body.Schema, body.PartitionSpec(), body.SortOrder(), location, body.Properties)
	if err != nil {
		return nil, BadRequest("the table cannot be created: %v", err)
	}
	if body.Stage {
		return Loaded{Metadata: metadata}, nil
	}
	if _, err := catalogs.CreateFrom(ctx, l.cat, r.Ident(), metadata); err != nil {
		return nil, err
	}
	return l.loadTable(ctx, r)
}

func (l *local) registerTable(ctx context.Context, r Request, body Register) (any, error) {
	if body.Overwrite {
		return nil, Unsupported("registering over a table; drop it first")
	}
	r.Name = body.Name
	if _, err := body.Read(ctx, l.cat, r.Ident()); err != nil {
		return nil, err
	}
	if err := catalogs.Register(ctx, l.cat, r.Ident(), body.Location); err != nil {
		return nil, err
	}
	return l.loadTable(ctx, r)
}

func (l *local) commitTable(ctx context.Context, r Request, body Commit) (any, error) {
	body.Identifier = IDOf(r.Ident())
	commit, err := body.Parse()
	if err != nil {
		return nil, err
	}
	metadata, location, err := l.cat.CommitTable(ctx, commit.Identifier, commit.Requirements, commit.Updates)
	return Loaded{location, metadata}, err
}

func (l *local) commitTransaction(ctx context.Context, _ Request, body Transaction) (any, error) {
	var commits []table.TableCommit
	for _, c := range body.Commits {
		commit, err := c.Parse()
		if err != nil {
			return nil, err
		}
		commits = append(commits, commit)
	}
	tx, _ := catalogs.Transactional(l.cat)
	return nil, tx.CommitTransaction(ctx, commits)
}

// dropTable leaves the files, even if asked to purge: another name may be registered on them.
func (l *local) dropTable(ctx context.Context, r Request) (any, error) {
	return nil, l.cat.DropTable(ctx, r.Ident())
}

func (l *local) renameTable(ctx context.Context, _ Request, body Rename) (any, error) {
	_, err := l.cat.RenameTable(ctx, body.Source.Ident(), body.Destination.Ident())
	return nil, err
}
