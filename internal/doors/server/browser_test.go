package server

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/fixtures"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// serveDemo serves the demo's lake behind logins, beside the other browser tests.
func serveDemo(t *testing.T) *servetest.Host {
	t.Helper()
	testenv.Slow(t)
	t.Parallel()
	demo, err := fixtures.Retail(t.Context(), t.TempDir())
	must(t, err)
	config, err := os.ReadFile(demo.Config())
	must(t, err)
	must(t, os.WriteFile(demo.Config(), append(config, "\n"+servetest.Logins...), 0o600))
	host := servetest.NewHost(t, demo.Config())
	host.Serve()
	return host
}

// browse runs testdata/SCENARIO.py against a server. WAPGATE_SCREENSHOTS names a folder that keeps its screenshots.
func browse(t *testing.T, host *servetest.Host, scenario string) {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		testenv.Missing(t, "chromium is not on PATH")
	}
	script, err := filepath.Abs("testdata/" + scenario + ".py")
	must(t, err)
	host.Env = append(host.Env, "CFO_TOKEN="+servetest.Token("cfo"), "COO_TOKEN="+servetest.Token("coo"))
	host.Run(servetest.Clients(t), script, host.URL, chromium, cmp.Or(os.Getenv("WAPGATE_SCREENSHOTS"), t.TempDir()))
}

func TestSlowInChromiumTwoExecutivesSignAndPublish(t *testing.T) {
	host := serveDemo(t)
	browse(t, host, "review")
	host.Run("wapgate", "verify")
	if log := host.Run("wapgate", "log", "--format", "json"); !strings.Contains(log, fixtures.Simulation) {
		t.Fatal(log)
	}
}

func TestSlowInChromiumABranchThatMovedIsNotSigned(t *testing.T) {
	host := serveDemo(t)
	browse(t, host, "moved")
	if log := host.Run("wapgate", "log", "--format", "json"); strings.Contains(log, fixtures.Clean) {
		t.Fatal(log)
	}
}
