package kms

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	vault "github.com/hashicorp/vault/api"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
)

// transitKey is Vault's description of a key.
type transitKey struct {
	Type    string `json:"type"`
	Signs   bool   `json:"supports_signing"`
	Derived bool   `json:"derived"`
	Latest  int    `json:"latest_version"`
	// Versions are those that Vault has not retired. Their form depends on the type.
	Versions map[int]json.RawMessage `json:"keys"`
}

func (k *vaultKey) describe(ctx context.Context) (*transitKey, error) {
	token, err := vaultToken()
	if err != nil {
		return nil, err
	}
	client, err := vault.NewClient(&vault.Config{Address: k.address})
	if err != nil {
		return nil, err
	}
	defer client.CloneConfig().HttpClient.CloseIdleConnections()
	client.SetToken(token)
	path := k.mount + "/keys/" + k.name
	reply, err := client.Logical().ReadWithContext(ctx, path)
	if err != nil {
		return nil, k.explain(err)
	} else if reply == nil || reply.Data == nil {
		return nil, fmt.Errorf("there is no key at %s in Vault: make it with `vault write %s type=ecdsa-p256`, "+
			"or set TRANSIT_SECRET_ENGINE_PATH to where its engine is", path, path)
	}
	data, err := json.Marshal(reply.Data)
	if err != nil {
		return nil, err
	}
	described := new(transitKey)
	if err := json.Unmarshal(data, described); err != nil || described.Versions[described.Latest] == nil {
		return nil, fmt.Errorf("what Vault has at %s is not a transit key", path)
	}
	return described, nil
}

// numbers returns those of the versions, newest first.
func (t *transitKey) numbers() []int {
	numbers := slices.Sorted(maps.Keys(t.Versions))
	slices.Reverse(numbers)
	return numbers
}

// publicKeys returns the public half of each version, newest first.
func (t *transitKey) publicKeys() ([]crypto.PublicKey, error) {
	switch {
	case !t.Signs:
		return nil, fmt.Errorf("a key of the type %s can't sign; make one with type=ecdsa-p256", t.Type)
	case t.Derived:
		return nil, errors.New("a derived key has no single public key; make one with type=ecdsa-p256")
	}
	var keys []crypto.PublicKey
	for _, version := range t.numbers() {
		key, err := t.publicKey(version)
		if err != nil {
			return nil, fmt.Errorf("version %d of this %s key: %w", version, t.Type, err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func (t *transitKey) publicKey(version int) (crypto.PublicKey, error) {
	var entry struct {
		Text string `json:"public_key"`
	}
	if err := json.Unmarshal(t.Versions[version], &entry); err != nil {
		return nil, err
	}
	if t.Type == "ed25519" {
		raw, err := base64.StdEncoding.DecodeString(entry.Text)
		return ed25519.PublicKey(raw), err
	}
	return cryptoutils.UnmarshalPEMToPublicKey([]byte(entry.Text))
}
