package guard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/guard/rest"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/lake/tablemeta"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// view is a call to the catalog in which a branch is main. Nothing that it does reaches the real main.
type view struct {
	call
	branch string
}

func (v view) answer(ctx context.Context) (any, error) {
	switch v.Endpoint {
	case rest.Config:
		return v.config(ctx)
	case rest.ListTables:
		return v.listTables(ctx)
	case rest.LoadTable:
		return v.loadTable(ctx, v.Request)
	case rest.TableExists:
		_, err := v.loadTable(ctx, v.For(rest.LoadTable, v.Ident()))
		return nil, err
	case rest.CommitTable:
		return withBody(ctx, v.call, v.commitTable)
	case rest.CommitTransaction:
		return withBody(ctx, v.call, v.commitTransaction)
	case rest.CreateTable:
		return withBody(ctx, v.call, v.createTable)
	case rest.DropTable:
		return nil, v.dropTable(ctx)
	case rest.RenameTable:
		return nil, v.refuse("rename a table", "write the table under its final name with CREATE OR REPLACE (in dbt-trino, set on_table_exists: replace)")
	case rest.RegisterTable:
		return nil, v.refuse("register a table", "create the table and copy the rows")
	case rest.CreateView, rest.CommitView, rest.RenameView:
		return nil, v.refuse("change an SQL view", "make it a table (in dbt-trino, set views_enabled: false)")
	case rest.DropView:
		// DROP VIEW IF EXISTS must hear that there is no such view.
		if _, err := v.Behind.Answer(ctx, v.For(rest.LoadView, v.Ident())); err != nil {
			return nil, err
		}
		return nil, v.refuse("drop an SQL view", "publish the branch first")
	case rest.DropNamespace, rest.UpdateNamespace:
		return nil, v.refuse("change a namespace", "publish the branch first")
	case rest.ListNamespaces, rest.LoadNamespace, rest.NamespaceExists, rest.CreateNamespace,
		rest.TableCredentials, rest.ReportMetrics, rest.ListViews, rest.LoadView, rest.ViewExists:
		return v.Behind.Answer(ctx, v.Request)
	}
	return nil, rest.Unsupported(string(v.Endpoint) + " on a branch")
}

func (v view) refuse(deed, instead string) error {
	return rest.Forbidden("wapgate: the branch %s cannot %s, since main would see that at once; %s, or do it without `warehouse=%s…`", v.branch, deed, instead, BranchWarehouse)
}

// failure spells an error from before anything was sent, so that the engine tries again only where that can help.
func (v view) failure(err error) error {
	switch {
	case errors.Is(err, lake.ErrUnstageable):
		return rest.Forbidden("wapgate: %v", err)
	case lake.IsConflict(err):
		return rest.BadRequest("wapgate: the branch %s is in %v", v.branch, err)
	}
	return unchanged(err)
}

// fields are the members of an answer, each as it was written.
type fields = map[string]json.RawMessage

func (v view) behind(ctx context.Context, r rest.Request) (answer fields, _ error) {
	raw, err := v.Behind.Answer(ctx, r)
	if err != nil {
		return nil, err
	}
	return answer, tablemeta.Convert(raw, &answer)
}

func (v view) loadTable(ctx context.Context, r rest.Request) (any, error) {
	// With only the snapshots that refs point at, the branch's own commits could not be told.
	r.Query = maps.Clone(r.Query)
	delete(r.Query, "snapshots")
	answer, err := v.behind(ctx, r)
	if err != nil {
		return nil, err
	}
	return answer, v.show(r.Ident(), answer)
}

// show puts the branch's view in an answer, in place of the real table's metadata.
func (v view) show(ident table.Identifier, answer fields) error {
	governed, err := v.governed(ident)
	name := strings.Join(ident, ".")
	if err != nil || !v.Lake.MayCreate(name) {
		return err
	}
	meta, err := tablemeta.Parse(answer["metadata"])
	if governed == "" && (err != nil || !lake.IsPlaceholder(meta)) {
		return nil
	} else if err != nil {
		return fmt.Errorf("wapgate cannot read the metadata of %s: %w", name, err)
	}
	seen, err := v.Lake.View(name, meta, v.branch)
	if err != nil {
		return v.failure(err)
	}
	if !seen.Exists() {
		return fmt.Errorf("%w: %s", catalog.ErrNoSuchTable, name)
	}
	shown, err := seen.Shown()
	if err != nil {
		return err
	}
	answer["metadata"], err = json.Marshal(shown)
	return err
}

// listTables leaves out the tables that only other branches have.
func (v view) listTables(ctx context.Context) (any, error) {
	answer, err := v.behind(ctx, v.Request)
	if err != nil {
		return nil, err
	}
	var listed []rest.TableID
	if err := tablemeta.Convert(answer["identifiers"], &listed); err != nil {
		return nil, err
	}
	nameOf := func(id rest.TableID) string { return strings.Join(id.Ident(), ".") }
	names := slices.DeleteFunc(lists.Map(listed, nameOf), func(name string) bool { return !v.Lake.MayCreate(name) })
	hidden := v.Lake.Hidden(ctx, names, v.branch)
	answer["identifiers"], err = json.Marshal(append([]rest.TableID{}, slices.DeleteFunc(listed, func(id rest.TableID) bool { return hidden[nameOf(id)] })...))
	return answer, err
}

// creatable returns the name of a table that the branch may create.
func (v view) creatable(ident table.Identifier) (string, error) {
	if _, err := v.governed(ident); err != nil {
		return "", err
	}
	name := strings.Join(ident, ".")
	if !v.Lake.MayCreate(name) || !slices.Equal(lake.Ident(name), ident) {
		return "", v.ungoverned(name)
	}
	return name, nil
}

// writable loads the real table behind one that the branch may write.
func (v view) writable(ctx context.Context, ident table.Identifier) (string, *table.Table, error) {
	name, err := v.creatable(ident)
	if err != nil {
		return "", nil, err
	}
	tbl, err := v.Lake.LoadOn(ctx, name, v.branch)
	if err == nil && !v.Lake.Governs(name) && !lake.IsPlaceholder(tbl.Metadata()) {
		err = v.ungoverned(name)
	}
	return name, tbl, err
}

func (v view) ungoverned(name string) error {
	return rest.Forbidden("wapgate: the config does not govern %s, so the branch %s could never publish a change to it; add it under `tables`, or write it without `warehouse=%s…`",
		name, v.branch, BranchWarehouse)
}

// dropTable drops only a table that the branch has created. After a staged drop, Spark's PURGE would delete main's files.
func (v view) dropTable(ctx context.Context) error {
	if _, err := v.loadTable(ctx, v.For(rest.LoadTable, v.Ident())); rest.IsNotFound(err) {
		return err
	}
	name, tbl, err := v.writable(ctx, v.Ident())
	if err != nil {
		return v.failure(err)
	}
	if !lake.IsPlaceholder(tbl.Metadata()) {
		return v.refuse("drop "+name, "use CREATE OR REPLACE or DELETE to start it afresh")
	}
	return v.Lake.Abandon(ctx, name, v.branch)
}
