package catalogs

import (
	"context"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
)

// REST is a catalog that speaks Iceberg's REST protocol.
type REST struct {
	*rest.Catalog
	transactions bool
}

func openREST(ctx context.Context, props map[string]string) (catalog.Catalog, error) {
	cat, err := catalog.Load(ctx, props["name"], props)
	if err != nil {
		return nil, err
	}
	return &REST{Catalog: cat.(*rest.Catalog), transactions: true}, nil
}
