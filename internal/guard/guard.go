// Package guard is an Iceberg REST catalog that protects main. It stands in
// front of the real catalog, passes reads and branch writes through, and has
// every other change to a governed table audited, or allowed by its owner.
// It also serves views in which a branch is main, for engines that know no branches.
package guard

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/guard/rest"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/report"
)

// Guard holds what the guarded catalog is made of.
type Guard struct {
	Config *config.Config
	Lake   *lake.Lake
	// Behind answers whatever is let through.
	Behind rest.Catalog
	// Login proves who sent a request. With an empty name and no error, nobody is known.
	Login func(*http.Request) (string, error)
	// Roles, if set, gives the roles that a request's login holds beyond those under `people`.
	Roles func(*http.Request) ([]string, error)
	// Gate audits a submission, and unless it is a rehearsal lands and seals it if
	// it passes. Only an error that wraps ErrUnknown may have changed anything.
	Gate func(context.Context, Submission) (*report.Report, error)
	Now  func() time.Time
	// Branch, if set, is the one branch whose view is served, whatever a request asks for.
	Branch string
}

// call is one request, and who sent it.
type call struct {
	*Guard
	rest.Request
	actor string
	// granted, if set, gives the roles that come with the actor's login.
	granted func() ([]string, error)
}

func (c call) answer(ctx context.Context) (any, error) {
	if branch, err := c.branch(ctx); err != nil {
		return nil, err
	} else if branch != "" {
		return view{c, branch}.answer(ctx)
	}
	switch c.Endpoint {
	case rest.CommitTable:
		return withBody(ctx, c, c.commitTable)
	case rest.CommitTransaction:
		return withBody(ctx, c, c.commitTransaction)
	case rest.CreateTable:
		return withBody(ctx, c, c.createTable)
	case rest.DropTable:
		return c.dropTable(ctx)
	case rest.RenameTable:
		return withBody(ctx, c, c.renameTable)
	case rest.RegisterTable:
		return withBody(ctx, c, c.registerTable)
	case rest.DropNamespace:
		return c.dropNamespace(ctx)
	case rest.RenameView:
		return withBody(ctx, c, c.renameView)
	}
	return c.Behind.Answer(ctx, c.Request)
}

// withBody reads a call's body before it is answered.
func withBody[B any](ctx context.Context, c call, answer func(context.Context, B) (any, error)) (any, error) {
	var body B
	if err := c.Decode(&body); err != nil {
		return nil, err
	}
	return answer(ctx, body)
}

// pass sends on a body as it was understood, not as it was sent: two JSON parsers
// can read one text differently.
func (c call) pass(ctx context.Context, body any) (_ any, err error) {
	if c.Body, err = json.Marshal(body); err != nil {
		return nil, err
	}
	return c.Behind.Answer(ctx, c.Request)
}

// governed returns a table's name if it is governed, and "" if not.
func (c call) governed(ident table.Identifier) (string, error) {
	if err := rest.CheckIdent(ident); err != nil {
		return "", err
	}
	if len(ident) < 2 {
		return "", rest.BadRequest("table %q has no namespace", ident[0])
	}
	name, namespace := strings.Join(ident, "."), strings.Join(ident[:len(ident)-1], ".")
	for _, pattern := range c.Config.Governed() {
		// Glue and Hive fold case, so another spelling may well be the same table.
		own, all := strings.EqualFold(pattern, name), strings.EqualFold(pattern, namespace+".*")
		if own && pattern != name || all && pattern != namespace+".*" {
			return "", rest.BadRequest("%s differs only in case from %s, which wapgate governs; spell it that way", name, pattern)
		}
		if (own || all) && !slices.Equal(lake.Ident(name), ident) {
			return "", rest.BadRequest("%q has a dot inside a name, which a governed table may not", ident)
		}
	}
	if c.Lake.Governs(name) {
		return name, nil
	}
	return "", nil
}

// unchanged keeps an error from before anything was sent from passing for an unknown outcome.
func unchanged(err error) error {
	if rest.IsRefusal(err) {
		return rest.ErrorOf(err)
	}
	return rest.BadRequest("wapgate could not check the request, so nothing changed: %v", err)
}
