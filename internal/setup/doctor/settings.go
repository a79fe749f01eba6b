package doctor

import (
	"context"
	"net/url"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/storage/amazon"
)

// probeFitness says if the catalog lacks what wapgate needs, and reports whether anything can work on it.
func (d *examination) probeFitness(cat catalog.Catalog) bool {
	fitness := catalogs.FitnessOf(cat)
	if fitness.Unfit != "" {
		d.add("catalog", "fail", "%s", fitness.Unfit)
		return false
	}
	if fitness.ReadOnly != "" {
		status := "fail"
		if d.ReadOnly {
			status = "warn"
		}
		d.add("catalog", status, "%s", fitness.ReadOnly)
	}
	if fitness.Doubt != "" {
		d.add("catalog", "warn", "%s", fitness.Doubt)
	}
	return true
}

// probeSettings names the catalog's properties that don't do what their writer may expect.
func (d *examination) probeSettings(cat catalog.Catalog) {
	props, err := catalogs.Properties(d.cfg.Catalog)
	if err != nil {
		return // Opening the catalog has reported it.
	}
	for _, ignored := range catalogs.IgnoredOfCatalog(cat, props) {
		d.add("catalog", "warn", "wapgate ignores %s: %s", ignored.Key, ignored.Effect)
	}
	encryption, _ := amazon.EncryptionOf(props) // So has it this error.
	state, err := url.Parse(d.cfg.State)
	if err == nil && state.Scheme == "s3" && !state.Query().Has("ssetype") && encryption != (amazon.Encryption{}) {
		d.add("state", "warn", "the catalog's encryption is not used for the state, which gets its bucket's default. "+
			"To choose another, add ssetype and kmskeyid to the URL in `state`")
	}
}

func (d *examination) probeTableSettings(ctx context.Context, name string, t *table.Table) {
	for _, ignored := range catalogs.IgnoredOfTable(ctx, t) {
		d.add("table", "warn", "%s: wapgate ignores %s: %s", name, ignored.Key, ignored.Effect)
	}
}
