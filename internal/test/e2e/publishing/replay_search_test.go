package publishing

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/klauspost/compress/zstd"
)

// personal matches all that names a customer in the replay.
var personal = []*regexp.Regexp{
	regexp.MustCompile(`customer-[0-9]{5}`),
	regexp.MustCompile(`account-[0-9]{5}`),
	regexp.MustCompile(`wgt1_[0-9a-f]{32}`),
}

// namesIn finds the customers' names and tokens in a file's content, also inside Parquet, gzip, zstd and base64.
func namesIn(content []byte) (names []string) {
	for _, pattern := range personal {
		for _, name := range pattern.FindAll(content, -1) {
			names = append(names, string(name))
		}
	}
	for _, inner := range unpacked(content) {
		names = append(names, namesIn(inner)...)
	}
	return names
}

func unpacked(content []byte) (parts [][]byte) {
	switch {
	case bytes.HasPrefix(content, []byte("PAR1")):
		return [][]byte{parquetText(content)}
	case bytes.HasPrefix(content, []byte("\x1f\x8b\x08\x00")):
		return [][]byte{must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(content)))))}
	case bytes.HasPrefix(content, []byte("\x28\xb5\x2f\xfd")):
		return [][]byte{must(zstd.DecodeTo(nil, content))}
	}
	const shortest = len("account-12345") * 4 / 3
	for word := range bytes.FieldsFuncSeq(content, outsideBase64) {
		if len(word) >= shortest {
			plain, _ := base64.RawStdEncoding.AppendDecode(nil, word) // What comes before a fault is still searched.
			parts = append(parts, plain)
		}
	}
	return parts
}

func outsideBase64(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '+' && r != '/'
}

func parquetText(content []byte) (text []byte) {
	rows := must(pqarrow.ReadTable(context.Background(), bytes.NewReader(content), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator))
	defer rows.Release()
	for column := range int(rows.NumCols()) {
		for _, chunk := range rows.Column(column).Data().Chunks() {
			for i := range chunk.Len() {
				text = append(append(text, chunk.ValueStr(i)...), '\n')
			}
		}
	}
	return text
}

// A nameSearch remembers the names in each content that it has met, so that a file is unpacked once.
type nameSearch map[[sha256.Size]byte][]string

// in gives, for each name, the files under the folders that hold it in their path or their content.
func (s nameSearch) in(folders ...string) map[string][]string {
	found := map[string][]string{}
	for _, path := range filesUnder(folders...) {
		content := must(os.ReadFile(path))
		sum := sha256.Sum256(content)
		if _, met := s[sum]; !met {
			s[sum] = slices.Compact(slices.Sorted(slices.Values(namesIn(content))))
		}
		for _, name := range append(namesIn([]byte(path)), s[sum]...) {
			found[name] = append(found[name], path)
		}
	}
	return found
}

func filesUnder(folders ...string) (paths []string) {
	for _, folder := range folders {
		err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				paths = append(paths, path)
			}
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			panic(err)
		}
	}
	return paths
}

func TestTheReplaysSearchSeesThroughEncodings(t *testing.T) {
	const name = "account-12340"
	plain := bytes.Repeat([]byte("sold to "+name+"; "), 3)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	must(zipper.Write(plain))
	if err := zipper.Close(); err != nil {
		t.Fatal(err)
	}
	w := newWorld(t)
	w.Create("sales.accounts", "name string").Main().Append([]any{name})
	for encoding, content := range map[string][]byte{
		"gzip in base64 in JSON": []byte(`{"payload": "` + base64.StdEncoding.EncodeToString(zipped.Bytes()) + `"}`),
		"zstd":                   zstd.EncodeTo(nil, plain),
		"Parquet":                must(os.ReadFile(w.Files(".parquet")[0])),
	} {
		if parts := unpacked(content); len(parts) != 1 || !slices.Contains(namesIn(parts[0]), name) {
			t.Errorf("%s hides the name", encoding)
		}
	}
}
