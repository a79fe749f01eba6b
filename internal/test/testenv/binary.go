package testenv

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Binary returns the path of wapgate, built from this checkout. It is linked
// once for all test packages, and again when a source file changes. WAPGATE_BINARY
// names another to test.
func Binary(t testing.TB) string {
	t.Helper()
	if given := os.Getenv("WAPGATE_BINARY"); given != "" {
		return given
	}
	root := Root(t)
	dir := Install(t, "wapgate-"+fingerprint(root), sources(t, root), func(dir string) {
		build := exec.Command("go", "build", "-buildvcs=false", quickLink(),
			"-o", filepath.Join(dir, "wapgate"), "./cmd/wapgate")
		build.Dir = root
		Run(t, build)
	})
	return filepath.Join(dir, "wapgate")
}

// quickLink leaves out the debugging tables, and uses mold if the C compiler can.
func quickLink() string {
	if exec.Command("cc", "-fuse-ld=mold", "-Wl,--version").Run() != nil {
		return "-ldflags=-s -w"
	}
	return "-ldflags=-s -w -extldflags=-fuse-ld=mold"
}

// sources fingerprints the files that the binary may be built from. Looking at
// them also ties `go test`'s cached result to them, though the test imports none.
func sources(t testing.TB, root string) string {
	t.Helper()
	state := []string{runtime.Version()}
	Check(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name := entry.Name()
		if entry.IsDir() {
			unused := name == "testdata" || name == "docs" || name == "integrations" || name == "wapgate-demo"
			if path != root && (unused || name[0] == '.' || name[0] == '_') {
				return fs.SkipDir
			}
			return nil
		}
		if strings.HasSuffix(name, "_test.go") {
			return nil
		}
		info, err := os.Lstat(path)
		if err == nil {
			state = append(state, fmt.Sprint(path, info.Size(), info.ModTime().UnixNano()))
		}
		return err
	}))
	return fingerprint(state...)
}
