package server

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/signing"
)

const (
	reloadsOK     = `wapgate_config_reloads_total{outcome="ok"}`
	reloadsFailed = `wapgate_config_reloads_total{outcome="failed"}`
	cfoToken      = "    cfo: token-for-cfo-0123456789\n"
)

func (r *rig) metric(name string) int {
	r.t.Helper()
	text := r.expect(r.call("etl", "GET /metrics", ""), 200).text
	n, err := strconv.Atoi(regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + ` (\d+)$`).FindStringSubmatch(text)[1])
	must(r.t, err)
	return n
}

// put replaces a file of the shop in one step.
func (r *rig) put(name, text string) {
	r.t.Helper()
	path, draft := filepath.Join(r.Dir, name), filepath.Join(r.Dir, ".draft")
	must(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(r.t, os.WriteFile(draft, []byte(text), 0o600))
	must(r.t, os.Rename(draft, path))
}

func (r *rig) edit(old, text string) {
	r.t.Helper()
	config, err := os.ReadFile(r.Path)
	must(r.t, err)
	if !strings.Contains(string(config), old) {
		r.t.Fatalf("the config lacks %q:\n%s", old, config)
	}
	r.put(filepath.Base(r.Path), strings.Replace(string(config), old, text, 1))
}

// reload edits the config, and returns when the server has taken or refused it.
func (r *rig) reload(old, text string) {
	r.t.Helper()
	r.edit(old, text)
	// The second signal is heard only after the first reload, and leads to the same.
	r.hangUp <- syscall.SIGHUP
	r.hangUp <- syscall.SIGHUP
}

const freeze = `package wapgate.gates.freeze

deny contains "the lake is frozen" if input.branch != ""
`

func TestEveryDoorSeesANewConfig(t *testing.T) {
	var taken logBuffer
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) { _, _ = io.Copy(&taken, req.Body) }))
	defer receiver.Close()
	r := newRig(t, servetest.Logins)
	r.expect(r.call("etl", hook, about(good)), 200)
	r.expect(r.asOwner(servetest.Token("coo")), 403)

	r.put("gates/freeze.rego", freeze)
	r.edit("roles: [executive]", "roles: [finance]")
	r.reload("server:", "policies: [gates]\nnotify: {team: {type: slack, url: '"+receiver.URL+"'}}\nserver:")
	r.expect(r.call("etl", hook, about(good)), 422, "the lake is frozen")
	audit := `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "dxp.lakehouse.branch.wap_audit", "arguments": {"branch_name": "` + good + `"}}}`
	r.expect(r.call("assistant", "POST /mcp", audit, "Accept", "application/json, text/event-stream"), 200, "the lake is frozen")
	r.expect(r.asOwner(servetest.Token("coo")), 200)
	eventually(t, "the page has it", func() bool {
		return strings.Contains(r.call("cfo", "GET /review?branch="+good, "").text, "the lake is frozen")
	})
	eventually(t, "the card arrives", func() bool { return strings.Contains(taken.String(), "the lake is frozen") })
}

func TestAChangedPolicyOrKeyIsReadWithNoSignal(t *testing.T) {
	r := newRig(t, servetest.Logins)
	r.put("gates/freeze.rego", freeze)
	r.reload("server:", "policies: [gates]\nserver:")
	r.put("gates/freeze.rego", strings.Replace(freeze, "!=", "==", 1))
	eventually(t, "the freeze ends", func() bool { return r.call("etl", hook, about(good)).status == 200 })

	r.approve("cfo", big)
	r.approve("coo", big)
	r.expect(r.call("etl", hook, about(big)), 200)
	_, public, err := signing.GenerateKey(nil)
	must(t, err)
	r.put("coo.pub", string(public))
	eventually(t, "the old key is void", func() bool { return r.call("etl", hook, about(big)).status == 428 })
}

func TestABadConfigIsRefusedAndTheLastGoodOneServes(t *testing.T) {
	r := newRig(t, servetest.Logins)
	r.put("gates/freeze.rego", "package wapgate.gates.freeze\n\ndeny contains")
	r.put("odd.pub", "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n")
	for _, tc := range []struct{ old, text, says string }{
		{"kpis:", "kpsi:", "kpsi"},
		{"server:", "policies: [gates]\nserver:", "freeze.rego"},
		{"coo.pub", "odd.pub", "people.coo"},
		{"server:", "signer: absent.key\nserver:", "absent.key"},
		{"token-for-cfo-0123456789", "too-short", "under 16 characters"},
	} {
		failures := r.metric(reloadsFailed)
		r.reload(tc.old, tc.text)
		if r.metric(reloadsFailed) <= failures || r.metric("wapgate_config_stale") != 1 || !strings.Contains(r.log.String(), tc.says) {
			t.Fatalf("%s was not counted and logged: %s", tc.text, r.log)
		}
		r.expect(r.call("cfo", hook, about(big)), 428)
		r.reload(tc.text, tc.old)
		if r.metric("wapgate_config_stale") != 0 {
			t.Fatalf("%s was mended, but: %s", tc.text, r.log)
		}
	}
}

func TestAServerThatCannotAuditStillDropsAToken(t *testing.T) {
	r := newRig(t, "policies: [absent]\n"+servetest.Logins)
	r.expect(r.call("cfo", hook, about(good)), 424, "absent")
	r.reload(cfoToken, "")
	r.expect(r.call("cfo", hook, about(good)), 401)
}

func TestARefusedConfigStillTakesLoginsAway(t *testing.T) {
	r := newRig(t, servetest.Logins)
	cfo, coo := r.logIn("cfo", "/").cookies(), r.logIn("coo", "/").cookies()
	r.edit("server:", "signer: absent.key\nserver:")
	r.reload(cfoToken, "    intern: "+servetest.Token("intern")+"\n")
	if r.metric("wapgate_config_stale") != 1 {
		t.Fatalf("the config was taken: %s", r.log)
	}
	r.expect(r.call("cfo", "GET /v1/branches", ""), 401, "removed from the config")
	r.expect(r.call("cfo", "GET /iceberg/v1/config", ""), 401)
	r.expect(r.call("", "GET /v1/branches", "", "Cookie", cfo), 401)
	r.expect(r.call("intern", "GET /v1/branches", ""), 401)
	r.expect(r.call("", "GET /v1/branches", "", "Cookie", coo), 200)
	r.expect(r.call("assistant", "GET /v1/branches", ""), 200)

	r.reload("signer: absent.key\n", "")
	r.expect(r.call("intern", "GET /v1/branches", ""), 200)
}

func TestARefusedConfigStillTakesIdentitiesAway(t *testing.T) {
	i := newIssuer(t)
	r := newRig(t, i.config())
	cfo, analyst := i.logIn(r, claims{"email": "finance@example.com"}), i.logIn(r, claims{})
	r.edit("server:", "signer: absent.key\nserver:")
	r.reload("    names: {cfo: finance@example.com}\n", "")
	r.expect(r.call("", "GET /v1/branches", "", "Cookie", cfo), 401)
	r.expect(r.call("", "GET /v1/branches", "", "Cookie", analyst), 200)
}

func TestAPublishInFlightKeepsItsConfig(t *testing.T) {
	r := newRig(t, servetest.Logins+"  workers: 1\n")
	release, first := r.occupy(), r.server.current.Load()
	publish := func() answer {
		return r.call("etl", "POST /v1/publish", about(good), "Prefer", "respond-async", "Idempotency-Key", "k")
	}
	job := r.expect(publish(), 202).header.Get("Location")
	r.put("gates/freeze.rego", freeze)
	r.reload("server:", "policies: [gates]\nserver:")
	if again := r.expect(publish(), 202).header.Get("Location"); again != job {
		t.Errorf("the key gave %s, and then %s", job, again)
	}
	release()
	r.expect(r.call("etl", "GET "+job+"?wait=60", ""), 200, `"block":1`)
	r.expectOnMain(2)
	r.expect(r.call("etl", hook, about(big)), 422, "the lake is frozen")
	eventually(t, "the old catalog is closed", func() bool {
		_, err := first.engine.Branches(t.Context())
		return err != nil
	})
}

func TestNoRequestFailsWhileTheConfigIsReloaded(t *testing.T) {
	r := newRig(t, servetest.Logins+"  rate: 100000\n")
	var done atomic.Bool
	var callers sync.WaitGroup
	for _, route := range []string{"GET /v1/branches", "GET /iceberg/v1/namespaces/sales/tables/orders", hook} {
		callers.Go(func() {
			for last := false; !last; {
				last = done.Load()
				if a := r.call("etl", route, about(good)); a.status != 200 {
					t.Errorf("%s: got %d: %.300s", route, a.status, a.text)
					return
				}
			}
		})
	}
	for range 10 {
		r.hangUp <- syscall.SIGHUP
	}
	done.Store(true)
	callers.Wait()
}

func TestARemovedTokenEndsItsSessionsAndNoOthers(t *testing.T) {
	r := newRig(t, servetest.Logins)
	cfo, coo := r.logIn("cfo", "/").cookies(), r.logIn("coo", "/").cookies()
	r.reload(cfoToken, "")
	r.expect(r.call("cfo", "GET /v1/branches", ""), 401)
	r.expect(r.call("cfo", "GET /iceberg/v1/config", ""), 401)
	r.expect(r.call("", "GET /v1/branches", "", "Cookie", cfo), 401, "session has ended")
	r.expect(r.call("", "GET /v1/branches", "", "Cookie", coo), 200)

	r.reload("    coo: token-for-coo-0123456789\n", cfoToken+"    coo: {token: token-for-coo-0123456789, agent: true}\n")
	r.expect(r.call("cfo", "GET /v1/branches", ""), 200)
	r.expect(r.call("", "GET /v1/branches", "", "Cookie", cfo), 401)
	r.expect(r.call("", "GET /v1/branches", "", "Cookie", coo), 401)
}

func TestARemovedPersonIsLoggedOutWhileTheProviderIsDown(t *testing.T) {
	i := newIssuer(t)
	r := newRig(t, i.config())
	cfo, analyst := i.logIn(r, claims{"email": "finance@example.com"}), i.logIn(r, claims{})
	i.server.Close()
	r.reload("    names: {cfo: finance@example.com}\n", "")
	r.expect(r.call("", "GET /v1/branches", "", "Cookie", cfo), 401, "session has ended")
	r.expect(r.call("", "GET /v1/branches", "", "Cookie", analyst), 200)
	r.reload("client_id: wapgate", "client_id: another")
	r.expect(r.call("", "GET /v1/branches", "", "Cookie", analyst), 401, "session has ended")
}

func TestRemovingTheLastLoginLetsNobodyIn(t *testing.T) {
	r := newRig(t, "# no logins\n")
	r.reload("# no logins\n", servetest.Logins)
	r.expect(r.call("", "GET /v1/branches", ""), 401)
	r.expect(r.call("etl", "GET /v1/branches", ""), 200)
	r.reload(servetest.Logins, "")
	for _, role := range []string{"", "etl"} {
		r.expect(r.call(role, "GET /v1/branches", ""), 401)
		r.expect(r.call(role, "GET /iceberg/v1/config", ""), 401)
	}
	r.expect(r.call("", "GET /", ""), 401, "no login any more")
}

func TestSettingsThatNeedARestartAreNamed(t *testing.T) {
	r := newRig(t, servetest.Logins)
	r.expect(r.call("etl", "GET /v1/jobs/none", ""), 404)
	r.reload("  tokens:", "  listen: 127.0.0.1:1\n  workers: 9\n  rate: 1\n  tokens:")
	if !strings.Contains(r.log.String(), `"keys":["server.listen","server.workers"]`) {
		t.Error(r.log)
	}
	for n := 0; r.call("etl", "GET /v1/jobs/none", "").status != 429; n++ {
		if n > 50 {
			t.Fatal("the new rate is not in force")
		}
	}
}

func TestOnlyWhatAConfigReadsCountsAsAChange(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	// As Kubernetes mounts a config map.
	write("..1/gate.rego", "one")
	write("..2/gate.rego", "two")
	must(t, os.Symlink("..1", filepath.Join(dir, "..data")))
	must(t, os.Symlink("..data/gate.rego", filepath.Join(dir, "gate.rego")))
	must(t, os.Symlink(".", filepath.Join(dir, "loop")))
	before := contentsOf([]string{dir})
	write("server.log", "a request")
	write("..1/gate.rego", "one")
	if after := contentsOf([]string{dir}); !maps.Equal(before, after) {
		t.Errorf("%v became %v", before, after)
	}
	must(t, os.Remove(filepath.Join(dir, "..data")))
	must(t, os.Symlink("..2", filepath.Join(dir, "..data")))
	if maps.Equal(before, contentsOf([]string{dir})) {
		t.Error("the swapped link went unseen")
	}
}
