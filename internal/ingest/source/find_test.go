package source

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/io/gocloud/blobfs"
	"gocloud.dev/blob/memblob"
)

func TestGlobsAndFoldersOnADiskAndInABucket(t *testing.T) {
	dir, bucket := t.TempDir(), memblob.OpenBucket(nil)
	iceio.Register("test", func(ctx context.Context, _ *url.URL, _ map[string]string) (iceio.IO, error) {
		return blobfs.New(ctx, bucket, nil), nil
	})
	t.Cleanup(func() { iceio.Unregister("test") })
	t.Chdir(dir)
	for _, name := range []string{"b.csv", "a.CSV.gz", "notes.md", ".hidden.csv", "_SUCCESS", "d/e/c.csv", "d/[1].csv", "d-old/f.md"} {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, nil, 0o644); err != nil {
			t.Fatal(err)
		}
		if err := bucket.WriteAll(t.Context(), name, nil, nil); err != nil {
			t.Fatal(err)
		}
	}
	// Some tools mark a folder with an empty object.
	for _, marker := range []string{"d", "d/", "d/e/"} {
		if err := bucket.WriteAll(t.Context(), marker, nil, nil); err != nil {
			t.Fatal(err)
		}
	}
	for pattern, want := range map[string]string{
		"*.csv": "b.csv", "**/*.csv": "b.csv d/[1].csv d/e/c.csv", "": "a.CSV.gz b.csv d/[1].csv d/e/c.csv",
		"d/[1].csv": "d/[1].csv", "*/*/?.csv": "d/e/c.csv", "d/**": "d/[1].csv d/e/c.csv", "**/**/c.csv": "d/e/c.csv",
		"b.csv": "b.csv", "d": "d/[1].csv d/e/c.csv", "d/e/": "d/e/c.csv",
		"*.tsv": "no file matches *.tsv", "x/*.csv": "no file matches x/*.csv", "c.csv": "c.csv: no such file",
		"d-old": "d-old holds no CSV, TSV, JSON Lines or Parquet file",
	} {
		for _, root := range []string{"", dir + "/", "test://bucket/"} {
			location := cmp.Or(root+pattern, ".")
			files, err := Finder{}.Find(t.Context(), location)
			var names []string
			for _, f := range files {
				names = append(names, f.Name)
			}
			if err != nil {
				names = []string{err.Error()}
			}
			if got := strings.ReplaceAll(strings.Join(names, " "), root, ""); got != want {
				t.Errorf("%s gives %s, want %s", location, got, want)
			}
		}
	}
}
