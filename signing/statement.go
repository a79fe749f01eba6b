package signing

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

const (
	// predicateType names the format and version of every statement that wapgate signs.
	predicateType = predicateFamily + "v1"

	predicateFamily = "https://github.com/wapgate/wapgate/record/"
	statementType   = "https://in-toto.io/Statement/v1"
	payloadType     = "application/vnd.in-toto+json"
)

// ErrNewerFormat reports a record that only a later wapgate can read.
var ErrNewerFormat = errors.New("written by a newer wapgate: upgrade to read it")

// Statement is a Record as an in-toto statement, in JSON.
type Statement []byte

type statement struct {
	Type          string          `json:"_type"`
	Subject       []subject       `json:"subject"`
	PredicateType string          `json:"predicateType"`
	Predicate     json.RawMessage `json:"predicate"`
}

type subject struct {
	Name        string            `json:"name"`
	Digest      map[string]string `json:"digest"`
	Annotations annotations       `json:"annotations,omitzero"`
}

// annotations say more about an audit. They are not in the predicate, where a
// wapgate that doesn't know a field refuses the record.
type annotations struct {
	Auditor       string `json:"auditor,omitempty"`
	DataDigest    string `json:"data_digest,omitempty"`
	CommitsDigest string `json:"commits_digest,omitempty"`
}

type predicate struct {
	Record
	// Nonce tells apart records that are otherwise equal, so that revoking one spares the other.
	Nonce string `json:"nonce"`
}

// NewStatement returns the statement of a record. The subject of an approval or
// a waiver is the branch, with the audit's digest.
func NewStatement(record Record) (Statement, error) {
	if err := record.check(); err != nil {
		return nil, err
	}
	record.Created, record.Expires = record.Created.UTC(), record.Expires.UTC()
	body, err := json.Marshal(predicate{record, rand.Text()})
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(body)
	about := subject{Name: "record", Digest: map[string]string{"sha256": hex.EncodeToString(sum[:])}}
	if audit := record.Audit(); audit != nil {
		about.Name, about.Digest["sha256"] = audit.Branch, strings.TrimPrefix(audit.Digest, "sha256:")
		about.Annotations = annotations{audit.Auditor, audit.DataDigest, audit.CommitsDigest}
	}
	return json.Marshal(statement{statementType, []subject{about}, predicateType, body})
}

// Message returns the bytes that a key signs: the statement in DSSE's encoding.
func (s Statement) Message() []byte { return message(payloadType, s) }

// Record parses the statement. It checks no signature.
func (s Statement) Record() (*Record, error) {
	var outer statement
	if err := json.Unmarshal(s, &outer); err != nil {
		return nil, fmt.Errorf("not an in-toto statement: %w", err)
	}
	if outer.PredicateType != predicateType {
		if version, ours := strings.CutPrefix(outer.PredicateType, predicateFamily); ours {
			return nil, fmt.Errorf("the record has version %s, %w", version, ErrNewerFormat)
		}
		return nil, fmt.Errorf("the statement's predicate type is %q, not %s", outer.PredicateType, predicateType)
	}
	// A field that we don't know could be a limit that the signer meant.
	var body predicate
	decoder := json.NewDecoder(bytes.NewReader(outer.Predicate))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		return nil, fmt.Errorf("the statement's predicate is malformed: %w", err)
	}
	if audit := body.Audit(); audit != nil {
		// Other tools show the subject, so it may not say anything else.
		if len(outer.Subject) != 1 || "sha256:"+outer.Subject[0].Digest["sha256"] != audit.Digest {
			return nil, errors.New("the statement's subject is not the audit that its predicate names")
		}
		notes := outer.Subject[0].Annotations
		audit.Auditor, audit.DataDigest, audit.CommitsDigest = notes.Auditor, notes.DataDigest, notes.CommitsDigest
	}
	return &body.Record, body.check()
}
