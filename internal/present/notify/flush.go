package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/support/backoff"
	"github.com/wapgate/wapgate/internal/support/panics"
)

const (
	// giveUp is the age at which a card that fails again is dropped.
	giveUp   = 72 * time.Hour
	maxPause = time.Hour
	// claimLife is how long a claim keeps others off a card. It outlasts sendTimeout.
	claimLife = time.Minute
)

// Flush makes one attempt at each card that is due, or at every card if force
// is set, and returns what became of all that were pending. Channels go side
// by side; in one channel, a card that must wait keeps the later ones behind it.
// The error is the store's: a receiver's is in the entry.
func (o *Outbox) Flush(ctx context.Context, force bool) ([]Entry, error) {
	entries, err := o.Pending(ctx)
	lines := map[string][]*Entry{}
	for i := range entries {
		lines[entries[i].Channel] = append(lines[entries[i].Channel], &entries[i])
	}
	ended := map[string]<-chan error{}
	for channel, line := range lines {
		ended[channel] = panics.Go(func() error { return o.flushChannel(ctx, line, force) })
	}
	for _, channel := range slices.Sorted(maps.Keys(ended)) {
		if lineErr := <-ended[channel]; lineErr != nil {
			err = errors.Join(err, fmt.Errorf("keeping the outbox of %s: %w", channel, lineErr))
		}
	}
	return entries, err
}

func (o *Outbox) flushChannel(ctx context.Context, line []*Entry, force bool) error {
	var pause time.Duration
	sent := 0
	for _, e := range line {
		svc := serviceOf(o.Channels[e.Channel].Type)
		old := o.Now().Sub(e.Created) > giveUp
		if e.State == Held && !force && !old {
			continue
		}
		if !force && e.Next.After(o.Now()) {
			return nil
		}
		if svc.burst > 0 && sent == svc.burst {
			e.State, e.Next = Waiting, o.Now().UTC().Add(svc.rest)
			e.Error = fmt.Sprintf("the service posts only %d cards in %.0f minutes", svc.burst, svc.rest.Minutes())
			return write(ctx, o.Store.Put, pendingKey(e.ID), e)
		}
		if backoff.Sleep(ctx, pause) != nil {
			return nil
		}
		if err := o.attempt(ctx, e); err != nil || e.State == Waiting {
			return err
		}
		if e.State == Sent {
			sent++
		}
		pause = svc.gap
	}
	return nil
}

// attempt sends one card, unless another process is at it, and records the outcome in e.
func (o *Outbox) attempt(ctx context.Context, e *Entry) error {
	now := o.Now().UTC()
	old := now.Sub(e.Created) > giveUp
	ch, known := o.Channels[e.Channel]
	req, err := prepare(ctx, ch, message{id: e.ID, card: e.Card, created: e.Created, now: now})
	if !known {
		err = errors.New("the config no longer has this channel")
	}
	if err != nil {
		// Another process may have the secrets, so this doesn't count as an attempt.
		e.Error = err.Error()
		if old {
			e.State = Dropped
			return o.finish(ctx, *e)
		}
		return nil
	}
	if won, err := o.claim(ctx, e); err != nil || !won {
		return err
	}
	// Claims go when a card is finished, so one may be won on a stale listing.
	if done, err := o.isDone(ctx, e.ID); err != nil {
		return err
	} else if done {
		e.State, e.Error = Sent, ""
		return o.forget(ctx, e.ID)
	}
	f := send(serviceOf(ch.Type), req, now)

	// The outcome is recorded even when the caller's time ran out during the send.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
	defer cancel()
	switch {
	case f == nil:
		e.State, e.Error, e.Next = Sent, "", time.Time{}
		return o.finish(ctx, *e)
	case old:
		e.State, e.Error = Dropped, f.why
		return o.finish(ctx, *e)
	case f.refused:
		e.State, e.Error, e.Next = Held, f.why, time.Time{}
	default:
		e.State, e.Error = Waiting, f.why
		e.Next = o.Now().UTC().Add(min(max(pauseAfter(e.Attempts), f.after), maxPause))
	}
	return write(ctx, o.Store.Put, pendingKey(e.ID), e)
}

// pauseAfter doubles from a second, with up to a quarter more so that senders spread out.
func pauseAfter(attempts int) time.Duration {
	pause := time.Second << min(attempts-1, 12)
	return pause + rand.N(pause/4)
}

type claim struct {
	Version int       `json:"version"`
	Until   time.Time `json:"until"`
}

// claim takes the card's next attempt. It steps over the claim of a process that died.
func (o *Outbox) claim(ctx context.Context, e *Entry) (bool, error) {
	for n := e.Attempts + 1; ; n++ {
		key := fmt.Sprintf("%s%s/%d.json", claimsDir, e.ID, n)
		err := write(ctx, o.Store.Create, key, claim{version, o.Now().UTC().Add(claimLife)})
		if !errors.Is(err, store.ErrExists) {
			e.Attempts = n
			return err == nil, err
		}
		data, err := o.Store.Get(ctx, key)
		if errors.Is(err, store.ErrNotFound) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		var other claim
		if json.Unmarshal(data, &other) == nil && other.Until.After(o.Now()) {
			return false, nil
		}
	}
}

// Troubles describes the entries that failed, one line for each channel and cause.
func Troubles(entries []Entry) []string {
	var lines []string
	for _, e := range entries {
		if e.Error == "" {
			continue
		}
		next := "it waits in the outbox for the next command, `wapgate serve` or `wapgate notify send`"
		switch e.State {
		case Held:
			next = "mend the channel, then run `wapgate notify send`"
		case Dropped:
			next = "it was over three days old, and is dropped"
		}
		if text := fmt.Sprintf("a card for %s was not sent: %s; %s", e.Channel, e.Error, next); !slices.Contains(lines, text) {
			lines = append(lines, text)
		}
	}
	return lines
}
