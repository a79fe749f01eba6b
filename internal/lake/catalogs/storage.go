package catalogs

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/apache/iceberg-go/catalog"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/io/gocloud/blobfs"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/storage/blobs"
)

// storage keeps one client for each bucket that a catalog's own properties
// open. iceberg-go makes a new one, and looks for credentials again, each time.
type storage struct {
	props   map[string]string
	mu      sync.Mutex
	buckets map[string]iceio.IO
	// tables holds what is remembered of each table, by name.
	tables sync.Map
}

func newStorage(props map[string]string) *storage {
	return &storage{props: props, buckets: map[string]iceio.IO{}}
}

func (s *storage) client(ctx context.Context, location string) (iceio.IO, error) {
	bucket, _, ok := blobs.Split(location)
	if !ok {
		return localFiles{}, nil
	}
	scheme, _, _ := strings.Cut(location, "://")
	if scheme == "oss" {
		// iceberg-go opens it as S3 too, but with no role, profile or encryption.
		scheme = "s3"
	}
	root := scheme + "://" + bucket + "/"
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.buckets[root] == nil {
		client, err := iceio.LoadFS(context.WithoutCancel(ctx), s.props, root)
		if err != nil {
			return nil, explainStorage(location, err)
		}
		s.buckets[root] = client
	}
	return s.buckets[root], nil
}

func explainStorage(location string, err error) error {
	if errors.Is(err, iceio.ErrIOSchemeNotFound) {
		return fmt.Errorf("%s is on storage that this program cannot read: it knows local files, and S3, GCS and Azure if you %s", location, linkHint)
	}
	return fmt.Errorf("open the storage of %s: %w", location, err)
}

// files opens a table's files with the catalog's own properties.
func (s *storage) files(location string) table.FSysF {
	return func(ctx context.Context) (iceio.IO, error) {
		if _, _, ok := blobs.Split(location); !ok {
			return localFiles{}, nil
		}
		return &objects{ctx: ctx, client: s.client}, nil
	}
}

// objects is the file IO of a table on object storage, in any number of buckets.
type objects struct {
	// ctx is held because iceberg-go's file interfaces take none.
	ctx    context.Context
	client func(ctx context.Context, location string) (iceio.IO, error)
	// grant is what a REST catalog sent with the table.
	grant grant
}

func (o *objects) Open(location string) (iceio.File, error) {
	client, err := o.client(o.ctx, location)
	if err != nil {
		return nil, err
	}
	if bucket, ok := client.(*blobfs.FileIO); ok {
		return blobs.Open(o.ctx, bucket.Bucket, location)
	}
	return client.Open(location)
}

func (o *objects) Create(location string) (iceio.FileWriter, error) {
	client, err := o.client(o.ctx, location)
	if err != nil {
		return nil, err
	}
	switch client := client.(type) {
	case *blobfs.FileIO:
		return blobs.Create(o.ctx, client.Bucket, location)
	case iceio.WriteFileIO:
		return client.Create(location)
	}
	return nil, fmt.Errorf("the storage of %s is read-only", location)
}

func (o *objects) WriteFile(location string, content []byte) error {
	w, err := o.Create(location)
	if err != nil {
		return err
	}
	_, err = w.Write(content)
	return errors.Join(err, w.Close())
}

func (o *objects) Remove(location string) error {
	client, err := o.client(o.ctx, location)
	if err != nil {
		return err
	}
	if bucket, ok := client.(*blobfs.FileIO); ok {
		return blobs.Remove(o.ctx, bucket.Bucket, location)
	}
	return client.Remove(location)
}

// storageOf is the storage that a catalog's own properties open.
func storageOf(cat catalog.Catalog) *storage {
	switch c := cat.(type) {
	case *SQL:
		return c.storage
	case *REST:
		return c.storage
	case *metastore:
		return c.storage
	}
	return newStorage(nil)
}
