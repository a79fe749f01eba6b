package policy

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/open-policy-agent/opa/v1/bundle"

	"github.com/wapgate/wapgate/internal/config"
)

// addBundle reads an OPA bundle. One that is signed needs its key, and one
// that has a key must be signed by it.
func (s *source) addBundle(name string, b config.Bundle) error {
	loader, err := bundleLoader(b.Path)
	if err != nil {
		return err
	}
	reader := bundle.NewCustomReader(loader).WithFollowSymlinks(true)
	if b.Key != "" {
		keys := map[string]*bundle.KeyConfig{"key": {Key: string(b.PublicKey), Algorithm: algorithmOf(b)}}
		reader = reader.WithBundleVerificationConfig(bundle.NewVerificationConfig(keys, "key", b.Scope, nil))
	}
	read, err := reader.Read()
	switch {
	case err != nil && strings.Contains(err.Error(), "verification key not provided"):
		return errors.New("it is signed; give its public key as `key`, so that it can be verified")
	case err != nil && strings.Contains(err.Error(), v0Symptom):
		return fmt.Errorf("%w\n%s", plainly(err), v0Advice("FILE"))
	case err != nil:
		return plainly(err)
	case read.Type() == bundle.DeltaBundleType, len(read.WasmModules)+len(read.PlanModules) > 0:
		return errors.New("only bundles of Rego source and data can be used; build it with `opa build -t rego`")
	case len(read.Modules)+len(read.Data) == 0:
		return errors.New("it holds no policy and no data")
	}
	for _, module := range read.Modules {
		if err := s.addRego(path.Join(name, module.RelativePath), module.Raw); err != nil {
			return err
		}
	}
	return mergeData(s.data, read.Data, "data")
}

func bundleLoader(path string) (bundle.DirectoryLoader, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return bundle.NewDirectoryLoader(path).WithFollowSymlinks(true), nil
	}
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return bundle.NewTarballLoaderWithBaseURL(bytes.NewReader(raw), ""), nil
}

// algorithmOf goes by the config and the key, and never by what the bundle claims.
func algorithmOf(b config.Bundle) string {
	if b.Algorithm != "" {
		return b.Algorithm
	}
	if block, _ := pem.Decode(b.PublicKey); block != nil {
		key, _ := x509.ParsePKIXPublicKey(block.Bytes) // OPA reports a key that doesn't parse
		if ec, ok := key.(*ecdsa.PublicKey); ok {
			return fmt.Sprintf("ES%d", min(ec.Params().BitSize, 512))
		}
	}
	return "RS256"
}
