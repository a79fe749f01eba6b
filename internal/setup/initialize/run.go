package initialize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/apache/iceberg-go/catalog"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/config/semantic"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/measure/reader"
	"github.com/wapgate/wapgate/internal/support/option"
)

// Options are those of engine.InitOptions.
type Options struct {
	Config, Branch string
	Catalog        map[string]string
	Tables         []string
	MaxRows        int64
	Force, DryRun  bool
	// Open connects to the lake of a config.
	Open func(*config.Config) (reader.Opener, io.Closer, error)
}

// Run drafts a config, and writes it unless this is a dry run.
func Run(ctx context.Context, opts Options) (*Result, error) {
	result := &Result{Version: Version, Tables: []Summary{}}
	var err error
	if result.Path, err = opts.path(); err != nil {
		return nil, err
	}
	draft, cfg, err := opts.begin(ctx, result.Path)
	if err != nil {
		return nil, err
	}
	result.Catalog = describeCatalog(cfg.Catalog)
	readers, connection, err := opts.Open(cfg)
	remote, _ := catalogs.Remote(cfg.Catalog)
	result.NewCatalog = errors.Is(err, catalogs.ErrMissing) && !remote
	if !result.NewCatalog {
		if err != nil {
			return nil, err
		}
		defer connection.Close() //nolint:errcheck // It was only read.
		if err := draftTables(ctx, readers, &draft, opts, result); err != nil {
			return nil, err
		}
	}
	if len(draft.Patterns)+len(draft.Tables) == 0 {
		draft.Patterns = []string{"default.*"}
		result.Warnings = append(result.Warnings, "The catalog has no table yet, so the namespace `default` is governed. Name another with --table.")
	}
	draft.keepRoles(cfg)
	draft.Fill(result)
	if _, err := parseDraft(result.Config, result.Path); err != nil {
		return nil, fmt.Errorf("the draft doesn't load, so nothing was written: %w", err)
	}
	if opts.DryRun {
		return result, nil
	}
	if result.NewCatalog {
		if err := createCatalog(ctx, cfg.Catalog, draft.Patterns); err != nil {
			return nil, err
		}
	}
	return result, writeConfig(result)
}

func (o Options) path() (string, error) {
	path := cmp.Or(o.Config, os.Getenv("WAPGATE_CONFIG"))
	if path == "" {
		// A parent's config is another project's, unless it is only read.
		here, _ := filepath.Abs(".")
		if found, err := config.Find("."); err == nil && (o.DryRun || filepath.Dir(found) == here) {
			return found, nil
		}
	}
	if info, err := os.Stat(path); path == "" || err == nil && info.IsDir() {
		path = filepath.Join(path, config.FileName)
	}
	return filepath.Abs(path)
}

// begin returns a draft that has no profile yet, and the config to profile
// under. An old file's tags are in that, so they go on restricting.
func (o Options) begin(ctx context.Context, path string) (draft Draft, _ *config.Config, err error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return draft, nil, err
	}
	old, err := config.PlainText(path, data)
	if err != nil {
		return draft, nil, err
	}
	_, hasRules := withoutKeys(old, "tables", "kpis")
	if hasRules && !o.Force && !o.DryRun {
		return draft, nil, option.Errorf("%s exists already; %s shows a new draft, and %s replaces the file's tables and KPIs with it", path, option.InitDryRun, option.InitForce)
	}
	if rest, hasCatalog := withoutKeys(old, "version", "catalog"); !hasCatalog || len(o.Catalog) > 0 {
		props, err := findCatalog(ctx, filepath.Dir(path), o.Catalog)
		if err != nil {
			return draft, nil, err
		}
		old = catalogText(props) + rest
	}
	draft.Head, _ = withoutKeys(old, "tables", "kpis")
	for _, name := range o.Tables {
		if !config.IsTablePattern(name) {
			return draft, nil, fmt.Errorf("write the table %q as namespace.table, or a whole namespace as namespace.*", name)
		}
	}
	draft.Patterns = slices.Compact(slices.Sorted(slices.Values(o.Tables)))
	if _, hasTables := withoutKeys(old, "tables"); hasTables {
		cfg, err := parseDraft(old, path)
		if err == nil && len(draft.Patterns) == 0 {
			draft.Patterns = slices.DeleteFunc(cfg.Governed(), cfg.IsSideTable)
		}
		return draft, cfg, err
	}
	cfg, err := config.Parse([]byte(old+"\ntables: {default.*: {}}\n"), path)
	return draft, cfg, err
}

// keepRoles takes from the old config who owns each table, and the roles of those who can sign.
func (d *Draft) keepRoles(old *config.Config) {
	for _, t := range d.Tables {
		rules, _ := old.Table(t.Name)
		t.owner = rules.Owner
	}
	for _, person := range old.People {
		if person.CanSign() {
			d.roles = append(d.roles, person.Roles...)
		}
	}
}

func parseDraft(text, path string) (*config.Config, error) {
	cfg, err := config.Parse([]byte(text), path)
	if err != nil {
		return nil, err
	}
	return cfg, semantic.Merge(cfg)
}

// createCatalog also makes the governed namespaces, so that they can be listed.
func createCatalog(ctx context.Context, props map[string]string, governed []string) (err error) {
	cat, err := catalogs.Create(ctx, props)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, catalogs.Close(cat)) }()
	for _, name := range governed {
		ident := lake.Ident(name)
		if err := cat.CreateNamespace(ctx, ident[:len(ident)-1], nil); err != nil && !errors.Is(err, catalog.ErrNamespaceAlreadyExists) {
			return err
		}
	}
	return nil
}
