package signing

import (
	"crypto/sha256"
	"encoding/asn1"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strings"
)

const bundleFamily = "application/vnd.dev.sigstore.bundle"

// Bundle is a signed record, as a Sigstore bundle. Until it has been verified,
// all that it says is a claim.
type Bundle struct {
	Record
	raw  []byte
	wire bundleJSON
}

type bundleJSON struct {
	MediaType string `json:"mediaType"`
	Material  struct {
		PublicKey struct {
			Hint string `json:"hint"`
		} `json:"publicKey"`
		Certificate json.RawMessage `json:"certificate,omitempty"`
		Chain       json.RawMessage `json:"x509CertificateChain,omitempty"`
	} `json:"verificationMaterial"`
	Envelope struct {
		Payload     []byte          `json:"payload"`
		PayloadType string          `json:"payloadType"`
		Signatures  []signatureJSON `json:"signatures"`
	} `json:"dsseEnvelope"`
}

type signatureJSON struct {
	Sig []byte `json:"sig"`
}

// SignRecord signs a record.
func (s *Signer) SignRecord(record Record) (*Bundle, error) {
	statement, err := NewStatement(record)
	if err != nil {
		return nil, err
	}
	sig, err := s.sign(statement.Message())
	if err != nil {
		return nil, err
	}
	return s.public.Bundle(statement, sig)
}

// Bundle wraps a signature that was made elsewhere over [Statement.Message].
// It takes ECDSA P-256 as ASN.1 or, as browsers give it, as r and s side by
// side. It returns ErrBadSignature unless the signature is this key's.
func (v *Verifier) Bundle(statement Statement, sig []byte) (*Bundle, error) {
	forms := [][]byte{sig}
	if len(sig) == 64 {
		der, err := asn1.Marshal(struct{ R, S *big.Int }{new(big.Int).SetBytes(sig[:32]), new(big.Int).SetBytes(sig[32:])})
		if err != nil {
			return nil, err
		}
		forms = [][]byte{der, sig}
	}
	for i, key := range v.keys {
		for _, form := range forms {
			if (&Verifier{v.keys[i : i+1]}).verify(statement.Message(), form) != nil {
				continue
			}
			wire := bundleJSON{MediaType: bundleFamily + ".v0.3+json"}
			wire.Material.PublicKey.Hint = key.fingerprint
			wire.Envelope.Payload, wire.Envelope.PayloadType = statement, payloadType
			wire.Envelope.Signatures = []signatureJSON{{form}}
			data, err := json.Marshal(wire)
			if err != nil {
				return nil, err
			}
			return ParseBundle(data)
		}
	}
	return nil, ErrBadSignature
}

// ParseBundle reads a bundle that wapgate or cosign wrote. It checks no signature.
func ParseBundle(data []byte) (*Bundle, error) {
	b := &Bundle{raw: data}
	if err := json.Unmarshal(data, &b.wire); err != nil {
		return nil, fmt.Errorf("not a Sigstore bundle: %w", err)
	}
	switch envelope := b.wire.Envelope; {
	case !strings.HasPrefix(b.wire.MediaType, bundleFamily):
		return nil, errors.New("not a Sigstore bundle: it has no such mediaType (cosign 2 needs --new-bundle-format)")
	case envelope.PayloadType != payloadType:
		return nil, errors.New("the bundle holds no in-toto statement; make it with `cosign attest-blob --statement`")
	case len(envelope.Signatures) != 1:
		return nil, fmt.Errorf("the bundle has %d signatures, not one", len(envelope.Signatures))
	}
	record, err := b.Statement().Record()
	if err != nil {
		return nil, err
	}
	b.Record = *record
	return b, nil
}

// JSON returns the Sigstore bundle, byte for byte as it was read.
func (b *Bundle) JSON() []byte { return b.raw }

// Statement returns what was signed.
func (b *Bundle) Statement() Statement { return b.wire.Envelope.Payload }

// Keyless reports whether the bundle carries a certificate instead of naming a key.
func (b *Bundle) Keyless() bool {
	return b.wire.Material.Certificate != nil || b.wire.Material.Chain != nil
}

// Hint returns the fingerprint of the key that the bundle claims. Nobody signed the claim.
func (b *Bundle) Hint() string { return b.wire.Material.PublicKey.Hint }

// ID names the statement. It leaves the signature out, because anyone can turn
// an ECDSA signature into another valid one, and so would undo a revocation.
func (b *Bundle) ID() string {
	sum := sha256.Sum256(b.Statement())
	return hex.EncodeToString(sum[:8])
}

// VerifyBundle returns ErrBadSignature unless this key signed the bundle's statement.
func (v *Verifier) VerifyBundle(b *Bundle) error {
	return v.verify(b.Statement().Message(), b.wire.Envelope.Signatures[0].Sig)
}
