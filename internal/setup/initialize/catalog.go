package initialize

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/support/option"
)

const (
	sqlitePrefix = "sqlite:///"
	// defaultCatalog is made when there is no other.
	defaultCatalog = "lake/catalog.db"
)

// findCatalog completes the properties that the user gave for a config in dir.
// With no uri it takes the SQLite catalog in dir or a folder below it, else
// PyIceberg's, else a new SQLite file. Paths that are given start at the working folder.
func findCatalog(ctx context.Context, dir string, given map[string]string) (map[string]string, error) {
	props := map[string]string{}
	maps.Copy(props, given)
	if props["uri"] == "" {
		known, unknown := catalogs.Properties(props)
		named := props["name"] != "" || props["type"] != "" && props["type"] != "sql"
		files := sqliteCatalogs(ctx, dir, 1)
		switch {
		case unknown == nil && (named || len(files) == 0):
			// Its settings, the secrets above all, stay in PyIceberg's file.
			props["name"], props["type"] = known["name"], known["type"]
			return props, nil
		case named && (len(files) == 0 || props["type"] != "" && props["type"] != "sql"):
			return nil, option.Errorf("neither %s nor PyIceberg's config says where the catalog is: %w", option.InitURI, unknown)
		case len(files) > 1:
			return nil, option.Errorf("there are several catalogs here: %s; choose one with %s %sFILE", strings.Join(files, ", "), option.InitURI, sqlitePrefix)
		}
		props["uri"] = sqlitePrefix + append(files, filepath.Join(dir, defaultCatalog))[0]
	}
	file, isSQLite := strings.CutPrefix(props["uri"], sqlitePrefix)
	if !isSQLite || strings.ContainsAny(file, "?$") {
		return props, nil
	}
	file, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	warehouses, _ := readSQLite(ctx, file) // A file that is there but unreadable fails when it is opened.
	switch held := slices.Sorted(maps.Keys(warehouses)); {
	case len(held) == 0, slices.Contains(held, cmp.Or(props["name"], "default")):
	case len(held) == 1 && props["name"] == "":
		props["name"] = held[0]
	default:
		return nil, option.Errorf("%s holds the catalogs %s; choose one with %s", file, strings.Join(held, ", "), option.InitCatalog)
	}
	props["name"], props["type"], props["uri"] = cmp.Or(props["name"], "default"), "sql", sqlitePrefix+relative(dir, file)
	warehouse := cmp.Or(props["warehouse"], warehouses[props["name"]], filepath.Join(filepath.Dir(file), "warehouse"))
	if local := strings.TrimPrefix(strings.TrimPrefix(warehouse, "file:"), "//"); !strings.ContainsAny(local, ":$~") {
		if warehouse, err = filepath.Abs(local); err != nil {
			return nil, err
		}
		if warehouse = relative(dir, warehouse); filepath.IsAbs(warehouse) {
			warehouse = "file://" + warehouse
		}
	}
	props["warehouse"] = warehouse
	return props, nil
}

// relative shortens a path under dir, so that the config moves with its folder.
func relative(dir, file string) string {
	if rel, err := filepath.Rel(dir, file); err == nil && filepath.IsLocal(rel) {
		file = rel
	}
	return filepath.ToSlash(file)
}

// sqliteCatalogs searches a folder, and depth levels below it.
func sqliteCatalogs(ctx context.Context, dir string, depth int) (found []string) {
	entries, _ := os.ReadDir(dir) // What can't be listed holds no catalog of this user's.
	for _, entry := range entries {
		file := filepath.Join(dir, entry.Name())
		if entry.IsDir() && depth > 0 {
			found = append(found, sqliteCatalogs(ctx, file, depth-1)...)
		} else if entry.Type().IsRegular() && slices.Contains([]string{".db", ".sqlite", ".sqlite3"}, filepath.Ext(file)) {
			if _, err := readSQLite(ctx, file); err == nil {
				found = append(found, file)
			}
		}
	}
	return found
}

// readSQLite returns the catalogs that have tables in a file. The file doesn't
// record a catalog's warehouse, so that is told from where a table lies.
func readSQLite(ctx context.Context, file string) (warehouses map[string]string, err error) {
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: filepath.ToSlash(file), RawQuery: "mode=ro&_pragma=busy_timeout(5000)"}).String())
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	rows, err := db.QueryContext(ctx, `SELECT catalog_name, table_namespace, table_name, coalesce(metadata_location, '') FROM iceberg_tables ORDER BY 1, 2, 3`)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	warehouses = map[string]string{}
	for rows.Next() {
		var name, namespace, table, location string
		if err := rows.Scan(&name, &namespace, &table, &location); err != nil {
			return nil, err
		}
		warehouse := ""
		for _, folder := range []string{namespace, namespace + ".db", strings.ReplaceAll(namespace, ".", "/")} {
			if at := strings.LastIndex(location, "/"+path.Join(folder, table, "metadata")+"/"); at >= 0 {
				warehouse = location[:at]
			}
		}
		warehouses[name] = cmp.Or(warehouses[name], warehouse)
	}
	return warehouses, rows.Err()
}

// secretText matches what seems to be a password or a token in a config's text.
var secretText = regexp.MustCompile(`(?i)(token|secret|password|credential|account-key|connection-string|authorization|sse\.key|cryption-key|jsonkey)[^\n:=]*[:=]\s*['"]?[^\s$'"]|://[^/\s:@]+:[^$@\s][^@\s]*@`)

// catalogText writes the part of a config that says how to reach a catalog.
func catalogText(props map[string]string) string {
	var b strings.Builder
	b.WriteString("version: 1\ncatalog:\n")
	first := []string{"name", "type", "uri", "warehouse"}
	rest := slices.DeleteFunc(slices.Sorted(maps.Keys(props)), func(key string) bool { return slices.Contains(first, key) })
	for _, key := range slices.Concat(first, rest) {
		if value := props[key]; value != "" {
			// Here ${VAR} is meant as a variable.
			fmt.Fprintf(&b, "  %s: %s\n", scalar(key), strings.ReplaceAll(scalar(value), `\x24{`, "${"))
		}
	}
	if remote, err := catalogs.Remote(props); remote && err == nil {
		b.WriteString("# Publishing to this catalog needs a home for the ledger that outlives this machine.\n# state: s3://bucket/wapgate\n")
	}
	return b.String()
}

// listNamespaces lists a catalog's namespaces at every depth, with dots.
func listNamespaces(ctx context.Context, cat catalog.Catalog) ([]string, error) {
	queue, err := cat.ListNamespaces(ctx, nil)
	if err != nil {
		return nil, option.Errorf("list the catalog's namespaces: %w; name the ones to govern with %s", err, option.InitTables)
	}
	var names []string
	for ; len(queue) > 0; queue = queue[1:] {
		name := strings.Join(queue[0], ".")
		if slices.Contains(names, name) {
			continue
		}
		names = append(names, name)
		// A catalog whose namespaces don't nest refuses the question.
		inner, _ := cat.ListNamespaces(ctx, queue[0])
		queue = append(queue, slices.DeleteFunc(inner, func(id table.Identifier) bool { return !strings.HasPrefix(strings.Join(id, "."), name+".") })...)
	}
	slices.Sort(names)
	return names, ctx.Err()
}

// describeCatalog names a catalog for a person.
func describeCatalog(props map[string]string) string {
	if file, ok := strings.CutPrefix(props["uri"], sqlitePrefix); ok {
		return file
	}
	if u, err := url.Parse(props["uri"]); err == nil && u.Host != "" {
		return u.Scheme + "://" + u.Host + u.Path
	}
	return props["name"]
}
