package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ParseOther reads a second config for its definitions alone, as if it were the file at path, or "-" for stdin.
// It leaves out all that says how to connect and who may sign, and opens no key.
// A file that it names is looked for beside it, and then beside today's config,
// since a copy from version control often lies somewhere else.
func ParseOther(data []byte, path string, today *Config) (*Config, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if path == "-" {
		path, abs = "stdin", filepath.Join(today.Dir, "stdin")
	}
	c := &Config{Path: abs, Dir: filepath.Dir(abs)}
	d := &decoder{skip: append(connectionKeys(), "trusted_root", "people", "cube.api"), dir: c.Dir, todaysDir: today.Dir}
	if err := d.decodeFile(data, path, c); err != nil {
		return nil, err
	}
	if len(c.Scripts()) == 0 {
		c.Dir = today.Dir
	}
	// A signed bundle can be read only with its key, and only today's keys are used.
	for i, bundle := range c.Bundles {
		if at := slices.IndexFunc(today.Bundles, func(b Bundle) bool { return b.Path == bundle.Path }); at >= 0 {
			c.Bundles[i] = today.Bundles[at]
		}
	}
	return c, nil
}

// readsOther reports that the decoder serves ParseOther.
func (d *decoder) readsOther() bool { return d.todaysDir != "" }

// locate makes a relative path absolute.
func (d *decoder) locate(relative string) string {
	beside := filepath.Join(d.dir, relative)
	if !d.readsOther() {
		return beside
	}
	if _, err := os.Stat(beside); err != nil {
		return filepath.Join(d.todaysDir, relative)
	}
	return beside
}

// mayLackVariables reports a value of another config that is only compared, and may well hold a secret.
func (d *decoder) mayLackVariables(v value) bool {
	return d.readsOther() && (strings.HasPrefix(v.path, "checks.") || strings.HasPrefix(v.path, "gates.") || strings.HasPrefix(v.path, "bundles"))
}

// SharedSources names the policies, scripts, and files of dbt and Cube that two configs both read.
func SharedSources(today, other *Config) (shared []string) {
	todays := today.Files()
	for _, path := range other.Files() {
		if path != other.Path && slices.Contains(todays, path) {
			relative, _ := filepath.Rel(today.Dir, path) // Both are absolute.
			shared = append(shared, filepath.ToSlash(relative))
		}
	}
	return shared
}
