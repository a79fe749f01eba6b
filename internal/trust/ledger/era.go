package ledger

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/wapgate/wapgate/internal/storage/store"
)

const eraKey = "ledger/era"

// Era names the time from one erasure to the next, in a form that is safe in a
// path. Aggregates are built on earlier ones, so each era has its own.
type Era string

// FirstEra lasts until the first erasure.
const FirstEra Era = "first"

// Era returns the current era. Whatever is read from main afterwards holds no
// row that an earlier era's erasure deleted.
func (l *Ledger) Era(ctx context.Context) (Era, error) {
	mark, err := l.store.Get(ctx, eraKey)
	if errors.Is(err, store.ErrNotFound) {
		return FirstEra, nil
	} else if err != nil {
		return "", fmt.Errorf("read %s: %w", eraKey, err)
	}
	sum := sha256.Sum256(mark)
	return Era(hex.EncodeToString(sum[:8])), nil
}

// StartEra follows the commit of an erasure. The mark is random, so however
// erasures race or are run again, no era comes back.
func (l *Ledger) StartEra(ctx context.Context) error {
	return l.store.Put(ctx, eraKey, []byte(rand.Text()+"\n"))
}
