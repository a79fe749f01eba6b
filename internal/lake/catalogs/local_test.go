package catalogs_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
)

func TestAFolderForAnEngineFollowsTheUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o002))
	table := filepath.Join(t.TempDir(), "orders")
	if err := catalogs.MakeFolder("file://" + table + "/metadata"); err != nil {
		t.Fatal(err)
	}
	for _, folder := range []string{table, filepath.Join(table, "metadata")} {
		info, err := os.Stat(folder)
		if err != nil {
			t.Fatal(err)
		}
		if mode := info.Mode().Perm(); mode != 0o775 {
			t.Errorf("%s has the mode %o", folder, mode)
		}
	}
}
