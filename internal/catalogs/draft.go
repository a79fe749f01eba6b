package catalogs

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/klauspost/compress/zstd"
)

// draft is a table's next metadata file, written but not yet pointed to.
type draft struct {
	// from and to are metadata locations, and equal if nothing changes.
	from, to string
	metadata table.Metadata
	fs       iceio.IO
}

// draft applies a commit to the metadata at location, and writes the result.
func (c *SQL) draft(ctx context.Context, commit table.TableCommit, location string) (*draft, error) {
	name := dotted(commit.Identifier)
	current, err := c.read(ctx, commit.Identifier, location)
	if err != nil {
		return nil, err
	}
	for _, r := range commit.Requirements {
		if err := r.Validate(current.Metadata()); err != nil {
			return nil, fmt.Errorf("%w: table %s: %w", table.ErrCommitFailed, name, err)
		}
	}
	if err := Outdated(current.Metadata(), commit.Updates); err != nil {
		return nil, fmt.Errorf("%w: table %s: %w", table.ErrCommitFailed, name, err)
	}
	d := &draft{from: location, to: location, metadata: current.Metadata()}
	if len(commit.Updates) == 0 {
		return d, nil
	}
	if d.metadata, err = table.UpdateTableMetadata(current.Metadata(), commit.Updates, location); err != nil {
		return nil, fmt.Errorf("%w: table %s: %w", ErrRejected, name, err)
	}
	provider, err := Locations(d.metadata)
	if err == nil {
		d.to, err = provider.NewTableMetadataFileLocation(metadataVersion(location) + 1)
	}
	if err == nil {
		d.fs, err = c.storage.files(d.to)(ctx)
	}
	if err == nil {
		err = d.write()
	}
	if err != nil {
		d.discard()
		return nil, fmt.Errorf("write the metadata of table %s: %w", name, err)
	}
	return d, nil
}

// ErrRejected reports that a commit's requirements held, but its updates do
// not apply to the table as it is. Nothing was changed.
var ErrRejected = errors.New("the catalog rejected the update")

func (d *draft) write() (err error) {
	fs, ok := d.fs.(iceio.WriteFileIO)
	if !ok {
		return errors.New("its storage is read-only")
	}
	file, err := fs.Create(d.to)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	var codec io.WriteCloser
	// Readers tell the codec from the file's name.
	switch {
	case strings.HasSuffix(d.to, ".gz.metadata.json"):
		codec = gzip.NewWriter(file)
	case strings.HasSuffix(d.to, ".zstd.metadata.json"):
		if codec, err = zstd.NewWriter(file); err != nil {
			return err
		}
	}
	if codec != nil {
		err = errors.Join(json.NewEncoder(codec).Encode(d.metadata), codec.Close())
	} else {
		err = json.NewEncoder(file).Encode(d.metadata)
	}
	// After a power cut the pointer must not be on disk without its file.
	if local, ok := file.(interface{ Sync() error }); ok && err == nil {
		err = local.Sync()
	}
	return err
}

// discard removes a file that no pointer can name. One that stays is only litter.
func (d *draft) discard() {
	if d != nil && d.fs != nil {
		_ = d.fs.Remove(d.to)
	}
}

// metadataVersion reads 7 from 00007-<uuid>.metadata.json or v7.metadata.json.
// The number only sorts a folder's listing, so any other name counts as 0.
func metadataVersion(location string) int {
	digits := strings.TrimPrefix(path.Base(location), "v")
	if end := strings.IndexAny(digits, "-."); end >= 0 {
		digits = digits[:end]
	}
	version, _ := strconv.Atoi(digits)
	return version
}
