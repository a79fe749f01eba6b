package ledger

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
)

// Version is the version of a block's format.
const Version = 1

// handedOverVersion is that of the blocks from the first hand-over of either key on.
// It stops a wapgate that knows no hand-over, and so would go on with a retired key.
const handedOverVersion = 2

// Kind says what a block records.
type Kind string

// The kinds of block.
const (
	Publish  Kind = "publish"
	Rollback Kind = "rollback"
	// Adopt seals main as a person found it.
	Adopt Kind = "adopt"
	// Access records that a lease unmasked restricted cells.
	Access Kind = "access"
	// KeyChange records that the gate's key or the mask key was replaced.
	KeyChange Kind = "key"
)

// commits reports whether blocks of this kind moved main.
func (k Kind) commits() bool { return k == Publish || k == Rollback }

// Block is one entry of the ledger. It holds no cell, because it can never be erased.
type Block struct {
	// Version, Number and Earlier are set by Seal. Numbers start at 1.
	Version int   `json:"version"`
	Number  int64 `json:"number"`
	Kind    Kind  `json:"kind"`
	// Intent identifies what is sealed: no two blocks share one.
	Intent string    `json:"intent"`
	Time   time.Time `json:"time"`
	// Actor and Authors are claims.
	Actor        string   `json:"actor,omitempty"`
	Authors      []string `json:"authors,omitempty"`
	Branch       string   `json:"branch,omitempty"`
	Digest       string   `json:"digest,omitempty"`
	ChangeDigest string   `json:"change_digest,omitempty"`
	// Report is the hash that PutReport gave.
	Report string `json:"report,omitempty"`
	// Kept is the hash that PutKept gave. The first release's blocks have none.
	Kept string `json:"kept,omitempty"`
	// Run is set if `wapgate run` published it.
	Run Run `json:"run,omitzero"`
	// Rules is nil in blocks of the first release, and in those that had no audit.
	Rules *Rules `json:"rules,omitempty"`
	// Undoes is the block that a rollback undid.
	Undoes    int64 `json:"undoes,omitempty"`
	Erasure   bool  `json:"erasure,omitempty"`
	NonAtomic bool  `json:"non_atomic,omitempty"`
	// Unlanded names the tables of a partial landing that did not move.
	Unlanded []string `json:"unlanded,omitempty"`
	// Tables are those that changed, or were adopted. A table that was only read
	// doesn't belong here: that would vouch for whatever had happened to it.
	Tables []SealedTable `json:"tables,omitempty"`
	// KPIs holds the delta_pct of each KPI that reads a changed table.
	KPIs       map[string]string `json:"kpis,omitempty"`
	Signatures []Signature       `json:"signatures,omitempty"`
	// HandOver is set on a block of the kind KeyChange.
	HandOver *HandOver `json:"hand_over,omitempty"`
	// Command and Read say what an access ran, and on which tables.
	Command string   `json:"command,omitempty"`
	Read    []string `json:"read,omitempty"`
	Earlier Index    `json:"earlier,omitzero"`
}

// Run tells apart jobs that share a state and a branch's name. Each field is a digest.
type Run struct {
	// Config is of the config's meaning, and Path of where its file was.
	Config  string `json:"config"`
	Path    string `json:"path"`
	Command string `json:"command"`
}

// SealedTable is a table's part of a block. A nil snapshot is a table with none, and
// an empty UUID one whose drop was adopted.
type SealedTable struct {
	Name   string `json:"name"`
	UUID   string `json:"uuid"`
	Before *int64 `json:"before,string"`
	After  *int64 `json:"after,string"`
	// Schema is the Iceberg schema as sealed, and Tags its tags by field id.
	Schema json.RawMessage  `json:"schema,omitempty"`
	Tags   map[int][]string `json:"tags,omitempty"`
	// MaskKeys has, by field id, the ids of the keys that made a column's tokens. A column is left out if nobody stated one.
	MaskKeys map[int][]string `json:"mask_keys,omitempty"`
	// Appends, in an erasure, says where in After the rows of earlier blocks are, so that they can still be rolled back.
	Appends []Append `json:"appends,omitempty"`
}

// Append names the data files that hold what is left of the rows that a block added. A path may
// hold a cell, so they are given as places in the snapshot's listing.
type Append struct {
	Block int64 `json:"block"`
	// Files are runs of places, each from its first up to, but without, its second.
	Files [][2]int `json:"files"`
	// Rows is the sum of those files' record counts, as a check.
	Rows int64 `json:"rows"`
}

// Signature is a signed record that a block relied on. It is copied in whole,
// so that it can be checked after its signer has left the config.
type Signature struct {
	// Kind is approval, waiver, lease, adoption or rotation.
	Kind   string `json:"kind"`
	ID     string `json:"id"`
	Signer string `json:"signer"`
	Reason string `json:"reason,omitempty"`
	// Carried marks a waiver from before an upgrade, which knows the change by another digest.
	Carried bool `json:"carried,omitempty"`
	// Key is the signer's public key, in PEM. A keyless signer has Identity and Issuer.
	Key      string          `json:"key,omitempty"`
	Identity string          `json:"identity,omitempty"`
	Issuer   string          `json:"issuer,omitempty"`
	Bundle   json.RawMessage `json:"bundle"`
}

// Index gives the last block, before the one that holds it, that named each
// table and KPI. With it a look-up skips the blocks in between.
type Index struct {
	Tables map[string]int64 `json:"tables,omitempty"`
	KPIs   map[string]int64 `json:"kpis,omitempty"`
	// Rules is the last block whose rules were not those that it was compared with.
	Rules int64 `json:"rules,omitempty"`
	// Keys has the last hand-over of each key.
	Keys map[string]int64 `json:"keys,omitempty"`
}

// Table returns the block's entry for a table, or nil.
func (b *Block) Table(name string) *SealedTable {
	i := slices.IndexFunc(b.Tables, func(t SealedTable) bool { return t.Name == name })
	if i < 0 {
		return nil
	}
	return &b.Tables[i]
}

// Names returns the tables' names.
func Names(tables []SealedTable) (names []string) {
	for _, t := range tables {
		names = append(names, t.Name)
	}
	return names
}

// index returns the Index of the block that follows b.
func (b *Block) index() Index {
	next := Index{Tables: map[string]int64{}, KPIs: map[string]int64{}, Keys: map[string]int64{}}
	maps.Copy(next.Tables, b.Earlier.Tables)
	maps.Copy(next.KPIs, b.Earlier.KPIs)
	maps.Copy(next.Keys, b.Earlier.Keys)
	if b.HandOver != nil {
		next.Keys[b.HandOver.Key] = b.Number
	}
	for _, table := range b.Tables {
		next.Tables[table.Name] = b.Number
	}
	for name := range b.KPIs {
		next.KPIs[name] = b.Number
	}
	next.Rules = b.Earlier.Rules
	if b.Rules != nil && len(b.Rules.From) > 0 {
		next.Rules = b.Number
	}
	return next
}

// SchemaOf decodes the schema that was sealed.
func SchemaOf(t SealedTable) (*iceberg.Schema, error) {
	schema := new(iceberg.Schema)
	if err := json.Unmarshal(t.Schema, schema); err != nil {
		return nil, fmt.Errorf("read its schema in the ledger: %w", err)
	}
	return schema, nil
}
