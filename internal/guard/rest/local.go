package rest

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
)

// local serves a catalog that does not speak the protocol itself. It has no
// views, and gives every list in one page.
type local struct {
	cat catalog.Catalog
}

type answerer func(context.Context, Request) (any, error)

// withBody reads a request's body before it is answered.
func withBody[B any](answer func(context.Context, Request, B) (any, error)) answerer {
	return func(ctx context.Context, r Request) (any, error) {
		var body B
		if err := r.Decode(&body); err != nil {
			return nil, err
		}
		return answer(ctx, r, body)
	}
}

func (l *local) answerers() map[Endpoint]answerer {
	all := map[Endpoint]answerer{
		ListNamespaces: l.listNamespaces, CreateNamespace: withBody(l.createNamespace), LoadNamespace: l.loadNamespace,
		NamespaceExists: l.namespaceExists, DropNamespace: l.dropNamespace, UpdateNamespace: withBody(l.updateNamespace),
		ListTables: l.listTables, CreateTable: withBody(l.createTable), RegisterTable: withBody(l.registerTable), LoadTable: l.loadTable,
		TableExists: l.tableExists, CommitTable: withBody(l.commitTable), DropTable: l.dropTable, RenameTable: withBody(l.renameTable),
		ReportMetrics: func(context.Context, Request) (any, error) { return nil, nil },
	}
	if _, ok := catalogs.Transactional(l.cat); ok {
		all[CommitTransaction] = withBody(l.commitTransaction)
	}
	return all
}

func (l *local) Answer(ctx context.Context, r Request) (any, error) {
	answerers := l.answerers()
	if r.Endpoint == Config {
		return settings{map[string]string{}, map[string]string{}, slices.Sorted(maps.Keys(answerers))}, nil
	}
	if answer := answerers[r.Endpoint]; answer != nil {
		return answer(ctx, r)
	}
	return nil, Unsupported(string(r.Endpoint))
}

type namespaceBody struct {
	Namespace  []string           `json:"namespace"`
	Properties iceberg.Properties `json:"properties"`
}

func (l *local) listNamespaces(ctx context.Context, r Request) (any, error) {
	var parent table.Identifier
	if text := r.Query.Get("parent"); text != "" {
		parent = strings.Split(text, Separator)
	}
	listed, err := l.cat.ListNamespaces(ctx, parent)
	// Some catalogs list the parent itself, and all that is below it.
	children := []table.Identifier{}
	for _, ns := range listed {
		if len(ns) > len(parent) && slices.Equal(ns[:len(parent)], parent) {
			children = append(children, ns[:len(parent)+1])
		}
	}
	slices.SortFunc(children, slices.Compare)
	return map[string]any{"namespaces": slices.CompactFunc(children, slices.Equal)}, err
}

func (l *local) createNamespace(ctx context.Context, r Request, body namespaceBody) (any, error) {
	if err := CheckIdent(body.Namespace); err != nil {
		return nil, err
	}
	if err := l.cat.CreateNamespace(ctx, body.Namespace, body.Properties); err != nil {
		return nil, err
	}
	r.Namespace = body.Namespace
	return l.loadNamespace(ctx, r)
}

func (l *local) loadNamespace(ctx context.Context, r Request) (any, error) {
	props, err := l.cat.LoadNamespaceProperties(ctx, r.Namespace)
	body := namespaceBody{r.Namespace, iceberg.Properties{}}
	maps.Copy(body.Properties, props)
	// Java's catalogs give one too. Without it, Trino creates the table first, and then refuses its folder for not being empty.
	if location := catalogs.NamespaceLocation(l.cat, r.Namespace, props); location != "" {
		body.Properties["location"] = location
	}
	return body, err
}

func (l *local) namespaceExists(ctx context.Context, r Request) (any, error) {
	exists, err := l.cat.CheckNamespaceExists(ctx, r.Namespace)
	if err == nil && !exists {
		err = fmt.Errorf("%w: %s", catalog.ErrNoSuchNamespace, strings.Join(r.Namespace, "."))
	}
	return nil, err
}

func (l *local) dropNamespace(ctx context.Context, r Request) (any, error) {
	return nil, l.cat.DropNamespace(ctx, r.Namespace)
}

type propertyChanges struct {
	Removals []string           `json:"removals"`
	Updates  iceberg.Properties `json:"updates"`
}

func (l *local) updateNamespace(ctx context.Context, r Request, body propertyChanges) (any, error) {
	for _, key := range body.Removals {
		if _, both := body.Updates[key]; both {
			return nil, &Error{fmt.Sprintf("property %q is both set and removed", key), "UnprocessableEntityException", http.StatusUnprocessableEntity}
		}
	}
	s, err := l.cat.UpdateNamespaceProperties(ctx, r.Namespace, body.Removals, body.Updates)
	list := func(keys []string) []string { return append([]string{}, keys...) }
	return catalog.PropertiesUpdateSummary{Removed: list(s.Removed), Updated: list(s.Updated), Missing: list(s.Missing)}, err
}
