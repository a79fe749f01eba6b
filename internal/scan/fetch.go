package scan

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	iceio "github.com/apache/iceberg-go/io"
)

// DuckDB can't reach an object store without an extension. It gets a sparse
// local file instead, of the original's size, in which only the footer and the
// columns that the SQL reads are filled in.

// maxRequest bounds one read, and so the memory of a download.
const maxRequest = 8 << 20

func startCopy(path string, footer []byte, size int64) (err error) {
	dst, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dst.Close()) }()
	if _, err := dst.WriteString(parquetMagic); err != nil {
		return err
	}
	_, err = dst.WriteAt(footer, size-int64(len(footer)))
	return err
}

// fetch makes some of a file's top-level columns readable at its path.
func (db *DB) fetch(fs iceio.IO, f *parquetFile, columns []int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var spans []span
	var bytes int64
	for _, c := range columns {
		if !f.have[c] {
			spans = append(spans, f.chunks[c]...)
		}
	}
	spans = coalesce(spans)
	for _, s := range spans {
		bytes += s.length
	}
	if f.copied && len(spans) > 0 {
		if err := copySpans(fs, f, spans); err != nil {
			return fmt.Errorf("read %s: %w", f.location, err)
		}
	}
	for _, c := range columns {
		f.have[c] = true
	}
	db.files.count(f.location, bytes)
	return nil
}

// coalesce joins spans that touch, to save requests.
func coalesce(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var out []span
	for _, s := range spans {
		if n := len(out) - 1; n >= 0 && s.start <= out[n].start+out[n].length {
			out[n].length = max(out[n].length, s.start+s.length-out[n].start)
		} else {
			out = append(out, s)
		}
	}
	return out
}

func copySpans(fs iceio.IO, f *parquetFile, spans []span) (err error) {
	src, err := fs.Open(f.location)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, src.Close()) }()
	dst, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dst.Close()) }()
	for _, s := range spans {
		for at, end := s.start, s.start+s.length; at < end; at += maxRequest {
			buf, err := readSpan(src, span{at, min(maxRequest, end-at)})
			if err != nil {
				return err
			}
			if _, err := dst.WriteAt(buf, at); err != nil {
				return err
			}
		}
	}
	return nil
}
