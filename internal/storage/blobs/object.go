// Package blobs uses object stores, where gocloud's and iceberg-go's own ways
// would fetch too much, change a key, or take a failure for a missing object.
package blobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	iceio "github.com/apache/iceberg-go/io"
	"gocloud.dev/blob"

	"github.com/wapgate/wapgate/internal/support/backoff"
)

// object is an open file in a bucket. iceberg-go's starts to download the whole
// file on opening it; this one fetches only the ranges that are read. The
// cloud's client retries a refused request; a body that breaks off is resumed here.
type object struct {
	ctx           context.Context
	store         Store
	location, key string
	size          int64
	modified      time.Time
	// stream, if not nil, serves Read from offset to the end.
	stream Reader
	offset int64
}

// Split splits s3://bucket/key, and is false for a local file.
func Split(location string) (bucket, key string, ok bool) {
	scheme, rest, ok := strings.Cut(location, "://")
	if !ok || strings.EqualFold(scheme, "file") {
		return "", "", false
	}
	bucket, key, _ = strings.Cut(rest, "/")
	return bucket, key, true
}

// Open opens the object at a URL in bucket. One that is Missing gives fs.ErrNotExist.
func Open(ctx context.Context, bucket *blob.Bucket, location string) (iceio.File, error) {
	o := &object{ctx: ctx, location: location}
	o.store, o.key = storeOf(bucket, location)
	// Metadata is read from end to end, so its first request can be its only one.
	// Of other files one byte is fetched: unlike HEAD, a refusal then says why.
	length := int64(1)
	if strings.HasSuffix(location, ".avro") || strings.HasSuffix(location, ".json") {
		length = -1
	}
	r, err := o.start(length)
	if errors.Is(err, fs.ErrNotExist) && mayBeEscaped(o.key) {
		// Whatever wrote the object through gocloud stored it under the escaped key.
		o.store = Escaping{bucket}
		r, err = o.start(length)
	}
	if err != nil {
		return nil, err
	}
	o.size, o.modified = r.Size(), r.ModTime()
	if length < 0 {
		o.stream = r
		return o, nil
	}
	_, _ = io.Copy(io.Discard, r) // so that the connection is used again
	return o, r.Close()
}

func (o *object) start(length int64) (Reader, error) {
	r, err := o.fetch(0, length)
	if err != nil && strings.Contains(err.Error(), "InvalidRange") { // An empty object has no first byte.
		return o.fetch(0, -1)
	}
	return r, err
}

func (o *object) fetch(offset, length int64) (Reader, error) {
	r, err := o.store.Read(o.ctx, o.key, offset, length)
	if Missing(err) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: o.location, Err: err}
	}
	return r, nil
}

// pause waits before a broken download is resumed, or gives up. The cause is
// not wrapped, so that no reader takes it for the end of the file.
func (o *object) pause(attempt int, cause error) error {
	if attempt == backoff.Retries {
		return fmt.Errorf("read %s: the download broke off %d times: %v", o.location, attempt+1, cause)
	}
	return backoff.Sleep(o.ctx, backoff.Delay(attempt))
}

func (o *object) ReadAt(p []byte, offset int64) (int, error) {
	want := int(max(0, min(int64(len(p)), o.size-offset)))
	n := 0
	for attempt := 0; n < want; attempt++ {
		r, err := o.fetch(offset+int64(n), int64(want-n))
		if err != nil {
			return n, err
		}
		got, err := io.ReadFull(r, p[n:want])
		_ = r.Close() // the bytes that arrived are good
		n += got
		if err != nil {
			if err := o.pause(attempt, err); err != nil {
				return n, err
			}
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (o *object) Read(p []byte) (n int, err error) {
	for attempt := 0; o.offset < o.size; attempt++ {
		if o.stream == nil {
			if o.stream, err = o.fetch(o.offset, -1); err != nil {
				return 0, err
			}
		}
		n, err = o.stream.Read(p)
		o.offset += int64(n)
		if err != nil {
			_ = o.Close() // the next read resumes
		}
		if n > 0 || err == nil {
			return n, nil
		}
		if err := o.pause(attempt, err); err != nil {
			return 0, err
		}
	}
	return 0, io.EOF
}

func (o *object) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += o.offset
	case io.SeekEnd:
		offset += o.size
	}
	if offset < 0 {
		return 0, errors.New("seek before the start of " + o.location)
	}
	if offset == o.offset {
		return offset, nil
	}
	o.offset = offset
	return offset, o.Close()
}

// Close ends the download in progress, if there is one.
func (o *object) Close() error {
	if o.stream == nil {
		return nil
	}
	err := o.stream.Close()
	o.stream = nil
	return err
}

func (o *object) Stat() (fs.FileInfo, error) { return o, nil }
func (o *object) Name() string               { return path.Base(o.key) }
func (o *object) Size() int64                { return o.size }
func (o *object) Mode() fs.FileMode          { return fs.ModeIrregular }
func (o *object) ModTime() time.Time         { return o.modified }
func (o *object) IsDir() bool                { return false }
func (o *object) Sys() any                   { return nil }
