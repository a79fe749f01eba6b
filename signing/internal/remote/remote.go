// Package remote reaches the keys that a KMS holds.
package remote

import (
	"bytes"
	"context"
	"crypto"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sigstore/sigstore/pkg/signature/kms"
	"github.com/sigstore/sigstore/pkg/signature/options"

	"github.com/wapgate/wapgate/internal/support/panics"
)

// Key is an open key of a KMS.
type Key struct {
	// Versions are its public halves, newest first. Sign takes a position among them.
	Versions []crypto.PublicKey
	Sign     func(version int, message []byte, hash crypto.Hash) ([]byte, error)
}

// Opener opens the key that a reference names.
type Opener func(ctx context.Context, ref string) (*Key, error)

var openers = map[string]Opener{}

// Link has a prefix, such as "hashivault://", opened by something other than
// Sigstore's registry. Call it from an init function.
func Link(prefix string, open Opener) { openers[prefix] = open }

// patience is how long a KMS may take over one call. Some clients would wait for ever.
const patience = 30 * time.Second

// Open opens a key. Its errors, and those of the key's Sign, are one line that names it.
func Open(ctx context.Context, ref string) (*Key, error) {
	scheme, _, _ := strings.Cut(ref, "://")
	open, linked := openers[scheme+"://"]
	if !linked {
		open = openWithSigstore
	}
	limit := patience
	if !linked && !slices.Contains(kms.SupportedProviders(), scheme+"://") {
		limit = 0 // A plugin may be waiting for a person.
	}
	key, err := call(ctx, limit, func() (*Key, error) { return open(ctx, ref) })
	if _, missing := errors.AsType[*kms.ProviderNotFoundError](err); missing {
		return nil, fmt.Errorf("no KMS provider for %s: %s", ref, providerRemedy(scheme))
	} else if err != nil {
		return nil, failure(ctx, "open", ref, err)
	}
	sign := func(version int, message []byte, hash crypto.Hash) ([]byte, error) {
		ctx := context.WithoutCancel(ctx) // The key outlives the call that opened it.
		sig, err := call(ctx, limit, func() ([]byte, error) { return key.Sign(version, message, hash) })
		if err != nil {
			return nil, failure(ctx, "sign with", ref, err)
		}
		return sig, nil
	}
	return &Key{Versions: key.Versions, Sign: sign}, nil
}

func openWithSigstore(ctx context.Context, ref string) (*Key, error) {
	client, err := kms.Get(ctx, ref, crypto.SHA256)
	if err != nil {
		return nil, err
	}
	public, err := client.PublicKey(options.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	sign := func(_ int, message []byte, hash crypto.Hash) ([]byte, error) {
		return client.SignMessage(bytes.NewReader(message), options.WithCryptoSignerOpts(hash), options.WithContext(context.WithoutCancel(ctx)))
	}
	return &Key{Versions: []crypto.PublicKey{public}, Sign: sign}, nil
}

func providerRemedy(scheme string) string {
	usual := []string{"awskms", "azurekms", "gcpkms", "hashivault", "openbao"}
	if slices.Contains(usual, scheme) {
		return `add import _ "github.com/wapgate/wapgate/signing/kms" to this program`
	}
	return fmt.Sprintf("use one of the schemes %s, or put the plugin sigstore-kms-%s on the PATH", strings.Join(usual, ", "), scheme)
}

// call stops waiting for f after a limit, unless that is 0. It can't cancel f: the
// clients keep the context that opened them, and several ignore that of a call.
func call[T any](ctx context.Context, limit time.Duration, f func() (T, error)) (none T, _ error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := panics.Value(f)
		done <- result{value, err}
	}()
	var late <-chan time.Time
	if limit > 0 {
		late = time.After(limit)
	}
	select {
	case r := <-done:
		return r.value, r.err
	case <-late:
		return none, fmt.Errorf("the KMS gave no answer in %v", limit)
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// failure keeps only the text of a client's error. Otherwise a missing file of
// credentials, which is an fs.ErrNotExist, would pass for a key that was never made.
func failure(ctx context.Context, verb, ref string, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%s the KMS key %s: %w", verb, ref, ctx.Err())
	}
	text := strings.Join(strings.Fields(err.Error()), " ")
	// Sigstore's client for AWS panics on a key that is only for encryption.
	if broke, ok := errors.AsType[*panics.Error](err); ok {
		text = fmt.Sprintf("check that it is a key for signing, since its client broke down: %v", broke.Value)
	}
	return fmt.Errorf("%s the KMS key %s: %s", verb, ref, text)
}
