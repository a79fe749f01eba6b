// Package layout_test holds the shape of the tree that docs/architecture.md describes.
package layout_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/test/testenv"
)

const module = "github.com/wapgate/wapgate/"

// layers lists the areas from the top. An area is a folder with all that is beneath
// it, unless a deeper folder is listed too. It may import itself and the layers below.
var layers = [][]string{
	{"internal/test"},
	{"cmd", "examples", "integrations"},
	{"internal/doors"},
	{"engine", "fixtures"},
	{"internal/setup", "internal/workbench", "internal/present", "internal/guard", "internal/quarantine", "internal/doors/inside"},
	{"evaluators", "internal/ingest"},
	{"kpi", "internal/trust", "internal/measure/reader"},
	{"internal/policy", "internal/publish"},
	{"internal/measure", "internal/trust/ledger"},
	{"internal/lake", "internal/config"},
	{"internal/sql", "internal/storage"},
	{"internal/report", "signing", "policies"},
	{"internal/support"},
}

// areaOf returns a package's area and its layer, or -1 if it is in none.
func areaOf(folder string) (string, int) {
	for ; folder != "."; folder = path.Dir(folder) {
		if layer := slices.IndexFunc(layers, func(areas []string) bool { return slices.Contains(areas, folder) }); layer >= 0 {
			return folder, layer
		}
	}
	return "", -1
}

// imports returns what each source file imports. Tests may import anything, and are left out.
func imports(t *testing.T) map[string][]string {
	root, found := os.DirFS(testenv.Root(t)), map[string][]string{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && name != "." && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(root, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		if err != nil {
			return err
		}
		found[name] = nil
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			found[name] = append(found[name], imported)
		}
		return nil
	})
	if err != nil || len(found["engine/audit.go"]) == 0 {
		t.Fatalf("the imports could not be read: %v", err)
	}
	return found
}

func TestImportsRunDownwards(t *testing.T) {
	for file, paths := range imports(t) {
		area, layer := areaOf(path.Dir(file))
		if layer < 0 {
			t.Errorf("%s is in no layer; add its folder to this test and to docs/architecture.md", file)
		}
		for _, imported := range paths {
			folder, ours := strings.CutPrefix(imported, module)
			if other, otherLayer := areaOf(folder); ours && other != area && otherLayer <= layer {
				t.Errorf("%s imports %s, but %s is not below %s", file, folder, other, area)
			}
		}
	}
}

func TestEachEngineHasOneWayIn(t *testing.T) {
	ways := map[string]string{
		"github.com/duckdb/":            "internal/measure/scan/",
		"github.com/open-policy-agent/": "internal/policy/",
	}
	for file, paths := range imports(t) {
		for library, way := range ways {
			uses := slices.ContainsFunc(paths, func(imported string) bool { return strings.HasPrefix(imported, library) })
			if uses && !strings.HasPrefix(file, way) {
				t.Errorf("%s imports %s..., which only %s may", file, library, way)
			}
		}
	}
}

func TestInternalStaysEasyToSurvey(t *testing.T) {
	const most = 18
	entries, err := fs.ReadDir(os.DirFS(testenv.Root(t)), "internal")
	if err != nil || len(entries) > most {
		t.Errorf("internal has %d entries, and may have %d; nest the new one (%v)", len(entries), most, err)
	}
}
