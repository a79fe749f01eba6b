package trust

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/signing"
)

// GateKey is the key with which wapgate itself signs: blocks, intents and cached figures.
type GateKey struct {
	cfg      *config.Config
	store    store.Store
	ledger   *ledger.Ledger
	signer   lazy[*signing.Signer]
	verifier lazy[*signing.Verifier]
}

// Ref says where the private key is, or "" if the config implies none.
func (k *GateKey) Ref() string { return k.cfg.SignerRef() }

// Signer returns the gate's key for a command that writes, making the default one if need be.
// It fails for a key that the ledger has retired, or that is being replaced.
func (k *GateKey) Signer(ctx context.Context) (*signing.Signer, error) {
	signer, err := k.Configured(ctx)
	if err != nil {
		return nil, err
	}
	keys, err := k.Keys(ctx)
	if err != nil {
		return nil, err
	}
	if err := keys.Admit(signer); err != nil {
		return nil, err
	}
	return signer, nil
}

// Keys returns the public keys as the ledger has them now.
func (k *GateKey) Keys(ctx context.Context) (*ledger.Keys, error) { return k.ledger.Keys(ctx) }

// Configured is Signer, but doesn't ask the ledger.
func (k *GateKey) Configured(ctx context.Context) (*signing.Signer, error) {
	signer, err := k.Load(ctx)
	if errors.Is(err, fs.ErrNotExist) && k.cfg.Signer == "" {
		if err = k.generate(ctx); err == nil {
			signer, err = k.Load(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	// Found out now, rather than when a commit has landed and can't be sealed.
	public, err := k.Public(ctx)
	if err != nil {
		return nil, err
	}
	if public == nil || !public.Shares(signer.Public()) {
		remedy := "check `signer` and `signer_public`"
		if signing.IsKMS(k.Ref()) {
			remedy += fmt.Sprintf(". If the key was rotated, run `wapgate key rotate gate`, and put what `wapgate key public %s` prints in the file that `signer_public` names", k.Ref())
		} else if k.isDefault() {
			remedy += ". If `wapgate key rotate gate` was cut short, run it again"
		}
		return nil, fmt.Errorf("the gate's key %s doesn't match its public key: %s", k.Ref(), remedy)
	}
	return signer, nil
}

// Load returns the private key as it is. It never prompts, since the gate runs unattended.
func (k *GateKey) Load(ctx context.Context) (*signing.Signer, error) {
	return k.signer.get(func() (*signing.Signer, error) {
		ref := k.Ref()
		if ref == "" {
			return nil, errors.New("the state is in an object store, where no key is kept: run `wapgate key generate gate`, and set `signer` and `signer_public`")
		}
		signer, err := signing.LoadSigner(context.WithoutCancel(ctx), ref, GatePassword)
		if errors.Is(err, signing.ErrWrongPassword) {
			return nil, fmt.Errorf("the gate's %w; set WAPGATE_SIGNER_PASSWORD", err)
		} else if err != nil {
			return nil, fmt.Errorf("signer: %w", err)
		}
		return signer, nil
	})
}

// PasswordVariable holds the password of a person's key, and of the gate's unless that has its own.
const PasswordVariable = "WAPGATE_PASSWORD"

// GatePassword returns the password of the gate's key.
func GatePassword() ([]byte, error) {
	if password, set := os.LookupEnv("WAPGATE_SIGNER_PASSWORD"); set {
		return []byte(password), nil
	}
	return []byte(os.Getenv(PasswordVariable)), nil
}

// Public returns the public keys that the config lists for the gate, or nil if there is none yet. It writes nothing.
func (k *GateKey) Public(ctx context.Context) (*signing.Verifier, error) {
	return k.verifier.get(func() (*signing.Verifier, error) {
		if k.cfg.SignerPublic != "" {
			public, err := signing.LoadVerifier(ctx, k.cfg.SignerPublic)
			if err != nil {
				return nil, fmt.Errorf("signer_public: %w", err)
			}
			return public, nil
		}
		ref := k.Ref()
		if ref == "" {
			return nil, nil
		}
		if signing.IsKMS(ref) {
			public, err := signing.LoadVerifier(ctx, ref)
			if err != nil {
				return nil, fmt.Errorf("signer: %w", err)
			}
			return public, nil
		}
		if public, err := signing.LoadVerifier(ctx, config.PublicKeyBeside(ref)); !errors.Is(err, fs.ErrNotExist) {
			return public, err
		}
		signer, err := k.Load(ctx)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		return signer.Public(), nil
	})
}

// AtHand returns whichever of the gate's keys are at hand. An audit works without either.
// A key in a KMS is at hand only for publishing: each use is a request, which the KMS logs and may bill.
func (k *GateKey) AtHand(ctx context.Context, publishing bool) (*signing.Signer, *ledger.Keys) {
	keys, err := k.Keys(ctx)
	if err != nil {
		return nil, nil
	}
	if signing.IsKMS(k.Ref()) && !publishing {
		return nil, keys
	}
	signer, err := k.Load(ctx)
	if err != nil || keys.Admit(signer) != nil {
		return nil, keys
	}
	return signer, keys
}

// Advice says what is left to do of a hand-over, or "". A fault of the keys is for their users to report.
func (k *GateKey) Advice(ctx context.Context) string {
	keys, err := k.Keys(ctx)
	if err != nil {
		return ""
	}
	if keys.Closed() {
		return ledger.ErrHandingOver.Error()
	}
	listed, err := k.Public(ctx)
	if err != nil {
		return ""
	}
	if retired := keys.RetiredAmong(listed); len(retired) > 0 {
		return fmt.Sprintf("the config still trusts a retired key (%s), whose holder could cut the hand-over off the ledger unnoticed: "+
			"set `signer_public` to a file with the current key alone", strings.Join(retired, ", "))
	}
	return ""
}

// generate writes the default key. Of processes that race, all end up with one key.
func (k *GateKey) generate(ctx context.Context) error {
	path := k.Ref()
	// The public half is written last, so if it is here and the private one is not, that was lost.
	if _, err := os.Stat(config.PublicKeyBeside(path)); err == nil || k.cfg.SignerPublic != "" {
		if _, err := os.Stat(path); err == nil {
			return nil
		}
		return fmt.Errorf("the gate has a public key, but its private key is not at %s: set `signer` to it. If it is lost, `wapgate key rotate gate --help` says how to replace it", path)
	}
	if err := k.store.Create(ctx, ".gitignore", []byte(config.DefaultKeyFile+"\n")); err != nil && !errors.Is(err, store.ErrExists) {
		return err
	}
	private, public, err := signing.GenerateKey(nil)
	if err != nil {
		return err
	}
	if err := store.CreateSecret(path, private); errors.Is(err, store.ErrExists) {
		return nil
	} else if err != nil {
		return err
	}
	return k.store.Put(ctx, config.PublicKeyBeside(config.DefaultKeyFile), public)
}
