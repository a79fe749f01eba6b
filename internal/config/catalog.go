package config

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/support/suggest"
)

// checkCatalog fills in the catalog's name and type as PyIceberg would, and
// anchors local paths at the config's folder. Errors never quote the URI, which
// may hold a password.
func checkCatalog(s *scope, props Properties) {
	props["name"] = cmp.Or(props["name"], "default")
	uri := props["uri"]
	kind := cmp.Or(strings.ToLower(props["type"]), catalogTypeOf(uri))
	// A type or uri that is missing here may yet come from PyIceberg's own config.
	if kind != "" {
		props["type"] = kind
	}
	// Java's other names are no slips of the pen. Opening the catalog says which can't work, and why.
	kinds, javaKinds := []string{"sql", "rest", "glue", "hive"}, []string{"jdbc", "nessie", "hadoop"}
	if kind != "" && !slices.Contains(javaKinds, kind) && !slices.Contains(kinds, kind) {
		s.errorf("catalog", "the type %q is not one of %s; did you mean %q?", kind, strings.Join(kinds, ", "), suggest.Nearest(kind, kinds))
	}
	for _, key := range []string{"ssl.cabundle", "ssl.client.cert", "ssl.client.key"} {
		if props[key] != "" {
			props[key] = s.path(props[key])
		}
	}
	if scheme, file, ok := strings.Cut(uri, ":///"); ok && strings.HasPrefix(scheme, "sqlite") && !strings.HasPrefix(file, ":memory:") {
		file, options, hasOptions := strings.Cut(file, "?")
		props["uri"] = scheme + ":///" + filepath.ToSlash(s.path(file))
		if hasOptions {
			props["uri"] += "?" + options
		}
	}
	// To a REST catalog a warehouse may be just a name, and to Glue an account.
	if warehouse := props["warehouse"]; warehouse != "" && (kind == "sql" || kind == "jdbc") {
		local := strings.TrimPrefix(strings.TrimPrefix(warehouse, "file:"), "//")
		if !filepath.IsAbs(local) && !urlText.MatchString(local) && !strings.HasPrefix(local, "localhost/") {
			props["warehouse"] = "file://" + filepath.ToSlash(s.path(local))
		}
	}
}

func catalogTypeOf(uri string) string {
	switch {
	case strings.HasPrefix(uri, "http"):
		return "rest"
	case strings.HasPrefix(uri, "thrift"):
		return "hive"
	case strings.HasPrefix(uri, "sqlite"), strings.HasPrefix(uri, "postgres"), strings.HasPrefix(uri, "mysql"):
		return "sql"
	}
	return ""
}
