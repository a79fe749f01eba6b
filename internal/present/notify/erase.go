package notify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/storage/store"
)

const erasedLine = "The details were erased before this card was sent."

// Erase leaves each pending card its title, its tables and its link. A card doesn't say which tables its
// audit read, so all lose their lines. A file that isn't understood is left in place, and named to warn.
func (o *Outbox) Erase(ctx context.Context, warn func(string)) error {
	keys, err := o.Store.List(ctx, PendingFolder)
	if err != nil {
		return fmt.Errorf("listing the outbox: %w", err)
	}
	for _, key := range keys {
		data, err := o.Store.Get(ctx, key)
		if errors.Is(err, store.ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		e, err := decode(key, data)
		if err != nil {
			warn(fmt.Sprintf("A card may still hold values of erased rows: %v.", err))
			continue
		}
		lines := slices.Concat(e.Card.Decision, e.Card.Findings, e.Card.KPIs)
		if len(lines) == 0 || slices.Equal(lines, []string{erasedLine}) {
			continue
		}
		e.Card.Decision, e.Card.Findings, e.Card.KPIs = nil, []string{erasedLine}, nil
		if err := write(ctx, o.Store.Put, key, e); err != nil {
			return err
		}
	}
	return nil
}
