package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/util"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/policies"
)

// source is the text of a set of policies. Files are keyed by the name that
// errors and findings give them.
type source struct {
	modules, tests map[string]string
	data           map[string]any
	// scenarios are the paths of the scenario files.
	scenarios []string
	builtIn   bool
}

func newSource() *source {
	return &source{modules: map[string]string{}, tests: map[string]string{}, data: map[string]any{}}
}

var definesSet = regexp.MustCompile(`(?m)^(deny|warn|approve)\b`)

func (s *source) addRego(name string, raw []byte) error {
	text, err := config.PlainText(name, raw)
	if err != nil {
		return err
	}
	if !strings.HasSuffix(name, "_test.rego") {
		s.modules[name] = text
		return nil
	}
	if found := definesSet.FindStringIndex(text); found != nil {
		return fmt.Errorf("%s:%d: audits skip files that end in _test.rego, so this rule would never run; rename the file",
			name, lineAt(text, found[0]))
	}
	s.tests[name] = text
	return nil
}

// lineAt returns the number of the line that holds a byte's offset.
func lineAt(text string, offset int) int {
	return strings.Count(text[:min(offset, len(text))], "\n") + 1
}

// builtInPrefix keeps the names of built-in files apart from the user's.
const builtInPrefix = "built-in:"

func readBuiltIn() (*source, error) {
	s := newSource()
	s.builtIn = true
	names, err := fs.Glob(policies.Files(), "gates/*.rego")
	for _, name := range names {
		raw, readErr := fs.ReadFile(policies.Files(), name)
		err = errors.Join(err, readErr, s.addRego(builtInPrefix+name, raw))
	}
	return s, err
}

func readUser(cfg *config.Config) (*source, error) {
	s := newSource()
	seen := map[string]bool{}
	for _, root := range cfg.Policies {
		w := walker{source: s, cfg: cfg, seen: seen}
		if err := w.walk(root, nil); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("policies: %w; create it with `wapgate policy new NAME`, or take it out of `policies`", err)
		} else if err != nil {
			return nil, err
		}
		if w.found == 0 && !strings.Contains(filepath.Base(root), "_test.") {
			return nil, fmt.Errorf("policies: %s holds no .rego file; add a gate with `wapgate policy new NAME`, or take it out of `policies`",
				displayName(cfg, root))
		}
	}
	for _, b := range cfg.Bundles {
		if err := s.addBundle(displayName(cfg, b.Path), b); err != nil {
			return nil, fmt.Errorf("%s: bundle %s: %w", b.Place, displayName(cfg, b.Path), err)
		}
	}
	return s, nil
}

func displayName(cfg *config.Config, path string) string {
	if rel, err := filepath.Rel(cfg.Dir, path); err == nil {
		path = rel
	}
	return filepath.ToSlash(path)
}

// walker reads one entry of `policies`.
type walker struct {
	*source
	cfg *config.Config
	// seen holds real paths, since links may loop and folders may overlap.
	seen  map[string]bool
	found int
}

// walk follows links, as mounted config maps need. under is path's place in `data`.
func (w *walker) walk(path string, under []string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	if w.seen[resolved] {
		w.found++
		return nil
	}
	w.seen[resolved] = true
	if !info.IsDir() {
		return w.file(path, under[:max(len(under)-1, 0)])
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() == ".signatures.json" {
			return fmt.Errorf("policies: %s is a signed bundle; list it under `bundles` with its key, so that it is verified", displayName(w.cfg, path))
		}
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if err := w.walk(filepath.Join(path, entry.Name()), slices.Concat(under, []string{entry.Name()})); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) file(path string, under []string) error {
	name, ext := displayName(w.cfg, path), strings.ToLower(filepath.Ext(path))
	isYAML := ext == ".yaml" || ext == ".yml"
	switch {
	case strings.HasSuffix(name, ".tar.gz"), ext == ".tgz":
		return fmt.Errorf("policies: %s looks like a bundle; list it under `bundles`, and keep it out of the policy folders", name)
	case isYAML && strings.HasSuffix(strings.TrimSuffix(name, ext), "_test"):
		w.scenarios = append(w.scenarios, path)
		return nil
	case path == w.cfg.Path, !isYAML && ext != ".json" && ext != ".rego":
		return nil
	}
	raw, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if !strings.HasSuffix(name, "_test.rego") {
		w.found++
	}
	if ext == ".rego" {
		return w.addRego(name, raw)
	}
	return w.addData(name, raw, under)
}

// addData places a file's value at its folder's path, as OPA does.
func (s *source) addData(name string, raw []byte, under []string) error {
	text, err := config.PlainText(name, raw)
	if err != nil {
		return err
	}
	var value any
	if strings.HasSuffix(name, ".json") {
		err = util.UnmarshalJSON([]byte(text), &value)
	} else {
		err = util.Unmarshal([]byte(text), &value)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s:%d: %w", name, lineAt(text, int(syntax.Offset)), err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for _, key := range slices.Backward(under) {
		value = map[string]any{key: value}
	}
	object, ok := value.(map[string]any)
	if !ok {
		return fmt.Errorf("%s:1: a data file at the top of a policy folder must hold an object; give the value a key", name)
	}
	if err := mergeData(s.data, object, "data"); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func mergeData(into, from map[string]any, path string) error {
	for _, key := range slices.Sorted(maps.Keys(from)) {
		old, taken := into[key]
		if !taken {
			into[key] = from[key]
			continue
		}
		a, okA := old.(map[string]any)
		b, okB := from[key].(map[string]any)
		if !okA || !okB {
			return fmt.Errorf("another file already sets %s.%s; keep one", path, key)
		}
		if err := mergeData(a, b, path+"."+key); err != nil {
			return err
		}
	}
	return nil
}
