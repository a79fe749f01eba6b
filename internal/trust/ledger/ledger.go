// Package ledger is the append-only record of what reached main: a Merkle log
// in a store, with a checkpoint signed by the gate's key at every block.
//
// Writers take no lock. Each tries to create the next block's object, and one
// that loses reads the winner's block and tries again.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/signing"
)

var (
	// ErrNoBlock is returned for a block that the ledger doesn't have.
	ErrNoBlock = errors.New("no such block")
	// ErrNoKey is returned when there are blocks, but no key to check them with.
	ErrNoKey = errors.New("the ledger can't be checked without the gate's public key")
)

// Fault is why a part of the ledger can't be trusted. Block is 0 if it lies in no one block.
type Fault struct {
	Block   int64
	Problem string
	// Remedy is set if the cause need not be damage.
	Remedy string
}

func faultOf(block int64, err error) *Fault {
	f := &Fault{Block: block, Problem: err.Error()}
	if errors.Is(err, errForeignCheckpoint) {
		f.Remedy = keyRemedy
	} else if _, retired := errors.AsType[*RetiredError](err); retired {
		f.Remedy = retiredRemedy
	}
	return f
}

func (f *Fault) Error() string {
	if f.Remedy != "" {
		return fmt.Sprintf("ledger block %d can't be checked: %s. %s", f.Block, f.Problem, f.Remedy)
	}
	if f.Block == 0 {
		return fmt.Sprintf("the ledger is damaged: %s; run `wapgate verify`", f.Problem)
	}
	return fmt.Sprintf("ledger block %d is damaged: %s; run `wapgate verify`", f.Block, f.Problem)
}

// Ledger reads and appends blocks. Each block that it returns has been checked
// against the gate's key, and must not be modified. It is safe for concurrent use.
type Ledger struct {
	store store.Store
	gate  func() (*signing.Verifier, error)
	// keys are the latest that are known, and searched reports that the ledger was asked for them.
	keys     atomic.Pointer[Keys]
	searched atomic.Bool
	carried  carriedList
	// recent spares an audit from reading one block again for each table and KPI.
	recent *lru.Cache[int64, *entry]
	// volumes are those of the index, by their first blocks.
	volumes *lru.Cache[int64, *volume]
}

// New returns the ledger in a store. The gate's key is asked for only when there is a
// block to check. By then it exists, even if another process has only just made it.
func New(state store.Store, gate func() (*signing.Verifier, error)) *Ledger {
	recent, _ := lru.New[int64, *entry](512) // Only a size below 1 is an error.
	volumes, _ := lru.New[int64, *volume](32)
	return &Ledger{store: state, gate: gate, recent: recent, volumes: volumes}
}

func (l *Ledger) key() (*signing.Verifier, error) {
	key, err := l.gate()
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrNoKey, err)
	case key == nil:
		return nil, fmt.Errorf("%w: set `signer_public`", ErrNoKey)
	}
	return key, nil
}

// read returns a block's entry, or ErrNoBlock.
func (l *Ledger) read(ctx context.Context, number int64) (*entry, error) {
	if e, ok := l.recent.Get(number); ok && l.current(e.since) {
		return e, nil
	}
	e, keys, err := l.fetch(ctx, number)
	if err != nil {
		return nil, err
	}
	if err := l.pin(ctx, e, keys); err != nil {
		return nil, err
	}
	l.recent.Add(number, e)
	return e, nil
}

// fetch returns a block's entry, and the keys that it was checked against. It doesn't pin it.
func (l *Ledger) fetch(ctx context.Context, number int64) (*entry, *Keys, error) {
	data, err := l.object(ctx, number)
	if err != nil {
		return nil, nil, err
	}
	keys, err := l.keysToRead(ctx)
	if err != nil {
		return nil, nil, err
	}
	e, err := keys.prove(number, data)
	if errors.Is(err, errForeignCheckpoint) || err == nil && e.block.lastHandOver() > keys.Since() {
		if keys, err = l.findKeys(ctx, peek(data).lastHandOver()); err != nil {
			return nil, nil, err
		}
		e, err = keys.prove(number, data)
	}
	if err != nil && !errors.Is(err, signing.ErrNewerFormat) {
		return nil, nil, faultOf(number, err)
	}
	return e, keys, err
}

// object returns a block as it is stored, or ErrNoBlock.
func (l *Ledger) object(ctx context.Context, number int64) ([]byte, error) {
	data, err := l.store.Get(ctx, blockKey(number))
	if errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("block %d: %w in the ledger; `wapgate log` lists them", number, ErrNoBlock)
	} else if err != nil {
		return nil, fmt.Errorf("read the ledger: %w", err)
	}
	return data, nil
}

// require is read for a block that is known to have been sealed.
func (l *Ledger) require(ctx context.Context, number int64) (*entry, error) {
	if number == 0 {
		return &entry{}, nil
	}
	e, err := l.read(ctx, number)
	if errors.Is(err, ErrNoBlock) {
		return nil, &Fault{Block: number, Problem: "it is missing"}
	}
	return e, err
}

// head returns the newest entry. The stored checkpoint says where to start
// looking: it may lag, since writers replace it in any order.
func (l *Ledger) head(ctx context.Context) (*entry, error) {
	start, err := l.sizeAtLeast(ctx)
	if err != nil {
		return nil, err
	}
	e, err := l.require(ctx, start)
	if err != nil {
		return nil, err
	}
	e, _, err = l.search(ctx, e, "") // Every block has an intent, so this ends at the newest.
	return e, err
}

func (l *Ledger) sizeAtLeast(ctx context.Context) (int64, error) {
	signed, err := l.store.Get(ctx, checkpointKey)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return 0, fmt.Errorf("read the ledger: %w", err)
	}
	if err == nil {
		if tree, err := l.openCheckpoint(ctx, string(signed)); err == nil {
			return tree.N, nil
		}
	}
	return l.lastListed(ctx)
}

func (l *Ledger) lastListed(ctx context.Context) (int64, error) {
	numbers, err := l.numbers(ctx)
	if len(numbers) == 0 {
		return 0, err
	}
	return numbers[len(numbers)-1], nil
}

// numbers lists the blocks in the store, in order.
func (l *Ledger) numbers(ctx context.Context) ([]int64, error) {
	keys, err := l.store.List(ctx, blocksPrefix)
	if err != nil {
		return nil, fmt.Errorf("read the ledger: %w", err)
	}
	var numbers []int64
	for _, key := range keys {
		if number, ok := blockNumber(key); ok {
			numbers = append(numbers, number)
		}
	}
	return numbers, nil
}

// Size returns the number of the newest block, or 0.
func (l *Ledger) Size(ctx context.Context) (int64, error) {
	head, err := l.head(ctx)
	if err != nil {
		return 0, err
	}
	return head.block.Number, nil
}

// Tree returns the ledger's Size, and the root that fixes those blocks.
func (l *Ledger) Tree(ctx context.Context) (size int64, root string, _ error) {
	head, err := l.head(ctx)
	if err != nil {
		return 0, "", err
	}
	return head.block.Number, head.rootText(), nil
}

// Block returns one block, or ErrNoBlock.
func (l *Ledger) Block(ctx context.Context, number int64) (*Block, error) {
	e, err := l.read(ctx, number)
	if err != nil {
		return nil, err
	}
	return &e.block, nil
}
