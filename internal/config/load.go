package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/support/option"
)

// FileName is the config's usual name.
const FileName = "wapgate.yaml"

// ErrNotFound is wrapped by [Find] and [Load] when there is no config.
var ErrNotFound = errors.New("no config")

// maxFaults is how many faults one error lists.
const maxFaults = 10

// Locate returns the config that a command uses: the one given, else $WAPGATE_CONFIG, else the nearest.
func Locate(given string) (string, error) {
	if path := cmp.Or(given, os.Getenv("WAPGATE_CONFIG")); path != "" {
		return path, nil
	}
	return Find(".")
}

// Find returns the path of the wapgate.yaml in startDir or its nearest parent.
func Find(startDir string) (string, error) {
	start, err := filepath.Abs(startDir)
	if err != nil {
		return "", err
	}
	for dir := start; ; dir = filepath.Dir(dir) {
		for _, name := range []string{FileName, "wapgate.yml"} {
			// Any fault but absence is Load's to report: a parent's config mustn't stand in.
			if _, err := os.Lstat(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
				return filepath.Join(dir, name), nil
			}
		}
		if dir == filepath.Dir(dir) {
			return "", option.Errorf("%w: %s is not in %s or a folder above it; name one with %s, or run `wapgate init`",
				ErrNotFound, FileName, start, option.Config)
		}
	}
}

// Load reads and checks the config at path, or the wapgate.yaml in that folder.
func Load(path string) (*Config, error) { return load(path, Parse) }

// LoadRules is [Load] for work that needs no lake. It skips the keys that say
// how to connect, so their variables need not be set, and leaves Catalog empty.
func LoadRules(path string) (*Config, error) { return load(path, ParseRules) }

// ParseRules is to [LoadRules] what [Parse] is to [Load].
func ParseRules(data []byte, path string) (*Config, error) {
	return parseConfig(data, path, connectionKeys())
}

func connectionKeys() []string {
	return []string{"catalog", "state", "signer", "signer_public", "spark", "server", "notify"}
}

// Bare returns the defaults for a folder that has no config. Its Path is empty.
func Bare(dir string) (*Config, error) {
	c, err := parseConfig([]byte("{}"), filepath.Join(dir, FileName), []string{"catalog", "tables"})
	if err == nil {
		c.Path = ""
	}
	return c, err
}

func load(path string, parse func([]byte, string) (*Config, error)) (*Config, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, FileName)
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, option.Errorf("%w: %s doesn't exist; check %s and WAPGATE_CONFIG, or run `wapgate init`", ErrNotFound, path, option.Config)
	} else if err != nil {
		return nil, fmt.Errorf("reading the config: %w", err)
	}
	return parse(data, path)
}

// Parse reads data as if it were the file at path. It opens only people's keys.
func Parse(data []byte, path string) (*Config, error) { return parseConfig(data, path, nil) }

func parseConfig(data []byte, path string, skip []string) (*Config, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	c := &Config{Path: abs, Dir: filepath.Dir(abs)}
	if err := (&decoder{skip: skip}).decodeFile(data, path, c); err != nil {
		return nil, err
	}
	return c, nil
}

// Decode reads any YAML file into the struct that out points to, by the config's
// rules: its tags, variables and errors.
func Decode(data []byte, path string, out any) error { return new(decoder).decodeFile(data, path, out) }

func (d *decoder) decodeFile(data []byte, path string, out any) error {
	abs, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	text, err := PlainText(path, data)
	if err != nil {
		return err
	}
	d.name, d.file, d.dir = path, filepath.Base(abs), cmp.Or(d.dir, filepath.Dir(abs))
	root, err := parseYAML(path, d.vars.hide(text))
	if err != nil {
		return err
	}
	// A newer file's keys would all be reported as unknown, which hides the cause.
	var head struct{ Version int }
	if root.Decode(&head) == nil && head.Version > Version {
		return fmt.Errorf("%s: version %d is newer than this wapgate reads (%d); upgrade wapgate", path, head.Version, Version)
	}
	d.decode(value{Node: root, line: root.Line}, reflect.ValueOf(out).Elem())
	return d.err()
}

func (d *decoder) err() error {
	if len(d.faults) == 0 {
		return nil
	}
	slices.SortStableFunc(d.faults, func(a, b fault) int { return a.line - b.line })
	lines := lists.Map(d.faults[:min(len(d.faults), maxFaults)], func(f fault) string { return f.text })
	if more := len(d.faults) - maxFaults; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return errors.New(strings.Join(lines, "\n"))
}
