package measure

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// CacheDir is a machine's cache. It has a Folder for each state, so that projects
// can share it. Runs take no lock: any file may go at any time, and is then computed again.
type CacheDir struct {
	Path string
	// Limit is the most bytes that Trim leaves.
	Limit int64
}

// countInterval is how long a Folder's `written` is believed.
const countInterval = 24 * time.Hour

// folderName keeps the cache from removing what a user has put beside its folders.
var folderName = regexp.MustCompile(`^aggregates-[0-9a-f]{16}-[a-z0-9-]+$`)

func (d CacheDir) folders() ([]Folder, error) {
	entries, err := os.ReadDir(d.Path)
	var folders []Folder
	for _, entry := range entries {
		if folderName.MatchString(entry.Name()) {
			folders = append(folders, Folder(filepath.Join(d.Path, entry.Name())))
		}
	}
	return folders, err
}

// Open returns the Folder of a state's era, and removes those of its other eras.
// A run that began in one of them may yet make it again, but only such runs read it.
func (d CacheDir) Open(state, era string) Folder {
	_ = d.removeShared() // The next run tries again.
	ofState := "aggregates-" + checksum([]byte(state))[:16] + "-"
	folders, _ := d.folders()
	for _, f := range folders {
		name := filepath.Base(string(f))
		if strings.HasPrefix(name, ofState) && name != ofState+era {
			_ = os.RemoveAll(string(f)) // Likewise.
		}
	}
	return Folder(filepath.Join(d.Path, ofState+era))
}

// removeShared removes the aggregates that earlier versions kept for all states in one
// folder. A user may have a folder of that name, so whatever else it holds stays.
func (d CacheDir) removeShared() (err error) {
	shared := Folder(filepath.Join(d.Path, "aggregates"))
	for _, shape := range shared.shapes() {
		err = errors.Join(err, os.RemoveAll(shared.path(shape)))
		_ = os.Remove(string(shared)) // Only if it is empty.
	}
	return err
}

// Clear removes every state's aggregates.
func (d CacheDir) Clear() error {
	folders, err := d.folders()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, f := range folders {
		err = errors.Join(err, os.RemoveAll(string(f)))
	}
	return errors.Join(err, d.removeShared())
}

// Trim keeps the files that fit within the limit, taking the most recently used
// first. As a rule it only reads each `written`. What fails is left for the next run.
func (d CacheDir) Trim() {
	folders, _ := d.folders()
	if !d.needsCount(folders) {
		return
	}
	var files []cachedFile
	for _, f := range folders {
		// First, so that what is written during the count is added twice rather than never.
		_ = os.Remove(f.path(writtenName))
		files = append(files, f.sweep()...)
	}
	slices.SortFunc(files, func(a, b cachedFile) int { return b.used.Compare(a.used) })
	// With a tenth to spare, many audits pass before the next count.
	room := d.Limit - d.Limit/10
	sizes := map[Folder]int64{}
	for _, file := range files {
		if file.size <= room {
			room -= file.size
			sizes[file.folder] += file.size
			continue
		}
		_ = os.Remove(file.path)
		_ = os.Remove(filepath.Dir(file.path)) // Only if it is empty.
	}
	for _, f := range folders {
		if os.Remove(string(f)) != nil { // Likewise.
			f.noteWritten(writtenLine{Bytes: sizes[f], Counted: time.Now()})
		}
	}
}

// needsCount reports whether the `written` files fail to show that the cache is within its limit.
func (d CacheDir) needsCount(folders []Folder) bool {
	room := d.Limit
	for _, f := range folders {
		data, _ := os.ReadFile(f.path(writtenName))
		var counted time.Time
		for text := range bytes.Lines(data) {
			var line writtenLine
			if json.Unmarshal(text, &line) != nil {
				return true
			}
			room -= line.Bytes
			if !line.Counted.IsZero() {
				counted = line.Counted
			}
		}
		if time.Since(counted).Abs() > countInterval || len(data) > longestWritten {
			return true
		}
	}
	return room < 0
}
