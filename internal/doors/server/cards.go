package server

import (
	"context"
	"time"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/present/notify"
	"github.com/wapgate/wapgate/internal/support/panics"
)

// cardInterval is how often the outbox is read for cards that other processes left.
const cardInterval = 15 * time.Second

// sendCards keeps the outbox moving until ctx ends.
func (s *Server) sendCards(ctx context.Context) {
	logged := map[string]engine.Card{}
	for {
		var cards []engine.Card
		s.using(func(g *generation) { cards = g.sendDue(ctx) })
		pause, pending := cardInterval, map[string]engine.Card{}
		for _, card := range cards {
			if before := logged[card.ID]; before.State != card.State || before.Attempts != card.Attempts {
				s.log.Info("card", "channel", card.Channel, "event", card.Event, "state", card.State, "attempts", card.Attempts, "error", card.Error)
			}
			if state := notify.State(card.State); state == notify.Waiting || state == notify.Held {
				pending[card.ID] = card
			}
			if due := time.Until(card.Next); due > 0 {
				pause = min(pause, due)
			}
		}
		logged = pending
		s.metrics.cards.Set(float64(len(pending)))
		select {
		case <-ctx.Done():
			return
		case <-s.cardQueued:
		case <-time.After(pause):
		}
	}
}

// sendDue tries the cards that are due, and returns all that were in the outbox.
func (s *generation) sendDue(ctx context.Context) []engine.Card {
	if len(s.cfg.Notify) == 0 {
		return nil
	}
	cards, err := panics.Value(func() ([]engine.Card, error) { return s.engine.Cards(ctx, engine.CardOptions{Send: true}) })
	if err != nil && ctx.Err() == nil {
		s.log.Warn("the outbox has a fault", "error", s.secrets.Replace(err.Error()))
	}
	return cards
}
