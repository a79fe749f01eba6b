package policy

import (
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/policy/facts"
)

// firstRelease holds the built-in gates of wapgate's first release, by file. They
// are only hashed, never run, and must not be edited: that release's signatures
// name a change by nothing but a digest that covers this text.
//
//go:embed first_release.json
var firstRelease []byte

// BuiltInDigest identifies the built-in gates alone: their text, and how their facts enter an audit's digest.
func BuiltInDigest() (string, error) {
	own, err := readBuiltIn()
	if err != nil {
		return "", err
	}
	own.data["digest_version"] = facts.DigestVersion
	return digest(&config.Config{}, own)
}

// FirstReleaseDigest is the Digest that the first release gave the same user's policies.
func (s *Set) FirstReleaseDigest() (string, error) {
	own := newSource()
	if err := json.Unmarshal(firstRelease, &own.modules); err != nil {
		return "", err
	}
	return digest(s.cfg, own, s.user.source)
}

// digest covers the text of the policies, their data and the checks' scripts,
// but neither the files' names nor the tests.
func digest(cfg *config.Config, sources ...*source) (string, error) {
	parts := []any{slices.Sorted(slices.Values(cfg.ScriptTexts()))}
	for _, s := range sources {
		parts = append(parts, slices.Sorted(maps.Values(s.modules)), s.data)
	}
	text, err := json.Marshal(parts)
	return fmt.Sprintf("sha256:%x", sha256.Sum256(text)), err
}
