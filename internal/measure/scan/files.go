package scan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/apache/iceberg-go"
	iceio "github.com/apache/iceberg-go/io"

	"github.com/wapgate/wapgate/internal/storage/parquetfile"
	"github.com/wapgate/wapgate/internal/support/panics"
)

const parallelFiles = 16

// parquetFile is a data or delete file whose footer has been read.
type parquetFile struct {
	mu       sync.Mutex
	location string
	// path is where DuckDB finds it: in place, or a sparse copy that holds only
	// the footer and the columns asked for.
	path   string
	copied bool
	layout *layout
	// unread holds the chunks of each top-level column, until it is fetched.
	unread [][]parquetfile.Chunk
}

// fileSet holds the files that a DB has opened.
type fileSet struct {
	// open holds each *parquetFile by its location, and layouts the *layout that files share, by its text.
	open, layouts sync.Map
	// seen holds the location of each file that total counts.
	seen         sync.Map
	total, bytes atomic.Int64
}

// Stats returns the number of distinct files opened so far, and the bytes of
// the footers and columns that were read from them.
func (db *DB) Stats() (files int, bytes int64) {
	return int(db.files.total.Load()), db.files.bytes.Load()
}

func (s *fileSet) count(location string, bytes int64) {
	if _, seen := s.seen.LoadOrStore(location, nil); !seen {
		s.total.Add(1)
	}
	s.bytes.Add(bytes)
}

// restorePaths names files in a message as the table does, not by their copies.
func (s *fileSet) restorePaths(message string) string {
	for _, open := range s.open.Range {
		f := open.(*parquetFile)
		f.mu.Lock()
		if f.copied {
			message = strings.ReplaceAll(message, f.path, f.location)
		}
		f.mu.Unlock()
	}
	return message
}

// Forget frees the footers and copies of files that no relation in use reads.
func (db *DB) Forget(files []iceberg.DataFile) (err error) {
	for _, file := range files {
		open, _ := db.files.open.LoadAndDelete(file.FilePath())
		if f, ok := open.(*parquetFile); ok && f.copied {
			err = errors.Join(err, os.Remove(f.path))
		}
	}
	return err
}

// Check reads the footers of files, and fails if one is missing, cut off or
// holds another number of rows than its manifest says.
func (db *DB) Check(ctx context.Context, fs iceio.IO, files []iceberg.DataFile) error {
	_, err := db.openAll(ctx, fs, files)
	return err
}

func (db *DB) openAll(ctx context.Context, fs iceio.IO, files []iceberg.DataFile) ([]*parquetFile, error) {
	opened := make([]*parquetFile, len(files))
	return opened, eachFile(ctx, len(files), func(i int) error {
		location := files[i].FilePath()
		open, _ := db.files.open.LoadOrStore(location, &parquetFile{location: location})
		opened[i] = open.(*parquetFile)
		if err := panics.Catch(func() error { return db.readFooter(fs, opened[i], files[i]) }); err != nil {
			return fmt.Errorf("read %s: %w", location, err)
		}
		return nil
	})
}

func eachFile(ctx context.Context, n int, do func(i int) error) error {
	return panics.Each(n, parallelFiles, func(i int) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return do(i)
	})
}

func (db *DB) readFooter(fs iceio.IO, f *parquetFile, file iceberg.DataFile) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.layout != nil {
		return nil
	}
	if file.FileFormat() != iceberg.ParquetFile {
		return fmt.Errorf("it is in the %s format, and wapgate reads only Parquet; rewrite the table's files as Parquet", file.FileFormat())
	}
	saved, isSaved := file.(standIn)
	if isSaved {
		fs = iceio.LocalFS{}
	}
	src, err := fs.Open(f.location)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, src.Close()) }()
	size, err := src.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	footer, err := parquetfile.Read(src, size)
	if err != nil {
		return err
	}
	if footer.Rows != file.Count() {
		cause := "it was changed after it was committed"
		if footer.StatedRows == file.Count() {
			cause = "its writer left the total out of its footer, so rewrite it"
		}
		return fmt.Errorf("it holds %d rows, but its manifest says %d; %s", footer.Rows, file.Count(), cause)
	}
	if isSaved {
		// It is no file of the lake, so nothing of it is fetched or counted.
		db.files.seen.Store(f.location, nil)
		f.path, f.unread = f.location, make([][]parquetfile.Chunk, len(footer.Fields))
		f.layout = &layout{withMapping(fieldsOf(footer.Fields), saved.names)}
		return nil
	}
	db.files.count(f.location, int64(len(footer.Stored)))
	if f.path = db.inPlace(f.location); f.path == "" || footer.Quirky {
		f.path, f.copied = db.newParquetPath(), true
		if err := startCopy(f.path, footer); err != nil {
			return err
		}
	}
	fields := fieldsOf(footer.Fields)
	shared, _ := db.files.layouts.LoadOrStore(fmt.Sprint(fields), &layout{fields})
	f.layout, f.unread = shared.(*layout), chunksOf(footer)
	return nil
}

// chunksOf lists each top-level column's chunks, row group by row group.
func chunksOf(footer *parquetfile.Footer) [][]parquetfile.Chunk {
	chunks := make([][]parquetfile.Chunk, len(footer.Fields))
	for _, group := range footer.Groups {
		for column, field := range footer.Fields {
			chunks[column] = append(chunks[column], group.Chunks[field.FirstLeaf:field.EndLeaf]...)
		}
	}
	return chunks
}

// inPlace returns the path by which DuckDB may open a file where it is, or "".
func (db *DB) inPlace(location string) string {
	path, ok := localPath(location)
	// DuckDB would take these characters for a pattern.
	if !ok || strings.ContainsAny(path, `*?[\`) {
		return ""
	}
	for _, folder := range db.folders {
		if strings.HasPrefix(path, folder) {
			return path
		}
	}
	return ""
}

// localPath resolves a location on this machine. Iceberg's locations are not
// URLs: a percent sign in one is part of the name.
func localPath(location string) (string, bool) {
	path := strings.TrimPrefix(strings.TrimPrefix(location, "file:"), "//")
	if !filepath.IsAbs(path) {
		return "", false
	}
	path, err := filepath.EvalSymlinks(path)
	return path, err == nil
}
