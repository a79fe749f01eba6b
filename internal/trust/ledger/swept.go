package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"

	"github.com/wapgate/wapgate/internal/storage/store"
)

// swept is stored when an erasure has dealt with every report before it. It only saves time:
// the next erasure of those tables stops there, and without it goes on.
type swept struct {
	Version int      `json:"version"`
	Tables  []string `json:"tables"`
}

func sweptKey(erasure *Block) string {
	return "ledger/swept/" + url.QueryEscape(erasure.Intent) + ".json"
}

// Reach returns the names and UUIDs of the tables whose reports a block erases. Only an erasure has any.
func Reach(b *Block) (reach []string) {
	if b == nil || !b.Erasure {
		return nil
	}
	for _, t := range b.Tables {
		reach = append(reach, t.Name, t.UUID)
	}
	return reach
}

// MarkSwept records that no report up to an erasure's own names a table within its reach.
func (l *Ledger) MarkSwept(ctx context.Context, erasure *Block) error {
	data, err := json.Marshal(swept{Version, Reach(erasure)})
	if err != nil {
		return err
	}
	return l.store.Put(ctx, sweptKey(erasure), data)
}

// Swept returns the reach that MarkSwept recorded for a block, if it did.
func (l *Ledger) Swept(ctx context.Context, block *Block) ([]string, error) {
	if !block.Erasure {
		return nil, nil
	}
	data, err := l.store.Get(ctx, sweptKey(block))
	var mark swept
	if errors.Is(err, store.ErrNotFound) || err == nil && (json.Unmarshal(data, &mark) != nil || mark.Version != Version) {
		return nil, nil
	}
	return mark.Tables, err
}
