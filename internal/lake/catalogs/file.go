package catalogs

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/apache/iceberg-go/catalog"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/klauspost/compress/zstd"

	"github.com/wapgate/wapgate/internal/lake/tablemeta"
)

// read reads the metadata file at location.
func (s *storage) read(ctx context.Context, location string) (*tablemeta.Document, error) {
	fs, err := s.files(location)(ctx)
	if err != nil {
		return nil, err
	}
	return ReadMetadata(fs, location)
}

// Examine looks for damage in the metadata of a table that one of these catalogs loaded.
func Examine(ctx context.Context, t *table.Table) (tablemeta.Damage, error) {
	metadata, ok := t.Metadata().(*tablemeta.Document)
	if !ok {
		return tablemeta.Damage{}, errors.New("its text is not at hand")
	}
	fs, err := t.FS(ctx)
	if err != nil {
		return tablemeta.Damage{}, err
	}
	return tablemeta.Examine(metadata, func(location string) (*tablemeta.Document, error) { return ReadMetadata(fs, location) })
}

// ReadMetadata reads a metadata file, compressed or not.
func ReadMetadata(fs iceio.IO, location string) (*tablemeta.Document, error) {
	file, err := fs.Open(location)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	text, err := decompress(content)
	if err != nil {
		return nil, fmt.Errorf("it is compressed, and damaged: %w", err)
	}
	return tablemeta.Parse(text)
}

// decompress goes by the first bytes, since writers name a compressed file in several ways.
func decompress(content []byte) ([]byte, error) {
	switch {
	case bytes.HasPrefix(content, []byte("\x1f\x8b")):
		codec, err := gzip.NewReader(bytes.NewReader(content))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(codec)
	case bytes.HasPrefix(content, []byte("\x28\xb5\x2f\xfd")):
		codec, err := zstd.NewReader(nil)
		if err != nil {
			return nil, err
		}
		defer codec.Close()
		return codec.DecodeAll(content, nil)
	}
	return content, nil
}

func writeMetadata(files iceio.IO, location string, metadata *tablemeta.Document) (err error) {
	fs, ok := files.(iceio.WriteFileIO)
	if !ok {
		return errors.New("its storage is read-only")
	}
	text, err := metadata.MarshalJSON()
	if err != nil {
		return err
	}
	file, err := fs.Create(location)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	var codec io.WriteCloser
	// Other readers tell the codec from the file's name.
	switch {
	case strings.HasSuffix(location, ".gz.metadata.json"):
		codec = gzip.NewWriter(file)
	case strings.HasSuffix(location, ".zstd.metadata.json"):
		if codec, err = zstd.NewWriter(file); err != nil {
			return err
		}
	}
	if codec != nil {
		_, err = codec.Write(text)
		err = errors.Join(err, codec.Close())
	} else {
		_, err = file.Write(text)
	}
	// After a power cut the pointer must not be on disk without its file.
	if local, ok := file.(interface{ Sync() error }); ok && err == nil {
		err = local.Sync()
	}
	return err
}

// ReadAt reads a metadata file that the catalog need not point to.
func ReadAt(ctx context.Context, cat catalog.Catalog, ident table.Identifier, location string) (*table.Table, error) {
	storage := storageOf(cat)
	metadata, err := storage.read(ctx, location)
	if err != nil {
		return nil, fmt.Errorf("read the metadata at %s: %w", location, err)
	}
	return table.New(ident, metadata, location, storage.files(location), cat), nil
}
