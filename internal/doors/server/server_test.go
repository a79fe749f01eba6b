package server

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/test/servetest"
)

// rig is a real server, on loopback, over the shop's real lake.
type rig struct {
	*servetest.Shop
	t      *testing.T
	server *Server
	url    string
	log    *logBuffer
	hangUp chan os.Signal
	// stop shuts the server down, and waits for that.
	stop func()
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string, log io.Writer, reload <-chan os.Signal) (*Server, error) {
	t.Helper()
	s, err := New(t.Context(), Options{
		Engine: engine.Options{Config: path, Actor: "operator", CacheDir: t.TempDir()},
		Reload: reload, Actor: "operator", Log: slog.New(slog.NewJSONHandler(log, nil)),
	})
	if err == nil {
		t.Cleanup(s.Close)
	}
	return s, err
}

func newRig(t *testing.T, extra string) *rig {
	t.Helper()
	r := &rig{Shop: servetest.NewShop(t, extra), t: t, log: &logBuffer{}}
	r.start()
	return r
}

func (r *rig) start() {
	r.t.Helper()
	r.hangUp = make(chan os.Signal)
	server, err := open(r.t, r.Path, r.log, r.hangUp)
	must(r.t, err)
	listener, url, err := server.Listen("127.0.0.1:0")
	must(r.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- server.Serve(ctx, listener) }()
	r.server, r.url = server, url
	r.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			r.t.Error(err)
		}
	})
	r.t.Cleanup(r.stop)
}

type answer struct {
	status int
	header http.Header
	text   string
}

// field reads a JSON reply along a dotted path.
func (a answer) field(path string) any {
	var v any
	_ = json.Unmarshal([]byte(a.text), &v) // What isn't JSON has no field.
	for key := range strings.SplitSeq(path, ".") {
		object, _ := v.(map[string]any)
		v = object[key]
	}
	return v
}

// call sends "METHOD /path" with a role's token. Headers come in pairs.
func (r *rig) call(role, route, body string, headers ...string) answer {
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequest(method, r.url+path, strings.NewReader(body))
	if err != nil {
		return answer{text: err.Error()}
	}
	req.Close = true
	req.Header.Set("Content-Type", "application/json")
	if role != "" {
		req.Header.Set("Authorization", "Bearer "+servetest.Token(role))
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return answer{text: err.Error()}
	}
	defer func() { _ = resp.Body.Close() }()
	text, _ := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, string(text)}
}

// expect fails unless the answer has the status and holds each text.
func (r *rig) expect(a answer, status int, texts ...string) answer {
	r.t.Helper()
	for _, text := range append(texts, "") {
		if a.status != status || !strings.Contains(a.text, text) {
			r.t.Fatalf("want %d with %q, got %d: %.1500s", status, text, a.status, a.text)
		}
	}
	return a
}

// about is a body that names a branch. Further keys and values come in pairs.
func about(branch string, more ...any) string {
	body := map[string]any{"branch": branch}
	for i := 0; i < len(more); i += 2 {
		body[more[i].(string)] = more[i+1]
	}
	encoded, _ := json.Marshal(body)
	return string(encoded)
}

func (r *rig) digest(branch string) any {
	r.t.Helper()
	return r.expect(r.call("etl", "POST /v1/audits", about(branch)), 200).field("digest")
}

// signed is the body with which a person approves the branch as it is.
func (r *rig) signed(person, branch string) string {
	r.t.Helper()
	prepared := r.expect(r.call(person, "POST /v1/approvals/prepare", about(branch, "digest", r.digest(branch))), 200)
	statement, err := base64.StdEncoding.DecodeString(prepared.field("statement").(string))
	must(r.t, err)
	return about(branch, "statement", statement, "signature", r.Sign(person, statement))
}

func (r *rig) approve(person, branch string) (id any) {
	r.t.Helper()
	return r.expect(r.call(person, "POST /v1/approvals", r.signed(person, branch)), 201).field("id")
}

func (r *rig) expectOnMain(rows int) {
	r.t.Helper()
	if got := r.Orders.Main().Ints("id"); len(got) != rows {
		r.t.Fatalf("main holds the orders %v, want %d of them", got, rows)
	}
}

// occupy takes a worker until the function that it returns is called.
func (r *rig) occupy() (release func()) {
	r.t.Helper()
	release, err := r.server.heavy.hold(r.t.Context())
	must(r.t, err)
	r.t.Cleanup(release)
	return release
}
