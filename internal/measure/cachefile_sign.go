package measure

import (
	"bytes"
	"encoding/json"
	"path"
)

// SignedIndex is a stored index of aggregates that claims the gate's signature.
type SignedIndex struct {
	// Text is what Signature must be of.
	Text, Signature []byte

	header indexHeader
	body   []byte
}

// IsSignedIndex reports whether a key of a cache or a baseline is that of such an index.
func IsSignedIndex(key string) bool { return path.Base(key) == signedIndex }

// OpenSignedIndex returns nil for one that is damaged, or of another version.
func OpenSignedIndex(key string, data []byte) *SignedIndex {
	ix := index{shape: path.Base(path.Dir(key))}
	header, body, sound := ix.split(data)
	if !sound {
		return nil
	}
	return &SignedIndex{Text: ix.signedText(checksum(body)), Signature: header.Signature, header: header, body: body}
}

// With returns the index as it is stored under another signature.
func (s *SignedIndex) With(signature []byte) []byte {
	header := s.header
	header.Signature = signature
	return header.join(s.body)
}

// split parts a stored index into its header and its body, and reports whether they match.
func (ix *index) split(data []byte) (h indexHeader, body []byte, sound bool) {
	line, body, _ := bytes.Cut(data, []byte("\n"))
	sound = json.Unmarshal(line, &h) == nil && h.Version == cacheVersion && h.Checksum == checksum(ix.signedText(checksum(body)))
	return h, body, sound
}

func (h indexHeader) join(body []byte) []byte {
	return bytes.Join([][]byte{encode(h), body}, []byte("\n"))
}
