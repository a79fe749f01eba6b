package catalogs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	iceio "github.com/apache/iceberg-go/io"
)

// localFiles takes a location literally, as Java and PyIceberg do. iceberg-go
// percent-decodes it, and so misses a folder such as country=a%2Fb.
type localFiles struct{}

func localPath(location string) string {
	for _, prefix := range []string{"file://localhost/", "file:///", "file:/"} {
		if len(location) > len(prefix) && strings.EqualFold(location[:len(prefix)], prefix) && location[len(prefix)] != '/' {
			return "/" + location[len(prefix):]
		}
	}
	return location
}

// Open falls back on the decoded path, where iceberg-go puts what it writes.
func (localFiles) Open(location string) (iceio.File, error) {
	file, err := iceio.LocalFS{}.Open(localPath(location))
	if errors.Is(err, fs.ErrNotExist) && strings.Contains(location, "%") {
		if decoded, err := (iceio.LocalFS{}).Open(location); err == nil {
			return decoded, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (localFiles) Create(location string) (iceio.FileWriter, error) {
	return iceio.LocalFS{}.Create(localPath(location))
}

func (localFiles) WriteFile(location string, content []byte) error {
	return iceio.LocalFS{}.WriteFile(localPath(location), content)
}

func (localFiles) Remove(location string) error { return iceio.LocalFS{}.Remove(localPath(location)) }

// MakeFolder makes a folder if it is on a local disk. An object store has none to make.
// The umask decides who may write there, since an engine may run as another user.
func MakeFolder(location string) error {
	if path := localPath(location); filepath.IsAbs(path) {
		return os.MkdirAll(path, 0o777)
	}
	return nil
}
