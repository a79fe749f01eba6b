package catalogs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

var yamlLine = regexp.MustCompile(`line \d+: `)

// pyIcebergProperties reads the first .pyiceberg.yaml, in PyIceberg's order of
// search, and then the PYICEBERG_CATALOG__NAME__KEY variables.
func pyIcebergProperties(name string) (map[string]string, error) {
	props := map[string]string{}
	home, _ := os.UserHomeDir() // without one, the other folders are still searched
	for _, dir := range []string{os.Getenv("PYICEBERG_HOME"), home, "."} {
		if dir == "" {
			continue
		}
		path := filepath.Join(dir, ".pyiceberg.yaml")
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		var file struct{ Catalog map[string]yaml.Node }
		if err := yaml.Unmarshal(text, &file); err != nil {
			// The parser's message may quote a token, so only its line is kept.
			return nil, fmt.Errorf("read %s: %sit is not valid YAML, or `catalog` doesn't hold catalogs by name", path, yamlLine.FindString(err.Error()))
		}
		for key, node := range file.Catalog {
			if strings.EqualFold(key, name) {
				flatten(props, "", &node)
			}
		}
		break
	}
	spell := strings.NewReplacer("__", ".", "_", "-")
	prefix := spell.Replace(strings.ToLower("pyiceberg_catalog__" + name + "__"))
	for _, pair := range os.Environ() {
		variable, value, _ := strings.Cut(pair, "=")
		if key, ok := strings.CutPrefix(spell.Replace(strings.ToLower(variable)), prefix); ok {
			props[key] = value
		}
	}
	return props, nil
}

func flatten(props map[string]string, key string, node *yaml.Node) {
	switch node.Kind {
	case yaml.AliasNode:
		flatten(props, key, node.Alias)
	case yaml.MappingNode:
		for i := 0; i+1 < len(node.Content); i += 2 {
			flatten(props, strings.TrimPrefix(key+"."+node.Content[i].Value, "."), node.Content[i+1])
		}
	case yaml.ScalarNode:
		props[key] = node.Value
	default:
	}
}
