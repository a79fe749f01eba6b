package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/storage/store"
)

// Files lists the config's own file, and the local files and folders that it takes keys, gates and definitions from.
func (c *Config) Files() []string {
	files := slices.Concat([]string{c.Path, c.Signer, c.SignerPublic, c.TrustedRoot}, c.Policies)
	if c.Signer != "" && c.SignerPublic == "" {
		files = append(files, PublicKeyBeside(c.Signer))
	}
	// The default key counts once it is there, so that its making is no change, but its rotation is.
	if _, err := os.Stat(c.SignerRef()); err == nil {
		files = append(files, c.SignerRef())
	}
	for _, person := range c.People {
		files = append(files, person.Key)
	}
	for _, bundle := range c.Bundles {
		files = append(files, bundle.Path, bundle.Key)
	}
	if c.DBT != nil {
		files = append(files, c.DBT.Manifest, c.DBT.SemanticManifest)
	}
	if c.Cube != nil {
		files = append(files, c.Cube.Models...)
	}
	// The rest are unset, or are KMS references or PEM text.
	files = slices.DeleteFunc(files, func(path string) bool { return !filepath.IsAbs(path) })
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(files, c.Scripts()))))
}

// maxScript is the size above which a file that a command names is taken for a program or a model.
const maxScript = 1 << 20

// Scripts lists the small files of the project that check commands name.
func (c *Config) Scripts() []string {
	var paths []string
	for _, check := range c.Checks {
		for _, arg := range check.Command {
			path := filepath.Join(c.Dir, arg)
			if info, err := os.Lstat(path); err == nil && !filepath.IsAbs(arg) && info.Mode().IsRegular() && info.Size() <= maxScript {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// ScriptTexts reads those of Scripts that are text. Compiled programs differ between machines, so they can't be in a digest.
func (c *Config) ScriptTexts() (texts []string) {
	for _, path := range c.Scripts() {
		raw, _ := os.ReadFile(path) // Running the command reports a file that can't be read.
		if text, err := PlainText(path, raw); err == nil {
			texts = append(texts, text)
		}
	}
	return texts
}

// DefaultKeyFile is the name of the gate's default key, in a local state folder.
const DefaultKeyFile = "gate.key"

// SignerRef says where the gate's private key is, or "" if the config implies none.
func (c *Config) SignerRef() string {
	if dir, local := store.Folder(c.State); c.Signer == "" && local {
		return filepath.Join(dir, DefaultKeyFile)
	}
	return c.Signer
}

// PublicKeyBeside returns the public key's file that `key generate` writes beside a private one.
func PublicKeyBeside(private string) string { return strings.TrimSuffix(private, ".key") + ".pub" }
