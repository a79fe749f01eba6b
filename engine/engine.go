// Package engine is wapgate's Go API. The command line, the server and MCP are
// thin doors onto it.
//
// SQLite and REST catalogs and local files work as they are. For the other
// catalogs and for object stores, import engine/cloud for its side effects.
//
// [Report], [Block] and the other aliases are plain data, with the fields of
// the JSON that the commands print.
package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/apache/iceberg-go/catalog"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/config/semantic"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/reader"
	"github.com/wapgate/wapgate/internal/policy"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/storage/scratch"
	"github.com/wapgate/wapgate/internal/support/panics"
	"github.com/wapgate/wapgate/internal/trust"
)

// IsConflict reports whether an error means that main has moved, so that the
// branch can't be published as it is. Nothing has changed in that case.
func IsConflict(err error) bool {
	return lake.IsConflict(err)
}

// Options say how to open an Engine. The zero value behaves as the command does.
type Options struct {
	// Config is the path of wapgate.yaml. The default is $WAPGATE_CONFIG, else
	// the nearest one in the working folder or above it.
	Config string
	// Actor is who acts. It is a claim, and defaults to $WAPGATE_USER.
	Actor string
	// CacheDir defaults to $WAPGATE_CACHE, else a folder in the user's cache folder.
	CacheDir string
	// CacheLimit, such as "20GB", bounds the cache. It defaults to $WAPGATE_CACHE_LIMIT, else 5GB.
	CacheLimit string
	// MemoryLimit, such as "2GB", is where a scan starts to spill to disk.
	MemoryLimit string
	// Progress, if set, hears of long work. A total of 0 is unknown.
	Progress func(label string, done, total int64)
	// Warn hears of a fault that changes no result, such as a refused publish that
	// could not be recorded. The default logs it with log/slog.
	Warn func(message string)
	// Checks are gates written in Go.
	Checks []Check
	// CreateCatalog makes the SQL catalog if it doesn't exist yet.
	CreateCatalog bool
	// Offline opens no catalog, for calls that need only the state, such as reading the ledger.
	// A call that reads a table then returns an error.
	Offline bool
}

// Engine audits and publishes the branches of one lake. It is safe for concurrent use.
type Engine struct {
	cfg      *config.Config
	opts     Options
	lake     *lake.Lake
	state    *trust.State
	readers  reader.Opener
	cacheDir measure.CacheDir
	// policies compiles the gates on first use.
	policies func() (*policy.Set, error)
	actor    string
	now      func() time.Time
}

// Open reads the config and connects to its catalog.
func Open(ctx context.Context, opts Options) (*Engine, error) {
	opts, err := opts.withDefaults()
	if err != nil {
		return nil, err
	}
	cfg, err := config.Load(opts.Config)
	if err != nil {
		return nil, err
	}
	if err := semantic.Merge(cfg); err != nil {
		return nil, err
	}
	return openConfig(ctx, cfg, opts)
}

func openConfig(ctx context.Context, cfg *config.Config, opts Options) (*Engine, error) {
	if opts.Progress == nil {
		opts.Progress = func(string, int64, int64) {}
	}
	if opts.Warn == nil {
		opts.Warn = func(message string) { slog.Warn(message) }
	}
	cacheDir, err := opts.cacheDir()
	if err != nil {
		return nil, err
	}
	scratch.Sweep()
	cat, err := opts.openCatalog(ctx, cfg)
	if err != nil {
		return nil, err
	}
	state := trust.NewState(ctx, cfg)
	readers := reader.NewOpener(cfg, cat, state.Ledger, opts.MemoryLimit, opts.Progress)
	e := &Engine{cfg: cfg, opts: opts, lake: readers.Lake(), state: state, readers: readers, cacheDir: cacheDir, actor: opts.Actor, now: time.Now}
	e.policies = sync.OnceValues(func() (*policy.Set, error) {
		return panics.Value(func() (*policy.Set, error) { return e.loadPolicies(context.WithoutCancel(ctx)) })
	})
	return e, nil
}

func (o Options) openCatalog(ctx context.Context, cfg *config.Config) (catalog.Catalog, error) {
	switch {
	case o.Offline:
		return catalogs.Offline{}, nil
	case o.CreateCatalog:
		return catalogs.Create(ctx, cfg.Catalog)
	}
	return catalogs.Open(ctx, cfg.Catalog)
}

func (o Options) withDefaults() (_ Options, err error) {
	o.Actor = cmp.Or(o.Actor, os.Getenv("WAPGATE_USER"))
	o.CacheDir = cmp.Or(o.CacheDir, os.Getenv("WAPGATE_CACHE"))
	// With no home folder there is no cache, which only costs time.
	if dir, err := os.UserCacheDir(); o.CacheDir == "" && err == nil {
		o.CacheDir = filepath.Join(dir, "wapgate")
	}
	o.Config, err = config.Locate(o.Config)
	return o, err
}

// Preload reads the policies and the keys, which are otherwise read on first use, and
// reports what is wrong with them. Once it succeeds, edits to their files don't reach e.
func (e *Engine) Preload(ctx context.Context) error {
	_, policyFault := e.policies()
	_, peopleFault := e.state.Roster(ctx)
	var keyFault error
	if e.cfg.Signer != "" {
		_, keyFault = e.state.Key.Configured(ctx)
	} else {
		// The default key is made by the first command that writes.
		_, keyFault = e.state.Key.Public(ctx)
	}
	return errors.Join(policyFault, peopleFault, keyFault)
}

// As returns an Engine that acts as someone else. It shares e's connections, so
// only one of the two is closed.
func (e *Engine) As(actor string) *Engine {
	other := *e
	other.actor = actor
	return &other
}

// Close releases the catalog and the state.
func (e *Engine) Close() error {
	e.readers.Shelf.Clear()
	return errors.Join(e.state.Store.Close(), catalogs.Close(e.lake.Catalog()))
}

// ConfigPath returns the path of the config that was read.
func (e *Engine) ConfigPath() string { return e.cfg.Path }

// clerk is made for each call, since a copy of the Engine may have another actor or clock.
func (e *Engine) clerk() trust.Clerk {
	return trust.Clerk{State: e.state, Lake: e.lake, Actor: e.actor, Now: e.now}
}

// historyOf asks the ledger about earlier publishes. The branch may be "" where the question is about none.
func (e *Engine) historyOf(branch string) publish.History {
	return publish.History{Ledger: e.state.Ledger, Branch: branch, Rows: e.readers}
}
