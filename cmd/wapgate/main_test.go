package main

import (
	"database/sql"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table/substrait"
	"github.com/jinzhu/inflection"

	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// This fails if an upgrade of Substrait's library undoes what package startup does.
func TestSubstraitsFunctionsAreNotLoadedAndARowFilterSaysSo(t *testing.T) {
	schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64})
	filter, err := iceberg.BindExpr(schema, iceberg.EqualTo(iceberg.Reference("id"), int64(1)), true)
	if err != nil {
		t.Fatal(err)
	}
	if _, _, err := substrait.ConvertExpr(schema, filter, true); err == nil || !strings.Contains(err.Error(), "equal") {
		t.Errorf("got %v, want an error that names the missing function", err)
	}
}

func TestTheRulesOfPluralsAreNotLoadedAndTheSQLCatalogKeepsItsNames(t *testing.T) {
	if got := inflection.Plural("table"); got != "table" {
		t.Errorf("the rules were loaded: they give %q", got)
	}
	lake := laketest.New(t)
	lake.Create("sales.orders", "id long")
	db, err := sql.Open("sqlite", strings.TrimPrefix(lake.Props["uri"], "sqlite:///"))
	testenv.Check(t, err)
	defer db.Close()
	var names string
	testenv.Check(t, db.QueryRow("SELECT group_concat(name, ' ' ORDER BY name) FROM sqlite_master WHERE type = 'table'").Scan(&names))
	if want := "iceberg_namespace_properties iceberg_tables"; names != want {
		t.Errorf("the catalog has the tables %q, want %q", names, want)
	}
}

func TestTheCommandFiltersNoRowsWithIcebergGo(t *testing.T) {
	filters := regexp.MustCompile(`\.(WithRowFilter|ToArrowRecords|ToArrowTable|ReadTasks|NewTransaction|NewTransactionOnBranch\w*|OverwriteTable)\(|/table/substrait"|/compute/exprs"`)
	root, read := os.DirFS(testenv.Root(t)), 0
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (name == "internal/test" || name != "." && strings.HasPrefix(entry.Name(), ".")) {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(root, name)
		read++
		if use := filters.Find(source); use != nil {
			t.Errorf("%s has %s, which may need the definitions that package startup leaves out", name, use)
		}
		return err
	})
	if err != nil || read == 0 {
		t.Fatalf("the sources could not be read: %v", err)
	}
}
