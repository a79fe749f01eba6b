package sparktest

import (
	"path/filepath"
	"testing"

	"github.com/wapgate/wapgate/internal/test/testenv"
)

const (
	sparkVersion   = "4.1.4"
	icebergVersion = "1.12.0"
	sqliteDriver   = "org.xerial:sqlite-jdbc:3.54.1.0"
)

// sparkHome installs Spark from PyPI.
func sparkHome(t testing.TB) string {
	t.Helper()
	testenv.Program(t, "java")
	python := testenv.Python(t, "spark", "pyspark=="+sparkVersion)
	return glob(t, filepath.Dir(python), "..", "lib", "*", "site-packages", "pyspark")[0]
}

func glob(t testing.TB, pattern ...string) []string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(pattern...))
	if len(found) == 0 {
		t.Fatalf("nothing matches %s: %v", filepath.Join(pattern...), err)
	}
	return found
}
