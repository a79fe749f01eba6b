package server

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/wapgate/wapgate/fixtures"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// The tests in this file run the real binary.

func TestSlowSchemathesisFindsNo5xx(t *testing.T) {
	testenv.Slow(t)
	shop := servetest.NewShop(t, servetest.Logins+"  rate: 100000\n  queue: 1000\n")
	host := servetest.NewHost(t, shop.Path)
	host.Serve()
	// The file's example branch exists, so that some requests get as far as a report and a block.
	host.Run("wapgate", "branch", "create", "etl/2011-11-14", "--from", good)
	out := host.Run(filepath.Join(filepath.Dir(servetest.Clients(t)), "schemathesis"), "run", host.URL+"/openapi.yaml",
		"--header", "Authorization: Bearer "+servetest.Token("etl"), "--seed", "1", "--max-examples", "50", "--no-color",
		"--phases", "examples,coverage,fuzzing", "--generation-database", "none", "--request-timeout", "90", "--max-redirects", "0",
		"--checks", "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth,unsupported_method")
	t.Log(out)
}

func TestSlowFiftyConcurrentHooksGetTheirVerdictOrA429(t *testing.T) {
	testenv.Slow(t)
	if _, err := os.Stat("/proc/self/status"); err != nil {
		t.Skip("skipped: peak memory is read from /proc")
	}
	demo, err := fixtures.Retail(t.Context(), t.TempDir())
	must(t, err)
	host := servetest.NewHost(t, demo.Config())
	process := host.Serve()
	r := &rig{t: t, url: host.URL}
	peakMB := func() int {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid))
		must(t, err)
		kB, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1]))
		must(t, err)
		return kB / 1024
	}
	branches := []string{fixtures.Clean, fixtures.Simulation, fixtures.BadABAC}
	statuses, verdicts := []int{200, 428, 422}, []string{"pass", "needs_approval", "blocked"}
	for i, branch := range branches {
		r.expect(r.call("", hook, about(branch)), statuses[i])
	}
	alone := peakMB()

	var wg sync.WaitGroup
	var judged, refused atomic.Int32
	for n := range 50 {
		wg.Go(func() {
			i := n % len(branches)
			switch a := r.call("", hook, about(branches[i])); {
			case a.status == statuses[i] && a.field("verdict") == verdicts[i] && a.field("branch") == branches[i]:
				judged.Add(1)
			case a.status == 429 && a.field("error.code") == "queue_full" && a.header.Get("Retry-After") != "":
				refused.Add(1)
			default:
				t.Errorf("%s: got %d: %.300s", branches[i], a.status, a.text)
			}
		})
	}
	wg.Wait()
	peak := peakMB()
	t.Logf("%d verdicts and %d refusals; peak memory %d MB, against %d MB for one call at a time", judged.Load(), refused.Load(), peak, alone)
	// Two workers and a queue of 32 take the first 34, and hold two audits at a time.
	if judged.Load() < 34 || peak > 3*alone {
		t.Fail()
	}
}

func TestSlowCardSurvivesAKilledServerAndThreeFailures(t *testing.T) {
	testenv.Slow(t)
	var calls atomic.Int32
	var killed atomic.Bool
	var taken logBuffer
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if calls.Add(1) <= 3 || !killed.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		_, _ = io.Copy(&taken, req.Body)
	}))
	defer receiver.Close()
	shop := servetest.NewShop(t, "notify:\n  team: {type: slack, url: '"+receiver.URL+"'}\n")
	host := servetest.NewHost(t, shop.Path)
	host.Run("wapgate", "publish", good)

	first := host.Serve()
	eventually(t, "the server has tried", func() bool { return strings.Contains(host.Run("wapgate", "notify", "list"), " attempts: ") })
	must(t, first.Kill())
	killed.Store(true)
	if waiting := host.Run("wapgate", "notify", "list"); !strings.Contains(waiting, "503") {
		t.Fatal(waiting)
	}
	host.Serve()
	eventually(t, "the outbox is empty", func() bool { return !strings.Contains(host.Run("wapgate", "notify", "list"), "team") })
	if got := taken.String(); calls.Load() < 4 || strings.Count(got, `"blocks"`) != 1 || !strings.Contains(got, "Published as block 1: "+good) {
		t.Fatalf("after %d calls, the receiver has %s", calls.Load(), got)
	}
}
