package config

import (
	"encoding/pem"
	"os"
	"strings"
)

func (p *Person) check(s *scope) {
	checkNames(s, "roles", p.Roles)
	switch {
	case p.Key != "" && p.Identity+p.Issuer != "":
		s.errorf("", "a person has a key, or an identity and an issuer, but not both")
	case p.Key != "":
		p.Key, p.PublicKey = readPublicKey(s, "key", p.Key)
	case (p.Identity == "") != (p.Issuer == ""):
		s.errorf("", "identity and issuer go together; add the missing one")
	}
}

// readPublicKey resolves a key that is given as a file, a KMS reference or PEM
// text, and returns the reference and the PEM text.
func readPublicKey(s *scope, key, ref string) (string, []byte) {
	text := ref
	if !strings.Contains(ref, "-----BEGIN") {
		if ref = s.path(ref); urlText.MatchString(ref) {
			return ref, nil
		}
		data, err := os.ReadFile(ref)
		if err == nil {
			text, err = PlainText(ref, data)
		}
		if err != nil {
			s.errorf(key, "%v; `wapgate key generate NAME` makes a key pair", err)
			return ref, nil
		}
	}
	switch block, _ := pem.Decode([]byte(text)); {
	case block == nil:
		s.errorf(key, "this is not a PEM public key; name the .pub file of `wapgate key generate`")
	case strings.Contains(block.Type, "PRIVATE"):
		s.errorf(key, "this is a private key; name the .pub file, and keep the private one out of the config")
	default:
		return ref, pem.EncodeToMemory(block)
	}
	return ref, nil
}

// CanSign reports whether the person has a key or an identity.
func (p Person) CanSign() bool { return p.Key != "" || p.Identity != "" }
