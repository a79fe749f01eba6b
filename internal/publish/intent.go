package publish

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/lake/tablemeta"
	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/signing"
)

const (
	intentVersion = 1
	intentPurpose = "intent"
	// IntentsFolder is the part of the state that holds intents.
	IntentsFolder = "intents/"
)

// intent is a publish that may have been sent, and is not sealed yet.
type intent struct {
	// Block.Intent is the intent's id.
	Block  ledger.Block `json:"block"`
	Report []byte       `json:"report"`
	// Kept and Since are as in a Request. The first release's intents have neither.
	Kept  []byte   `json:"kept,omitempty"`
	Since *int64   `json:"since,omitempty"`
	Steps []step   `json:"steps"`
	Reads []commit `json:"reads,omitempty"`
	// Abandoned is when its writer, if it lives, has given up.
	Abandoned time.Time `json:"abandoned"`

	// hash and signed are set once it is read back: that of its file, and what its signature is worth.
	hash   string
	signed provenance
}

// step is one changed table's part of an intent.
type step struct {
	commit
	UUID   string `json:"uuid"`
	Before *int64 `json:"before,string"`
	After  *int64 `json:"after,string"`
}

// commit is a table.TableCommit that can be read back from JSON.
type commit struct {
	Identifier   table.Identifier   `json:"identifier"`
	Requirements table.Requirements `json:"requirements"`
	Updates      tablemeta.Updates  `json:"updates,omitempty"`
}

func (c commit) name() string { return strings.Join(c.Identifier, ".") }

func (c commit) forCatalog() table.TableCommit {
	return table.TableCommit{Identifier: c.Identifier, Requirements: c.Requirements, Updates: c.Updates}
}

func names(steps []step) []string {
	var out []string
	for _, s := range steps {
		out = append(out, s.name())
	}
	return out
}

func (in *intent) id() string       { return in.Block.Intent }
func (in *intent) key() string      { return IntentsFolder + in.id() + ".json" }
func (in *intent) tables() []string { return names(in.Steps) }

// prepare turns a request into an intent, adding the tags and the fence to each commit.
func (p *Publisher) prepare(request Request) (*intent, error) {
	if len(request.Changes) == 0 {
		return nil, errors.New("publish: the request changes no table")
	}
	now := p.Now().UTC()
	in := &intent{Block: request.Block, Report: request.Report, Kept: request.Kept, Since: &request.Since, Abandoned: now.Add(2 * p.Timeout)}
	// Ids sort by time, so intents are settled oldest first.
	in.Block.Intent = now.Format("20060102t150405") + "-" + strings.ToLower(rand.Text()[:12])
	in.Block.Time = now
	for _, change := range request.Changes {
		c := change.Commit
		s := step{commit: commit{c.Identifier, slices.Clone(c.Requirements), slices.Clone(c.Updates)}}
		entry := in.Block.Table(s.name())
		if entry == nil {
			return nil, fmt.Errorf("publish: the block does not name %s", s.name())
		}
		s.UUID, s.Before, s.After = entry.UUID, entry.Before, entry.After
		p.addTags(&s, in, change.Table.Metadata())
		in.Steps = append(in.Steps, s)
	}
	for _, read := range request.Reads {
		in.Reads = append(in.Reads, commit{Identifier: read.Identifier, Requirements: read.Requirements})
	}
	_, atomic := catalogs.Transactional(p.Catalog)
	in.Block.NonAtomic = !atomic && len(in.Steps) > 1
	return in, CheckAtomic(p.Catalog, in.tables(), request.NonAtomic)
}

// signedIntent is an intent as it is stored.
type signedIntent struct {
	Version   int             `json:"version"`
	Intent    json.RawMessage `json:"intent"`
	Signature []byte          `json:"signature"`
}

func (p *Publisher) store(ctx context.Context, in *intent) (err error) {
	signed := signedIntent{Version: intentVersion}
	if signed.Intent, err = json.Marshal(in); err != nil {
		return err
	}
	if signed.Signature, err = p.Signer.Sign(intentPurpose, signed.Intent); err != nil {
		return fmt.Errorf("sign the intent: %w", err)
	}
	data, err := json.Marshal(signed)
	if err != nil {
		return err
	}
	if err := p.State.Put(ctx, in.key(), data); err != nil {
		return fmt.Errorf("nothing was published, because the state cannot be written: %w", err)
	}
	return nil
}

// pending returns the stored intents, oldest first.
func pending(ctx context.Context, state store.Store, l *ledger.Ledger) ([]*intent, error) {
	keys, err := state.List(ctx, IntentsFolder)
	if err != nil {
		return nil, fmt.Errorf("look for unsettled publishes: %w", err)
	}
	var intents []*intent
	for _, key := range keys {
		if !strings.HasSuffix(key, ".json") {
			continue
		}
		data, err := state.Get(ctx, key)
		if errors.Is(err, store.ErrNotFound) {
			continue // settled since it was listed
		} else if err != nil {
			return nil, fmt.Errorf("look for unsettled publishes: %w", err)
		}
		// Asked after the intent is read, so that any hand-over before it was stored is known.
		gate, err := l.Keys(ctx)
		if errors.Is(err, ledger.ErrNoKey) {
			return nil, &IntentError{Key: key, Cause: errForeignIntent}
		} else if err != nil {
			return nil, err
		}
		in, err := decodeIntent(data, gate)
		if errors.Is(err, signing.ErrNewerFormat) {
			return nil, fmt.Errorf("cannot settle %s in the state: %w", key, err)
		}
		if err == nil && in.key() != key {
			err = errors.New("it was stored under another name")
		}
		if err != nil {
			return nil, &IntentError{Key: key, Cause: err}
		}
		intents = append(intents, in)
	}
	return intents, nil
}

func decodeIntent(data []byte, gate *ledger.Keys) (*intent, error) {
	var signed signedIntent
	if err := json.Unmarshal(data, &signed); err != nil {
		return nil, err
	}
	if signed.Version > intentVersion {
		return nil, fmt.Errorf("it has version %d, %w", signed.Version, signing.ErrNewerFormat)
	}
	in := &intent{hash: ledger.HashOf(data)}
	var err error
	if in.signed, err = provenanceOf(signed, in.hash, gate); err != nil {
		return nil, err
	}
	return in, json.Unmarshal(signed.Intent, in)
}

// Pending returns the block that each unsettled intent would seal. It writes nothing.
func Pending(ctx context.Context, state store.Store, l *ledger.Ledger) ([]ledger.Block, error) {
	intents, err := pending(ctx, state, l)
	var blocks []ledger.Block
	for _, in := range intents {
		if in.signed != disowned {
			blocks = append(blocks, in.Block)
		}
	}
	return blocks, err
}
