package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/storage/store"
)

// version is the version of the outbox's files.
const version = 1

// The outbox's folders. A claim is one attempt at a card; a receipt in done/
// keeps the same news from being queued again.
const (
	PendingFolder = "outbox/pending/"
	claimsDir     = "outbox/claims/"
	doneDir       = "outbox/done/"
)

func pendingKey(id string) string { return PendingFolder + id + ".json" }
func doneKey(id string) string    { return doneDir + id + ".json" }

// State says where a card is.
type State string

// A Held card was refused by its receiver, and waits for a forced Flush.
const (
	Waiting State = "waiting"
	Held    State = "held"
	Sent    State = "sent"
	Dropped State = "dropped"
)

// Entry is one card on its way to one channel.
type Entry struct {
	Version  int       `json:"version"`
	ID       string    `json:"id"`
	Channel  string    `json:"channel"`
	State    State     `json:"state"`
	Created  time.Time `json:"created"`
	Attempts int       `json:"attempts"`
	Next     time.Time `json:"next,omitzero"`
	Error    string    `json:"error,omitempty"`
	Card     Card      `json:"card,omitzero"`
}

// Outbox delivers each card at least once. Any number of processes may share one store.
type Outbox struct {
	Store    store.Store
	Channels map[string]config.Channel
	Now      func() time.Time
}

// announceTime is the longest that cards may hold up the command that sends them.
const announceTime = 5 * time.Second

// Announce queues the card that fits a report, and tries once to send all that is
// due. Troubles are added to the report's warnings.
func (o *Outbox) Announce(ctx context.Context, r *report.Report, actor, serverURL string) {
	// A publish that landed is announced even if its caller has just given up.
	queueing, cancel := context.WithTimeout(context.WithoutCancel(ctx), announceTime)
	defer cancel()
	var err error
	if card, ok := FromReport(r, actor, serverURL); ok {
		err = o.Queue(queueing, card)
	}
	sending, cancel := context.WithTimeout(ctx, announceTime)
	defer cancel()
	entries, flushErr := o.Flush(sending, false)
	r.Warnings = append(r.Warnings, Troubles(entries)...)
	if err = errors.Join(err, flushErr); err != nil {
		r.Warnings = append(r.Warnings, "cards: "+err.Error())
	}
}

// Queue stores the card for each channel that wants it and hasn't had it.
func (o *Outbox) Queue(ctx context.Context, c Card) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(o.Channels)) {
		if wanted := o.Channels[name].Events; c.Event != Test && len(wanted) > 0 && !slices.Contains(wanted, string(c.Event)) {
			continue
		}
		e := Entry{Version: version, ID: hash(name, c.Key), Channel: name, State: Waiting, Created: o.Now().UTC(), Card: c}
		done, err := o.isDone(ctx, e.ID)
		if err == nil && !done {
			err = write(ctx, o.Store.Create, pendingKey(e.ID), e)
		}
		if err != nil && !errors.Is(err, store.ErrExists) {
			errs = append(errs, fmt.Errorf("queueing a card for %s: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

// Pending returns the cards that are still to go, oldest first. A file that
// can't be read is left in place and named in the error; the rest are returned.
func (o *Outbox) Pending(ctx context.Context) ([]Entry, error) {
	keys, err := o.Store.List(ctx, PendingFolder)
	if err != nil {
		return nil, fmt.Errorf("listing the outbox: %w", err)
	}
	var entries []Entry
	var errs []error
	for _, key := range keys {
		switch e, err := o.read(ctx, key); {
		case err == nil:
			entries = append(entries, e)
		case !errors.Is(err, store.ErrNotFound):
			errs = append(errs, err)
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return entries, errors.Join(errs...)
}

func (o *Outbox) read(ctx context.Context, key string) (Entry, error) {
	data, err := o.Store.Get(ctx, key)
	if err != nil {
		return Entry{}, err
	}
	return decode(key, data)
}

func decode(key string, data []byte) (Entry, error) {
	var e Entry
	err := json.Unmarshal(data, &e)
	if e.Version > version {
		return e, fmt.Errorf("%s has outbox version %d, and this wapgate reads version %d; upgrade wapgate", key, e.Version, version)
	}
	if err != nil || e.Version < 1 || key != pendingKey(e.ID) {
		return e, fmt.Errorf("%s in the state is damaged; delete it", key)
	}
	return e, nil
}

func (o *Outbox) isDone(ctx context.Context, id string) (bool, error) {
	_, err := o.Store.Get(ctx, doneKey(id))
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// finish swaps a card for its receipt, which holds no text from the lake.
func (o *Outbox) finish(ctx context.Context, e Entry) error {
	e.Card, e.Next = Card{}, time.Time{}
	if err := write(ctx, o.Store.Put, doneKey(e.ID), e); err != nil {
		return err
	}
	return o.forget(ctx, e.ID)
}

func (o *Outbox) forget(ctx context.Context, id string) error {
	claims, err := o.Store.List(ctx, claimsDir+id+"/")
	if err != nil {
		return err
	}
	for _, key := range append(claims, pendingKey(id)) {
		if err := o.Store.Delete(ctx, key); err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return nil
}

func write(ctx context.Context, put func(context.Context, string, []byte) error, key string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return put(ctx, key, data)
}
