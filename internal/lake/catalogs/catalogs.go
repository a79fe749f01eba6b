// Package catalogs opens Iceberg catalogs from PyIceberg's property names.
//
// SQLite and REST catalogs on local files need nothing else. PostgreSQL, Glue,
// Hive and object storage are linked in by importing engine/cloud.
package catalogs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/storage/amazon"
)

// ErrMissing reports that an SQL catalog has not been created yet.
var ErrMissing = errors.New("the catalog does not exist")

// linkHint is the next step when a backend was left out of the program.
const linkHint = `add import _ "github.com/wapgate/wapgate/engine/cloud" to this program`

// Open connects to the catalog that props describe. It writes nothing, so it
// works without the right to write, and it wraps ErrMissing if an SQL catalog
// is not there. Release the result with Close.
func Open(ctx context.Context, props map[string]string) (catalog.Catalog, error) {
	return open(ctx, props, false)
}

// Create is Open, but first makes an SQL catalog that is not there yet.
func Create(ctx context.Context, props map[string]string) (catalog.Catalog, error) {
	return open(ctx, props, true)
}

func open(ctx context.Context, given map[string]string, create bool) (catalog.Catalog, error) {
	props, err := Properties(given)
	if err != nil {
		return nil, err
	}
	if err := amazon.Check(props); err != nil {
		return nil, fmt.Errorf("catalog %s: %w", props["name"], err)
	}
	switch props["type"] {
	case "sql":
		return openSQL(ctx, props, create)
	case "rest":
		return openREST(ctx, props)
	default:
		return openMetastore(ctx, props)
	}
}

// Close releases the catalog's connections.
func Close(cat catalog.Catalog) error {
	if c, ok := cat.(catalog.Closer); ok {
		return c.Close()
	}
	return nil
}

// Transactional returns the catalog's multi-table transaction, if it has one.
func Transactional(cat catalog.Catalog) (catalog.TransactionalCatalog, bool) {
	if r, ok := cat.(*REST); ok && !r.transactions {
		return nil, false
	}
	tx, ok := cat.(catalog.TransactionalCatalog)
	return tx, ok
}

// Refused reports whether a commit's error proves that this request changed
// nothing and never will. After any other error the outcome is unknown.
func Refused(err error) bool {
	definite := []error{
		table.ErrCommitFailed, ErrRejected, catalog.ErrNoSuchTable,
		rest.ErrBadRequest, rest.ErrUnauthorized, rest.ErrForbidden,
		rest.ErrAuthorizationExpired, rest.ErrOAuthError, rest.ErrEndpointNotSupported,
	}
	return slices.ContainsFunc(definite, func(refusal error) bool { return errors.Is(err, refusal) })
}

// Remote reports whether the catalog that props describe outlives this
// machine, as any but an SQLite file does.
func Remote(given map[string]string) (bool, error) {
	props, err := Properties(given)
	if err != nil {
		return false, err
	}
	isSQLite := strings.HasPrefix(strings.TrimPrefix(props["uri"], "jdbc:"), "sqlite")
	return props["type"] != "sql" || !isSQLite, nil
}
