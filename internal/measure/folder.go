package measure

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"
)

// Folder keeps a local cache. Files are replaced whole, so runs can share it.
// They aren't synced to disk: a torn one fails its checksum.
type Folder string

// folderLifetime is how long a shape that no audit has written is kept.
const folderLifetime = 60 * 24 * time.Hour

// Get implements Blobs.
func (f Folder) Get(_ context.Context, key string) ([]byte, error) {
	return os.ReadFile(filepath.Join(string(f), key))
}

// Delete implements Blobs.
func (f Folder) Delete(_ context.Context, key string) error {
	return os.Remove(filepath.Join(string(f), key))
}

// Put implements Blobs.
func (f Folder) Put(_ context.Context, key string, data []byte) error {
	path := filepath.Join(string(f), key)
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		f.sweep()
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
	}
	tmp, err := os.CreateTemp(filepath.Dir(path), "new-")
	if err != nil {
		return err
	}
	_, err = tmp.Write(data)
	if err = errors.Join(err, tmp.Close()); err == nil {
		err = os.Rename(tmp.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(tmp.Name()))
	}
	return nil
}

// sweep removes the shapes that no audit will ask for: old ones, which every
// change to a KPI leaves behind, and those of an earlier version.
func (f Folder) sweep() {
	shapes, _ := os.ReadDir(string(f))
	for _, shape := range shapes {
		info, err := shape.Info()
		if err != nil || !isChecksum(shape.Name()) {
			continue
		}
		folder := filepath.Join(string(f), shape.Name())
		if time.Since(info.ModTime()) > folderLifetime || outdated(filepath.Join(folder, plainIndex)) || outdated(filepath.Join(folder, signedIndex)) {
			_ = os.RemoveAll(folder)
		}
	}
}

// outdated reports whether a file is an index of an earlier version.
func outdated(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var h indexHeader
	return json.NewDecoder(file).Decode(&h) == nil && h.Version < cacheVersion
}
