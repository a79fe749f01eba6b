package signing

import (
	"context"
	"crypto"
	"fmt"
	"strings"

	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/wapgate/wapgate/internal/support/keyversions"
	"github.com/wapgate/wapgate/signing/internal/remote"
)

func init() { keyversions.Earlier = func(signer any) any { return signer.(*Signer).key.earlier } }

// IsKMS reports whether a reference names a key in a KMS, rather than a file.
func IsKMS(ref string) bool { return strings.Contains(ref, "://") }

// kmsVerifier accepts each version of the key that the KMS shows.
func kmsVerifier(ctx context.Context, ref string) (*Verifier, error) {
	key, err := remote.Open(ctx, ref)
	if err != nil {
		return nil, err
	}
	all := &Verifier{}
	for _, version := range key.Versions {
		one, err := verifierOf(version)
		if err != nil {
			return nil, unsupported(ref, err)
		}
		all.keys = append(all.keys, one.keys...)
	}
	return all, nil
}

// kmsSigner signs with the key's newest version.
func kmsSigner(ctx context.Context, ref string) (*Signer, error) {
	key, err := remote.Open(ctx, ref)
	if err != nil {
		return nil, err
	}
	versions := make([]*Signer, len(key.Versions))
	for i := range versions {
		if versions[i], err = kmsVersion(ctx, ref, key, i); err != nil {
			return nil, err
		}
	}
	versions[0].key.earlier = versions[1:]
	return versions[0], nil
}

func kmsVersion(ctx context.Context, ref string, key *remote.Key, version int) (*Signer, error) {
	public, err := verifierOf(key.Versions[version])
	if err != nil {
		return nil, unsupported(ref, err)
	}
	hash, err := hashOf(key.Versions[version])
	if err != nil {
		return nil, unsupported(ref, err)
	}
	sign := func(message []byte) ([]byte, error) {
		sig, err := key.Sign(version, message, hash)
		if err != nil {
			return nil, err
		}
		// Better to fail now than to store what nobody can verify.
		if public.verify(message, sig) != nil {
			return nil, whyUnverified(context.WithoutCancel(ctx), ref, public)
		}
		return sig, nil
	}
	return newSigner(sign, public), nil
}

// hashOf returns the hash that a verifier takes a public key to imply.
func hashOf(public crypto.PublicKey) (crypto.Hash, error) {
	details, err := signature.GetDefaultAlgorithmDetails(public)
	return details.GetHashType(), err
}

func unsupported(ref string, err error) error {
	return fmt.Errorf("the KMS key %s: %w; use an ECDSA P-256 key", ref, err)
}

func whyUnverified(ctx context.Context, ref string, opened *Verifier) error {
	if now, err := kmsVerifier(ctx, ref); err == nil && !now.Shares(opened) {
		return fmt.Errorf("the KMS key %s was rotated while it was in use; start wapgate again", ref)
	}
	return fmt.Errorf("the KMS key %s signs with a hash or padding that its public key doesn't imply; use an ECDSA P-256 key", ref)
}
