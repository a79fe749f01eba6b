package measure

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Folder keeps a local cache. Files are replaced whole, so runs can share it.
// They aren't synced to disk: a torn one fails its checksum. A file's time of
// modification says when it was last used.
type Folder string

// shapeLifetime is how long a shape that no audit has used is kept.
const shapeLifetime = 60 * 24 * time.Hour

func (f Folder) path(key string) string { return filepath.Join(string(f), key) }

// Get implements Blobs.
func (f Folder) Get(_ context.Context, key string) ([]byte, error) {
	_ = os.Chtimes(f.path(key), time.Time{}, time.Now()) // A read-only cache still serves.
	return os.ReadFile(f.path(key))
}

// Delete implements Blobs.
func (f Folder) Delete(_ context.Context, key string) error { return os.Remove(f.path(key)) }

// Put implements Blobs.
func (f Folder) Put(_ context.Context, key string, data []byte) error {
	path := f.path(key)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	tmp, err := os.CreateTemp(filepath.Dir(path), "new-")
	if err != nil {
		return err
	}
	_, err = tmp.Write(data)
	f.noteWritten(writtenLine{Bytes: int64(len(data))})
	if err = errors.Join(err, tmp.Close()); err == nil {
		err = os.Rename(tmp.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(tmp.Name()))
	}
	return nil
}

// A Folder's file `written` has a line for the last count of its files, and one for
// each file written since. Their sum is at least its size.
const (
	writtenName    = "written"
	longestWritten = 32 << 10
)

type writtenLine struct {
	Bytes   int64     `json:"bytes"`
	Counted time.Time `json:"counted,omitzero"`
}

// noteWritten adds a line. One that is lost is made up for by the next count.
func (f Folder) noteWritten(line writtenLine) {
	file, err := os.OpenFile(f.path(writtenName), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, _ = file.Write(append(encode(line), '\n'))
		_ = file.Close()
	}
}

type cachedFile struct {
	folder Folder
	path   string
	size   int64
	used   time.Time
}

// sweep removes the shapes that no audit will ask for, and lists the files of the rest.
// Those are old ones, which every change to a KPI leaves behind, and those of an earlier version.
func (f Folder) sweep() []cachedFile {
	var kept []cachedFile
	for _, shape := range f.shapes() {
		folder, files := f.path(shape), f.filesOf(shape)
		inUse := slices.ContainsFunc(files, func(file cachedFile) bool { return time.Since(file.used) < shapeLifetime })
		if inUse && !outdated(filepath.Join(folder, plainIndex)) && !outdated(filepath.Join(folder, signedIndex)) {
			kept = append(kept, files...)
		} else {
			_ = os.RemoveAll(folder)
		}
	}
	return kept
}

func (f Folder) shapes() (names []string) {
	entries, _ := os.ReadDir(string(f))
	for _, entry := range entries {
		if isChecksum(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names
}

func (f Folder) filesOf(shape string) []cachedFile {
	var files []cachedFile
	entries, _ := os.ReadDir(f.path(shape))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, cachedFile{f, filepath.Join(f.path(shape), entry.Name()), info.Size(), info.ModTime()})
		}
	}
	return files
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
