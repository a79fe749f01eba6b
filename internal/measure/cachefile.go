package measure

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
)

// Each shape has a folder, which holds its indexes and its packs. A pack is
// named by its digest. An index is one line of header, then the entries, so its
// signature covers the packs too.
const (
	plainIndex  = "index"
	signedIndex = "index.signed"
)

type indexHeader struct {
	Version   int    `json:"version"`
	Checksum  string `json:"sha256"`
	Signature []byte `json:"signature,omitempty"`
}

// signedText is what the gate's key signs. It can't be mistaken for anything
// else that the key signs, nor be moved to another shape.
func (ix *index) signedText(sum string) []byte {
	return []byte("wapgate aggregates\n" + ix.shape + "\n" + sum + "\n")
}

// read returns an index's entries, or none if it is missing, damaged or forged.
func (ix *index) read(ctx context.Context, from Blobs, name string) map[string]*entry {
	none := map[string]*entry{}
	if from == nil || name == signedIndex && ix.cache.Verify == nil {
		return none
	}
	data, err := from.Get(ctx, ix.shape+"/"+name)
	if err != nil {
		return none
	}
	h, body, sound := ix.split(data)
	if !sound {
		return none
	}
	if name == signedIndex && ix.cache.Verify(ix.signedText(checksum(body)), h.Signature) != nil {
		return none
	}
	entries := map[string]*entry{}
	if json.Unmarshal(body, &entries) != nil || entries == nil {
		return none
	}
	for _, e := range entries {
		// A pack's name becomes a path, to read and in time to delete.
		if e == nil || e.Tally != nil && slices.Contains(e.Tally.Runs, nil) || slices.ContainsFunc(e.packs(), func(name string) bool { return !isChecksum(name) }) {
			return none
		}
	}
	return entries
}

// write stores entries, with the packs that packOf gives, and then removes the
// packs that only the dropped entries had.
func (ix *index) write(ctx context.Context, to Blobs, entries map[string]*entry, dropped []*entry, packOf func(e *entry, name string) []byte) error {
	kept := map[string]bool{}
	for _, e := range entries {
		for _, name := range e.packs() {
			if kept[name] {
				continue
			}
			kept[name] = true
			if data := packOf(e, name); data != nil {
				if err := to.Put(ctx, ix.shape+"/"+name, data); err != nil {
					return err
				}
			}
		}
	}
	body := encode(entries)
	text := ix.signedText(checksum(body))
	name, h := plainIndex, indexHeader{Version: cacheVersion, Checksum: checksum(text)}
	if ix.cache.Sign != nil {
		var err error
		if h.Signature, err = ix.cache.Sign(ctx, text); err != nil {
			return err
		}
		name = signedIndex
	}
	if err := to.Put(ctx, ix.shape+"/"+name, h.join(body)); err != nil {
		return err
	}
	for _, e := range dropped {
		for _, name := range e.packs() {
			if !kept[name] {
				_ = to.Delete(ctx, ix.shape+"/"+name) // One left behind only takes room.
			}
		}
	}
	return nil
}

// pack returns an entry's file of unit partials, or nil.
func (ix *index) pack(ctx context.Context, e *entry) []byte {
	if e.Pack == "" {
		return nil
	}
	return ix.packNamed(ctx, e, e.Pack)
}

// packNamed returns one of an entry's files, or nil.
func (ix *index) packNamed(ctx context.Context, e *entry, name string) []byte {
	if data := ix.held(e, name); data != nil {
		return data
	}
	if data := ix.packIn(ctx, ix.cache.Local, name); data != nil {
		return data
	}
	return ix.packIn(ctx, ix.cache.Sealed, name)
}

// held returns one of an entry's files if it is in memory.
func (ix *index) held(e *entry, name string) []byte {
	if name == e.Pack {
		return e.packed
	}
	return ix.runs[name]
}

func (ix *index) packIn(ctx context.Context, from Blobs, name string) []byte {
	if from != nil {
		if data, err := from.Get(ctx, ix.shape+"/"+name); err == nil && checksum(data) == name {
			return data
		}
	}
	return nil
}

// run returns a tally's run, or nil. One from the baseline is saved in the local cache, since a later publish may remove it.
func (ix *index) run(ctx context.Context, name string) []byte {
	if ix.runs[name] == nil {
		if data := ix.packIn(ctx, ix.cache.Local, name); data != nil {
			return data
		}
		ix.runs[name] = ix.packIn(ctx, ix.cache.Sealed, name)
	}
	return ix.runs[name]
}

// addRun takes a new run, and returns its name.
func (ix *index) addRun(data []byte) string {
	name := checksum(data)
	ix.runs[name] = data
	return name
}

func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic("measure: encoding something that isn't plain data: " + err.Error())
	}
	return data
}

func checksum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func isChecksum(text string) bool {
	sum, err := hex.DecodeString(text)
	return err == nil && len(sum) == sha256.Size
}
