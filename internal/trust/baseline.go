package trust

import (
	"context"
	"errors"

	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// BaselineFolder is the part of the state that holds sealed aggregates.
const BaselineFolder = "baseline/"

// Baseline reads and writes that folder.
type Baseline struct {
	store store.Store
	// era is the subfolder of the aggregates. The first era has none.
	era string
}

// Of returns the baseline of an era.
func (b Baseline) Of(era ledger.Era) Baseline {
	if era == ledger.FirstEra {
		return Baseline{store: b.store}
	}
	return Baseline{store: b.store, era: string(era) + "/"}
}

func (b Baseline) key(name string) string { return BaselineFolder + b.era + name }

func (b Baseline) Get(ctx context.Context, key string) ([]byte, error) {
	return b.store.Get(ctx, b.key(key))
}

func (b Baseline) Put(ctx context.Context, key string, data []byte) error {
	return b.store.Put(ctx, b.key(key), data)
}

func (b Baseline) Delete(ctx context.Context, key string) error {
	return b.store.Delete(ctx, b.key(key))
}

// Erase removes every sealed aggregate, of all eras.
func (b Baseline) Erase(ctx context.Context) error {
	keys, err := b.store.List(ctx, BaselineFolder)
	for _, key := range keys {
		if err == nil {
			err = b.store.Delete(ctx, key)
		}
	}
	return err
}

// encryptedMark is among the baselines once those from before encryption are gone.
const encryptedMark = BaselineFolder + "encrypted"

// DropPlain removes, once, the baselines of the first format. No audit
// reads them, and they may hold restricted cells in clear.
func (b Baseline) DropPlain(ctx context.Context) error {
	if _, err := b.store.Get(ctx, encryptedMark); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if err := b.Erase(ctx); err != nil {
		return err
	}
	return b.store.Put(ctx, encryptedMark, []byte("Aggregates of restricted columns are stored encrypted.\n"))
}
