package measure

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/profile"
)

// memory holds cache files, and remembers every key that it was asked for.
type memory struct {
	files map[string][]byte
	asked []string
}

func (m *memory) Get(_ context.Context, key string) ([]byte, error) {
	m.asked = append(m.asked, key)
	if data, ok := m.files[key]; ok {
		return data, nil
	}
	return nil, fs.ErrNotExist
}

func (m *memory) Put(_ context.Context, key string, data []byte) error {
	m.asked, m.files[key] = append(m.asked, key), data
	return nil
}

func (m *memory) Delete(_ context.Context, key string) error {
	m.asked = append(m.asked, key)
	delete(m.files, key)
	return nil
}

func signed(c Cache) Cache {
	c.Sign = func(_ context.Context, data []byte) ([]byte, error) {
		mac := hmac.New(sha256.New, []byte("the gate's key"))
		mac.Write(data)
		return mac.Sum(nil), nil
	}
	c.Verify = func(data, signature []byte) error {
		if !hmac.Equal(must(c.Sign(context.Background(), data)), signature) {
			return errors.New("not the gate's signature")
		}
		return nil
	}
	return c
}

var someShape = digest("a shape")

func openIndex(ctx context.Context, c Cache) (*Session, *index) {
	s := NewSession(Options{Cache: c})
	ix := s.indexFor(ctx, someShape, false)
	// Encryption doesn't depend on signing, but this way the tests cover both forms.
	ix.secret = c.Sign != nil
	return s, ix
}

// indexFile makes an index of someShape with a right checksum, around any body.
func indexFile(version int, body, signature []byte) []byte {
	text := (&index{shape: someShape}).signedText(checksum(body))
	return slices.Concat(encode(indexHeader{Version: version, Checksum: checksum(text), Signature: signature}), []byte("\n"), body)
}

// A stored partial comes back whole. After any splice into one of its files it
// comes back whole or not at all, from the local cache and from the sealed baseline.
func FuzzCacheGivesWhatWasStoredOrNothing(f *testing.F) {
	f.Add("US", "12", false, uint8(0), uint16(0), uint8(0), []byte{})
	f.Add("null", "|a\n\"b", true, uint8(1), uint16(200), uint8(1), []byte("7"))
	f.Add("\xff\" null", "1/3", false, uint8(1), uint16(130), uint8(255), []byte{})
	f.Add("", "", true, uint8(0), uint16(30), uint8(0), []byte("\n"))
	f.Fuzz(func(t *testing.T, segment, state string, sealed bool, file uint8, at uint16, dropped uint8, inserted []byte) {
		ctx, store := t.Context(), &memory{files: map[string][]byte{}}
		values := []*string{&segment, nil, &segment}
		key := partial.Key(3, values)
		if grouping, got := partial.ParseKey(key); grouping != 3 || !reflect.DeepEqual(got, values) {
			t.Fatalf("the key %q doesn't read back", key)
		}
		// States are DuckDB's text, which is always UTF-8.
		want := partial.Result{key: {"1", partial.State(strings.ToValidUTF8(state, "?"))}}
		cache := Cache{Local: store}
		if sealed {
			cache = signed(Cache{Sealed: store})
		}
		s, ix := openIndex(ctx, cache)
		ix.put("group", want, map[string]partial.Result{"unit": want})
		ix.use("group", true)
		s.saveIndexes(ctx)
		if err := s.Seal(ctx, store); err != nil {
			t.Fatal(err)
		}
		load := func() (total, unit partial.Result) {
			_, ix := openIndex(ctx, cache)
			if !ix.has(ctx, "group") {
				return nil, nil
			}
			ix.findUnits(ctx, []string{"unit"}, []string{"group"})
			return must(ix.total("group")), ix.units["unit"]
		}
		if total, unit := load(); !reflect.DeepEqual(total, want) || !reflect.DeepEqual(unit, want) {
			t.Fatalf("stored %q, and read %q and %q", want, total, unit)
		}

		names := slices.Sorted(maps.Keys(store.files))
		name := names[int(file)%len(names)]
		data := store.files[name]
		from := int(at) % len(data)
		store.files[name] = slices.Concat(data[:from], inserted, data[min(from+int(dropped), len(data)):])
		total, unit := load()
		for _, got := range []partial.Result{total, unit} {
			if got != nil && !reflect.DeepEqual(got, want) {
				t.Fatalf("stored %q, and read %q from %q", want, got, store.files[name])
			}
		}
	})
}

// Whatever an index holds beneath a right checksum, it names no file outside its
// own folder, and it counts as sealed only with the gate's signature.
func FuzzIndexStaysInItsFolder(f *testing.F) {
	f.Add([]byte(`{"group": {"total": {"0": ["1"]}, "pack": "` + someShape + `"}}`))
	f.Add([]byte(`{"group": {"total": {}, "pack": "../other"}}`))
	f.Add([]byte(`{"group": {"total": {"0 x": [], "0 \"": null}}}`))
	f.Add([]byte(`{"group": null}`))
	f.Add([]byte(`null`))
	f.Fuzz(func(t *testing.T, body []byte) {
		ctx, file := t.Context(), indexFile(cacheVersion, body, []byte("not a signature"))
		store := &memory{files: map[string][]byte{someShape + "/" + plainIndex: file, someShape + "/" + signedIndex: file}}
		_, ix := openIndex(ctx, Cache{Local: store})
		ix.findUnits(ctx, []string{"unit"}, nil)
		for name, e := range ix.entries {
			total, _ := ix.load(name, e.Total)
			for group := range total {
				partial.ParseKey(group)
			}
		}
		if err := ix.write(ctx, store, nil, slices.Collect(maps.Values(ix.entries)), nil); err != nil {
			t.Fatal(err)
		}
		for _, key := range store.asked {
			if path.Dir(key) != someShape {
				t.Fatalf("the cache was asked for %q", key)
			}
		}
		_, strict := openIndex(ctx, signed(Cache{Local: store, Sealed: store}))
		if strict.has(ctx, "group") || len(strict.entries) > 0 {
			t.Fatalf("believed %d entries that the gate didn't sign", len(strict.entries))
		}
	})
}

func TestBaselineOfTheFirstVersionIsMeasuredAgain(t *testing.T) {
	ctx, body := t.Context(), []byte(`{"`+storedName("group")+`": {"total": {"0": ["37021"]}}}`)
	for version, believed := range map[int]bool{1: false, cacheVersion: true} {
		store := &memory{files: map[string][]byte{}}
		cache := signed(Cache{Sealed: store})
		_, ix := openIndex(ctx, cache)
		store.files[someShape+"/"+signedIndex] = indexFile(version, body, must(cache.Sign(ctx, ix.signedText(checksum(body)))))
		if got := ix.has(ctx, "group"); got != believed {
			t.Errorf("version %d is believed: %t", version, got)
		}
	}
}

func TestFolderDropsWhatAnEarlierVersionCached(t *testing.T) {
	ctx, folder := t.Context(), Folder(t.TempDir())
	versions := []int{cacheVersion - 1, cacheVersion, cacheVersion + 1}
	for _, name := range []string{plainIndex, signedIndex} {
		for _, version := range versions {
			if err := folder.Put(ctx, digest(name, version)+"/"+name, indexFile(version, fmt.Append(nil, version), nil)); err != nil {
				t.Fatal(err)
			}
		}
		folder.sweep()
		if _, err := os.Stat(filepath.Join(string(folder), digest(name, versions[0]))); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("an earlier version's %s is still there: %v", name, err)
		}
		for _, version := range versions[1:] {
			if data, err := folder.Get(ctx, digest(name, version)+"/"+name); err != nil || !bytes.HasSuffix(data, fmt.Append(nil, version)) {
				t.Errorf("version %d's %s is %q, %v", version, name, data, err)
			}
		}
	}
}

// Each audit stores its head's profile again, encrypted anew, and so under a new name.
func TestAReplacedEntryLeavesNoPackBehind(t *testing.T) {
	ctx, store := t.Context(), &memory{files: map[string][]byte{}}
	var last *profiler
	for range 3 {
		s, ix := openIndex(ctx, Cache{Local: store})
		last = &profiler{Session: s, ix: ix}
		last.store("head", profile.Periods{7: {Rows: 12}})
		s.saveIndexes(ctx)
	}
	want := []string{someShape + "/" + last.ix.entry("head").Pack, someShape + "/" + plainIndex}
	if got := slices.Sorted(maps.Keys(store.files)); !slices.Equal(got, want) {
		t.Errorf("the cache holds %q, and should hold %q", got, want)
	}
}
