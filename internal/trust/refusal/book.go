package refusal

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/signing"
)

const (
	version = 1
	// purpose binds the version, which lies outside the signed bytes.
	purpose = "refusal.v1"

	// folder holds a folder for each day, so that the newest records are found without listing the rest.
	folder   = "refused/"
	idLayout = "2006-01-02t150405.000000"
)

var idShape = regexp.MustCompile(`^\d{4}-\d\d-\d\dt\d{6}\.\d{6}-[0-9a-f]{16}$`)

// IsID reports whether a text has the form of a record's id.
func IsID(text string) bool { return idShape.MatchString(text) }

// dayOf returns the folder of the day with which an id starts.
func dayOf(id string) string { return folder + id[:len(time.DateOnly)] + "/" }

func keyOf(id string) string { return dayOf(id) + id + ".json" }

func idOf(key string) string { return strings.TrimSuffix(path.Base(key), ".json") }

// Key is the gate's key.
type Key interface {
	Signer(context.Context) (*signing.Signer, error)
}

// Book is the refusals in a state. It is safe for concurrent use.
type Book struct {
	store store.Store
	key   Key
	// ledger knows the public keys.
	ledger *ledger.Ledger
	// polling keeps polls that arrive together from each finding that it is the first.
	polling sync.Mutex
}

// NewBook opens nothing yet.
func NewBook(state store.Store, key Key, l *ledger.Ledger) *Book {
	return &Book{store: state, key: key, ledger: l}
}

// envelope is a record as it is stored.
type envelope struct {
	Version   int             `json:"version"`
	Refusal   json.RawMessage `json:"refusal"`
	Signature []byte          `json:"signature"`
}

// Add signs and stores a record. The hook is polled, so it gets one record a day for the same answer.
func (b *Book) Add(ctx context.Context, rec Record) error {
	gist, err := rec.gist()
	if err != nil {
		return err
	}
	rec.Time = rec.Time.UTC().Truncate(time.Microsecond)
	rec.ID = rec.Time.Format(idLayout) + "-" + gist
	if rec.Door == DoorHook {
		b.polling.Lock()
		defer b.polling.Unlock()
		if kept, err := b.holds(ctx, dayOf(rec.ID), gist); kept || err != nil {
			return err
		}
	}
	signer, err := b.key.Signer(ctx)
	if err != nil {
		return err
	}
	signed := envelope{Version: version}
	if signed.Refusal, err = json.Marshal(rec); err != nil {
		return err
	}
	if signed.Signature, err = signer.Sign(purpose, signed.Refusal); err != nil {
		return err
	}
	data, err := json.Marshal(signed)
	if err != nil {
		return err
	}
	return b.store.Put(ctx, keyOf(rec.ID), append(data, '\n'))
}

// gist identifies who asked for which change, and the answer. It leaves out what each commit on main alters.
func (rec Record) gist() (string, error) {
	rec.ID, rec.Time, rec.Digest, rec.KPIs = "", time.Time{}, "", nil
	text, err := json.Marshal(rec)
	return fmt.Sprintf("%.8x", sha256.Sum256(text)), err
}

// holds reports whether a day has a sound record with a gist.
func (b *Book) holds(ctx context.Context, day, gist string) (bool, error) {
	keys, err := b.store.List(ctx, day)
	if err != nil {
		return false, err
	}
	gate, err := b.ledger.Keys(ctx)
	if errors.Is(err, ledger.ErrNoKey) {
		return false, nil // The first record makes the default key. Any other cause shows then.
	} else if err != nil {
		return false, err
	}
	for _, key := range keys {
		if !strings.HasSuffix(idOf(key), gist) {
			continue
		}
		if b.read(ctx, key, gate).fault == nil {
			return true, nil
		}
	}
	return false, nil
}

var errNotFetched = errors.New("it could not be fetched")

func (b *Book) read(ctx context.Context, key string, gate *ledger.Keys) file {
	data, err := b.store.Get(ctx, key)
	if err != nil {
		return file{key: key, fault: fmt.Errorf("%w: %w", errNotFetched, err)}
	}
	f := file{key: key, hash: ledger.HashOf(data)}
	f.record, f.fault = b.open(ctx, key, data, gate)
	return f
}

func (b *Book) open(ctx context.Context, key string, data []byte, gate *ledger.Keys) (*Record, error) {
	var header struct{ Version int }
	if json.Unmarshal(data, &header) == nil && header.Version > version {
		return nil, fmt.Errorf("it has version %d, %w", header.Version, signing.ErrNewerFormat)
	}
	var signed envelope
	if json.Unmarshal(data, &signed) != nil || signed.Version != version {
		return nil, errors.New("it is damaged")
	}
	switch err := b.ledger.VerifyFile(ctx, gate, data, purpose, signed.Refusal, signed.Signature); {
	case errors.Is(err, signing.ErrBadSignature):
		return nil, errors.New("it was altered, or the gate's key did not sign it")
	case errors.Is(err, ledger.ErrNotCarried):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errNotFetched, err)
	}
	rec := new(Record)
	if err := json.Unmarshal(signed.Refusal, rec); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	if !IsID(rec.ID) || keyOf(rec.ID) != key {
		return nil, errors.New("it was stored under another name")
	}
	return rec, nil
}
