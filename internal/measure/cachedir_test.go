package measure

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

// cacheFile puts a file in a shape of its own, and dates its last use.
func cacheFile(t *testing.T, f Folder, name string, size int, age time.Duration) {
	t.Helper()
	key := digest(name) + "/" + name
	if err := f.Put(t.Context(), key, make([]byte, size)); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(f.path(key), time.Time{}, time.Now().Add(-age)); err != nil {
		t.Fatal(err)
	}
}

func cacheHolds(t *testing.T, d CacheDir, want ...string) {
	t.Helper()
	var got []string
	for _, path := range must(filepath.Glob(filepath.Join(d.Path, "*", "*", "*"))) {
		got = append(got, filepath.Base(path))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the cache holds %q, want %q", got, want)
	}
}

func TestTrimKeepsWhatWasUsedLastInAnyProject(t *testing.T) {
	d := CacheDir{Path: t.TempDir(), Limit: 1000}
	shop, bank := d.Open("shop", "first"), d.Open("bank", "first")
	cacheFile(t, shop, "a", 300, 4*time.Hour)
	cacheFile(t, bank, "b", 300, 3*time.Hour)
	cacheFile(t, shop, "c", 300, 2*time.Hour)
	d.Trim()
	cacheHolds(t, d, "a", "b", "c")

	must(shop.Get(t.Context(), digest("a")+"/a"))
	cacheFile(t, shop, "d", 300, time.Hour)
	d.Trim()
	cacheHolds(t, d, "a", "c", "d")

	cacheFile(t, bank, "too large", 2000, 0)
	d.Trim()
	cacheHolds(t, d, "a", "c", "d")

	d.Limit = 400
	d.Trim()
	cacheHolds(t, d, "a")
}

func TestTrimCountsFilesOnlyWhenWhatWasWrittenCallsForIt(t *testing.T) {
	for name, written := range map[string]string{
		"damaged":  "{",
		"missing":  "",
		"too old":  `{"bytes":1,"counted":"2020-01-01T00:00:00Z"}`,
		"too high": string(encode(writtenLine{Bytes: 600, Counted: time.Now()})) + "\n" + `{"bytes":600}`,
	} {
		t.Run(name, func(t *testing.T) {
			d := CacheDir{Path: t.TempDir(), Limit: 1000}
			f := d.Open("shop", "first")
			cacheFile(t, f, "a", 100, 0)
			d.Trim()
			// A count would find this one too old.
			cacheFile(t, f, "b", 100, shapeLifetime+time.Hour)
			d.Trim()
			cacheHolds(t, d, "a", "b")

			if err := os.WriteFile(f.path(writtenName), []byte(written), 0o600); err != nil {
				t.Fatal(err)
			}
			d.Trim()
			cacheHolds(t, d, "a")
		})
	}
}

func TestRunsThatShareACacheLeaveItWithinItsLimit(t *testing.T) {
	d := CacheDir{Path: t.TempDir(), Limit: 1000}
	var runs sync.WaitGroup
	for run := range 4 {
		runs.Go(func() {
			for i := range 20 {
				_ = d.Open("shop", "first").Put(t.Context(), digest(i)+"/"+digest(run), make([]byte, 100)) // A trim may take its folder.
				d.Trim()
			}
		})
	}
	runs.Wait()
	d.Trim()
	if files := d.Open("shop", "first").sweep(); len(files) == 0 || len(files) > 10 {
		t.Errorf("%d files of 100 bytes are left", len(files))
	}
}

func TestANewEraRemovesOnlyItsOwnStatesFolders(t *testing.T) {
	d := CacheDir{Path: t.TempDir(), Limit: 1000}
	cacheFile(t, d.Open("bank", "first"), "bank", 1, 0)
	cacheFile(t, d.Open("shop", "first"), "before", 1, 0)
	cacheFile(t, Folder(filepath.Join(d.Path, "aggregates")), "of the last release", 1, 0)
	cacheFile(t, Folder(filepath.Join(d.Path, "aggregates-backup")), "the user's", 1, 0)
	cacheFile(t, d.Open("shop", "second"), "now", 1, 0)
	cacheHolds(t, d, "bank", "now", "the user's")
	d.Open("shop", "third")
	cacheHolds(t, d, "bank", "the user's")
	if err := d.Clear(); err != nil {
		t.Fatal(err)
	}
	cacheHolds(t, d, "the user's")
}

func TestTheCacheRemovesNothingOfAUsers(t *testing.T) {
	for _, name := range []string{"aggregates", "aggregates/sales.csv", "aggregates/2024/sales.csv"} {
		d := CacheDir{Path: t.TempDir(), Limit: 1}
		path := filepath.Join(d.Path, name)
		must(0, os.MkdirAll(filepath.Dir(path), 0o700))
		must(0, os.WriteFile(path, []byte("the user's"), 0o600))
		cacheFile(t, d.Open("shop", "first"), "a", 100, 0)
		d.Trim()
		must(0, d.Clear())
		if _, err := os.Stat(path); err != nil {
			t.Error(err)
		}
	}
}
