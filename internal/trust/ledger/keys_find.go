package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/signing"
)

// Trust runs backwards. The config must list the current key. That key signed the last hand-over,
// which names every retired key, and whose checkpoint fixes every block before it.
//
// There are two ways to that block. Each later block links to it. And its intent is named for the
// hand-over before it, so the intents' marks lead from one to the next. The marks matter where the
// config still lists a retired key, whose holder could seal a block that leaves out the link.

// handOverIntent is the intent of the hand-over that follows the one in a block, or of the first.
func handOverIntent(after int64) string { return fmt.Sprint("gate-key-after-", after) }

// lastHandOver returns the newest hand-over of the gate's key up to and including the block, or 0.
func (b *Block) lastHandOver() int64 {
	if HandsOver(b, GateKey) {
		return b.Number
	}
	return b.Earlier.Keys[GateKey]
}

// Keys returns the gate's keys as the ledger has them now. It asks the store each time, but as
// a rule for one object. A hand-over to a key that the config doesn't list is a Fault.
func (l *Ledger) Keys(ctx context.Context) (*Keys, error) { return l.findKeys(ctx, 0) }

// keysSoFar returns the keys that were last found, or else those of the config.
func (l *Ledger) keysSoFar() (*Keys, error) {
	if keys := l.keys.Load(); keys != nil {
		return keys, nil
	}
	listed, err := l.key()
	if err != nil {
		return nil, err
	}
	keys, err := listedKeys(listed)
	if err != nil {
		return nil, err
	}
	return l.remember(keys), nil
}

// remember returns the later of these keys and those that were known. No hand-over is ever forgotten.
func (l *Ledger) remember(keys *Keys) *Keys {
	for {
		known := l.keys.Load()
		if known != nil && known.Since() >= keys.Since() {
			return known
		}
		if l.keys.CompareAndSwap(known, keys) {
			return keys
		}
	}
}

// current reports whether what was checked as of a hand-over need not be checked again.
func (l *Ledger) current(since int64) bool {
	keys := l.keys.Load()
	return keys == nil || keys.Since() == since
}

// keysToRead looks for hand-overs first only if it must. What the config's only key signed is good in any case.
func (l *Ledger) keysToRead(ctx context.Context) (*Keys, error) {
	keys, err := l.keysSoFar()
	if err != nil || len(keys.all) == 1 || l.searched.Load() {
		return keys, err
	}
	return l.findKeys(ctx, 0)
}

// findKeys goes on from the keys that are known to the last hand-over. linked is one that a block links to, or 0.
func (l *Ledger) findKeys(ctx context.Context, linked int64) (*Keys, error) {
	keys, err := l.keysSoFar()
	if err != nil {
		return nil, err
	}
	listed, err := l.key()
	if err != nil {
		return nil, err
	}
	if !l.searched.Load() {
		newest, err := l.peekNewest(ctx)
		if err != nil {
			return nil, err
		}
		linked = max(linked, newest.lastHandOver())
	}
	var closed bool
	for {
		var next int64
		if linked <= keys.Since() || len(listed.Fingerprints()) > 1 {
			if next, closed, err = l.markedHandOver(ctx, keys.Since()); err != nil {
				return nil, err
			}
		}
		if next = cmp.Or(next, linked); next <= keys.Since() {
			break
		}
		if keys, err = l.succeed(ctx, keys, next); err != nil {
			return nil, err
		}
	}
	if h := keys.HandOver(); h != nil && !slices.Contains(listed.Fingerprints(), h.To) {
		return nil, &Fault{
			Block: keys.Since(), Problem: fmt.Sprintf("it replaces the gate's key with %s, which this config doesn't name", h.To),
			Remedy: "If that was meant, get the new key from whoever ran `wapgate key rotate gate`. " + SwitchRemedy +
				" With the default key, run that command again if it was cut short.",
		}
	}
	found := *l.remember(keys)
	found.closed = closed && found.Since() == keys.Since()
	l.searched.Store(true)
	return &found, nil
}

// markedHandOver returns the hand-over that follows the one in a block, or 0, and whether it has begun.
func (l *Ledger) markedHandOver(ctx context.Context, after int64) (number int64, begun bool, _ error) {
	intent := handOverIntent(after)
	start, err := l.readMark(ctx, intent)
	if errors.Is(err, store.ErrNotFound) {
		return 0, false, nil
	} else if err != nil {
		return 0, false, fmt.Errorf("read the ledger: %w", err)
	}
	for number := max(start, after) + 1; ; number++ {
		data, err := l.object(ctx, number)
		switch {
		case errors.Is(err, ErrNoBlock):
			return 0, true, nil
		case err != nil:
			return 0, false, err
		case peek(data).Intent == intent:
			return number, true, nil
		}
	}
}

// succeed returns the keys that a later hand-over names.
func (l *Ledger) succeed(ctx context.Context, keys *Keys, number int64) (*Keys, error) {
	data, err := l.object(ctx, number)
	if errors.Is(err, ErrNoBlock) {
		return nil, &Fault{Block: number, Problem: "it is missing"}
	} else if err != nil {
		return nil, err
	}
	next, err := openHandOver(number, data)
	if errors.Is(err, signing.ErrNewerFormat) {
		return nil, err
	} else if err != nil {
		return nil, faultOf(number, err)
	}
	if key := keys.named(next.HandOver().To); key != nil && key.retiredBy > 0 {
		return nil, faultOf(number, &RetiredError{Key: key.name, Block: key.retiredBy})
	}
	// Else a retired key could come back by way of a hand-over to a third, which forgets it.
	for _, key := range keys.all {
		if later := next.named(key.name); key.retiredBy > 0 && (later == nil || later.retiredBy != key.retiredBy) {
			return nil, &Fault{Block: number, Problem: fmt.Sprintf("its keys don't follow from those of block %d", keys.Since()), Remedy: retiredRemedy}
		}
	}
	return next, nil
}

// peek returns what a block's object claims. Nothing of it is checked, so it may only say where to look.
func peek(data []byte) *Block {
	var stored entryJSON
	claim := new(Block)
	if json.Unmarshal(data, &stored) == nil {
		_ = json.Unmarshal(stored.Block, claim) // Damage is reported when the block is read.
	}
	return claim
}

// peekNewest peeks at the block that the stored checkpoint names, or failing that at the last.
func (l *Ledger) peekNewest(ctx context.Context) (*Block, error) {
	signed, err := l.store.Get(ctx, checkpointKey)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("read the ledger: %w", err)
	}
	number := claimedSize(string(signed))
	if number == 0 {
		if number, err = l.lastListed(ctx); err != nil || number == 0 {
			return &Block{}, err
		}
	}
	data, err := l.object(ctx, number)
	if errors.Is(err, ErrNoBlock) {
		err = nil
	}
	return peek(data), err
}

// pin checks that a block from before the last hand-over is the very one that the new key vouched
// for. Its own signature shows too little, since a retired key can sign another in its place.
//
// The tree of n blocks stays a part of the edge until its smallest subtree has doubled. So the block
// at which that happens vouches for it, and is pinned in turn: at most log2 of the ledger's size are read.
func (l *Ledger) pin(ctx context.Context, e *entry, keys *Keys) (err error) {
	n := e.after.size
	if n >= keys.Since() {
		return nil
	}
	witness := keys.handOver
	if doubled := n + n&-n; doubled < keys.Since() {
		if witness, err = l.require(ctx, doubled); err != nil {
			return err
		}
	}
	if roots := witness.before.roots; len(roots) < len(e.after.roots) || !slices.Equal(roots[:len(e.after.roots)], e.after.roots) {
		return &Fault{Block: n, Problem: fmt.Sprintf("it is not the one that was there when block %d replaced the gate's key", keys.Since())}
	}
	return nil
}
