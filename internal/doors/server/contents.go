package server

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxHashed is the size above which a file, such as dbt's manifest, is known by its size and time.
const maxHashed = 1 << 20

// definitionTypes are the files that count in a folder of policies, a bundle or
// a Cube model. A log that is kept beside them must not cause reloads.
var definitionTypes = []string{".rego", ".json", ".yaml", ".yml", ".js", ".jinja"}

// contents tells by path whether files have changed. One that can't be read has its error.
type contents map[string]string

func contentsOf(paths []string) contents {
	c := contents{}
	for _, path := range paths {
		c.add(path, nil)
	}
	return c
}

// add follows links. above holds the folders that led to path, since links may loop.
func (c contents) add(path string, above []os.FileInfo) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		c[path] = err.Error()
	case info.IsDir():
		if !slices.ContainsFunc(above, func(folder os.FileInfo) bool { return os.SameFile(folder, info) }) {
			c.addFolder(path, append(above, info))
		}
	case len(above) > 0 && !slices.Contains(definitionTypes, strings.ToLower(filepath.Ext(path))):
	case !info.Mode().IsRegular():
	case info.Size() > maxHashed:
		c[path] = fmt.Sprint(info.Size(), info.ModTime().UnixNano())
	default:
		text, err := os.ReadFile(path)
		c[path] = fmt.Sprint(sha256.Sum256(text), err)
	}
}

func (c contents) addFolder(path string, above []os.FileInfo) {
	entries, err := os.ReadDir(path)
	c[path] = fmt.Sprint(err)
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasPrefix(name, ".") || name == ".signatures.json" {
			c.add(filepath.Join(path, name), above)
		}
	}
}
