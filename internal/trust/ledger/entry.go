package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/wapgate/wapgate/signing"
)

const (
	blocksPrefix  = "ledger/blocks/"
	checkpointKey = "ledger/checkpoint"
)

func blockKey(number int64) string { return fmt.Sprintf("%s%012d.json", blocksPrefix, number) }

func blockNumber(key string) (int64, bool) {
	number, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimPrefix(key, blocksPrefix), ".json"), 10, 64)
	return number, err == nil && number > 0 && blockKey(number) == key
}

// entryJSON is a block's object in the store. It carries its own proof, so an
// append is one atomic write and a read needs no other object.
type entryJSON struct {
	// Block, without white space, is the tree's record.
	Block json.RawMessage `json:"block"`
	// Edge is the tree before this block, and Checkpoint the tree with it.
	Edge       []tlog.Hash `json:"edge"`
	Checkpoint string      `json:"checkpoint"`
}

// entry is a block whose proof has been checked. Number 0 is the empty ledger.
type entry struct {
	block         Block
	before, after edge
	root          tlog.Hash
	checkpoint    string
	// signer names the key that signed it, and since is the last hand-over that was known when that was checked.
	signer string
	since  int64
}

// rootText is the tree's root as a hand-over has it. The empty ledger has none.
func (e *entry) rootText() string {
	if e.block.Number == 0 {
		return ""
	}
	return e.root.String()
}

// follows reports whether e was sealed onto exactly the tree that ends with another entry.
func (e *entry) follows(last *entry) bool { return slices.Equal(last.after.roots, e.before.roots) }

// next returns the object that appends a block after e.
func (e *entry) next(signer *signing.Signer, block Block) ([]byte, error) {
	block.Version, block.Number, block.Earlier = Version, e.block.Number+1, e.block.index()
	block.Time = block.Time.UTC()
	if block.HandOver != nil || len(block.Earlier.Keys) > 0 {
		block.Version = handedOverVersion
	}
	record, err := json.Marshal(block)
	if err != nil {
		return nil, err
	}
	_, root, err := e.after.add(record)
	if err != nil {
		return nil, err
	}
	checkpoint, err := signCheckpoint(signer, tlog.Tree{N: block.Number, Hash: root})
	if err != nil {
		return nil, err
	}
	data, err := json.MarshalIndent(entryJSON{record, e.after.roots, checkpoint}, "", " ")
	return append(data, '\n'), err
}

// prove checks that data is the block that the gate's key sealed under that number.
func (k *Keys) prove(number int64, data []byte) (*entry, error) {
	var stored entryJSON
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, fmt.Errorf("it is unreadable: %w", err)
	}
	tree, signer, err := k.openCheckpoint(stored.Checkpoint)
	if err != nil {
		return nil, err
	}
	if tree.N != number {
		return nil, fmt.Errorf("it is out of order: block %d is in its place", tree.N)
	}
	var record bytes.Buffer
	if err := json.Compact(&record, stored.Block); err != nil {
		return nil, fmt.Errorf("it is unreadable: %w", err)
	}
	e := &entry{before: edge{number - 1, stored.Edge}, checkpoint: stored.Checkpoint, signer: signer, since: k.Since()}
	if e.after, e.root, err = e.before.add(record.Bytes()); err != nil || e.root != tree.Hash {
		return nil, errors.New("it was altered after it was sealed")
	}
	// The version is read only now that it is known to be the gate's word.
	var header struct{ Version int }
	if err := json.Unmarshal(record.Bytes(), &header); err == nil && header.Version > handedOverVersion {
		return nil, fmt.Errorf("ledger block %d has version %d, %w", number, header.Version, signing.ErrNewerFormat)
	}
	return e, json.Unmarshal(record.Bytes(), &e.block)
}

const origin = "wapgate ledger v1"

var errForeignCheckpoint = errors.New("its checkpoint is not signed by the gate's key")

const (
	keyRemedy = "If the gate's key was changed or rotated with no hand-over, add the old public key and the new to the file that `signer_public` names. " +
		"If it never was, or `wapgate key rotate gate` did it, add no key: restore the ledger from a backup."
	retiredRemedy = "Find out who still has that key and can write the state. Then remove what it signed, or restore the ledger from a backup."
)

const checkpointPurpose = "checkpoint"

// noteKey lets the gate's key sign notes. Its hash is constant, since a reader tries each of the gate's keys anyway.
type noteKey struct{ signer *signing.Signer }

func (noteKey) Name() string                       { return "wapgate" }
func (noteKey) KeyHash() uint32                    { return 1 }
func (k noteKey) Sign(text []byte) ([]byte, error) { return k.signer.Sign(checkpointPurpose, text) }

// noteReader verifies one note, and keeps the key that signed it.
type noteReader struct {
	noteKey
	keys     *Keys
	signedBy *publicKey
}

func (r *noteReader) Verify(text, sig []byte) bool {
	r.signedBy = r.keys.signerOf(checkpointPurpose, text, sig, claimedSize(string(text)))
	return r.signedBy != nil
}

// claimedSize returns the size that a checkpoint states, or 0. It checks nothing.
func claimedSize(checkpoint string) int64 {
	line, _, _ := strings.Cut(strings.TrimPrefix(checkpoint, origin+"\n"), "\n")
	size, _ := strconv.ParseInt(line, 10, 64)
	return max(size, 0)
}

func signCheckpoint(signer *signing.Signer, tree tlog.Tree) (string, error) {
	text := fmt.Sprintf("%s\n%d\n%s\n", origin, tree.N, tree.Hash)
	signed, err := note.Sign(&note.Note{Text: text}, noteKey{signer: signer})
	return string(signed), err
}

// openCheckpoint returns the tree that one of the gate's keys vouched for, and that key's name.
// A retired key vouches only for trees from before it was retired.
func (k *Keys) openCheckpoint(signed string) (_ tlog.Tree, signer string, _ error) {
	reader := &noteReader{keys: k}
	opened, err := note.Open([]byte(signed), note.VerifierList(reader))
	if invalid := new(note.InvalidSignatureError); errors.As(err, &invalid) {
		return tlog.Tree{}, "", errForeignCheckpoint
	} else if err != nil {
		return tlog.Tree{}, "", fmt.Errorf("its checkpoint is unreadable: %w", err)
	}
	lines := strings.Split(opened.Text, "\n")
	if len(lines) != 4 || lines[0] != origin {
		return tlog.Tree{}, "", fmt.Errorf("its checkpoint is of %q, %w", lines[0], signing.ErrNewerFormat)
	}
	size, sizeErr := strconv.ParseInt(lines[1], 10, 64)
	hash, hashErr := tlog.ParseHash(lines[2])
	key := reader.signedBy
	if !key.signs(size) {
		return tlog.Tree{}, "", &RetiredError{Key: key.name, Block: key.retiredBy}
	}
	return tlog.Tree{N: size, Hash: hash}, key.name, errors.Join(sizeErr, hashErr)
}

// openCheckpoint is for a checkpoint that lies outside the blocks.
func (l *Ledger) openCheckpoint(ctx context.Context, signed string) (tlog.Tree, error) {
	keys, err := l.keysToRead(ctx)
	if err != nil {
		return tlog.Tree{}, err
	}
	tree, _, err := keys.openCheckpoint(signed)
	return tree, err
}
