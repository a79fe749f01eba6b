// Package trust keeps what shows that main is as people allowed it to be: the
// gate's key, signed approvals, waivers and leases, and the blocks that seal them.
package trust

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/internal/trust/quorum"
	"github.com/wapgate/wapgate/internal/trust/refusal"
	"github.com/wapgate/wapgate/signing"
)

// State is what the config's `state` holds, with the keys that vouch for it. Each
// part is opened on first use, so that a command needs only those that it uses.
type State struct {
	Config   *config.Config
	Store    *LazyStore
	Ledger   *ledger.Ledger
	Refusals *refusal.Book
	Key      *GateKey
	Baseline Baseline

	roster lazy[*quorum.Roster]
}

// NewState opens nothing yet.
func NewState(ctx context.Context, cfg *config.Config) *State {
	return newState(ctx, cfg, storeAt(cfg.State))
}

func newState(ctx context.Context, cfg *config.Config, objects *LazyStore) *State {
	key := &GateKey{cfg: cfg, store: objects}
	log := ledger.New(objects, func() (*signing.Verifier, error) { return key.Public(context.WithoutCancel(ctx)) })
	key.ledger = log
	return &State{Config: cfg, Store: objects, Ledger: log, Refusals: refusal.NewBook(objects, key, log), Key: key, Baseline: Baseline{store: objects}}
}

// Roster returns the config's people, with their keys.
func (s *State) Roster(ctx context.Context) (*quorum.Roster, error) {
	return s.roster.get(func() (*quorum.Roster, error) { return quorum.NewRoster(ctx, s.Config) })
}

// Location says where the state lies, without the query of its URL, which may hold a token.
func (s *State) Location() string {
	root, _, _ := strings.Cut(s.Config.State, "?")
	return strings.TrimSuffix(root, "/")
}

func (s *State) path(key string) string { return s.Location() + "/" + key }

// CheckLasts refuses a state that would be gone before the catalog is.
func (s *State) CheckLasts() error {
	remote, err := catalogs.Remote(s.Config.Catalog)
	if err == nil && remote && s.Config.StateIsDefault {
		return fmt.Errorf("the catalog is remote, but `state` is the local default (%s), so the ledger would be lost with this machine. "+
			"Set `state` in %s to an object-store URL, or to a folder that lasts", s.Config.State, s.Config.Path)
	}
	return err
}

// lazy keeps the first value that is made without error. A failure is tried
// again, since a server outlives an outage.
type lazy[T comparable] struct {
	mu    sync.Mutex
	value T
}

func (l *lazy[T]) get(open func() (T, error)) (T, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var zero T
	if l.value == zero {
		value, err := open()
		if err != nil {
			return zero, err
		}
		l.value = value
	}
	return l.value, nil
}

// LazyStore is a store.Store that is opened on first use.
type LazyStore struct {
	Connect func(context.Context) (store.Store, error)
	opened  lazy[store.Store]
}

func storeAt(location string) *LazyStore {
	return &LazyStore{Connect: func(ctx context.Context) (store.Store, error) { return store.Open(ctx, location) }}
}

// Open is for a caller that must know now whether the store can be opened.
func (l *LazyStore) Open(ctx context.Context) (store.Store, error) {
	return l.opened.get(func() (store.Store, error) { return l.Connect(context.WithoutCancel(ctx)) })
}

func (l *LazyStore) Get(ctx context.Context, key string) ([]byte, error) {
	opened, err := l.Open(ctx)
	if err != nil {
		return nil, err
	}
	return opened.Get(ctx, key)
}

func (l *LazyStore) Put(ctx context.Context, key string, data []byte) error {
	opened, err := l.Open(ctx)
	if err != nil {
		return err
	}
	return opened.Put(ctx, key, data)
}

func (l *LazyStore) Create(ctx context.Context, key string, data []byte) error {
	opened, err := l.Open(ctx)
	if err != nil {
		return err
	}
	return opened.Create(ctx, key, data)
}

func (l *LazyStore) List(ctx context.Context, prefix string) ([]string, error) {
	opened, err := l.Open(ctx)
	if err != nil {
		return nil, err
	}
	return opened.List(ctx, prefix)
}

func (l *LazyStore) Folders(ctx context.Context, folder string) ([]string, error) {
	opened, err := l.Open(ctx)
	if err != nil {
		return nil, err
	}
	return opened.Folders(ctx, folder)
}

func (l *LazyStore) Delete(ctx context.Context, key string) error {
	opened, err := l.Open(ctx)
	if err != nil {
		return err
	}
	return opened.Delete(ctx, key)
}

func (l *LazyStore) Close() error {
	if opened, _ := l.opened.get(func() (store.Store, error) { return nil, nil }); opened != nil {
		return opened.Close()
	}
	return nil
}
