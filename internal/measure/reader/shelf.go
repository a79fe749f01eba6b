package reader

import (
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/storage/scratch"
)

// A Shelf keeps the newest few comparisons. The newest of all may be larger than shelfBytes.
const (
	shelfPlaces = 8
	shelfBytes  = 1 << 30
	shelfLife   = 15 * time.Minute
)

// Shelf keeps comparisons in scratch files, so that the pages after the first are quick. The files
// hold only masked text. Each goes by its Version, so none can be out of date. It is safe for concurrent use.
type Shelf struct {
	mu sync.Mutex
	// kept is oldest first.
	kept []*shelved
}

type shelved struct {
	version string
	file    scan.Saved
	counts  counts
	folder  *scratch.Folder
	expiry  *time.Timer
}

// lend gives a DB the file of a comparison, if the shelf has it.
func (s *Shelf) lend(version string, db *scan.DB) (scan.Saved, counts, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.IndexFunc(s.kept, func(c *shelved) bool { return c.version == version })
	if at < 0 {
		return scan.Saved{}, counts{}, false
	}
	// A file that has been cleaned away is made again.
	file, err := db.Borrow(s.kept[at].file)
	return file, s.kept[at].counts, err == nil
}

func (s *Shelf) put(version string, file scan.Saved, known counts) error {
	folder, err := scratch.New()
	if err != nil {
		return err
	}
	if file, err = file.CopyTo(filepath.Join(folder.Path, "rows.parquet")); err != nil {
		return errors.Join(err, folder.Remove())
	}
	newest := &shelved{version: version, file: file, counts: known, folder: folder}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop(func(c *shelved) bool { return c.version == version })
	for len(s.kept) >= shelfPlaces || len(s.kept) > 0 && s.size()+file.Size > shelfBytes {
		oldest := s.kept[0]
		s.drop(func(c *shelved) bool { return c == oldest })
	}
	s.kept = append(s.kept, newest)
	newest.expiry = time.AfterFunc(shelfLife, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.drop(func(c *shelved) bool { return c == newest })
	})
	return nil
}

// Clear removes every file.
func (s *Shelf) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop(func(*shelved) bool { return true })
}

func (s *Shelf) size() (bytes int64) {
	for _, c := range s.kept {
		bytes += c.file.Size
	}
	return bytes
}

func (s *Shelf) drop(goes func(*shelved) bool) {
	for _, c := range s.kept {
		if goes(c) {
			c.expiry.Stop()
			_ = c.folder.Remove() // A later run sweeps what is left.
		}
	}
	s.kept = slices.DeleteFunc(s.kept, goes)
}
