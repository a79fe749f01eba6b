package trust

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/signing"
)

// nextRef is where a fresh default key waits until its hand-over is sealed, so that a run which
// is cut short loses no key. It has the default key's name, which the state's .gitignore covers.
func (k *GateKey) nextRef() string {
	return filepath.Join(filepath.Dir(k.Ref()), "next", config.DefaultKeyFile)
}

func (k *GateKey) isDefault() bool { return k.cfg.Signer == "" && k.Ref() != "" }

// successor returns the key that a rotation hands over to.
func (k *GateKey) successor(ctx context.Context, opts RotationOptions) (*signing.Signer, error) {
	if opts.New != nil {
		return opts.New, nil
	}
	if !k.isDefault() {
		return k.Load(ctx)
	}
	if next, err := signing.LoadSigner(ctx, k.nextRef(), nil); !errors.Is(err, fs.ErrNotExist) {
		return next, err
	}
	if public, err := k.Public(ctx); err != nil {
		return nil, err
	} else if public == nil {
		return nil, fmt.Errorf("the gate has no key at %s yet, so there is none to replace: the first publish makes it", k.Ref())
	}
	if _, err := k.Load(ctx); err != nil && opts.Old == nil && opts.Security == nil {
		return nil, fmt.Errorf("the old key must consent: %w. %s", err, withoutOldKey)
	}
	private, _, err := signing.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	if err := store.CreateSecret(k.nextRef(), private); err != nil && !errors.Is(err, store.ErrExists) {
		return nil, err
	}
	return signing.LoadSigner(ctx, k.nextRef(), nil)
}

// install makes the key that waits the default key, if it is this one. The old private key is then gone.
// The private half moves last: while it waits, a new run knows that this one was cut short.
func (k *GateKey) install(ctx context.Context, next *signing.Signer) (bool, error) {
	if !k.isDefault() {
		return false, nil
	}
	isAt := func(path string) bool {
		key, err := signing.LoadSigner(ctx, path, nil)
		return err == nil && key.Public().Shares(next.Public())
	}
	if !isAt(k.nextRef()) {
		return isAt(k.Ref()), nil
	}
	if err := k.store.Put(ctx, config.PublicKeyBeside(config.DefaultKeyFile), next.Public().PEM()); err != nil {
		return false, err
	}
	// A run that was killed while it stored the key may have left a copy under a temporary name.
	folder := filepath.Dir(k.nextRef())
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			_ = os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
	if err := os.Rename(k.nextRef(), k.Ref()); err != nil && !isAt(k.Ref()) {
		return false, err
	}
	_ = os.Remove(folder) // An empty folder does no harm.
	return true, nil
}
