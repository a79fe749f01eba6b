package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/wapgate/wapgate/internal/storage/store"
)

// Nothing in a file beside the ledger can show that a retired key signed it in its day. So each
// hand-over of the gate's key has the hash of a list: the lasting files that were sound then.

const carriedHeader = "wapgate carried v1"

func carriedKey(hash string) string { return "ledger/carried/" + hash }

// ErrNotCarried reports a retired key's signature on a file that the last hand-over doesn't vouch for.
var ErrNotCarried = errors.New("a retired key signed it")

// Carry follows Close. It stores the list of the files that stay good: the kept
// records that the gate's key has vouched for, and others with these hashes.
func (s *Succession) Carry(ctx context.Context, others []string) error {
	hashes, err := s.ledger.soundVouched(ctx)
	if err != nil {
		return err
	}
	hashes = append(hashes, others...)
	if len(hashes) == 0 {
		return nil
	}
	list := []byte(carriedHeader + "\n" + strings.Join(hashes, "\n") + "\n")
	s.Gate.Carried = HashOf(list)
	return s.ledger.store.Put(ctx, carriedKey(s.Gate.Carried), list)
}

// VerifyFile is Keys.Verify for a signature in a lasting file. A retired key's counts if the last
// hand-over lists the file, and else gives ErrNotCarried.
func (l *Ledger) VerifyFile(ctx context.Context, keys *Keys, file []byte, purpose string, data, signature []byte) error {
	err := keys.Verify(purpose, data, signature)
	retired, ok := errors.AsType[*RetiredError](err)
	if !ok {
		return err
	}
	listed, err := l.carried.read(ctx, l.store, keys.HandOver().Gate.Carried)
	if err != nil {
		return err
	}
	if _, found := slices.BinarySearch(listed, HashOf(file)); !found {
		return fmt.Errorf("%w after block %d had retired that key", ErrNotCarried, retired.Block)
	}
	return nil
}

// carriedList keeps the list that was read last.
type carriedList struct {
	mu     sync.Mutex
	hash   string
	sorted []string
}

func (c *carriedList) read(ctx context.Context, state store.Store, hash string) ([]string, error) {
	if hash == "" {
		return nil, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hash != hash {
		list, err := state.Get(ctx, carriedKey(hash))
		if errors.Is(err, store.ErrNotFound) || err == nil && HashOf(list) != hash {
			return nil, fmt.Errorf("%w, and %s, which lists what that key signed in time, is missing or damaged", ErrNotCarried, carriedKey(hash))
		} else if err != nil {
			return nil, fmt.Errorf("read the ledger: %w", err)
		}
		c.hash, c.sorted = hash, slices.Sorted(strings.SplitSeq(string(list), "\n"))
	}
	return c.sorted, nil
}
