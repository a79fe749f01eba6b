package token

import (
	"bytes"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"sync"
)

const (
	idPrefix = "wgk1_"
	idSalt   = "wapgate mask key id"
	// idRounds is how many HMACs it takes to test one guess at a key against its id. A token takes one.
	idRounds = 600_000
	idBytes  = 8
)

var (
	idForm = regexp.MustCompile(`^wgk1_[0-9a-f]{16}$`)
	// ids holds those that this process has worked out, by key.
	ids sync.Map
)

// KeyID returns the name by which a key is known to those who don't hold it. It is slow on purpose.
func KeyID(key []byte) (string, error) {
	if id, ok := ids.Load(string(key)); ok {
		return id.(string), nil
	}
	sum, err := pbkdf2.Key(sha256.New, string(key), []byte(idSalt), idRounds, idBytes)
	if err != nil {
		return "", fmt.Errorf("work out the id of %s: %w", KeyVariable, err)
	}
	id := idPrefix + hex.EncodeToString(sum)
	ids.Store(string(key), id)
	return id, nil
}

// IsKeyID reports whether a text has the form of a key's id. One that hasn't may be a key, and must not be shown.
func IsKeyID(text string) bool { return idForm.MatchString(text) }

// Padded reports whether a key starts or ends with white space, as one that was read from a file may.
func Padded(key []byte) bool { return len(bytes.TrimSpace(key)) < len(key) }
