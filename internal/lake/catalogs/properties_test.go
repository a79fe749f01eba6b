package catalogs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
)

func pyIcebergFile(t *testing.T, text string) {
	dir := t.TempDir()
	t.Setenv("PYICEBERG_HOME", dir)
	if err := os.WriteFile(filepath.Join(dir, ".pyiceberg.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

const prodCatalog = `
catalog:
  prod:
    uri: https://catalog.example.com
    token: from-file
    warehouse: from-file
    s3: {region: from-file}
    client.access-key-id: shared
`

func TestConfigBeatsEnvironmentBeatsPyIcebergFile(t *testing.T) {
	pyIcebergFile(t, prodCatalog)
	t.Setenv("PYICEBERG_CATALOG__PROD__WAREHOUSE", "from-env")
	t.Setenv("PYICEBERG_CATALOG__PROD__S3__SESSION_TOKEN", "from-env")
	t.Setenv("PYICEBERG_CATALOG__PROD__TOKEN", "from-env")
	got := must(catalogs.Properties(map[string]string{"name": "prod", "token": "from-config"}))
	for key, want := range map[string]string{
		"type": "rest", "s3.region": "from-file", "warehouse": "from-env", "s3.session-token": "from-env",
		"token": "from-config", "s3.access-key-id": "shared", "glue.access-key-id": "shared",
	} {
		if got[key] != want {
			t.Errorf("%s = %q, want %q", key, got[key], want)
		}
	}
}

func TestTokenOfAnotherCatalogWithTheSameNameIsNotUsed(t *testing.T) {
	pyIcebergFile(t, prodCatalog)
	if got := must(catalogs.Properties(map[string]string{"name": "prod", "uri": "https://other.example.com"})); got["token"] != "" {
		t.Errorf("token = %q", got["token"])
	}
}

func TestABrokenPyIcebergFileShowsNoToken(t *testing.T) {
	for text, want := range map[string]string{
		"catalog:\n  prod:\n    token: *s3cret": "it is not valid YAML",
		"\ncatalog: s3cret":                     "line 2: ",
		"catalog: !!int s3cret":                 "it is not valid YAML",
	} {
		pyIcebergFile(t, text)
		_, err := catalogs.Properties(map[string]string{"name": "prod"})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("for %q got %v, want %q and no token", text, err, want)
		}
	}
}

func TestBadCatalogSettingsSayWhatToDo(t *testing.T) {
	pyIcebergFile(t, prodCatalog)
	for want, props := range map[string]map[string]string{
		"set catalog.type":           {"name": "staging"},
		"use sql, rest, glue":        {"type": "dynamodb"},
		"set catalog.uri":            {"type": "rest"},
		"write sqlite:///":           {"uri": "sqlite://catalog.db"},
		"name a file":                {"uri": "sqlite:///:memory:"},
		"must begin with sqlite:///": {"type": "sql", "uri": "mysql://etl:s3cret@db/lake"},
		"engine/cloud":               {"type": "glue"},
	} {
		_, err := catalogs.Open(t.Context(), props)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%v: got %v, want %q", props, err, want)
		}
	}
}
