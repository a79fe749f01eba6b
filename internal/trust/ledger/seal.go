package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/signing"
)

// mark is stored before an intent's block is, and says how long the ledger was
// by then. So the block, if there is one, comes after, and as a rule just after.
type mark struct {
	Version int   `json:"version"`
	After   int64 `json:"after"`
}

func markKey(intent string) string { return "ledger/marks/" + url.QueryEscape(intent) + ".json" }

// Seal appends a block and returns it with its number. If the ledger has a block
// with the same Intent, from this process or any other, it returns that one.
func (l *Ledger) Seal(ctx context.Context, signer *signing.Signer, block Block) (*Block, error) {
	switch key, err := l.key(); {
	case err != nil:
		return nil, err
	case block.Intent == "" || block.Kind == "":
		return nil, errors.New("seal: the block has no intent or no kind")
	case !key.Shares(signer.Public()):
		return nil, errors.New("seal: `signer` is not the key that `signer_public` names")
	}
	last, err := l.mark(ctx, block.Intent)
	if err != nil {
		return nil, err
	}
	// A writer tries a number only when it has seen every block between the mark
	// and that number. That is why no intent is sealed twice.
	for {
		var found bool
		if last, found, err = l.search(ctx, last, block.Intent); err != nil {
			return nil, err
		} else if found {
			// The checkpoint and the index only shorten searches: the block stands without them.
			if head, err := l.head(ctx); err == nil && l.admit(signer) == nil {
				_ = l.store.Put(ctx, checkpointKey, []byte(head.checkpoint))
				_ = l.updateIndex(ctx, signer, last.block.Number)
			}
			return &last.block, nil
		}
		// Any hand-over up to the last block is known by now, and a later one takes this block's number.
		if err := l.admit(signer); err != nil {
			return nil, fmt.Errorf("seal: %w", err)
		}
		data, err := last.next(signer, block)
		if err != nil {
			return nil, fmt.Errorf("seal: %w", err)
		}
		if err := l.store.Create(ctx, blockKey(last.block.Number+1), data); err != nil && !errors.Is(err, store.ErrExists) {
			return nil, fmt.Errorf("seal: %w", err)
		}
		if _, err := l.require(ctx, last.block.Number+1); err != nil {
			return nil, err
		}
	}
}

func (l *Ledger) admit(signer *signing.Signer) error {
	keys, err := l.keysSoFar()
	if err != nil {
		return err
	}
	return keys.admit(signer)
}

// Find returns the block that sealed an intent, or nil.
func (l *Ledger) Find(ctx context.Context, intent string) (*Block, error) {
	start, err := l.marked(ctx, intent)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	e, found, err := l.search(ctx, start, intent)
	if !found {
		return nil, err
	}
	return &e.block, nil
}

// mark makes sure that an intent has a mark, and returns the entry that it names.
func (l *Ledger) mark(ctx context.Context, intent string) (*entry, error) {
	head, err := l.head(ctx)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(mark{Version, head.block.Number})
	if err != nil {
		return nil, err
	}
	if err := l.store.Create(ctx, markKey(intent), data); errors.Is(err, store.ErrExists) {
		return l.marked(ctx, intent)
	} else if err != nil {
		return nil, fmt.Errorf("seal: %w", err)
	}
	return head, nil
}

func (l *Ledger) marked(ctx context.Context, intent string) (*entry, error) {
	after, err := l.readMark(ctx, intent)
	if err != nil {
		return nil, err
	}
	return l.require(ctx, after)
}

func (l *Ledger) readMark(ctx context.Context, intent string) (after int64, _ error) {
	data, err := l.store.Get(ctx, markKey(intent))
	if err != nil {
		return 0, err
	}
	var m mark
	if json.Unmarshal(data, &m) != nil || m.Version != Version || m.After < 0 {
		// Searching from the start is slow, but never wrong.
		m.After = 0
	}
	return m.After, nil
}

// search reads on from an entry. It returns the intent's entry, or else the newest.
func (l *Ledger) search(ctx context.Context, from *entry, intent string) (last *entry, found bool, err error) {
	for {
		next, err := l.read(ctx, from.block.Number+1)
		switch {
		case errors.Is(err, ErrNoBlock):
			return from, false, nil
		case err != nil:
			return nil, false, err
		case next.block.Intent == intent:
			return next, true, nil
		}
		from = next
	}
}
