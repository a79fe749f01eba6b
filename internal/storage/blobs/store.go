package blobs

import (
	"context"
	"io"
	"io/fs"
	"net/url"
	"strings"
	"time"
	"unicode"

	iceio "github.com/apache/iceberg-go/io"
	"gocloud.dev/blob"
)

// Store reaches the objects of one bucket.
type Store interface {
	// Read starts a download. A negative length is all the rest.
	Read(ctx context.Context, key string, offset, length int64) (Reader, error)
	// Write starts an upload, which Close completes.
	Write(ctx context.Context, key string) (io.WriteCloser, error)
	Delete(ctx context.Context, key string) error
	// Folder lists what lies directly below a prefix.
	Folder(prefix string) *blob.ListIterator
}

// Reader is a download. Size is that of the whole object.
type Reader interface {
	io.ReadCloser
	Size() int64
	ModTime() time.Time
}

// Literal returns a Store that takes a bucket's keys as they are, as every engine
// does. Package clouds sets it, since that needs each cloud's own large client.
var Literal = func(bucket *blob.Bucket, _ string) Store { return Escaping{bucket} }

// OpenURL opens a bucket that a URL of gocloud's describes. Package clouds sets it too.
var OpenURL = func(ctx context.Context, location *url.URL) (*blob.Bucket, error) {
	return blob.OpenBucket(ctx, location.String())
}

// mayBeEscaped reports whether gocloud rewrites a key on any store. On Azure
// city=Z%C3%BCrich becomes city=Z__0x25__C3__0x25__BCrich, and on all three
// note=etc../a.parquet loses its slash.
func mayBeEscaped(key string) bool {
	return strings.ContainsAny(key, `\"#%?`) || strings.Contains(key, "../") || strings.ContainsFunc(key, unicode.IsControl)
}

func storeOf(bucket *blob.Bucket, location string) (_ Store, key string) {
	name, key, _ := Split(location)
	if mayBeEscaped(key) {
		return Literal(bucket, name), key
	}
	return Escaping{bucket}, key
}

// Escaping is a Store that leaves keys to gocloud.
type Escaping struct{ Bucket *blob.Bucket }

func (e Escaping) Read(ctx context.Context, key string, offset, length int64) (Reader, error) {
	return e.Bucket.NewRangeReader(ctx, key, offset, length, nil)
}

func (e Escaping) Write(ctx context.Context, key string) (io.WriteCloser, error) {
	return e.Bucket.NewWriter(ctx, key, nil)
}

func (e Escaping) Delete(ctx context.Context, key string) error { return e.Bucket.Delete(ctx, key) }

func (e Escaping) Folder(prefix string) *blob.ListIterator {
	return e.Bucket.List(&blob.ListOptions{Prefix: prefix, Delimiter: "/"})
}

// Create starts to write the object at a URL in bucket.
func Create(ctx context.Context, bucket *blob.Bucket, location string) (iceio.FileWriter, error) {
	store, key := storeOf(bucket, location)
	w, err := store.Write(ctx, key)
	if err != nil {
		return nil, &fs.PathError{Op: "write", Path: location, Err: err}
	}
	return upload{w}, nil
}

type upload struct{ io.WriteCloser }

func (u upload) ReadFrom(r io.Reader) (int64, error) { return io.Copy(u.WriteCloser, r) }

// Remove deletes the object at a URL in bucket. One that is Missing gives fs.ErrNotExist.
func Remove(ctx context.Context, bucket *blob.Bucket, location string) error {
	store, key := storeOf(bucket, location)
	err := store.Delete(ctx, key)
	if Missing(err) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return &fs.PathError{Op: "remove", Path: location, Err: err}
	}
	return nil
}

// List lists what lies directly in the folder at a URL in bucket, which ends in a slash.
func List(bucket *blob.Bucket, folder string) *blob.ListIterator {
	store, prefix := storeOf(bucket, folder)
	return store.Folder(prefix)
}
