package signing

import (
	"bytes"
	"context"
	"crypto"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
)

// ErrBadSignature reports that a signature isn't the key's, or that what it signed was altered.
var ErrBadSignature = errors.New("the signature doesn't match")

// Verifier is a public key, with the keys that it replaced, if any.
type Verifier struct{ keys []publicKey }

type publicKey struct {
	signature.Verifier
	der         []byte
	fingerprint string
}

// LoadVerifier opens a public key's file, or a KMS reference. For a key in Vault
// it has each version that is not retired, newest first.
func LoadVerifier(ctx context.Context, ref string) (*Verifier, error) {
	if IsKMS(ref) {
		return kmsVerifier(ctx, ref)
	}
	data, err := os.ReadFile(ref)
	if err != nil {
		return nil, fmt.Errorf("read the public key: %w", err)
	}
	verifier, err := ParseVerifier(data)
	if err != nil {
		return nil, fmt.Errorf("public key %s: %w", ref, err)
	}
	return verifier, nil
}

// ParseVerifier reads one or more PEM public keys. It accepts a signature by any of them.
func ParseVerifier(data []byte) (*Verifier, error) {
	all := &Verifier{}
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if strings.Contains(block.Type, "PRIVATE") {
			return nil, errors.New("this is a private key; name the .pub file")
		}
		public, err := cryptoutils.UnmarshalPEMToPublicKey(pem.EncodeToMemory(block))
		if err != nil {
			return nil, err
		}
		one, err := verifierOf(public)
		if err != nil {
			return nil, err
		}
		all.keys = append(all.keys, one.keys...)
	}
	if len(all.keys) == 0 {
		return nil, errors.New("not a PEM public key; make one with `wapgate key generate`")
	}
	return all, nil
}

func verifierOf(public crypto.PublicKey) (*Verifier, error) {
	verifier, err := signature.LoadDefaultVerifier(public)
	if err != nil {
		return nil, err
	}
	// Encoded afresh, so that two spellings of one key have one fingerprint.
	der, err := cryptoutils.MarshalPublicKeyToDER(public)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(der)
	return &Verifier{[]publicKey{{verifier, der, base64.StdEncoding.EncodeToString(sum[:])}}}, nil
}

// Fingerprints returns each key's SHA-256 in base64, as a Sigstore bundle hints at it.
func (v *Verifier) Fingerprints() []string {
	prints := make([]string, len(v.keys))
	for i, key := range v.keys {
		prints[i] = key.fingerprint
	}
	return prints
}

// Shares reports whether the two have a key in common.
func (v *Verifier) Shares(other *Verifier) bool {
	theirs := other.Fingerprints()
	return slices.ContainsFunc(v.keys, func(key publicKey) bool { return slices.Contains(theirs, key.fingerprint) })
}

// PEM returns the keys as ParseVerifier reads them.
func (v *Verifier) PEM() []byte {
	var out []byte
	for _, key := range v.keys {
		out = append(out, cryptoutils.PEMEncode(cryptoutils.PublicKeyPEMType, key.der)...)
	}
	return out
}

// Verify checks a signature made by [Signer.Sign], and returns ErrBadSignature if it fails.
func (v *Verifier) Verify(purpose string, data, sig []byte) error {
	return v.verify(message(purposeType+purpose, data), sig)
}

func (v *Verifier) verify(message, sig []byte) error {
	for _, key := range v.keys {
		if key.VerifySignature(bytes.NewReader(sig), bytes.NewReader(message)) == nil {
			return nil
		}
	}
	return ErrBadSignature
}
