package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/wapgate/wapgate/internal/present/notify"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// Card is a notification in the outbox, and what has become of it.
type Card struct {
	ID      string `json:"id"`
	Channel string `json:"channel"`
	Event   string `json:"event"`
	Title   string `json:"title"`
	// State is waiting, held, sent or dropped. A held card was refused by its receiver.
	State    string    `json:"state"`
	Created  time.Time `json:"created"`
	Attempts int       `json:"attempts"`
	Next     time.Time `json:"next,omitzero"`
	// Error says why it hasn't gone. It holds no secret.
	Error string `json:"error,omitempty"`
}

// Notify queues the card that fits the report (approval needed, blocked,
// published or rolled back) and tries once to send all that is due. The same
// news is queued once. It never fails: troubles are added to r.Warnings.
// Unlike Audit, it writes to the state.
func (e *Engine) Notify(ctx context.Context, r *Report) {
	if len(e.cfg.Notify) == 0 || r == nil {
		return
	}
	box, err := e.outbox(ctx)
	if err != nil {
		warnf(r, "no card was queued: %v", err)
		return
	}
	defer e.eraseCardsAfter(ctx, box, e.era(ctx))
	box.Announce(ctx, r, e.actor, e.cfg.Server.URL)
}

// CardOptions say what Cards does besides listing.
type CardOptions struct {
	// Send tries each card that is due, and Force those that are held or not yet due as well.
	Send, Force bool
	// Test first queues a test card for every channel.
	Test bool
}

// Cards returns the cards that were in the outbox, oldest first. A receiver's
// failure is in its card, and is not an error.
func (e *Engine) Cards(ctx context.Context, opts CardOptions) ([]Card, error) {
	box, err := e.outbox(ctx)
	if err != nil {
		return nil, err
	}
	if opts.Test {
		if len(e.cfg.Notify) == 0 {
			return nil, errors.New("the config has no channel; add one under `notify`")
		}
		test := notify.Card{Event: notify.Test, Title: "A test card from wapgate", Link: e.cfg.Server.URL, Key: rand.Text()}
		if err := box.Queue(ctx, test); err != nil {
			return nil, err
		}
	}
	var entries []notify.Entry
	if opts.Send {
		defer e.eraseCardsAfter(ctx, box, e.era(ctx))
		entries, err = box.Flush(ctx, opts.Force)
	} else {
		entries, err = box.Pending(ctx)
	}
	cards := make([]Card, len(entries))
	for i, entry := range entries {
		cards[i] = Card{ID: entry.ID, Channel: entry.Channel, Event: string(entry.Card.Event), Title: entry.Card.Title,
			State: string(entry.State), Created: entry.Created, Attempts: entry.Attempts, Next: entry.Next, Error: entry.Error}
	}
	return cards, err
}

// eraseCardsAfter follows the sending of cards. One that failed is stored as it was read, which may be from before an erasure.
func (e *Engine) eraseCardsAfter(ctx context.Context, box *notify.Outbox, era ledger.Era) {
	ctx = context.WithoutCancel(ctx)
	if !e.erasedSince(ctx, era) {
		return
	}
	if err := box.Erase(ctx, e.opts.Warn); err != nil {
		e.opts.Warn("a card may still hold values of erased rows: " + err.Error())
	}
}

func (e *Engine) outbox(ctx context.Context) (*notify.Outbox, error) {
	state, err := e.state.Store.Open(ctx)
	if err != nil {
		return nil, err
	}
	return &notify.Outbox{Store: state, Channels: e.cfg.Notify, Now: e.now}, nil
}
