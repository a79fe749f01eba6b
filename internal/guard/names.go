package guard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/guard/rest"
	"github.com/wapgate/wapgate/internal/lake"
)

// createTable lets anybody create a table, since it has no rows yet.
func (c call) createTable(ctx context.Context, body map[string]json.RawMessage) (any, error) {
	var name string
	if err := json.Unmarshal(body["name"], &name); err != nil {
		return nil, rest.BadRequest("the request has no name")
	}
	if _, err := c.governed(append(slices.Clone(c.Namespace), name)); err != nil {
		return nil, err
	}
	return c.pass(ctx, body)
}

// take refuses to let anybody but its owner take a governed table from its name.
func (c call) take(ctx context.Context, ident table.Identifier, deed string) error {
	name, err := c.governed(ident)
	if err != nil || name == "" {
		return err
	}
	// DROP TABLE IF EXISTS must hear that there is no such table.
	if _, err := c.Lake.Load(ctx, name); errors.Is(err, catalog.ErrNoSuchTable) {
		return err
	}
	return c.needOwner(name, deed)
}

// admit lets only the owner put a table under a governed name, and only one that passes as a first load.
func (c call) admit(ctx context.Context, ident table.Identifier, deed string, load func() (*table.Table, error)) error {
	name, err := c.governed(ident)
	if err != nil || name == "" {
		return err
	}
	if err := c.needOwner(name, deed); err != nil {
		return err
	}
	arriving, err := load()
	if err != nil {
		return unchanged(err)
	}
	return c.submit(ctx, []string{name}, Submission{Rehearsal: true, Roles: c.roles(), Resolve: func(ctx context.Context) (*lake.Change, error) {
		return c.Lake.Arrival(ctx, c.actor, name, arriving)
	}})
}

func (c call) dropTable(ctx context.Context) (any, error) {
	if err := c.take(ctx, c.Ident(), "drop it"); err != nil {
		return nil, err
	}
	return c.Behind.Answer(ctx, c.Request)
}

func (c call) renameTable(ctx context.Context, body rest.Rename) (any, error) {
	if err := c.take(ctx, body.Source.Ident(), "rename it"); err != nil {
		return nil, err
	}
	if err := c.admit(ctx, body.Destination.Ident(), "rename a table to that name", func() (*table.Table, error) {
		return c.Lake.Catalog().LoadTable(ctx, body.Source.Ident())
	}); err != nil {
		return nil, err
	}
	return c.pass(ctx, body)
}

// renameView keeps a catalog that does not tell views from tables from renaming a table.
func (c call) renameView(ctx context.Context, body rest.Rename) (any, error) {
	if err := rest.CheckIdent(body.Source.Ident()); err != nil {
		return nil, err
	}
	if _, err := c.Behind.Answer(ctx, c.For(rest.LoadView, body.Source.Ident())); err != nil {
		return nil, err
	}
	return c.pass(ctx, body)
}

func (c call) registerTable(ctx context.Context, body rest.Register) (any, error) {
	ident := append(slices.Clone(c.Namespace), body.Name)
	if err := c.admit(ctx, ident, "register a table under that name", func() (*table.Table, error) {
		return body.Read(ctx, c.Lake.Catalog(), ident)
	}); err != nil {
		return nil, err
	}
	return c.pass(ctx, body)
}

// dropNamespace checks what some catalogs do not: that no governed table goes with it.
func (c call) dropNamespace(ctx context.Context) (any, error) {
	prefix := strings.ToLower(strings.Join(c.Namespace, ".")) + "."
	for _, pattern := range c.Config.Governed() {
		if !strings.HasPrefix(strings.ToLower(pattern), prefix) {
			continue
		}
		ident := lake.Ident(pattern)
		for held, err := range c.Lake.Catalog().ListTables(ctx, ident[:len(ident)-1]) {
			if errors.Is(err, catalog.ErrNoSuchNamespace) {
				break
			} else if err != nil {
				return nil, unchanged(err)
			}
			return nil, fmt.Errorf("%w: it holds %s", catalog.ErrNamespaceNotEmpty, strings.Join(held, "."))
		}
	}
	return c.Behind.Answer(ctx, c.Request)
}
