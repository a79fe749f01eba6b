package server

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/wapgate/wapgate/fixtures"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// backstage serves what a scenario does behind the browser's back: commit an order, or keep the server's one worker busy.
func backstage(r *rig) http.Handler {
	var release func()
	var turn sync.Mutex
	return http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		turn.Lock()
		defer turn.Unlock()
		switch req.URL.Path {
		case "/commit":
			amount, _ := strconv.Atoi(req.FormValue("amount"))
			r.Orders.Branch(req.FormValue("branch")).As("etl").Append([]any{100, amount})
		case "/occupy":
			release = r.occupy()
		case "/release":
			release()
		}
	})
}

func TestSlowInChromiumABusyTableIsSignedRejectedAndPublished(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	r := newRig(t, servetest.Logins+"  workers: 1\n")
	stage := httptest.NewServer(backstage(r))
	defer stage.Close()
	host := servetest.NewHost(t, r.Path)
	host.URL, host.Env = r.url, append(host.Env, "BACKSTAGE="+stage.URL)
	browse(t, host, "signing")
	if block := host.Run("wapgate", "log", "1"); !strings.Contains(block, servetest.Big) || !strings.Contains(block, "Checked against the invoices") {
		t.Fatal(block)
	}
}

func TestSlowInFirefoxTwoExecutivesSignAndPublish(t *testing.T) {
	testenv.Slow(t)
	firefox, geckodriver := testenv.Firefox(t)
	script, err := filepath.Abs("testdata/firefox.py")
	must(t, err)
	host := serveDemo(t)
	host.Env = append(host.Env, "CFO_TOKEN="+servetest.Token("cfo"))
	host.Run(servetest.Selenium(t), script, host.URL, firefox, geckodriver, cmp.Or(os.Getenv("WAPGATE_SCREENSHOTS"), t.TempDir()))
	if verified := host.Run("wapgate", "verify"); !strings.Contains(verified, "2 signatures") {
		t.Fatal(verified)
	}
	if block := host.Run("wapgate", "log", "1"); !strings.Contains(block, fixtures.Simulation) || !strings.Contains(block, "Agreed, für Q4") {
		t.Fatal(block)
	}
}
