package testenv

import (
	"path/filepath"
	"testing"
)

// Firefox returns the paths of Firefox and of its WebDriver. They never come from
// PATH, since each driver works with only some versions of the browser.
func Firefox(t testing.TB) (browser, driver string) {
	t.Helper()
	// The package's own program is a shell script, which the driver refuses.
	script := fromConda(t, "firefox=157.0", "firefox")
	return filepath.Join(filepath.Dir(script), "FirefoxApp", "firefox"), fromConda(t, "geckodriver=0.37.1", "geckodriver")
}
