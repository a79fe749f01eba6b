package ledger

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/signing"
)

// The index lets a search pass over blocks without reading them. It holds their summaries,
// a volume to an object. It only saves time: where a volume is absent, short or can't be
// trusted, the blocks are read instead. The gate's key signs it, so that it can't hide a block.
const (
	volumeSize = 1024
	// indexLag is how many blocks the index falls behind before a writer brings it up to date.
	indexLag = 16
	// indexTime bounds what one seal spends on reading for the index, and then on storing what it has read.
	indexTime = 2 * time.Second

	indexPrefix  = "ledger/index/"
	indexVersion = 1
	indexPurpose = "ledger-index"
)

// volume sums up consecutive blocks, from First on. It is not modified once it is shared.
type volume struct {
	Version int   `json:"version"`
	First   int64 `json:"first"`
	// Root is the tree's at the last of the blocks. It ties the volume to this very ledger.
	Root   tlog.Hash `json:"root"`
	Blocks []row     `json:"blocks"`
	// Names are kept apart, since most blocks have the same as some other.
	Names []names `json:"names"`

	// since is the last hand-over that was known when it was checked or made.
	since int64
}

type row struct {
	Time   time.Time `json:"time"`
	Branch string    `json:"branch,omitempty"`
	Undoes int64     `json:"undoes,omitempty"`
	// Names is a position in the volume's Names.
	Names int `json:"names"`
}

type names struct {
	Kind   Kind     `json:"kind"`
	Tables []string `json:"tables,omitempty"`
	KPIs   []string `json:"kpis,omitempty"`
	People []string `json:"people,omitempty"`
}

// volumeOf returns the first block of the volume that a block belongs in.
func volumeOf(number int64) int64 { return (number-1)/volumeSize*volumeSize + 1 }

func volumeKey(first int64) string { return fmt.Sprintf("%s%012d", indexPrefix, first) }

func (v *volume) last() int64 { return v.First + int64(len(v.Blocks)) - 1 }

// lag counts the blocks that the volume lacks, in a ledger of that size.
func (v *volume) lag(size int64) int64 { return min(size, v.First+volumeSize-1) - v.last() }

func (v *volume) summary(number int64) (Summary, bool) {
	if number > v.last() {
		return Summary{}, false
	}
	r := v.Blocks[number-v.First]
	n := v.Names[r.Names]
	return Summary{Kind: n.Kind, Time: r.Time, Branch: r.Branch, Undoes: r.Undoes, Tables: n.Tables, KPIs: n.KPIs, People: n.People}, true
}

// volume returns the volume that starts at a block. It is empty if the store has none that can be trusted.
func (l *Ledger) volume(ctx context.Context, first, size int64) *volume {
	if v, ok := l.volumes.Get(first); ok && v.lag(size) < indexLag && l.current(v.since) {
		return v
	}
	v, err := l.fetchVolume(ctx, first)
	if err != nil {
		return &volume{First: first}
	}
	l.volumes.Add(first, v)
	return v
}

// fetchVolume reads an object that holds a line with the signature, and then the volume.
func (l *Ledger) fetchVolume(ctx context.Context, first int64) (*volume, error) {
	data, err := l.store.Get(ctx, volumeKey(first))
	if err != nil {
		return nil, err
	}
	keys, err := l.keysToRead(ctx)
	if err != nil {
		return nil, err
	}
	line, body, _ := bytes.Cut(data, []byte("\n"))
	signature, err := base64.StdEncoding.AppendDecode(nil, line)
	if err != nil {
		return nil, err
	}
	if err := keys.Verify(indexPurpose, body, signature); err != nil {
		return nil, err
	}
	v := &volume{since: keys.Since()}
	if err := json.Unmarshal(body, v); err != nil {
		return nil, err
	}
	if v.Version != indexVersion || v.First != first {
		return nil, errors.New("it is another volume")
	}
	last, err := l.read(ctx, v.last())
	if err != nil {
		return nil, err
	}
	if last.root != v.Root {
		return nil, errors.New("it is another ledger's")
	}
	return v, nil
}

// updateIndex follows the seal of a block. Later seals go on from where it had to stop.
// Writers that race may leave the shorter of two volumes, which is as true as the longer.
func (l *Ledger) updateIndex(ctx context.Context, signer *signing.Signer, size int64) error {
	ctx, cancel := context.WithTimeout(ctx, 2*indexTime)
	defer cancel()
	reading, stop := context.WithTimeout(ctx, indexTime)
	defer stop()
	due, err := l.volumesDue(reading, size)
	for _, first := range due {
		if err != nil || reading.Err() != nil {
			break
		}
		err = l.completeVolume(ctx, reading, signer, first, size)
	}
	return err
}

// completeVolume adds to a volume the blocks that it lacks, as far as they can be read while reading lasts.
func (l *Ledger) completeVolume(ctx, reading context.Context, signer *signing.Signer, first, size int64) error {
	v := l.volume(reading, first, size)
	if longer := l.extend(reading, v, v.last()+v.lag(size)); longer.last() > v.last() {
		return l.putVolume(ctx, signer, longer)
	}
	return nil
}

// volumesDue returns the volumes to look over, newest first: all of them if one is absent. Else it is
// the newest, now and then, and each older one in turn, so that one that is short or spoilt is mended.
func (l *Ledger) volumesDue(ctx context.Context, size int64) ([]int64, error) {
	newest := volumeOf(max(size-size%indexLag, 1))
	if size%indexLag != 0 {
		if _, err := l.store.Get(ctx, volumeKey(newest)); !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	stored, err := l.store.List(ctx, indexPrefix)
	if err != nil {
		return nil, err
	}
	var all []int64
	for first := newest; first > 0; first -= volumeSize {
		all = append(all, first)
	}
	if slices.ContainsFunc(all, func(first int64) bool { return !slices.Contains(stored, volumeKey(first)) }) {
		return all, nil
	}
	return slices.Compact([]int64{newest, all[int(size/indexLag)%len(all)]}), nil
}

// extend returns a copy of a volume that goes on to a later block, or as far towards it as the blocks can be read.
func (l *Ledger) extend(ctx context.Context, v *volume, last int64) *volume {
	longer := &volume{Version: indexVersion, First: v.First, Root: v.Root, since: v.since}
	positions := map[string]int{}
	add := func(s Summary) {
		n := names{s.Kind, s.Tables, s.KPIs, s.People}
		key := fmt.Sprintf("%q", n)
		if _, seen := positions[key]; !seen {
			positions[key] = len(longer.Names)
			longer.Names = append(longer.Names, n)
		}
		longer.Blocks = append(longer.Blocks, row{s.Time, s.Branch, s.Undoes, positions[key]})
	}
	for number := v.First; number <= v.last(); number++ {
		s, _ := v.summary(number)
		add(s)
	}
	for longer.last() < last && ctx.Err() == nil {
		var numbers []int64
		for number := longer.last() + 1; number <= last && len(numbers) < batchSize; number++ {
			numbers = append(numbers, number)
		}
		for _, r := range l.readAll(ctx, numbers) {
			if r.err != nil {
				return longer
			}
			add(r.entry.block.summary())
			longer.Root, longer.since = r.entry.root, r.entry.since
		}
	}
	return longer
}

func (l *Ledger) putVolume(ctx context.Context, signer *signing.Signer, v *volume) error {
	body, err := json.Marshal(v)
	if err != nil {
		return err
	}
	signature, err := signer.Sign(indexPurpose, body)
	if err != nil {
		return err
	}
	if err := l.store.Put(ctx, volumeKey(v.First), fmt.Appendf(nil, "%s\n%s", base64.StdEncoding.EncodeToString(signature), body)); err != nil {
		return err
	}
	l.volumes.Add(v.First, v)
	return nil
}
