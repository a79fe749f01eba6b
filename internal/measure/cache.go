package measure

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/profile"
	"github.com/wapgate/wapgate/internal/support/lists"
)

const (
	// spareEntries is how many entries an index keeps beyond those in use.
	spareEntries = 256
	// packsSearched bounds the search for units whose manifest was rewritten.
	packsSearched = 32
)

// Blobs is a place where cache files are kept.
type Blobs interface {
	Get(ctx context.Context, key string) ([]byte, error)
	Put(ctx context.Context, key string, data []byte) error
	Delete(ctx context.Context, key string) error
}

// Cache says where results are kept and which to trust. It only saves time:
// whatever in it is missing, damaged or untrusted is computed again. The zero
// Cache keeps nothing.
type Cache struct {
	// Local is this machine's cache, and Sealed holds the baselines that publishes sealed.
	Local, Sealed Blobs
	// Sign, if set, signs entries with the gate's key. Only signed entries are
	// then read, since whatever is read may end up signed.
	Sign func(ctx context.Context, data []byte) ([]byte, error)
	// Verify checks such a signature. Without it, no sealed baseline is read.
	Verify func(data, signature []byte) error
}

// entry is a query's partial over a group of units, or over all of a target's rows.
type entry struct {
	Total json.RawMessage `json:"total"`
	// Pack is the digest of the file that holds the partial of each unit.
	Pack string `json:"pack,omitempty"`
	Made int64  `json:"made"`
	// A followed result has the snapshot of each of its query's tables, and may have a tally, whose runs are packs too.
	Snapshots []*int64     `json:"snapshots,omitempty"`
	Tally     *storedTally `json:"tally,omitempty"`

	decoded partial.Result
	// packed is that file, if this session made it.
	packed []byte
	// open reads the pack, if that is a profile which has been asked for.
	open func() (profile.Periods, error)
}

// packs names the entry's files.
func (e *entry) packs() (names []string) {
	if e.Pack != "" {
		names = append(names, e.Pack)
	}
	if e.Tally != nil {
		for _, r := range e.Tally.Runs {
			names = append(names, r.Pack)
		}
	}
	return names
}

// index holds the known results of queries of one shape.
type index struct {
	cache Cache
	shape string
	// secret marks a query that reads a restricted column.
	secret bool
	// units holds, by key, the partials of single units that this session has at hand.
	units map[string]partial.Result
	// unopened holds those of the packs that were read. It and the maps below go by storedName.
	unopened map[string]json.RawMessage
	entries  map[string]*entry
	// used marks the entries that this change is made of, and ofHead those of its head.
	used, ofHead map[string]bool
	// sealed is the baseline, once it has been asked for.
	sealed   map[string]*entry
	searched map[string]bool
	dirty    bool
	// discarded holds the entries that were replaced or dropped since the last save, whose packs are still to be removed.
	discarded []*entry
	// runs holds, by name, those that the local cache lacks, or that there is none for.
	runs map[string][]byte
	// spares is how many entries it keeps beyond those in use.
	spares int
	// packing ends when the entries whose packs are still being made have them.
	packing []<-chan error
}

// index returns a query's index. Each engine has its own.
func (s *Session) index(ctx context.Context, q *sharedQuery, engine string) *index {
	shape := q.shape(engine, s.TimeZone)
	if q.window != nil {
		shape = s.shapeAtAnyTime(shape)
	}
	ix := s.indexFor(ctx, shapeKey(shape), q.volatile)
	ix.secret = q.secret()
	return ix
}

func (s *Session) indexFor(ctx context.Context, shape string, ephemeral bool) *index {
	if ix := s.indexes[shape]; ix != nil {
		return ix
	}
	ix := &index{
		shape: shape, entries: map[string]*entry{}, units: map[string]partial.Result{}, spares: spareEntries, runs: map[string][]byte{},
		used: map[string]bool{}, ofHead: map[string]bool{}, searched: map[string]bool{}, unopened: map[string]json.RawMessage{},
	}
	s.indexes[shape] = ix
	if !ephemeral {
		ix.cache = s.Cache
	}
	maps.Copy(ix.entries, ix.read(ctx, ix.cache.Local, signedIndex))
	if ix.cache.Sign == nil {
		maps.Copy(ix.entries, ix.read(ctx, ix.cache.Local, plainIndex))
	}
	return ix
}

// lasts reports whether what is put in the index can outlive the session.
func (ix *index) lasts() bool { return ix.cache.Local != nil || ix.cache.Sign != nil }

func (ix *index) finishPacking() {
	for _, ended := range ix.packing {
		<-ended // A pack that failed can't be read back, and is worked out again.
	}
	ix.packing = nil
}

func (ix *index) use(key string, ofHead bool) {
	name := storedName(key)
	ix.used[name] = true
	ix.ofHead[name] = ix.ofHead[name] || ofHead
}

// entry returns an entry that is at hand, or nil.
func (ix *index) entry(key string) *entry { return ix.entries[storedName(key)] }

// has looks for an entry, in the sealed baseline too.
func (ix *index) has(ctx context.Context, key string) bool {
	ix.use(key, false)
	if ix.entry(key) == nil && ix.sealed == nil {
		ix.sealed = ix.read(ctx, ix.cache.Sealed, signedIndex)
		for name, e := range ix.sealed {
			if ix.entries[name] == nil {
				ix.entries[name], ix.dirty = e, true
			}
		}
	}
	return ix.entry(key) != nil
}

func (ix *index) total(key string) (_ partial.Result, err error) {
	e := ix.entry(key)
	if e.decoded == nil {
		e.decoded, err = ix.load(key, e.Total)
	}
	return e.decoded, err
}

func (ix *index) put(key string, total partial.Result, units map[string]partial.Result) {
	e := &entry{Total: ix.store(key, total), Made: time.Now().UnixNano(), decoded: total}
	if len(units) > 0 {
		pack := make(map[string]json.RawMessage, len(units))
		for unit, p := range units {
			pack[storedName(unit)] = ix.store(unit, p)
		}
		e.packed = encode(pack)
		e.Pack = checksum(e.packed)
	}
	ix.set(key, e)
}

// set stores an entry in the place of any that the key had.
func (ix *index) set(key string, e *entry) {
	name := storedName(key)
	ix.discard(name)
	ix.entries[name], ix.used[name], ix.dirty = e, true, true
}

func (ix *index) discard(name string) {
	if e := ix.entries[name]; e != nil {
		ix.discarded = append(ix.discarded, e)
		delete(ix.entries, name)
	}
}

// findUnits loads the partials of units that were measured as part of another
// group: one of likely, or one that this change doesn't use.
func (ix *index) findUnits(ctx context.Context, keys, likely []string) {
	if len(keys) == 0 {
		return
	}
	wanted := map[string]string{}
	for _, key := range keys {
		if ix.units[key] == nil {
			wanted[storedName(key)] = key
		}
	}
	ix.openUnits(wanted)
	spare := slices.DeleteFunc(ix.spare(), func(name string) bool { return ix.entries[name].Pack == "" })
	for _, name := range append(lists.Map(likely, storedName), spare[:min(len(spare), packsSearched)]...) {
		if e := ix.entries[name]; len(wanted) > 0 && e != nil && !ix.searched[e.Pack] {
			ix.searched[e.Pack] = true
			var units map[string]json.RawMessage
			if json.Unmarshal(ix.pack(ctx, e), &units) == nil {
				maps.Copy(ix.unopened, units)
				ix.openUnits(wanted)
			}
		}
	}
}

// openUnits loads those of the wanted units, keys by name, that are in a pack which was read. They leave wanted.
func (ix *index) openUnits(wanted map[string]string) {
	for name, key := range wanted {
		if stored := ix.unopened[name]; stored != nil {
			if p, err := ix.load(key, stored); err == nil && p != nil {
				ix.units[key] = p
				delete(wanted, name)
			}
		}
	}
}

// spare names the entries that this change doesn't use, newest first.
func (ix *index) spare() []string {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(ix.entries)), func(key string) bool { return ix.used[key] })
	slices.SortFunc(keys, func(a, b string) int { return cmp.Compare(ix.entries[b].Made, ix.entries[a].Made) })
	return keys
}

// saveIndexes writes what is new to the local cache. A cache that can't be
// written costs the next audit time and nothing else, so errors are dropped.
func (s *Session) saveIndexes(ctx context.Context) {
	for _, ix := range s.indexes {
		ix.finishPacking()
		if !ix.dirty || ix.cache.Local == nil || s.supposing {
			continue
		}
		ix.dirty = false
		spare := ix.spare()
		for _, name := range spare[min(len(spare), ix.spares):] {
			ix.discard(name)
		}
		if ix.write(ctx, ix.cache.Local, ix.entries, ix.discarded, ix.held) == nil {
			clear(ix.runs)
			ix.discarded = nil
		}
	}
}

// Seal stores the head's results, signed, as the baseline in to. The head is
// main once it is published, so a fresh runner's next audit starts warm.
func (s *Session) Seal(ctx context.Context, to Blobs) error {
	for _, ix := range s.indexes {
		ix.finishPacking()
		head := maps.Clone(ix.entries)
		maps.DeleteFunc(head, func(key string, _ *entry) bool { return !ix.ofHead[key] })
		if ix.cache.Sign == nil || len(head) == 0 {
			continue
		}
		before := ix.read(ctx, to, signedIndex)
		if maps.EqualFunc(before, head, func(a, b *entry) bool { return slices.Equal(a.packs(), b.packs()) }) {
			continue
		}
		there := map[string]bool{}
		for _, e := range before {
			for _, name := range e.packs() {
				there[name] = true
			}
		}
		err := ix.write(ctx, to, head, slices.Collect(maps.Values(before)), func(e *entry, name string) []byte {
			if there[name] {
				return nil
			}
			return ix.packNamed(ctx, e, name)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// clone returns an index that starts with the same results, and whose new ones stay its own.
func (ix *index) clone() *index {
	ix.finishPacking()
	c := *ix
	c.entries, c.units, c.unopened, c.runs = maps.Clone(ix.entries), maps.Clone(ix.units), maps.Clone(ix.unopened), maps.Clone(ix.runs)
	c.used, c.ofHead, c.searched = map[string]bool{}, map[string]bool{}, maps.Clone(ix.searched)
	c.discarded = nil
	if !ix.lasts() {
		// Such an index holds followed results without their tallies, so they can't be followed on.
		maps.DeleteFunc(c.entries, func(_ string, e *entry) bool { return e.Snapshots != nil })
	}
	return &c
}
