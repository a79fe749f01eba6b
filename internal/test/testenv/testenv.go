// Package testenv gives tests the real programs that they run against.
//
// Each program is installed on first use under $WAPGATE_TOOLS, or else under
// the user's cache folder, and is then shared by every test process.
package testenv

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// Slow skips the test unless WAPGATE_SLOW=1. The test's name must start with
// TestSlow, which is how `make test-slow` finds it.
func Slow(t testing.TB) {
	t.Helper()
	if name := t.Name(); strings.HasPrefix(name, "Test") && !strings.HasPrefix(name, "TestSlow") {
		t.Fatalf("%s would never run in CI: a slow test's name must start with TestSlow", name)
	}
	if os.Getenv("WAPGATE_SLOW") != "1" {
		t.Skip("slow test: set WAPGATE_SLOW=1 to run it")
	}
}

// Sweep skips the test under -short, which `make test-race` sets. It marks a test that tries many or large inputs
// on code whose goroutines other tests already run: the race detector would slow it tenfold, and see nothing new.
func Sweep(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("a sweep of inputs: run it without -short")
	}
}

// Root returns the checkout's top folder. The working folder must be inside it.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	Check(t, err)
	for !exists(filepath.Join(dir, "go.mod")) {
		if dir == filepath.Dir(dir) {
			t.Fatal("no go.mod above the working folder: call testenv before changing folders")
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// SharedData returns the path of a real data set that is kept beside the
// checkout, in ../shared/data. Without ../shared it skips the test. With it,
// absent data is Missing, so that a renamed folder can't switch a test off in CI.
func SharedData(t testing.TB, rel string) string {
	t.Helper()
	shared := filepath.Join(Root(t), "..", "shared")
	path := filepath.Join(shared, "data", filepath.FromSlash(rel))
	if !exists(shared) {
		t.Skipf("skipped: the data set %s is absent", path)
	}
	if !exists(path) {
		Missing(t, "the data set "+path+" is absent")
	}
	return path
}

// Tools returns the folder that holds the installed programs.
func Tools(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("WAPGATE_TOOLS")
	if dir == "" {
		cache, err := os.UserCacheDir()
		Check(t, err)
		dir = filepath.Join(cache, "wapgate-tools")
	}
	dir, err := filepath.Abs(dir)
	Check(t, err)
	Check(t, os.MkdirAll(dir, 0o755))
	return dir
}

// Install returns the folder of the tool called name, first calling build to
// fill it unless that was done for this version. The folder doesn't exist yet
// when build is called. Other processes wait meanwhile, and an install that
// failed or was cut short is started afresh.
func Install(t testing.TB, name, version string, build func(dir string)) string {
	t.Helper()
	dir := filepath.Join(Tools(t), name)
	unlock, err := lockedfile.MutexAt(dir + ".lock").Lock()
	Check(t, err)
	defer unlock()

	stamp := dir + ".version"
	if built, err := os.ReadFile(stamp); err == nil && string(built) == version && exists(dir) {
		return dir
	}
	Check(t, os.RemoveAll(stamp))
	Check(t, os.RemoveAll(dir))
	build(dir)
	Check(t, os.WriteFile(stamp, []byte(version), 0o644))
	return dir
}

// Missing skips a test whose program can't be had. Under CI=true it fails the
// test instead, so that CI never passes by skipping.
func Missing(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(why)
	}
	t.Skip("skipped: " + why)
}

// Program returns the path of a program that must be on PATH, or is Missing.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" is not on PATH")
	}
	return path
}

// Run runs a program that must succeed, and returns all that it printed.
func Run(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func fingerprint(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return hex.EncodeToString(sum[:6])
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
