package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/smithy-go"
	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"github.com/wapgate/wapgate/internal/storage/blobs"
	"github.com/wapgate/wapgate/internal/support/backoff"
)

// bucket is a Store in an object store that has conditional writes.
type bucket struct {
	objects *blob.Bucket
	// name is the URL without its query, which may hold secrets.
	name string
	// conditional is set once the server has been seen to refuse an overwrite.
	conditional atomic.Bool
	// listed is set once the bucket has been seen to exist.
	listed atomic.Bool
}

func openBucket(ctx context.Context, location string) (Store, error) {
	u, err := url.Parse(location)
	if err != nil {
		return nil, fmt.Errorf("`state` is not a valid URL: %w", errors.Unwrap(err))
	}
	name := u.Scheme + "://" + u.Host + u.Path
	if u.Scheme == "file" || !blob.DefaultURLMux().ValidBucketScheme(u.Scheme) {
		return nil, fmt.Errorf("state %s: use a folder, or an s3://, gs:// or azblob:// URL", name)
	}
	prefix := strings.Trim(u.Path, "/")
	u.Path, u.RawPath = "", ""
	// Otherwise the SDK logs a warning for each read that a server sends no checksum
	// with. What matters in the state is signed or named by its hash.
	if query := u.Query(); u.Scheme == "s3" && !query.Has("response_checksum_validation") {
		query.Set("response_checksum_validation", "when_required")
		u.RawQuery = query.Encode()
	}
	objects, err := blobs.OpenURL(ctx, u)
	if err != nil {
		return nil, fmt.Errorf("open the state at %s: %w", name, err)
	}
	if prefix != "" {
		objects = blob.PrefixedBucket(objects, prefix+"/")
	}
	return &bucket{objects: objects, name: strings.TrimSuffix(name, "/")}, nil
}

// errRaced is S3's answer while another conditional write of the key is under way.
var errRaced = errors.New("another write of this key is in progress")

// racedRetries is how often a write that meets errRaced is sent again. The other ends within moments, so the pauses are short.
const racedRetries = 8

// explain maps a driver's error to ours. Only the store's own word makes a key
// absent: an outage must not read as an empty ledger, or as no rejection.
func (b *bucket) explain(key string, err error) error {
	if err == nil {
		return nil
	}
	var code string
	if s3, ok := errors.AsType[smithy.APIError](err); ok {
		code = s3.ErrorCode()
	}
	switch {
	case blobs.Missing(err):
		err = ErrNotFound
	case code == "ConditionalRequestConflict":
		err = errRaced
	case code == "PreconditionFailed", gcerrors.Code(err) == gcerrors.FailedPrecondition, gcerrors.Code(err) == gcerrors.AlreadyExists:
		err = ErrExists
	}
	return fmt.Errorf("%s/%s: %w", b.name, key, err)
}

func (b *bucket) Get(ctx context.Context, key string) ([]byte, error) {
	if err := checkKey(key); err != nil {
		return nil, err
	}
	data, err := b.objects.ReadAll(ctx, key)
	if blobs.Missing(err) && strings.HasPrefix(b.name, "gs:") && !b.listed.Load() {
		// Only a listing tells Google's missing bucket from its missing object.
		if _, _, err := b.objects.ListPage(ctx, blob.FirstPageToken, 1, nil); err != nil {
			return nil, fmt.Errorf("list %s: %w", b.name, err)
		}
		b.listed.Store(true)
	}
	return data, b.explain(key, err)
}

func (b *bucket) Put(ctx context.Context, key string, data []byte) error {
	return b.write(ctx, key, data, false)
}

func (b *bucket) Create(ctx context.Context, key string, data []byte) error {
	if err := b.checkConditional(ctx); err != nil {
		return err
	}
	return b.write(ctx, key, data, true)
}

// checkConditional refuses a server that takes a conditional write for a plain
// one, as some S3 look-alikes do: there, writers would overwrite each other's blocks.
func (b *bucket) checkConditional(ctx context.Context) error {
	if b.conditional.Load() {
		return nil
	}
	for range 2 {
		err := b.write(ctx, "conditional-write-probe", []byte("1\n"), true)
		if errors.Is(err, ErrExists) {
			b.conditional.Store(true)
			return nil
		} else if err != nil {
			return err
		}
	}
	return fmt.Errorf("%s ignores conditional writes (If-None-Match), so writers could overwrite each other: upgrade the server, or keep the state elsewhere", b.name)
}

func (b *bucket) write(ctx context.Context, key string, data []byte, ifAbsent bool) error {
	if err := checkKey(key); err != nil {
		return err
	}
	options := &blob.WriterOptions{ContentType: "application/octet-stream", IfNotExist: ifAbsent}
	for attempt := 0; ; attempt++ {
		err := b.explain(key, b.objects.WriteAll(ctx, key, data, options))
		if !errors.Is(err, errRaced) || attempt == racedRetries {
			return err
		}
		if backoff.Sleep(ctx, rand.N(10*time.Millisecond<<attempt)) != nil {
			return ctx.Err()
		}
	}
}

func (b *bucket) List(ctx context.Context, prefix string) ([]string, error) {
	return b.list(ctx, &blob.ListOptions{Prefix: prefix}, func(object *blob.ListObject) bool { return !strings.HasSuffix(object.Key, "/") })
}

func (b *bucket) Folders(ctx context.Context, folder string) ([]string, error) {
	return b.list(ctx, &blob.ListOptions{Prefix: folder, Delimiter: "/"}, func(object *blob.ListObject) bool { return object.IsDir })
}

func (b *bucket) list(ctx context.Context, options *blob.ListOptions, wanted func(*blob.ListObject) bool) ([]string, error) {
	var keys []string
	for objects := b.objects.List(options); ; {
		object, err := objects.Next(ctx)
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a broken connection, not the list's end.
			slices.Sort(keys)
			return keys, nil
		} else if err != nil {
			return nil, fmt.Errorf("list %s/%s: %w", b.name, options.Prefix, err)
		}
		if wanted(object) && !hidden(object.Key) {
			keys = append(keys, object.Key)
		}
	}
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	if err := b.explain(key, b.objects.Delete(ctx, key)); !errors.Is(err, ErrNotFound) {
		return err
	}
	return nil
}

func (b *bucket) Close() error { return b.objects.Close() }
