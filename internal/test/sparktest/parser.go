package sparktest

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/test/testenv"
)

//go:embed Parser.java
var parserSource []byte

// ParseMetadata gives texts to Java's TableMetadataParser. For each it returns "ok", or the refusal.
func ParseMetadata(t testing.TB, texts [][]byte) []string {
	t.Helper()
	dir := t.TempDir()
	testenv.Check(t, os.WriteFile(filepath.Join(dir, "Parser.java"), parserSource, 0o644))
	args := append(strings.Fields(testenv.JVMFlags), "-Xmx256m", "-cp", testenv.ClassPath(restJars(t)), "Parser.java")
	for i, text := range texts {
		name := fmt.Sprintf("%d.metadata.json", i)
		testenv.Check(t, os.WriteFile(filepath.Join(dir, name), text, 0o644))
		args = append(args, name)
	}
	var stderr strings.Builder
	java := exec.Command(testenv.Program(t, "java"), args...)
	java.Dir, java.Stderr = dir, &stderr
	out, err := java.Output()
	verdicts := strings.Split(strings.TrimSpace(string(out)), "\n")
	if err != nil || len(verdicts) != len(texts) {
		t.Fatalf("Java's parser: %v\n%s%s", err, out, &stderr)
	}
	return verdicts
}
