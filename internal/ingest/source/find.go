package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// File is an input that can be read more than once.
type File struct {
	// Name is the path or URL, for messages.
	Name string
	Size int64

	open  func() (stored, error)
	spool *spool
}

// stored is a file as it lies on a disk or in a bucket.
type stored interface {
	io.ReadCloser
	io.ReaderAt
}

// Close frees the copy that was made of a pipe.
func (f *File) Close() {
	if f.spool != nil {
		f.spool.discard()
	}
}

// Finder turns the names that a user gave into files.
type Finder struct {
	// Properties configure object stores, under Iceberg's names.
	Properties map[string]string
	// Stdin is what "-" reads.
	Stdin io.Reader
}

// Find returns the files that a path, folder, glob or URL names, in order. It
// is an error if there is none.
func (fd Finder) Find(ctx context.Context, pattern string) ([]*File, error) {
	pattern = strings.TrimPrefix(pattern, "file://")
	var files []*File
	var err error
	switch {
	case pattern == "-" && fd.Stdin != nil:
		return fromPipe("standard input", fd.Stdin)
	case strings.Contains(pattern, "://"):
		files, err = fd.remote(ctx, pattern)
	default:
		files, err = local(pattern)
	}
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %w", pattern, err)
	case len(files) > 0 && err == nil:
		return files, nil
	case isGlob(pattern):
		return nil, fmt.Errorf("no file matches %s", pattern)
	case err != nil:
		return nil, fmt.Errorf("%s: no such file", pattern)
	}
	return nil, fmt.Errorf("%s holds no CSV, TSV, JSON Lines or Parquet file", pattern)
}

func local(pattern string) ([]*File, error) {
	info, err := os.Stat(pattern)
	switch {
	case err == nil && info.Mode().IsRegular():
		return []*File{localFile(pattern, info.Size())}, nil
	case err == nil && !info.IsDir():
		pipe, err := os.Open(pattern)
		if err != nil {
			return nil, err
		}
		defer pipe.Close()
		return fromPipe(pattern, pipe)
	case err == nil:
		return walkLocal(pattern, nil)
	case !isGlob(pattern):
		return nil, err
	}
	return walkLocal(splitGlob(filepath.ToSlash(pattern)))
}

func walkLocal(root string, glob []string) ([]*File, error) {
	entries, err := os.ReadDir(filepath.Clean(root))
	if err != nil {
		return nil, err
	}
	var files []*File
	for _, entry := range entries {
		name := filepath.Join(root, entry.Name())
		rests, takes := step(glob, entry.Name())
		if len(rests) == 0 && !takes {
			continue
		}
		info, err := os.Stat(name)
		if err != nil {
			return nil, errors.New(err.Error()) // A broken link is not "no match".
		}
		if takes && info.Mode().IsRegular() {
			files = append(files, localFile(name, info.Size()))
		}
		for _, rest := range rests {
			// Following a link with no bound on depth could go round for ever.
			if unbounded := rest == nil || rest[0] == "**"; !info.IsDir() || unbounded && !entry.IsDir() {
				continue
			}
			more, err := walkLocal(name, rest)
			if err != nil {
				return nil, err
			}
			files = append(files, more...)
		}
	}
	return distinct(files), nil
}

// distinct sorts files by name, and drops those that a glob reached twice.
func distinct(files []*File) []*File {
	slices.SortFunc(files, func(a, b *File) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(files, func(a, b *File) bool { return a.Name == b.Name })
}

func localFile(name string, size int64) *File {
	return &File{Name: name, Size: size, open: func() (stored, error) { return os.Open(name) }}
}

func fromPipe(name string, pipe io.Reader) ([]*File, error) {
	s, err := newSpool(pipe)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return []*File{{Name: name, Size: s.size, open: s.open, spool: s}}, nil
}

func isGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

// splitGlob parts a pattern into the folder before its first wildcard and the rest.
func splitGlob(pattern string) (root string, glob []string) {
	first := strings.IndexAny(pattern, "*?[")
	if first < 0 {
		return pattern, nil
	}
	cut := strings.LastIndexByte(pattern[:first], '/') + 1
	return pattern[:cut], strings.Split(pattern[cut:], "/")
}

// step matches one name. It returns the globs that go on inside a folder of
// that name, and whether a file of that name is taken. The nil glob is that of
// a plain folder, and takes every data file below it.
func step(glob []string, name string) (rests [][]string, takes bool) {
	hidden := strings.HasPrefix(name, ".")
	switch {
	case glob == nil || len(glob) == 1 && glob[0] == "**":
		if hidden || strings.HasPrefix(name, "_") {
			return nil, false
		}
		return [][]string{nil}, isData(name)
	case glob[0] == "**":
		rests, takes = step(glob[1:], name)
		if !hidden {
			rests = append(rests, glob)
		}
		return rests, takes
	}
	if ok, _ := path.Match(glob[0], name); !ok && glob[0] != name || hidden && !strings.HasPrefix(glob[0], ".") {
		return nil, false
	}
	if len(glob) == 1 {
		return nil, true
	}
	return [][]string{glob[1:]}, false
}

func isData(name string) bool {
	return slices.Contains([]string{".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".json", ".parquet"}, extension(name))
}
