// Package signing holds wapgate's keys and what they sign: approvals, leases,
// revocations, waivers, adoptions and rotations. Keys are cosign's, and a signed
// record is an in-toto statement in a DSSE envelope in a Sigstore bundle, so cosign can
// check any of them. The package stores nothing.
//
// A program that calls package engine needs only [LoadSigner], and one that
// checks a stored record [ParseBundle] and [Verifier.VerifyBundle]. To make a
// record, call the engine, which binds it to an audit and a lake: [NewStatement],
// [Signer.Sign], [Signer.SignRecord] and [Verifier.Bundle] serve it, and are not
// meant for outside use.
package signing

import (
	"bytes"
	"context"
	"crypto/elliptic"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
)

// ErrWrongPassword reports that a password didn't decrypt a private key.
var ErrWrongPassword = errors.New("wrong password")

// Signer is a private key, in memory or in a KMS. It is safe for concurrent use.
type Signer struct {
	// key is a pointer so that programs can compare Signers.
	key    *privateKey
	public *Verifier
}

type privateKey struct {
	sign func(message []byte) ([]byte, error)
	// earlier are the key's older versions in a KMS, newest first.
	earlier []*Signer
}

func newSigner(sign func(message []byte) ([]byte, error), public *Verifier) *Signer {
	return &Signer{key: &privateKey{sign: sign}, public: public}
}

func (s *Signer) sign(message []byte) ([]byte, error) { return s.key.sign(message) }

// GenerateKey returns a new ECDSA P-256 key pair as PEM files. The private key
// is encrypted as cosign does it, even under an empty password, unless password is nil.
func GenerateKey(password []byte) (private, public []byte, err error) {
	return cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P256(), cryptoutils.StaticPasswordFunc(password))
}

// LoadSigner opens a private key's file, or a KMS reference such as
// awskms:///alias/cfo, whose client package signing/kms links in. It calls
// password only for an encrypted file; a nil function gives the empty password.
func LoadSigner(ctx context.Context, ref string, password func() ([]byte, error)) (*Signer, error) {
	if IsKMS(ref) {
		return kmsSigner(ctx, ref)
	}
	data, err := os.ReadFile(ref)
	if err != nil {
		return nil, fmt.Errorf("read the private key: %w", err)
	}
	signer, err := parseSigner(data, password)
	if err != nil {
		return nil, fmt.Errorf("private key %s: %w", ref, err)
	}
	return signer, nil
}

func parseSigner(data []byte, password func() ([]byte, error)) (*Signer, error) {
	switch block, _ := pem.Decode(data); {
	case block == nil:
		return nil, errors.New("not a PEM file; make a key with `wapgate key generate`")
	case block.Type == string(cryptoutils.PublicKeyPEMType):
		return nil, errors.New("this is a public key; signing needs the .key file")
	}
	private, err := cryptoutils.UnmarshalPEMToPrivateKey(data, func(bool) ([]byte, error) {
		if password == nil {
			return []byte{}, nil
		}
		secret, err := password()
		return append([]byte{}, secret...), err // To sigstore, nil means "not encrypted".
	})
	if err != nil {
		// The library has no error value for this.
		if text := err.Error(); strings.Contains(text, "decryption failed") || strings.Contains(text, "incorrect password") {
			return nil, ErrWrongPassword
		}
		return nil, err
	}
	key, err := signature.LoadDefaultSignerVerifier(private)
	if err != nil {
		return nil, err
	}
	public, err := key.PublicKey()
	if err != nil {
		return nil, err
	}
	verifier, err := verifierOf(public)
	if err != nil {
		return nil, err
	}
	sign := func(message []byte) ([]byte, error) { return key.SignMessage(bytes.NewReader(message)) }
	return newSigner(sign, verifier), nil
}

// Public returns the key that verifies the signer's signatures.
func (s *Signer) Public() *Verifier { return s.public }

// Sign signs data for a purpose, such as "intent". A signature made for one
// purpose is worthless for any other.
func (s *Signer) Sign(purpose string, data []byte) ([]byte, error) {
	return s.sign(message(purposeType+purpose, data))
}

const purposeType = "application/vnd.wapgate."

// message is DSSE's pre-authentication encoding: the bytes that are really signed.
func message(payloadType string, payload []byte) []byte {
	return fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(payloadType), payloadType, len(payload), payload)
}
