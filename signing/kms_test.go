package signing_test

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/kms"

	"github.com/wapgate/wapgate/signing"
)

// movableKey is a KMS's key whose name can be given to another.
type movableKey struct {
	kms.SignerVerifier
	key *ecdsa.PrivateKey
	// beforeSigning runs at each request for a signature.
	beforeSigning func()
}

func (m *movableKey) rotate() { m.key = must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func (m *movableKey) PublicKey(...signature.PublicKeyOption) (crypto.PublicKey, error) {
	return m.key.Public(), nil
}

func (m *movableKey) SignMessage(message io.Reader, options ...signature.SignOption) ([]byte, error) {
	m.beforeSigning()
	return must(signature.LoadECDSASigner(m.key, crypto.SHA256)).SignMessage(message, options...)
}

func provide(open func() (kms.SignerVerifier, error)) (ref string) {
	kms.AddProvider("testkms://", func(context.Context, string, crypto.Hash, ...signature.RPCOption) (kms.SignerVerifier, error) {
		return open()
	})
	return "testkms://gate"
}

func openMovableKey(t *testing.T) (*movableKey, *signing.Signer) {
	key := &movableKey{}
	key.rotate()
	return key, must(signing.LoadSigner(t.Context(), provide(func() (kms.SignerVerifier, error) { return key, nil }), nil))
}

func says(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestAKeyThatIsRotatedWhileOpenSignsNothing(t *testing.T) {
	key, signer := openMovableKey(t)
	key.beforeSigning = key.rotate
	_, err := signer.Sign("intent", nil)
	says(t, err, "testkms://gate was rotated")
}

func TestAKMSThatNeverAnswersIsGivenUpOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silence := make(chan struct{})
		defer close(silence)
		key, signer := openMovableKey(t)
		key.beforeSigning = func() { <-silence }
		_, err := signer.Sign("intent", nil)
		says(t, err, "sign with the KMS key testkms://gate: the KMS gave no answer in 30s")

		ref := provide(func() (kms.SignerVerifier, error) { <-silence; return key, nil })
		_, err = signing.LoadVerifier(t.Context(), ref)
		says(t, err, "open the KMS key testkms://gate: the KMS gave no answer in 30s")

		interrupted, interrupt := context.WithCancel(t.Context())
		interrupt()
		if _, err := signing.LoadSigner(interrupted, ref, nil); !errors.Is(err, context.Canceled) {
			t.Errorf("after an interrupt: %v", err)
		}
	})
}

func TestMissingCredentialsAreNotAMissingKeyFile(t *testing.T) {
	ref := provide(func() (kms.SignerVerifier, error) {
		return nil, &fs.PathError{Op: "open", Path: "credentials.json", Err: fs.ErrNotExist}
	})
	_, err := signing.LoadSigner(t.Context(), ref, nil)
	if says(t, err, "credentials.json"); errors.Is(err, fs.ErrNotExist) {
		t.Error("the error is that of a key that was never made")
	}
}

func TestAProgramWithoutTheClientsIsToldWhatToImport(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := signing.LoadSigner(t.Context(), "hashivault://gate", nil)
	says(t, err, `import _ "github.com/wapgate/wapgate/signing/kms"`)
}
