// Package laketest builds real Iceberg lakes for tests: a SQLite catalog and a
// local warehouse of Parquet files. Any failure ends the test.
//
//	l := laketest.New(t)
//	orders := l.Create("sales.orders", "id long not null, day date, email string '[PII]'", laketest.PartitionBy("day"))
//	orders.Main().Append(`{"id": 1, "day": "2024-03-01"}`)
//	orders.Branch("etl").As("etl").Append([]any{2, "2024-03-02", nil})
//	orders.Branch("etl").Delete(laketest.Where("id", 1))
package laketest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/lake/catalogs"
)

// Lake is a catalog and its warehouse in a temporary folder.
type Lake struct {
	Dir     string
	Catalog catalog.Catalog
	// Props open the same catalog, in wapgate and in PyIceberg.
	Props map[string]string

	t testing.TB
}

// New makes an empty lake.
func New(t testing.TB) *Lake {
	t.Helper()
	return At(t, t.TempDir())
}

// At opens the lake in a folder, making it if need be.
func At(t testing.TB, dir string) *Lake {
	t.Helper()
	l := &Lake{Dir: dir, t: t, Props: map[string]string{
		"name": "default", "type": "sql",
		"uri":       "sqlite:///" + filepath.Join(dir, "catalog.db"),
		"warehouse": "file://" + filepath.Join(dir, "warehouse"),
	}}
	cat, err := catalogs.Create(t.Context(), l.Props)
	l.check(err)
	l.Catalog = cat
	t.Cleanup(func() { l.check(catalogs.Close(cat)) })
	return l
}

// Through returns the lake as another catalog serves it.
func (l *Lake) Through(props map[string]string) *Lake {
	l.t.Helper()
	cat, err := catalogs.Open(l.t.Context(), props)
	l.check(err)
	l.t.Cleanup(func() { l.check(catalogs.Close(cat)) })
	return &Lake{Dir: l.Dir, Catalog: cat, Props: props, t: l.t}
}

func (l *Lake) check(err error) {
	if err != nil {
		l.t.Helper()
		l.t.Fatalf("laketest: %v", err)
	}
}

// Config writes a wapgate.yaml that names this catalog and goes on with rest, and returns its path.
func (l *Lake) Config(rest string) string {
	l.t.Helper()
	path := filepath.Join(l.Dir, "wapgate.yaml")
	head := fmt.Sprintf("catalog: {name: default, type: sql, uri: %q, warehouse: %q}\n", l.Props["uri"], l.Props["warehouse"])
	l.check(os.WriteFile(path, []byte(head+rest), 0o600))
	return path
}

// Governing returns a lake.Lake over the named tables and `ns.*` patterns.
func (l *Lake) Governing(names ...string) *lake.Lake { return lake.New(l.Catalog, names) }

// Resolve resolves a branch on the named tables.
func (l *Lake) Resolve(branch string, tables ...string) *lake.Change {
	l.t.Helper()
	change, err := l.Governing(tables...).Resolve(l.t.Context(), branch)
	l.check(err)
	return change
}

// Commit sends commits to the catalog, one by one.
func (l *Lake) Commit(commits ...table.TableCommit) {
	l.t.Helper()
	for _, c := range commits {
		_, _, err := l.Catalog.CommitTable(l.t.Context(), c.Identifier, c.Requirements, c.Updates)
		l.check(err)
	}
}

// Files lists the warehouse's files that have an extension, such as ".parquet".
func (l *Lake) Files(ext string) []string {
	l.t.Helper()
	var paths []string
	l.check(filepath.WalkDir(filepath.Join(l.Dir, "warehouse"), func(path string, _ os.DirEntry, err error) error {
		if filepath.Ext(path) == ext {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}
