package ledgertest

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/wapgate/wapgate/internal/storage/store"
)

// Faulty is a state whose requests fail, from the one numbered From up to To. The first is 1.
type Faulty struct {
	store.Store
	From, To int64
	requests atomic.Int64
}

// Failed reports whether any request has.
func (f *Faulty) Failed() bool { return f.requests.Load() >= f.From }

func (f *Faulty) request() error {
	if number := f.requests.Add(1); number >= f.From && number <= f.To {
		return errors.New("the state is down")
	}
	return nil
}

func (f *Faulty) Get(ctx context.Context, key string) ([]byte, error) {
	if err := f.request(); err != nil {
		return nil, err
	}
	return f.Store.Get(ctx, key)
}

func (f *Faulty) List(ctx context.Context, prefix string) ([]string, error) {
	if err := f.request(); err != nil {
		return nil, err
	}
	return f.Store.List(ctx, prefix)
}

func (f *Faulty) Put(ctx context.Context, key string, data []byte) error {
	if err := f.request(); err != nil {
		return err
	}
	return f.Store.Put(ctx, key, data)
}

func (f *Faulty) Create(ctx context.Context, key string, data []byte) error {
	if err := f.request(); err != nil {
		return err
	}
	return f.Store.Create(ctx, key, data)
}

func (f *Faulty) Delete(ctx context.Context, key string) error {
	if err := f.request(); err != nil {
		return err
	}
	return f.Store.Delete(ctx, key)
}
