package kms

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"

	vault "github.com/hashicorp/vault/api"
	"github.com/hashicorp/vault/api/cliconfig"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/kms/hashivault"
	"github.com/sigstore/sigstore/pkg/signature/options"

	"github.com/wapgate/wapgate/signing/internal/remote"
)

// vaultKey is a key of Vault's transit engine. Sigstore's client signs with it.
// Left alone, that client knows only a key's newest version, and reads the token
// once. So a rotation would disown every earlier block and rejection, and a server
// would outlive its token.
type vaultKey struct {
	ref, address, mount, name string
	// numbers are those of its versions, newest first. They stay as they were when
	// the key was opened, so that a publish can seal what it has landed.
	numbers []int

	mu           sync.Mutex
	signer       signature.Signer
	signerToken  string
	signerNumber int
}

func openVault(ctx context.Context, ref string) (*remote.Key, error) {
	if hashivault.ValidReference(ref) != nil {
		return nil, errors.New("write it as hashivault://NAME, and set TRANSIT_SECRET_ENGINE_PATH if the engine is not at transit/")
	}
	_, name, _ := strings.Cut(ref, "://")
	k := &vaultKey{
		ref: ref, name: name,
		address: cmp.Or(os.Getenv("VAULT_ADDR"), os.Getenv("BAO_ADDR")),
		mount:   cmp.Or(strings.Trim(os.Getenv("TRANSIT_SECRET_ENGINE_PATH"), "/"), "transit"),
	}
	if k.address == "" {
		return nil, errors.New("set VAULT_ADDR to Vault's address")
	}
	described, err := k.describe(ctx)
	if err != nil {
		return nil, err
	}
	versions, err := described.publicKeys()
	if err != nil {
		return nil, err
	}
	k.numbers = described.numbers()
	return &remote.Key{Versions: versions, Sign: k.sign}, nil
}

// vaultToken looks where Vault's own command does.
func vaultToken() (string, error) {
	if token := cmp.Or(os.Getenv("VAULT_TOKEN"), os.Getenv("BAO_TOKEN")); token != "" {
		return token, nil
	}
	helper, err := cliconfig.DefaultTokenHelper()
	if err != nil {
		return "", fmt.Errorf("find Vault's token helper: %w", err)
	}
	token, err := helper.Get()
	if err != nil {
		return "", fmt.Errorf("read Vault's token: %w", err)
	} else if token == "" {
		return "", errors.New("there is no token for Vault: set VAULT_TOKEN, or run `vault login`")
	}
	return token, nil
}

func (k *vaultKey) sign(version int, message []byte, hash crypto.Hash) ([]byte, error) {
	signer, err := k.currentSigner(k.numbers[version])
	if err != nil {
		return nil, err
	}
	sig, err := signer.SignMessage(bytes.NewReader(message), options.WithCryptoSignerOpts(hash))
	if err != nil {
		return nil, k.explain(err)
	}
	return sig, nil
}

// currentSigner returns a client for a version that has today's token.
func (k *vaultKey) currentSigner(number int) (signature.Signer, error) {
	token, err := vaultToken()
	if err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if token != k.signerToken || number != k.signerNumber {
		signer, err := hashivault.LoadSignerVerifier(k.ref, crypto.SHA256, options.WithKeyVersion(strconv.Itoa(number)),
			options.WithRPCAuthOpts(options.RPCAuth{Address: k.address, Path: k.mount, Token: token}))
		if err != nil {
			return nil, err
		}
		k.signer, k.signerToken, k.signerNumber = signer, token, number
	}
	return k.signer, nil
}

// explain says what to do about an error of Vault's client.
func (k *vaultKey) explain(err error) error {
	if unsent, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("no connection to Vault; check VAULT_ADDR and VAULT_CACERT: %w", unsent)
	}
	reply, ok := errors.AsType[*vault.ResponseError](err)
	if !ok {
		return err
	}
	said := strings.Join(reply.Errors, "; ")
	switch {
	case reply.StatusCode == http.StatusServiceUnavailable && strings.Contains(said, "sealed"):
		return errors.New("the Vault is sealed; have it unsealed, and try again")
	case reply.StatusCode == http.StatusForbidden && strings.Contains(said, "invalid token"):
		return errors.New("the token for Vault is wrong or has expired: set VAULT_TOKEN, or run `vault login`")
	case reply.StatusCode == http.StatusForbidden && reply.HTTPMethod == http.MethodGet:
		return fmt.Errorf("permission denied: the token for Vault must be valid, and needs `read` on %s/keys/%s", k.mount, k.name)
	case reply.StatusCode == http.StatusForbidden:
		return fmt.Errorf("permission denied: the token for Vault must be valid, and needs `update` on %s/sign/%s and below", k.mount, k.name)
	}
	return fmt.Errorf("the reply of Vault was %d: %s", reply.StatusCode, said)
}
